//! Scalar floating point that SSE lacks: 16-bit and 128-bit formats, the edges of `x86_fp80`,
//! `frem`, and conversions to and from illegal integers.

use sheaf_core::ir::{Intrinsic, Opcode, Predicate, Type, Value};

use super::Legalizer;
use super::build::{Operation, extension};
use crate::Features;

/// The fields of a floating-point type.
#[derive(Clone, Copy)]
pub struct Format {
    pub exponent_bits: u32,
    /// The bits below the exponent.
    pub fraction_bits: u32,
    /// Whether the top one of those is the integer bit.
    pub has_integer_bit: bool,
    /// What libgcc calls the type.
    pub mode: &'static str,
    /// How the names of libm's functions on it end.
    pub suffix: &'static str,
}

impl Format {
    pub fn of(ty: Type) -> Self {
        let (exponent_bits, fraction_bits, mode, suffix) = match ty {
            Type::HALF => (5, 10, "hf", "f"),
            Type::BFLOAT => (8, 7, "bf", "f"),
            Type::FLOAT => (8, 23, "sf", "f"),
            Type::DOUBLE => (11, 52, "df", ""),
            Type::FP80 => (15, 64, "xf", "l"),
            _ => (15, 112, "tf", "f128"),
        };
        Self {
            exponent_bits,
            fraction_bits,
            has_integer_bit: ty == Type::FP80,
            mode,
            suffix,
        }
    }

    fn bias(self) -> u32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The bits of two to the `power`, or of infinity if that is too large.
    pub fn power_of_two(self, power: u32) -> u128 {
        let exponent = u128::from(self.bias() + power.min(self.bias() + 1));
        exponent << self.fraction_bits
            | u128::from(self.has_integer_bit) << (self.fraction_bits - 1)
    }
}

pub fn is_short(ty: Type) -> bool {
    matches!(ty, Type::HALF | Type::BFLOAT)
}

