//! Sheaf's IR.

pub mod debug_info;
pub mod ir;
pub mod limits;
pub mod store;
