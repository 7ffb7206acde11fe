//! Decides where spilled values are stored, and which of them share a slot.
//!
//! A value is stored either once, at its definition, or wherever the walk took its register away,
//! whichever runs less often. So one that is only lost on cold paths is only stored there.
//!
//! A parameter that lives in memory shares the slot of its arguments where their lives allow, so that
//! passing them is free. Beyond that, slots are reused once all that was in them is over.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use bumpalo::Bump;
use sheaf_core::store::{Column, Handle, Scratch};

use super::Moment;
use super::liveness::Liveness;
use super::scan::Scan;
use super::walk::Plan;
use crate::machine::{Flow, Function, Slot, VReg};

/// What a store costs by being there, as a frequency. It makes many rare stores dearer than one.
const SIZE_COST: f32 = 0.6;
/// The same out of line, where only a great many stores justify one on the hot path.
const COLD_SIZE_COST: f32 = 0.03;
const COLD: f32 = 0.002;

pub struct Spills {
    pub slots: Column<VReg, Option<Slot>>,
    pub slot_bytes: Column<Slot, u8>,
    pub is_stored_at_definition: Column<VReg, bool>,
}

/// Values that share one slot.
struct Family {
    /// The family that took this one in.
    merged_into: Option<usize>,
    bytes: u8,
    start: Moment,
    end: Moment,
    /// The first and last moment of each stretch in which a member is live, if they were needed.
    stretches: BTreeMap<Moment, Moment>,
}

struct Spiller<'a> {
    function: &'a Function,
    scan: &'a Scan<'a>,
    plan: &'a Plan<'a>,
    family_of: Scratch<'a, VReg, Option<u32>>,
    families: Vec<Family>,
    /// The founder of each family.
    members: Vec<VReg>,
}

pub fn run(
    function: &Function,
    flow: &Flow,
    scan: &Scan<'_>,
    liveness: &Liveness<'_>,
    plan: &Plan<'_>,
    arena: &Bump,
) -> Spills {
    let count = function.values.len();
    let family_of = Scratch::filled_in(arena, count, None);
    let mut spiller = Spiller {
        function,
        scan,
        plan,
        family_of,
        families: Vec::new(),
        members: Vec::new(),
    };
    let mut store_costs = Scratch::filled_in(arena, count, 0.0);
    let mut copies = Vec::new();
    for shuffle in &plan.shuffles {
        for transfer in plan.transfers[shuffle.transfers.range()]
            .iter()
            .filter(|it| it.to.is_none())
        {
            spiller.enrol(transfer.target);
            if transfer.is_spill() {
                store_costs[transfer.source] += store_cost(shuffle.frequency);
            } else {
                copies.push((shuffle.frequency, transfer.source, transfer.target));
            }
        }
    }

    let mut is_stored_at_definition = Column::filled(count, false);
    for &value in &spiller.members {
        let defined = scan.values[value]
            .block
            .map_or(0.0, |block| flow.frequency(block));
        is_stored_at_definition[value] = plan.states[value].first_home.is_some()
            && store_costs[value] >= 0.99 * store_cost(defined);
    }

    copies.retain(|&(_, argument, _)| spiller.family_of[argument].is_some());
    if !copies.is_empty() && !function.returns_twice && liveness.horizons.is_none() {
        spiller.find_stretches(flow, liveness, &copies, arena);
        copies.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, argument, parameter) in copies {
            spiller.try_merge(argument, parameter);
        }
    }
    let (slots, slot_bytes) = spiller.assign_slots();
    Spills {
        slots,
        slot_bytes,
        is_stored_at_definition,
    }
}

fn store_cost(frequency: f32) -> f32 {
    frequency
        + if frequency < COLD {
            COLD_SIZE_COST
        } else {
            SIZE_COST
        }
}

