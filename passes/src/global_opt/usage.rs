//! Finds the local globals whose address goes nowhere: functions that are only called, and
//! variables that are only read and written.

use rayon::prelude::*;
use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{
    Body, Flags, Global, GlobalKind, Inst, Intrinsic, Module, Opcode, Program, Value,
};
use sheaf_core::store::{BitSet, Column, Sparse};

use crate::{dead_globals, fold};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Call,
    Read,
    Write,
}

/// An instruction that uses a global.
#[derive(Clone, Copy)]
pub struct Access {
    pub function: Global,
    pub inst: Inst,
    pub role: Role,
}

/// Each such global with all its uses, in source order.
pub fn confined_globals(program: &Program) -> Vec<(Global, Vec<Access>)> {
    let module = &program.module;
    let globals = module.globals.in_order(&module.names);
    let mut escaped = BitSet::default();
    let held = globals.iter().flat_map(|&it| module.globals[it].operands());
    for value in held.chain(dead_globals::runtime_hooks(module).map(Value::from)) {
        module.visit_globals(value, &mut |global| _ = escaped.insert(global));
    }

    let mut accesses = Column::filled(module.globals.bound(), Vec::new());
    let bodies = Vec::from_iter(program.bodies.iter());
    let uses: Vec<_> = bodies
        .par_iter()
        .map(|body| uses_in(module, body))
        .collect();
    for (global, access) in uses.into_iter().flatten() {
        match access {
            Some(access) => accesses[global].push(access),
            None => _ = escaped.insert(global),
        }
    }
    let is_confined = |&global: &Global| {
        let info = &module.globals[global];
        let is_object = matches!(info.kind, GlobalKind::Function(_) | GlobalKind::Variable(_));
        is_object && info.linkage.is_local() && !escaped.contains(global)
    };
    let with_accesses = |global| (global, std::mem::take(&mut accesses[global]));
    globals
        .into_iter()
        .filter(is_confined)
        .map(with_accesses)
        .collect()
}

/// Every mention of a global. `None` is one that lets its address out.
fn uses_in(module: &Module, body: &Body) -> Vec<(Global, Option<Access>)> {
    let cfg = Cfg::new(body);
    let root_of = |roots: &Sparse<Inst, Option<Global>>, value: Value| match value.as_inst() {
        Some(inst) => roots.get(inst),
        None => fold::constant_address(module, value)?.0,
    };
    // The global that each address is computed from. Definitions come before uses in this order.
    let mut roots = Sparse::default();
    for inst in cfg.order().iter().flat_map(|&block| body.insts(block)) {
        if body.opcode(inst) == Opcode::GetElementPtr {
            roots.set(inst, root_of(&roots, body.operand(inst, 0)));
        }
    }

    let mut uses = Vec::new();
    for inst in body.all_insts() {
        for (index, &operand) in body.operands(inst).iter().enumerate() {
            let Some(global) = root_of(&roots, operand) else {
                module.visit_globals(operand, &mut |global| uses.push((global, None)));
                continue;
            };
            if index != 0 || roots.get(inst).is_none() {
                let function = body.function();
                let role = role_of(module, body, inst, index, global);
                uses.push((
                    global,
                    role.map(|role| Access {
                        function,
                        inst,
                        role,
                    }),
                ));
            }
        }
    }
    uses
}

/// What the instruction does with the address in its operand `index`, if it is nothing unusual.
fn role_of(module: &Module, body: &Body, inst: Inst, index: usize, global: Global) -> Option<Role> {
    let info = &module.globals[global];
    if let Some(function) = info.as_function() {
        let is_exact = index == 0
            && body.opcode(inst).is_call()
            && body.callee(inst) == global.into()
            && body.call(inst).function_type == info.value_type
            && body.call(inst).convention == function.convention;
        return is_exact.then_some(Role::Call);
    }
    let is_simple =
        || !body.flags(inst).contains(Flags::VOLATILE) && !body.access(inst).is_atomic();
    match (body.opcode(inst), module.intrinsic(body, inst), index) {
        (Opcode::Load, _, 0) if is_simple() => Some(Role::Read),
        (Opcode::Store, _, 1) if is_simple() => Some(Role::Write),
        (_, Some(Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset), 1 | 2)
            if body.arguments(inst)[3] == Value::FALSE =>
        {
            Some(if index == 1 { Role::Write } else { Role::Read })
        }
        _ => None,
    }
}
