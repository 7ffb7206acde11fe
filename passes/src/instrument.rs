//! Adds the calls that `-pg` and `-finstrument-functions` ask for through a function's attributes.
//!
//! Ensures: the attributes that were acted on are gone, so a second run adds nothing.
//! Cost: linear in the blocks of the functions that have them.

use sheaf_core::Result;
use sheaf_core::ir::{
    AttributeKind, AttributeList, Body, Builder, Call, Convention, Flags, Inst, Intrinsic, Linkage,
    Module, Name, Opcode, Program, Type,
};

use crate::Options;

/// The attributes that name the hooks of entry and exit: before inlining, then after it.
const KEYS: [[&str; 2]; 2] = [
    ["instrument-function-entry", "instrument-function-exit"],
    [
        "instrument-function-entry-inlined",
        "instrument-function-exit-inlined",
    ],
];

/// Every other hook takes no arguments.
const HOOKS_WITH_ADDRESSES: [&[u8]; 2] = [b"__cyg_profile_func_enter", b"__cyg_profile_func_exit"];

pub fn applies(module: &Module) -> bool {
    let mut keys = KEYS.as_flattened().iter();
    keys.any(|key| module.names.find(key).is_some())
}

/// `ee-instrument`.
pub fn before_inlining(program: &mut Program, _: &Options) -> Result<()> {
    add_hooks(program, KEYS[0]);
    Ok(())
}

/// `ee-instrument<post-inline>`, which also does what the other was not there to do.
pub fn after_inlining(program: &mut Program, _: &Options) -> Result<()> {
    KEYS.into_iter().for_each(|keys| add_hooks(program, keys));
    Ok(())
}

fn add_hooks(Program { module, bodies }: &mut Program, keys: [&str; 2]) {
    let keys = keys.map(|key| module.names.find(key));
    for body in bodies.iter_mut() {
        let (function, attributes) = (body.function(), &module.attributes);
        let own = module.function_attributes(function);
        let [entry, exit] = keys.map(|key| attributes.string(own, key?));
        // The real definition of such a copy may be in a library that has no symbol for it.
        let is_copy = module.globals[function].linkage == Linkage::AvailableExternally;
        if entry.or(exit).is_none() || is_copy || attributes.has(own, AttributeKind::Naked) {
            continue;
        }
        if let Some(hook) = entry {
            let first = body.first_inst(body.entry()).expect("a terminator");
            call_hook(module, body, hook, first);
        }
        if let Some(hook) = exit {
            for last in exits(module, body) {
                call_hook(module, body, hook, last);
            }
        }
        let rest = attributes.filter(own, |it| it.key().is_none() || !keys.contains(&it.key()));
        let info = module.globals[function].as_function_mut();
        let info = info.expect("a function");
        info.attributes = attributes.with_function(info.attributes, rest);
    }
    module.globals.settle(&module.names);
}

/// Each return, or the call that nothing may separate from it.
fn exits(module: &Module, body: &Body) -> Vec<Inst> {
    let leaves = |&inst: &Inst| {
        body.opcode(inst) == Opcode::Call && body.flags(inst).contains(Flags::MUSTTAIL)
            || module.intrinsic(body, inst) == Some(Intrinsic::Deoptimize)
    };
    let exit = |block| {
        let ret = body.defined_by(body.terminator(block).into(), Opcode::Return)?;
        let mut last = body.insts_backwards(block).take(3);
        Some(last.find(leaves).unwrap_or(ret))
    };
    body.blocks().filter_map(exit).collect()
}

fn call_hook(module: &Module, body: &mut Body, hook: Name, before: Inst) {
    let (symbol, function) = (&module.names[hook], body.function());
    let located = body.all_insts().find(|&it| body.location(it).is_some());
    let model = body.location(before).map_or(located, |_| None);
    let mut out = Builder::before(module, body, before);
    out.attribute_to(model.unwrap_or(before));
    let mut arguments = Vec::new();
    if HOOKS_WITH_ADDRESSES.contains(&symbol) {
        let depth = module.int(Type::I32, 0);
        let site = out.intrinsic(Intrinsic::ReturnAddress, &[], Type::PTR, &[depth]);
        arguments.extend([function.into(), site]);
    }
    let parameters = &[Type::PTR; 2][..arguments.len()];
    let ty = module.types.function(Type::VOID, parameters, false);
    let call = Call::new(ty, Convention::C, AttributeList::EMPTY);
    let callee = module.declare_function(symbol, ty);
    out.call_with(call, callee.into(), &arguments, &[]);
}
