//! Decides, for the whole function, which values spend calls in which callee-saved registers.
//!
//! Left to the walk, each path would shelter a value in its own way, and every join would undo that.
//! So the values that live across calls get their *shelter* here, the most profitable first, and the
//! rest spend calls in their slots. Two values cannot share a shelter if both are live at one *point*:
//! a call, or a join. The walk settles any overlap between points with a move.
//!
//! Cost: linear in the points at which such values are live.

use std::ops::Range;

use bumpalo::Bump;
use sheaf_core::store::{Handle, Scratch};

use super::List;
use super::liveness::Liveness;
use super::scan::{NEVER, Scan};
use crate::machine::{Block, Flow, Function, Register, RegisterFile, RegisterSet, VReg};

/// What a load and a store cost by being there, as frequencies.
const LOAD_SIZE: f32 = 0.3;
const STORE_SIZE: f32 = 0.1;
/// A value that gains less than this does not make the prologue save another register.
const WORTH_SAVING: f32 = 0.15;

/// The points at which one value is live.
#[derive(Clone, Copy)]
struct Track {
    /// The last block in which it was found to cross calls, or not to.
    seen_in: Option<Block>,
    calls: u32,
    call_frequency: f32,
    latest: Stretch,
}

/// Consecutive points.
#[derive(Clone, Copy)]
struct Stretch {
    start: u32,
    end: u32,
    /// The stretch before it, in `Tracks::earlier`.
    previous: u32,
}

struct Tracks<'a> {
    tracks: Scratch<'a, VReg, Track>,
    earlier: List<'a, Stretch>,
    /// The values that live across a call.
    crossers: List<'a, VReg>,
}

/// The calls of one block.
struct Calls<'a> {
    block: Block,
    frequency: f32,
    insts: &'a [u32],
    first_point: u32,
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
    let mut tracks = Tracks::new(function, arena);
    let (mut insts, mut points) = (List::new_in(arena), 0);
    for &block in flow.order().iter().filter(|&&it| scan.blocks[it].calls > 0) {
        insts.clear();
        let claims = scan.claims(block).iter().rev();
        insts.extend(claims.filter(|it| it.is_call).map(|it| it.inst));
        let calls = Calls {
            block,
            frequency: flow.frequency(block),
            insts: &insts,
            first_point: points,
        };
        liveness.visit_live_out(function, flow, scan, block, |live| {
            tracks.cross(scan, live.value, NEVER, &calls)
        });
        for exposed in scan.exposed(block) {
            tracks.cross(scan, exposed.value, exposed.ahead.last, &calls);
        }
        for &(value, last) in scan.local_crossers(block) {
            tracks.cross(scan, value, last, &calls);
        }
        points += insts.len() as u32;
    }
    for &value in &tracks.crossers {
        scan.values[value].call_frequency = tracks.tracks[value].call_frequency;
    }
    tracks.crossers.retain(|&it| !scan.values[it].is_root);
    if tracks.crossers.is_empty() {
        return;
    }
    for &block in flow.order() {
        if flow.incoming(block).len() > 1 {
            for live in liveness.live_in(block) {
                if tracks.tracks[live.value].calls > 0 {
                    tracks.extend(live.value, points..points + 1);
                }
            }
            points += 1;
        }
    }
    let taken = arena.alloc_slice_fill_copy(points as usize, RegisterSet::EMPTY);
    Planner { function, scan }.assign(flow, file, &tracks, taken, arena);
}

impl<'a> Tracks<'a> {
    fn new(function: &Function, arena: &'a Bump) -> Self {
        let empty = Track {
            seen_in: None,
            calls: 0,
            call_frequency: 0.0,
            latest: Stretch {
                start: NEVER,
                end: NEVER,
                previous: NEVER,
            },
        };
        Self {
            tracks: Scratch::filled_in(arena, function.values.len(), empty),
            earlier: List::with_capacity_in(2 * function.blocks.len(), arena),
            crossers: List::with_capacity_in(function.values.len() / 4, arena),
        }
    }

