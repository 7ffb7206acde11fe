//! The x86-64 target: instruction selection, frames and encoding.

mod assembly;
mod builder;
mod convention;
mod emit;
mod encode;
mod encoding;
mod frame;
mod instruction;
mod plan;
mod registers;
mod select;
mod sequences;
mod settings;
mod table;
#[cfg(test)]
mod tests;

pub use emit::emit;
pub use select::{Selection, select};
pub use settings::Settings;
