//! Takes guards down to branches, and deoptimizations down to calls of the runtime.

use smallvec::SmallVec;

use sheaf_core::Result;
use sheaf_core::ir::{
    Body, Builder, Flags, Global, Inst, Intrinsic, Module, Name, Opcode, Type, Value,
};

use super::{calls_of, deoptimize_for, result_type, return_through, without_result};
use crate::Context;
use crate::edit::{expand, weights_node};

/// `lower-guard-intrinsic`: each guard becomes a branch to a deoptimization.
pub(crate) fn lower_guards(context: &Context<'_>, body: &mut Body) -> Result<()> {
    branch_on_guards(context, body, false);
    Ok(())
}

/// `make-guards-explicit`: as `lower_guards`, but the branches can still be widened.
pub(crate) fn make_guards_explicit(context: &Context<'_>, body: &mut Body) -> Result<()> {
    branch_on_guards(context, body, true);
    Ok(())
}

/// `lower-widenable-condition`: gives up the right to widen.
pub(crate) fn lower_widenable_conditions(context: &Context<'_>, body: &mut Body) -> Result<()> {
    let conditions = calls_of(context.module, body, Intrinsic::WidenableCondition);
    if conditions.is_empty() {
        return Ok(());
    }
    for condition in conditions {
        body.replace(condition, Value::TRUE);
    }
    // No clean-up follows in a pipeline, and a branch on a comparison is better than one on `and`.
    for inst in body.rows() {
        if body.opcode(inst) == Opcode::And && body.is_placed(inst) {
            body.resolve_operands(inst);
            if let [other, Value::TRUE] | [Value::TRUE, other] = body.leading(inst)
                && other != inst.into()
            {
                body.replace(inst, other);
            }
        }
    }
    Ok(())
}

/// `lower-deoptimize`: each deoptimization becomes a call of the runtime that does not come back.
pub(crate) fn lower_deoptimizations(context: &Context<'_>, body: &mut Body) -> Result<()> {
    let calls = calls_of(context.module, body, Intrinsic::Deoptimize);
    call_runtime(context.module, body, &calls);
    Ok(())
}

fn branch_on_guards(context: &Context<'_>, body: &mut Body, stays_widenable: bool) {
    let module = context.module;
    let guards = calls_of(module, body, Intrinsic::Guard);
    let Some(&first) = guards.first() else { return };
    let declaration = body.callee(first).as_global().expect("an intrinsic");
    let convention = module.function(declaration).convention;
    let deoptimize = deoptimize_for(module, body.function(), convention);
    let weights = weights_node(module, &[context.options.guard_pass_weight.into(), 1]);
    expand(module, body, &guards, |body, index, open| {
        let guard = guards[index];
        let (passed, failed) = (body.add_block_after(open), body.append_block());
        let mut condition = body.arguments(guard)[0];
        let mut builder = Builder::at_end(module, body, open);
        builder.attribute_to(guard);
        if stays_widenable {
            let widenable = builder.intrinsic(Intrinsic::WidenableCondition, &[], Type::I1, &[]);
            condition = builder.binary(Opcode::And, condition, widenable);
        }
        let branch = builder.branch(condition, passed, failed);
        body.attach(branch, Name::PROF, weights);
        if let Some(node) = body.attachment(guard, Name::MAKE_IMPLICIT) {
            body.attach(branch, Name::MAKE_IMPLICIT, node);
        }
        turn_into_exit(module, body, guard, deoptimize);
        body.append(failed, guard);
        return_through(module, body, guard, &mut Some(deoptimize));
        passed
    });
}

/// The guard itself becomes the deoptimization, with every argument but the condition.
fn turn_into_exit(module: &Module, body: &mut Body, guard: Inst, deoptimize: Global) {
    let mut call = *body.call(guard);
    let old = &module.attributes[call.attributes];
    if let Some(rest) = old.parameters.get(1..) {
        call.attributes = module.attributes.list(old.function, old.result, rest);
    }
    call.function_type = module.globals[deoptimize].value_type;
    let arguments = SmallVec::<Value, 4>::from(&body.arguments(guard)[1..]);
    body.redirect_call(guard, call, deoptimize.into(), &arguments);
    body.set_type(guard, result_type(module, body.function()));
    body.set_attachments(guard, &[]);
}

/// The runtime finishes the frame and returns to its caller, so the call itself never returns.
pub(crate) fn call_runtime(module: &Module, body: &mut Body, calls: &[Inst]) {
    if calls.is_empty() {
        return;
    }
    let strategy = module.strategy_of(body.function());
    let symbol = strategy.map_or("__llvm_deoptimize", |it| &it.deopt_symbol);
    // Calls differ in their arguments, so the declaration has none.
    let runtime = module.declare_function(symbol, module.types.function(Type::VOID, &[], false));
    let mut signature = (SmallVec::<Type, 4>::new(), None);
    for &call in calls {
        let arguments = body.arguments(call).iter();
        let parameters = arguments.map(|&it| module.type_of(body, it)).collect();
        if signature.0 != parameters {
            signature = (parameters, None);
        }
        let make_type = || module.types.function(Type::VOID, &signature.0, false);
        let details = body.call_mut(call);
        details.function_type = *signature.1.get_or_insert_with(make_type);
        details.attributes = without_result(module, details.attributes);
        body.operands_mut(call)[0] = runtime.into();
        body.set_type(call, Type::VOID);
        body.set_name(call, None);
        body.set_attachments(call, &[]);
        *body.flags_mut(call) &= Flags::SAFEPOINT;
        let ret = body.next_inst(call).expect("a return follows");
        body.rewrite(ret, Opcode::Unreachable, Type::VOID, &[]);
    }
}
