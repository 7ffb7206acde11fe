//! The cost model: a callee's size, less what its arguments save, against the site's threshold.
//!
//! Costs are in the units of LLVM's `-inline-threshold`, where a plain instruction is five.

use std::cell::OnceCell;
use std::sync::Arc;

use sheaf_core::analysis::{Cfg, Loops};
use sheaf_core::ir::{
    AttributeKind, Block, Body, Global, Inst, Intrinsic, IntrinsicEffect, Module, Opcode, Value,
};
use sheaf_core::store::Handle;

use super::callee::{Holds, Inlinable};
use super::legality::differ_in_features;
use crate::{Context, deopt};

const INSTRUCTION: i32 = 5;
/// What a call costs beyond its arguments: the jumps, the frame, and values kept out of its way.
const CALL: i32 = 30;
/// What code that seldom runs is divided by: it takes room, but no time.
const COLD_DISCOUNT: i32 = 3;
/// A guess at the code that a constant condition cuts off.
const FOLDED_BRANCH: i32 = 30;
const DEVIRTUALIZED_CALL: i32 = 100;
/// A site in a loop gets this multiple of its threshold.
const LOOP_FACTOR: i32 = 2;
/// The copies that unroll a recursion get this multiple together: they save half of all its calls.
const RECURSION_FACTOR: i32 = 3;
/// The threshold for the only use of a local function, whose own copy then goes away.
const ONLY_USE_THRESHOLD: i32 = 4000;
const SIZE_THRESHOLD: i32 = 50;
/// More than this could overflow the stack of a caller that recurses, or seldom makes the call.
const MAX_FRAME_BYTES: u64 = 1024;
/// What it is worth to bring a call into a function whose target features let it be inlined.
const FREED_CALL: i32 = 100;
/// The room that such a call's vectors take in the frame until then.
const FREED_CALL_BYTES: u64 = 128;

/// The price of a function's body.
#[derive(Debug)]
pub(super) struct Cost {
    total: i32,
    /// How many calls are of small functions with other target features, such as Rust's intrinsics.
    stranded_calls: i32,
    parameters: Box<[Savings]>,
}

/// What goes away when an argument is of a special kind.
#[derive(Clone, Copy, Debug, Default)]
struct Savings {
    if_constant: i32,
    /// Accesses through it become values if it points into the caller's frame.
    if_local: i32,
}

/// The size that the cost model lets a caller of `size` reach.
pub(super) fn room_to_grow(size: u64) -> u64 {
    2000 + 4 * size
}

/// `None` if no site could afford the function. It stops early, so large functions cost little.
pub(super) fn measure(context: &Context<'_>, body: &Body) -> Option<Cost> {
    let (module, function) = (context.module, body.function());
    if module.function_has(function, AttributeKind::NoInline) || module.is_interposable(function) {
        return None;
    }
    // Arguments save at most half.
    let limit = match has_one_use(context, function) {
        true => ONLY_USE_THRESHOLD,
        false => threshold_of(context, function).saturating_mul(2 * LOOP_FACTOR),
    };
    let limit = limit.saturating_add(2 * call_price(body.parameters().len()));
    let mut cost = Cost {
        total: 0,
        stranded_calls: 0,
        parameters: vec![Savings::default(); body.parameters().len()].into(),
    };
    for block in body.blocks() {
        let discount = match is_cold(module, body, block) {
            true => COLD_DISCOUNT,
            false => 1,
        };
        for inst in body.insts(block) {
            cost.total += price(module, body, inst) / discount;
            cost.note_savings(body, inst);
            cost.stranded_calls += i32::from(discount == 1 && is_stranded(context, body, inst));
            if cost.total > limit.saturating_add(cost.freed_worth()) {
                return None;
            }
        }
    }
    Some(cost)
}

fn is_stranded(context: &Context<'_>, body: &Body, inst: Inst) -> bool {
    let callee = (body.opcode(inst) == Opcode::Call).then(|| body.callee(inst).as_global());
    callee.flatten().is_some_and(|callee| {
        context.module.globals[callee].linkage.is_local()
            && context.module.globals[callee].as_function().is_some()
            && differ_in_features(context.module, body.function(), callee)
            && (context.callees.summary(callee)).is_some_and(|it| it.inlinable().is_some())
    })
}

pub(super) fn affords_unrolling(
    context: &Context<'_>,
    body: &Body,
    cost: &Cost,
    copies: usize,
) -> bool {
    use AttributeKind::{MinSize, OptNone, OptSize};
    let has = |kind| context.module.function_has(body.function(), kind);
    let growth = cost.total - call_price(cost.parameters.len());
    let threshold = threshold_of(context, body.function()).saturating_mul(RECURSION_FACTOR);
    i64::from(growth) * copies as i64 <= threshold.into()
        && ![MinSize, OptNone, OptSize].into_iter().any(has)
}

fn price(module: &Module, body: &Body, inst: Inst) -> i32 {
    use Opcode::*;
    let operands = body.operands(inst);
    // Nothing is quite free, or a function of any size could be.
    let slight = 1;
    match body.opcode(inst) {
        Phi | Jump | Branch | Return | Unreachable | Alloca | Trunc | BitCast | PtrToInt
        | IntToPtr | Freeze | ExtractValue | InsertValue => slight,
        GetElementPtr if operands[1..].iter().all(|it| it.is_constant()) => slight,
        Switch => INSTRUCTION * operands.len().min(1 << 16) as i32 / 2,
        Call | Invoke | CallBranch => match module.intrinsic(body, inst) {
            Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => slight,
            Some(intrinsic) if intrinsic.effect() == IntrinsicEffect::Hint => slight,
            Some(_) => INSTRUCTION,
            None => call_price(body.arguments(inst).len()),
        },
        _ => INSTRUCTION,
    }
}

