//! Debug-info metadata: the kinds of node, their fields, and the names of their numbers.

mod schema;
mod vocabulary;

pub use schema::{Absent, DebugKind, Field, FieldSpec, Format};
pub use vocabulary::{Vocabulary, operation, subprogram_flag};
