//! The rules of types that need no body: for the verifier, and for readers as they build types
//! and constants. Each gives its fault as a message, and the caller knows the place.

use crate::ir::{Access, Detail, Module, Opcode, OpcodeTraits, Ordering, Type, TypeData, Value};
use crate::limits;
use crate::text::type_name;

pub type Rule<T = ()> = Result<T, String>;

/// Returns a formatted fault unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::verify::rules::fault(format_args!($($message)+)));
        }
    };
}
pub(super) use require;

#[cold]
pub(super) fn fault(message: std::fmt::Arguments) -> String {
    message.to_string()
}

/// Whether an instruction or a constant can have this type.
#[inline]
pub fn is_first_class(module: &Module, ty: Type) -> bool {
    ty.is_common_scalar()
        || !matches!(
            module.types[ty],
            TypeData::Void | TypeData::Function(_) | TypeData::Opaque(_)
        )
}

/// Whether the parts of a new type may stand where they do.
pub fn check_type(module: &Module, data: &TypeData) -> Rule {
    let types = &module.types;
    let is_value = |ty| ty != Type::VOID && ty != Type::LABEL && types.as_function(ty).is_none();
    let is_member = |ty| is_value(ty) && ty != Type::METADATA && ty != Type::TOKEN;
    let each = |parts: &[Type], is_valid: &dyn Fn(Type) -> bool, role: &str| {
        let invalid = parts.iter().find(|&&ty| !is_valid(ty));
        invalid.map_or(Ok(()), |&ty| {
            Err(format!("{role} cannot be a `{}`", type_name(module, ty)))
        })
    };
    match data {
        TypeData::Array { element, .. } => each(
            &[*element],
            &|ty| is_member(ty) && ty != Type::AMX,
            "an array's element",
        ),
        TypeData::Struct { fields, .. } => each(fields, &is_member, "a field"),
        TypeData::Vector { element, len, .. } => {
            let longest = limits::VECTOR_LENGTH;
            require!(
                (1..=longest).contains(len),
                "a vector has from 1 to {longest} elements"
            );
            let is_scalar = |ty: Type| types.is_int(ty) || types.is_pointer(ty) || ty.is_float();
            each(&[*element], &is_scalar, "a vector's element")
        }
        TypeData::Function(function) => {
            let is_result = |ty| ty == Type::VOID || is_value(ty) && ty != Type::METADATA;
            each(&[function.result], &is_result, "a function's result")?;
            let is_parameter = |ty| ty != Type::LABEL && is_first_class(module, ty);
            each(&function.parameters, &is_parameter, "a parameter")
        }
        _ => Ok(()),
    }
}

pub fn check_orderings(opcode: Opcode, access: Access) -> Rule {
    use Ordering::*;
    let forbidden: &[Ordering] = match opcode {
        Opcode::Load => &[Release, AcquireRelease],
        Opcode::Store => &[Acquire, AcquireRelease],
        Opcode::Fence => &[NotAtomic, Unordered, Monotonic],
        _ => &[NotAtomic, Unordered],
    };
    let (name, ordering) = (opcode.keyword(), access.ordering);
    require!(
        !forbidden.contains(&ordering),
        "a `{name}` cannot be `{}`",
        ordering.keyword()
    );
    require!(
        opcode != Opcode::CmpXchg
            || matches!(access.failure_ordering, Monotonic | Acquire | Sequential),
        "a `cmpxchg` cannot be `{}` when it fails",
        access.failure_ordering.keyword()
    );
    Ok(())
}

/// The length of a vector, and whether it is scalable.
#[inline]
fn shape(module: &Module, ty: Type) -> Option<(u32, bool)> {
    if ty.is_common_scalar() {
        return None;
    }
    match module.types[ty] {
        TypeData::Vector { len, scalable, .. } => Some((len, scalable)),
        _ => None,
    }
}

