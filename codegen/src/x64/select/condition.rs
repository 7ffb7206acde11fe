//! Comparisons, as conditions on the flags, and the selects that read them.
//!
//! A comparison is made anew for each branch or select, wherever it stands in the IR.

use sheaf_core::ir::{Inst, Opcode, Predicate, Type, Value};

use super::{Selector, extended};
use crate::machine::VReg;
use crate::x64::instruction::Condition;
use crate::x64::table::Op;

fn integer_condition(predicate: Predicate) -> Condition {
    match predicate {
        Predicate::Eq => Condition::Equal,
        Predicate::Ugt => Condition::Above,
        Predicate::Uge => Condition::AboveOrEqual,
        Predicate::Ult => Condition::Below,
        Predicate::Ule => Condition::BelowOrEqual,
        Predicate::Sgt => Condition::Greater,
        Predicate::Sge => Condition::GreaterOrEqual,
        Predicate::Slt => Condition::Less,
        Predicate::Sle => Condition::LessOrEqual,
        _ => Condition::NotEqual,
    }
}

/// The condition after `ucomisd` or `fucomi`, and whether the operands must be swapped for it.
/// `None` for the predicates that are constant.
pub fn float_condition(predicate: Predicate) -> Option<(Condition, bool)> {
    Some(match predicate {
        Predicate::FOeq => (Condition::OrderedEqual, false),
        Predicate::FUne => (Condition::UnorderedOrNotEqual, false),
        Predicate::FOgt => (Condition::Above, false),
        Predicate::FOge => (Condition::AboveOrEqual, false),
        Predicate::FOlt => (Condition::Above, true),
        Predicate::FOle => (Condition::AboveOrEqual, true),
        Predicate::FUlt => (Condition::Below, false),
        Predicate::FUle => (Condition::BelowOrEqual, false),
        Predicate::FUgt => (Condition::Below, true),
        Predicate::FUge => (Condition::BelowOrEqual, true),
        Predicate::FOne => (Condition::NotEqual, false),
        Predicate::FUeq => (Condition::Equal, false),
        Predicate::FOrd => (Condition::NoParity, false),
        Predicate::FUno => (Condition::Parity, false),
        _ => return None,
    })
}

