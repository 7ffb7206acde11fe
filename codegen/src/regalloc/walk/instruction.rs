//! Finds registers for the operands of one instruction.
//!
//! All transfers before an instruction happen at once, so each reads its value where it was when the
//! instruction was reached, and a register that is written once stays locked.

use std::ops::Range;

use sheaf_core::store::{Handle, Span};

use super::{Shuffle, Site, Walk};
use crate::machine::{Constraint, MachineInst, Operand, Register, RegisterSet, Role, Traits, VReg};
use crate::regalloc::scan::{Claim, NEVER};

/// A value in memory is loaded, rather than read in place, if it is used again this soon.
const REUSE_DISTANCE: u32 = 12;

impl Walk<'_, '_> {
    #[inline]
    pub(super) fn instruction(&mut self, inst: MachineInst) {
        self.index = inst.index() as u32;
        let operands = self.function.operand_spans[inst].range();
        let traits = self.function.effects[inst].traits;
        let (first_transfer, occupied_before) = (self.plan.transfers.len(), self.occupied);

        self.locked = RegisterSet::EMPTY;
        for index in operands.clone() {
            self.states[self.function.operand_pool[index].value].ahead = self.scan.ahead[index];
        }
        if traits.contains(Traits::COMMUTES) {
            self.commute(operands.clone());
        }

        let mut kept = RegisterSet::EMPTY;
        match self.claims.split_last() {
            Some((&claim, later)) if claim.inst == self.index => {
                self.claims = later;
                kept = self.satisfy(claim, operands.clone(), traits);
            }
            _ => {
                if self.is_unsettled {
                    self.settle();
                }
                self.lock_homes(operands.clone());
                self.place_uses(operands.clone(), RegisterSet::EMPTY);
                self.retire_uses(operands.clone());
            }
        }
        self.place_definitions(operands, kept, traits);

        if traits.contains(Traits::REPORTS_LIVE_REGISTERS) {
            self.plan.live_registers.set(inst, self.occupied);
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

    /// Moves the values that arrived in fixed registers to their shelters.
    fn settle(&mut self) {
        self.is_unsettled = false;
        for register in self.occupied.iter() {
            let value = self.holder(register);
            let is_free = |&it: &Register| !(self.occupied | self.locked).contains(it);
            if let Some(shelter) = self.shelter(value).filter(is_free)
                && self.is_live(value)
                && !self.states[value].is_pinned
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
        let merit = |value| match self.states[value].home {
            Some(home) if !self.is_live(value) => 3 + u8::from(Some(home) == expected),
            // It must be computed anyway, and then dies.
            None if self.is_floating(value) => 2,
            home => u8::from(home.is_some()),
        };
        if !result.is_use() && merit(right.value) > merit(left.value) {
            let pool = &mut self.function.operand_pool;
            pool[operands.start + 1].value = right.value;
            pool[operands.start + 2].value = left.value;
        }
    }

    #[inline]
    fn lock_homes(&mut self, operands: Range<usize>) {
        for operand in &self.function.operand_pool[operands] {
            if let (true, Some(home)) = (is_free_use(*operand), self.states[operand.value].home) {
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
                let home = self.states[operand.value]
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
            let is_wanted = match self.states[value].ahead.next {
                NEVER => self.is_live_out(value) && self.states[value].urgency > 0.6,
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
            if operand.is_use() && !self.is_live(operand.value) {
                self.plan.lives[operand.value].end = self.position(self.index);
                self.leave_home(operand.value);
            }
        }
    }

    #[inline]
    fn leave_home(&mut self, value: VReg) {
        if let Some(home) = self.states[value].home {
            self.vacate(home);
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
        match claim.is_call() {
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
                    _ if self.states[other].is_pinned && self.reserved.contains(taken) => {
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
                let is_cheaper = |&(_, price): &(Register, f32)| price < self.worth(value, true);
                match self.cheapest(usable).filter(is_cheaper) {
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
                && self.states[value].home.is_none()
                && self.is_live(value)
                && self.states[value].rooted_at != self.index
            {
                self.occupy(register, value);
            }
        }
    }

    #[inline]
    fn place_definitions(&mut self, operands: Range<usize>, mut kept: RegisterSet, traits: Traits) {
        for operand in &self.function.operand_pool[operands.clone()] {
            if let (Role::Def, Constraint::Fixed(register)) = (operand.role, operand.constraint) {
                kept |= register;
            }
        }
        let mut unused = RegisterSet::EMPTY;
        for index in operands.clone() {
            let Operand {
                value,
                role,
                constraint,
                register,
            } = self.function.operand_pool[index];
            let register = match (role, constraint) {
                (Role::Use | Role::LateUse, _) => continue,
                (Role::EarlyDef, _) => register.expect("placed with the uses"),
                (Role::Def, Constraint::Fixed(register)) => register,
                (Role::Def, _) => {
                    let reuses = constraint == Constraint::Reuse;
                    self.place_result(value, operands.clone(), kept, reuses, traits)
                }
            };
            kept |= register;
            self.function.operand_pool[index].register = Some(register);
            self.occupy(register, value);
            self.states[value].is_dirty = true;
            self.plan.lives[value].first_home = Some(register);
            if !self.is_live(value) {
                unused |= register;
                continue;
            }
            self.announce(value, register);
            self.is_unsettled |= self.shelter(value).is_some_and(|it| it != register);
            if self.scan.has_safepoints && self.function.values[value].base.is_some() {
                self.references.push(value);
            }
        }
        unused.iter().for_each(|register| self.vacate(register));
    }

    /// A register for a definition that is not fixed.
    #[inline]
    fn place_result(
        &mut self,
        value: VReg,
        operands: Range<usize>,
        mut forbidden: RegisterSet,
        reuses: bool,
        traits: Traits,
    ) -> Register {
        let mut inherited = None;
        if reuses || traits.contains(Traits::COPY) {
            let mut uses = self.function.operand_pool[operands]
                .iter()
                .filter(|it| it.is_use());
            inherited = uses.next().and_then(|first| first.register);
            let others = uses
                .filter_map(|it| it.register)
                .filter(|&it| Some(it) != inherited);
            forbidden = others.fold(forbidden, RegisterSet::with);
        }

        let allowed = self.bank_of(value) - forbidden;
        if let Some((register, true)) = self.expected(value)
            && allowed.contains(register)
        {
            if self.scan.values[value].closes_loop {
                self.make_way(register, forbidden);
            }
            if !self.occupied.contains(register) {
                return register;
            }
        }
        let free = allowed - self.occupied;
        match inherited.filter(|&register| free.contains(register)) {
            Some(register) => register,
            None => self.take_register(value, forbidden),
        }
    }

    /// Moves a value out of the register that a back edge needs for another. A copy here is cheaper
    /// than one on the edge, which would need a jump of its own.
    fn make_way(&mut self, register: Register, forbidden: RegisterSet) {
        let Some(holder) = self.holders[register.index()] else {
            return;
        };
        let free =
            (self.bank_of(holder) & self.paid_for()) - self.occupied - self.locked - forbidden;
        if !free.is_empty() && self.origin(holder) == Some(register) {
            let old = self.states[holder].expected.take();
            let new = self.choose(holder, free);
            self.states[holder].expected = old;
            self.move_home(holder, new);
        }
    }
}

/// Whether the operand is a use that may be in any register.
#[inline]
fn is_free_use(operand: Operand) -> bool {
    operand.is_use() && matches!(operand.constraint, Constraint::Register | Constraint::Any)
}
