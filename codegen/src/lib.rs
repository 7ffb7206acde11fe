//! The back end: IR to x86-64 to ELF.

pub mod machine;
