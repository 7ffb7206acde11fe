//! `remove-redundant-polls`: for front ends that call the poll function themselves.
//!
//! Requires: every function polls on entry, so a call that is not a leaf is as good as a poll.
//! Ensures: a path into a call, and a long loop, that had a poll still has a poll or a call.

use sheaf_core::Result;
use sheaf_core::analysis::Loop;
use sheaf_core::ir::{Block, Body, Global, Inst, Opcode, Type};
use sheaf_core::store::{BitSet, Column};

use super::polls::Shape;
use super::{is_call_of, may_collect, poll_function};
use crate::Context;

/// A poll this many instructions or fewer after another adds nothing.
const NEARBY: u32 = 256;

pub(crate) fn run(context: &Context<'_>, body: &mut Body) -> Result<()> {
    let Some(poll) = poll_function(context.module, body) else {
        return Ok(());
    };
    if !body.operand_pool().contains(&poll.into())
        || !body.placed_insts().any(|inst| is_call_of(body, inst, poll))
    {
        return Ok(());
    }
    let shape = Shape::new(context, body);
    if shape.cfg.loops().is_reducible() {
        remove_from_loops(context, body, &shape, poll);
    }
    remove_nearby(context, body, &shape, poll);
    Ok(())
}

/// Removes the polls of loops that are short, or that make a call on every trip.
fn remove_from_loops(context: &Context<'_>, body: &mut Body, shape: &Shape, poll: Global) {
    let loops = shape.cfg.loops();
    let is_call = |inst| is_polling_call(context, body, poll, inst);
    let is_poll = |inst| is_call_of(body, inst, poll);
    let (calls, polls) = (shape.nearest(body, is_call), shape.nearest(body, is_poll));
    let (mut needs_poll, mut borrows_poll) = (BitSet::<Loop>::default(), BitSet::default());
    for (latch, _, it) in shape.back_edges() {
        let it = it.expect("every cycle is a loop");
        if !shape.short.contains(it) && !shape.passes(&calls, it, latch) {
            needs_poll.insert(it);
            if polls[latch].is_none_or(|block| loops.loop_of(block) != Some(it)) {
                borrows_poll.insert(it);
            }
        }
    }
    // A loop with no poll of its own may count on those of the loops inside it.
    for it in loops.all().rev() {
        if loops.parent(it).is_some_and(|it| borrows_poll.contains(it)) {
            borrows_poll.insert(it);
        }
    }
    // Until the function has polled once, a poll in a loop may be the one for its entry.
    let first = shape.nearest(body, |inst| {
        is_poll(inst) && body.block_of(inst).is_some_and(|it| loops.depth(it) == 0)
    });
    let has_calls = body.all_insts().any(is_call);
    for &block in loops.order() {
        if loops
            .loop_of(block)
            .is_some_and(|it| !needs_poll.contains(it) && !borrows_poll.contains(it))
            && (first[block].is_some() || !has_calls)
        {
            let needless = body.insts(block).filter(|&it| is_removable(body, it, poll));
            for inst in Vec::from_iter(needless) {
                body.remove(inst);
            }
        }
    }
}

/// Removes each poll that every path reaches soon after a poll or a call.
fn remove_nearby(context: &Context<'_>, body: &mut Body, shape: &Shape, poll: Global) {
    // A block that is not visited yet lies on a cycle, and counts as far away.
    let mut distances = Column::<Block, u32>::filled(shape.cfg.bound(), u32::MAX);
    for &block in shape.cfg.order() {
        let predecessors = shape.cfg.predecessors(block).iter();
        let reachable = predecessors.filter(|&&from| shape.cfg.is_reachable(from));
        let mut distance = reachable.map(|&it| distances[it]).max().unwrap_or(u32::MAX);
        let mut next = body.first_inst(block);
        while let Some(inst) = next {
            next = body.next_inst(inst);
            if distance <= NEARBY && is_removable(body, inst, poll) {
                body.remove(inst);
            } else if is_call_of(body, inst, poll) || is_polling_call(context, body, poll, inst) {
                distance = 0;
            } else {
                distance = distance.saturating_add(1);
            }
        }
        distances[block] = distance;
    }
}

fn is_removable(body: &Body, inst: Inst, poll: Global) -> bool {
    body.opcode(inst) == Opcode::Call && body.ty(inst) == Type::VOID && is_call_of(body, inst, poll)
}

fn is_polling_call(context: &Context<'_>, body: &Body, poll: Global, inst: Inst) -> bool {
    context.options.calls_poll
        && may_collect(context.module, body, inst)
        && context.module.intrinsic(body, inst).is_none()
        && !is_call_of(body, inst, poll)
}
