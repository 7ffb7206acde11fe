//! The edits that turn a virtual call into something else.

use sheaf_core::ir::{
    Block, Body, Builder, Call, Flags, Global, Inst, Intrinsic, Module, Name, Opcode, Position,
    Predicate, Type, Value,
};

use super::DevirtCheck;
use crate::edit;

/// The branch weights of a check that all but never fails.
const LIKELY: [u64; 2] = [1 << 20, 1];

pub fn make_direct(
    module: &Module,
    body: &mut Body,
    call: Inst,
    callee: Global,
    check: DevirtCheck,
) {
    let direct = match check {
        DevirtCheck::None => call,
        DevirtCheck::Trap => {
            let [right, wrong] = branch_on_callee(module, body, call, callee);
            let mut builder = Builder::at_end(module, body, wrong);
            builder.attribute_to(call);
            builder.intrinsic(Intrinsic::DebugTrap, &[], Type::VOID, &[]);
            builder.jump(right);
            call
        }
        // Nothing may come between such a call and its `ret`, so there is nowhere to join.
        DevirtCheck::Fallback if body.flags(call).contains(Flags::MUSTTAIL) => return,
        DevirtCheck::Fallback => version(module, body, call, callee),
    };
    let (site, arguments) = (*body.call(direct), body.arguments(direct).to_vec());
    redirect(module, body, direct, site, callee, &arguments);
}

/// Gives an indirect call a direct callee, and drops what described the indirect one.
pub fn redirect(
    module: &Module,
    body: &mut Body,
    call: Inst,
    site: Call,
    callee: Global,
    arguments: &[Value],
) {
    let is_about_pointer =
        |name: Name| matches!(&module.names[name], b"ptrauth" | b"kcfi" | b"callees");
    body.redirect_call(call, site, callee.into(), arguments);
    body.remove_bundles(call, is_about_pointer);
    body.retain_attachments(call, |it| {
        it.kind != Name::PROF && !is_about_pointer(it.kind)
    });
}

/// Removes a call whose result is `value`. The phis of a landing pad are left stale.
pub fn replace_with(body: &mut Body, call: Inst, value: Value) {
    if body.opcode(call) == Opcode::Invoke {
        edit::invoke_to_call(body, call);
    }
    body.replace(call, value);
}

/// Splits the block before `call` with a test of its callee. Returns the block that the call now
/// starts, and an empty one for when the callee is another.
fn branch_on_callee(module: &Module, body: &mut Body, call: Inst, expected: Global) -> [Block; 2] {
    let head = body.block_at(Position::Before(call));
    let right = body.split_before(call);
    let wrong = body.add_block_after(head);
    let callee = body.callee(call);
    let mut builder = Builder::at_end(module, body, head);
    builder.attribute_to(call);
    let is_right = builder.compare(Predicate::Eq, callee, expected.into());
    let branch = builder.branch(is_right, right, wrong);
    edit::set_branch_weights(module, body, branch, &LIKELY);
    [right, wrong]
}

/// Replaces `call` with two copies, and returns the one that runs when the callee is `expected`.
fn version(module: &Module, body: &mut Body, call: Inst, expected: Global) -> Inst {
    let [right, wrong] = branch_on_callee(module, body, call, expected);
    let is_invoke = body.opcode(call) == Opcode::Invoke;
    let join = if is_invoke {
        let [normal, unwind] = body.invoke_targets(call);
        body.edit_phis(unwind, |body, phi| {
            let value = body
                .incoming_from(phi, right)
                .expect("an entry for each edge");
            body.add_incoming(phi, value, wrong);
        });
        body.split_edge(right, normal)
    } else {
        body.split_before(body.next_inst(call).expect("a block ends in a terminator"))
    };
    body.remove(call);
    let copies = [right, wrong].map(|block| {
        let copy = body.duplicate(call);
        body.append(block, copy);
        if !is_invoke {
            body.append_jump(block, join);
        }
        copy
    });
    if body.ty(call) != Type::VOID {
        let entries = [
            copies[0].into(),
            right.into(),
            copies[1].into(),
            wrong.into(),
        ];
        let phi = body.create(Opcode::Phi, body.ty(call), &entries);
        body.place(phi, body.start_of(join));
        body.replace(call, phi.into());
    }
    copies[0]
}
