//! `mark-safepoints`: the last pass before code generation. Calls stay calls, and the back end finds
//! the references that live across them, so the cost does not grow with references times calls.

use sheaf_core::Result;
use sheaf_core::ir::{Body, Flags, Inst, Name, Opcode};

use super::prepare::Managed;
use super::{scalarize, statepoints};
use crate::Context;

pub(crate) fn run(context: &Context<'_>, body: &mut Body) -> Result<()> {
    let Some(strategy) = context.module.strategy_of(body.function()) else {
        return Ok(());
    };
    let managed = Managed {
        module: context.module,
        options: context.options,
        strategy,
        arena: context.arena,
    };
    super::undefined::run(context.module, body, strategy);
    let mut survey = managed.survey(body)?;
    if !survey.has_work() {
        return Ok(());
    }
    // The back end tracks references one by one, and this vector must be updated where it lies.
    let has_vector = |&call: &Inst| has_vector_in_state(&managed, body, call);
    if survey.needs_bases() && survey.safepoints.iter().any(has_vector) {
        return statepoints::rewrite(&managed, body, survey).map(drop);
    }

    managed.lower_deoptimizations(body, &survey);
    if survey.needs_bases() {
        let (_, bases) = managed.find_bases(body, &mut survey, false)?;
        for (inst, base) in bases.derived() {
            if matches!(
                body.opcode(inst),
                Opcode::Phi | Opcode::Select | Opcode::Call
            ) {
                body.set_base(inst, Some(base));
            }
        }
    } else {
        managed.rematerialize(body);
    }
    for call in survey.safepoints {
        let flags = body.flags_mut(call);
        *flags = (*flags - Flags::TAIL) | Flags::SAFEPOINT;
    }
    body.tracks_references = true;
    Ok(())
}

fn has_vector_in_state(managed: &Managed<'_>, body: &Body, call: Inst) -> bool {
    let module = managed.module;
    let state = body.bundle(call, Name::DEOPT).unwrap_or_default();
    let types = state.iter().filter_map(|it| Some(body.ty(it.as_inst()?)));
    let mut vectors = types.filter(|&ty| module.types.as_vector(ty).is_some());
    vectors.any(|ty| scalarize::is_compound(module, managed.strategy, ty))
}
