//! Selection beyond plain scalars: vectors, the x87 unit, lists of words, and x86's own intrinsics.

mod arithmetic;
mod compare;
mod intrinsic_table;
mod intrinsics;
mod lanes;
mod shift;
mod shuffle;
mod simd;
mod words;
mod x87;

use sheaf_core::Result;
use sheaf_core::ir::{Inst, Intrinsic, Opcode, Type, Value};

use self::simd::Simd;
use super::Selector;
use crate::constants;
use crate::legalize::Primitive;
use crate::machine::{Bank, VReg};
use crate::x64::instruction::Condition;
use crate::x64::table::Op;

/// Gives the result, unless there is none or it is a tuple.
pub fn instruction(selector: &mut Selector, inst: Inst) -> Result<Option<VReg>> {
    use Intrinsic::{LongJump, Other, SetJump, UnwindInit};
    let (module, body) = (selector.module, selector.body);
    let (opcode, ty, operands) = (body.opcode(inst), body.ty(inst), body.operands(inst));
    let result = match (opcode, module.intrinsic(body, inst)) {
        (Opcode::Primitive, _) => return Ok(primitive(selector, inst)),
        (_, Some(Other | UnwindInit | SetJump | LongJump)) => {
            return intrinsics::select(selector, inst);
        }
        (_, Some(Intrinsic::GetRounding)) => Some(selector.rounding_mode()),
        (_, Some(Intrinsic::ReadCycleCounter)) => Some(selector.read_counter(Op::Rdtsc, None)[0]),
        (Opcode::BitCast, _) => Some(bitcast(selector, operands[0], ty)),
        (Opcode::Load, _) => {
            let (address, bytes) = (selector.address(operands[0]), selector.class(ty).1);
            Some(match ty {
                Type::FP80 => selector.load_ten_bytes(address),
                _ => selector.load(Bank::Vector, bytes, address),
            })
        }
        (Opcode::Store, _) => {
            store(selector, operands[0], operands[1]);
            return Ok(None);
        }
        _ if ty == Type::FP80 || selector.type_of(operands[0]) == Type::FP80 => {
            selector.x87_instruction(inst)
        }
        (Opcode::FPExt | Opcode::FPTrunc, _) => {
            let op = if opcode == Opcode::FPExt {
                Op::Vcvtph2ps
            } else {
                Op::Vcvtps2ph
            };
            let source = selector.register(operands[0]);
            // The immediate asks for the current rounding mode.
            Some(selector.unary(op.of(16).with(4), source))
        }
        (Opcode::ExtractElement, _) => {
            Some(Simd::new(selector, 16).extract(operands[0], operands[1]))
        }
        _ if module.types.as_vector(ty).is_some() => Simd::for_type(selector, ty).instruction(inst),
        _ => None,
    };
    result.map(Some).ok_or_else(|| {
        match opcode
            .is_call()
            .then(|| module.direct_callee(body, inst))
            .flatten()
        {
            Some(callee) => {
                selector.unsupported(format_args!("a call to {}", module.display_global(callee)))
            }
            None => selector.unsupported(format_args!("`{}` on this type", opcode.keyword())),
        }
    })
}

fn primitive(selector: &mut Selector, inst: Inst) -> Option<VReg> {
    let (which, operands) = Primitive::of(selector.body, inst).expect("a primitive");
    let ty = selector.body.ty(inst);
    let parts = match which {
        Primitive::AddWords => selector.add_words(false, operands),
        Primitive::SubWords => selector.add_words(true, operands),
        Primitive::MulUnsigned => selector.full_product(Op::MulWide, operands),
        Primitive::MulSigned => selector.full_product(Op::ImulWide, operands),
        Primitive::CompareWords => {
            let condition = selector.compare_words(inst, operands);
            return Some(selector.set(condition));
        }
        Primitive::RoundToInt => return Some(selector.round_to_integer(operands[0])),
        Primitive::Signs => {
            return Some(
                Simd::for_type(selector, selector.type_of(operands[0])).signs(operands[0]),
            );
        }
        _ => return Some(Simd::for_type(selector, ty).primitive(inst, which, operands)),
    };
    selector.define_parts(inst, &parts);
    None
}

fn bitcast(selector: &mut Selector, value: Value, ty: Type) -> VReg {
    let source = selector.register(value);
    match (selector.bank(source), selector.class(ty).0) {
        (Bank::General, Bank::Vector) => selector.unary(Op::MovdToVector.of(4), source),
        (Bank::Vector, Bank::General) => selector.unary(Op::MovdFromVector.of(4), source),
        _ => source,
    }
}

fn store(selector: &mut Selector, value: Value, pointer: Value) {
    let address = selector.address(pointer);
    if selector.type_of(value) == Type::FP80 {
        return selector.store_ten_bytes(value, address);
    }
    let (bytes, source) = (selector.size_of(value), selector.register(value));
    selector.store(bytes, address, source);
}

/// A constant that is neither zero nor undefined.
pub fn constant(selector: &mut Selector, value: Value) -> VReg {
    match constant_bytes(selector, value) {
        Some(bytes) => Simd::new(selector, bytes.len() as u8).constant_of(&bytes),
        None => selector.refuse("a constant that depends on an address"),
    }
}

/// The bytes of a constant, to fill a register.
fn constant_bytes(selector: &Selector, value: Value) -> Option<Vec<u8>> {
    value.as_interned()?;
    let mut bytes = constants::encode(selector.module, value)
        .ok()
        .filter(|it| it.references.is_empty())?
        .bytes;
    bytes.resize(selector.size_of(value).max(16).into(), 0);
    Some(bytes)
}

/// Sets the flags for an `fcmp` of `x86_fp80`s or a comparison of words.
pub fn condition(selector: &mut Selector, compare: Inst) -> Condition {
    match Primitive::of(selector.body, compare) {
        Some((_, operands)) => selector.compare_words(compare, operands),
        None => selector.compare_x87(compare),
    }
}
