//! The containers that the IR and machine code are made of: typed handles, columns and pools.

mod bit_set;
mod column;
mod groups;
mod handle;
mod interner;
mod mint;

pub use bit_set::BitSet;
pub use column::{Column, Scratch, Sparse};
pub use groups::{Groups, Span};
pub use handle::Handle;
pub use interner::{Interner, Preset};
pub(crate) use interner::{reserve_shared, shared_map};
pub use mint::Mint;
