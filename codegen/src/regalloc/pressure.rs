//! What each loop asks of the registers, so that the walk can make room before it enters.

use bumpalo::Bump;
use sheaf_core::analysis::Loop;
use sheaf_core::store::Scratch;

use super::liveness::Liveness;
use super::scan::Scan;
use crate::machine::{Block, Flow, Function, RegisterSet, VReg};

/// A block that runs in fewer of its loop's rounds than this does not shape the loop's registers.
const FREQUENT: f32 = 0.2;

#[derive(Clone, Copy, Default)]
pub struct LoopFacts {
    /// The calls in an average round.
    pub calls: f32,
    /// Whether floating values may be kept in registers around it.
    pub hoists: bool,
    /// For each bank, the most values that are live at once in a frequent block.
    pub pressure: [u32; 2],
    /// What instructions in frequent blocks claim, calls aside.
    pub claimed: RegisterSet,
}

impl LoopFacts {
    pub fn calls_often(&self) -> bool {
        self.calls >= FREQUENT
    }
}

/// The facts that do not depend on liveness.
pub fn count_calls<'a>(
    flow: &Flow,
    scan: &Scan<'_>,
    arena: &'a Bump,
) -> Scratch<'a, Loop, LoopFacts> {
    let loops = &flow.loops;
    let mut facts = Scratch::filled_in(arena, loops.all().len(), LoopFacts::default());
    for &block in flow.order() {
        if let Some(it) = loops.loop_of(block) {
            facts[it].calls += scan.blocks[block].calls as f32 * flow.frequency(block);
        }
    }
    for it in loops.all() {
        if let Some(parent) = loops.parent(it) {
            facts[parent].calls += facts[it].calls;
        }
        facts[it].calls /= flow.frequency(loops.header(it));
        facts[it].hoists = loops.is_innermost(it) && !facts[it].calls_often();
    }
    facts
}

pub fn measure(
    function: &Function,
    flow: &Flow,
    scan: &Scan<'_>,
    liveness: &mut Liveness<'_>,
    arena: &Bump,
) {
    let loops = &flow.loops;
    if loops.all().len() == 0 {
        return;
    }
    let is_frequent =
        |block, it| flow.frequency(block) >= FREQUENT * flow.frequency(loops.header(it));
    let raise = |facts: &mut LoopFacts, pressure: [u32; 2], claimed: RegisterSet| {
        facts.pressure = [0, 1].map(|bank| facts.pressure[bank].max(pressure[bank]));
        facts.claimed |= claimed;
    };
    let mut live_at = Scratch::filled_in(arena, function.values.len(), None);
    for &block in flow.order() {
        if let Some(it) = loops.loop_of(block).filter(|&it| is_frequent(block, it)) {
            let pressure = block_pressure(function, flow, scan, liveness, block, &mut live_at);
            raise(
                &mut liveness.loops[it],
                pressure,
                scan.blocks[block].claimed,
            );
        }
    }
    for it in loops.all() {
        // Entering the inner loop is what costs the outer one, so its trips do not count.
        let header = loops.header(it);
        let is_entered_often = |parent: &Loop| {
            let mut entries = flow
                .incoming(header)
                .iter()
                .filter(|from| !loops.contains(it, from.0));
            entries.any(|&(from, _)| is_frequent(from, *parent))
        };
        if let Some(parent) = loops.parent(it).filter(is_entered_often) {
            let inner = liveness.loops[it];
            raise(&mut liveness.loops[parent], inner.pressure, inner.claimed);
        }
    }
}

fn block_pressure(
    function: &Function,
    flow: &Flow,
    scan: &Scan<'_>,
    liveness: &Liveness<'_>,
    block: Block,
    live_at: &mut Scratch<'_, VReg, Option<Block>>,
) -> [u32; 2] {
    let mut counts = [0; 2];
    let mut set_live = |counts: &mut [u32; 2], value: VReg, is_live: bool| {
        let was_live =
            std::mem::replace(&mut live_at[value], is_live.then_some(block)) == Some(block);
        let count = &mut counts[function.values[value].bank as usize];
        *count = *count + u32::from(is_live) - u32::from(was_live);
    };
    liveness.visit_live_out(function, flow, scan, block, |live| {
        if function.values[live.value].recipe.is_none() {
            set_live(&mut counts, live.value, true);
        }
    });
    let mut most = counts;
    for inst in function.insts(block).rev() {
        for operand in function.operands(inst) {
            if function.values[operand.value].recipe.is_none() {
                set_live(&mut counts, operand.value, operand.is_use());
            }
        }
        most = [0, 1].map(|bank| most[bank].max(counts[bank]));
    }
    most
}
