//! The back end: IR to x86-64 to ELF.

pub mod assembly;
pub mod code;
pub mod constants;
mod dwarf;
pub mod elf;
mod image;
pub mod legalize;
pub mod machine;
mod options;
pub mod regalloc;
mod stackmap;
mod stages;
mod unwind;
mod x64;

pub use options::{
    CodeModel, Features, FramePointer, Level, Options, RelocationModel, StackMapFormats,
};
pub use stages::{Allocated, Selected, Stage, compile_function, compile_function_with, select};
