//! Passes over loops. Each gives loops their preheaders first, and does nothing where there is none.

pub(crate) mod hoist;
pub(crate) mod idioms;
pub(crate) mod rotate;
pub(crate) mod unroll;
pub(crate) mod widen;

use sheaf_core::analysis::{Cfg, Dominators, Loop, Loops};
use sheaf_core::ir::{Block, Body, Inst, Module, Opcode, Value};

use crate::edit;

/// The loops of a body, with the analyses that found them.
struct Nest<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: &'a Loops,
}

impl<'a> Nest<'a> {
    fn new(cfg: &'a Cfg) -> Self {
        Self {
            cfg,
            dominators: cfg.dominators(),
            loops: cfg.loops(),
        }
    }

    fn preheader(&self, body: &Body, it: Loop) -> Option<Block> {
        edit::preheader(body, self.cfg, self.loops, it)
    }

    /// The blocks that go back to the header.
    fn latches(&self, it: Loop) -> impl Iterator<Item = Block> {
        let sources = self.cfg.predecessors(self.loops.header(it)).iter().copied();
        sources.filter(move |&from| self.loops.contains(it, from))
    }

    /// The lowest block that every whole iteration passes.
    fn last_common_block(&self, it: Loop) -> Block {
        let common = |first, second| self.dominators.common_dominator(first, second);
        self.latches(it).reduce(common).expect("a loop has a latch")
    }

    fn exits(&self, it: Loop, block: Block) -> impl Iterator<Item = Block> {
        let successors = self.cfg.successors(block).iter().copied();
        successors.filter(move |&to| !self.loops.contains(it, to))
    }

    fn is_invariant(&self, body: &Body, it: Loop, value: Value) -> bool {
        let home = value.as_inst().and_then(|inst| body.block_of(inst));
        home.is_none_or(|block| !self.loops.contains(it, block))
    }

    /// About how many machine instructions a copy of the blocks would add, if it is allowed and
    /// they are at most `limit`.
    fn copy_cost(
        &self,
        module: &Module,
        body: &Body,
        blocks: &[Block],
        limit: usize,
    ) -> Option<usize> {
        /// Copying is linear in the phis that the copy leads to.
        const MAX_EDGES: usize = 512;
        let is_small = |&block: &Block| {
            let mut successors = self.cfg.successors(block).iter();
            successors.all(|&to| self.cfg.predecessors(to).len() <= MAX_EDGES)
                && body.labels.iter().all(|it| it.1 != block)
        };
        let cost = |inst: Inst| match (body.opcode(inst), body.operands(inst)) {
            (Opcode::Phi | Opcode::Jump | Opcode::Trunc | Opcode::GetElementPtr, _) => 0,
            (Opcode::Switch, operands) => operands.len() / 2,
            (opcode, operands) if opcode.is_call() && module.intrinsic(body, inst).is_none() => {
                2 + operands.len()
            }
            _ => 1,
        };
        let mut insts = blocks
            .iter()
            .flat_map(|&block| body.insts(block))
            .enumerate();
        let total = insts.try_fold(0, |total, (count, inst)| {
            let total = total + cost(inst);
            (total <= limit && count <= 4 * limit + 64 && edit::may_duplicate(module, body, inst))
                .then_some(total)
        })?;
        blocks.iter().all(is_small).then_some(total)
    }
}
