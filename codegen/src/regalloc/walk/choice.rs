//! Which register a value gets, and which value gives one up.

use super::Walk;
use crate::machine::{Register, RegisterSet, VReg};
use crate::regalloc::closeness;
use crate::regalloc::scan::NEVER;

/// How many claims, and how many block parameters in a row, a choice looks at.
const LOOK_AHEAD: usize = 4;

impl Walk<'_, '_> {
    /// The allocatable registers of the value's bank.
    #[inline]
    pub(super) fn bank_of(&self, value: VReg) -> RegisterSet {
        self.file.allocatable & self.plan.states[value].bank.registers()
    }

    /// The registers that cost nothing in the prologue, as they are saved already or need not be.
    #[inline]
    pub(super) fn paid_for(&self) -> RegisterSet {
        self.file.allocatable - (self.file.callee_saved - self.plan.used)
    }

    /// The value's shelter, if it is to be there in the block in hand.
    #[inline]
    pub(super) fn shelter(&self, value: VReg) -> Option<Register> {
        self.scan.values[value]
            .shelter
            .filter(|_| self.uses_shelters)
    }

    /// A register for `value` that is not `forbidden`, made free if need be.
    #[inline]
    pub(super) fn take_register(&mut self, value: VReg, forbidden: RegisterSet) -> Register {
        self.take_expected(value, self.expected(value), self.bank_of(value) - forbidden)
    }

    /// As `take_register`, for a caller that knows where the value is [expected](Self::expected).
    #[inline(always)]
    pub(super) fn take_expected(
        &mut self,
        value: VReg,
        expected: Option<(Register, bool)>,
        allowed: RegisterSet,
    ) -> Register {
        let free = allowed - self.occupied;
        if !free.is_empty() {
            return self.choose_expected(value, expected, free);
        }
        let (victim, _) = self
            .cheapest(allowed)
            .expect("an instruction's operands fit in registers");
        self.evict(victim);
        victim
    }

    /// The best of some free registers.
    pub(super) fn choose(&self, value: VReg, free: RegisterSet) -> Register {
        self.choose_expected(value, self.expected(value), free)
    }

    #[inline(always)]
    fn choose_expected(
        &self,
        value: VReg,
        expected: Option<(Register, bool)>,
        free: RegisterSet,
    ) -> Register {
        let expected = expected.filter(|&(register, _)| free.contains(register));
        if let Some((register, true)) = expected {
            return register;
        }
        let good = narrowed(
            narrowed(free, self.paid_for()),
            RegisterSet::ALL - self.hazards(value),
        );
        let wish = good & expected.map(|(register, _)| register);
        let fixed = good & self.scan.values[value].fixed;
        let good = narrowed(good, RegisterSet::ALL - self.reserved);
        let good = narrowed(good, RegisterSet::ALL - self.file.callee_saved);
        let good = if fixed.is_empty() { good } else { fixed };
        let best = if wish.is_empty() { good } else { wish };
        best.first().expect("a free register")
    }

    /// Where other paths expect the value, or the parameter that it becomes; and whether they
    /// insist, as a back edge or a later call does.
    #[inline(always)]
    pub(super) fn expected(&self, mut value: VReg) -> Option<(Register, bool)> {
        for _ in 0..LOOK_AHEAD {
            let state = &self.plan.states[value];
            let pinned = state
                .expected
                .filter(|&it| state.is_pinned && self.reserved.contains(it));
            if let Some(register) = pinned.or_else(|| self.shelter(value)) {
                return Some((register, true));
            }
            if let Some(register) = state.expected {
                return Some((register, false));
            }
            value = self.scan.values[value].goal?;
        }
        None
    }

    /// The registers that the value is likely to be driven out of before its end.
    #[inline]
    pub(super) fn hazards(&self, value: VReg) -> RegisterSet {
        let facts = &self.scan.values[value];
        let is_live_out = self.is_live_out(value);
        let last = if is_live_out {
            NEVER
        } else {
            self.plan.states[value].ahead.last
        };
        let mut hazards = RegisterSet::EMPTY;
        for claim in self.claims.iter().rev().take(LOOK_AHEAD) {
            if claim.inst > last {
                break;
            }
            if claim.inst == last || claim.is_call {
                hazards |= claim.before - facts.fixed;
                return hazards;
            }
            hazards |= claim.before | claim.lost;
        }
        if let Some(around) = self.flow.loops.loop_of(self.block).filter(|_| is_live_out) {
            hazards |= self.liveness.loops[around].claimed;
        }
        hazards
    }

    /// The occupied register among `allowed` whose value would be missed least, and by how much.
    #[inline(never)]
    pub(super) fn cheapest(&mut self, allowed: RegisterSet) -> Option<(Register, f32)> {
        self.gauge();
        let price = |register| {
            let is_safe = !self.scan.call_clobbers.contains(register);
            (register, self.worth(self.holder(register), is_safe))
        };
        (allowed & self.occupied)
            .iter()
            .map(price)
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// What it is worth to keep a value in a register, which `is_safe` from calls or not.
    pub(super) fn worth(&self, value: VReg, is_safe: bool) -> f32 {
        debug_assert!(self.is_gauged);
        let (state, facts) = (&self.plan.states[value], &self.scan.values[value]);
        let is_safe = is_safe && facts.shelter.is_some();
        let next_call = self
            .claims
            .iter()
            .rev()
            .take(LOOK_AHEAD)
            .find(|claim| claim.is_call);
        let lost_at = next_call
            .filter(|_| !is_safe)
            .map_or(NEVER, |claim| claim.inst);
        let mut worth = 0.0;
        if state.ahead.next != NEVER {
            let is_in_time = state.ahead.next <= lost_at;
            worth +=
                closeness(4 * (state.ahead.next - self.index)) * if is_in_time { 1.0 } else { 0.2 };
        }
        if self.is_live_out(value) && lost_at == NEVER {
            let later = if is_safe {
                0.3 * state.heat
            } else {
                0.1 * state.heat
            };
            let next = if state.ahead.next == NEVER {
                0.7 * state.urgency
            } else {
                0.0
            };
            worth += closeness(4 * (self.end - self.index)) * (next + later);
        }
        match facts.block {
            None => 0.3 * worth,
            // Giving it up costs a store that cannot be moved anywhere quieter.
            Some(block) if state.is_dirty && self.flow.frequency(block) >= 0.5 * self.frequency => {
                1.8 * worth + 0.01
            }
            Some(_) => worth,
        }
    }

    /// Tells other paths where the value, and the parameter that it becomes, can be expected.
    #[inline]
    pub(super) fn announce(&mut self, value: VReg, register: Register) {
        if let Some(goal) = self.scan.values[value].goal
            && self.expected(goal).is_none()
        {
            self.plan.states[goal].expected = Some(register);
        }
    }
}

/// The part of `set` that is in `preferred`, unless there is none.
#[inline]
pub(super) fn narrowed(set: RegisterSet, preferred: RegisterSet) -> RegisterSet {
    if (set & preferred).is_empty() {
        set
    } else {
        set & preferred
    }
}
