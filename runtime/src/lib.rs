//! What a virtual machine links to use the stack maps in Sheaf's output.
//!
//! [`StackMaps`] finds the [`Record`] of a return address, in `.sheaf_stackmaps` or in
//! `.llvm_stackmaps`. A walk yields a [`Frame`] for each call that has a record, and a frame gives
//! its roots to the collector and its state to the deoptimizer. Nothing allocates during a walk.
//!
//! ```no_run
//! use std::ops::ControlFlow;
//!
//! # fn evacuate(object: usize) -> usize { object }
//! let maps = sheaf_runtime::StackMaps::of_executable()?;
//! // Later, in a function that compiled code has called:
//! maps.walk(|frame| {
//!     // SAFETY: the frame is suspended, and `evacuate` returns the same object's new address.
//!     unsafe { frame.update_roots(evacuate) };
//!     ControlFlow::<()>::Continue(())
//! });
//! # Ok::<(), sheaf_runtime::Error>(())
//! ```

#![warn(missing_docs)]

mod bits;
mod compact;
mod executable;
mod frame;
mod llvm;
mod maps;
mod record;
mod walk;

pub use frame::{Frame, InlinedFrames, Value, Values};
pub use maps::{Format, StackMaps};
pub use record::{LiveOut, Location, Locations, Record, Root, Safepoint};

/// Why stack maps cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A table has a version that this crate does not know.
    #[error("the table at byte {offset} of {} has the unknown version {version}", format.section())]
    Version {
        /// The format that was expected.
        format: Format,
        /// Where the table starts in its section.
        offset: usize,
        /// What the table says.
        version: u8,
    },
    /// A table is cut short or contradicts itself.
    #[error("the table at byte {offset} of {} is damaged", format.section())]
    Damaged {
        /// The format that was expected.
        format: Format,
        /// Where the table starts in its section.
        offset: usize,
    },
    /// [`StackMaps::walk_from`] met a frame that only [`StackMaps::walk`] can describe.
    #[error("the frame that returns to {0:#x} varies in size or holds values in registers")]
    NeedsUnwinder(u64),
    /// The running program's file cannot be read.
    #[error("cannot read this program's executable: {0}")]
    Executable(#[from] std::io::Error),
}
