//! Where each attribute may stand, and with which others.

use super::instructions::is_made_of_floats;
use super::rules::{Rule, is_valid_cast, require};
use crate::ir::AttributeKind::{self, *};
use crate::ir::{
    Attribute, AttributeList, AttributeListData, AttributeSet, FunctionType, MemoryEffects, Module,
    Name, Opcode, Type,
};
use crate::limits;
use crate::text::type_name;

/// A set of kinds, as `Attributes::kinds` gives one.
pub const fn kinds(mut list: &[AttributeKind]) -> u128 {
    let mut bits = 0;
    while let [first, rest @ ..] = list {
        (bits, list) = (bits | 1 << *first as u32, rest);
    }
    bits
}

/// The first kind in a set that is not empty.
pub fn keyword(kinds: u128) -> &'static str {
    AttributeKind::ALL[kinds.trailing_zeros() as usize].keyword()
}

#[rustfmt::skip]
mod sets {
    use super::*;

    pub const ON_RESULT: u128 = kinds(&[
        Align, AlignStack, Dereferenceable, DereferenceableOrNull, InReg, NoAlias, NoExt, NoFpClass,
        NonNull, NoUndef, Range, SignExt, ZeroExt,
    ]);
    /// The pointer stands for memory of the attribute's type.
    pub const IN_MEMORY: u128 = kinds(&[ByRef, ByVal, InAlloca, Preallocated, StructRet]);
    pub const ON_PARAMETER: u128 = ON_RESULT | IN_MEMORY | kinds(&[
        AllocAlign, AllocPtr, Captures, DeadOnReturn, DeadOnUnwind, ElementType, ImmArg,
        Initializes, Nest, NoFree, ReadNone, ReadOnly, Returned, SwiftAsync, SwiftError, SwiftSelf,
        Writable, WriteOnly,
    ]);
    pub const ON_FUNCTION: u128 = !ON_PARAMETER | kinds(&[AlignStack, NoFree, Preallocated]);

    pub const FOR_INTEGER: u128 = kinds(&[AllocAlign, SignExt, ZeroExt]);
    pub const FOR_POINTER: u128 = IN_MEMORY | kinds(&[
        AllocPtr, Captures, DeadOnReturn, DeadOnUnwind, Dereferenceable, DereferenceableOrNull,
        ElementType, Initializes, Nest, NoAlias, NonNull, ReadNone, ReadOnly, SwiftError, Writable,
    ]);
    /// At most one parameter may have each of these.
    pub const ONCE: u128 = kinds(&[Nest, Returned, StructRet, SwiftAsync, SwiftError, SwiftSelf]);

    /// At most one of each group may be present.
    pub const EXCLUSIVE: &[u128] = &[
        kinds(&[ByRef, ByVal, InAlloca, InReg, Nest, Preallocated]),
        kinds(&[ByRef, ByVal, InAlloca, Nest, Preallocated, StructRet]),
        kinds(&[InAlloca, ReadOnly]), kinds(&[Returned, StructRet]),
        kinds(&[NoExt, SignExt, ZeroExt]), kinds(&[ReadNone, ReadOnly, WriteOnly]),
        kinds(&[ReadNone, ReadOnly, Writable]),
    ];
    pub const EXCLUSIVE_ON_FUNCTION: &[u128] = &[
        kinds(&[AlwaysInline, NoInline]), kinds(&[OptNone, OptSize, OptDebug]),
        kinds(&[OptNone, MinSize, OptDebug]), kinds(&[SanitizeRealtime, SanitizeRealtimeBlocking]),
    ];

    /// What most values carry, and what no further rule concerns.
    pub const PLAIN_ON_POINTER: u128 = kinds(&[NoAlias, NonNull, NoUndef, Dereferenceable]);
}
use sets::*;

/// Whether `set`, which is for the result or a parameter in `list`, could also have `kind`.
pub fn admits(
    module: &Module,
    list: AttributeList,
    set: AttributeSet,
    kind: AttributeKind,
) -> bool {
    let (attributes, added) = (&module.attributes, kinds(&[kind]));
    let is_taken = || {
        attributes[list]
            .parameters
            .iter()
            .any(|&it| attributes.has(it, kind))
    };
    check_exclusive(attributes.kinds(set) | added, EXCLUSIVE).is_ok()
        && (ONCE & added == 0 || !is_taken())
}

