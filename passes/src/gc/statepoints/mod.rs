//! `rewrite-statepoints-for-gc`: writes each safepoint as a `gc.statepoint`, and each reference that
//! lives across it as a `gc.relocate`. This is the form in which LLVM's back end takes them.
//!
//! Cost: linear in the output, which has references times calls.

mod calls;
mod liveness;
mod promises;
mod rename;
pub(crate) mod verify;

use bumpalo::Bump;
use rayon::prelude::*;

use sheaf_core::Result;
use sheaf_core::ir::{Body, Inst, Module, Program};

use super::bases::Bases;
use super::prepare::{Managed, Survey};
use crate::Options;

pub(crate) fn run(program: &mut Program, options: &Options) -> Result<()> {
    let module = &program.module;
    let rewrite_body = |arena: &mut Bump, body: &mut Body| {
        let Some(strategy) = module.strategy_of(body.function()) else {
            return Ok(None);
        };
        arena.reset();
        let managed = Managed {
            module,
            options,
            strategy,
            arena,
        };
        super::undefined::run(module, body, strategy);
        let survey = managed.survey(body)?;
        let has_work = survey.has_work();
        has_work
            .then(|| rewrite(&managed, body, survey))
            .transpose()
    };
    let bodies = Vec::from_iter(program.bodies.iter_mut());
    let results: Vec<Result<_>> = (bodies.into_par_iter())
        .map_init(Bump::new, rewrite_body)
        .collect();
    let reports = results.into_iter().collect::<Result<Vec<_>>>()?;
    if reports.iter().any(Option::is_some) {
        promises::withdraw(program);
    }
    let lines = reports.iter().flatten().flatten();
    lines.for_each(|line| (options.print)(line));
    Ok(())
}

/// Returns the lines that the options ask to have printed.
pub(super) fn rewrite(
    managed: &Managed<'_>,
    body: &mut Body,
    mut survey: Survey,
) -> Result<Vec<String>> {
    let module = managed.module;
    managed.lower_deoptimizations(body, &survey);
    let (cfg, bases) = managed.find_bases(body, &mut survey, true)?;
    let mut writer = calls::Writer::new(module);
    let separate = |&call: &Inst| writer.separate_result(body, call);
    let statepoints = Vec::from_iter(survey.safepoints.iter().map(separate));
    let live = liveness::across(managed, body, &cfg, &bases, &statepoints);

    let (mut report, mut relocations) = (Vec::new(), Vec::new());
    for (&call, live) in statepoints.iter().zip(&live) {
        describe(managed, body, &bases, call, live, &mut report);
        writer.wrap(managed, body, &bases, call, live, &mut relocations);
    }
    rename::use_relocations(module, body, &cfg, &relocations);
    body.sweep();
    body.sweep_debug_records();
    Ok(report)
}

fn describe(
    managed: &Managed<'_>,
    body: &Body,
    bases: &Bases,
    call: Inst,
    live: &[Inst],
    report: &mut Vec<String>,
) {
    let (module, options) = (managed.module, managed.options);
    if !options.prints_live_sets && !options.prints_bases {
        return;
    }
    let callee = body.callee(call).as_global();
    report.push(format!(
        "{}, call of {}: {} live",
        module.display_global(body.function()),
        callee.map_or("a pointer".into(), |it| module.display_global(it)),
        live.len()
    ));
    for &inst in live {
        let mut line = format!("  {}", display_value(module, body, inst));
        let base = bases.of(module, inst.into()).as_inst();
        if let Some(base) = base.filter(|_| options.prints_bases) {
            line += &format!(" has the base {}", display_value(module, body, base));
        }
        report.push(line);
    }
}

fn display_value(module: &Module, body: &Body, inst: Inst) -> String {
    match body.name(inst) {
        Some(name) => format!("%{}", module.names.text(name).escape_debug()),
        None => "an unnamed value".into(),
    }
}
