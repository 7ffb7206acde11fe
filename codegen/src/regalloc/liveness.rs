//! Finds the values that are live into each block, and how much each wants a register there.
//!
//! The sets are lists, so the cost follows their sizes and not blocks times values. Blocks are swept
//! backwards. Those in loops are swept twice, which lets heat go round once, and again if a set grew.
//!
//! A floating value is live only around an innermost loop without frequent calls, so that it can be
//! computed before that loop.

use bumpalo::Bump;
use sheaf_core::analysis::Loop;
use sheaf_core::store::{Scratch, Span};

use super::closeness;
use super::pressure::{self, LoopFacts};
use super::scan::{NEVER, Scan};
use crate::machine::{Block, Flow, Function, VReg};

/// Keeps products of many probabilities clear of subnormal numbers, which are slow.
const LEAST_HEAT: f32 = 1e-9;

/// A value that is live at some point.
#[derive(Clone, Copy)]
pub struct Live {
    pub value: VReg,
    pub heat: f32,
    pub urgency: f32,
}

impl Live {
    fn idle(value: VReg) -> Self {
        Self {
            value,
            heat: 0.0,
            urgency: 0.0,
        }
    }
}

pub struct Liveness<'a> {
    spans: Scratch<'a, Block, Span>,
    pool: Vec<Live>,
    pub loops: Scratch<'a, Loop, LoopFacts>,
}

impl Liveness<'_> {
    /// The block's parameters, in order, then the values that are live into it. A parameter that
    /// nothing uses has no heat, and keeps no argument alive; every other entry has some.
    #[inline]
    pub fn live_in(&self, block: Block) -> &[Live] {
        &self.pool[self.spans[block].range()]
    }

    /// Calls `visit` with each value that is live at the end of `block`, once for each way in which
    /// it is, and with that way's share of its heat.
    #[inline]
    pub fn visit_live_out(
        &self,
        function: &Function,
        flow: &Flow,
        scan: &Scan<'_>,
        block: Block,
        mut visit: impl FnMut(Live),
    ) {
        let is_floating = |value: VReg| function.values[value].recipe.is_some();
        for edge in function.edges(block) {
            let (target, share) = (function.edges[edge].target, flow.probability(edge));
            let mut pass = |value, live: &Live| {
                visit(Live {
                    value,
                    heat: share * live.heat,
                    urgency: share * live.urgency,
                });
            };
            let (arguments, live_in) = (function.arguments(edge), self.live_in(target));
            for (&argument, parameter) in arguments.iter().zip(live_in) {
                if parameter.heat > 0.0 && !is_floating(argument) {
                    pass(argument, parameter);
                }
            }
            let others = live_in.get(arguments.len()..).unwrap_or_default();
            if flow.loops.loop_of(target) != flow.loops.loop_of(block) {
                others
                    .iter()
                    .filter(|it| !is_floating(it.value))
                    .for_each(|it| pass(it.value, it));
            } else {
                others.iter().for_each(|it| pass(it.value, it));
            }
        }
        scan.ghosts(block)
            .iter()
            .for_each(|&base| visit(Live::idle(base)));
    }
}