impl Spiller<'_> {
    fn enrol(&mut self, value: VReg) {
        if self.family_of[value].is_none() {
            self.family_of[value] = Some(self.families.len() as u32);
            self.members.push(value);
            let start = self.birth(value);
            self.families.push(Family {
                merged_into: None,
                bytes: self.function.values[value].bytes,
                start,
                // A value that is live out may still be read by the moves on an edge.
                end: start.max(self.plan.states[value].end | 1),
                stretches: BTreeMap::new(),
            });
        }
    }

    fn birth(&self, value: VReg) -> Moment {
        let facts = self.scan.values[value];
        let block = facts.block.expect("a floating value has no slot");
        let start = self.scan.blocks[block].start;
        match facts.definition {
            Some(inst) => {
                start + 2 * (inst.index() as u32 - self.function.blocks[block].insts.start) + 1
            }
            None => start,
        }
    }

    /// Finds exactly where the values in `copies` are live.
    fn find_stretches(
        &mut self,
        flow: &Flow,
        liveness: &Liveness<'_>,
        copies: &[(f32, VReg, VReg)],
        arena: &Bump,
    ) {
        let (function, scan) = (self.function, self.scan);
        // For each value of interest, the stretch that is still growing. Each is passed along some edge, so
        // it lives to the end of the block that defines it, unless it is a parameter.
        let mut open: Scratch<'_, VReg, Option<(Moment, Moment)>> =
            Scratch::filled_in(arena, function.values.len(), None);
        for value in copies
            .iter()
            .flat_map(|&(_, argument, parameter)| [argument, parameter])
        {
            open[value] = Some((self.birth(value), self.birth(value)));
        }
        for &block in flow.order() {
            let (first, last) = (scan.blocks[block].start, scan.blocks[block].end);
            let mut live_until = |value: VReg, moment: Moment| {
                let Some((start, end)) = &mut open[value] else {
                    return;
                };
                if *end + 1 < first {
                    let family = self.family_of[value].expect("enrolled") as usize;
                    self.families[family].stretches.insert(*start, *end);
                    *start = first;
                }
                *end = moment.max(*end);
            };
            let first_inst = function.blocks[block].insts.start;
            for exposed in scan.exposed(block) {
                live_until(exposed.value, first + 2 * (exposed.ahead.last - first_inst));
            }
            liveness.visit_live_out(function, flow, scan, block, |live| {
                live_until(live.value, last)
            });
        }
        for (family, &value) in self.families.iter_mut().zip(&self.members) {
            family.stretches.extend(open[value]);
        }
    }

    fn head(&self, value: VReg) -> usize {
        let mut family = self.family_of[value].expect("enrolled") as usize;
        while let Some(next) = self.families[family].merged_into {
            family = next;
        }
        family
    }

    /// Merges the smaller family into the larger, unless they are ever live at once.
    fn try_merge(&mut self, first: VReg, second: VReg) {
        let mut heads = [self.head(first), self.head(second)];
        heads.sort_by_key(|&family| self.families[family].stretches.len());
        let Ok([small, large]) = self.families.get_disjoint_mut(heads) else {
            return;
        };
        let overlaps = |(&start, &end): (&Moment, &Moment)| {
            large
                .stretches
                .range(..=end)
                .next_back()
                .is_some_and(|(_, &other)| other >= start)
        };
        if !small.stretches.iter().any(overlaps) {
            large.stretches.extend(std::mem::take(&mut small.stretches));
            large.bytes = large.bytes.max(small.bytes);
            (large.start, large.end) = (large.start.min(small.start), large.end.max(small.end));
            small.merged_into = Some(heads[1]);
        }
    }

    fn assign_slots(&self) -> (Column<VReg, Option<Slot>>, Column<Slot, u8>) {
        let mut order: Vec<usize> = (0..self.families.len())
            .filter(|&it| self.families[it].merged_into.is_none())
            .collect();
        order.sort_by_key(|&family| self.families[family].start);

        let mut slot_bytes = Column::<Slot, u8>::default();
        let mut slot_of = vec![None; self.families.len()];
        // For each size, the slots by when they are free again.
        let mut taken: [BinaryHeap<Reverse<(Moment, Slot)>>; u8::BITS as usize] =
            Default::default();
        for index in order {
            let Family {
                bytes, start, end, ..
            } = self.families[index];
            let taken = &mut taken[bytes.ilog2() as usize];
            let is_over = |Reverse((end, _)): &Reverse<(Moment, Slot)>| *end < start;
            let slot = match !self.function.returns_twice && taken.peek().is_some_and(is_over) {
                true => taken.pop().expect("just seen").0.1,
                false => slot_bytes.push(bytes),
            };
            taken.push(Reverse((end, slot)));
            slot_of[index] = Some(slot);
        }

        let mut slots = Column::filled(self.function.values.len(), None);
        for &value in &self.members {
            slots[value] = slot_of[self.head(value)];
        }
        (slots, slot_bytes)
    }
}
