//! A function whose callers are all known needs no fixed way of being called: it takes ordinary
//! pointers in place of `inalloca` and `preallocated` arguments, and the fast convention.

use sheaf_core::ir::{
    AttributeKind, AttributeList, Body, Convention, Flags, Global, Module, Opcode, Program,
    UnnamedAddress,
};

use super::preallocated;
use super::usage::Access;

pub fn improve(program: &mut Program, function: Global, calls: &[Access]) {
    let Program { module, bodies } = program;
    module.globals[function].unnamed_address = Some(UnnamedAddress::Global);
    let body_of = |function| bodies.get(function).expect("a local function has a body");
    let is_must_tail = |body: &Body, inst| body.flags(inst).contains(Flags::MUSTTAIL);
    let own = body_of(function);
    // Each of these ties the function's arguments to their places.
    if module
        .types
        .signature(module.globals[function].value_type)
        .variadic
        || module.function_has(function, AttributeKind::Naked)
        || own.all_insts().any(|inst| is_must_tail(own, inst))
        || calls
            .iter()
            .any(|it| is_must_tail(body_of(it.function), it.inst))
    {
        return;
    }

    let info = module.function(function);
    let sets = &module.attributes[info.attributes].parameters;
    let is_preallocated = sets
        .iter()
        .any(|&it| module.attributes.has(it, AttributeKind::Preallocated));
    // On the exceptional path, only the front end knows where the arguments may be released.
    if is_preallocated
        && calls
            .iter()
            .any(|it| body_of(it.function).opcode(it.inst) != Opcode::Call)
    {
        return;
    }
    let convention = match info.convention {
        Convention::C | Convention::X86_THISCALL => Convention::FAST,
        chosen => chosen,
    };
    let attributes = without_placement(module, info.attributes);

    for call in calls {
        let body = bodies.get_mut(call.function).expect("it holds the call");
        let site = body.call_mut(call.inst);
        (site.convention, site.attributes) =
            (convention, without_placement(module, site.attributes));
    }
    if is_preallocated {
        for calls in calls.chunk_by(|first, second| first.function == second.function) {
            let body = bodies
                .get_mut(calls[0].function)
                .expect("it holds the call");
            preallocated::use_allocas(module, body, function, calls.iter().map(|it| it.inst));
        }
    }
    let info = module.globals[function]
        .as_function_mut()
        .expect("a function");
    (info.convention, info.attributes) = (convention, attributes);
}

fn without_placement(module: &Module, list: AttributeList) -> AttributeList {
    let (attributes, list) = (&module.attributes, &module.attributes[list]);
    let strip = |&set| {
        attributes.filter(set, |it| {
            !matches!(
                it.kind(),
                Some(AttributeKind::InAlloca | AttributeKind::Preallocated)
            )
        })
    };
    attributes.list(
        list.function,
        list.result,
        &Vec::from_iter(list.parameters.iter().map(strip)),
    )
}
