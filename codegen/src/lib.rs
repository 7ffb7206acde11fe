//! The back end: IR to x86-64 to ELF.

mod assembly;
pub mod code;
pub mod constants;
mod demote;
mod dwarf;
mod elf;
mod image;
pub mod legalize;
pub mod machine;
mod options;
mod output;
pub mod regalloc;
mod stackmap;
mod stages;
mod unwind;
mod x64;

pub use options::{
    CodeModel, Features, FramePointer, Level, Options, RelocationModel, StackMapFormats,
};
pub use output::Object;
pub use stages::{Allocated, Legalized, Selected, compile_function};
