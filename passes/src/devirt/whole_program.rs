//! Replaces virtual calls, one slot at a time, with the cheapest thing that the slot's targets allow:
//! a direct call, a value that needs no call, or a call to a branch funnel.
//!
//! Cost: one parallel walk over the bodies, then linear in the calls and in the members of each slot.

use bumpalo::Bump;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use sheaf_core::analysis::use_counts;
use sheaf_core::ir::{Bodies, Body, Global, Inst, Opcode, Program, Value};

use super::constants::Extensions;
use super::members::{self, Member, Members, World};
use super::sites::{self, CheckedLoad, Site, Slot};
use super::{DevirtOptions, calls, constants, funnel};
use crate::edit;

/// The function that one table holds in a slot.
#[derive(Clone, Copy)]
pub struct Target {
    pub member: Member,
    pub function: Global,
}

/// A virtual call, and the function that it is in.
#[derive(Clone, Copy)]
pub struct VirtualCall {
    pub caller: Global,
    pub inst: Inst,
    pub table: Value,
}

impl VirtualCall {
    pub fn body(self, bodies: &mut Bodies) -> &mut Body {
        bodies.get_mut(self.caller).expect("a call is in a body")
    }
}

pub fn run(program: &mut Program, options: &DevirtOptions, world: World) {
    if !super::has_type_intrinsics(&program.module) {
        return;
    }
    let Program { module, bodies } = &mut *program;
    let scan = |body: &mut Body| {
        (
            body.function(),
            sites::scan(module, body, world == World::Whole),
        )
    };
    let mut findings: Vec<_> = Vec::from_iter(bodies.iter_mut())
        .into_par_iter()
        .map(scan)
        .collect();
    findings.retain(|(_, it)| !it.sites.is_empty() || !it.checked_loads.is_empty());
    module.globals.settle(&module.names);

    let members = Members::of(module);
    let mut extensions = Extensions::default();
    let mut direct = FxHashMap::default();
    let mut done = FxHashSet::default();
    // A funnel only works on a member, so the tests before those calls stay.
    let mut funnelled = FxHashSet::default();
    let all_sites =
        (findings.iter()).flat_map(|(caller, it)| it.sites.iter().map(|it| (*caller, *it)));
    for (slot, mut calls) in group_by_slot(all_sites) {
        let Some(targets) = targets(program, options, world, slot, members.get(slot.id)) else {
            continue;
        };
        calls.retain(|call| done.insert((call.caller, call.inst)));
        if targets.iter().all(|it| it.function == targets[0].function) {
            direct.extend(
                calls
                    .iter()
                    .map(|it| ((it.caller, it.inst), targets[0].function)),
            );
            continue;
        }
        constants::propagate(program, &targets, &mut calls, &mut extensions);
        if targets.len() <= options.funnel_threshold {
            funnelled.extend(funnel::route(program, slot, &targets, &mut calls));
        }
        for call in calls {
            done.remove(&(call.caller, call.inst));
        }
    }

    extensions.apply(&mut program.module);
    for (function, found) in findings {
        let body = program.bodies.get_mut(function).expect("it was scanned");
        // A check splits the block of its call, which costs least from the end.
        for site in found.sites.iter().rev() {
            if let Some(callee) = direct.remove(&(function, site.call)) {
                calls::make_direct(&program.module, body, site.call, callee, options.check);
            }
        }
        edit::remove_unreachable(body);
        let is_optional = |it: &&CheckedLoad| !funnelled.contains(&(function, it.callee.into()));
        drop_needless_checks(body, found.checked_loads.iter().filter(is_optional));
        body.sweep();
        body.sweep_debug_records();
    }
    program.module.globals.settle(&program.module.names);
}

/// The calls through each slot, in order of first use.
fn group_by_slot(sites: impl Iterator<Item = (Global, Site)>) -> Vec<(Slot, Vec<VirtualCall>)> {
    let mut groups = Vec::new();
    let mut indices = FxHashMap::default();
    for (caller, Site { slot, call, table }) in sites {
        let index = *indices.entry(slot).or_insert_with(|| {
            groups.push((slot, Vec::new()));
            groups.len() - 1
        });
        groups[index].1.push(VirtualCall {
            caller,
            inst: call,
            table,
        });
    }
    groups
}

/// Every function that a call through the slot may reach, if they are known and there is one.
fn targets(
    program: &Program,
    options: &DevirtOptions,
    world: World,
    slot: Slot,
    members: &[Member],
) -> Option<Vec<Target>> {
    let module = &program.module;
    world.is_closed(module, slot.id, members).then_some(())?;
    let mut targets = Vec::new();
    for &member in members {
        let function = members::function_in_slot(module, member, slot.offset)?;
        let symbol = String::from_utf8_lossy(module.symbol(function));
        if options.skip.iter().any(|pattern| pattern.matches(&symbol)) {
            return None;
        }
        let never_returns =
            |body: &Body| body.opcode(body.terminator(body.entry())) == Opcode::Unreachable;
        // Calling a pure virtual function is undefined.
        let is_never_called = symbol == "__cxa_pure_virtual"
            || !options.keep_unreachable && program.bodies.get(function).is_some_and(never_returns);
        if !is_never_called {
            targets.push(Target { member, function });
        }
    }
    (!targets.is_empty()).then_some(targets)
}

/// A checked load protects only the uses of the pointer that it gives.
fn drop_needless_checks<'a>(body: &mut Body, checks: impl Iterator<Item = &'a CheckedLoad>) {
    let arena = Bump::new();
    let counts = use_counts(body, &arena);
    for &CheckedLoad { callee, test } in checks {
        if counts[callee] == 0 && body.is_placed(test) {
            body.remove(callee);
            body.replace(test, Value::TRUE);
        }
    }
}