/// Checks the attributes of a function or a call, whose parameters or arguments have `types`.
/// Gives the kinds that any of those has.
#[inline]
pub fn check_list(
    module: &Module,
    list: &AttributeListData,
    signature: &FunctionType,
    types: impl ExactSizeIterator<Item = Type>,
) -> Rule<u128> {
    let (count, result) = (types.len(), signature.result);
    require!(
        list.parameters.len() <= count,
        "there are attributes past the last parameter"
    );
    check_value(module, list.result, result, ON_RESULT, "a result")?;
    let mut all = 0;
    for (index, (&set, ty)) in list.parameters.iter().zip(types).enumerate() {
        let present = check_value(module, set, ty, ON_PARAMETER, "a parameter")?;
        if present & (ONCE | kinds(&[InAlloca])) != 0 {
            let has = |kind| present & kinds(&[kind]) != 0;
            let repeated = present & all & ONCE;
            require!(
                repeated == 0,
                "only one parameter may be `{}`",
                keyword(repeated)
            );
            require!(
                !has(StructRet) || !(2..signature.parameters.len()).contains(&index),
                "`sret` must be on one of the first two parameters"
            );
            require!(
                !has(InAlloca) || index + 1 == count,
                "`inalloca` must be on the last parameter"
            );
            require!(
                !has(Returned)
                    || ty == result
                    || is_valid_cast(module, Opcode::BitCast, ty, result),
                "a `returned` parameter must have the type of the result"
            );
        }
        all |= present;
    }
    if all & kinds(&[Writable]) != 0 {
        let effects = module
            .attributes
            .int(list.function, Memory)
            .map(MemoryEffects::from_attribute);
        require!(
            effects.is_none_or(|it| it.contains(MemoryEffects::WRITES_ARGUMENTS)),
            "`writable` needs a `memory` that can write arguments"
        );
    }
    Ok(all)
}

#[inline(always)]
fn check_value(
    module: &Module,
    set: AttributeSet,
    ty: Type,
    allowed: u128,
    role: &str,
) -> Rule<u128> {
    let present = module.attributes.kinds(set);
    let plain = match ty {
        Type::PTR | Type::PTR1 => PLAIN_ON_POINTER,
        Type::VOID => 0,
        _ => kinds(&[NoUndef]),
    };
    let is_aligned = || {
        let bytes = module.attributes.int(set, Align);
        plain == PLAIN_ON_POINTER && bytes.is_some_and(is_alignment)
    };
    let rest = present & !plain;
    if rest != 0 && !(rest == kinds(&[Align]) && is_aligned()) {
        check_rare_value(module, set, ty, allowed, role)?;
    }
    Ok(present)
}

fn is_alignment(bytes: u64) -> bool {
    bytes.is_power_of_two() && bytes <= limits::ALIGNMENT
}

