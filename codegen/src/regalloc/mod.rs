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
//! [`check()`] proves a result right, knowing nothing of how it was made.
//!
//! Cost: linear in the operands plus the sizes of the live-in sets.

mod check;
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

use crate::machine::{Allocation, Flow, Function, RegisterFile};

/// Writes a register into each operand that gets one, and returns the rest of the allocation.
///
/// The two uses of an instruction that commutes may be exchanged.
pub fn allocate(
    function: &mut Function,
    flow: &Flow,
    registers: RegisterFile,
    arena: &Bump,
) -> Allocation {
    let mut scan = scan::run(function, flow, arena);
    let liveness = liveness::run(function, flow, &scan, arena);
    shelters::run(function, flow, &mut scan, &liveness, registers, arena);
    let plan = walk::run(function, flow, &scan, &liveness, registers, arena);
    let spills = spills::run(function, flow, &scan, &liveness, &plan, arena);
    resolve::run(function, &scan, &plan, spills, registers)
}

/// How much a use counts when it is `distance` instructions away.
#[inline]
fn closeness(distance: u32) -> f32 {
    const HALF_DISTANCE: f32 = 32.0;
    HALF_DISTANCE / (HALF_DISTANCE + distance as f32)
}