impl Legalizer<'_> {
    pub(super) fn lower_float(&mut self, operation: Operation<'_>) -> Value {
        use Opcode::*;
        let Operation {
            opcode,
            ty,
            operands,
            ..
        } = operation;
        let (value, source) = (operands[0], self.type_of(operands[0]));
        match (opcode, source) {
            (SIToFP | UIToFP, _) => self.integer_to_float(value, ty, opcode == SIToFP),
            (FPToSI | FPToUI, _) => self.float_to_integer(value, ty, opcode == FPToSI),
            (FPExt | FPTrunc, _) => self.convert_float(operation),
            (FNeg, Type::HALF | Type::BFLOAT | Type::FP128) => self.change_sign(Xor, value),
            (_, Type::HALF | Type::BFLOAT) => {
                let operands = operation
                    .leading::<2>()
                    .map(|it| self.cast(FPExt, it, Type::FLOAT));
                let wide = if opcode == FCmp { ty } else { Type::FLOAT };
                let result = self.lower(Operation {
                    ty: wide,
                    operands: &operands,
                    ..operation
                });
                self.cast(FPTrunc, result, ty)
            }
            (FRem, _) => self.call_math("fmod", ty, operands),
            (FCmp, Type::FP128) => self.compare_quads(operation.predicate(), operands),
            (FAdd, Type::FP128) => self.call_library("__addtf3", ty, operands),
            (FSub, Type::FP128) => self.call_library("__subtf3", ty, operands),
            (FMul, Type::FP128) => self.call_library("__multf3", ty, operands),
            (FDiv, Type::FP128) => self.call_library("__divtf3", ty, operands),
            _ => self.place(operation),
        }
    }

    /// Calls the form of libm's `name` that suits the first argument.
    pub(super) fn call_math(&mut self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let suffix = Format::of(self.type_of(arguments[0])).suffix;
        self.call_library(&format!("{name}{suffix}"), result, arguments)
    }

    /// Two to the `power`, in each lane of a vector.
    pub(super) fn power_of_two(&self, ty: Type, power: u32, is_negative: bool) -> Value {
        let scalar = self.module.types.scalar_of(ty);
        let sign = u128::from(is_negative) << (self.width(ty) - 1);
        self.module.splat(
            ty,
            self.module
                .float(scalar, sign | Format::of(scalar).power_of_two(power)),
        )
    }

    /// Flips the sign with `Xor`, or clears it with `And`.
    pub(super) fn change_sign(&mut self, opcode: Opcode, value: Value) -> Value {
        let ty = self.type_of(value);
        let bits = self.as_integers(value);
        let mask = match opcode {
            Opcode::And => self.signed_max(self.type_of(bits)),
            _ => self.signed_min(self.type_of(bits)),
        };
        let changed = self.binary(opcode, bits, mask);
        self.bitcast(changed, ty)
    }

    /// Each of libgcc's comparisons answers an unordered pair so that its own relation fails.
    fn compare_quads(&mut self, predicate: Predicate, operands: &[Value]) -> Value {
        use Predicate::*;
        let (symbol, relation) = match predicate {
            FFalse | FTrue => return Value::from_bool(predicate == FTrue),
            FUeq => {
                let [unordered, equal] = [FUno, FOeq].map(|it| self.compare_quads(it, operands));
                return self.binary(Opcode::Or, unordered, equal);
            }
            FOeq => ("__eqtf2", Eq),
            FOgt => ("__gttf2", Sgt),
            FOge => ("__getf2", Sge),
            FOlt => ("__lttf2", Slt),
            FOle => ("__letf2", Sle),
            FUno => ("__unordtf2", Ne),
            _ => {
                let opposite = self.compare_quads(predicate.inverse(), operands);
                return self.not(opposite);
            }
        };
        let order = self.call_library(symbol, Type::I32, operands);
        self.compare_with(relation, order, 0)
    }

    fn convert_float(&mut self, operation: Operation<'_>) -> Value {
        let (value, ty) = (operation.operands[0], operation.ty);
        let (source, has_instructions) = (self.type_of(value), self.target.has(Features::F16C));
        match (source, ty) {
            (Type::BFLOAT, _) => {
                let bits = self.as_integers(value);
                let bits = self.cast(Opcode::ZExt, bits, Type::I32);
                let bits = self.binary_with(Opcode::Shl, bits, 16);
                let single = self.bitcast(bits, Type::FLOAT);
                self.cast(Opcode::FPExt, single, ty)
            }
            (_, Type::BFLOAT) => self.round_to_bfloat(value),
            (Type::HALF, Type::FLOAT) | (Type::FLOAT, Type::HALF) if has_instructions => {
                self.place(operation)
            }
            (Type::HALF, Type::DOUBLE) if has_instructions => {
                let single = self.cast(Opcode::FPExt, value, Type::FLOAT);
                self.cast(Opcode::FPExt, single, ty)
            }
            (Type::HALF | Type::FP128, _) | (_, Type::HALF | Type::FP128) => {
                let verb = if operation.opcode == Opcode::FPExt {
                    "extend"
                } else {
                    "trunc"
                };
                let symbol = format!(
                    "__{verb}{}{}2",
                    Format::of(source).mode,
                    Format::of(ty).mode
                );
                self.call_library(&symbol, ty, &[value])
            }
            _ => self.place(operation),
        }
    }

    fn round_to_bfloat(&mut self, value: Value) -> Value {
        use Opcode::*;
        let single = self.cast(FPTrunc, value, Type::FLOAT);
        let mut bits = self.as_integers(single);
        if single != value {
            // Rounding twice is harmless if the first time is toward zero and leaves a sticky bit.
            let back = self.cast(FPExt, single, self.type_of(value));
            let [exact, rounded] = [value, back].map(|it| self.intrinsic(Intrinsic::Fabs, &[it]));
            let [grew, differs] = [Predicate::FOgt, Predicate::FOne].map(|predicate| {
                let holds = self.compare(predicate, rounded, exact);
                self.cast(ZExt, holds, Type::I32)
            });
            bits = self.binary(Sub, bits, grew);
            bits = self.binary(Or, bits, differs);
        }
        let kept = self.binary_with(LShr, bits, 16);
        let odd = self.binary_with(And, kept, 1);
        let almost = self.binary_with(Add, bits, 0x7fff);
        let rounded = self.binary(Add, almost, odd);
        let rounded = self.binary_with(LShr, rounded, 16);
        let (is_nan, quiet) = (
            self.compare(Predicate::FUno, single, single),
            self.binary_with(Or, kept, 0x40),
        );
        let result = self.select(is_nan, quiet, rounded);
        let result = self.cast(Trunc, result, Type::I16);
        self.bitcast(result, Type::BFLOAT)
    }

    fn integer_to_float(&mut self, value: Value, ty: Type, is_signed: bool) -> Value {
        let bits = self.width_of(value);
        if is_short(ty) {
            // The first step must be exact, except where the second overflows anyway.
            let wide = match bits {
                _ if ty == Type::HALF => Type::FLOAT,
                ..=24 => Type::FLOAT,
                25..=53 => Type::DOUBLE,
                54..=64 => Type::FP80,
                _ => Type::FP128,
            };
            let wide = self.integer_to_float(value, wide, is_signed);
            return self.cast(Opcode::FPTrunc, wide, ty);
        }
        if bits > 128 {
            return self.huge_to_float(value, ty, is_signed);
        }
        let value = self.resize_to(extension(is_signed), value, bits.next_multiple_of(64));
        let is_signed = is_signed || !bits.is_multiple_of(64);
        if bits > 64 || ty == Type::FP128 {
            let (sign, mode) = (
                if is_signed { "" } else { "un" },
                if bits > 64 { "ti" } else { "di" },
            );
            return self.call_library(
                &format!("__float{sign}{mode}{}", Format::of(ty).mode),
                ty,
                &[value],
            );
        }
        if is_signed || ty != Type::FP80 {
            return self.raw(
                if is_signed {
                    Opcode::SIToFP
                } else {
                    Opcode::UIToFP
                },
                ty,
                &[value],
            );
        }
        let wrapped = self.compare_with(Predicate::Slt, value, 0);
        let correction = self.select(
            wrapped,
            self.power_of_two(ty, 64, false),
            self.module.zero(ty),
        );
        let signed = self.raw(Opcode::SIToFP, ty, &[value]);
        self.binary(Opcode::FAdd, signed, correction)
    }

    /// Converts the leading 128 bits, with a sticky one for the rest, and scales the result.
    fn huge_to_float(&mut self, value: Value, ty: Type, is_signed: bool) -> Value {
        use Opcode::*;
        let (source, format) = (self.type_of(value), Format::of(ty));
        let sign = if is_signed {
            self.sign_of(value)
        } else {
            self.int(source, 0)
        };
        let magnitude = self.with_sign(value, sign);
        let zeros = self.intrinsic(Intrinsic::Ctlz, &[magnitude, Value::FALSE]);
        let zeros = self.cast(Trunc, zeros, Type::I64);
        let excess = self.int(Type::I64, i64::from(self.width(source) - 128));
        let dropped = self.intrinsic(Intrinsic::USubSat, &[excess, zeros]);
        let amount = self.cast(ZExt, dropped, source);
        let leading = self.binary(LShr, magnitude, amount);
        let restored = self.binary(Shl, leading, amount);
        let is_inexact = self.compare(Predicate::Ne, restored, magnitude);
        let (leading, sticky) = (
            self.cast(Trunc, leading, Type::I128),
            self.cast(ZExt, is_inexact, Type::I128),
        );
        let leading = self.binary(Or, leading, sticky);
        let unscaled = self.cast(UIToFP, leading, ty);

        let one = self.as_integers(self.power_of_two(ty, 0, false));
        let bits = self.type_of(one);
        let power = self.intrinsic(
            Intrinsic::UMin,
            &[dropped, self.int(Type::I64, (format.bias() + 1).into())],
        );
        let power = self.resize(ZExt, power, bits);
        let power = self.binary_with(Shl, power, format.fraction_bits);
        let scale = self.binary(Add, one, power);
        let sign = self.cast(Trunc, sign, bits);
        let sign = self.binary(And, sign, self.signed_min(bits));
        let scale = self.binary(Or, scale, sign);
        let scale = self.bitcast(scale, ty);
        self.binary(FMul, unscaled, scale)
    }

    fn float_to_integer(&mut self, value: Value, ty: Type, is_signed: bool) -> Value {
        let (source, bits) = (self.type_of(value), self.width(ty));
        let (opcode, fits_signed) = (
            if is_signed {
                Opcode::FPToSI
            } else {
                Opcode::FPToUI
            },
            is_signed || !bits.is_multiple_of(64),
        );
        let result = if is_short(source) {
            let single = self.cast(Opcode::FPExt, value, Type::FLOAT);
            self.cast(opcode, single, ty)
        } else if bits > 128 {
            self.float_to_huge(value, ty)
        } else if bits > 64 || source == Type::FP128 {
            let (mode, result) = if bits > 64 {
                ("ti", Type::I128)
            } else {
                ("di", Type::I64)
            };
            let sign = if fits_signed { "" } else { "uns" };
            self.call_library(
                &format!("__fix{sign}{}{mode}", Format::of(source).mode),
                result,
                &[value],
            )
        } else if fits_signed || source != Type::FP80 {
            self.raw(
                if fits_signed { Opcode::FPToSI } else { opcode },
                Type::I64,
                &[value],
            )
        } else {
            let limit = self.power_of_two(source, 63, false);
            let is_large = self.compare(Predicate::FOge, value, limit);
            let excess = self.select(is_large, limit, self.module.zero(source));
            let reduced = self.binary(Opcode::FSub, value, excess);
            let low = self.raw(Opcode::FPToSI, Type::I64, &[reduced]);
            let top = self.select(is_large, self.signed_min(Type::I64), self.int(Type::I64, 0));
            self.binary(Opcode::Xor, low, top)
        };
        self.cast(Opcode::Trunc, result, ty)
    }

    /// Shifts the significand of the `fp128`, which holds any float exactly.
    fn float_to_huge(&mut self, value: Value, ty: Type) -> Value {
        use Opcode::*;
        let format = Format::of(Type::FP128);
        let quad = self.cast(FPExt, value, Type::FP128);
        let bits = self.as_integers(quad);
        let fraction = self.binary(And, bits, self.ones(Type::I128, 0..format.fraction_bits));
        let significand = self.binary(
            Or,
            fraction,
            self.ones(Type::I128, format.fraction_bits..format.fraction_bits + 1),
        );
        let exponent = self.binary_with(LShr, bits, format.fraction_bits);
        let exponent = self.cast(Trunc, exponent, Type::I64);
        let exponent = self.binary_with(And, exponent, (1 << format.exponent_bits) - 1);
        let unit = self.int(Type::I64, (format.bias() + format.fraction_bits).into());
        let up = self.intrinsic(Intrinsic::USubSat, &[exponent, unit]);
        let down = self.intrinsic(Intrinsic::USubSat, &[unit, exponent]);
        let down = self.intrinsic(Intrinsic::UMin, &[down, self.int(Type::I64, 127)]);
        let (up, down) = (self.cast(ZExt, up, ty), self.cast(ZExt, down, Type::I128));
        let whole = self.binary(LShr, significand, down);
        let whole = self.cast(ZExt, whole, ty);
        let magnitude = self.binary(Shl, whole, up);
        let sign = self.sign_of(bits);
        let sign = self.cast(SExt, sign, ty);
        self.with_sign(magnitude, sign)
    }
}
