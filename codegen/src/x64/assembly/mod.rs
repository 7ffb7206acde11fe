//! The language around an assembly statement: its constraints, and the operands in its template.
//!
//! The selector turns a call into a [`Statement`], and the emitter renders that once registers are
//! known. The text itself is left to the assembler.

pub mod constraints;
mod names;
pub mod registers;
mod template;

pub use template::{Argument, Location, Statement};
