//! Removes the instructions that nothing with an effect depends on, cycles of phis included.
//!
//! Cost: linear.

use sheaf_core::ir::{Body, Inst};
use sheaf_core::store::Scratch;

use crate::Context;

pub fn run(context: &Context<'_>, body: &mut Body) {
    let mut is_needed = Scratch::<Inst, bool>::filled_in(context.arena, body.inst_bound(), false);
    let (mut pending, mut removable) = (Vec::new(), Vec::with_capacity(body.inst_bound()));
    for root in body.opcode_column().keys() {
        if !body.is_placed(root) || is_needed[root] {
            continue;
        } else if context.module.is_removable(body, root) {
            removable.push(root);
            continue;
        }
        is_needed[root] = true;
        pending.push(root);
        while let Some(inst) = pending.pop() {
            body.resolve_operands(inst);
            let base = body.base(inst).map(|base| body.resolve(base));
            let operands = body.operands(inst).iter().chain(&base);
            for used in operands.filter_map(|it| it.as_inst()) {
                if !std::mem::replace(&mut is_needed[used], true) {
                    pending.push(used);
                }
            }
        }
    }
    for inst in removable.into_iter().filter(|&inst| !is_needed[inst]) {
        body.remove(inst);
    }
}