pub fn run<'a>(function: &Function, flow: &Flow, scan: &Scan<'_>, arena: &'a Bump) -> Liveness<'a> {
    let mut liveness = Liveness {
        spans: Scratch::filled_in(arena, function.blocks.len(), Span::default()),
        pool: Vec::with_capacity(8 * function.blocks.len()),
        loops: pressure::count_calls(flow, scan, arena),
    };
    let mut set = LiveSet {
        places: Scratch::filled_in(arena, function.values.len(), NEVER),
        entries: Vec::with_capacity(32),
    };
    let mut is_stale = Scratch::filled_in(arena, function.blocks.len(), true);
    let mut last_stale = Some(flow.order().len() - 1);
    let mut sweeps = 0;
    while let Some(start) = last_stale.take() {
        sweeps += 1;
        for (rank, &block) in flow.order()[..=start].iter().enumerate().rev() {
            if !std::mem::take(&mut is_stale[block]) {
                continue;
            }
            set.find_live_in(function, flow, scan, &liveness, block);
            let grew = set.save(&mut liveness, block);
            for &(from, _) in flow.incoming(block) {
                let from_rank = flow.loops.rank(from) as usize;
                let carries_heat = flow.loops.loop_of(from).is_some() && from_rank < rank;
                if grew || sweeps == 1 || sweeps == 2 && carries_heat {
                    is_stale[from] = true;
                    if from_rank >= rank {
                        last_stale = last_stale.max(Some(from_rank));
                    }
                }
            }
        }
    }

    pressure::measure(function, flow, scan, &mut liveness, arena);
    liveness
}

/// A set under construction.
struct LiveSet<'a> {
    /// Where each value is among the entries, or [`NEVER`].
    places: Scratch<'a, VReg, u32>,
    entries: Vec<Live>,
}

impl LiveSet<'_> {
    #[inline]
    fn entry(&mut self, value: VReg) -> &mut Live {
        let place = &mut self.places[value];
        if *place == NEVER {
            *place = self.entries.len() as u32;
            self.entries.push(Live::idle(value));
        }
        &mut self.entries[*place as usize]
    }

    fn clear(&mut self) {
        self.entries
            .drain(..)
            .for_each(|live| self.places[live.value] = NEVER);
    }

    fn find_live_in(
        &mut self,
        function: &Function,
        flow: &Flow,
        scan: &Scan<'_>,
        liveness: &Liveness<'_>,
        block: Block,
    ) {
        let (insts, first_call) = (function.blocks[block].insts, scan.blocks[block].first_call);
        for &parameter in function.parameters(block) {
            self.entry(parameter);
        }

        let fading = closeness(insts.len);
        let urgency_fading = if first_call == NEVER { fading } else { 0.0 };
        liveness.visit_live_out(function, flow, scan, block, |live| {
            let facts = &scan.values[live.value];
            if facts.block != Some(block) || facts.definition.is_none() {
                let entry = self.entry(live.value);
                entry.heat += fading * live.heat + LEAST_HEAT;
                entry.urgency += urgency_fading * live.urgency + LEAST_HEAT;
            }
        });

        let hoists = flow
            .loops
            .loop_of(block)
            .is_some_and(|it| liveness.loops[it].hoists);
        for exposed in scan.exposed(block) {
            if !hoists && scan.values[exposed.value].block.is_none() {
                continue;
            }
            let entry = self.entry(exposed.value);
            entry.heat += LEAST_HEAT;
            if exposed.reads > 0 {
                let near = closeness(exposed.first_read - insts.start);
                entry.heat += near * exposed.reads as f32;
                entry.urgency = if exposed.first_read <= first_call {
                    near
                } else {
                    0.0
                };
            }
        }

        // A derived reference needs its base at every safepoint that it lives through.
        if scan.has_safepoints {
            for index in function.parameters(block).len()..self.entries.len() {
                if let Some(base) = function.values[self.entries[index].value].base {
                    self.entry(base).heat += LEAST_HEAT;
                }
            }
        }
    }

    /// Makes this the block's live-in set, and returns whether that grew.
    fn save(&mut self, liveness: &mut Liveness<'_>, block: Block) -> bool {
        let span = &mut liveness.spans[block];
        let mut grew = self.entries.len() > span.len as usize;
        if grew {
            *span = Span::append(&mut liveness.pool, self.entries.iter().copied());
        } else {
            for (old, &new) in liveness.pool[span.range()].iter_mut().zip(&self.entries) {
                // Parameters are always listed, so one that turns out to be used adds no entry.
                grew |= old.heat == 0.0 && new.heat > 0.0;
                *old = new;
            }
        }
        self.clear();
        grew
    }
}
