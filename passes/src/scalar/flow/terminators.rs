//! Simplifies terminators by what they and their targets are. Phis are left stale.

use sheaf_core::ir::{
    AttributeKind, Block, Body, Builder, Flags, Inst, Intrinsic, Module, Name, Opcode, Predicate,
    Type, Value,
};
use smallvec::SmallVec;

use crate::edit::{self, is_dead_end};

/// Ends blocks at the calls that never return, and drops the unwind edges that do nothing.
pub(super) fn end_at_dead_ends(module: &Module, body: &mut Body) {
    for inst in body.rows() {
        match body.opcode(inst) {
            _ if !body.is_placed(inst) => {}
            Opcode::Invoke => {
                let [_, pad] = body.invoke_targets(inst);
                let is_statepoint = body.ty(inst) == Type::TOKEN;
                if !is_statepoint
                    && (!module.may_unwind(body, inst) || is_idle_pad(module, body, pad).is_some())
                {
                    edit::invoke_to_call(body, inst);
                }
            }
            Opcode::Call => {
                let next = body.next_inst(inst).expect("a terminator follows");
                match module.intrinsic(body, inst) {
                    Some(Intrinsic::Assume) if body.operand(inst, 1) == Value::FALSE => {
                        edit::end_with_unreachable(body, inst)
                    }
                    None if body.opcode(next) != Opcode::Unreachable
                        && !body.flags(inst).contains(Flags::MUSTTAIL)
                        && module.call_has(body, inst, AttributeKind::NoReturn) =>
                    {
                        edit::end_with_unreachable(body, next)
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
}

/// `Some` if a landing pad catches nothing, and only sends the exception on.
fn is_idle_pad(module: &Module, body: &Body, mut block: Block) -> Option<()> {
    const MAX_STEPS: usize = 32;
    let pad = body
        .landing_pad(block)
        .filter(|&it| body.operands(it).is_empty())?;
    // The exception, and the values that hold its pointer.
    let mut holders = SmallVec::<Value, 8>::from(&[pad.into()]);
    let (mut inst, mut from) = (pad, block);
    for _ in 0..MAX_STEPS {
        inst = body.next_inst(inst)?;
        if body.opcode(inst) == Opcode::Jump {
            (from, block) = (block, body.operand(inst, 0).as_block()?);
            inst = body.first_inst(block)?;
        }
        let is_first = |index| module.is_zero(index);
        let source = match (body.opcode(inst), body.operands(inst)) {
            (Opcode::Resume, &[exception]) => return holders.contains(&exception).then_some(()),
            (Opcode::Phi, operands) if operands.len() <= 8 * MAX_STEPS => {
                body.incoming_from(inst, from)
            }
            (Opcode::ExtractValue, &[whole, index]) => is_first(index).then_some(whole),
            (Opcode::InsertValue, &[rest, member, index]) => {
                Some(if is_first(index) { member } else { rest })
            }
            _ if module.intrinsic(body, inst) == Some(Intrinsic::LifetimeEnd) => None,
            _ => return None,
        };
        if source.is_some_and(|it| holders.contains(&it)) {
            holders.push(inst.into());
        }
    }
    None
}

pub(super) fn fold(module: &Module, body: &mut Body) {
    // Backwards, so that a dead end spreads to the blocks that can only lead to it.
    let blocks: Vec<Block> = body.blocks().collect();
    for &block in blocks.iter().rev() {
        let end = body.terminator(block);
        body.resolve_operands(end);
        if body.opcode(end) == Opcode::Switch {
            fold_switch(module, body, end);
        }
        if let (Opcode::Branch, &[condition, if_true, if_false]) =
            (body.opcode(end), body.operands(end))
        {
            let target = match condition {
                Value::FALSE => Some(if_false),
                _ if condition == Value::TRUE
                    || if_true == if_false
                    || is_dead_end(body, if_false) =>
                {
                    Some(if_true)
                }
                _ => is_dead_end(body, if_true).then_some(if_false),
            };
            if let Some(target) = target.and_then(Value::as_block) {
                edit::make_jump(body, end, target);
            }
        }
        if body.opcode(end) == Opcode::Unreachable
            || body.opcode(end) == Opcode::Jump && is_dead_end(body, body.operand(end, 0))
        {
            let leads_there = |&inst: &Inst| {
                !matches!(body.opcode(inst), Opcode::LandingPad | Opcode::Phi)
                    && module.always_continues(body, inst)
            };
            let first = body
                .insts_backwards(block)
                .take_while(leads_there)
                .last()
                .unwrap_or(end);
            if body.opcode(first) != Opcode::Unreachable {
                edit::end_with_unreachable(body, first);
            }
        }
    }
}

fn fold_switch(module: &Module, body: &mut Body, switch: Inst) {
    /// With more cases, a default that is never taken spares a jump table its range check.
    const MAX_CASES_WITHOUT_TABLE: usize = 3;
    let [value, default] = body.leading(switch);
    if module.as_int(value).is_some() {
        let case = body.cases(switch).find(|case| case.0 == value);
        let target = case.map(|case| case.1).or(default.as_block());
        return edit::make_jump(body, switch, target.expect("a block"));
    }
    let count = body.cases(switch).len();
    if is_dead_end(body, default) && (1..=MAX_CASES_WITHOUT_TABLE).contains(&count) {
        edit::make_case_default(module, body, switch, count - 1);
    }
    let default = body.operand(switch, 1);
    let is_needed =
        |(_, target): (Value, Block)| default != target.into() && !is_dead_end(body, target.into());
    if !body.cases(switch).all(is_needed) {
        let keep: Vec<bool> = body.cases(switch).map(is_needed).collect();
        edit::retain_cases(module, body, switch, |index| keep[index]);
    }
    let Some((first, target)) = body.cases(switch).next() else {
        return edit::make_jump(body, switch, default.as_block().expect("a block"));
    };
    let weights = module.branch_weights(body, switch).map(Vec::from_iter);
    let count = body.cases(switch).len();
    let condition = match (count, one_range(module, body, switch)) {
        (1, _) => Builder::before(module, body, switch).compare(Predicate::Eq, value, first),
        (_, Some(low)) => {
            let mut builder = Builder::before(module, body, switch);
            let offset = builder.binary_with(Opcode::Sub, value, low);
            builder.compare(
                Predicate::Ule,
                offset,
                module.int(builder.type_of(value), count as i64 - 1),
            )
        }
        _ => return,
    };
    body.rewrite(
        switch,
        Opcode::Branch,
        Type::VOID,
        &[condition, target.into(), default],
    );
    body.retain_attachments(switch, |it| it.kind != Name::PROF);
    if let Some([default, cases @ ..]) = weights.as_deref() {
        edit::set_branch_weights(module, body, switch, &[cases.iter().sum(), *default]);
    }
}

/// The least case, if all cases are consecutive and have one target.
fn one_range(module: &Module, body: &Body, switch: Inst) -> Option<i64> {
    let (_, target) = body.cases(switch).next()?;
    let (low, high) = body
        .cases(switch)
        .try_fold((i64::MAX, i64::MIN), |(low, high), case| {
            let number = module.as_int(case.0).filter(|_| case.1 == target)?;
            Some((low.min(number), high.max(number)))
        })?;
    (high.abs_diff(low) < body.cases(switch).len() as u64).then_some(low)
}
