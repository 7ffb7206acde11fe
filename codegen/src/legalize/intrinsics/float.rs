//! The intrinsics on floats: formulas, and calls to libm.

use sheaf_core::ir::{Intrinsic, Opcode, Predicate, Type, Value};

use crate::Features;
use crate::legalize::float::Format;
use crate::legalize::{Legalizer, Primitive, Values};

impl Legalizer<'_> {
    pub(super) fn float_formula(
        &mut self,
        intrinsic: Intrinsic,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Value> {
        use Intrinsic::*;
        let (&left, &right) = (
            arguments.first()?,
            arguments.get(1).unwrap_or(arguments.first()?),
        );
        let is_sse = matches!(
            self.module.types.scalar_of(self.type_of(left)),
            Type::FLOAT | Type::DOUBLE
        );
        Some(match intrinsic {
            Fabs => self.change_sign(Opcode::And, left),
            Copysign => {
                let [magnitude, sign] = [left, right].map(|it| self.as_integers(it));
                let magnitude =
                    self.binary(Opcode::And, magnitude, self.signed_max(self.type_of(sign)));
                let sign = self.binary(Opcode::And, sign, self.signed_min(self.type_of(sign)));
                let bits = self.binary(Opcode::Or, magnitude, sign);
                self.bitcast(bits, ty)
            }
            Fmuladd if self.target.selects(Fma, ty) => self.intrinsic(Fma, arguments),
            Fmuladd => {
                let product = self.binary(Opcode::FMul, left, right);
                self.binary(Opcode::FAdd, product, arguments[2])
            }
            Canonicalize => self.binary(Opcode::FMul, left, self.power_of_two(ty, 0, false)),
            Minnum | Maxnum | Minimum | Maximum | Minimumnum | Maximumnum => {
                self.extremum(intrinsic, left, right)
            }
            // The largest number below a half carries exactly the halves and more.
            Round if is_sse && self.target.has(Features::SSE41) => {
                let scalar = self.module.types.scalar_of(ty);
                let format = Format::of(scalar);
                let almost = format.power_of_two(0) - (1 << format.fraction_bits) - 1;
                let almost = self.module.splat(ty, self.module.float(scalar, almost));
                let nudge = self.intrinsic(Copysign, &[almost, left]);
                let nudged = self.binary(Opcode::FAdd, left, nudge);
                self.intrinsic(Trunc, &[nudged])
            }
            Lrint | Llrint
                if !self.is_vector(ty) && (is_sse || self.type_of(left) == Type::FP80) =>
            {
                let rounded = self.primitive(Primitive::RoundToInt, Type::I64, &[left]);
                self.resize(Opcode::SExt, rounded, ty)
            }
            Powi => self.constant_power(left, self.module.as_int(right)?),
            IsFpClass => self.is_in_classes(left, self.module.as_unsigned(right)?),
            FpToSiSat | FpToUiSat => self.saturating_cast(left, ty, intrinsic == FpToSiSat),
            _ => return None,
        })
    }

    fn extremum(&mut self, intrinsic: Intrinsic, left: Value, right: Value) -> Value {
        use Intrinsic::*;
        let is_minimum = matches!(intrinsic, Minnum | Minimum | Minimumnum);
        // This is `left` if they are equal or unordered.
        let mut result = self.choose(
            if is_minimum {
                Predicate::FOlt
            } else {
                Predicate::FOgt
            },
            right,
            left,
        );
        if !matches!(intrinsic, Minnum | Maxnum) {
            // Equal numbers differ at most in the sign of a zero.
            let bits = [left, right].map(|it| self.as_integers(it));
            let merged = self.binary(
                if is_minimum { Opcode::Or } else { Opcode::And },
                bits[0],
                bits[1],
            );
            let (merged, are_equal) = (
                self.bitcast(merged, self.type_of(left)),
                self.compare(Predicate::FOeq, left, right),
            );
            result = self.select(are_equal, merged, result);
        }
        let tested = if matches!(intrinsic, Minimum | Maximum) {
            right
        } else {
            left
        };
        let is_nan = self.compare(Predicate::FUno, tested, tested);
        self.select(is_nan, right, result)
    }

    fn constant_power(&mut self, base: Value, exponent: i64) -> Value {
        let one = self.power_of_two(self.type_of(base), 0, false);
        let (mut product, mut square, mut rest) = (None, base, exponent.unsigned_abs());
        while rest != 0 {
            if rest % 2 == 1 {
                product = Some(product.map_or(square, |it| self.binary(Opcode::FMul, it, square)));
            }
            rest /= 2;
            if rest != 0 {
                square = self.binary(Opcode::FMul, square, square);
            }
        }
        let product = product.unwrap_or(one);
        if exponent < 0 {
            self.binary(Opcode::FDiv, one, product)
        } else {
            product
        }
    }

    /// Each class is a range of magnitudes, so neighbours that want the same signs share a test.
    fn is_in_classes(&mut self, value: Value, classes: u64) -> Value {
        let format = Format::of(self.module.types.scalar_of(self.type_of(value)));
        let bits = self.as_integers(value);
        let (ty, top) = (self.type_of(bits), self.width_of(bits) - 1);
        let infinity = format.power_of_two(u32::MAX);
        let quiet = infinity | 1 << (format.fraction_bits - 1 - u32::from(format.has_integer_bit));
        // The least magnitude of each class, and the bits that ask for its negative and positive half.
        let ranges = [
            (0, 5, 6),
            (1, 4, 7),
            (1 << format.fraction_bits, 3, 8),
            (infinity, 2, 9),
            (infinity + 1, 0, 0),
            (quiet, 1, 1),
        ]
        .map(|(start, negative, positive): (u128, u32, u32)| {
            (start, [negative, positive].map(|it| classes >> it & 1 == 1))
        });
        let mut result = self.int(self.integers_like(ty, 1), 0);
        let mut runs = ranges
            .chunk_by(|first, second| first.1 == second.1)
            .map(|run| run[0])
            .peekable();
        while let Some((start, signs)) = runs.next() {
            let length = runs.peek().map_or(1 << top, |next| next.0) - start;
            let (tested, start) = match signs {
                [false, false] => continue,
                [false, true] => (bits, start),
                [true, false] => (bits, start | 1 << top),
                [true, true] => (self.binary(Opcode::And, bits, self.signed_max(ty)), start),
            };
            let offset = self.binary(Opcode::Sub, tested, self.long_int(ty, start));
            let is_inside = self.compare(Predicate::Ult, offset, self.long_int(ty, length));
            result = self.binary(Opcode::Or, result, is_inside);
        }
        result
    }

    fn saturating_cast(&mut self, value: Value, ty: Type, is_signed: bool) -> Value {
        let (source, power) = (self.type_of(value), self.width(ty) - u32::from(is_signed));
        let mut result = self.cast(
            if is_signed {
                Opcode::FPToSI
            } else {
                Opcode::FPToUI
            },
            value,
            ty,
        );
        let too_large = self.compare(
            Predicate::FOge,
            value,
            self.power_of_two(source, power, false),
        );
        result = self.select(too_large, self.ones(ty, 0..power), result);
        let is_zero = if is_signed {
            let too_small = self.compare(
                Predicate::FOle,
                value,
                self.power_of_two(source, power, true),
            );
            result = self.select(too_small, self.signed_min(ty), result);
            self.compare(Predicate::FUno, value, value)
        } else {
            self.compare(Predicate::FUle, value, self.module.zero(source))
        };
        self.select(is_zero, self.int(ty, 0), result)
    }

    /// Computes on 16-bit floats in a format wide enough that only the way back rounds.
    pub(super) fn through_wider_float(
        &mut self,
        intrinsic: Intrinsic,
        ty: Type,
        arguments: &[Value],
    ) -> Value {
        let (types, short) = (&self.module.types, self.type_of(arguments[0]));
        let wide = if intrinsic == Intrinsic::Fma {
            Type::DOUBLE
        } else {
            Type::FLOAT
        };
        let widened = |ty| if ty == short { wide } else { ty };
        let mut arguments = Values::from(arguments);
        for argument in &mut arguments {
            *argument = self.cast(Opcode::FPExt, *argument, widened(self.type_of(*argument)));
        }
        if !types.is_aggregate(ty) {
            let result = self.intrinsic_of(intrinsic, widened(ty), &arguments);
            return self.cast(Opcode::FPTrunc, result, ty);
        }
        let fields = [0, 1].map(|index| types.member(ty, index).expect("a pair"));
        let pair = self.intrinsic_of(intrinsic, types.tuple(&fields.map(widened)), &arguments);
        let members = [0, 1].map(|index| {
            let member = self.member(pair, index);
            self.cast(Opcode::FPTrunc, member, fields[index])
        });
        self.join(ty, &members)
    }

    /// The intrinsics are named after libm's functions.
    pub(super) fn math_function(
        &mut self,
        intrinsic: Intrinsic,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Value> {
        use Intrinsic::*;
        let (name, value) = (intrinsic.stem(), arguments[0]);
        let float = self.type_of(value);
        Some(match intrinsic {
            Sqrt | Floor | Ceil | Trunc | Rint | Nearbyint | Round | Roundeven | Fma | Pow => {
                self.call_math(name, ty, arguments)
            }
            Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh => {
                self.call_math(name, ty, arguments)
            }
            Exp | Exp2 | Exp10 | Log | Log2 | Log10 => self.call_math(name, ty, arguments),
            Lround | Llround | Lrint | Llrint => {
                let rounded = self.call_math(name, Type::I64, arguments);
                self.resize(Opcode::SExt, rounded, ty)
            }
            Powi | Ldexp => {
                let mut exponent = arguments[1];
                if self.width_of(exponent) > 32 {
                    for (clamp, limit) in [(SMin, i32::MAX), (SMax, i32::MIN)] {
                        exponent = self.intrinsic(
                            clamp,
                            &[exponent, self.int(self.type_of(exponent), limit.into())],
                        );
                    }
                }
                let arguments = [value, self.resize(Opcode::SExt, exponent, Type::I32)];
                match intrinsic {
                    Powi => self.call_library(
                        &format!("__powi{}2", Format::of(float).mode),
                        ty,
                        &arguments,
                    ),
                    _ => self.call_math(name, ty, &arguments),
                }
            }
            Frexp | Modf => {
                let stored = if intrinsic == Frexp { Type::I32 } else { float };
                let buffer = self.temporary(stored);
                let first = self.call_math(name, float, &[value, buffer]);
                let second = self.load(stored, buffer);
                let second = self.resize(Opcode::SExt, second, self.module.types.member(ty, 1)?);
                self.join(ty, &[first, second])
            }
            Sincos => {
                let buffers = [self.temporary(float), self.temporary(float)];
                self.call_math(name, Type::VOID, &[value, buffers[0], buffers[1]]);
                let pair = buffers.map(|it| self.load(float, it));
                self.join(ty, &pair)
            }
            _ => return None,
        })
    }
}
