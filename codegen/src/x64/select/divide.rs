//! Division, which by a constant is a multiplication by its reciprocal.

use sheaf_core::ir::{Flags, Inst, Opcode};

use super::Selector;
use crate::machine::{Bank, Constraint, Operand, Role, VReg};
use crate::x64::builder::{defined_in, used_in};
use crate::x64::instruction::{Address, Condition, Input};
use crate::x64::registers::{RAX, RDX};
use crate::x64::table::Op;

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
    pub(super) fn divide(&mut self, inst: Inst, opcode: Opcode) -> VReg {
        let [left, right] = self.body.leading(inst);
        let is_signed = matches!(opcode, Opcode::SDiv | Opcode::SRem);
        let wants_remainder = matches!(opcode, Opcode::URem | Opcode::SRem);
        let size = self.size_of(left).max(4);
        let dividend = self.extended(left, is_signed, size);
        let divisor = match is_signed {
            true => self.module.as_int(right),
            false => self.module.as_unsigned(right).map(|it| it as i64),
        };
        let Some(divisor) = divisor.filter(|&it| it != 0) else {
            let divisor = self.extended(right, is_signed, size);
            let results = match size == 8 && self.optimizes() && !self.plan.optimizes_size {
                true => return self.divide_long(dividend, divisor, is_signed, wants_remainder),
                false => self.divide_registers(size, dividend, divisor, is_signed),
            };
            return results[usize::from(wants_remainder)];
        };
        let quotient = if self.body.flags(inst).contains(Flags::EXACT) {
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
        } else if wants_remainder && (divisor as u64).is_power_of_two() {
            let mask = self.constant(divisor.wrapping_sub(1));
            return self.binary(Op::And.of(size), dividend, mask);
        } else {
            self.unsigned_quotient(size, dividend, divisor as u64)
        };
        if !wants_remainder {
            return quotient;
        }
        let product = self.multiply_in(size, quotient, divisor);
        self.binary(Op::Sub.of(size), dividend, product)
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
        wants_remainder: bool,
    ) -> VReg {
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
            let edge = self.edge(join, &[results[usize::from(wants_remainder)]], None);
            self.jump(edge);
        }
        let result = self.value(Bank::General, 8);
        self.set_parameters(join, &[result]);
        self.enter(join);
        result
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
