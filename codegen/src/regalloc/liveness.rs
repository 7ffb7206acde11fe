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

use super::pressure::{self, LoopFacts};
use super::scan::{NEVER, Scan};
use super::{List, Moment, append, closeness, horizons};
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
    pool: List<'a, Live>,
    pub loops: Scratch<'a, Loop, LoopFacts>,
    /// If these are present, the lists hold nothing but parameters.
    pub horizons: Option<Scratch<'a, VReg, Moment>>,
}

impl<'a> Liveness<'a> {
    pub fn exact(function: &Function, flow: &Flow, scan: &Scan<'_>, arena: &'a Bump) -> Self {
        let mut liveness = Self::empty(function, flow, scan, 24 * function.blocks.len(), arena);
        let mut set = LiveSet::new(function, scan, arena);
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
                let grew = set.save(function, &mut liveness, block);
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

    pub fn rough(function: &Function, flow: &Flow, scan: &Scan<'_>, arena: &'a Bump) -> Self {
        let mut liveness = Self::empty(function, flow, scan, function.value_lists.len(), arena);
        for &block in flow.order() {
            let parameters = function.parameters(block).iter().map(|&value| Live {
                value,
                heat: 1.0,
                urgency: 1.0,
            });
            liveness.spans[block] = append(&mut liveness.pool, parameters);
        }
        liveness.horizons = Some(horizons::run(function, flow, scan, arena));
        liveness
    }

    fn empty(
        function: &Function,
        flow: &Flow,
        scan: &Scan<'_>,
        capacity: usize,
        arena: &'a Bump,
    ) -> Self {
        Self {
            spans: Scratch::filled_in(arena, function.blocks.len(), Span::default()),
            pool: List::with_capacity_in(capacity, arena),
            loops: pressure::count_calls(flow, scan, arena),
            horizons: None,
        }
    }

    /// Numbers for the entries of `live_in`, which no other block's have.
    #[inline]
    pub fn places(&self, block: Block) -> Span {
        self.spans[block]
    }

    /// The block's parameters, in order, then the values that are live into it. A parameter that
    /// nothing uses has no heat, and keeps no argument alive; every other entry has some.
    #[inline]
    pub fn live_in(&self, block: Block) -> &[Live] {
        &self.pool[self.spans[block].range()]
    }

    /// Calls `visit` with each value that is live at the end of `block`, once for each way in which
    /// it is, and with that way's share of its heat.
    #[inline(always)]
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

/// A value's part in the set under construction.
#[derive(Clone, Copy)]
struct Row {
    heat: f32,
    urgency: f32,
    /// The block whose instruction defines it.
    home: Option<Block>,
    is_member: bool,
}

/// Whether a value is a member cannot be foreseen, so no step branches on that.
struct LiveSet<'a> {
    rows: Scratch<'a, VReg, Row>,
    /// The first `len`, and room for every other value.
    members: &'a mut [VReg],
    len: usize,
}

impl<'a> LiveSet<'a> {
    fn new(function: &Function, scan: &Scan<'_>, arena: &'a Bump) -> Self {
        let rows = scan.values.values().iter().map(|facts| Row {
            heat: 0.0,
            urgency: 0.0,
            home: facts.definition.and(facts.block),
            is_member: false,
        });
        Self {
            rows: Scratch::collected_in(arena, rows),
            members: arena.alloc_slice_fill_copy(function.values.len() + 1, VReg::at(0)),
            len: 0,
        }
    }

    #[inline(always)]
    fn add(&mut self, value: VReg) -> &mut Row {
        let row = &mut self.rows[value];
        self.members[self.len] = value;
        self.len += usize::from(!std::mem::replace(&mut row.is_member, true));
        row
    }

    /// Also gathers the values that the block defines, which `save` leaves out.
    #[inline(always)]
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
            self.add(parameter);
        }

        let fading = closeness(insts.len);
        let urgency_fading = if first_call == NEVER { fading } else { 0.0 };
        liveness.visit_live_out(function, flow, scan, block, |live| {
            let row = self.add(live.value);
            row.heat += fading * live.heat + LEAST_HEAT;
            row.urgency += urgency_fading * live.urgency + LEAST_HEAT;
        });

        let around = flow.loops.loop_of(block);
        let hoists = around.is_some_and(|it| liveness.loops[it].hoists);
        for exposed in scan.exposed(block) {
            if !hoists && scan.values[exposed.value].block.is_none() {
                continue;
            }
            let row = self.add(exposed.value);
            row.heat += LEAST_HEAT;
            if exposed.reads > 0 {
                let near = closeness(exposed.first_read - insts.start);
                row.heat += near * exposed.reads as f32;
                row.urgency = near * f32::from(u8::from(exposed.first_read <= first_call));
            }
        }

        // A derived reference needs its base at every safepoint that it lives through.
        if scan.has_safepoints {
            for index in function.parameters(block).len()..self.len {
                let value = self.members[index];
                if let Some(base) = function.values[value].base
                    && self.rows[value].home != Some(block)
                {
                    self.add(base).heat += LEAST_HEAT;
                }
            }
        }
    }

    /// Makes this the block's live-in set, and returns whether that grew.
    #[inline(always)]
    fn save(&mut self, function: &Function, liveness: &mut Liveness<'_>, block: Block) -> bool {
        let (old, pool) = (liveness.spans[block], &mut liveness.pool);
        let start = pool.len();
        pool.resize(start + self.len, Live::idle(VReg::at(0)));
        let (new, mut len) = (&mut pool[start..], 0);
        for &value in &self.members[..std::mem::take(&mut self.len)] {
            let row = &mut self.rows[value];
            new[len] = Live {
                value,
                heat: std::mem::take(&mut row.heat),
                urgency: std::mem::take(&mut row.urgency),
            };
            row.is_member = false;
            len += usize::from(row.home != Some(block));
        }
        if len > old.len as usize {
            pool.truncate(start + len);
            liveness.spans[block] = Span::new(start..start + len);
            return true;
        }
        // Parameters are always listed, so one that turns out to be used adds no entry.
        let is_used_now = |index: usize| {
            pool[old.start as usize + index].heat == 0.0 && pool[start + index].heat > 0.0
        };
        let grew = (0..function.parameters(block).len()).any(is_used_now);
        pool.copy_within(start..start + len, old.start as usize);
        pool.truncate(start);
        grew
    }
}
