//! Puts deoptimization state and references where a runtime can find them.

use std::ops::Range;

use sheaf_core::store::Span;

use super::{LiveReference, Walk};
use crate::machine::{Constraint, Operand, Register, RegisterSet, Traits, VReg};

impl Walk<'_, '_> {
    /// Stores what the runtime may read or move. Returns the homes that it would leave stale.
    pub(super) fn store_state(&mut self, operands: Range<usize>, traits: Traits) -> RegisterSet {
        let is_safepoint = traits.contains(Traits::SAFEPOINT);
        let mut stale = RegisterSet::EMPTY;
        for index in operands {
            let Operand {
                value, constraint, ..
            } = self.function.operand_pool[index];
            if let Constraint::Slot | Constraint::Root = constraint {
                self.spill(value);
                self.function.operand_pool[index].register = None;
                let base = self.function.values[value].base.filter(|_| is_safepoint);
                if let Some(base) = base {
                    stale |= self.root(base, true);
                }
                if base.is_some() || constraint == Constraint::Root {
                    stale |= self.root(value, base.is_some());
                }
            }
        }
        if is_safepoint {
            let (states, end) = (&self.plan.states, self.last_moment);
            self.references.retain(|&value| states[value].is_live(end));
            for index in 0..self.references.len() {
                stale |= self.root(self.references[index], true);
            }
        }
        stale
    }

    /// Notes that the instruction may move what `value` points to.
    fn root(&mut self, value: VReg, is_tracked: bool) -> RegisterSet {
        if std::mem::replace(&mut self.plan.states[value].rooted_at, self.index) != self.index
            && is_tracked
        {
            self.plan.roots.push(LiveReference {
                value,
                home: None,
                base_home: None,
                is_dirty: false,
            });
        }
        if self.scan.values[value]
            .shelter
            .is_some_and(|it| self.may_hold_root(it, value))
        {
            return RegisterSet::EMPTY;
        }
        self.spill(value);
        self.plan.states[value].home.into()
    }

    fn may_hold_root(&self, register: Register, value: VReg) -> bool {
        self.function.root_registers.contains(register) && !self.scan.values[value].is_root
    }

    /// Whether the instruction in hand may move what a register points to, and not update it.
    pub(super) fn is_lost_to_collector(&self, register: Register) -> bool {
        let value = self.holder(register);
        self.plan.states[value].rooted_at == self.index && !self.may_hold_root(register, value)
    }

    /// Notes where the roots from `first` on are during the instruction in hand.
    pub(super) fn record_safepoint(&mut self, first: usize) {
        for root in &mut self.plan.roots[first..] {
            let base = self.function.values[root.value]
                .base
                .expect("a root is tracked");
            root.home = self.plan.states[root.value].home;
            root.base_home = self.plan.states[base].home;
            root.is_dirty = root.home.is_some() && self.plan.states[root.value].is_dirty;
        }
        let roots = Span::new(first..self.plan.roots.len());
        self.plan.safepoints.push((self.current(), roots));
    }
}
