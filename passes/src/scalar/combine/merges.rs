//! Rules for the two ways to merge values: `phi` and `select`.

use sheaf_core::ir::{Block, Inst, Opcode, Position, Predicate, Type, Value};
use smallvec::SmallVec;

use super::Combiner;
use crate::fold;

/// An operation is not pushed into a phi with more entries.
const MAX_ENTRIES: usize = 16;

impl Combiner<'_> {
    pub(super) fn phi(&mut self, phi: Inst) -> Option<Value> {
        if let Some(changed) = self.settle_entry(phi) {
            return Some(changed);
        }
        let (mut only, mut undefined) = (None, None);
        for (value, from) in self.body.incoming(phi) {
            if value == phi.into() || !self.is_live_edge(from, self.block) {
                continue;
            } else if self.module.is_undefined(value) {
                undefined = undefined
                    .filter(|&it| !fold::is_poison(self.module, it))
                    .or(Some(value));
            } else if *only.get_or_insert(value) != value {
                return None;
            }
        }
        let Some(home) = only.and_then(|it| self.body.block_of(it.as_inst()?)) else {
            return only.or(undefined);
        };
        // A value that comes in by every edge is above the block. Past an `undef` it may not be, and
        // the result of an `invoke` is only there on its normal edge.
        let is_above = || {
            only != Some(self.body.terminator(home).into())
                && self.dominators.dominates(home, self.block)
        };
        only.filter(|_| self.is_visited(home) && (undefined.is_none() || is_above()))
    }

    /// A condition that comes in by an edge of its own branch has that edge's outcome, which lets
    /// jumps be threaded past `a || b`.
    fn settle_entry(&mut self, phi: Inst) -> Option<Value> {
        (self.body.ty(phi) == Type::I1).then_some(())?;
        let outcome = |(index, (value, from))| {
            let (condition, holds) = self.edge_condition(from, self.block)?;
            (condition == value && !value.is_constant()).then_some((index, holds))
        };
        let (index, holds) = self
            .body
            .incoming(phi)
            .take(MAX_ENTRIES)
            .enumerate()
            .find_map(outcome)?;
        self.set_operand(phi, 2 * index, Value::from_bool(holds))
    }

    pub(super) fn select(&mut self, inst: Inst) -> Option<Value> {
        let [condition, if_true, if_false] = self.body.leading(inst);
        let is_poison = |it| fold::is_poison(self.module, it);
        let is_free = |it: Value, other: Value| {
            is_poison(it) || self.module.is_undefined(it) && other.is_constant()
        };
        if condition == Value::TRUE || if_true == if_false || is_free(if_false, if_true) {
            return Some(if_true);
        } else if condition == Value::FALSE
            || is_free(if_true, if_false)
            || self.module.is_undefined(condition)
        {
            return Some(if_false);
        } else if self.type_of(condition) != Type::I1 {
            return None;
        } else if let Some(inner) = self.inverted(condition) {
            self.swap_outcomes(inst);
            return self.set_operand(inst, 0, inner);
        }
        for (index, arm) in [(1, if_true), (2, if_false)] {
            if arm == condition {
                return self.set_operand(inst, index, Value::from_bool(index == 1));
            } else if let Some(inner) = self
                .parts::<3>(arm, Opcode::Select)
                .filter(|it| it[0] == condition)
            {
                return self.set_operand(inst, index, inner[index]);
            }
        }
        let ty = self.body.ty(inst);
        self.width(ty)?;
        for (holds, arm, other) in [(true, if_true, if_false), (false, if_false, if_true)] {
            let outcome = |value| {
                self.implied(condition, holds, value, 2)
                    .map(Value::from_bool)
            };
            if outcome(other) == Some(arm) {
                return Some(other);
            } else if let Some(constant) = outcome(arm) {
                return self.set_operand(inst, if holds { 1 } else { 2 }, constant);
            }
        }
        // Where the two are equal it does not matter which is taken.
        if let Some((predicate @ (Predicate::Eq | Predicate::Ne), left, right)) =
            self.compared(condition)
            && [[left, right], [right, left]].contains(&[if_true, if_false])
        {
            return Some(if predicate == Predicate::Eq {
                if_false
            } else {
                if_true
            });
        }
        match (self.signed(if_true), self.signed(if_false)) {
            (Some(1), Some(0)) => Some(self.cast(Opcode::ZExt, condition, ty)),
            (Some(-1), Some(0)) => Some(self.cast(Opcode::SExt, condition, ty)),
            (Some(0), Some(1 | -1)) => {
                let inverse = self.not(condition);
                Some(self.choose(inverse, if_false, if_true))
            }
            _ if ty != Type::I1 => None,
            // A condition that is joined with another comes first uninverted.
            (Some(0), _) | (_, Some(-1)) if self.compared(condition).is_some() => {
                let inverse = self.not(condition);
                Some(self.choose(inverse, if_false, if_true))
            }
            (_, Some(0)) => self.join_conditions(Opcode::And, condition, if_true, true),
            (Some(-1), _) => self.join_conditions(Opcode::Or, condition, if_false, true),
            _ => None,
        }
    }

    /// Applies an operation to the values that its one variable operand merges, if it vanishes there.
    pub(super) fn push_into_merge(&mut self, inst: Inst) -> Option<Value> {
        let (&merged, rest) = self.body.operands(inst).split_first()?;
        let merge = merged
            .as_inst()
            .filter(|_| rest.iter().all(|it| it.is_constant()))?;
        let is_cheaper = matches!(self.body.opcode(inst), Opcode::ICmp | Opcode::ExtractValue);
        match self.body.opcode(merge) {
            Opcode::Select if is_cheaper || self.has_one_use(merged) => {
                let [condition, if_true, if_false] = self.body.leading(merge);
                (self.type_of(condition) == Type::I1).then_some(())?;
                let results = [if_true, if_false].map(|it| self.apply(inst, it));
                if results.contains(&None)
                    && (results == [None; 2] || !is_cheaper || !self.has_one_use(merged))
                {
                    return None;
                }
                let [if_true, if_false] =
                    [(results[0], if_true), (results[1], if_false)].map(|(result, arm)| {
                        result.unwrap_or_else(|| self.rebuild(inst, &self.operands_with(inst, arm)))
                    });
                Some(self.choose(condition, if_true, if_false))
            }
            Opcode::Phi
                if self.body.opcode(inst) == Opcode::ExtractValue || self.has_one_use(merged) =>
            {
                self.push_into_phi(inst, merge)
            }
            _ => None,
        }
    }

    fn operands_with(&self, inst: Inst, first: Value) -> SmallVec<Value, 3> {
        let mut operands = SmallVec::from(self.body.operands(inst));
        operands[0] = first;
        operands
    }

    /// The result of `inst` with another first operand, if that takes no instruction.
    fn apply(&self, inst: Inst, first: Value) -> Option<Value> {
        match (self.body.opcode(inst), self.body.operands(inst)) {
            _ if first.is_constant() => fold::instruction(
                self.module,
                self.body,
                inst,
                &self.operands_with(inst, first),
            ),
            (Opcode::ExtractValue, &[_, index]) => self.member(first, index),
            (Opcode::ICmp, &[_, right]) => {
                let predicate = self.body.predicate(inst);
                match self.parts(first, Opcode::ZExt) {
                    Some([source])
                        if self.type_of(source) == Type::I1 && self.module.is_zero(right) =>
                    {
                        (predicate == Predicate::Ne).then_some(source)
                    }
                    _ if self.body.ty(inst) != Type::I1 => None,
                    _ => self
                        .known(first)?
                        .compare(predicate, &self.known(right)?)
                        .map(Value::from_bool),
                }
            }
            _ => self.undone(inst, first),
        }
    }

    fn push_into_phi(&mut self, inst: Inst, phi: Inst) -> Option<Value> {
        // The new phi may only rest on what is known at the old one.
        let home = self.body.block_of(phi)?;
        let is_aggregate = self.body.opcode(inst) == Opcode::ExtractValue;
        if self.body.incoming(phi).len() > MAX_ENTRIES
            || !is_aggregate && (home != self.block || self.facts.has_learned_here())
        {
            return None;
        }
        let mut entries = SmallVec::<(Option<Value>, Value, Block), 4>::new();
        for (value, from) in self.body.incoming(phi) {
            if !self.is_visited(from) || self.cfg.rank(from) >= self.cfg.rank(home) {
                return None;
            }
            let result = match self.is_live_edge(from, home) {
                true => self.apply(inst, value),
                false => Some(self.module.poison(self.body.ty(inst))),
            };
            // An aggregate is best taken apart at its source, even where that takes an instruction.
            let can_build = is_aggregate && value != self.body.terminator(from).into();
            if result.is_none() && !can_build {
                return None;
            }
            entries.push((result, value, from));
        }
        let mut operands = SmallVec::<Value, 8>::new();
        for (result, value, from) in entries {
            let twin = operands
                .chunks(2)
                .find(|it| it[1] == from.into())
                .map(|it| it[0]);
            let result = twin.or(result).unwrap_or_else(|| {
                let copy = self.body.duplicate(inst);
                self.body.operands_mut(copy)[0] = value;
                self.body
                    .place(copy, Position::Before(self.body.terminator(from)));
                copy.into()
            });
            operands.extend([result, from.into()]);
        }
        Some(self.add_phi(home, self.body.ty(inst), &operands))
    }

    /// A new phi in a block whose predecessors were all visited.
    pub(super) fn add_phi(&mut self, block: Block, ty: Type, operands: &[Value]) -> Value {
        let phi = self.body.create(Opcode::Phi, ty, operands);
        self.body.place(phi, self.body.start_of(block));
        for used in operands.iter().filter_map(|it| it.as_inst()) {
            self.adjust_uses(used, 1);
        }
        if block == self.block && !self.facts.has_learned_here() {
            self.reduce(phi)
        } else {
            phi.into()
        }
    }
}
