//! Division, which by a constant is a multiplication by its reciprocal.

use sheaf_core::ir::{Flags, Inst, Opcode};

use super::Selector;
use crate::machine::{Bank, Constraint, Operand, Role, VReg};
use crate::x64::builder::{defined_in, used_in};
use crate::x64::instruction::{Address, Condition, Input};
use crate::x64::registers::{RAX, RDX};
use crate::x64::table::Op;

const MAX_PAIR_DISTANCE: usize = 12;

/// The least shift from `bits` on, and the multiplier for it, such that `n / divisor` is
/// `n * multiplier >> shift` for every `n` below `2^precision`. The multiplier may need `bits + 1` bits.
fn reciprocal(divisor: u64, bits: u32, precision: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let at = |shift: u32| {
        let below = u128::MAX >> (128 - shift);
        let excess = divisor - 1 - below % divisor;
        (excess <= 1 << (shift - precision)).then_some((below / divisor + 1, shift))
    };
    (bits..=2 * bits)
        .find_map(at)
        .expect("the last shift always fits")
}

/// The number whose product with `odd` is 1, modulo 2^64.
fn inverse(odd: u64) -> u64 {
    // Each of Newton's steps doubles the bits that are right, and three are at the start.
    (0..5).fold(odd, |guess, _| {
        guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess)))
    })
}