/// Checks an operation that could be a constant expression, and gives the type of its result.
/// Only a cast needs to be told that type, as `target`.
#[inline(always)]
pub fn result_type(
    module: &Module,
    opcode: Opcode,
    detail: Detail,
    target: Option<Type>,
    operands: &[Value],
    type_of: impl Fn(Value) -> Type,
) -> Rule<Type> {
    let types = &module.types;
    let keyword = opcode.keyword();
    let name = |ty| type_name(module, ty);
    let both = |left, right| {
        let (left, right) = (type_of(left), type_of(right));
        require!(
            left == right,
            "`{keyword}` cannot mix `{}` and `{}`",
            name(left),
            name(right)
        );
        Ok(left)
    };
    let suited = |ty, is_suited: bool| {
        require!(is_suited, "`{keyword}` does not take a `{}`", name(ty));
        Ok(ty)
    };
    match (opcode, operands, detail) {
        (Opcode::GetElementPtr, [base, indices @ ..], Detail::Element(element)) => {
            element_pointer(module, element, type_of(*base), indices, &type_of)
        }
        (Opcode::ICmp | Opcode::FCmp, &[left, right], Detail::Compare(predicate)) => {
            let ty = both(left, right)?;
            let scalar = types.scalar_of(ty);
            require!(
                predicate.is_float() == (opcode == Opcode::FCmp),
                "`{keyword}` has the wrong kind of predicate"
            );
            suited(
                ty,
                match opcode {
                    Opcode::ICmp => types.is_int(scalar) || types.is_pointer(scalar),
                    _ => scalar.is_float(),
                },
            )?;
            Ok(types.shaped_like(ty, Type::I1))
        }
        (_, &[left, right], _) if opcode.is_binary() => {
            let ty = both(left, right)?;
            suited(
                ty,
                match opcode.is(OpcodeTraits::INT_BINARY) {
                    true => types.is_int(types.scalar_of(ty)),
                    false => types.scalar_of(ty).is_float(),
                },
            )
        }
        (_, &[value], _) if opcode.is_cast() => {
            let (from, to) = (type_of(value), target.unwrap_or(Type::VOID));
            require!(
                is_valid_cast(module, opcode, from, to),
                "`{keyword}` cannot turn a `{}` into a `{}`",
                name(from),
                name(to)
            );
            Ok(to)
        }
        (Opcode::FNeg, &[value], _) => {
            suited(type_of(value), types.scalar_of(type_of(value)).is_float())
        }
        (Opcode::Freeze, &[value], _) => {
            let ty = type_of(value);
            suited(
                ty,
                !matches!(ty, Type::LABEL | Type::METADATA | Type::TOKEN),
            )
        }
        (Opcode::Select, &[condition, if_true, if_false], _) => {
            let (ty, condition) = (both(if_true, if_false)?, type_of(condition));
            require!(
                condition == Type::I1 || condition == types.shaped_like(ty, Type::I1),
                "a `{}` cannot choose between `{}` values",
                name(condition),
                name(ty)
            );
            suited(
                ty,
                !matches!(ty, Type::LABEL | Type::METADATA | Type::TOKEN),
            )
        }
        _ => member_operation(module, opcode, operands, &type_of),
    }
}

fn member_operation(
    module: &Module,
    opcode: Opcode,
    operands: &[Value],
    type_of: &dyn Fn(Value) -> Type,
) -> Rule<Type> {
    let (types, keyword) = (&module.types, opcode.keyword());
    let name = |ty| type_name(module, ty);
    let member_at = |aggregate, indices: &[Value]| {
        require!(!indices.is_empty(), "`{keyword}` needs an index");
        indices.iter().try_fold(type_of(aggregate), |ty, &index| {
            let index = module.as_unsigned(index).unwrap_or(u64::MAX);
            let is_inside = types.is_aggregate(ty) && Some(index) < types.member_count(ty);
            (types.member(ty, index).filter(|_| is_inside))
                .ok_or_else(|| format!("`{}` has no member {index}", name(ty)))
        })
    };
    let element_at = |vector, index| {
        let (vector, index) = (type_of(vector), type_of(index));
        require!(
            types.is_int(index),
            "an index cannot be a `{}`",
            name(index)
        );
        (types.as_vector(vector).map(|it| it.0))
            .ok_or_else(|| format!("`{keyword}` needs a vector, not a `{}`", name(vector)))
    };
    let insert = |whole, slot, value| {
        let ty = type_of(value);
        require!(
            ty == slot,
            "a `{}` cannot go where a `{}` belongs",
            name(ty),
            name(slot)
        );
        Ok(type_of(whole))
    };
    match (opcode, operands) {
        (Opcode::ExtractValue, [aggregate, indices @ ..]) => member_at(*aggregate, indices),
        (Opcode::InsertValue, [aggregate, member, indices @ ..]) => {
            insert(*aggregate, member_at(*aggregate, indices)?, *member)
        }
        (Opcode::ExtractElement, &[vector, index]) => element_at(vector, index),
        (Opcode::InsertElement, &[vector, element, index]) => {
            insert(vector, element_at(vector, index)?, element)
        }
        (Opcode::ShuffleVector, &[first, second, mask]) => {
            let (ty, mask_type) = (type_of(first), type_of(mask));
            let (len, scalable) = shape(module, ty).unwrap_or_default();
            require!(
                len > 0 && ty == type_of(second),
                "`{keyword}` needs two vectors of one type"
            );
            let (lanes, is_scalable) = shape(module, mask_type).unwrap_or_default();
            let is_valid = |lane| {
                module.constant_member(mask, lane).is_some_and(|it| {
                    module.is_undefined(it)
                        || module
                            .as_unsigned(it)
                            .is_some_and(|it| it < 2 * u64::from(len))
                })
            };
            require!(
                lanes > 0
                    && types.scalar_of(mask_type) == Type::I32
                    && is_scalable == scalable
                    && (0..lanes.into()).all(is_valid),
                "a mask is a constant vector of `i32`, each the number of an element"
            );
            Ok(types.shaped_like(mask_type, types.scalar_of(ty)))
        }
        _ => Err(format!(
            "`{keyword}` cannot have {} operands",
            operands.len()
        )),
    }
}

