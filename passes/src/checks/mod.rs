//! The checks of managed code: guards, and branches to deoptimizations.

mod counter;
mod interval;

pub(crate) use counter::{Counter, split_offset};
pub(crate) use interval::Interval;
