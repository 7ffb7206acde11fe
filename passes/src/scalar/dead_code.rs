//! Removes the instructions that nothing with an effect depends on, cycles of phis included.
//!
//! Cost: linear.

use sheaf_core::ir::{Body, Inst, Value};
use sheaf_core::store::Scratch;

use crate::Context;

pub fn run(context: &Context<'_>, body: &mut Body) {
    let (module, arena, bound) = (context.module, context.arena, body.inst_bound());
    body.resolve_all_operands();
    let mut is_needed = Scratch::<Inst, bool>::filled_in(arena, bound + 1, false);
    let spare = Inst::at(bound);
    is_needed[spare] = true;
    // Each row enters once. The spare place lets a row be written before it is known to be new.
    let queue = arena.alloc_slice_fill_copy(bound + 1, Inst::at(0));
    let (mut next, mut end) = (0, 0);
    for root in body.placed_insts() {
        let is_root = !module.is_removable(body, root);
        (is_needed[root], queue[end]) = (is_root, root);
        end += usize::from(is_root);
    }
    while next < end {
        let inst = queue[next];
        next += 1;
        // Whatever is no instruction counts as the spare row, so that nothing has to branch.
        let mut need = |value: Value| {
            let used = value.as_inst_or_past_all().min(spare);
            queue[end] = used;
            end += usize::from(!std::mem::replace(&mut is_needed[used], true));
        };
        body.operands(inst).iter().copied().for_each(&mut need);
        if let Some(base) = body.base(inst) {
            need(body.resolve(base));
        }
    }
    for (inst, _) in is_needed.iter().filter(|(_, is_needed)| !**is_needed) {
        body.remove(inst);
    }
}