#[inline(always)]
fn element_pointer(
    module: &Module,
    element: Type,
    base: Type,
    indices: &[Value],
    type_of: &impl Fn(Value) -> Type,
) -> Rule<Type> {
    let types = &module.types;
    let name = |ty| type_name(module, ty);
    let pointer = types.scalar_of(base);
    require!(
        types.is_pointer(pointer),
        "`getelementptr` needs a pointer, not a `{}`",
        name(base)
    );
    require!(
        element.is_common_scalar() || types.layout(element).is_some(),
        "`getelementptr` cannot step over `{}`, which has no size",
        name(element)
    );
    let (mut result, mut current) = (base, element);
    for (position, &index) in indices.iter().enumerate() {
        let ty = type_of(index);
        require!(
            types.is_int(types.scalar_of(ty)),
            "an index cannot be a `{}`",
            name(ty)
        );
        if let Some(lanes) = shape(module, ty) {
            let fits = shape(module, result).is_none_or(|it| it == lanes);
            require!(
                fits,
                "the vectors in a `getelementptr` must have one length"
            );
            result = types.shaped_like(ty, pointer);
        }
        if position > 0 {
            current = step_into(module, current, index, ty)?;
        }
    }
    Ok(result)
}

fn step_into(module: &Module, ty: Type, index: Value, index_type: Type) -> Rule<Type> {
    let types = &module.types;
    match &types[ty] {
        TypeData::Array { element, .. } | TypeData::Vector { element, .. } => Ok(*element),
        TypeData::Struct { fields, .. } => {
            let scalar = match types.as_vector(index_type) {
                Some(_) => (module.constant_member(index, 0))
                    .filter(|&first| module.splat(index_type, first) == index),
                None => Some(index),
            };
            let number = scalar.filter(|_| types.scalar_of(index_type) == Type::I32);
            let field = number.and_then(|it| fields.get(module.as_unsigned(it)? as usize));
            field.copied().ok_or_else(|| {
                let (name, count) = (type_name(module, ty), fields.len());
                format!("an index into `{name}` must be an `i32` constant below {count}")
            })
        }
        _ => Err(format!(
            "`{}` has no members to index",
            type_name(module, ty)
        )),
    }
}

#[inline]
pub fn is_valid_cast(module: &Module, opcode: Opcode, from: Type, to: Type) -> bool {
    let types = &module.types;
    let (source, target) = (types.scalar_of(from), types.scalar_of(to));
    let same_shape = shape(module, from) == shape(module, to);
    let ints = || types.int_bits(source).zip(types.int_bits(target));
    let floats = || source.float_bits().zip(target.float_bits());
    let spaces = || types.address_space(source).zip(types.address_space(target));
    if opcode == Opcode::BitCast {
        if types.is_pointer(source) || types.is_pointer(target) {
            let lanes = |ty| shape(module, ty).unwrap_or((1, false));
            return source == target && lanes(from) == lanes(to);
        }
        let size = |ty| Some((types.bits(ty)?, shape(module, ty).is_some_and(|it| it.1)));
        return size(from).is_some() && size(from) == size(to);
    }
    same_shape
        && match opcode {
            Opcode::Trunc => ints().is_some_and(|(from, to)| from > to),
            Opcode::ZExt | Opcode::SExt => ints().is_some_and(|(from, to)| from < to),
            Opcode::FPTrunc => floats().is_some_and(|(from, to)| from > to),
            Opcode::FPExt => floats().is_some_and(|(from, to)| from < to),
            Opcode::FPToUI | Opcode::FPToSI => source.is_float() && types.is_int(target),
            Opcode::UIToFP | Opcode::SIToFP => types.is_int(source) && target.is_float(),
            Opcode::PtrToInt => types.is_pointer(source) && types.is_int(target),
            Opcode::PtrToAddr => {
                types.is_pointer(source)
                    && types.int_bits(target).map(u64::from) == types.bits(source)
            }
            Opcode::IntToPtr => types.is_int(source) && types.is_pointer(target),
            _ => spaces().is_some_and(|(from, to)| from != to),
        }
}