#[inline(never)]
fn check_rare_value(
    module: &Module,
    set: AttributeSet,
    ty: Type,
    allowed: u128,
    role: &str,
) -> Rule {
    let (types, present) = (&module.types, module.attributes.kinds(set));
    require!(
        present & !allowed == 0,
        "{role} cannot be `{}`",
        keyword(present & !allowed)
    );
    let scalar = types.scalar_of(ty);
    let unless = |holds: bool, kinds: u128| if holds { 0 } else { kinds };
    let unsuited = unless(types.is_int(ty), FOR_INTEGER)
        | unless(types.is_pointer(ty), FOR_POINTER)
        | unless(types.is_int(scalar), kinds(&[Range]))
        | unless(types.is_pointer(scalar), kinds(&[Align]))
        | unless(ty != Type::VOID, kinds(&[NoUndef]));
    let unsuited = present & unsuited;
    require!(
        unsuited == 0,
        "`{}` does not suit a `{}`",
        keyword(unsuited),
        type_name(module, ty)
    );
    check_exclusive(present, EXCLUSIVE)?;
    let others = present & !kinds(&[ImmArg, Range]);
    require!(
        present & kinds(&[ImmArg]) == 0 || others == 0,
        "`immarg` cannot go with `{}`",
        keyword(others)
    );
    for attribute in &module.attributes[set] {
        match *attribute {
            Attribute::Type(kind, content) if kind != ElementType => {
                let size = types.layout(content).map(|layout| layout.size);
                require!(
                    size.is_some_and(|size| kind == StructRet || size < 1 << 32),
                    "`{}` needs a type that has a size, below 4 GiB",
                    kind.keyword()
                );
            }
            Attribute::Int(Align | AlignStack, bytes) => {
                require!(
                    is_alignment(bytes),
                    "an alignment is a power of two up to 2^32"
                );
            }
            Attribute::Int(NoFpClass, classes) => {
                require!(
                    is_made_of_floats(module, ty),
                    "`nofpclass` needs floating-point values"
                );
                require!(
                    (1..=0x3ff).contains(&classes),
                    "`nofpclass` has no valid classes"
                );
            }
            Attribute::Range(low, high) => {
                require!(
                    module.constant_type(low) == scalar,
                    "a `range` must have its value's type"
                );
                require!(
                    low != high || module.is_zero(low),
                    "a `range` cannot hold every value"
                );
            }
            Attribute::Ranges(ref ranges) => {
                let is_ordered = ranges.iter().all(|(start, end)| start < end)
                    && ranges.array_windows().all(|[left, right]| left.1 < right.0);
                require!(
                    !ranges.is_empty() && is_ordered,
                    "`initializes` needs ranges that are in order, apart and not empty"
                );
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_exclusive(present: u128, groups: &[u128]) -> Rule {
    for group in groups {
        let (found, rest) = (
            present & group,
            present & group & (present & group).wrapping_sub(1),
        );
        require!(
            rest == 0,
            "`{}` and `{}` cannot go together",
            keyword(found),
            keyword(rest)
        );
    }
    Ok(())
}

/// The attributes of a function or call itself, whose parameters are `parameters`.
#[inline]
pub fn check_function_set(module: &Module, set: AttributeSet, parameters: &[Type]) -> Rule<u128> {
    let present = module.attributes.kinds(set);
    if present & !kinds(&[NoUnwind, NoReturn, Cold]) == 0 {
        return Ok(present);
    }
    let has = |kind| present & kinds(&[kind]) != 0;
    let misplaced = present & !ON_FUNCTION;
    require!(
        misplaced == 0,
        "a function or call cannot be `{}`",
        keyword(misplaced)
    );
    check_exclusive(present, EXCLUSIVE_ON_FUNCTION)?;
    require!(!has(OptNone) || has(NoInline), "`optnone` needs `noinline`");
    let number = |kind| module.attributes.int(set, kind);
    if let Some(indices) = number(AllocSize) {
        let (size, count) = ((indices >> 32) as u32, indices as u32);
        let is_integer = |index| {
            parameters
                .get(index as usize)
                .is_some_and(|&ty| module.types.is_int(ty))
        };
        require!(
            is_integer(size) && (count == u32::MAX || count != size && is_integer(count)),
            "`allocsize` must name different integer parameters"
        );
    }
    if let Some(kind) = number(AllocKind) {
        let (action, frees, contents) = (kind & 7, kind & 4 != 0, kind >> 3);
        require!(
            action.is_power_of_two() && !(frees && contents != 0) && contents & 3 != 3,
            "`allockind` names no one kind of allocation"
        );
    }
    if let Some(bounds) = number(VScaleRange) {
        let (least, most) = (bounds >> 32, bounds & 0xffff_ffff);
        let is_valid =
            least.is_power_of_two() && (most == 0 || most.is_power_of_two() && least <= most);
        require!(is_valid, "`vscale_range` needs powers of two, in order");
    }
    Ok(present)
}

/// The string attributes of a function, whose values the back end reads.
pub fn check_strings(module: &Module, set: AttributeSet) -> Rule {
    for attribute in &module.attributes[set] {
        let Attribute::String { key, value } = *attribute else {
            continue;
        };
        let text = || module.names.text(value);
        let is_valid = match &module.names[key] {
            _ if key == Name::FRAME_POINTER => {
                ["all", "none", "non-leaf", "non-leaf-no-reserve", "reserved"].contains(&&*text())
            }
            b"patchable-function-entry" | b"patchable-function-prefix" | b"warn-stack-size" => {
                text().parse::<u32>().is_ok()
            }
            b"no-jump-tables"
            | b"no-infs-fp-math"
            | b"no-nans-fp-math"
            | b"less-precise-fpmad"
            | b"no-signed-zeros-fp-math"
            | b"no-inline-line-tables"
            | b"profile-sample-accurate"
            | b"use-sample-profile" => ["", "true", "false"].contains(&&*text()),
            _ => true,
        };
        let key = || module.names.text(key);
        require!(is_valid, "`\"{}\"` cannot be `{:?}`", key(), text());
    }
    Ok(())
}
