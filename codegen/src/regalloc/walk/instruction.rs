//! Finds registers for the operands of one instruction.
//!
//! All transfers before an instruction happen at once, so each reads its value where it was when the
//! instruction was reached, and a register that is written once stays locked.

use std::ops::Range;

use sheaf_core::store::{Handle, Span};

use super::{Shuffle, Site, Walk};
use crate::machine::{Constraint, MachineInst, Operand, Register, RegisterSet, Role, Traits};
use crate::regalloc::scan::{Claim, NEVER};

/// A value in memory is loaded, rather than read in place, if it is used again this soon.
const REUSE_DISTANCE: u32 = 12;

/// What a first look at an instruction's operands shows.
#[derive(Default)]
struct Glance {
    /// The homes of its uses, and those among them that are read for the last time.
    homes: RegisterSet,
    dying: RegisterSet,
    lacks_home: bool,
    definitions: u32,
    /// In the pool of operands.
    last_definition: usize,
}

impl Walk<'_, '_> {
    #[inline(always)]
    pub(super) fn instruction(&mut self, inst: MachineInst) {
        self.index = inst.index() as u32;
        let operands = self.function.operand_spans[inst].range();
        let traits = self.function.effects[inst].traits;
        let (first_transfer, occupied_before) = (self.plan.transfers.len(), self.occupied);

        let glance = self.glance(operands.clone());
        if traits.contains(Traits::COMMUTES) {
            self.commute(operands.clone());
        }
        match self.claims.split_last() {
            Some((&claim, later)) if claim.inst == self.index => {
                self.claims = later;
                self.meet_claim(claim, operands, traits);
            }
            _ => {
                self.locked = glance.homes;
                if glance.lacks_home | self.is_unsettled {
                    self.gather_uses(operands.clone(), traits);
                } else {
                    glance.dying.iter().for_each(|it| self.vacate(it));
                }
                match glance.definitions {
                    0 => {}
                    1 => self.place_only_definition(glance.last_definition, operands, traits),
                    _ => self.place_definitions(operands, RegisterSet::EMPTY, traits),
                }
            }
        }

        if self.plan.transfers.len() > first_transfer {
            self.plan.shuffles.push(Shuffle {
                site: Site::Before(inst),
                transfers: Span::new(first_transfer..self.plan.transfers.len()),
                frequency: self.frequency,
                busy: occupied_before | self.locked,
            });
        }
    }

    /// Brings the operands' states up to date, and gives each use its value's home, if it has one.
    #[inline(always)]
    fn glance(&mut self, operands: Range<usize>) -> Glance {
        let mut glance = Glance::default();
        let pool = self.function.operand_pool[operands.clone()].iter_mut();
        for ((operand, &ahead), index) in pool.zip(&self.scan.ahead[operands.clone()]).zip(operands)
        {
            let (state, is_use) = (&mut self.plan.states[operand.value], operand.is_use());
            (state.ahead, state.end) = (ahead, state.end.max(self.now));
            operand.register = state.home;
            let home = RegisterSet::from(state.home);
            glance.homes |= home;
            glance.dying |= home.only_if(!state.is_live(self.last_moment));
            glance.lacks_home |= is_use & home.is_empty();
            glance.definitions += u32::from(!is_use);
            glance.last_definition = if is_use {
                glance.last_definition
            } else {
                index
            };
        }
        glance
    }

    /// Places the uses of an instruction without a claim, where that takes transfers.
    #[inline(never)]
    fn gather_uses(&mut self, operands: Range<usize>, traits: Traits) {
        if self.is_unsettled {
            self.locked = RegisterSet::EMPTY;
            self.settle(traits);
            self.lock_homes(operands.clone());
        }
        self.place_uses(operands.clone(), RegisterSet::EMPTY);
        self.retire_uses(operands);
    }

    #[inline(never)]
    fn meet_claim(&mut self, claim: Claim, operands: Range<usize>, traits: Traits) {
        self.locked = RegisterSet::EMPTY;
        let kept = self.satisfy(claim, operands.clone(), traits);
        self.place_definitions(operands, kept, traits);
        if traits.contains(Traits::REPORTS_LIVE_REGISTERS) {
            self.plan.live_registers.set(self.current(), self.occupied);
        }
    }

