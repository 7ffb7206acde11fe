//! Decides, for the whole function, which values spend calls in which callee-saved registers.
//!
//! Left to the walk, each path would shelter a value in its own way, and every join would undo that.
//! So the values that live across calls get their *shelter* here, the most profitable first, and the
//! rest spend calls in their slots. Two values cannot share a shelter if both are live at one *point*:
//! a call, or the start of a block. The walk settles any overlap between points with a move.
//!
//! Cost: linear in the points at which such values are live.

use bumpalo::Bump;
use sheaf_core::store::{Handle, Scratch, Span};

use super::liveness::Liveness;
use super::scan::{NEVER, Scan};
use crate::machine::{Block, Flow, Function, Register, RegisterFile, RegisterSet, VReg};

/// What a load and a store cost by being there, as frequencies.
const LOAD_SIZE: f32 = 0.3;
const STORE_SIZE: f32 = 0.1;
/// A value that gains less than this does not make the prologue save another register.
const WORTH_SAVING: f32 = 0.15;

/// A value that lives across a call.
struct Crosser {
    value: VReg,
    calls: u32,
    /// The last of its stretches.
    stretch: u32,
    gain: f32,
}

/// Consecutive points at which one value is live.
struct Stretch {
    points: Span,
    previous: u32,
}

struct Planner<'a, 's> {
    function: &'a Function,
    scan: &'a mut Scan<'s>,
    /// Where each value is among the crossers, or [`NEVER`], and the last block that it crossed in.
    places: Scratch<'a, VReg, (u32, Option<Block>)>,
    crossers: Vec<Crosser>,
    stretches: Vec<Stretch>,
}

pub fn run(
    function: &Function,
    flow: &Flow,
    scan: &mut Scan<'_>,
    liveness: &Liveness<'_>,
    file: RegisterFile,
    arena: &Bump,
) {
    if scan.call_clobbers.is_empty() {
        return;
    }
    let places = Scratch::filled_in(arena, function.values.len(), (NEVER, None));
    let mut planner = Planner {
        function,
        scan,
        places,
        crossers: Vec::new(),
        stretches: Vec::new(),
    };
    let (mut calls, mut crossing) = (Vec::new(), Vec::new());
    let mut points = 0;
    for &block in flow.order() {
        let scan = &*planner.scan;
        if scan.blocks[block].calls == 0 {
            continue;
        }
        calls.clear();
        calls.extend(
            scan.claims(block)
                .iter()
                .rev()
                .filter(|it| it.is_call())
                .map(|it| it.inst),
        );
        liveness.visit_live_out(function, flow, scan, block, |it| {
            crossing.push((it.value, NEVER))
        });
        crossing.extend(
            scan.exposed(block)
                .iter()
                .map(|it| (it.value, it.ahead.last)),
        );
        crossing.extend_from_slice(scan.local_crossers(block));
        for (value, last) in crossing.drain(..) {
            planner.cross(value, last, block, flow.frequency(block), &calls, points);
        }
        points += calls.len() as u32;
    }
    if planner.crossers.is_empty() {
        return;
    }
    for &block in flow.order() {
        for live in liveness.live_in(block) {
            planner.extend(
                live.value,
                Span {
                    start: points,
                    len: 1,
                },
            );
        }
        points += 1;
    }
    planner.assign(
        flow,
        file,
        arena.alloc_slice_fill_copy(points as usize, RegisterSet::EMPTY),
    );
}

impl Planner<'_, '_> {
    /// Notes the `calls` of `block` that a value lives across, up to its `last` use there.
    #[inline]
    fn cross(
        &mut self,
        value: VReg,
        last: u32,
        block: Block,
        frequency: f32,
        calls: &[u32],
        first_point: u32,
    ) {
        let (facts, (place, seen_in)) = (&mut self.scan.values[value], &mut self.places[value]);
        if facts.block.is_none() || seen_in.replace(block) == Some(block) {
            return;
        }
        let definition = facts.definition.filter(|_| facts.block == Some(block));
        let start = definition.map_or(0, |inst| {
            calls.partition_point(|&it| it <= inst.index() as u32)
        });
        let end = if last == NEVER {
            calls.len()
        } else {
            calls.partition_point(|&it| it < last)
        };
        if start >= end {
            return;
        }
        let len = (end - start) as u32;
        facts.call_frequency += frequency * len as f32;
        if facts.is_root {
            return;
        }
        if *place == NEVER {
            *place = self.crossers.len() as u32;
            self.crossers.push(Crosser {
                value,
                calls: 0,
                stretch: NEVER,
                gain: 0.0,
            });
        }
        self.crossers[*place as usize].calls += len;
        self.extend(
            value,
            Span {
                start: first_point + start as u32,
                len,
            },
        );
    }