impl Selector<'_> {
    /// The first of a quotient and a remainder of the same numbers computes both.
    pub(super) fn divide(&mut self, inst: Inst, opcode: Opcode) -> Option<VReg> {
        let body = self.body;
        let (is_signed, is_remainder, other) = match opcode {
            Opcode::UDiv => (false, false, Opcode::URem),
            Opcode::URem => (false, true, Opcode::UDiv),
            Opcode::SDiv => (true, false, Opcode::SRem),
            _ => (true, true, Opcode::SDiv),
        };
        let later = self.survey.paired_divisions.remove(&inst);
        let before = std::iter::successors(body.previous_inst(inst), |&it| body.previous_inst(it));
        let is_pair =
            |&it: &Inst| body.opcode(it) == other && body.operands(it) == body.operands(inst);
        let earlier = before
            .take(MAX_PAIR_DISTANCE)
            .find(is_pair)
            .filter(|_| later.is_none());
        if let Some(earlier) = earlier.filter(|it| !self.survey.paired_divisions.contains_key(it)) {
            self.survey.paired_divisions.insert(earlier, inst);
            self.notes[earlier].is_required = true;
            return None;
        }
        let wanted = [!is_remainder, is_remainder].map(|is_own| is_own || later.is_some());
        let results = self.division(inst, is_signed, wanted);
        if let Some(later) = later {
            self.define(later, results[usize::from(!is_remainder)]);
        }
        Some(results[usize::from(is_remainder)])
    }

    /// The quotient and the remainder, of which only those that are `wanted` mean anything.
    fn division(&mut self, inst: Inst, is_signed: bool, wanted: [bool; 2]) -> [VReg; 2] {
        let [left, right] = self.body.leading(inst);
        let size = self.size_of(left).max(4);
        let dividend = self.extended(left, is_signed, size);
        let divisor = match is_signed {
            true => self.module.as_int(right),
            false => self.module.as_unsigned(right).map(|it| it as i64),
        };
        let Some(divisor) = divisor.filter(|&it| it != 0) else {
            let divisor = self.extended(right, is_signed, size);
            return match size == 8 && self.optimizes() && !self.plan.optimizes_size {
                true => self.divide_long(dividend, divisor, is_signed, wanted),
                false => self.divide_registers(size, dividend, divisor, is_signed),
            };
        };
        let quotient = if self.body.flags(inst).contains(Flags::EXACT) && !wanted[1] {
            let zeros = divisor.trailing_zeros();
            let (op, odd) = match is_signed {
                true => (Op::SarImmediate, (divisor >> zeros) as u64),
                false => (Op::ShrImmediate, divisor as u64 >> zeros),
            };
            let shifted = self.shift_by(op, size, dividend, zeros);
            self.multiply_in(size, shifted, inverse(odd) as i64)
        } else if is_signed {
            let magnitude = self.signed_quotient(size, dividend, divisor.unsigned_abs());
            self.multiply_by(size, magnitude, divisor.signum())
        } else if !wanted[0] && (divisor as u64).is_power_of_two() {
            let mask = self.constant(divisor.wrapping_sub(1));
            return [self.binary(Op::And.of(size), dividend, mask); 2];
        } else {
            self.unsigned_quotient(size, dividend, divisor as u64)
        };
        if !wanted[1] {
            return [quotient; 2];
        }
        let product = self.multiply_in(size, quotient, divisor);
        [quotient, self.binary(Op::Sub.of(size), dividend, product)]
    }

    /// As `multiply_by`, for a factor whose bits beyond `size` mean nothing.
    fn multiply_in(&mut self, size: u8, source: VReg, factor: i64) -> VReg {
        self.multiply_by(
            size,
            source,
            if size == 4 {
                i64::from(factor as i32)
            } else {
                factor
            },
        )
    }

    /// Many processors divide 32 bits several times as fast as 64, and most numbers are small.
    fn divide_long(
        &mut self,
        dividend: VReg,
        divisor: VReg,
        is_signed: bool,
        wanted: [bool; 2],
    ) -> [VReg; 2] {
        let kept = usize::from(!wanted[0])..1 + usize::from(wanted[1]);
        let both = self.binary(Op::Or.of(8), dividend, divisor);
        self.modify(Op::ShrImmediate.of(8).with(32), both);
        let [short, long, join] = [(); 3].map(|()| self.block());
        let edges = [
            self.edge(short, &[], Some(3.0)),
            self.edge(long, &[], Some(1.0)),
        ];
        self.branch(Condition::Equal, edges[0], edges[1]);
        for (block, size) in [(short, 4), (long, 8)] {
            self.enter(block);
            let results = self.divide_registers(size, dividend, divisor, is_signed && size == 8);
            let edge = self.edge(join, &results[kept.clone()], None);
            self.jump(edge);
        }
        let results = [(); 2].map(|()| self.value(Bank::General, 8));
        self.set_parameters(join, &results[kept]);
        self.enter(join);
        results
    }

    /// The quotient and the remainder, zero-extended to 64 bits.
    fn divide_registers(
        &mut self,
        size: u8,
        dividend: VReg,
        divisor: VReg,
        is_signed: bool,
    ) -> [VReg; 2] {
        let [quotient, remainder] = [(); 2].map(|()| self.value(Bank::General, 8));
        // The emitter extends the dividend into `rdx` first.
        let operands = [
            used_in(dividend, RAX),
            defined_in(quotient, RAX),
            Operand::new(remainder, Role::EarlyDef, Constraint::Fixed(RDX)),
        ];
        let op = if is_signed { Op::Idiv } else { Op::Div };
        self.emit(op.of(size), &[], Some(divisor.into()), &operands);
        [quotient, remainder]
    }

    /// The low and the high half of a product, by `Op::MulWide` or `Op::ImulWide`.
    pub fn multiply_wide(
        &mut self,
        op: Op,
        size: u8,
        left: VReg,
        right: impl Into<Input>,
    ) -> [VReg; 2] {
        let [low, high] = [(); 2].map(|()| self.value(Bank::General, size));
        let operands = [
            used_in(left, RAX),
            defined_in(low, RAX),
            defined_in(high, RDX),
        ];
        self.emit(op.of(size), &[], Some(right.into()), &operands);
        [low, high]
    }

    fn high_product(&mut self, op: Op, value: VReg, multiplier: u64) -> VReg {
        let multiplier = self.constant(multiplier as i64);
        self.multiply_wide(op, 8, multiplier, value)[1]
    }

    fn unsigned_quotient(&mut self, size: u8, dividend: VReg, divisor: u64) -> VReg {
        if divisor.is_power_of_two() {
            return self.shift_by(Op::ShrImmediate, size, dividend, divisor.ilog2());
        }
        let bits = 8 * u32::from(size);
        let (multiplier, shift) = reciprocal(divisor, bits, bits);
        let fits = multiplier >> bits == 0;
        if size == 4 {
            let wide = self.zero_extend(dividend, 4);
            if !fits {
                return self.high_product(Op::MulWide, wide, u64::MAX / divisor + 1);
            }
            let product = self.multiply_by(8, wide, multiplier as i64);
            return self.shift_by(Op::ShrImmediate, 8, product, shift);
        }
        let high = self.high_product(Op::MulWide, dividend, multiplier as u64);
        if fits {
            return self.shift_by(Op::ShrImmediate, 8, high, shift - 64);
        }
        // The multiplier's 65th bit adds the dividend, and the average of the two does not overflow.
        let difference = self.binary(Op::Sub.of(8), dividend, high);
        let half = self.shift_by(Op::ShrImmediate, 8, difference, 1);
        let average = self.binary(Op::Add.of(8), half, high);
        self.shift_by(Op::ShrImmediate, 8, average, shift - 65)
    }

    fn signed_quotient(&mut self, size: u8, dividend: VReg, divisor: u64) -> VReg {
        let bits = 8 * u32::from(size);
        if divisor == 1 {
            return dividend;
        }
        if divisor.is_power_of_two() {
            // A negative number is biased, so that the shift rounds toward zero.
            let bias = self.constant((divisor - 1) as i64);
            let biased = match divisor {
                ..=0x1000 => self.unary(
                    Op::Lea.of(size),
                    Address::of(dividend).offset(divisor as i32 - 1),
                ),
                _ => self.binary(Op::Add.of(size), dividend, bias),
            };
            self.pair(Op::Test.of(size), dividend, dividend);
            let rounded = self.choose_sized(Condition::NoSign, size, dividend, biased);
            return self.shift_by(Op::SarImmediate, size, rounded, divisor.ilog2());
        }
        let (multiplier, shift) = reciprocal(divisor, bits, bits - 1);
        let floor = if size == 4 {
            let wide = self.sign_extend(dividend, 4, 8);
            let product = self.multiply_by(8, wide, multiplier as i64);
            self.shift_by(Op::SarImmediate, 8, product, shift)
        } else {
            let mut high = self.high_product(Op::ImulWide, dividend, multiplier as u64);
            if multiplier >> 63 != 0 {
                high = self.binary(Op::Add.of(8), high, dividend);
            }
            self.shift_by(Op::SarImmediate, 8, high, shift - 64)
        };
        let is_negative = self.shift_by(Op::ShrImmediate, size, dividend, bits - 1);
        self.binary(Op::Add.of(size), floor, is_negative)
    }
}
