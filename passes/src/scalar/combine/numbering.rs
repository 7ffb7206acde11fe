//! Value numbering: finds an instruction above that computes the same.
//!
//! The walk is a preorder, so an entry that does not dominate the block in hand never will again.
//! It is simply overwritten, and the table needs no scopes.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use sheaf_core::ir::{Body, Detail, Flags, Inst, Opcode, OpcodeTraits, Value};

use super::Combiner;
use crate::scalar::{depends_only_on_operands, promises_no_more};

/// The latest instruction with each hash.
pub(super) struct Numbering(FxHashMap<u64, Inst>);

impl Numbering {
    pub(super) fn new(body: &Body) -> Self {
        Self(FxHashMap::with_capacity_and_hasher(
            body.inst_bound() / 2,
            FxBuildHasher,
        ))
    }
}

impl Combiner<'_> {
    pub(super) fn number(&mut self, inst: Inst) -> Option<Value> {
        let opcode = self.body.opcode(inst);
        let is_repeatable = match opcode {
            Opcode::Phi => true,
            Opcode::Load => self.is_invariant_load(inst),
            _ => depends_only_on_operands(self.module, self.body, inst),
        };
        if !is_repeatable {
            return None;
        }
        let key = hash(self.body, inst);
        let earlier = self.numbering.0.insert(key, inst)?;
        let home = self.body.block_of(earlier)?;
        let is_available = match opcode {
            Opcode::Phi => home == self.block,
            _ => self.dominators.dominates(home, self.block),
        };
        if earlier == inst
            || !is_available
            || !are_equal(self.body, earlier, inst)
            || !promises_no_more(self.module, self.body, earlier, inst)
        {
            return None;
        }
        // Facts were drawn from an integer operation's flags, so those cannot be taken back.
        let excess = self.body.flags(earlier) & Flags::PROMISES & !self.body.flags(inst);
        if !excess.is_empty()
            && self.module.types.is_int(self.body.ty(inst))
            && opcode != Opcode::ICmp
        {
            return None;
        }
        self.body.flags_mut(earlier).remove(excess);
        self.numbering.0.insert(key, earlier);
        Some(earlier.into())
    }
}

fn is_symmetric(opcode: Opcode) -> bool {
    opcode.is(OpcodeTraits::COMMUTES) || opcode == Opcode::ICmp
}

fn hash(body: &Body, inst: Inst) -> u64 {
    let (opcode, operands) = (body.opcode(inst), body.operands(inst));
    let detail = match body.detail(inst) {
        Detail::Compare(predicate) => predicate.min(predicate.swapped()) as u64,
        Detail::Element(ty) => FxBuildHasher.hash_one(ty),
        _ => 0,
    };
    let operands = match *operands {
        [left, right] if is_symmetric(opcode) => {
            let (left, right) = (FxBuildHasher.hash_one(left), FxBuildHasher.hash_one(right));
            FxBuildHasher.hash_one((left.min(right), left.max(right)))
        }
        [left, right] => FxBuildHasher.hash_one((left, right)),
        _ => FxBuildHasher.hash_one(operands),
    };
    FxBuildHasher.hash_one((opcode, body.ty(inst), detail, operands))
}

fn are_equal(body: &Body, first: Inst, second: Inst) -> bool {
    let opcode = body.opcode(first);
    if opcode != body.opcode(second) || body.ty(first) != body.ty(second) {
        return false;
    }
    let (operands, others) = (body.operands(first), body.operands(second));
    let is_mirrored = || is_symmetric(opcode) && operands.iter().rev().eq(others);
    match (body.detail(first), body.detail(second)) {
        (Detail::Compare(one), Detail::Compare(other)) => {
            one == other && operands == others || one == other.swapped() && is_mirrored()
        }
        (Detail::Call(_), Detail::Call(_)) => {
            operands == others && body.call(first).attributes == body.call(second).attributes
        }
        (one, other) => one == other && (operands == others || is_mirrored()),
    }
}