    /// Moves the values that arrived in fixed registers to their shelters.
    fn settle(&mut self, traits: Traits) {
        self.is_unsettled = false;
        for register in self.occupied.iter() {
            let value = self.holder(register);
            // A landing pad finds every value but the call's results where the call left it.
            let is_result = |inst: MachineInst| inst.index() as u32 + 1 == self.index;
            if traits.contains(Traits::UNWINDS)
                && !self.scan.values[value].definition.is_some_and(is_result)
            {
                continue;
            }
            let is_free = |&it: &Register| !(self.occupied | self.locked).contains(it);
            if let Some(shelter) = self.shelter(value).filter(is_free)
                && self.is_live(value)
                && !self.plan.states[value].is_pinned
            {
                self.move_home(value, shelter);
            }
        }
    }

    /// Puts first the use whose register the result can best take over.
    fn commute(&mut self, operands: Range<usize>) {
        let [result, left, right] = self.function.operand_pool[operands.clone()] else {
            return;
        };
        let expected = self.expected(result.value).map(|(register, _)| register);
        let merit = |value| match self.plan.states[value].home {
            Some(home) if !self.is_live(value) => 3 + u8::from(Some(home) == expected),
            // It must be computed anyway, and then dies.
            None if self.is_floating(value) => 2,
            home => u8::from(home.is_some()),
        };
        if !result.is_use() && merit(right.value) > merit(left.value) {
            for (index, other) in [(1, right), (2, left)] {
                let operand = &mut self.function.operand_pool[operands.start + index];
                (operand.value, operand.register) = (other.value, other.register);
            }
        }
    }

    #[inline]
    fn lock_homes(&mut self, operands: Range<usize>) {
        for operand in &self.function.operand_pool[operands] {
            if let (true, Some(home)) =
                (is_free_use(*operand), self.plan.states[operand.value].home)
            {
                self.locked |= home;
            }
        }
    }

    /// Places the uses that may be in any register. A late use stays out of `lost`.
    #[inline]
    fn place_uses(&mut self, operands: Range<usize>, lost: RegisterSet) {
        for index in operands {
            let operand = self.function.operand_pool[index];
            if is_free_use(operand) {
                let forbidden = if operand.role == Role::LateUse {
                    lost
                } else {
                    RegisterSet::EMPTY
                };
                let home = self.plan.states[operand.value]
                    .home
                    .filter(|&it| !forbidden.contains(it));
                let register = home.or_else(|| self.fetch(operand, forbidden));
                self.function.operand_pool[index].register = register;
            }
        }
    }

    /// Brings a value into a register, or has its slot ready if that does as well.
    fn fetch(&mut self, operand: Operand, forbidden: RegisterSet) -> Option<Register> {
        let (value, forbidden) = (operand.value, forbidden | self.locked);
        if operand.constraint == Constraint::Any && !self.is_floating(value) {
            self.gauge();
            let is_wanted = match self.plan.states[value].ahead.next {
                NEVER => self.is_live_out(value) && self.plan.states[value].urgency > 0.6,
                next => next - self.index <= REUSE_DISTANCE && self.worth(value, false) > 0.3,
            };
            let free = (self.bank_of(value) & self.paid_for()) - self.occupied - forbidden;
            if free.is_empty() || !is_wanted && self.origin(value).is_none() {
                self.spill(value);
                return None;
            }
        }
        let register = self.take_register(value, forbidden);
        self.move_home(value, register);
        Some(register)
    }

    /// Frees the registers of the values that are used for the last time.
    #[inline]
    fn retire_uses(&mut self, operands: Range<usize>) {
        for index in operands {
            let operand = self.function.operand_pool[index];
            let state = &mut self.plan.states[operand.value];
            let is_dying = operand.is_use() & !state.is_live(self.last_moment);
            self.occupied -= RegisterSet::from(state.home).only_if(is_dying);
            state.home = state.home.filter(|_| !is_dying);
        }
    }

