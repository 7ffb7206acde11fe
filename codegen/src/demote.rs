//! Keeps far-travelling values in stack objects, if there are so many that the live sets of the
//! blocks would be quadratic in the function. Only a few of them could have had a register anyway.
//!
//! A value is live in each block on the dominator tree's path from its definition to a use. So depths
//! in that tree give a lower bound on the live sets without computing them.
//!
//! Requires: verified IR. Cost: nothing for a function of few blocks, and otherwise linear.

use rustc_hash::FxHashMap;
use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{
    Block, Body, Builder, GcStrategy, Inst, IntrinsicEffect, Module, Opcode, Position, Type, Value,
};
use sheaf_core::store::Column;

/// A use is far if it lies more than this many levels below the definition.
const NEAR: u32 = 32;
const MIN_BLOCKS: usize = 512;
/// How many entries the live sets may have for each instruction.
const LIVE_PER_INSTRUCTION: u64 = 32;

struct FarUse {
    value: Inst,
    user: Inst,
    operand: usize,
    /// Where the value is needed. For a phi, that is the end of a predecessor.
    block: Block,
}

#[inline]
pub(crate) fn run(module: &Module, body: &mut Body) {
    if body.block_bound() >= MIN_BLOCKS {
        let (uses, live) = far_uses(module, body);
        if live > LIVE_PER_INSTRUCTION * body.inst_bound() as u64 {
            demote(module, body, &uses);
        }
    }
}

/// Also gives how many entries their values add to the live sets, at the least.
fn far_uses(module: &Module, body: &Body) -> (Vec<FarUse>, u64) {
    let cfg = Cfg::of(body);
    let dominators = cfg.dominators();
    let mut depths = Column::<Block, u32>::filled(cfg.bound(), 0);
    for &block in cfg.order() {
        depths[block] = dominators.parent(block).map_or(0, |it| depths[it] + 1);
    }
    let (mut uses, mut live) = (Vec::new(), 0);
    let mut reaches = Column::<Inst, u32>::filled(body.inst_bound(), 0);
    for user in cfg.order().iter().flat_map(|&block| body.insts(block)) {
        let operands = body.operands(user);
        for (operand, value) in operands.iter().enumerate() {
            let Some(value) = value.as_inst() else {
                continue;
            };
            let block = match body.opcode(user) {
                Opcode::Phi => operands[operand + 1].as_block(),
                _ => body.block_of(user),
            };
            let block = block.expect("a phi has pairs, and the user is placed");
            let start = body.block_of(value).map_or(0, |it| depths[it]);
            let distance = depths[block].saturating_sub(start);
            if distance > NEAR && may_be_stored(module, body, value) {
                live += u64::from(distance.saturating_sub(reaches[value]));
                reaches[value] = reaches[value].max(distance);
                uses.push(FarUse {
                    value,
                    user,
                    operand,
                    block,
                });
            }
        }
    }
    (uses, live)
}

/// The collector must see each reference, and some users must see where an address comes from.
fn may_be_stored(module: &Module, body: &Body, value: Inst) -> bool {
    let (ty, opcode) = (body.ty(value), body.opcode(value));
    let scalar = module.types.scalar_of(ty);
    let is_reference = |it: &GcStrategy| it.is_reference(&module.types, scalar);
    let is_plain_address = scalar == Type::PTR
        && body.is_placed(value)
        && opcode != Opcode::Alloca
        && !module
            .strategy_of(body.function())
            .is_some_and(is_reference);
    (module.types.is_int(scalar) || scalar.is_float() || is_plain_address)
        && !opcode.is_terminator()
        && (module.intrinsic(body, value)).is_none_or(|it| it.effect() == IntrinsicEffect::Pure)
}

fn demote(module: &Module, body: &mut Body, uses: &[FarUse]) {
    let mut slots = Column::<Inst, Option<Value>>::filled(body.inst_bound(), None);
    // The entries of a phi for one block must stay equal.
    let mut loaded_at_end = FxHashMap::default();
    for it in uses {
        let ty = body.ty(it.value);
        let slot = *slots[it.value].get_or_insert_with(|| store(module, body, it.value));
        let is_phi = body.opcode(it.user) == Opcode::Phi;
        let place = if is_phi {
            body.terminator(it.block)
        } else {
            it.user
        };
        let mut load =
            || Builder::before(module, body, place).load(ty, slot, module.types.align(ty));
        let loaded = match is_phi {
            true => *loaded_at_end
                .entry((it.value, it.block))
                .or_insert_with(load),
            false => load(),
        };
        body.operands_mut(it.user)[it.operand] = loaded;
    }
}

/// Stores `value` in a new stack object as soon as it is defined.
fn store(module: &Module, body: &mut Body, value: Inst) -> Value {
    let (ty, entry) = (body.ty(value), Position::End(body.entry()));
    let align = module.types.align(ty);
    let slot = Builder::new(module, body, entry).stack_object(ty, align);
    let position = match body.block_of(value) {
        None => body.after(slot.as_inst().expect("an `alloca`")),
        Some(block) if matches!(body.opcode(value), Opcode::Phi | Opcode::LandingPad) => {
            body.after_phis(block)
        }
        Some(_) => body.after(value),
    };
    Builder::new(module, body, position).store(value.into(), slot, align);
    slot
}
