//! Withdraws the promises that held while objects did not move. Once relocation is explicit, any
//! statepoint may free, rewrite and alias the whole heap.

use smallvec::SmallVec;

use sheaf_core::ir::{
    Attachment, AttributeKind, AttributeList, AttributeSet, Body, Intrinsic, Module, Name, Opcode,
    Program, Type,
};

pub(super) fn withdraw(program: &mut Program) {
    let Program { module, bodies } = program;
    for global in module.globals.in_order(&module.names) {
        let info = &module.globals[global];
        if let Some(function) = info.as_function().filter(|it| it.intrinsic.is_none()) {
            let signature = module.types.signature(info.value_type);
            let parameters = signature.parameters.iter().copied();
            let list = weaken(module, function.attributes, signature.result, parameters);
            let function = module.globals[global].as_function_mut();
            function.expect("a function").attributes = list;
        }
    }
    for body in bodies.iter_mut() {
        if module.strategy_of(body.function()).is_some() {
            withdraw_in(module, body);
        }
    }
}

fn withdraw_in(module: &Module, body: &mut Body) {
    for inst in body.rows() {
        match body.opcode(inst) {
            _ if !body.is_placed(inst) => {}
            Opcode::Load | Opcode::Store => body.retain_attachments(inst, |it| holds(module, it)),
            _ if module.intrinsic(body, inst) == Some(Intrinsic::InvariantStart) => {
                body.replace(inst, module.poison(body.ty(inst)));
            }
            opcode if opcode.is_call() && body.call(inst).attributes != AttributeList::EMPTY => {
                let arguments = body.arguments(inst).iter();
                let types = arguments.map(|&it| module.type_of(body, it));
                let list = weaken(module, body.call(inst).attributes, body.ty(inst), types);
                body.call_mut(inst).attributes = list;
            }
            _ => {}
        }
    }
    body.sweep();
}

fn holds(module: &Module, attachment: &Attachment) -> bool {
    let metadata = &module.metadata;
    match attachment.kind {
        Name::NOALIAS | Name::INVARIANT_LOAD => false,
        // A fourth member says that the memory never changes.
        Name::TBAA => metadata.members(attachment.node).get(3).is_none_or(|it| {
            let flag = it.and_then(|it| metadata.as_constant(it));
            flag.is_some_and(|flag| module.is_zero(flag))
        }),
        kind => !matches!(
            &module.names[kind],
            b"dereferenceable" | b"dereferenceable_or_null" | b"invariant.group"
        ),
    }
}

fn weaken(
    module: &Module,
    list: AttributeList,
    result: Type,
    parameters: impl Iterator<Item = Type>,
) -> AttributeList {
    use AttributeKind::*;
    let attributes = &module.attributes;
    let of_value = |(&set, ty): (&AttributeSet, Type)| {
        let is_promise = |kind| {
            matches!(
                kind,
                Dereferenceable
                    | DereferenceableOrNull
                    | NoAlias
                    | NoFree
                    | ReadNone
                    | ReadOnly
                    | WriteOnly
                    | Writable
            )
        };
        match module.types.is_pointer(ty) {
            true => attributes.filter(set, |it| !it.kind().is_some_and(is_promise)),
            false => set,
        }
    };
    let old = &attributes[list];
    let function = attributes.filter(old.function, |it| {
        !matches!(it.kind(), Some(Memory | NoFree | NoSync))
    });
    let parameters = old.parameters.iter().zip(parameters).map(of_value);
    let parameters = SmallVec::<_, 8>::from_iter(parameters);
    attributes.list(function, of_value((&old.result, result)), &parameters)
}