    /// Places the uses and early definitions of an instruction with a claim, and saves what it would
    /// destroy. Returns the registers that its other definitions must leave alone.
    fn satisfy(&mut self, claim: Claim, operands: Range<usize>, traits: Traits) -> RegisterSet {
        let first_root = self.plan.roots.len();
        let roots = self.store_state(operands.clone(), traits);

        self.plan.used |= claim.before | claim.lost;

        // The claimed registers that already hold what the instruction reads there.
        let mut in_place = RegisterSet::EMPTY;
        for index in operands.clone() {
            let operand = self.function.operand_pool[index];
            if let (true, Constraint::Fixed(register)) = (operand.is_use(), operand.constraint) {
                if self.origin(operand.value) == Some(register) {
                    in_place |= register;
                } else if !self.locked.contains(register) {
                    self.transfer(operand.value, Some(register));
                }
                self.function.operand_pool[index].register = Some(register);
            }
        }
        let overwritten = claim.before - in_place;
        self.locked = RegisterSet::EMPTY;
        self.lock_homes(operands.clone());

        // What is only copied to its fixed register, and then dead, is in nobody's way.
        for register in (self.occupied - self.locked).iter() {
            if !self.is_live(self.holder(register)) {
                self.vacate(register);
            }
        }
        self.locked |= claim.before;
        let threatened = (overwritten | claim.lost) - roots;
        match claim.is_call {
            true => self.take_shelter(threatened, claim),
            false => self.step_aside(threatened, claim),
        }
        for register in (overwritten & self.occupied).iter() {
            // A use that still needs it is fetched from its origin.
            self.origin(self.holder(register));
            self.vacate(register);
        }
        self.place_uses(operands.clone(), claim.lost);

        let mut kept = RegisterSet::EMPTY;
        for index in operands.clone() {
            let operand = self.function.operand_pool[index];
            if operand.role == Role::EarlyDef {
                let register = match operand.constraint {
                    Constraint::Fixed(register) => register,
                    _ => {
                        let fixed_results =
                            claim.lost - self.function.effects[self.current()].clobbers;
                        self.take_register(operand.value, self.locked | fixed_results)
                    }
                };
                self.locked |= register;
                self.function.operand_pool[index].register = Some(register);
            }
            let register = self.function.operand_pool[index].register;
            if let (Role::EarlyDef | Role::LateUse, Some(register)) = (operand.role, register) {
                kept |= register;
            }
        }

        self.retire_uses(operands.clone());
        for register in self.occupied.iter() {
            if claim.lost.contains(register) || self.is_lost_to_collector(register) {
                self.evict(register);
            }
        }
        self.locked |= claim.lost;
        if traits.contains(Traits::SAFEPOINT) {
            self.record_safepoint(first_root);
        } else {
            self.adopt_copies(operands, claim);
        }
        kept
    }

    /// Moves the live values in `threatened` to their shelters for a call, and stores the rest.
    fn take_shelter(&mut self, threatened: RegisterSet, claim: Claim) {
        let mut pending = threatened & self.occupied;
        while let Some(register) = pending.first() {
            pending -= register;
            let value = self.holder(register);
            if !self.is_live(value) {
                continue;
            }
            let usable = self.bank_of(value) - claim.lost - self.locked;
            let mut shelter = self.scan.values[value]
                .shelter
                .filter(|&it| usable.contains(it));
            if let Some(taken) = shelter.filter(|&it| self.occupied.contains(it)) {
                let other = self.holder(taken);
                let free = self.scan.values[other]
                    .shelter
                    .filter(|&it| (usable - self.occupied).contains(it));
                match free {
                    Some(own) if !self.is_lost_to_collector(taken) => self.move_home(other, own),
                    _ if self.plan.states[other].is_pinned && self.reserved.contains(taken) => {
                        shelter = None
                    }
                    _ => self.evict(taken),
                }
            }
            match shelter {
                Some(shelter) => self.move_home(value, shelter),
                None => self.spill(value),
            }
        }
    }

    /// Moves the live values in `threatened` to other registers, or stores them.
    fn step_aside(&mut self, threatened: RegisterSet, claim: Claim) {
        for register in (threatened & self.occupied).iter() {
            let value = self.holder(register);
            if !self.is_live(value) || self.is_floating(value) {
                continue;
            }
            let usable = self.bank_of(value) - claim.lost - self.locked;
            if (usable - self.occupied).is_empty() {
                let cheapest = self.cheapest(usable);
                match cheapest.filter(|&(_, price)| price < self.worth(value, true)) {
                    Some((victim, _)) => self.evict(victim),
                    None => {
                        self.spill(value);
                        continue;
                    }
                }
            }
            let register = self.choose(value, usable - self.occupied);
            self.move_home(value, register);
        }
    }

    /// A value that was loaded into a fixed register stays there, if the instruction leaves it be.
    fn adopt_copies(&mut self, operands: Range<usize>, claim: Claim) {
        for index in operands {
            let operand @ Operand { value, .. } = self.function.operand_pool[index];
            if let Constraint::Fixed(register) = operand.constraint
                && operand.is_use()
                && !(claim.lost | self.occupied).contains(register)
                && self.plan.states[value].home.is_none()
                && self.is_live(value)
                && self.plan.states[value].rooted_at != self.index
            {
                self.occupy(register, value);
            }
        }
    }

