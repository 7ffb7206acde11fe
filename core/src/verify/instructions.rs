//! The types of one instruction's operands and result.

use super::rules::{self, Rule, require};
use crate::ir::{
    Access, Body, Detail, Flags, Inst, Module, Opcode, RmwOperation, Type, Value, ValueKind,
};
use crate::text::type_name;

/// Calls have rules of their own.
#[inline(always)]
pub fn check_types(module: &Module, body: &Body, inst: Inst) -> Rule {
    match is_plainly_sound(module, body, inst) {
        true => Ok(()),
        false => check_any(module, body, inst),
    }
}

/// Passes the commonest forms, which are most of any program, with a few compares. The rules
/// themselves are in `check_any`, which a debug build holds this to.
#[inline(always)]
fn is_plainly_sound(module: &Module, body: &Body, inst: Inst) -> bool {
    use Opcode::*;
    let ty = body.ty(inst);
    let type_of = |value: Value| match value.kind() {
        ValueKind::Inst(inst) => body.ty(inst),
        ValueKind::SmallInt(ty, _) => ty,
        _ => module.constant_type(value),
    };
    let is_int = |ty: Type| ty <= Type::I64;
    let is_pointer = |ty| matches!(ty, Type::PTR | Type::PTR1);
    let is_block = |value: Value| value.as_block().is_some();
    let is_sound = match (body.opcode(inst), body.operands(inst), body.detail(inst)) {
        (Load, &[address], Detail::Access(access)) => {
            !access.is_atomic() && ty.is_common_scalar() && is_pointer(type_of(address))
        }
        (Store, &[value, address], Detail::Access(access)) => {
            !access.is_atomic()
                && ty == Type::VOID
                && type_of(value).is_common_scalar()
                && is_pointer(type_of(address))
        }
        (GetElementPtr, &[base, index], Detail::Element(element)) => {
            element.is_common_scalar()
                && is_pointer(ty)
                && type_of(base) == ty
                && is_int(type_of(index))
        }
        (Jump, &[target], _) => ty == Type::VOID && is_block(target),
        (Branch, &[condition, first, second], _) => {
            ty == Type::VOID
                && type_of(condition) == Type::I1
                && is_block(first)
                && is_block(second)
        }
        (ICmp, &[left, right], Detail::Compare(predicate)) => {
            let compared = type_of(left);
            ty == Type::I1
                && !predicate.is_float()
                && compared <= Type::PTR1
                && compared == type_of(right)
        }
        (Add | Sub | Mul | Shl | LShr | AShr | And | Or | Xor, &[left, right], _) => {
            is_int(ty) && type_of(left) == ty && type_of(right) == ty
        }
        (Call, [_, ..], Detail::Call(_)) => true,
        _ => false,
    };
    debug_assert!(!is_sound || check_any(module, body, inst).is_ok());
    is_sound
}

