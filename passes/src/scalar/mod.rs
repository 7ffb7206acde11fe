//! Passes over values and control flow.

pub(crate) mod behaviour;
pub(crate) mod combine;
pub(crate) mod dead_code;
pub(crate) mod expect;
pub(crate) mod flow;
pub(crate) mod known;
pub(crate) mod sink;
pub(crate) mod tail_calls;

use sheaf_core::ir::{
    Attachment, AttributeKind, Body, Flags, Inst, Intrinsic, IntrinsicEffect, Module, Name, Opcode,
    OpcodeTraits, Type,
};

/// Whether the optimizer may change the body.
///
/// Once safepoints are explicit, a reference is only good until the next one. Moving or reusing a
/// value would break that, so such a body is left as it is.
pub(crate) fn may_optimize(module: &Module, body: &Body) -> bool {
    let function = body.function();
    let is_statepoint = |(inst, &ty): (Inst, &Type)| {
        ty == Type::TOKEN
            && body.is_placed(inst)
            && module.intrinsic(body, inst) == Some(Intrinsic::Statepoint)
    };
    let is_exempt = [AttributeKind::OptNone, AttributeKind::Naked]
        .into_iter()
        .any(|it| module.function_has(function, it));
    let has_safepoints = body.tracks_references
        || module.globals.declares(Intrinsic::Statepoint)
            && module.function(function).gc.is_some()
            && body.rows().zip(body.type_column()).any(is_statepoint);
    !is_exempt && !has_safepoints
}

/// Whether the instruction gives the same result wherever its operands are the same. It may trap.
pub(crate) fn depends_only_on_operands(module: &Module, body: &Body, inst: Inst) -> bool {
    match body.opcode(inst) {
        // The number behind a reference changes when its object moves.
        Opcode::PtrToInt | Opcode::PtrToAddr | Opcode::IntToPtr | Opcode::AddrSpaceCast => {
            let types = [body.ty(inst), module.type_of(body, body.operand(inst, 0))];
            types
                .into_iter()
                .all(|ty| ty == Type::PTR || module.types.is_int(ty))
        }
        Opcode::Call => match module.intrinsic(body, inst) {
            Some(Intrinsic::Other) | None => {
                body.callee(inst).as_interned().is_none()
                    && module.is_removable(body, inst)
                    && module.memory_effects(body, inst).is_empty()
                    && !module.call_has(body, inst, AttributeKind::Convergent)
                    && !module.types.is_pointer(body.ty(inst))
                    && body.ty(inst) != Type::TOKEN
            }
            Some(intrinsic) => {
                intrinsic.effect() == IntrinsicEffect::Pure
                    && !body.flags(inst).contains(Flags::MUSTTAIL)
            }
        },
        opcode => opcode.is(OpcodeTraits::PURE.union(OpcodeTraits::MAY_TRAP)),
    }
}

/// Whether the instruction may run where it did not before. It reads no memory.
pub(crate) fn may_speculate(module: &Module, body: &Body, inst: Inst) -> bool {
    let is_harmless = match body.opcode(inst) {
        Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem => module
            .as_int(body.operand(inst, 1))
            .is_some_and(|divisor| divisor > 0),
        Opcode::Call => module
            .intrinsic(body, inst)
            .is_some_and(|it| it != Intrinsic::Other),
        _ => true,
    };
    is_harmless && depends_only_on_operands(module, body, inst)
}

/// Drops what made a poison result undefined behaviour, from an instruction that now runs where it
/// did not before.
pub(crate) fn prepare_to_speculate(body: &mut Body, inst: Inst) {
    body.retain_attachments(inst, |it| matches!(it.kind, Name::TBAA | Name::PROF));
    if body.opcode(inst) == Opcode::Call {
        body.call_mut(inst).attributes = sheaf_core::ir::AttributeList::EMPTY;
    }
}

/// The name of the function that a call names, if it may be taken for the C library's.
pub(crate) fn library_function<'a>(
    module: &'a Module,
    body: &Body,
    call: Inst,
) -> Option<&'a [u8]> {
    const LONGEST_NAME: usize = 8;
    let callee = module.direct_callee(body, call)?;
    let name = module.symbol(callee);
    let is_library = name.len() <= LONGEST_NAME
        && !module.function(callee).has_body
        && !body.call(call).has_bundles()
        && body.call(call).convention == sheaf_core::ir::Convention::C
        && !module.call_has(body, call, AttributeKind::NoBuiltin)
        && !module.call_has(body, call, AttributeKind::StrictFp)
        && may_call_library(module, body, name);
    is_library.then_some(name)
}

/// Whether `name` means the C library's function in this body, which is not that function itself.
pub(crate) fn may_call_library(module: &Module, body: &Body, name: &[u8]) -> bool {
    let forbids = |key: Name| {
        let rest = module.names[key].strip_prefix(b"no-builtin");
        rest.is_some_and(|rest| rest == b"s" || rest.strip_prefix(b"-") == Some(name))
    };
    let attributes = &module.attributes[module.function_attributes(body.function())];
    module.symbol(body.function()) != name
        && !attributes.iter().filter_map(|it| it.key()).any(forbids)
}

/// Whether `earlier` is poison only where `later` would be, as far as their attachments decide. Facts
/// were drawn from those of `earlier`, so they cannot be taken back.
pub(crate) fn promises_no_more(module: &Module, body: &Body, earlier: Inst, later: Inst) -> bool {
    let bounds = |node| {
        let members = module.metadata.members(node).iter();
        members.map(|&it| module.metadata.as_constant(it?))
    };
    let is_shared = |promise: &Attachment| {
        !matches!(promise.kind, Name::RANGE | Name::NONNULL)
            || (body.attachment(later, promise.kind)).is_some_and(|other| {
                other == promise.node || bounds(other).eq(bounds(promise.node))
            })
    };
    body.attachments(earlier).iter().all(is_shared)
        || body.attachment(earlier, Name::NOUNDEF).is_some()
}
