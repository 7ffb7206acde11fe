//! Debug-info metadata: the kinds of node, their fields, and the names of their numbers.

mod node;
mod schema;
mod vocabulary;

pub use node::{DebugNode, Operand};
pub use schema::{Absent, DebugKind, Field, FieldSpec, Format};
pub use vocabulary::{Vocabulary, operation, subprogram_flag};
