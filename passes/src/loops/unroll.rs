//! Peels iterations off innermost loops: all of them where they are few and known, and the first
//! where that makes an invariant check in the others redundant.
//!
//! The loop itself stays behind the copies, so the result is right whatever the count. Value
//! numbering then folds the tests, and finds the loop or its checks dead.
//!
//! Cost: linear in the copies, which are bounded for each loop and for the function.

use sheaf_core::analysis::Loop;
use sheaf_core::ir::{
    AttributeKind, Block, Body, Intrinsic, Module, Name, Opcode, Predicate, Value,
};

use super::Nest;
use crate::Context;
use crate::checks::Counter;
use crate::edit::{Duplicator, ensure_preheaders};
use crate::fold::Int;
use crate::memory::split_offset;

const MAX_TRIPS: usize = 32;
/// The most instructions that all iterations together may have.
const MAX_UNROLLED_COST: usize = 200;
const MAX_PEELED_COST: usize = 150;

pub fn run(context: &Context<'_>, body: &mut Body) {
    let module = context.module;
    let is_small = [AttributeKind::OptSize, AttributeKind::MinSize]
        .into_iter()
        .any(|it| module.function_has(body.function(), it));
    let Some(cfg) = (!is_small).then(|| ensure_preheaders(body)).flatten() else {
        return;
    };
    let nest = Nest::new(&cfg);
    let mut room = 4 * MAX_UNROLLED_COST + body.placed_insts().count();
    let mut plans = Vec::new();
    for it in nest.loops.all().filter(|&it| nest.loops.is_innermost(it)) {
        if let Some((preheader, count, cost)) = plan(module, body, &nest, it)
            && let Some(rest) = room.checked_sub(cost)
        {
            room = rest;
            plans.push((it, preheader, count));
        }
    }
    let mut duplicator = Duplicator::default();
    for (it, preheader, count) in plans {
        let mut sources = vec![preheader];
        for _ in 0..count {
            duplicator.peel(body, nest.loops.blocks(it), &sources);
            sources = nest
                .latches(it)
                .map(|latch| duplicator.copy_of_block(latch))
                .collect();
            sources.sort_unstable();
        }
    }
    if duplicator.finish(module, body) {
        body.ask_for_cleanup();
    }
}

/// The preheader, how many iterations to peel, and what that costs.
fn plan(module: &Module, body: &Body, nest: &Nest, it: Loop) -> Option<(Block, usize, usize)> {
    let (preheader, blocks) = (nest.preheader(body, it)?, nest.loops.blocks(it));
    let cost = nest.copy_cost(module, body, blocks, MAX_PEELED_COST)?;
    if nest
        .latches(it)
        .any(|latch| forbids_unrolling(module, body, latch))
    {
        return None;
    }
    let last_common = nest.last_common_block(it);
    let common = || {
        blocks
            .iter()
            .copied()
            .filter(|&block| nest.dominators.dominates(block, last_common))
    };
    let trips = common()
        .filter_map(|block| trip_count(module, body, nest, it, block))
        .min();
    if let Some(trips) = trips.filter(|&trips| trips * cost <= MAX_UNROLLED_COST) {
        return Some((preheader, trips, trips * cost));
    }
    let is_invariant_check = |inst| {
        let condition = match (body.opcode(inst), body.block_of(inst)) {
            (Opcode::Branch, Some(block)) if nest.exits(it, block).next().is_some() => {
                body.operand(inst, 0)
            }
            _ if module.intrinsic(body, inst) == Some(Intrinsic::Guard) => body.operand(inst, 1),
            _ => return false,
        };
        nest.is_invariant(body, it, condition) && !condition.is_constant()
    };
    let mut insts = common().flat_map(|block| body.insts(block));
    insts
        .any(is_invariant_check)
        .then_some((preheader, 1, cost))
}

fn forbids_unrolling(module: &Module, body: &Body, latch: Block) -> bool {
    let metadata = &module.metadata;
    let hints = body.attachment(body.terminator(latch), Name::LOOP);
    let hints = hints
        .map_or(&[][..], |it| metadata.members(it))
        .iter()
        .flatten();
    let mut names = hints.filter_map(|&it| metadata.as_string((*metadata.members(it).first()?)?));
    names.any(|name| &module.names[name] == b"llvm.loop.unroll.disable")
}

/// How often the header runs at most, if `block` compares a counter with a constant to leave.
fn trip_count(module: &Module, body: &Body, nest: &Nest, it: Loop, block: Block) -> Option<usize> {
    let branch = body.defined_by(body.terminator(block).into(), Opcode::Branch)?;
    let [condition, if_true, _] = body.leading(branch);
    let leaves_if = nest.exits(it, block).next()? == if_true.as_block()?;
    let compare = body.defined_by(condition, Opcode::ICmp)?;
    let ([left, right], predicate) = (body.leading(compare), body.predicate(compare));
    let count = |(predicate, value, limit): (Predicate, Value, Value)| {
        let (phi, ahead) = crate::checks::split_offset(module, body, value);
        let counter = Counter::of(module, body, nest.loops, it, phi.as_inst()?)?;
        let (bits, start, limit) = match module.types.int_bits(body.ty(counter.phi)) {
            Some(bits) => (bits, module.as_int(counter.start)?, module.as_int(limit)?),
            None => {
                let [start, limit] =
                    [counter.start, limit].map(|it| split_offset(module, body, it));
                (start.0 == limit.0).then_some((64, start.1, limit.1))?
            }
        };
        let number = |it: i64| Int::new(bits, it as u128);
        let values = std::iter::successors(Some(start.wrapping_add(ahead)), |it| {
            Some(it.wrapping_add(counter.step))
        });
        let last = values
            .take(MAX_TRIPS)
            .position(|it| number(it).compare(predicate, number(limit)) == leaves_if)?;
        Some(last + 1)
    };
    [(predicate, left, right), (predicate.swapped(), right, left)]
        .into_iter()
        .find_map(count)
}
