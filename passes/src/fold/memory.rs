//! Constant addresses, and reads of constants as they lie in memory.

use std::sync::Arc;

use sheaf_core::ir::{
    Constant, Detail, Expression, Flags, Global, Module, Opcode, Type, TypeData, Value,
};

use super::Int;

/// The most bytes that a read puts together from the members of a constant.
const MAX_READ: usize = 32;

/// A constant pointer as a global and an offset, or as no global and an absolute address.
pub fn constant_address(module: &Module, value: Value) -> Option<(Option<Global>, i64)> {
    if let Some(global) = value.as_global() {
        return Some((Some(global), 0));
    }
    match module.interned(value)? {
        Constant::Zero(ty) if module.types.is_pointer(*ty) => Some((None, 0)),
        Constant::Expression(it) if it.ty == Type::PTR => match (it.opcode, it.detail) {
            (Opcode::GetElementPtr, Detail::Element(element)) => {
                let (global, start) = constant_address(module, it.operands[0])?;
                let offset = offset(module, element, &it.operands[1..])?;
                Some((global, start.wrapping_add(offset)))
            }
            (Opcode::IntToPtr, _) => Some((None, module.as_unsigned(it.operands[0])? as i64)),
            _ => None,
        },
        _ => None,
    }
}

/// The bytes that a `getelementptr` with constant indices adds.
pub fn offset(module: &Module, mut ty: Type, indices: &[Value]) -> Option<i64> {
    let Some((&first, rest)) = indices.split_first() else {
        return Some(0);
    };
    let mut offset = module
        .types
        .size(ty)
        .wrapping_mul(module.as_int(first)? as u64);
    for &index in rest {
        let index = module.as_int(index)? as u64;
        offset = offset.wrapping_add(module.types.member_offset(ty, index));
        ty = module.types.member(ty, index)?;
    }
    Some(offset as i64)
}

/// The one canonical constant for `bytes` past the constant pointer `base`.
pub fn offset_address(module: &Module, base: Value, bytes: i64) -> Option<Value> {
    let (global, start) = constant_address(module, base)?;
    let offset = start.wrapping_add(bytes);
    match global {
        // An offset from null may stand for any object, which a number would not.
        None if offset != 0 && start == 0 => None,
        None => Some(absolute_address(module, offset)),
        Some(global) if offset == 0 => Some(global.into()),
        Some(global) if module.globals[global].thread_local.is_some() => None,
        Some(global) => Some(address_expression(
            module,
            Opcode::GetElementPtr,
            Detail::Element(Type::I8),
            &[global.into(), module.int(Type::I64, offset)],
        )),
    }
}

pub(super) fn absolute_address(module: &Module, address: i64) -> Value {
    if address == 0 {
        return module.zero(Type::PTR);
    }
    let operands = [module.int(Type::I64, address)];
    address_expression(module, Opcode::IntToPtr, Detail::None, &operands)
}

fn address_expression(module: &Module, opcode: Opcode, detail: Detail, parts: &[Value]) -> Value {
    module.intern(Constant::Expression(Arc::new(Expression {
        opcode,
        ty: Type::PTR,
        detail,
        flags: Flags::empty(),
        operands: parts.into(),
        in_range: None,
    })))
}

/// What a load gives from `offset` bytes into a global, if that never changes.
pub fn load_from_global(module: &Module, global: Global, offset: i64, ty: Type) -> Option<Value> {
    let info = &module.globals[global];
    let variable = info.as_variable()?;
    if !variable.is_constant || variable.externally_initialized || info.linkage.is_interposable() {
        return None;
    }
    load(module, variable.initializer?, offset.try_into().ok()?, ty)
}

