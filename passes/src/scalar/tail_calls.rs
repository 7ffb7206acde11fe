//! Marks `tail` the calls just before a return that cannot reach the caller's frame, so that the
//! back end may make them jumps.
//!
//! Cost: linear.

use sheaf_core::ir::{AttributeKind, Block, Body, Flags, Inst, Intrinsic, Module, Opcode, Value};
use sheaf_core::store::Handle;

use crate::Context;
use crate::memory::{escaped_objects, object_of};

pub fn run(context: &Context<'_>, body: &mut Body) {
    let (module, function) = (context.module, context.module.function(body.function()));
    // A runtime may walk the frames of managed code.
    if function.gc.is_some()
        || module
            .types
            .signature(module.globals[body.function()].value_type)
            .variadic
    {
        return;
    }
    let calls: Vec<Inst> = body
        .blocks()
        .filter_map(|block| last_call(module, body, block))
        .collect();
    let is_in_frame = |inst: Inst| match body.opcode(inst) {
        Opcode::Parameter => {
            let set = module.attributes[function.attributes].parameter(inst.index());
            [
                AttributeKind::ByVal,
                AttributeKind::InAlloca,
                AttributeKind::Preallocated,
            ]
            .into_iter()
            .any(|it| module.attributes.has(set, it))
        }
        opcode => opcode == Opcode::Alloca,
    };
    let exposes_frame = |inst| match module.intrinsic(body, inst) {
        Some(intrinsic) => matches!(
            intrinsic,
            Intrinsic::FrameAddress
                | Intrinsic::AddressOfReturnAddress
                | Intrinsic::PreallocatedSetup
                | Intrinsic::UnwindInit
        ),
        None => {
            body.opcode(inst).is_call() && module.call_has(body, inst, AttributeKind::ReturnsTwice)
        }
    };
    if calls.is_empty() || body.all_insts().any(exposes_frame) {
        return;
    }
    let has_frame = body.rows().any(|it| body.is_live(it) && is_in_frame(it));
    if has_frame && escaped_objects(module, body).iter().any(is_in_frame) {
        return;
    }
    let points_into_frame = |&it: &Value| object_of(body, it).as_inst().is_some_and(is_in_frame);
    let free: Vec<Inst> = calls
        .into_iter()
        .filter(|&it| !body.arguments(it).iter().any(points_into_frame))
        .collect();
    for call in free {
        body.flags_mut(call).insert(Flags::TAIL);
    }
}

/// The call after which a block does nothing but go to a return.
fn last_call(module: &Module, body: &Body, block: Block) -> Option<Inst> {
    let end = body.terminator(block);
    let exit = match body.opcode(end) {
        Opcode::Jump => body.terminator(body.operand(end, 0).as_block()?),
        _ => end,
    };
    let mut before = body
        .insts_backwards(block)
        .skip(1)
        .take_while(|_| body.opcode(exit) == Opcode::Return);
    let call = before.find(|&it| module.intrinsic(body, it) != Some(Intrinsic::LifetimeEnd))?;
    let is_plain = body.opcode(call) == Opcode::Call
        && !body.flags(call).intersects(Flags::NOTAIL | Flags::MUSTTAIL)
        && !body.call(call).has_bundles()
        && module.intrinsic(body, call).is_none();
    is_plain.then_some(call)
}
