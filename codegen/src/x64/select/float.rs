//! Arithmetic on `float` and `double`, and their conversions.

use sheaf_core::ir::{Constant, Flags, Inst, Intrinsic, Opcode, Predicate, Type, Value};

use super::Selector;
use crate::constants;
use crate::machine::VReg;
use crate::x64::instruction::{Address, Condition, Input, Instruction};
use crate::x64::table::Op;

/// The instruction for `ty`, out of that for `float` and that for `double`.
fn pick(ty: Type, single: Op, double: Op) -> Instruction {
    if ty == Type::FLOAT {
        single.of(4)
    } else {
        double.of(8)
    }
}

/// The mode of `roundsd` and its like. Bit 3 keeps an inexact result from raising its flag.
pub fn rounding_immediate(intrinsic: Intrinsic) -> Option<i32> {
    Some(match intrinsic {
        Intrinsic::Roundeven => 8,
        Intrinsic::Floor => 9,
        Intrinsic::Ceil => 10,
        Intrinsic::Trunc => 11,
        Intrinsic::Rint => 4,
        Intrinsic::Nearbyint => 12,
        _ => return None,
    })
}

impl Selector<'_> {
    pub(super) fn float_bits(&self, value: Value) -> Option<u64> {
        match self.module.interned(value)? {
            Constant::Float { bits, .. } => Some(*bits as u64),
            _ => None,
        }
    }

    pub(super) fn float_constant(&mut self, value: Value) -> VReg {
        let number = constants::evaluate(self.module, value).and_then(|it| it.as_number());
        let Some(bits) = number else {
            return self.refuse("a floating-point constant that depends on an address");
        };
        let load = pick(self.type_of(value), Op::MovssLoad, Op::MovsdLoad);
        let literal = self.literal(&bits.to_le_bytes()[..load.size.into()]);
        self.floating(load, Some(literal))
    }

    /// As `input`, but a constant stays in memory.
    pub(super) fn float_input(&mut self, value: Value) -> Input {
        match self.float_bits(value).filter(|&bits| bits != 0) {
            Some(bits) => {
                let size = self.size_of(value).into();
                self.literal(&bits.to_le_bytes()[..size]).into()
            }
            None => self.input(value),
        }
    }

    /// A vector whose first lane is the sign bit of `ty`, or all but that.
    fn sign_mask(&mut self, ty: Type, is_inverted: bool) -> Address {
        let sign = 1u128 << (8 * self.class(ty).1 - 1);
        self.literal(&(sign - u128::from(is_inverted)).to_le_bytes())
    }

    pub(super) fn float_arithmetic(&mut self, inst: Inst, opcode: Opcode) -> VReg {
        let ty = self.body.ty(inst);
        let operation = match opcode {
            Opcode::FAdd => pick(ty, Op::Addss, Op::Addsd),
            Opcode::FSub => pick(ty, Op::Subss, Op::Subsd),
            Opcode::FMul => pick(ty, Op::Mulss, Op::Mulsd),
            Opcode::FDiv => pick(ty, Op::Divss, Op::Divsd),
            _ => {
                let (value, sign) = (
                    self.register(self.body.operand(inst, 0)),
                    self.sign_mask(ty, false),
                );
                return self.binary(Op::Xorps.of(16), value, sign);
            }
        };
        let [left, right] = match opcode {
            Opcode::FAdd | Opcode::FMul => self.commuted(self.body.leading(inst)),
            _ => self.body.leading(inst),
        };
        let (left, right) = (self.register(left), self.float_input(right));
        self.binary(operation, left, right)
    }

    /// `a < b ? a : b` is exactly `minsd`, for zeros and NaNs too.
    pub(super) fn float_extreme(
        &mut self,
        test: Value,
        chosen: Value,
        otherwise: Value,
    ) -> Option<VReg> {
        let (compare, ty) = (
            self.body.defined_by(test, Opcode::FCmp)?,
            self.type_of(chosen),
        );
        let predicate = match self.body.leading(compare) {
            _ if !ty.is_common_scalar() => return None,
            operands if operands == [chosen, otherwise] => self.body.predicate(compare),
            operands if operands == [otherwise, chosen] => self.body.predicate(compare).swapped(),
            _ => return None,
        };
        let operation = match predicate {
            Predicate::FOlt => pick(ty, Op::Minss, Op::Minsd),
            Predicate::FOgt => pick(ty, Op::Maxss, Op::Maxsd),
            _ => return None,
        };
        let (left, right) = (self.register(chosen), self.float_input(otherwise));
        Some(self.binary(operation, left, right))
    }

    pub(super) fn float_cast(&mut self, inst: Inst, opcode: Opcode) -> VReg {
        let (value, ty) = (self.body.operand(inst, 0), self.body.ty(inst));
        let (source_type, source_bytes) = (self.type_of(value), self.size_of(value));
        let is_signed = opcode == Opcode::SIToFP || self.body.flags(inst).contains(Flags::NNEG);
        match opcode {
            Opcode::FPTrunc | Opcode::FPExt => {
                let source = self.float_input(value);
                self.unary(pick(source_type, Op::Cvtss2sd, Op::Cvtsd2ss), source)
            }
            Opcode::UIToFP if source_bytes == 8 && !is_signed => self.unsigned_to_float(value, ty),
            Opcode::SIToFP | Opcode::UIToFP => {
                let size = if is_signed {
                    source_bytes
                } else {
                    2 * source_bytes
                }
                .max(4);
                let source = match size == source_bytes {
                    true => self.input(value),
                    false => self.extended(value, is_signed, size).into(),
                };
                self.unary(pick(ty, Op::Cvtsi2ss, Op::Cvtsi2sd).op.of(size), source)
            }
            Opcode::FPToUI if ty == Type::I64 => self.float_to_unsigned(value),
            _ => {
                let bytes = self.class(ty).1;
                let size = if opcode == Opcode::FPToUI {
                    2 * bytes
                } else {
                    bytes
                }
                .max(4);
                let source = self.float_input(value);
                let result = self.unary(
                    pick(source_type, Op::Cvttss2si, Op::Cvttsd2si).op.of(size),
                    source,
                );
                if ty == Type::I1 {
                    self.modify(Op::AndImmediate.of(4).with(1), result)
                } else {
                    result
                }
            }
        }
    }

    /// A number with its top bit set is halved, keeping its last bit for the rounding, and then doubled.
    fn unsigned_to_float(&mut self, value: Value, ty: Type) -> VReg {
        let whole = self.register(value);
        let half = self.shift_by(Op::ShrImmediate, 8, whole, 1);
        let last = self.modify(Op::AndImmediate.of(8).with(1), whole);
        let half = self.binary(Op::Or.of(8), half, last);
        let is_large = self.test(8, whole, Condition::Sign);
        let source = self.choose_sized(is_large, 8, half, whole);
        let converted = self.unary(pick(ty, Op::Cvtsi2ss, Op::Cvtsi2sd).op.of(8), source);
        let doubled = self.binary(pick(ty, Op::Addss, Op::Addsd), converted, converted);
        self.choose(is_large, doubled, converted)
    }

    /// From 2^63 on the signed conversion gives just the top bit, and that of `value - 2^63` the rest.
    fn float_to_unsigned(&mut self, value: Value) -> VReg {
        let (ty, source) = (self.type_of(value), self.register(value));
        let convert = pick(ty, Op::Cvttss2si, Op::Cvttsd2si).op.of(8);
        let limit = match ty {
            Type::FLOAT => self.literal(&((1u64 << 63) as f32).to_le_bytes()),
            _ => self.literal(&((1u64 << 63) as f64).to_le_bytes()),
        };
        let small = self.unary(convert, source);
        let excess = self.binary(pick(ty, Op::Subss, Op::Subsd), source, limit);
        let large = self.unary(convert, excess);
        let is_large = self.shift_by(Op::SarImmediate, 8, small, 63);
        let rest = self.binary(Op::And.of(8), large, is_large);
        self.binary(Op::Or.of(8), small, rest)
    }

    /// `None` for an intrinsic that is not an operation on floats.
    pub(super) fn float_intrinsic(&mut self, call: Inst, intrinsic: Intrinsic) -> Option<VReg> {
        let (ty, arguments) = (self.body.ty(call), self.body.arguments(call));
        let operation = match intrinsic {
            Intrinsic::Sqrt => pick(ty, Op::Sqrtss, Op::Sqrtsd),
            Intrinsic::Fabs => return Some(self.masked_sign(arguments[0], true)),
            Intrinsic::Copysign => {
                let magnitude = self.masked_sign(arguments[0], true);
                let sign = self.masked_sign(arguments[1], false);
                return Some(self.binary(Op::Orps.of(16), magnitude, sign));
            }
            Intrinsic::Fma => {
                let (left, right) = (self.register(arguments[0]), self.register(arguments[1]));
                let addend = self.float_input(arguments[2]);
                return Some(self.ternary(
                    pick(ty, Op::Vfmadd213ss, Op::Vfmadd213sd),
                    left,
                    right,
                    addend,
                ));
            }
            _ => pick(ty, Op::Roundss, Op::Roundsd).with(rounding_immediate(intrinsic)?),
        };
        let source = self.float_input(arguments[0]);
        Some(self.unary(operation, source))
    }

    fn masked_sign(&mut self, value: Value, is_inverted: bool) -> VReg {
        let (source, mask) = (
            self.register(value),
            self.sign_mask(self.type_of(value), is_inverted),
        );
        self.binary(Op::Andps.of(16), source, mask)
    }
}
