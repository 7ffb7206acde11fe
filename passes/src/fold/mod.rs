//! Constant folding: the value of an operation whose operands are all constants.
//!
//! Flags are ignored, which is sound: where one is broken the result is poison, and may be anything.
//! An `undef` operand counts as zero.

mod float;
mod int;
mod memory;

pub use int::Int;
pub use memory::{constant_address, load, load_from_global, offset, offset_address};
use sheaf_core::ir::{
    Body, Constant, Detail, Global, Inst, Intrinsic, Linkage, Module, Opcode, OpcodeTraits,
    Predicate, Type, Value,
};
use smallvec::SmallVec;

/// Longer vectors and aggregates are not taken apart.
const MAX_MEMBERS: u64 = 64;

/// The value of `inst` if its operands were the constants `operands`.
pub fn instruction(module: &Module, body: &Body, inst: Inst, operands: &[Value]) -> Option<Value> {
    let ty = body.ty(inst);
    match body.opcode(inst) {
        Opcode::Call => {
            let arguments = &operands[1..][..body.arguments(inst).len()];
            intrinsic(module, module.intrinsic(body, inst)?, ty, arguments)
        }
        opcode => operation(module, opcode, ty, body.detail(inst), operands),
    }
}

/// The value of any operation but a call.
pub fn operation(
    module: &Module,
    opcode: Opcode,
    ty: Type,
    detail: Detail,
    operands: &[Value],
) -> Option<Value> {
    let member = |whole, index| module.constant_member(whole, module.as_unsigned(index)?);
    match (opcode, operands) {
        _ if !opcode.is(OpcodeTraits::PURE | OpcodeTraits::MAY_TRAP) => None,
        (Opcode::Select, &[Value::TRUE, value, _] | &[Value::FALSE, _, value]) => Some(value),
        (Opcode::Freeze, &[value]) if module.is_undefined(value) => Some(module.zero(ty)),
        (Opcode::Freeze, &[value]) => Int::of(module, value).map(|_| value),
        (Opcode::ExtractValue | Opcode::ExtractElement, [whole, indices @ ..]) => {
            indices.iter().try_fold(*whole, |at, &it| member(at, it))
        }
        (Opcode::InsertValue | Opcode::InsertElement, &[whole, new, index]) => {
            let index = module.as_unsigned(index)?;
            build(module, ty, |at| {
                let old = || module.constant_member(whole, at);
                if at == index { Some(new) } else { old() }
            })
        }
        (Opcode::GetElementPtr, [base, indices @ ..]) if ty == Type::PTR => {
            let Detail::Element(element) = detail else {
                return None;
            };
            offset_address(module, *base, memory::offset(module, element, indices)?)
        }
        (Opcode::BitCast, &[value]) => memory::reinterpret(module, value, ty),
        (Opcode::InsertValue | Opcode::GetElementPtr | Opcode::ShuffleVector, _) => None,
        _ => match module.types.as_vector(ty) {
            Some((element, _)) => build(module, ty, |lane| {
                let lanes = operands.iter().map(|&it| module.constant_member(it, lane));
                let lanes = lanes.collect::<Option<SmallVec<Value, 3>>>()?;
                operation(module, opcode, element, detail, &lanes)
            }),
            None => scalar(module, opcode, ty, detail, operands),
        },
    }
}

fn build(module: &Module, ty: Type, member: impl Fn(u64) -> Option<Value>) -> Option<Value> {
    let count = module
        .types
        .member_count(ty)
        .filter(|&it| it <= MAX_MEMBERS)?;
    let members: Option<Vec<Value>> = (0..count).map(member).collect();
    Some(module.aggregate(ty, &members?))
}

