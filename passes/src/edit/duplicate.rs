//! Copies a region of blocks for some of the edges into it. Jump threading, loop rotation, peeling
//! and unrolling are all this one edit.
//!
//! Until [`Duplicator::finish`], an operand that names a copied instruction means "whichever of it
//! and its copies ran last". So any number of regions can be copied before SSA form is repaired, in
//! one walk. A copy must not be copied again before then.

use sheaf_core::ir::{
    AttributeKind, Block, Body, Inst, Intrinsic, Module, Name, Opcode, Type, Value,
};
use sheaf_core::store::{BitSet, Sparse};
use smallvec::SmallVec;

use super::control::{redirect, take_entries};
use super::{SsaBuilder, remove_unreachable};

/// Whether the program means the same with two copies of the instruction.
pub fn may_duplicate(module: &Module, body: &Body, inst: Inst) -> bool {
    use AttributeKind::{Convergent, NoDuplicate, ReturnsTwice};
    match body.opcode(inst) {
        Opcode::Alloca | Opcode::IndirectBranch | Opcode::CallBranch => false,
        // No phi can merge tokens, and a runtime may tell a record's place by its id.
        _ if body.ty(inst) == Type::TOKEN => false,
        Opcode::Call | Opcode::Invoke => {
            use Intrinsic::{LocalEscape, NoAliasScopeDecl, Patchpoint, StackMap};
            !matches!(
                module.intrinsic(body, inst),
                Some(StackMap | Patchpoint | LocalEscape | NoAliasScopeDecl)
            ) && ![NoDuplicate, Convergent, ReturnsTwice]
                .into_iter()
                .any(|kind| module.call_has(body, inst, kind))
                && body.bundle(inst, Name::PREALLOCATED).is_none()
                && module
                    .call_string(body, inst, Name::STATEPOINT_ID)
                    .is_none()
        }
        _ => true,
    }
}

/// Whether the edges out of `block` can be sent elsewhere.
pub fn may_redirect(body: &Body, block: Block) -> bool {
    !matches!(
        body.opcode(body.terminator(block)),
        Opcode::IndirectBranch | Opcode::CallBranch
    )
}

/// Makes copies of regions, and then repairs SSA form.
#[derive(Default)]
pub struct Duplicator {
    /// Of the latest region.
    inst_copies: Sparse<Inst, Option<Inst>>,
    block_copies: Sparse<Block, Option<Block>>,
    region: Vec<Block>,
    /// Every original that gives a value, with each of its copies.
    pairs: Vec<(Inst, Inst)>,
    copied: BitSet<Block>,
    is_changed: bool,
}

impl Duplicator {
    /// Copies `region`, and sends the edges from the sorted `sources` to the copy of its first block.
    ///
    /// Only that block may be entered from outside. Edges back to it go to the original, so the
    /// copy of a loop is its first iteration.
    pub fn peel(&mut self, body: &mut Body, region: &[Block], sources: &[Block]) -> Block {
        self.forget_region(body);
        self.region.extend_from_slice(region);
        self.is_changed = true;
        let head = region[0];
        for &block in region {
            let copy = body.create_block();
            body.place_block(copy, Some(head));
            body.set_block_name(copy, body.block_name(block));
            self.block_copies.set(block, Some(copy));
            self.copied.insert(block);
            let mut next = body.first_inst(block);
            while let Some(inst) = next {
                next = body.next_inst(inst);
                let twin = body.duplicate(inst);
                body.append(copy, twin);
                self.inst_copies.set(inst, Some(twin));
                if body.ty(inst) != Type::VOID {
                    self.pairs.push((inst, twin));
                }
            }
        }
        for &block in region {
            let mut next = body.first_inst(block);
            while let Some(inst) = next {
                next = body.next_inst(inst);
                let twin = self.inst_copies.get(inst).expect("just copied");
                let is_phi = body.opcode(inst) == Opcode::Phi;
                if is_phi && block == head {
                    let entries = take_entries(body, inst, sources);
                    body.set_operands(twin, &entries);
                    continue;
                }
                for operand in body.operands_mut(twin) {
                    if is_phi || *operand != head.into() {
                        *operand = self.copy_of(*operand);
                    }
                }
            }
        }
        let entry = self.copy_of_block(head);
        redirect(body, sources, head, entry);
        region.iter().for_each(|&it| self.join_exits(body, it));
        entry
    }

