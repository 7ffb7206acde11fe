//! Safepoints: where the collector may run, and what it must be told there.
//!
//! Polls are placed first. Then [`prepare`] gives each derived reference a base, and either [`mark`]
//! leaves the rest to the back end, or [`statepoints`] spells it out in the IR.

mod bases;
mod edges;
pub(crate) mod mark;
pub(crate) mod polls;
mod prepare;
pub(crate) mod redundant_polls;
mod rematerialize;
mod scalarize;
pub(crate) mod statepoints;
mod trips;
mod undefined;

use sheaf_core::ir::{
    AttributeKind, Body, Constant, Flags, Global, Inst, Intrinsic, Module, Name, Opcode, Type,
};

/// Whether the collector may run during a call while the caller's frame is on the stack.
/// An explicit statepoint does not count: it needs nothing more.
pub(crate) fn is_safepoint(module: &Module, body: &Body, inst: Inst) -> bool {
    !body.flags(inst).contains(Flags::MUSTTAIL) && may_collect(module, body, inst)
}

fn may_collect(module: &Module, body: &Body, inst: Inst) -> bool {
    if !matches!(body.opcode(inst), Opcode::Call | Opcode::Invoke) {
        return false;
    }
    let calls_out = match module.intrinsic(body, inst) {
        Some(Intrinsic::Deoptimize | Intrinsic::AtomicMemcpy | Intrinsic::AtomicMemmove) => true,
        Some(_) => false,
        None => {
            let callee = module.interned(body.callee(inst));
            !matches!(callee, Some(Constant::Assembly(_))) && !is_library_leaf(module, body, inst)
        }
    };
    calls_out && (module.call_string(body, inst, Name::GC_LEAF_FUNCTION)).is_none()
}

/// Optimizers make calls to the C library's pure routines, which no front end could have marked.
fn is_library_leaf(module: &Module, body: &Body, call: Inst) -> bool {
    const MATHEMATICS: &[&str] = &[
        "acos",
        "acosh",
        "asin",
        "asinh",
        "atan",
        "atan2",
        "atanh",
        "cbrt",
        "ceil",
        "copysign",
        "cos",
        "cosh",
        "erf",
        "erfc",
        "exp",
        "exp10",
        "exp2",
        "expm1",
        "fabs",
        "fdim",
        "floor",
        "fma",
        "fmax",
        "fmin",
        "fmod",
        "frexp",
        "hypot",
        "ilogb",
        "ldexp",
        "lgamma",
        "llrint",
        "llround",
        "log",
        "log10",
        "log1p",
        "log2",
        "logb",
        "lrint",
        "lround",
        "modf",
        "nearbyint",
        "nextafter",
        "pow",
        "remainder",
        "remquo",
        "rint",
        "round",
        "roundeven",
        "scalbln",
        "scalbn",
        "sin",
        "sincos",
        "sinh",
        "sqrt",
        "tan",
        "tanh",
        "tgamma",
        "trunc",
    ];
    const STRINGS: &[&str] = &[
        "bcmp", "memchr", "memcmp", "memcpy", "memmove", "mempcpy", "memset", "stpcpy", "strchr",
        "strcmp", "strcpy", "strlen", "strncmp", "strncpy", "strnlen",
    ];
    let (Some(callee), Some(&first)) = (
        module.direct_callee(body, call),
        body.arguments(call).first(),
    ) else {
        return false;
    };
    if module.function(callee).has_body || body.call(call).has_bundles() {
        return false;
    }
    let symbol = module.symbol(callee);
    let is_in = |names: &[&str], name| names.binary_search_by(|it| it.as_bytes().cmp(name)).is_ok();
    match module.type_of(body, first) {
        Type::PTR => is_in(STRINGS, symbol),
        Type::DOUBLE => is_in(MATHEMATICS, symbol),
        Type::FLOAT | Type::FP80 => {
            matches!(symbol.split_last(), Some((b'f' | b'l', stem)) if is_in(MATHEMATICS, stem))
        }
        _ => false,
    }
}

pub(crate) fn is_call_of(body: &Body, inst: Inst, function: Global) -> bool {
    matches!(body.opcode(inst), Opcode::Call | Opcode::Invoke)
        && body.callee(inst) == function.into()
}

/// The poll function of the body's strategy, if the module has it.
pub(crate) fn poll_function(module: &Module, body: &Body) -> Option<Global> {
    module.find_global(&module.strategy_of(body.function())?.poll_function)
}

pub(crate) fn is_poll_function(module: &Module, function: Global) -> bool {
    let symbol = module.symbol(function);
    let mut strategies = module.strategies.iter();
    strategies.any(|it| it.poll_function.as_bytes() == symbol)
}

/// Whether a call is a poll, or may be the slow path of one that is already inlined.
pub(crate) fn is_poll_like(module: &Module, body: &Body, call: Inst) -> bool {
    module.direct_callee(body, call).is_some_and(|callee| {
        is_poll_function(module, callee) || module.function_has(callee, AttributeKind::Cold)
    })
}

/// Names `inst` after `model`, if that has a name.
fn name_after(module: &Module, body: &mut Body, inst: Inst, model: Inst, suffix: &str) {
    let name = body.name(model);
    let name = name.map(|it| [&module.names[it], suffix.as_bytes()].concat());
    body.set_name(inst, name.map(|it| module.names.intern(it)));
}
