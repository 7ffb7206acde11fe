//! Sends virtual calls through a branch funnel: a function that compares the table with each member
//! and jumps to that member's target.
//!
//! That beats an indirect call only where the latter is a retpoline, so other callers are left alone.

use sheaf_core::ir::{
    Attribute, AttributeKind, AttributeSet, Body, Builder, Call, Convention, Flags, FunctionInfo,
    Global, GlobalInfo, GlobalKind, Intrinsic, Linkage, Module, Name, Program, Type, Value,
    Visibility,
};

use super::members::{self, TypeId};
use super::sites::Slot;
use super::whole_program::{Target, VirtualCall};
use super::{add_global, address, calls};

/// Reroutes the calls that it can, and leaves the others in `calls`. Returns the caller and the
/// former callee of each.
pub fn route(
    program: &mut Program,
    slot: Slot,
    targets: &[Target],
    calls: &mut Vec<VirtualCall>,
) -> Vec<(Global, Value)> {
    let Program { module, bodies } = &mut *program;
    // The comparisons need the tables in a known order, so they will be laid out together.
    if !(targets.iter()).all(|it| members::is_movable(&module.globals[it.member.global])) {
        return Vec::new();
    }
    let wants = |call: &mut VirtualCall| benefits(module, call.body(bodies), *call);
    let chosen: Vec<VirtualCall> = calls.extract_if(.., wants).collect();
    if chosen.is_empty() {
        return Vec::new();
    }
    let funnel = define(program, slot, targets);
    let reroute = |call: VirtualCall| {
        let body = call.body(&mut program.bodies);
        let callee = body.callee(call.inst);
        call_through(&program.module, body, call, funnel);
        (call.caller, callee)
    };
    chosen.into_iter().map(reroute).collect()
}

fn benefits(module: &Module, body: &Body, call: VirtualCall) -> bool {
    let attributes = &module.attributes;
    let features = attributes.string(
        module.function_attributes(call.caller),
        Name::TARGET_FEATURES,
    );
    let site = body.call(call.inst);
    let list = &attributes[site.attributes];
    features.is_some_and(|it| module.names.text(it).contains("+retpoline"))
        // The table goes first, in the `nest` register, which all of these rule out.
        && site.convention == Convention::C
        && !body.flags(call.inst).contains(Flags::MUSTTAIL)
        && !list.parameters.iter().any(|&set| attributes.has(set, AttributeKind::Nest))
        && !attributes.has(list.parameter(1), AttributeKind::StructRet)
}

fn nest(module: &Module) -> AttributeSet {
    module
        .attributes
        .set([Attribute::Flag(AttributeKind::Nest)])
}

fn define(program: &mut Program, slot: Slot, targets: &[Target]) -> Global {
    let module = &mut program.module;
    let none = AttributeSet::EMPTY;
    let function = FunctionInfo {
        has_body: true,
        attributes: module.attributes.list(none, none, &[nest(module)]),
        ..FunctionInfo::default()
    };
    let ty = module.types.function(Type::VOID, &[Type::PTR], true);
    let mut info = GlobalInfo::new(None, ty, GlobalKind::Function(function));
    let name = if let TypeId::Named(id) = slot.id {
        info.visibility = Visibility::Hidden;
        let suffix = format!("_{}_branch_funnel", slot.offset);
        [b"__typeid_", &module.names[id], suffix.as_bytes()].concat()
    } else {
        info.linkage = Linkage::Internal;
        b"branch_funnel".into()
    };
    let funnel = add_global(module, &name, info);

    let mut body = Body::new(funnel, &[Type::PTR]);
    let cases = targets.iter().flat_map(|&Target { member, function }| {
        [
            address(module, member.global, member.offset),
            function.into(),
        ]
    });
    let arguments: Vec<Value> = body.parameters().map(Value::from).chain(cases).collect();
    let variadic = module.types.function(Type::VOID, &[], true);
    let intrinsic = module.declare_intrinsic(Intrinsic::BranchFunnel, &[], variadic);
    let entry = body.append_block();
    let mut builder = Builder::at_end(module, &mut body, entry);
    let call = builder.call(intrinsic, &arguments);
    builder.ret(None);
    *body.flags_mut(call) = Flags::MUSTTAIL;
    program.bodies.insert(body);
    funnel
}

fn call_through(module: &Module, body: &mut Body, call: VirtualCall, funnel: Global) {
    let (attributes, site) = (&module.attributes, body.call(call.inst));
    let signature = module.types.signature(site.function_type);
    let parameters = [&[Type::PTR], &*signature.parameters].concat();
    let ty = module
        .types
        .function(signature.result, &parameters, signature.variadic);

    let list = &attributes[site.attributes];
    // `allocsize` counts parameters.
    let own = attributes.filter(list.function, |it| {
        it.kind() != Some(AttributeKind::AllocSize)
    });
    let list = attributes.list(
        own,
        list.result,
        &[&[nest(module)], &*list.parameters].concat(),
    );
    let arguments = [&[call.table], body.arguments(call.inst)].concat();
    let site = Call::new(ty, site.convention, list);
    calls::redirect(module, body, call.inst, site, funnel, &arguments);
}
