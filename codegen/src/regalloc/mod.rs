//! Register allocation on machine SSA, in one forward walk that is guided by a look ahead.
//!
//! Words used here:
//! - A value's *home* is the one register that holds it, if any. A live value with no home is in its
//!   slot, or is floating. One whose slot is not up to date is *dirty*.
//! - *Heat* is the number of uses that a value can expect, each counting less the further off it is.
//!   *Urgency* is the chance of a use before the next call, discounted likewise. Both follow branch
//!   probabilities, so a use in a deoptimization exit counts for next to nothing.
//! - A *transfer* is one part of a parallel copy.
//!
//! The steps:
//! 1. [`scan`] reads each block backwards, for next uses and register preferences.
//! 2. [`liveness`] finds the values live into each block, with their heat, and the pressure in loops.
//! 3. [`shelters`] shares out the callee-saved registers among the values that live across calls.
//! 4. [`walk`] gives out registers, and notes the transfers that this needs.
//! 5. [`spills`] decides where values are stored, and shares slots among them.
//! 6. [`resolve`] puts the transfers in sequence.
//!
//! At [`Level::Quick`], [`horizons`] stands in for steps 2 and 3 unless there are safepoints.
//!
//! [`check()`] proves a result right, knowing nothing of how it was made.
//!
//! Cost: linear in the operands plus the sizes of the live-in sets.

mod check;
mod horizons;
mod liveness;
mod pressure;
mod resolve;
mod scan;
mod shelters;
mod spills;
#[cfg(test)]
mod tests;
mod walk;

use bumpalo::Bump;
pub use check::{Violation, check};
use sheaf_core::store::Span;

use self::liveness::Liveness;
use crate::Level;
use crate::machine::{Allocation, Flow, Function, RegisterFile};

type List<'a, T> = bumpalo::collections::Vec<'a, T>;

/// A time in the walk: even while an instruction reads, and odd once it has written.
type Moment = u32;

/// Writes a register into each operand that gets one, and returns the rest of the allocation.
///
/// The two uses of an instruction that commutes may be exchanged.
pub fn allocate(
    function: &mut Function,
    flow: &Flow,
    registers: RegisterFile,
    level: Level,
    arena: &Bump,
) -> Allocation {
    let mut scan = scan::run(function, flow, arena);
    let liveness = if level == Level::Quick && !scan.has_safepoints {
        Liveness::rough(function, flow, &scan, arena)
    } else {
        let liveness = Liveness::exact(function, flow, &scan, arena);
        shelters::run(function, flow, &mut scan, &liveness, registers, arena);
        liveness
    };
    let plan = walk::run(function, flow, &scan, &liveness, registers, arena);
    let spills = spills::run(function, flow, &scan, &liveness, &plan, arena);
    resolve::run(function, &scan, &plan, spills, registers)
}

/// Appends `item` if it `is_wanted`, without a branch that the processor would guess wrong.
#[inline(always)]
fn push_if<T: Copy>(list: &mut List<'_, T>, is_wanted: bool, item: T) {
    let len = list.len();
    list.push(item);
    list.truncate(len + usize::from(is_wanted));
}

/// Appends `items` to `list` and returns where they went.
#[inline]
fn append<T>(list: &mut List<'_, T>, items: impl Iterator<Item = T>) -> Span {
    let start = list.len();
    items.for_each(|item| list.push(item));
    Span::new(start..list.len())
}

/// How much a use counts when it is `distance` instructions away.
#[inline]
fn closeness(distance: u32) -> f32 {
    const HALF_DISTANCE: f32 = 32.0;
    HALF_DISTANCE / (HALF_DISTANCE + distance as f32)
}
