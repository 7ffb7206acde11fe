//! Sheaf compiles LLVM IR to x86-64, in parallel, with deoptimization, safepoints and stack maps.
//!
//! An [`Input`] is text, bitcode, or a module from the [`builder`]. With [`Options`] it goes to
//!
//! - [`compile`], which gives an object file or IR;
//! - [`compile_batch`], which does that for many modules at once;
//! - a [`Jit`], which gives code in memory.
//!
//! The [`runtime`] reads the stack maps of the result. Output and errors are the same on any number
//! of threads.

#![warn(missing_docs)]

mod batch;
pub mod builder;
mod compile;
mod error;
mod files;
mod input;
mod jit;
mod options;
mod pipeline;
mod profile;
mod reduce;
mod requests;
mod target;

pub use batch::{Compiled, compile_batch};
pub use compile::compile;
pub use error::{Diagnostic, Error, Place};
pub use files::write_file;
pub use input::Input;
pub use jit::{Jit, Loaded};
pub use options::{Emit, Options};
pub use pipeline::Pipeline;
pub use profile::Profile;
pub use reduce::reduce;
pub use sheaf_codegen::{
    CodeModel, Features, FramePointer, Level, Options as CodeOptions, RelocationModel,
    StackMapFormats,
};
pub use sheaf_core::ErrorKind;
pub use sheaf_core::ir::GcStrategy;
pub use sheaf_passes::{DevirtCheck, DevirtOptions, DroppedTests, Options as PassOptions};
pub use sheaf_runtime as runtime;
pub use target::features_of;

/// What a pass of your own works with. See [`Pipeline::add`].
pub mod pass {
    pub use sheaf_core::{Error, Result, analysis, ir, store};
    pub use sheaf_passes::Context;
}
