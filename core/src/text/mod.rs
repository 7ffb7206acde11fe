//! LLVM's text form, in and out.

mod print;
mod read;
mod spelling;

pub use print::{print, print_body, type_name, value_name};
pub use read::{Source, open};

use crate::Result;
use crate::ir::Program;
use crate::read::{ReadOptions, read_all};

/// Reads a whole module and keeps everything. It is not yet verified.
pub fn parse(text: impl AsRef<[u8]>) -> Result<Program> {
    let (module, source) = open(text.as_ref(), &ReadOptions::EVERYTHING)?;
    read_all(module, &source)
}
