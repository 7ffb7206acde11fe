//! Arithmetic on integers of several words, with the carry in the flags.

use sheaf_core::ir::{Inst, Predicate, Value};
use smallvec::SmallVec;

use crate::machine::VReg;
use crate::x64::instruction::{Condition, Input};
use crate::x64::select::{Parts, Selector};
use crate::x64::table::Op;

/// A right operand that takes no code to read, and so leaves the flags alone.
#[derive(Clone, Copy)]
enum Term {
    Immediate(i32),
    Input(Input),
}

impl Selector<'_> {
    fn terms(&mut self, operands: &[Value]) -> SmallVec<(VReg, Term), 2> {
        let (left, right) = operands.split_at(operands.len() / 2);
        let term = |(&left, &right)| match self.immediate(right) {
            Some(number) => (self.register(left), Term::Immediate(number)),
            None => (self.register(left), Term::Input(self.input(right))),
        };
        std::iter::zip(left, right).map(term).collect()
    }

    fn apply(&mut self, [op, with_immediate]: [Op; 2], (left, right): (VReg, Term)) -> VReg {
        match right {
            Term::Immediate(number) => self.modify(with_immediate.of(8).with(number), left),
            Term::Input(right) => self.binary(op.of(8), left, right),
        }
    }

    pub(super) fn add_words(&mut self, subtracts: bool, operands: &[Value]) -> Parts {
        let mut operands = SmallVec::<Value, 4>::from(operands);
        let (first, rest) = if subtracts {
            ([Op::Sub, Op::SubImmediate], [Op::Sbb, Op::SbbImmediate])
        } else {
            let count = operands.len() / 2;
            let (left, right) = operands.split_at_mut(count);
            for (left, right) in std::iter::zip(left, right) {
                [*left, *right] = self.commuted([*left, *right]);
            }
            ([Op::Add, Op::AddImmediate], [Op::Adc, Op::AdcImmediate])
        };
        let terms = self.terms(&operands).into_iter().enumerate();
        terms
            .map(|(index, term)| self.apply(if index == 0 { first } else { rest }, term))
            .collect()
    }

    /// Subtracts for the sake of the flags, of which all but the zero flag speak of the whole.
    pub(super) fn compare_words(&mut self, compare: Inst, operands: &[Value]) -> Condition {
        use Predicate::*;
        let (mut predicate, mut operands) = (self.body.predicate(compare), operands.to_vec());
        if matches!(predicate, Ugt | Ule | Sgt | Sle) {
            let count = operands.len() / 2;
            operands.rotate_left(count);
            predicate = predicate.swapped();
        }
        let terms = self.terms(&operands);
        match terms[0] {
            (left, Term::Immediate(number)) => {
                self.single(Op::CmpImmediate.of(8).with(number), left)
            }
            (left, Term::Input(right)) => self.pair(Op::Cmp.of(8), left, right),
        }
        for &term in &terms[1..] {
            self.apply([Op::Sbb, Op::SbbImmediate], term);
        }
        match predicate {
            Ult => Condition::Below,
            Uge => Condition::AboveOrEqual,
            Slt => Condition::Less,
            _ => Condition::GreaterOrEqual,
        }
    }

    pub(super) fn full_product(&mut self, op: Op, operands: &[Value]) -> Parts {
        // `mul` takes no immediate, and a constant may as well be made where it is overwritten.
        let [mut left, mut right] = self.commuted([operands[0], operands[1]]);
        if right.is_constant() {
            (left, right) = (right, left);
        }
        let (left, right) = (self.register(left), self.input(right));
        Parts::from(&self.multiply_wide(op, 8, left, right))
    }
}
