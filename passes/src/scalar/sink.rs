//! Moves each computation down into the branch that needs it, so that other paths neither run it nor
//! hold its result. The operands of a deopt exit or a panic mostly end up there.
//!
//! Cost: linear, since each climb of the dominator tree is bounded.

use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{Block, Body, Inst, Module, Opcode, is_plain_access};
use sheaf_core::store::Scratch;

use super::depends_only_on_operands;
use crate::checks::split_offset;
use crate::{Context, edit};

const MAX_CLIMB: usize = 32;

pub fn run(context: &Context<'_>, body: &mut Body) {
    if body.next_block(body.entry()).is_none() {
        return;
    }
    let (module, cfg) = (context.module, edit::reachable_cfg(body));
    let (dominators, loops) = (cfg.dominators(), cfg.loops());
    // For each value, a block above all its uses so far.
    let mut needed =
        Scratch::<Inst, Option<Block>>::filled_in(context.arena, body.inst_bound(), None);
    let need =
        |needed: &mut Scratch<'_, Inst, Option<Block>>, body: &Body, inst: Inst, block: Block| {
            let Some(home) = body.block_of(inst) else {
                return;
            };
            if home == block {
                needed[inst] = Some(home);
                return;
            }
            let mut above = std::iter::successors(Some(needed[inst].unwrap_or(block)), |&it| {
                dominators.parent(it)
            })
            .take(MAX_CLIMB);
            needed[inst] = above
                .find(|&it| it == home || dominators.dominates(it, block))
                .or(Some(home));
        };
    for &block in cfg.order() {
        for (value, from) in body.phis(block).flat_map(|phi| body.incoming(phi)) {
            value
                .as_inst()
                .inspect(|&it| need(&mut needed, body, it, from));
        }
    }
    for &block in cfg.order().iter().rev() {
        let (mut next, mut is_written) = (body.last_inst(block), false);
        while let Some(inst) = next.filter(|&it| body.opcode(it) != Opcode::Phi) {
            next = body.previous_inst(inst);
            let target = needed[inst]
                .filter(|&it| it != block)
                .and_then(|it| destination(&cfg, body, inst, it));
            let may_move = |&target: &Block| match body.opcode(inst) {
                Opcode::Load => {
                    !is_written
                        && is_plain_access(body, inst)
                        && cfg.predecessors(target) == [block]
                }
                _ => depends_only_on_operands(module, body, inst),
            };
            match target.filter(may_move) {
                Some(target) => body.place(inst, body.after_phis(target)),
                None => {
                    is_written = is_written
                        || !body.opcode(inst).is_pure()
                            && module.memory_effects(body, inst).writes()
                }
            }
            let home = body.block_of(inst).expect("it was only moved");
            for used in body.operands(inst).iter().filter_map(|it| it.as_inst()) {
                need(&mut needed, body, used, home);
            }
        }
    }
    for it in loops.all() {
        let header = loops.header(it);
        body.edit_phis(header, |body, phi| delay_steps(module, body, phi));
    }
}

/// Moves the step of a counter after the other uses of its old value in that block, so that the two
/// can share a register.
fn delay_steps(module: &Module, body: &mut Body, phi: Inst) {
    const MAX_DISTANCE: usize = 64;
    for index in (0..body.operands(phi).len().min(2 * MAX_CLIMB)).step_by(2) {
        let next = body.operand(phi, index);
        if let Some(step) = next.as_inst().filter(|&it| it != phi)
            && split_offset(module, body, next).0 == phi.into()
        {
            let later = std::iter::successors(body.next_inst(step), |&it| body.next_inst(it));
            let free = later
                .take(MAX_DISTANCE)
                .take_while(|&it| !body.operands(it).contains(&next));
            // An address may be folded into a later access, which then reads the counter.
            let reads = |&it: &Inst| {
                body.operands(it).contains(&phi.into())
                    || matches!(body.opcode(it), Opcode::Load | Opcode::Store)
            };
            if let Some(last) = free
                .filter(|&it| !body.opcode(it).is_terminator())
                .filter(reads)
                .last()
            {
                body.place(step, body.after(last));
            }
        }
    }
}

/// The lowest start of a branch that is above `needed`, and runs less often than `inst` does.
fn destination(cfg: &Cfg, body: &Body, inst: Inst, needed: Block) -> Option<Block> {
    let (home, dominators, loops) = (body.block_of(inst)?, cfg.dominators(), cfg.loops());
    // Out of its loop it would keep a counter's old value alive beside the new one.
    let reads_phi = body
        .operands(inst)
        .iter()
        .any(|&it| body.defined_by(it, Opcode::Phi).is_some());
    let is_no_hotter = |block| match loops.loop_of(block) {
        same if same == loops.loop_of(home) => true,
        outer => {
            outer.is_none_or(|it| loops.contains(it, home))
                && (!reads_phi || cfg.successors(block).is_empty())
        }
    };
    let above = std::iter::successors(Some(needed), |&it| dominators.parent(it));
    let mut above = above.take(MAX_CLIMB).take_while(|&it| it != home);
    above
        .find(|&it| cfg.predecessors(it).len() == 1 && is_no_hotter(it))
        .filter(|_| loops.is_reducible())
}
