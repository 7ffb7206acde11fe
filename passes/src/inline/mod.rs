//! The inliner. It runs bottom-up, so a callee is already optimized and has had its own calls
//! inlined, and the calls that it brings along need no second look, unless the caller has more
//! target features than it had.
//!
//! Cost: a decision reads only the callee's summary, and each inlined instruction is copied once.

mod callee;
mod cost;
mod legality;
mod metadata;
pub(crate) mod speculate;
mod splice;
mod unwind;

pub(crate) use callee::Inlinable;
use sheaf_core::Result;
use sheaf_core::ir::{AttributeKind, Body, Inst, Module, Opcode};
pub(crate) use splice::{Site, splice};

use self::cost::{Cost, Model};
use self::legality::{Caller, differ_in_features};
use crate::Context;

/// No function grows past this many instructions, whatever is marked `alwaysinline`.
const MAX_CALLER_SIZE: u64 = 1 << 22;
/// No larger callee is inlined, so a chain of calls that doubles at each step soon stops growing.
const MAX_CALLEE_SIZE: u64 = 1 << 16;

/// How many layers of code that lacks a caller's target features are looked through.
const MAX_ROUNDS: u32 = 3;

/// Which calls a pass inlines.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    /// Those marked `alwaysinline`, even if a frame drops out of the deopt state.
    Always,
    /// Those marked `alwaysinline`, unless a frame would drop out.
    Marked,
    /// As `Marked`, and those that the cost model picks.
    Profitable,
}

/// `inline`.
pub(crate) fn inline_profitable(context: &Context<'_>, body: &mut Body) -> Result<()> {
    let is_recursive = run(context, body, Policy::Profitable);
    if is_recursive {
        body.sweep();
        unroll_recursion(context, body);
    }
    Ok(())
}

/// `inline-marked`.
pub(crate) fn inline_marked(context: &Context<'_>, body: &mut Body) -> Result<()> {
    run(context, body, Policy::Marked);
    Ok(())
}

/// `always-inline`.
pub(crate) fn inline_always(context: &Context<'_>, body: &mut Body) -> Result<()> {
    run(context, body, Policy::Always);
    Ok(())
}

/// A call that is worth inlining.
struct Candidate<'a> {
    /// Its place among the candidates, which are found in layout order.
    index: usize,
    call: Inst,
    callee: &'a Inlinable,
    /// How far it is below its threshold. `None` if it is forced.
    margin: Option<i32>,
}

/// Returns whether the function calls itself.
fn run(context: &Context<'_>, body: &mut Body, policy: Policy) -> bool {
    let (module, caller) = (context.module, body.function());
    let frees_calls = |it: &Candidate<'_>| {
        it.callee.cost.as_ref().is_none_or(Cost::has_stranded_calls)
            && differ_in_features(module, caller, it.callee.body.function())
    };
    let mut round = 1;
    loop {
        let (candidates, is_recursive) = find_candidates(context, body, policy);
        let looks_again = policy == Policy::Profitable && candidates.iter().any(frees_calls);
        inline(module, body, candidates, policy);
        if !looks_again || round == MAX_ROUNDS {
            return is_recursive;
        }
        body.sweep();
        round += 1;
    }
}

/// A small function that calls itself takes in one level of those calls, which saves most of the
/// calls at the leaves of a tree.
fn unroll_recursion(context: &Context<'_>, body: &mut Body) {
    let module = context.module;
    let is_wanted = |&call: &Inst| {
        crate::gc::is_call_of(body, call, body.function())
            && !site_has(module, body, call, AttributeKind::NoInline)
    };
    let calls = Vec::from_iter(body.all_insts().filter(is_wanted));
    // A single call is a chain, which has one leaf and may yet become a loop.
    if calls.len() < 2 {
        return;
    }
    let Some(callee) = Inlinable::for_itself(context, body, calls.len()) else {
        return;
    };
    let candidates = calls
        .into_iter()
        .enumerate()
        .map(|(index, call)| Candidate {
            index,
            call,
            callee: &callee,
            margin: Some(0),
        });
    inline(module, body, candidates.collect(), Policy::Profitable);
}

fn inline(module: &Module, body: &mut Body, mut candidates: Vec<Candidate<'_>>, policy: Policy) {
    if candidates.is_empty() {
        return;
    }

    // The best go first, in case the caller's room runs out.
    candidates.sort_by_key(|it| it.margin.map(|margin| -margin));
    let mut caller = Caller::new(module, body);
    let mut size = caller.size;
    let room = cost::room_to_grow(size);
    candidates.retain(|candidate| {
        let added = candidate.callee.size_at(body, candidate.call);
        let grown = size + added;
        let fits = added <= MAX_CALLEE_SIZE
            && grown <= MAX_CALLER_SIZE
            && (candidate.margin.is_none() || grown <= room);
        let is_taken = fits && caller.admit(body, candidate, policy);
        if is_taken {
            size = grown;
        }
        is_taken
    });
    caller.commit();

    let depths = candidates
        .iter()
        .map(|it| it.callee.body.inlining_depth + 1);
    body.inlining_depth = depths.fold(body.inlining_depth, u32::max);
    candidates.sort_unstable_by_key(|it| it.index);
    let sites = candidates.iter().map(|it| Site {
        call: it.call,
        callee: &it.callee.body,
        lends_state: false,
    });
    splice(module, body, &Vec::from_iter(sites));
}

fn find_candidates<'a>(
    context: &Context<'a>,
    body: &Body,
    policy: Policy,
) -> (Vec<Candidate<'a>>, bool) {
    let module = context.module;
    let optimizes = !module.function_has(body.function(), AttributeKind::OptNone);
    let model = (policy == Policy::Profitable && optimizes).then(|| Model::new(context, body));
    // Polls stay calls until the needless ones are removed.
    let poll = crate::gc::poll_function(module, body).filter(|_| policy != Policy::Always);
    let (mut candidates, mut is_recursive) = (Vec::new(), false);
    for call in body.all_insts() {
        let is_call = matches!(body.opcode(call), Opcode::Call | Opcode::Invoke);
        let Some(function) = is_call.then(|| body.callee(call).as_global()).flatten() else {
            continue;
        };
        if function == body.function() {
            is_recursive = true;
        } else if Some(function) != poll
            && let Some(summary) = context.callees.summary(function)
            && let Some(callee) = summary.inlinable()
            && !site_has(module, body, call, AttributeKind::NoInline)
        {
            let margin = match module.call_has(body, call, AttributeKind::AlwaysInline) {
                true => None,
                false => match model.as_ref().and_then(|it| it.margin(call, callee)) {
                    None => continue,
                    margin => margin,
                },
            };
            candidates.push(Candidate {
                index: candidates.len(),
                call,
                callee,
                margin,
            });
        }
    }
    (candidates, is_recursive)
}

fn site_has(module: &Module, body: &Body, call: Inst, kind: AttributeKind) -> bool {
    module
        .attributes
        .function_has(body.call(call).attributes, kind)
}