#[inline(never)]
fn check_any(module: &Module, body: &Body, inst: Inst) -> Rule {
    let (opcode, ty, operands) = (body.opcode(inst), body.ty(inst), body.operands(inst));
    let types = &module.types;
    let type_of = |value| module.type_of(body, value);
    let name = |ty| type_name(module, ty);
    let is_block = |value: &Value| value.as_block().is_some();
    let address = |value| {
        let ty = type_of(value);
        require!(
            types.is_pointer(ty),
            "an address cannot be a `{}`",
            name(ty)
        );
        Ok(())
    };
    let result = match (opcode, operands, body.detail(inst)) {
        (Opcode::Load, &[pointer], Detail::Access(access)) => {
            address(pointer)?;
            check_access(module, opcode, access, ty)?;
            ty
        }
        (Opcode::Store, &[value, pointer], Detail::Access(access)) => {
            address(pointer)?;
            check_access(module, opcode, access, type_of(value))?;
            Type::VOID
        }
        (Opcode::Jump, [target], _) if is_block(target) => Type::VOID,
        (Opcode::Branch, [condition, first, second], _) if is_block(first) && is_block(second) => {
            let ty = type_of(*condition);
            require!(
                ty == Type::I1,
                "a condition must be an `i1`, not a `{}`",
                name(ty)
            );
            Type::VOID
        }
        (Opcode::Call | Opcode::Invoke | Opcode::CallBranch, [_, ..], Detail::Call(_)) => ty,
        (Opcode::Phi, _, _) if operands.len() % 2 == 0 => {
            let is_value = !matches!(ty, Type::TOKEN | Type::LABEL | Type::METADATA);
            require!(is_value, "a `phi` cannot be a `{}`", name(ty));
            for [value, block] in operands.as_chunks().0 {
                let found = type_of(*value);
                require!(
                    found == ty,
                    "a `{}` phi cannot take a `{}`",
                    name(ty),
                    name(found)
                );
                require!(
                    is_block(block),
                    "each value of a `phi` must come with a block"
                );
            }
            check_fast_math(module, body, inst)?;
            ty
        }
        (Opcode::Return, [] | [_], _) => {
            let result = types
                .signature(module.globals[body.function()].value_type)
                .result;
            let found = operands.first().map_or(Type::VOID, |&value| type_of(value));
            require!(
                found == result,
                "this returns `{}`, not `{}`",
                name(found),
                name(result)
            );
            Type::VOID
        }
        (_, _, detail) if opcode.is_pure() || opcode.is_binary() => {
            if opcode == Opcode::Select {
                check_fast_math(module, body, inst)?;
            }
            rules::result_type(module, opcode, detail, Some(ty), operands, type_of)?
        }
        _ => check_rare(module, body, inst)?,
    };
    require!(
        ty == result,
        "this `{}` gives a `{}`, not a `{}`",
        opcode.keyword(),
        name(result),
        name(ty)
    );
    Ok(())
}

#[inline(never)]
fn check_rare(module: &Module, body: &Body, inst: Inst) -> Rule<Type> {
    let (opcode, ty, operands) = (body.opcode(inst), body.ty(inst), body.operands(inst));
    let (types, keyword) = (&module.types, opcode.keyword());
    let type_of = |value| module.type_of(body, value);
    let name = |ty| type_name(module, ty);
    let is_block = |value: &Value| value.as_block().is_some();
    let is_value = rules::is_first_class(module, ty) && !matches!(ty, Type::LABEL | Type::METADATA);
    if matches!(
        opcode,
        Opcode::CmpXchg | Opcode::AtomicRmw | Opcode::VaArg | Opcode::IndirectBranch
    ) {
        let first = operands.first().map_or(Type::VOID, |&it| type_of(it));
        require!(
            types.is_pointer(first),
            "`{keyword}` needs a pointer, not a `{}`",
            name(first)
        );
    }
    Ok(match (opcode, operands, body.detail(inst)) {
        (Opcode::Alloca, &[count], Detail::Alloca { ty: element, .. }) => {
            let is_sized = types.layout(element).is_some();
            require!(
                is_sized,
                "`{}` has no size, so it cannot be allocated",
                name(element)
            );
            require!(types.is_int(type_of(count)), "a count must be an integer");
            require!(types.is_pointer(ty), "an `alloca` gives a pointer");
            if body.flags(inst).contains(Flags::SWIFTERROR) {
                let is_one_pointer = types.is_pointer(element) && module.as_int(count) == Some(1);
                require!(is_one_pointer, "a `swifterror` slot holds one pointer");
            }
            ty
        }
        (Opcode::Switch, [value, default, cases @ ..], _)
            if is_block(default) && cases.len() % 2 == 0 =>
        {
            check_switch(module, type_of(*value), cases.as_chunks().0)?;
            Type::VOID
        }
        (Opcode::CmpXchg, &[_, expected, new], Detail::Access(access)) => {
            let ty = type_of(expected);
            require!(
                ty == type_of(new),
                "the two values of a `cmpxchg` must have one type"
            );
            let is_suited = types.is_int(ty) || types.is_pointer(ty);
            require!(is_suited, "`cmpxchg` does not take a `{}`", name(ty));
            check_access(module, opcode, access, ty)?;
            types.tuple(&[ty, Type::I1])
        }
        (Opcode::AtomicRmw, &[_, value], Detail::Access(access)) => {
            use RmwOperation::*;
            let ty = type_of(value);
            let is_suited = match access.operation {
                Exchange => types.is_int(ty) || types.is_pointer(ty) || ty.is_float(),
                FAdd | FSub | FMax | FMin | FMaximum | FMinimum => types.scalar_of(ty).is_float(),
                _ => types.is_int(ty),
            };
            let operation = access.operation.keyword();
            require!(
                is_suited,
                "`atomicrmw {operation}` does not take a `{}`",
                name(ty)
            );
            check_access(module, opcode, access, ty)?;
            ty
        }
        (Opcode::Fence, [], Detail::Access(access)) => {
            rules::check_orderings(opcode, access)?;
            Type::VOID
        }
        (Opcode::VaArg, [_], _) if is_value => ty,
        (Opcode::LandingPad, clauses, _) if is_value => {
            require!(
                !clauses.is_empty() || body.flags(inst).contains(Flags::CLEANUP),
                "a `landingpad` needs a clause or `cleanup`"
            );
            for &clause in clauses {
                let ty = type_of(clause);
                let is_filter = matches!(types[ty], crate::ir::TypeData::Array { .. });
                require!(
                    clause.is_constant() && (is_filter || types.is_pointer(ty)),
                    "a clause must be a constant pointer, or a constant array for a filter"
                );
            }
            ty
        }
        (Opcode::IndirectBranch, [_, targets @ ..], _) if targets.iter().all(is_block) => {
            Type::VOID
        }
        (Opcode::Resume, [exception], _) if !is_block(exception) => Type::VOID,
        (Opcode::Unreachable, [], _) => Type::VOID,
        _ => return Err(format!("this `{keyword}` has the wrong operands or type")),
    })
}

