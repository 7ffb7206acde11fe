//! Sheaf's IR: its stores, analyses and verifier, and its readers and writers.

pub mod analysis;
pub mod bitcode;
pub mod debug_info;
mod error;
pub mod ir;
pub mod limits;
pub mod read;
pub mod store;
pub mod text;
pub mod upgrade;
pub mod verify;

pub use error::{Error, ErrorKind, Origin, Result};
