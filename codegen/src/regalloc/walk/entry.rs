//! Chooses what the registers hold at the start of a block where paths meet.
//!
//! At a plain join, the predecessors vote. At a loop header, what the loop itself needs counts for more
//! than where values come from, so that loads and stores end up before the loop.

use sheaf_core::analysis::Loop;

use super::Walk;
use super::choice::narrowed;
use crate::machine::{Bank, Register, RegisterSet, VReg};
use crate::regalloc::liveness::Live;
use crate::regalloc::scan::NEVER;

/// Values with less heat than this are taken not to be used in a loop.
const IDLE: f32 = 0.12;
/// An edge with less than this share of the arrivals is cold.
const COLD_SHARE: f32 = 0.002;
/// How much the count of edges weighs in a vote, where their frequency weighs one.
const SIZE_WEIGHT: f32 = 0.7;
/// A load on an edge may need a jump, so it is worth only this part of one saved later.
const EDGE_DISCOUNT: f32 = 0.3;
/// With fewer calls than this in each round, a loop saves and restores registers around them.
const RARE_CALLS: f32 = 0.02;
/// Registers left for a loop's own values, at the least, when its header has more than fit.
const WORKING_ROOM: u32 = 2;
/// Registers that a header may fill, however many the loop's own values need.
const LEAST_BUDGET: u32 = 5;

/// A value that is live at the start of the block, as the predecessors have it.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    live: Live,
    is_parameter: bool,
    /// The share of arrivals that have it in a register, or can compute it.
    present: f32,
    is_dirty: bool,
    /// The register that most of them have it in, and its lead over the others.
    vote: Option<Register>,
    lead: f32,
    /// Once chosen, the registers that it may take.
    allowed: RegisterSet,
    priority: f32,
}

impl Candidate {
    #[inline]
    fn new(live: Live, is_parameter: bool) -> Self {
        Self {
            live,
            is_parameter,
            present: 0.0,
            is_dirty: is_parameter,
            vote: None,
            lead: 0.0,
            allowed: RegisterSet::EMPTY,
            priority: 0.0,
        }
    }

    #[inline]
    fn count(&mut self, register: Register, share: f32) {
        self.present += share;
        if self.vote == Some(register) {
            self.lead += share;
        } else {
            self.lead -= share;
            if self.lead < 0.0 {
                (self.vote, self.lead) = (Some(register), -self.lead);
            }
        }
    }
}

impl Walk<'_, '_> {
    pub(super) fn choose_entry_registers(&mut self) {
        let mut candidates = std::mem::take(&mut self.candidates);
        let headed = self.flow.loops.headed_by(self.block);
        self.poll_predecessors(&mut candidates, headed.is_some());
        match headed {
            Some(it) => self.admit_to_loop(it, &mut candidates),
            None => self.admit_to_join(&mut candidates),
        }
        self.seat(&candidates, headed.is_some());
        self.candidates = candidates;

        if let Some(it) = headed {
            self.reserved = self.occupied;
            self.loop_registers[it] = self.occupied;
        }
        let entry = self.snapshot(|_| {});
        self.entries.push((self.block, entry));
    }

    /// Has `places` describe the live-in list of the block in hand.
    pub(super) fn index_live_in(&mut self) {
        let places = self.liveness.places(self.block).start..;
        for (live, place) in self.liveness.live_in(self.block).iter().zip(places) {
            self.places[live.value] = place;
        }
    }

    /// Where a value other than a parameter is in the live-in list of the block in hand.
    #[inline]
    pub(super) fn place_in_live_in(&self, value: VReg) -> Option<usize> {
        let places = self.liveness.places(self.block);
        let place = self.places[value].wrapping_sub(places.start);
        let parameters = self.function.blocks[self.block].parameters;
        (parameters.len..places.len)
            .contains(&place)
            .then_some(place as usize)
    }