fn call_price(arguments: usize) -> i32 {
    CALL + INSTRUCTION * arguments.min(1 << 16) as i32
}

impl Cost {
    pub(super) fn has_stranded_calls(&self) -> bool {
        self.stranded_calls > 0
    }

    fn freed_worth(&self) -> i32 {
        (self.stranded_calls * FREED_CALL).min(ONLY_USE_THRESHOLD)
    }

    fn note_savings(&mut self, body: &Body, inst: Inst) {
        let mut credit = |value: Value, if_constant, if_local| {
            let parameter = value.as_inst().map(Handle::index);
            if let Some(savings) = parameter.and_then(|it| self.parameters.get_mut(it)) {
                savings.if_constant += if_constant;
                savings.if_local += if_local;
            }
        };
        match (body.opcode(inst), body.operands(inst)) {
            (Opcode::Load, &[address]) | (Opcode::Store, &[_, address]) => {
                let field = body.defined_by(address, Opcode::GetElementPtr);
                let object = field.map_or(address, |field| body.operand(field, 0));
                credit(object, 0, INSTRUCTION);
            }
            (Opcode::Branch | Opcode::Switch, &[value, ..]) => credit(value, FOLDED_BRANCH, 0),
            (Opcode::Call | Opcode::Invoke, &[callee, ..]) => credit(callee, DEVIRTUALIZED_CALL, 0),
            (Opcode::ICmp, &[left, right]) if right.is_constant() => credit(left, FOLDED_BRANCH, 0),
            (opcode, &[left, right]) if opcode.is_binary() => {
                credit(left, INSTRUCTION, 0);
                credit(right, INSTRUCTION, 0);
            }
            _ => {}
        }
    }
}

/// Whether the block plainly leaves the paths that the program usually takes.
fn is_cold(module: &Module, body: &Body, block: Block) -> bool {
    matches!(
        body.opcode(body.terminator(block)),
        Opcode::Unreachable | Opcode::Resume
    ) || deopt::exit_of(module, body, block).is_some()
        || body.landing_pad(block).is_some()
}

fn has_one_use(context: &Context<'_>, function: Global) -> bool {
    context.module.globals[function].linkage.is_local()
        && context.callees.demand(function).mentions == 1
}

fn threshold_of(context: &Context<'_>, callee: Global) -> i32 {
    let options = context.options;
    if context.module.function_has(callee, AttributeKind::Cold) {
        options.inline_cold_threshold.min(options.inline_threshold)
    } else if context
        .module
        .function_has(callee, AttributeKind::InlineHint)
    {
        options.inline_hint_threshold.max(options.inline_threshold)
    } else {
        options.inline_threshold
    }
}

/// Judges the sites of one caller.
pub(super) struct Model<'a> {
    context: &'a Context<'a>,
    body: &'a Body,
    /// Made only when a decision depends on it.
    cfg: OnceCell<Arc<Cfg>>,
}

impl<'a> Model<'a> {
    pub(super) fn new(context: &'a Context<'a>, body: &'a Body) -> Self {
        Self {
            context,
            body,
            cfg: OnceCell::new(),
        }
    }

    /// How far the call is below its threshold, or `None` if it is above.
    pub(super) fn margin(&self, call: Inst, callee: &Inlinable) -> Option<i32> {
        let (context, body) = (self.context, self.body);
        let (module, function) = (context.module, callee.body.function());
        let holds = callee.facts.holds;
        let measured = callee.cost.as_ref()?;
        let (freed_worth, freed_bytes) = match measured.stranded_calls {
            count @ 1.. if differ_in_features(module, body.function(), function) => {
                (measured.freed_worth(), count as u64 * FREED_CALL_BYTES)
            }
            _ => (0, 0),
        };
        if holds.intersects(Holds::DYNAMIC_ALLOCA | Holds::IDENTITY)
            || callee.facts.frame_bytes > MAX_FRAME_BYTES + freed_bytes
        {
            return None;
        }
        let cost = self.net_cost(call, measured) - freed_worth;
        let block = body.block_of(call)?;
        let caller_has = |kind| module.function_has(body.function(), kind);
        let usual = threshold_of(context, function);
        let threshold = if super::site_has(module, body, call, AttributeKind::Cold)
            || module.function_has(function, AttributeKind::Cold)
            || is_cold(module, body, block)
        {
            usual.min(context.options.inline_cold_threshold)
        } else if has_one_use(context, function) && usual > 0 {
            ONLY_USE_THRESHOLD
        } else if caller_has(AttributeKind::MinSize) {
            0
        } else if caller_has(AttributeKind::OptSize) {
            usual.min(SIZE_THRESHOLD)
        } else if cost > usual && self.loops().depth(block) > 0 {
            usual.saturating_mul(LOOP_FACTOR)
        } else {
            usual
        };
        (cost <= threshold).then(|| threshold.saturating_sub(cost))
    }

    fn net_cost(&self, call: Inst, cost: &Cost) -> i32 {
        let body = self.body;
        let saving = |(&argument, savings): (&Value, &Savings)| {
            if argument.is_constant() {
                savings.if_constant
            } else {
                body.defined_by(argument, Opcode::Alloca)
                    .map_or(0, |_| savings.if_local)
            }
        };
        let arguments = body.arguments(call).iter().zip(&cost.parameters);
        let savings: i32 = arguments.map(saving).sum();
        cost.total - savings.min(cost.total / 2) - call_price(cost.parameters.len())
    }

    fn loops(&self) -> &Loops {
        self.cfg.get_or_init(|| Cfg::of(self.body)).loops()
    }
}
