//! Sheaf's IR.

pub mod ir;
pub mod store;
