//! What constants, attributes and metadata say of a value.

use sheaf_core::ir::{
    Attribute, AttributeKind, AttributeSet, Body, Inst, Module, Name, Opcode, Type, Value,
    ValueKind,
};
use sheaf_core::store::Handle;

use super::Known;
use crate::fold;

impl Known {
    /// The width of a type whose values are tracked.
    #[inline]
    pub fn width(module: &Module, ty: Type) -> Option<u32> {
        match ty {
            Type::PTR | Type::PTR1 => Some(64),
            _ => module.types.int_bits(ty).filter(|&bits| bits <= 64),
        }
    }

    pub fn not_null() -> Self {
        Self {
            umin: 1,
            ..Self::any(64)
        }
    }

    #[inline]
    pub fn of_constant(module: &Module, value: Value) -> Option<Self> {
        match value.kind() {
            ValueKind::SmallInt(ty, number) => Some(Self::exactly(ty.machine_int_bits()?, number)),
            _ => Self::of_other_constant(module, value),
        }
    }

    fn of_other_constant(module: &Module, value: Value) -> Option<Self> {
        let bits = Self::width(module, module.constant_type(value))?;
        if let Some(number) = module.as_int(value) {
            return Some(Self::exactly(bits, number));
        }
        Some(match fold::constant_address(module, value) {
            Some((None, address)) => Self::exactly(bits, address),
            Some((Some(global), 0)) if fold::is_present(module, global) => Self::not_null(),
            _ => Self::any(bits),
        })
    }

    /// What is promised of a parameter, a stack object, or the result of a load or a call.
    pub fn declared(module: &Module, body: &Body, inst: Inst) -> Option<Self> {
        let (attributes, ty) = (&module.attributes, body.ty(inst));
        Self::width(module, ty)?;
        let promised = |set: AttributeSet| {
            if let Some(&Attribute::Range(low, end)) = attributes.get(set, AttributeKind::Range) {
                return Self::range(module, low, end);
            }
            let is_valid = ty == Type::PTR
                && attributes.has(set, AttributeKind::Dereferenceable)
                && !module.function_has(body.function(), AttributeKind::NullPointerIsValid);
            (is_valid || attributes.has(set, AttributeKind::NonNull)).then(Self::not_null)
        };
        match body.opcode(inst) {
            Opcode::Alloca if ty == Type::PTR => Some(Self::not_null()),
            Opcode::Parameter => promised(
                attributes[module.function(body.function()).attributes].parameter(inst.index()),
            ),
            Opcode::Load => Self::annotated(module, body, inst),
            Opcode::Call | Opcode::Invoke => {
                let mut lists = module.call_attributes(body, inst).into_iter();
                lists
                    .find_map(|list| promised(attributes[list].result))
                    .or_else(|| Self::annotated(module, body, inst))
            }
            _ => None,
        }
    }

    fn range(module: &Module, low: Value, end: Value) -> Option<Self> {
        let bits = Self::width(module, module.constant_type(low))?;
        Some(Self::between(
            bits,
            module.as_unsigned(low)?,
            module.as_unsigned(end)?.wrapping_sub(1),
        ))
    }

    fn annotated(module: &Module, body: &Body, inst: Inst) -> Option<Self> {
        let metadata = &module.metadata;
        body.attachments(inst).iter().find_map(|it| match it.kind {
            Name::NONNULL => Some(Self::not_null()),
            Name::RANGE => {
                let mut ranges =
                    metadata
                        .members(it.node)
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&[low, end]| {
                            Self::range(
                                module,
                                metadata.as_constant(low?)?,
                                metadata.as_constant(end?)?,
                            )
                        });
                let first = ranges.next()??;
                ranges.try_fold(first, |all, range| Some(all.union(&range?)))
            }
            _ => None,
        })
    }
}
