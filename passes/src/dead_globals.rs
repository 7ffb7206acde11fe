//! `globaldce`: removes the discardable globals that nothing live refers to.
//!
//! Cost: one parallel walk over all operands, then linear in the references.

use rayon::prelude::*;
use sheaf_core::Result;
use sheaf_core::ir::{
    Body, Comdat, FunctionInfo, Global, GlobalInfo, GlobalKind, Linkage, Metadata, Module, Program,
    Value, VariableInfo,
};
use sheaf_core::store::{BitSet, Column, Groups, Handle};

use crate::Options;

/// Fewer functions are not worth waking a thread for.
const MIN_SHARE: usize = 32;

pub fn applies(module: &Module) -> bool {
    let globals = module.globals.in_order(&module.names);
    globals.into_iter().any(|it| is_optional(module, it))
}

fn is_optional(module: &Module, global: Global) -> bool {
    let info = &module.globals[global];
    info.linkage.is_discardable() && !info.is_declaration()
}

pub fn run(program: &mut Program, _: &Options) -> Result<()> {
    let Program { module, bodies } = program;
    module.globals.settle(&module.names);
    let globals = module.globals.in_order(&module.names);
    let is_optional = |&global: &Global| is_optional(module, global);
    if !globals.iter().any(is_optional) {
        return Ok(());
    }

    let mut references = Column::filled(module.globals.bound(), Vec::new());
    let lists = globals.par_iter().with_min_len(MIN_SHARE);
    let lists: Vec<_> = lists
        .map(|&global| references_of(module, global, bodies.get(global)))
        .collect();
    for (&global, list) in globals.iter().zip(lists) {
        references[global] = list;
    }

    let roots = globals.iter().copied().filter(|it| !is_optional(it));
    let live = reach(
        module,
        &globals,
        &references,
        roots.chain(runtime_hooks(module)),
    );
    if globals.iter().all(|&global| live.contains(global)) {
        return Ok(());
    }
    let described = described_globals(module, bodies.iter());
    let mut dead = Vec::new();
    for &global in globals.iter().filter(|&&it| !live.contains(it)) {
        dead.extend(bodies.take_boxed(global));
        make_declaration(&mut module.globals[global], &module.types);
    }
    dead.into_par_iter().with_min_len(MIN_SHARE).for_each(drop);
    let is_kept = |global| live.contains(global) || described.contains(global);
    module.globals.retain(&module.names, is_kept);
    Ok(())
}

fn references_of(module: &Module, global: Global, body: Option<&Body>) -> Vec<Global> {
    let mut found = Vec::new();
    let mut visit = |value| module.visit_globals(value, &mut |it| found.push(it));
    module.globals[global].operands().for_each(&mut visit);
    if let Some(body) = body {
        let operands = body.placed_insts().flat_map(|inst| body.operands(inst));
        let may_name = |it: &Value| it.as_global().is_some() || it.as_interned().is_some();
        operands.copied().filter(may_name).for_each(visit);
    }
    found
}

/// The functions that later passes add calls to.
pub fn runtime_hooks(module: &Module) -> impl Iterator<Item = Global> {
    let strategies = module.strategies.iter();
    let names = strategies.flat_map(|it| [&it.poll_function, &it.deopt_symbol]);
    names.filter_map(|name| module.find_global(name))
}

/// The linker takes a comdat whole or not at all, so one live member keeps the others.
fn reach(
    module: &Module,
    globals: &[Global],
    references: &Column<Global, Vec<Global>>,
    roots: impl Iterator<Item = Global>,
) -> BitSet<Global> {
    let membership = |&global: &Global| Some((module.globals[global].comdat?, global));
    let pairs: Vec<(Comdat, Global)> = globals.iter().filter_map(membership).collect();
    let members = Groups::from_pairs(module.comdats.len(), &pairs);
    let (mut live, mut live_comdats) = (BitSet::default(), BitSet::default());
    let mut pending: Vec<Global> = roots.collect();
    while let Some(global) = pending.pop() {
        if live.insert(global) {
            pending.extend(&references[global]);
            let comdat = module.globals[global].comdat;
            if let Some(comdat) = comdat.filter(|&it| live_comdats.insert(it)) {
                pending.extend(&members[comdat]);
            }
        }
    }
    live
}

/// The globals that metadata mentions. It keeps no code alive, but it needs their declarations.
fn described_globals<'a>(
    module: &Module,
    bodies: impl Iterator<Item = &'a Body>,
) -> BitSet<Global> {
    let nodes = (0..module.metadata.bound()).map(Metadata::new);
    let defined = nodes.filter(|&node| module.metadata.get(node).is_some());
    let constants = defined.filter_map(|node| module.metadata.as_constant(node));
    let records = bodies.flat_map(Body::debug_records);
    let values = records.flat_map(|record| record.values.iter().flatten().copied());
    let mut described = BitSet::default();
    for value in constants.chain(values) {
        module.visit_globals(value, &mut |global| _ = described.insert(global));
    }
    described
}

fn make_declaration(info: &mut GlobalInfo, types: &sheaf_core::ir::Types) {
    let kind = match types.as_function(info.value_type) {
        Some(_) => GlobalKind::Function(FunctionInfo::default()),
        None => GlobalKind::Variable(VariableInfo::default()),
    };
    *info = GlobalInfo {
        pointer_type: info.pointer_type,
        linkage: Linkage::ExternWeak,
        ..GlobalInfo::new(info.name, info.value_type, kind)
    };
}
