//! The back end: IR to x86-64 to ELF.

pub mod code;
pub mod machine;
mod options;
pub mod x64;

pub use options::{CodeModel, Features, FramePointer, Level, Options, RelocationModel};
