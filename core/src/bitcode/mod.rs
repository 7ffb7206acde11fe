//! LLVM's bitcode: reads what LLVM 15 to 23 write, and writes what LLVM 22 reads.
//!
//! Requires nothing of the bytes: any input gives a module or an error, and no count in it is
//! trusted for an allocation. The rules of types are left to the verifier.
//! Cost: linear in the file. The top level is read on one thread, and each body on any.

mod codes;
mod debug_layout;
mod read;
/// For the fuzzer, which changes a file record by record.
#[doc(hidden)]
pub mod stream;
mod write;

pub use read::{Source, open};
pub use write::write;

use crate::{Error, Origin};

/// Whether a file starts as bitcode does.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(codes::MAGIC) || bytes.starts_with(codes::WRAPPER_MAGIC)
}

#[cold]
fn corrupt(message: &str) -> Error {
    Error::malformed(Origin::UNKNOWN, message)
}

#[cold]
fn unsupported(construct: impl std::fmt::Display) -> Error {
    Error::unsupported(Origin::UNKNOWN, format!("{construct} is not supported"))
}
