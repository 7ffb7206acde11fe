//! The tables that a managed runtime reads: stack maps in two formats, and the fault map.

mod bits;
pub(crate) mod compact;
pub(crate) mod faults;
pub(crate) mod llvm;
#[cfg(test)]
mod tests;