    /// What stands for `value` in the latest copy.
    pub fn copy_of(&self, value: Value) -> Value {
        let inst = value.as_inst().and_then(|it| self.inst_copies.get(it));
        let block = value.as_block().and_then(|it| self.block_copies.get(it));
        inst.map(Value::from)
            .or(block.map(Value::from))
            .unwrap_or(value)
    }

    pub fn copy_of_block(&self, block: Block) -> Block {
        self.block_copies.get(block).unwrap_or(block)
    }

    /// Whether the instructions of `block` also stand for copies of them.
    pub fn was_copied(&self, block: Block) -> bool {
        self.copied.contains(block)
    }

    fn forget_region(&mut self, body: &Body) {
        for block in self.region.drain(..) {
            self.block_copies.set(block, None);
            body.insts(block)
                .for_each(|inst| self.inst_copies.set(inst, None));
        }
    }

    /// Tells the phis outside the copy of the edges that now come from the copy of `block`.
    fn join_exits(&self, body: &mut Body, block: Block) {
        let copy = self.copy_of_block(block);
        let leaves = |&to: &Block| to == self.region[0] || self.block_copies.get(to).is_none();
        let exits: SmallVec<Block, 4> = body.successors(block).filter(leaves).collect();
        for exit in exits {
            body.edit_phis(exit, |body, phi| {
                let value = body.incoming_from(phi, block).expect("an entry per edge");
                body.add_incoming(phi, self.copy_of(value), copy);
            });
        }
    }

    /// Removes what became unreachable and repairs SSA form. Returns whether anything was copied.
    pub fn finish(mut self, module: &Module, body: &mut Body) -> bool {
        if !self.is_changed {
            return false;
        }
        let cfg = remove_unreachable(body);
        let mut originals = BitSet::with_capacity(body.inst_bound());
        for &(original, _) in &self.pairs {
            originals.insert(original);
        }
        let mut reads = Vec::new();
        for &block in cfg.order() {
            for user in body.insts(block) {
                let is_phi = body.opcode(user) == Opcode::Phi;
                for (index, operand) in body.operands(user).iter().enumerate() {
                    if let Some(original) = operand.as_inst()
                        && originals.contains(original)
                        && (is_phi || body.block_of(original) != Some(block))
                    {
                        reads.push((original, user, index));
                    }
                }
            }
        }
        reads.sort_by_key(|read| read.0);
        self.pairs.sort_by_key(|pair| pair.0);

        let (dominators, mut ssa) = (cfg.dominators(), SsaBuilder::new(module, &cfg));
        for reads in reads.chunk_by(|a, b| a.0 == b.0) {
            let original = reads[0].0;
            let pairs = &self.pairs[self.pairs.partition_point(|it| it.0 < original)..];
            let copies = pairs.iter().take_while(|it| it.0 == original);
            let versions = copies.map(|it| it.1).chain([original]);
            let assignments = versions.filter_map(|it| Some((body.block_of(it)?, it.into())));
            // No old value comes in from above all versions. Saying so keeps the search below there.
            let blocks = assignments.clone().map(|it: (Block, Value)| it.0);
            let top = blocks.reduce(|all, block| dominators.common_dominator(all, block));
            let start = top.map(|top| (top, module.poison(body.ty(original))));
            ssa.begin(body.ty(original), start.into_iter().chain(assignments));
            for &(_, user, index) in reads {
                let value = if body.opcode(user) == Opcode::Phi {
                    let from = body.operand(user, index + 1);
                    ssa.at_end(body, from.as_block().expect("a block"))
                } else {
                    ssa.at_start(body, body.block_of(user).expect("a placed user"))
                };
                body.operands_mut(user)[index] = value;
            }
        }
        true
    }
}