    /// Makes candidates of the parameters and of what arrives in registers, or at a loop's header, of all.
    fn poll_predecessors(&mut self, candidates: &mut Vec<Candidate>, is_header: bool) {
        let (flow, block) = (self.flow, self.block);
        let (live_in, parameters) = (
            self.liveness.live_in(block),
            self.function.parameters(block),
        );
        let listed = if is_header {
            live_in.len()
        } else {
            parameters.len()
        };
        candidates.clear();
        if live_in.is_empty() {
            return;
        }
        let candidate = |(place, &live)| Candidate::new(live, place < parameters.len());
        candidates.extend(live_in[..listed].iter().enumerate().map(candidate));
        self.index_live_in();
        self.candidate_of.clear();
        self.candidate_of.resize(live_in.len(), NEVER);
        self.candidate_of[..listed]
            .iter_mut()
            .zip(0..)
            .for_each(|(it, index)| *it = index);

        let incoming = flow.incoming(block);
        let walked =
            incoming.partition_point(|&(from, _)| flow.loops.rank(from) < flow.loops.rank(block));
        // A move on an edge takes room as well as time, so even rare edges have a say. Cold ones do not.
        let least = SIZE_WEIGHT * self.frequency / walked as f32;
        let weight = |from, edge| match flow.edge_frequency(from, edge) {
            frequency if frequency < COLD_SHARE * self.frequency => frequency,
            frequency => frequency + least,
        };
        let total: f32 = incoming[..walked]
            .iter()
            .map(|&(from, edge)| weight(from, edge))
            .sum();
        for &(from, edge) in &incoming[..walked] {
            let share = weight(from, edge) / total;
            let exit = &self.exits[flow.loops.rank(from) as usize];
            for register in exit.occupied.iter() {
                let Some(place) = self.place_in_live_in(exit.holder(register)) else {
                    continue;
                };
                let index = &mut self.candidate_of[place];
                if *index == NEVER {
                    *index = candidates.len() as u32;
                    candidates.push(Candidate::new(live_in[place], false));
                }
                let candidate = &mut candidates[*index as usize];
                candidate.count(register, share);
                candidate.is_dirty |= exit.dirty.contains(register);
            }
            for (candidate, &argument) in candidates.iter_mut().zip(self.function.arguments(edge)) {
                match exit.home(argument) {
                    Some(register) => candidate.count(register, share),
                    None if self.is_floating(argument) => candidate.present += share,
                    None => {}
                }
            }
        }
    }

    /// Keeps a value in a register if that saves more loads and stores than it adds on the edges.
    fn admit_to_join(&self, candidates: &mut Vec<Candidate>) {
        candidates.retain_mut(|candidate| {
            let Candidate { live, present, .. } = *candidate;
            if present == 0.0 && !candidate.is_parameter || live.heat == 0.0 {
                return false;
            }
            let shelter = self.shelter(live.value);
            let absent = 1.0 - present;
            candidate.allowed = shelter.map_or(self.bank_of(live.value), Into::into);
            candidate.priority =
                present + live.heat.min(1.0) + if shelter.is_some() { 2.0 } else { 0.0 };
            // A parameter in memory costs a store wherever its argument is present. Dropping any other
            // value costs a store if it is dirty, and its shelter would stand empty.
            match (candidate.is_parameter, shelter) {
                (true, Some(_)) => true,
                (true, None) => 2.0 * present + live.urgency >= 0.8,
                (false, Some(_)) => absent < EDGE_DISCOUNT * live.heat.min(1.0) + 0.1,
                (false, None) => {
                    absent
                        < EDGE_DISCOUNT * live.urgency
                            + if candidate.is_dirty { 0.05 } else { 0.001 }
                }
            }
        });
        candidates.sort_by(|a, b| b.priority.total_cmp(&a.priority));
    }