    /// Notes that a value is live at `points`, if it is a crosser.
    #[inline]
    fn extend(&mut self, value: VReg, points: Span) {
        let Some(crosser) = self.crossers.get_mut(self.places[value].0 as usize) else {
            return;
        };
        match self.stretches.get_mut(crosser.stretch as usize) {
            Some(last) if last.points.start + last.points.len == points.start => {
                last.points.len += points.len
            }
            _ => {
                let previous = std::mem::replace(&mut crosser.stretch, self.stretches.len() as u32);
                self.stretches.push(Stretch { points, previous });
            }
        }
    }

    /// How many loads and stores a shelter saves, as a frequency, with a little for their size.
    fn gain(&self, flow: &Flow, crosser: &Crosser) -> f32 {
        let facts = &self.scan.values[crosser.value];
        let defined = flow.frequency(facts.block.expect("not floating"));
        let loads = facts.read_frequency.min(facts.call_frequency)
            + LOAD_SIZE * facts.reads.min(crosser.calls) as f32;
        if facts.slot_frequency >= 0.5 * defined {
            // It is stored anyway, so it has to earn the register's own store and load.
            return (loads - 2.0).max(0.0);
        }
        loads + defined.min(facts.call_frequency) + STORE_SIZE
    }

    fn assign(&mut self, flow: &Flow, file: RegisterFile, taken: &mut [RegisterSet]) {
        let mut crossers = std::mem::take(&mut self.crossers);
        for crosser in &mut crossers {
            crosser.gain = self.gain(flow, crosser);
        }
        // A long life keeps more others out.
        let priority = |it: &Crosser| it.gain / (2.0 + it.calls as f32).powf(0.7);
        crossers.sort_by_cached_key(|it| !priority(it).to_bits());

        let safe = file.allocatable - self.scan.call_clobbers;
        let mut paid_for = safe - file.callee_saved;
        for Crosser {
            value,
            stretch,
            gain,
            ..
        } in crossers
        {
            let stretches = || {
                let at = |index: u32| self.stretches.get(index as usize);
                std::iter::successors(at(stretch), move |it| at(it.previous))
                    .map(|it| it.points.range())
            };
            let mut free = safe & self.function.values[value].bank.registers();
            if gain < WORTH_SAVING {
                free &= paid_for;
            }
            for points in stretches() {
                if free.is_empty() {
                    break;
                }
                free = taken[points].iter().fold(free, |free, &taken| free - taken);
            }
            let wishes = self.wishes(value).filter(|&it| free.contains(it));
            let Some(register) = wishes
                .chain((free & paid_for).first())
                .chain(free.first())
                .next()
            else {
                continue;
            };
            stretches().for_each(|points| taken[points].iter_mut().for_each(|it| *it |= register));
            paid_for |= register;
            self.scan.values[value].shelter = Some(register);
            self.scan.values[value].kin = Some(register);
            self.tell_goals(value, register);
        }
    }

    /// The shelters of the values that this one comes from or becomes.
    fn wishes(&self, value: VReg) -> impl Iterator<Item = Register> {
        let facts = &self.scan.values;
        let goals = std::iter::successors(Some(value), |&it| facts[it].goal);
        goals.take(3).filter_map(|it| facts[it].kin)
    }

    fn tell_goals(&mut self, mut value: VReg, register: Register) {
        for _ in 0..2 {
            let Some(goal) = self.scan.values[value].goal else {
                return;
            };
            self.scan.values[goal].kin.get_or_insert(register);
            value = goal;
        }
    }
}