    /// Notes the `calls` that a value lives across, up to its `last` use in their block.
    #[inline(always)]
    fn cross(&mut self, scan: &Scan<'_>, value: VReg, last: u32, calls: &Calls<'_>) {
        let (facts, track) = (&scan.values[value], &mut self.tracks[value]);
        if track.seen_in.replace(calls.block) == Some(calls.block) || facts.block.is_none() {
            return;
        }
        let before = |index: u32| calls.insts.partition_point(|&it| it < index) as u32;
        let definition = facts
            .definition
            .filter(|_| facts.block == Some(calls.block));
        let start = definition.map_or(0, |inst| before(inst.index() as u32 + 1));
        let end = match last {
            NEVER => calls.insts.len() as u32,
            _ => before(last),
        };
        if start >= end {
            return;
        }
        if track.calls == 0 {
            self.crossers.push(value);
        }
        track.calls += end - start;
        track.call_frequency += calls.frequency * (end - start) as f32;
        self.extend(value, calls.first_point + start..calls.first_point + end);
    }

    #[inline(always)]
    fn extend(&mut self, value: VReg, points: Range<u32>) {
        let latest = &mut self.tracks[value].latest;
        if latest.end != points.start {
            if latest.end != NEVER {
                self.earlier.push(*latest);
                latest.previous = self.earlier.len() as u32 - 1;
            }
            latest.start = points.start;
        }
        latest.end = points.end;
    }

    fn stretches(&self, value: VReg) -> impl Iterator<Item = Range<usize>> {
        let previous = |it: &&Stretch| self.earlier.get(it.previous as usize);
        std::iter::successors(Some(&self.tracks[value].latest), previous)
            .map(|it| it.start as usize..it.end as usize)
    }
}

struct Planner<'a, 's> {
    function: &'a Function,
    scan: &'a mut Scan<'s>,
}

impl Planner<'_, '_> {
    /// How many loads and stores a shelter saves, as a frequency, with a little for their size.
    fn gain(&self, flow: &Flow, value: VReg, calls: u32) -> f32 {
        let facts = &self.scan.values[value];
        let defined = flow.frequency(facts.block.expect("not floating"));
        let loads = facts.read_frequency.min(facts.call_frequency)
            + LOAD_SIZE * facts.reads.min(calls) as f32;
        if facts.slot_frequency >= 0.5 * defined {
            // It is stored anyway, so it has to earn the register's own store and load.
            return (loads - 2.0).max(0.0);
        }
        loads + defined.min(facts.call_frequency) + STORE_SIZE
    }

    fn assign(
        &mut self,
        flow: &Flow,
        file: RegisterFile,
        tracks: &Tracks<'_>,
        taken: &mut [RegisterSet],
        arena: &Bump,
    ) {
        let rank = |(index, &value): (usize, &VReg)| {
            let calls = tracks.tracks[value].calls;
            // A long life keeps more others out.
            let priority = self.gain(flow, value, calls) / (2.0 + calls as f32).powf(0.7);
            u64::from(!priority.to_bits()) << 32 | index as u64
        };
        let order = arena.alloc_slice_fill_iter(tracks.crossers.iter().enumerate().map(rank));
        order.sort_unstable();

        let safe = file.allocatable - self.scan.call_clobbers;
        let mut paid_for = safe - file.callee_saved;
        for value in order.iter().map(|&it| tracks.crossers[it as u32 as usize]) {
            let mut free = safe & self.function.values[value].bank.registers();
            if self.gain(flow, value, tracks.tracks[value].calls) < WORTH_SAVING {
                free &= paid_for;
            }
            for points in tracks.stretches(value) {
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
            for points in tracks.stretches(value) {
                taken[points].iter_mut().for_each(|it| *it |= register);
            }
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
