//! Simplifies control flow: folds terminators, skips empty blocks, merges straight lines, and turns
//! small branches into `select`.
//!
//! Cost: a bounded number of linear rounds. An edit that is linear in a phi is made only to small ones.

mod conditions;
mod selects;
pub(crate) mod tables;
mod terminators;
pub(crate) mod threading;

use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{Block, Body, Inst, Module, Opcode, Position, Value};
use sheaf_core::store::{BitSet, Column, Sparse};
use smallvec::SmallVec;

use crate::{Context, edit};

const MAX_ROUNDS: usize = 4;

/// The phis of a block with more predecessors are not edited one entry at a time.
const MAX_EDITED_EDGES: usize = 64;

pub fn run(context: &Context<'_>, body: &mut Body) {
    let module = context.module;
    terminators::end_at_dead_ends(module, body);
    for _ in 0..MAX_ROUNDS {
        if body.next_block(body.entry()).is_none() {
            return;
        }
        skip_empty_blocks(body);
        terminators::fold(module, body);
        let cfg = edit::remove_unreachable(body);
        let count = |block| cfg.predecessors(block).len();
        let mut flow = Flow {
            module,
            edges: (0..cfg.bound()).map(Block::at).map(count).collect(),
            labelled: edit::labelled_blocks(body),
            merged_into: Sparse::default(),
            body,
        };
        if !flow.round(&cfg) {
            return;
        }
    }
}

/// Sends each edge past the blocks that only jump to a block without phis.
fn skip_empty_blocks(body: &mut Body) {
    let mut targets = Sparse::<Block, Option<Block>>::default();
    for block in body.blocks() {
        if let Some(target) = jump_target(body, block)
            && body.first_inst(block) == body.last_inst(block)
            && body.phis(target).next().is_none()
            && follow(&mut targets, target) != block
        {
            targets.set(block, Some(target));
        }
    }
    let mut next = (!targets.is_empty()).then_some(body.entry());
    while let Some(block) = next {
        next = body.next_block(block);
        if edit::may_redirect(body, block) {
            rename_blocks(body, body.terminator(block), &mut targets);
        }
    }
}

/// The end of a chain of blocks that stand for each other. It shortens the chain.
fn follow(links: &mut Sparse<Block, Option<Block>>, mut block: Block) -> Block {
    while let Some(next) = links.get(block) {
        links.set(block, links.get(next).or(Some(next)));
        block = next;
    }
    block
}

fn rename_blocks(body: &mut Body, inst: Inst, links: &mut Sparse<Block, Option<Block>>) {
    for operand in body.operands_mut(inst) {
        if let Some(block) = operand.as_block() {
            *operand = follow(links, block).into();
        }
    }
}

fn jump_target(body: &Body, block: Block) -> Option<Block> {
    let terminator = body.terminator(block);
    (body.opcode(terminator) == Opcode::Jump).then(|| body.operand(terminator, 0).as_block())?
}

/// Whether an edge comes back to the block.
fn is_cycle_entry(cfg: &Cfg, block: Block) -> bool {
    cfg.predecessors(block)
        .iter()
        .any(|&from| cfg.rank(from) >= cfg.rank(block))
}

struct Flow<'a> {
    module: &'a Module,
    body: &'a mut Body,
    /// How many edges enter each block.
    edges: Column<Block, usize>,
    labelled: BitSet<Block>,
    /// Phis still name the blocks that were merged, until the round ends.
    merged_into: Sparse<Block, Option<Block>>,
}

impl Flow<'_> {
    /// Returns whether another round may find more.
    fn round(&mut self, cfg: &Cfg) -> bool {
        let mut is_reshaped = false;
        let mut outdated = BitSet::default();
        for &block in &cfg.order()[1..] {
            if !outdated.contains(block)
                && let Some(target) = self.bypass(cfg, block)
            {
                outdated.insert(target);
                is_reshaped = true;
            }
        }
        for &block in cfg.order() {
            while self.body.has_block(block) {
                let reshaped = self
                    .form_selects(block)
                    .or_else(|| self.extend_switch(block))
                    .or_else(|| self.join_tests(block));
                if reshaped.is_some() {
                    is_reshaped = true;
                } else if self.merge_successor(block).is_none() {
                    break;
                }
            }
        }
        if !self.merged_into.is_empty() {
            cfg.order()
                .iter()
                .for_each(|&block| self.update_phis(block));
        }
        is_reshaped
    }

    fn update_phis(&mut self, block: Block) {
        self.body.edit_phis(block, |body, phi| {
            rename_blocks(body, phi, &mut self.merged_into)
        });
    }

    fn merge_successor(&mut self, block: Block) -> Option<()> {
        let next = jump_target(self.body, block)
            .filter(|&it| self.edges[it] == 1 && !self.labelled.contains(it))?;
        let jump = self.body.terminator(block);
        self.body
            .edit_phis(next, |body, phi| body.replace(phi, body.operand(phi, 0)));
        while let Some(inst) = self.body.first_inst(next) {
            self.body.place(inst, Position::End(block));
        }
        self.body.remove(jump);
        self.body.remove_block(next);
        self.merged_into.set(next, Some(block));
        Some(())
    }

    /// Removes a block of only phis and a jump, and returns its target, whose phis take its entries.
    fn bypass(&mut self, cfg: &Cfg, block: Block) -> Option<Block> {
        let body = &mut *self.body;
        let target = jump_target(body, block)?;
        let sources = cfg.predecessors(block);
        let is_empty = body.after_phis(block) == Position::Before(body.terminator(block))
            && body.landing_pad(block).is_none();
        if !is_empty
            || self.edges[target] == 1
            || self.edges[target] + sources.len() > MAX_EDITED_EDGES
            || self.labelled.contains(block)
        {
            return None;
        }
        // A loop keeps its one way in and its one way back. And a block that leads to no loop
        // dominates nothing, so only the target's phis can use its own.
        let has_phis = body.phis(block).next().is_some();
        if is_cycle_entry(cfg, target) && (has_phis || sources.len() > 1) || target == block {
            return None;
        }
        let entry = |body: &Body, phi, source| {
            let value = body.resolve(body.incoming_from(phi, block).expect("an entry per edge"));
            let own = body
                .defined_by(value, Opcode::Phi)
                .filter(|&it| body.block_of(it) == Some(block));
            body.resolve(
                own.and_then(|it| body.incoming_from(it, source))
                    .unwrap_or(value),
            )
        };
        let can_move = |&source: &Block| {
            let agrees = |phi| {
                body.incoming_from(phi, source)
                    .is_none_or(|it| body.resolve(it) == entry(body, phi, source))
            };
            edit::may_redirect(body, source)
                && body.operands(body.terminator(source)).len() <= 2 * MAX_EDITED_EDGES
                && body.phis(target).all(agrees)
        };
        if !sources.iter().all(can_move) {
            return None;
        }
        body.edit_phis(target, |body, phi| {
            let entries = sources
                .iter()
                .flat_map(|&it| [entry(body, phi, it), it.into()]);
            let entries: SmallVec<Value, 8> = entries.collect();
            body.retain_incoming(phi, |_, from| from != block);
            body.extend_operands(phi, &entries);
        });
        for &source in sources {
            body.substitute(body.terminator(source), block.into(), target.into());
        }
        body.remove_block(block);
        self.edges[target] += sources.len() - 1;
        Some(target)
    }
}