    /// Fills the registers with the hottest values, leaving the room that the loop's body needs.
    fn admit_to_loop(&self, it: Loop, candidates: &mut Vec<Candidate>) {
        let facts = self.liveness.loops[it];
        let mut live_counts = [0; 2];
        for candidate in candidates.iter_mut() {
            let Live { value, heat, .. } = candidate.live;
            let is_floating = self.is_floating(value);
            live_counts[self.plan.states[value].bank as usize] += u32::from(!is_floating);
            // A parameter in memory costs a store in every round, as well as its loads.
            let is_written =
                candidate.is_parameter && !facts.calls_often() && candidate.present > 0.0;
            candidate.priority = match (is_floating, candidate.is_parameter) {
                (true, _) => 0.4 * heat,
                (_, true) => 2.0 * heat + if is_written { 0.5 } else { 0.0 },
                _ => heat + 0.01 * candidate.present,
            };
        }
        candidates.sort_by(|a, b| b.priority.total_cmp(&a.priority));

        let mut budgets = [Bank::General, Bank::Vector].map(|bank| {
            let size = (self.file.allocatable & bank.registers()).len();
            let live = live_counts[bank as usize];
            let own = facts.pressure[bank as usize].saturating_sub(live);
            let own = own.max(if live + own >= size { WORKING_ROOM } else { 1 });
            size.saturating_sub(own).max(LEAST_BUDGET.min(size / 2))
        });

        // The shelters that values defined in the loop will want.
        let sheltering = if facts.calls_often() {
            self.file.allocatable - self.scan.call_clobbers
        } else {
            RegisterSet::EMPTY
        };
        candidates.retain_mut(|candidate| {
            let Candidate {
                live,
                is_parameter,
                present,
                vote,
                ..
            } = *candidate;
            let bank = self.function.values[live.value].bank as usize;
            if budgets[bank] == 0 || live.heat == 0.0 {
                return false;
            }
            let value_facts = &self.scan.values[live.value];
            let calls = match is_parameter {
                true => value_facts.call_frequency / self.frequency,
                false => facts.calls,
            };
            let shelter = self.shelter(live.value);
            let is_staying = present > 0.5 && (is_parameter || calls == 0.0 || shelter.is_some());
            let is_admitted = match shelter {
                None if calls >= RARE_CALLS => {
                    live.urgency > if is_parameter { calls.min(0.4) } else { calls }
                }
                // What is idle may stay, unless a rare call would have to save and restore it.
                _ => live.heat >= IDLE || is_staying,
            };
            candidate.allowed = match (shelter, value_facts.kin) {
                (Some(shelter), _) if calls > 0.0 || vote == Some(shelter) => shelter.into(),
                // What comes round the loop arrives in its own shelter.
                (None, Some(kin)) if is_parameter && facts.calls_often() => kin.into(),
                _ => self.bank_of(live.value) - sheltering,
            };
            if !is_admitted {
                return false;
            }
            candidate.allowed = narrowed(candidate.allowed, RegisterSet::ALL - facts.claimed);
            budgets[bank] -= 1;
            true
        });
    }

    /// Gives the admitted values their registers: first those that need not move.
    fn seat(&mut self, candidates: &[Candidate], is_header: bool) {
        for candidate in candidates {
            let only = self
                .shelter(candidate.live.value)
                .filter(|&it| candidate.allowed == it.into());
            if let Some(register) = only.filter(|&it| !self.occupied.contains(it)) {
                self.occupy(register, candidate.live.value);
            }
        }
        for candidate in candidates {
            if self.plan.states[candidate.live.value].home.is_some() {
                continue;
            }
            let stays = |&it: &Register| (candidate.allowed - self.occupied).contains(it);

            if let Some(register) = candidate.vote.filter(stays) {
                self.occupy(register, candidate.live.value);
            }
        }
        for candidate in candidates {
            let value = candidate.live.value;
            if self.plan.states[value].home.is_none() {
                let mut free = self.bank_of(value) - self.occupied;
                if !is_header && !candidate.is_parameter {
                    free &= self.paid_for();
                }
                if free.is_empty() {
                    continue;
                }
                let register = self.choose(value, narrowed(free, candidate.allowed));
                self.occupy(register, value);
            }
            let state = &mut self.plan.states[value];
            state.is_dirty = candidate.is_dirty;
            if is_header || !state.is_pinned {
                (state.expected, state.is_pinned) = (state.home, is_header);
            }
            if let (true, Some(home)) = (candidate.is_parameter, state.home) {
                self.plan.states[value].first_home = Some(home);
                self.announce(value, home);
            }
        }
    }
}