fn check_switch(module: &Module, ty: Type, cases: &[[Value; 2]]) -> Rule {
    let name = |ty| type_name(module, ty);
    require!(
        module.types.is_int(ty),
        "a `switch` needs an integer, not a `{}`",
        name(ty)
    );
    let mut seen = rustc_hash::FxHashSet::with_capacity_and_hasher(cases.len(), Default::default());
    for &[case, target] in cases {
        let is_number = module.as_int(case).is_some()
            || matches!(
                module.interned(case),
                Some(crate::ir::Constant::WideInt { .. })
            );
        require!(
            is_number && module.constant_type(case) == ty && target.as_block().is_some(),
            "each case must be a number of type `{}`, with a block",
            name(ty)
        );
        require!(seen.insert(case), "a `switch` has the same case twice");
    }
    Ok(())
}

fn check_access(module: &Module, opcode: Opcode, access: Access, ty: Type) -> Rule {
    let name = || type_name(module, ty);
    let keyword = opcode.keyword();
    let is_sized = module.types.layout(ty).is_some();
    require!(
        is_sized,
        "`{keyword}` cannot move a `{}`, which has no size",
        name()
    );
    rules::check_orderings(opcode, access)?;
    if access.is_atomic() {
        let bits = module.types.bits(ty).unwrap_or(0);
        require!(
            bits >= 8 && bits.is_power_of_two(),
            "an atomic `{keyword}` needs a scalar or vector of 1, 2, 4... bytes, not a `{}`",
            name()
        );
    }
    Ok(())
}

/// Fast-math flags on a phi, select or call need a result that is made of floating-point values.
#[inline(always)]
pub fn check_fast_math(module: &Module, body: &Body, inst: Inst) -> Rule {
    if body.flags(inst).intersects(Flags::FAST) {
        let ty = body.ty(inst);
        require!(
            is_made_of_floats(module, ty),
            "fast-math flags do not suit a `{}`",
            type_name(module, ty)
        );
    }
    Ok(())
}

/// A floating-point type, or vectors, arrays or a uniform literal struct of one.
pub fn is_made_of_floats(module: &Module, ty: Type) -> bool {
    use crate::ir::TypeData::*;
    match &module.types[ty] {
        Array { element, .. } | Vector { element, .. } => is_made_of_floats(module, *element),
        Struct {
            name: None, fields, ..
        } => fields.first().is_some_and(|&first| {
            fields.iter().all(|&it| it == first) && is_made_of_floats(module, first)
        }),
        _ => ty.is_float(),
    }
}
