//! Facts about a body. Each is a snapshot, made in about one walk; none follows later edits.
//!
//! The control flow analyses need only a [`Cfg`], so machine code uses them too.

mod cfg;
mod dominators;
mod loops;
mod uses;

pub use cfg::Cfg;
pub(crate) use cfg::LatestCfg;
pub use dominators::Dominators;
pub use loops::{Loop, Loops};
pub use uses::{Users, use_counts};