fn scalar(
    module: &Module,
    opcode: Opcode,
    ty: Type,
    detail: Detail,
    operands: &[Value],
) -> Option<Value> {
    let int = |value| Int::of(module, value);
    match (opcode, detail, operands) {
        (Opcode::ICmp, Detail::Compare(predicate), &[left, right]) => {
            compare(module, predicate, left, right).map(Value::from_bool)
        }
        (_, _, &[left, right]) if opcode.is(OpcodeTraits::INT_BINARY) => {
            let result = int(left)?.binary(opcode, int(right)?);
            Some(result.map_or_else(|| module.poison(ty), |it| it.value(module)))
        }
        (Opcode::Trunc | Opcode::ZExt | Opcode::SExt, _, &[value]) => {
            let (value, bits) = (
                int(value)?,
                module.types.int_bits(ty).filter(|&it| it <= 128)?,
            );
            let wide = match opcode {
                Opcode::SExt => value.signed() as u128,
                _ => value.unsigned(),
            };
            Some(Int::new(bits, wide).value(module))
        }
        (Opcode::IntToPtr, _, &[value]) if ty == Type::PTR => Some(memory::absolute_address(
            module,
            int(value)?.unsigned() as i64,
        )),
        (Opcode::PtrToInt, _, &[value]) if ty.machine_int_bits().is_some() => {
            let (None, address) = constant_address(module, value)? else {
                return None;
            };
            Some(module.int(ty, address))
        }
        _ => float::operation(module, opcode, ty, detail, operands),
    }
}

/// The outcome of an `icmp` of two scalar constants.
pub fn compare(module: &Module, predicate: Predicate, left: Value, right: Value) -> Option<bool> {
    if let (Some(left), Some(right)) = (Int::of(module, left), Int::of(module, right)) {
        return Some(left.compare(predicate, right));
    }
    let (left, right) = (
        constant_address(module, left)?,
        constant_address(module, right)?,
    );
    let are_distinct = match (left, right) {
        ((None, left), (None, right)) => {
            let [left, right] = [left, right].map(|it| Int::new(64, it as u128));
            return Some(left.compare(predicate, right));
        }
        _ if !predicate.is_equality() => return None,
        _ if left.0 == right.0 => left.1 != right.1,
        ((Some(global), 0), (None, 0)) | ((None, 0), (Some(global), 0)) => {
            is_present(module, global).then_some(true)?
        }
        _ => return None,
    };
    Some(are_distinct == (predicate == Predicate::Ne))
}

/// Whether the global's address is surely not null.
pub fn is_present(module: &Module, global: Global) -> bool {
    let info = &module.globals[global];
    info.linkage != Linkage::ExternWeak
        && info.pointer_type == Type::PTR
        && info
            .attachments
            .iter()
            .all(|it| &module.names[it.kind] != b"absolute_symbol")
        && (info.as_function().is_some() || info.as_variable().is_some())
}

/// The value of a call to an intrinsic.
pub fn intrinsic(
    module: &Module,
    intrinsic: Intrinsic,
    ty: Type,
    arguments: &[Value],
) -> Option<Value> {
    if ty.is_float() {
        return float::intrinsic(module, intrinsic, ty, arguments);
    }
    let numbers = arguments.iter().map(|&it| Int::of(module, it));
    let numbers = numbers.collect::<Option<SmallVec<Int, 3>>>()?;
    if let (Some((opcode, is_signed)), &[left, right]) = (checked(intrinsic), &numbers[..]) {
        let (result, overflows) = left.overflowing(opcode, is_signed, right);
        return Some(module.aggregate(ty, &[result.value(module), Value::from_bool(overflows)]));
    }
    let bits = module.types.int_bits(ty).filter(|&it| it <= 128)?;
    Some(Int::new(bits, int::intrinsic(intrinsic, &numbers)?).value(module))
}

/// The operation of an intrinsic that reports overflow, and whether it is signed.
pub fn checked(intrinsic: Intrinsic) -> Option<(Opcode, bool)> {
    Some(match intrinsic {
        Intrinsic::SAddOverflow => (Opcode::Add, true),
        Intrinsic::UAddOverflow => (Opcode::Add, false),
        Intrinsic::SSubOverflow => (Opcode::Sub, true),
        Intrinsic::USubOverflow => (Opcode::Sub, false),
        Intrinsic::SMulOverflow => (Opcode::Mul, true),
        Intrinsic::UMulOverflow => (Opcode::Mul, false),
        _ => return None,
    })
}

/// Whether the value is `poison`, as opposed to `undef` or anything else.
pub fn is_poison(module: &Module, value: Value) -> bool {
    matches!(module.interned(value), Some(Constant::Poison(_)))
}