impl Selector<'_> {
    /// Sets the flags so that the returned condition holds if the `i1` `value` is true.
    pub fn condition(&mut self, mut value: Value) -> Condition {
        let (body, mut is_negated) = (self.body, false);
        let is_shared = |it: Value| it.as_inst().is_some_and(|it| self.notes[it].uses > 1);
        let mut is_repeated = is_shared(value);
        for _ in 0..3 {
            match value
                .as_inst()
                .map(|inst| (body.opcode(inst), body.operands(inst)))
            {
                Some((Opcode::Xor, &[source, Value::TRUE])) => {
                    (value, is_negated) = (source, !is_negated)
                }
                Some((Opcode::Freeze, &[source])) => value = source,
                _ => break,
            }
            is_repeated |= is_shared(value);
        }
        // Each user makes the comparison anew. If each read memory, another thread could part them.
        let epoch = self.notes[self.root].epoch;
        if is_repeated && value.as_inst().is_some_and(|it| self.reads_atomic(it, 2)) {
            self.notes[self.root].epoch = u32::MAX;
        }
        let condition = value.as_inst().and_then(|inst| self.recomputed(inst));
        self.notes[self.root].epoch = epoch;
        let condition = condition.unwrap_or_else(|| {
            let byte = self.register(value);
            self.test(1, byte, Condition::NotEqual)
        });
        if is_negated {
            condition.negated()
        } else {
            condition
        }
    }

    /// Whether an atomic load is among the operands of `inst`, down to `depth` levels.
    fn reads_atomic(&self, inst: Inst, depth: u32) -> bool {
        let sources = self.body.operands(inst).iter().take(2);
        sources
            .filter_map(|it| it.as_inst())
            .any(|it| match self.body.opcode(it) {
                Opcode::Load => self.body.access(it).is_atomic(),
                _ => depth > 1 && self.reads_atomic(it, depth - 1),
            })
    }

    /// The condition of `inst`, if computing it here is better than testing its result.
    fn recomputed(&mut self, inst: Inst) -> Option<Condition> {
        let body = self.body;
        if self.notes[inst].name.is_some() && !self.is_local(inst) {
            return None;
        }
        match body.opcode(inst) {
            Opcode::ICmp | Opcode::FCmp => {
                // An explicit statepoint makes the pointers from before it stale.
                let ty = self.type_of(body.operand(inst, 0));
                let is_stale = self.survey.has_statepoints
                    && self.module.types.is_pointer(ty)
                    && self.notes[inst].epoch != self.notes[self.root].epoch;
                (!is_stale && (self.is_scalar(ty) || ty == Type::FP80))
                    .then(|| self.comparison(inst))
            }
            Opcode::Trunc => {
                let source = self.input(body.operand(inst, 0));
                self.single(Op::TestImmediate.of(1).with(1), source);
                Some(Condition::NotEqual)
            }
            // Each word of a select would repeat the comparison of a longer integer.
            Opcode::Primitive if body.operands(inst).len() <= 5 => {
                Some(extended::condition(self, inst))
            }
            Opcode::ExtractValue => self.lingering_flag(inst),
            _ => None,
        }
    }

    /// The overflow or success flag that `extract` takes from a tuple, if it is still in the flags.
    fn lingering_flag(&mut self, extract: Inst) -> Option<Condition> {
        let body = self.body;
        let before =
            std::iter::successors(body.previous_inst(self.root), |&it| body.previous_inst(it));
        let source = before
            .take(4)
            .find(|&it| body.opcode(it) != Opcode::ExtractValue)?;
        let [tuple, index] = body.leading(extract);
        if tuple != source.into() || self.integer(index) != Some(1) || !self.is_run_empty() {
            return None;
        }
        let condition = match body.opcode(source) {
            Opcode::CmpXchg => Condition::Equal,
            _ => super::bits::overflow_condition(self.module.intrinsic(body, source)?)?,
        };
        self.notes[source].is_required = true;
        Some(condition)
    }

    /// The result of a comparison, as a byte.
    pub(super) fn boolean(&mut self, compare: Inst) -> VReg {
        let condition = self.comparison(compare);
        self.set(condition)
    }

    fn comparison(&mut self, compare: Inst) -> Condition {
        let (predicate, [left, right]) = (self.body.predicate(compare), self.body.leading(compare));
        if !predicate.is_float() {
            // As a signed number `true` is -1, which reverses the order of the bytes 0 and 1.
            let condition = integer_condition(predicate);
            let is_reversed = predicate.is_signed() && self.type_of(left) == Type::I1;
            return self.compare(
                if is_reversed {
                    condition.swapped()
                } else {
                    condition
                },
                left,
                right,
            );
        }
        let Some((condition, swaps)) = float_condition(predicate) else {
            let truth = self.constant((predicate == Predicate::FTrue).into());
            return self.test(4, truth, Condition::NotEqual);
        };
        let op = match self.type_of(left) {
            Type::FLOAT => Op::Ucomiss,
            Type::DOUBLE => Op::Ucomisd,
            _ => return extended::condition(self, compare),
        };
        let [left, right] = if swaps { [right, left] } else { [left, right] };
        let (size, first) = (self.size_of(left), self.register(left));
        let asks_for_nan = matches!(condition, Condition::Parity | Condition::NoParity);
        let second = if asks_for_nan && self.module.is_zero(right) {
            first.into()
        } else {
            self.float_input(right)
        };
        self.pair(op.of(size), first, second);
        condition
    }

    /// Compares two integers, and returns the condition that then stands for `condition`.
    pub(super) fn compare(
        &mut self,
        mut condition: Condition,
        mut left: Value,
        mut right: Value,
    ) -> Condition {
        if self.commuted([left, right])[0] != left {
            (left, right, condition) = (right, left, condition.swapped());
        }
        let size = self.size_of(left);
        let bound = self.integer(right).map(|bound| match (condition, bound) {
            (Condition::Less, 0) => (Condition::Sign, 0),
            (Condition::Greater, -1) | (Condition::GreaterOrEqual, 0) => (Condition::NoSign, 0),
            // One less is zero, or has a shorter encoding.
            (Condition::Less, 1 | 0x80 | 0x8000_0000) => (Condition::LessOrEqual, bound - 1),
            (Condition::Below, 0x80 | 0x8000_0000) => (Condition::BelowOrEqual, bound - 1),
            _ => (condition, bound),
        });
        let short =
            bound.and_then(|(condition, bound)| Some((condition, i32::try_from(bound).ok()?)));
        let Some((condition, immediate)) = short else {
            let (left, right) = (self.register(left), self.input(right));
            self.pair(Op::Cmp.of(size), left, right);
            return condition;
        };
        if immediate != 0 || self.foldable_load(left).is_some() {
            let left = self.input(left);
            self.single(Op::CmpImmediate.of(size).with(immediate), left);
            return condition;
        }
        if let Some(and) = self.foldable(left, Opcode::And) {
            return self.test_bits(and, condition);
        }
        let value = self.register(left);
        self.test(size, value, condition)
    }

    /// Compares `value` with zero. The builder drops the test if the flags say enough for `condition`.
    pub(super) fn test(&mut self, size: u8, value: VReg, condition: Condition) -> Condition {
        let value = crate::x64::builder::used(value);
        self.emit(
            Op::Test.of(size).when(condition),
            &[value, value],
            None,
            &[],
        );
        condition
    }

    /// Compares the result of `and` with zero.
    fn test_bits(&mut self, and: Inst, condition: Condition) -> Condition {
        let [left, right] = self.commuted(self.body.leading(and));
        let size = self.size_of(left);
        let is_equality = matches!(condition, Condition::Equal | Condition::NotEqual);
        let carry = if condition == Condition::Equal {
            Condition::AboveOrEqual
        } else {
            Condition::Below
        };
        let mask = self
            .module
            .as_unsigned(right)
            .filter(|&mask| is_equality && mask > 0xff);
        if let (Some(mask), Some(load)) = (mask, self.foldable_load(left))
            && let byte = mask.trailing_zeros() / 8
            && mask >> (8 * byte) <= 0xff
        {
            let address = self.address(self.body.operand(load, 0)).offset(byte as i32);
            self.single(
                Op::TestImmediate.of(1).with((mask >> (8 * byte)) as i32),
                address,
            );
            return condition;
        }
        let (test, condition) = match self.integer(right) {
            Some(mask @ 0..=0xff) if is_equality => {
                (Op::TestImmediate.of(1).with(mask as i32), condition)
            }
            Some(mask @ 0..=0xffff_ffff) if is_equality => (
                Op::TestImmediate.of(size.min(4)).with(mask as i32),
                condition,
            ),
            Some(mask) if i32::try_from(mask).is_ok() => {
                (Op::TestImmediate.of(size).with(mask as i32), condition)
            }
            Some(mask) if is_equality && mask.count_ones() == 1 => (
                Op::BtImmediate.of(8).with(mask.trailing_zeros() as i32),
                carry,
            ),
            _ => {
                let bit = |mask| {
                    let [one, amount] = self.body.leading(self.foldable(mask, Opcode::Shl)?);
                    (is_equality && size >= 4 && self.integer(one) == Some(1)).then_some(amount)
                };
                let found = bit(left)
                    .map(|it| (it, right))
                    .or_else(|| Some((bit(right)?, left)));
                let Some((amount, bits)) = found else {
                    let (left, right) = (self.register(left), self.input(right));
                    self.pair(Op::Test.of(size), left, right);
                    return condition;
                };
                let (amount, bits) = (self.shift_amount(amount, size), self.register(bits));
                self.pair(Op::Bt.of(size), amount, bits);
                return carry;
            }
        };
        let left = self.input(left);
        self.single(test, left);
        condition
    }

    pub(super) fn select(&mut self, select: Inst) -> VReg {
        let [test, chosen, otherwise] = self.body.leading(select);
        let logical = match (chosen, otherwise) {
            (other, Value::FALSE) => Some((Op::And, other)),
            (Value::TRUE, other) => Some((Op::Or, other)),
            _ => None,
        };
        if let Some((op, other)) = logical {
            let (test, other) = (self.register(test), self.register(other));
            return self.binary(op.of(4), test, other);
        }
        if let Some(extreme) = self.float_extreme(test, chosen, otherwise) {
            return extreme;
        }
        let size = self.size_of(chosen);
        // A zero that is made after the comparison cannot be a short `xor`.
        let compares = self.body.defined_by(test, Opcode::ICmp).is_some();
        let [chosen, otherwise] = [chosen, otherwise].map(|value| match self.integer(value) {
            Some(0) if compares && !self.is_reference(value) => {
                self.nullary(Op::XorSelf.of(size.max(4)))
            }
            _ => self.register(value),
        });
        let condition = self.condition(test);
        self.choose_sized(condition, size, chosen, otherwise)
    }
}