    #[inline(always)]
    fn place_only_definition(&mut self, index: usize, operands: Range<usize>, traits: Traits) {
        let register = self.place_result(index, operands, RegisterSet::EMPTY, traits);
        if !self.define(index, register) {
            self.vacate(register);
        }
    }

    #[inline(never)]
    fn place_definitions(&mut self, operands: Range<usize>, mut kept: RegisterSet, traits: Traits) {
        for operand in &self.function.operand_pool[operands.clone()] {
            if let (Role::Def, Constraint::Fixed(register)) = (operand.role, operand.constraint) {
                kept |= register;
            }
        }
        let mut unused = RegisterSet::EMPTY;
        for index in operands.clone() {
            let operand = self.function.operand_pool[index];
            let register = match (operand.role, operand.constraint) {
                (Role::Use | Role::LateUse, _) => continue,
                (Role::EarlyDef, _) => operand.register.expect("placed with the uses"),
                (Role::Def, Constraint::Fixed(register)) => register,
                (Role::Def, _) => self.place_result(index, operands.clone(), kept, traits),
            };
            kept |= register;
            if !self.define(index, register) {
                unused |= register;
            }
        }
        unused.iter().for_each(|register| self.vacate(register));
    }

    /// Gives a definition its register, and returns whether anything uses it.
    #[inline(always)]
    fn define(&mut self, index: usize, register: Register) -> bool {
        let operand = &mut self.function.operand_pool[index];
        operand.register = Some(register);
        let value = operand.value;
        self.occupy(register, value);
        let state = &mut self.plan.states[value];
        (state.is_dirty, state.first_home) = (true, Some(register));
        if !state.is_live(self.last_moment) {
            return false;
        }
        if state.has_plans {
            self.announce(value, register);
            self.is_unsettled |= self.shelter(value).is_some_and(|it| it != register);
        }
        if self.scan.has_safepoints && self.function.values[value].base.is_some() {
            self.references.push(value);
        }
        true
    }

    /// A register for a definition that is not fixed.
    #[inline(always)]
    fn place_result(
        &mut self,
        index: usize,
        operands: Range<usize>,
        mut forbidden: RegisterSet,
        traits: Traits,
    ) -> Register {
        let Operand {
            value, constraint, ..
        } = self.function.operand_pool[index];
        let mut inherited = RegisterSet::EMPTY;
        if constraint == Constraint::Reuse || traits.contains(Traits::COPY) {
            let uses = self.function.operand_pool[operands].iter();
            let mut registers = uses.filter(|it| it.is_use()).map(|it| it.register);
            inherited = registers.next().flatten().into();
            forbidden |= registers.fold(RegisterSet::EMPTY, |all, it| all | it) - inherited;
        }

        let allowed = self.bank_of(value) - forbidden;
        let expected = match self.plan.states[value].has_plans {
            true => self.expected(value),
            false => None,
        };
        if let Some((register, true)) = expected
            && allowed.contains(register)
        {
            if self.scan.values[value].closes_loop && self.occupied.contains(register) {
                self.make_way(register, forbidden);
            }
            if !self.occupied.contains(register) {
                return register;
            }
        }
        match (inherited & (allowed - self.occupied)).first() {
            Some(register) => register,
            None => self.take_expected(value, expected, allowed),
        }
    }

    /// Moves a value out of the register that a back edge needs for another. A copy here is cheaper
    /// than one on the edge, which would need a jump of its own.
    #[inline(never)]
    fn make_way(&mut self, register: Register, forbidden: RegisterSet) {
        let holder = self.holder(register);
        let free =
            (self.bank_of(holder) & self.paid_for()) - self.occupied - self.locked - forbidden;
        if !free.is_empty() && self.origin(holder) == Some(register) {
            let old = self.plan.states[holder].expected.take();
            let new = self.choose(holder, free);
            self.plan.states[holder].expected = old;
            self.move_home(holder, new);
        }
    }
}

/// Whether the operand is a use that may be in any register.
#[inline]
fn is_free_use(operand: Operand) -> bool {
    operand.is_use() && matches!(operand.constraint, Constraint::Register | Constraint::Any)
}
