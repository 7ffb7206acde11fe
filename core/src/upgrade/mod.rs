//! Rewrites what older versions of LLVM wrote into what LLVM 22 means by it, for both readers.

mod attributes;

pub use attributes::{function_attributes, memory};
