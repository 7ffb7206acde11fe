//! Arithmetic on `float` and `double`.
//!
//! A `float` is widened, and the result rounded again. That is exact for the four operations and
//! the square root, since a `double` has more than twice the digits. A result that is NaN is left
//! to run time, where it gets the processor's payload.

use std::cmp::Ordering;

use sheaf_core::ir::{Constant, Detail, Intrinsic, Module, Opcode, Type, Value};

use super::Int;

fn number(module: &Module, value: Value) -> Option<f64> {
    match *module.interned(value)? {
        Constant::Float { ty, bits } if ty == Type::DOUBLE => Some(f64::from_bits(bits as u64)),
        Constant::Float { ty, bits } if ty == Type::FLOAT => {
            Some(f32::from_bits(bits as u32).into())
        }
        _ => None,
    }
}

fn constant(module: &Module, ty: Type, number: f64) -> Option<Value> {
    match ty {
        _ if number.is_nan() => None,
        Type::DOUBLE => Some(module.float(ty, number.to_bits().into())),
        Type::FLOAT => Some(module.float(ty, (number as f32).to_bits().into())),
        _ => None,
    }
}

pub(super) fn operation(
    module: &Module,
    opcode: Opcode,
    ty: Type,
    detail: Detail,
    operands: &[Value],
) -> Option<Value> {
    let operand = |index: usize| number(module, *operands.get(index)?);
    let result = match (opcode, detail) {
        (Opcode::FAdd, _) => operand(0)? + operand(1)?,
        (Opcode::FSub, _) => operand(0)? - operand(1)?,
        (Opcode::FMul, _) => operand(0)? * operand(1)?,
        (Opcode::FDiv, _) => operand(0)? / operand(1)?,
        (Opcode::FRem, _) => operand(0)? % operand(1)?,
        (Opcode::FNeg, _) => -operand(0)?,
        (Opcode::FPExt | Opcode::FPTrunc, _) => operand(0)?,
        (Opcode::SIToFP | Opcode::UIToFP, _) => {
            let int = Int::of(module, operands[0])?;
            // An integer can have more digits than a `double`, so it is rounded only once.
            match (opcode, ty) {
                (Opcode::SIToFP, Type::FLOAT) => (int.signed() as f32).into(),
                (Opcode::SIToFP, _) => int.signed() as f64,
                (_, Type::FLOAT) => (int.unsigned() as f32).into(),
                _ => int.unsigned() as f64,
            }
        }
        (Opcode::FPToSI | Opcode::FPToUI, _) => {
            let bits = module.types.int_bits(ty).filter(|&it| it <= 64)?;
            let number = operand(0)?.trunc();
            let int = Int::new(bits, number as i128 as u128);
            let back = match opcode {
                Opcode::FPToSI => int.signed() as f64,
                _ => int.unsigned() as f64,
            };
            return (back == number).then(|| int.value(module));
        }
        (Opcode::FCmp, Detail::Compare(predicate)) => {
            // A predicate's number has one bit for each outcome that it accepts.
            let outcome = match operand(0)?.partial_cmp(&operand(1)?) {
                Some(Ordering::Equal) => 1,
                Some(Ordering::Greater) => 2,
                Some(Ordering::Less) => 4,
                None => 8,
            };
            return Some(Value::from_bool(predicate as u8 & outcome != 0));
        }
        _ => return None,
    };
    constant(module, ty, result)
}

/// Only those whose result is the same in every library.
pub(super) fn intrinsic(
    module: &Module,
    intrinsic: Intrinsic,
    ty: Type,
    arguments: &[Value],
) -> Option<Value> {
    let first = number(module, *arguments.first()?)?;
    let result = match intrinsic {
        Intrinsic::Sqrt => first.sqrt(),
        Intrinsic::Fabs => first.abs(),
        Intrinsic::Floor => first.floor(),
        Intrinsic::Ceil => first.ceil(),
        Intrinsic::Trunc => first.trunc(),
        Intrinsic::Round => first.round(),
        Intrinsic::Roundeven => first.round_ties_even(),
        _ => return None,
    };
    constant(module, ty, result)
}
