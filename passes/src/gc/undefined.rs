//! Makes undefined references null.
//!
//! A program may hand one on if it never follows it. But a collector follows whatever bits stand for
//! it, in the frame of a callee or a caller, or in the heap.
//!
//! Cost: linear.

use sheaf_core::ir::{Body, Constant, GcStrategy, Module, Value};

pub(super) fn run(module: &Module, body: &mut Body, strategy: &GcStrategy) {
    let defined = |value| with_nulls(module, strategy, value);
    let is_sound = |&it: &Value| it.as_interned().is_none() || defined(it).is_none();
    if body.operand_pool().iter().all(is_sound) {
        return;
    }
    for inst in body.rows() {
        // Bundles and intrinsics, such as deoptimization state, can say that a value is undefined.
        let count = match body.opcode(inst).is_call() {
            _ if !body.is_placed(inst) || module.intrinsic(body, inst).is_some() => 0,
            true => 1 + body.arguments(inst).len(),
            false => body.operands(inst).len(),
        };
        for operand in &mut body.operands_mut(inst)[..count] {
            *operand = defined(*operand).unwrap_or(*operand);
        }
    }
}

/// `None` if `value` is no constant with an undefined reference in it.
fn with_nulls(module: &Module, strategy: &GcStrategy, value: Value) -> Option<Value> {
    let holds_references = |ty| strategy.holds_references(&module.types, ty);
    match *module.interned(value)? {
        Constant::Undef(ty) | Constant::Poison(ty) if holds_references(ty) => Some(module.zero(ty)),
        Constant::Aggregate { ty, ref members } if holds_references(ty) => {
            let define = |&it: &Value| with_nulls(module, strategy, it).unwrap_or(it);
            let defined = Vec::from_iter(members.iter().map(define));
            (defined[..] != members[..]).then(|| module.aggregate(ty, &defined))
        }
        _ => None,
    }
}
