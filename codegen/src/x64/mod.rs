//! The x86-64 target: instruction selection, frames and encoding.

pub mod builder;
pub mod encode;
pub mod encoding;
pub mod instruction;
pub mod registers;
pub mod table;
