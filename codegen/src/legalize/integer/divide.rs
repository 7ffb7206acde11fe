//! Quotients and remainders of illegal integers, and of vectors by a constant.

use sheaf_core::ir::{Intrinsic, Opcode, Predicate, Type, Value};

use crate::legalize::build::extension;
use crate::legalize::{Legalizer, Primitive};

impl Legalizer<'_> {
    pub(super) fn divide(&mut self, opcode: Opcode, dividend: Value, divisor: Value) -> Value {
        let (ty, is_signed) = (
            self.type_of(dividend),
            matches!(opcode, Opcode::SDiv | Opcode::SRem),
        );
        let wants_quotient = matches!(opcode, Opcode::UDiv | Opcode::SDiv);
        if let Some(power) = self
            .uniform_number(divisor)
            .filter(|it| !is_signed && it.is_power_of_two())
        {
            return match wants_quotient {
                true => self.binary_with(Opcode::LShr, dividend, power.ilog2()),
                false => self.binary(Opcode::And, dividend, self.ones(ty, 0..power.ilog2())),
            };
        }
        if ty == Type::I128
            && let Some(result) = self.divide_by_constant(opcode, dividend, divisor)
        {
            return result;
        }
        let bits = self.width(ty).next_power_of_two().max(32);
        if bits <= 128 {
            let operands =
                [dividend, divisor].map(|it| self.resize_to(extension(is_signed), it, bits));
            let fits_a_word = operands.iter().all(|&it| {
                self.parts(it)
                    .get(1)
                    .is_some_and(|&it| self.module.is_zero(it))
            });
            if fits_a_word {
                let [left, right] = operands.map(|it| self.parts(it)[0]);
                let result = self.binary(
                    if wants_quotient {
                        Opcode::UDiv
                    } else {
                        Opcode::URem
                    },
                    left,
                    right,
                );
                return self.cast(Opcode::ZExt, result, ty);
            }
            let result = match (bits, opcode) {
                (..128, _) => self.binary(opcode, operands[0], operands[1]),
                (_, Opcode::UDiv) => self.call_library("__udivti3", Type::I128, &operands),
                (_, Opcode::SDiv) => self.call_library("__divti3", Type::I128, &operands),
                (_, Opcode::URem) => self.call_library("__umodti3", Type::I128, &operands),
                _ => self.call_library("__modti3", Type::I128, &operands),
            };
            return self.cast(Opcode::Trunc, result, ty);
        }
        if !is_signed {
            return self.divide_in_loop(dividend, divisor)[usize::from(!wants_quotient)];
        }
        let signs = [dividend, divisor].map(|it| self.sign_of(it));
        let (dividend, divisor) = (
            self.with_sign(dividend, signs[0]),
            self.with_sign(divisor, signs[1]),
        );
        let [quotient, remainder] = self.divide_in_loop(dividend, divisor);
        if !wants_quotient {
            return self.with_sign(remainder, signs[0]);
        }
        let sign = self.binary(Opcode::Xor, signs[0], signs[1]);
        self.with_sign(quotient, sign)
    }

    /// Long division, with one turn for each bit that the quotient may have.
    fn divide_in_loop(&mut self, dividend: Value, divisor: Value) -> [Value; 2] {
        let ty = self.type_of(dividend);
        let [high, low] = [dividend, divisor].map(|it| {
            let zeros = self.intrinsic(Intrinsic::Ctlz, &[it, Value::FALSE]);
            self.cast(Opcode::Trunc, zeros, Type::I64)
        });
        let places = self.intrinsic(Intrinsic::USubSat, &[low, high]);
        let amount = self.cast(Opcode::ZExt, places, ty);
        let aligned = self.binary(Opcode::Shl, divisor, amount);
        let initial = [self.int(ty, 0), dividend, aligned, places];
        let [quotient, remainder, ..] =
            self.repeat(initial, |it, [quotient, rest, divisor, left]| {
                let fits = it.compare(Predicate::Uge, rest, divisor);
                let reduced = it.binary(Opcode::Sub, rest, divisor);
                let (doubled, bit) = (
                    it.binary_with(Opcode::Shl, quotient, 1),
                    it.cast(Opcode::ZExt, fits, ty),
                );
                let next = [
                    it.binary(Opcode::Or, doubled, bit),
                    it.select(fits, reduced, rest),
                    it.binary_with(Opcode::LShr, divisor, 1),
                    it.binary_with(Opcode::Sub, left, 1),
                ];
                (next, it.compare_with(Predicate::Ne, left, 0))
            });
        [quotient, remainder]
    }

    /// Granlund and Montgomery's multiplication, for an `i128` or for lanes of up to 32 bits.
    pub(in crate::legalize) fn divide_by_constant(
        &mut self,
        opcode: Opcode,
        dividend: Value,
        divisor: Value,
    ) -> Option<Value> {
        use Opcode::{AShr, Add, LShr, Mul, SDiv, SRem, Sub, Trunc, UDiv};
        let (ty, bits, is_signed) = (
            self.type_of(dividend),
            self.width_of(dividend),
            matches!(opcode, SDiv | SRem),
        );
        let number = i128::from(self.uniform_number(divisor).filter(|_| bits != 64)?);
        let number = if is_signed {
            number << (128 - bits) >> (128 - bits)
        } else {
            number
        };
        let magnitude = Some(number.unsigned_abs()).filter(|&it| it > 1)?;
        if bits == 8 {
            let wide = self.resize_to(extension(is_signed), dividend, 16);
            let result = self.binary_with(opcode, wide, number as i64);
            return Some(self.cast(Trunc, result, ty));
        }
        let log = magnitude.next_power_of_two().ilog2();
        let multiplier = reciprocal(bits + log - u32::from(is_signed), magnitude);
        let high = self.high_product(dividend, self.long_int(ty, multiplier), is_signed);
        let quotient = if is_signed {
            let sum = self.binary(Add, dividend, high);
            let (floor, sign) = (self.binary_with(AShr, sum, log - 1), self.sign_of(dividend));
            if number < 0 {
                self.binary(Sub, sign, floor)
            } else {
                self.binary(Sub, floor, sign)
            }
        } else {
            let rest = self.binary(Sub, dividend, high);
            let half = self.binary_with(LShr, rest, 1);
            let sum = self.binary(Add, half, high);
            self.binary_with(LShr, sum, log - 1)
        };
        if matches!(opcode, UDiv | SDiv) {
            return Some(quotient);
        }
        let product = self.binary(Mul, quotient, divisor);
        Some(self.binary(Sub, dividend, product))
    }

    fn high_product(&mut self, left: Value, right: Value, is_signed: bool) -> Value {
        let (ty, bits) = (self.type_of(left), self.width_of(left));
        if self.is_vector(ty) {
            let which = if is_signed {
                Primitive::MulHighSigned
            } else {
                Primitive::MulHighUnsigned
            };
            return self.lanewise(ty, &[left, right], true, |it, pair| {
                it.primitive(which, it.type_of(pair[0]), pair)
            });
        }
        let wide = [left, right].map(|it| self.resize_to(Opcode::ZExt, it, 2 * bits));
        let product = self.binary(Opcode::Mul, wide[0], wide[1]);
        let high = self.binary_with(Opcode::LShr, product, bits);
        let mut high = self.cast(Opcode::Trunc, high, ty);
        if is_signed {
            // Read as unsigned, a negative factor adds the other one to the upper half.
            for (factor, other) in [(left, right), (right, left)] {
                let sign = self.sign_of(factor);
                let excess = self.binary(Opcode::And, sign, other);
                high = self.binary(Opcode::Sub, high, excess);
            }
        }
        high
    }
}

/// The low bits of one more than two to the `power` over `divisor`, which fits 64 bits.
fn reciprocal(power: u32, divisor: u128) -> u128 {
    let step = |(quotient, rest): (u128, u128), _| {
        (quotient << 1 | (2 * rest / divisor), 2 * rest % divisor)
    };
    (0..power).fold((0, 1), step).0.wrapping_add(1)
}