/// What a load gives from `offset` bytes into the constant `whole`.
pub fn load(module: &Module, mut whole: Value, mut offset: u64, ty: Type) -> Option<Value> {
    let types = &module.types;
    let size = types.store_size(ty);
    loop {
        let whole_type = module.constant_type(whole);
        if offset.checked_add(size)? > types.store_size(whole_type) {
            return None;
        } else if whole_type == ty {
            return Some(whole);
        } else if module.is_undefined(whole) {
            return Some(module.undef(ty));
        } else if module.is_zero(whole) {
            return Some(module.zero(ty));
        }
        let inner = member_at(module, whole_type, offset).filter(|&(index, start)| {
            let member = types.member(whole_type, index).expect("a member");
            offset - start + size <= types.store_size(member)
        });
        let Some((index, start)) = inner else { break };
        whole = module.constant_member(whole, index)?;
        offset -= start;
    }
    let mut buffer = [0; MAX_READ];
    let bytes = buffer.get_mut(..size as usize)?;
    read_bytes(module, whole, offset, bytes)?;
    from_bytes(module, bytes, ty)
}

/// A `bitcast`.
pub(super) fn reinterpret(module: &Module, value: Value, ty: Type) -> Option<Value> {
    let is_whole_bytes = module.types.bits(ty)? % 8 == 0;
    load(module, value, 0, ty).filter(|_| is_whole_bytes)
}

/// The index and the start of the last member that starts at or before `offset`.
fn member_at(module: &Module, ty: Type, offset: u64) -> Option<(u64, u64)> {
    let types = &module.types;
    let index = match &types[ty] {
        TypeData::Struct { fields, .. } => {
            let (mut low, mut high) = (0, fields.len() as u64);
            while low < high {
                let middle = low.midpoint(high);
                match types.member_offset(ty, middle) <= offset {
                    true => low = middle + 1,
                    false => high = middle,
                }
            }
            low.checked_sub(1)?
        }
        TypeData::Array { element, .. } => offset.checked_div(types.size(*element))?,
        TypeData::Vector { element, .. } if is_dense(module, *element) => {
            offset / types.size(*element)
        }
        _ => return None,
    };
    (index < types.member_count(ty)?).then(|| (index, types.member_offset(ty, index)))
}

fn is_dense(module: &Module, ty: Type) -> bool {
    module.types.bits(ty) == Some(8 * module.types.size(ty))
}

/// Fills `out`, which is zero, from `offset` on. Padding and `undef` stay zero.
fn read_bytes(module: &Module, value: Value, offset: u64, out: &mut [u8]) -> Option<()> {
    let mut copy = |bytes: &[u8]| {
        let rest = bytes.iter().skip(offset as usize);
        out.iter_mut().zip(rest).for_each(|(to, from)| *to = *from);
        Some(())
    };
    match module.interned(value) {
        Some(Constant::Zero(_) | Constant::Undef(_) | Constant::Poison(_)) => Some(()),
        Some(Constant::Data { bytes, .. }) => copy(bytes),
        Some(Constant::Float { bits, .. }) => copy(&bits.to_le_bytes()),
        Some(Constant::Aggregate { ty, members }) => {
            let (first, _) = member_at(module, *ty, offset)?;
            for (index, &member) in (first..).zip(&members[first as usize..]) {
                let start = module.types.member_offset(*ty, index);
                match out.get_mut(start.saturating_sub(offset) as usize..) {
                    None | Some([]) => break,
                    Some(out) => read_bytes(module, member, offset.saturating_sub(start), out)?,
                }
            }
            Some(())
        }
        _ => copy(&Int::of(module, value)?.unsigned().to_le_bytes()),
    }
}

fn from_bytes(module: &Module, bytes: &[u8], ty: Type) -> Option<Value> {
    if let Some((element, _)) = module.types.as_vector(ty) {
        is_dense(module, element).then_some(())?;
        let lanes = bytes.chunks(module.types.size(element) as usize);
        let lanes: Option<Vec<_>> = lanes.map(|it| from_bytes(module, it, element)).collect();
        return Some(module.aggregate(ty, &lanes?));
    }
    let mut word = [0; 16];
    word.get_mut(..bytes.len())?.copy_from_slice(bytes);
    let bits = u128::from_le_bytes(word);
    match module.types.int_bits(ty) {
        Some(width) => Some(Int::new(width, bits).value(module)),
        None if ty.is_float() => Some(module.float(ty, bits)),
        None => (ty == Type::PTR).then(|| absolute_address(module, bits as i64)),
    }
}
