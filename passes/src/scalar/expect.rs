//! Turns `llvm.expect` into weights on the branches and switches that test its result.
//!
//! Cost: linear.

use sheaf_core::ir::{Body, Constant, Inst, Intrinsic, Module, Opcode, Value};

use crate::{Context, edit, fold};

/// How much likelier the expected outcome is, as in LLVM.
const LIKELY: u64 = 2000;

pub fn run(context: &Context<'_>, body: &mut Body) {
    let module = context.module;
    const HINTS: [Intrinsic; 2] = [Intrinsic::Expect, Intrinsic::ExpectWithProbability];
    if !HINTS.into_iter().any(|it| module.globals.declares(it)) {
        return;
    }
    let is_hint = |&inst: &Inst| {
        module
            .intrinsic(body, inst)
            .is_some_and(|it| HINTS.contains(&it))
    };
    let hints = Vec::from_iter(body.placed_insts().filter(is_hint));
    if hints.is_empty() {
        return;
    }
    for block in Vec::from_iter(body.blocks()) {
        let end = body.terminator(block);
        let cases: Vec<Value> = match body.opcode(end) {
            Opcode::Branch => vec![Value::FALSE],
            Opcode::Switch => body.cases(end).map(|case| case.0).collect(),
            _ => continue,
        };
        if let Some((value, [likely, unlikely])) = expected(module, body, body.operand(end, 0), 4) {
            let mut weights = vec![unlikely; cases.len() + 1];
            weights[cases
                .iter()
                .position(|&it| it == value)
                .map_or(0, |it| it + 1)] = likely;
            edit::set_branch_weights(module, body, end, &weights);
        }
    }
    for hint in hints {
        let value = body.resolve(body.operand(hint, 1));
        if value != hint.into() {
            body.replace(hint, value);
        }
    }
}

/// The constant that a value is expected to be, with the weights for and against.
fn expected(module: &Module, body: &Body, value: Value, depth: u32) -> Option<(Value, [u64; 2])> {
    let inst = value.as_inst().filter(|_| depth > 0)?;
    match (module.intrinsic(body, inst), body.operands(inst)) {
        (Some(Intrinsic::Expect), &[_, _, constant]) if constant.is_constant() => {
            Some((constant, [LIKELY, 1]))
        }
        (Some(Intrinsic::ExpectWithProbability), &[_, _, constant, chance])
            if constant.is_constant() =>
        {
            let Constant::Float { bits, .. } = module.interned(chance)? else {
                return None;
            };
            let likely = (f64::from_bits(*bits as u64).clamp(0.0, 1.0) * LIKELY as f64) as u64;
            Some((constant, [likely + 1, LIKELY - likely + 1]))
        }
        (None, [first, rest @ ..])
            if body.opcode(inst).is_pure() && rest.iter().all(|it| it.is_constant()) =>
        {
            let (constant, weights) = expected(module, body, *first, depth - 1)?;
            Some((
                fold::instruction(module, body, inst, &[&[constant], rest].concat())?,
                weights,
            ))
        }
        _ => None,
    }
}
