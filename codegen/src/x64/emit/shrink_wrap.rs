//! Finds the blocks near the entry that can run before the prologue, so that a quick exit skips it.
//!
//! A block is *frameless* if it needs no frame and is only reached from frameless blocks. An edge out of
//! that region gets the prologue, or else a frameless copy of its target, if that merely returns.
//!
//! Cost: linear in the frameless blocks, of which there are at most `MAX_BLOCKS`.

use sheaf_core::store::BitSet;
use smallvec::SmallVec;

use super::Emitter;
use crate::machine::{Block, Edge, Location, MachineInst, Move, Register, Source};
use crate::x64::instruction::Anchor;
use crate::x64::table::Op;

const MAX_BLOCKS: usize = 16;
const MAX_PROLOGUES: usize = 2;
/// For a prologue that saves nothing, as when only deoptimization exits need the frame.
const MAX_BARE_PROLOGUES: usize = 6;
const MAX_RETURN_INSTS: u32 = 3;
/// The share of calls that must skip the prologue for its copies to pay.
const MIN_SHARE: f32 = 0.1;

#[derive(Default)]
pub struct Frameless {
    blocks: BitSet<Block>,
    exits: BitSet<Edge>,
    returns: BitSet<Edge>,
}

impl Frameless {
    #[inline]
    pub fn contains(&self, block: Block) -> bool {
        self.blocks.contains(block)
    }

    #[inline]
    pub fn is_left_by(&self, edge: Edge) -> bool {
        self.exits.contains(edge)
    }

    #[inline]
    pub fn copies_return(&self, edge: Edge) -> bool {
        self.returns.contains(edge)
    }
}

impl Emitter<'_> {
    pub(super) fn find_frameless(&self) -> Frameless {
        let (function, entry) = (self.function, Block::at(0));
        let mut found = Frameless::default();
        if self.frame.is_empty() || self.frame.entry_depth != 8 || self.block_needs_frame(entry) {
            return found;
        }
        let (mut prologues, mut skipped) = (0, 0.0);
        // Backwards, so that a block is kept only if it leads to a return without a frame.
        for &block in self.frameless_candidates().iter().rev() {
            let stays = |&edge: &Edge| found.contains(function.edges[edge].target);
            let exits: SmallVec<Edge, 2> = function.edges(block).filter(|it| !stays(it)).collect();
            let returns = exits
                .iter()
                .copied()
                .filter(|&edge| self.only_returns(edge));
            let returns: SmallVec<Edge, 2> = returns.collect();
            if self.returns(block) {
                skipped += self.flow.frequency(block);
            } else if returns.is_empty() && exits.len() == function.blocks[block].edges.len as usize
            {
                continue;
            }
            found.blocks.insert(block);
            prologues += exits.len() - returns.len();
            for edge in exits {
                found.exits.insert(edge);
            }
            for edge in returns {
                found.returns.insert(edge);
                skipped += self.flow.edge_frequency(block, edge);
            }
        }
        let limit = match self.frame.pushed_depth == self.frame.entry_depth
            && self.frame.saved_vectors.is_empty()
        {
            true => MAX_BARE_PROLOGUES,
            false => MAX_PROLOGUES,
        };
        match prologues <= limit && skipped >= MIN_SHARE * self.flow.frequency(entry) {
            true => found,
            false => Frameless::default(),
        }
    }

    /// The blocks that could do without a frame, each after its predecessors.
    fn frameless_candidates(&self) -> SmallVec<Block, MAX_BLOCKS> {
        let mut blocks: SmallVec<Block, MAX_BLOCKS> = SmallVec::inline([Block::at(0)]);
        let mut arrivals: SmallVec<Block, MAX_BLOCKS> = SmallVec::new();
        let mut visited = 0;
        while let Some(&block) = blocks.get(visited) {
            visited += 1;
            for edge in self
                .function
                .edges(block)
                .filter(|&edge| !self.edge_needs_frame(edge))
            {
                let target = self.function.edges[edge].target;
                arrivals.push(target);
                let count = arrivals.iter().filter(|&&other| other == target).count();
                if count == self.blocks[target].predecessors as usize
                    && blocks.len() < MAX_BLOCKS
                    && !self.block_needs_frame(target)
                {
                    blocks.push(target);
                }
            }
        }
        blocks
    }

    fn returns(&self, block: Block) -> bool {
        let last = self.function.insts(block).next_back();
        last.is_some_and(|inst| matches!(self.instructions[inst].op, Op::Return | Op::TailCall))
    }

    fn only_returns(&self, edge: Edge) -> bool {
        let target = self.function.edges[edge].target;
        self.function.blocks[target].insts.len <= MAX_RETURN_INSTS
            && self.blocks[target].predecessors > 1
            && self.returns(target)
            && !self.edge_needs_frame(edge)
            && !self.block_needs_frame(target)
    }

    fn edge_needs_frame(&self, edge: Edge) -> bool {
        let moves = self.allocation.moves_on(edge);
        moves.iter().any(|step| self.move_needs_frame(step))
    }

    fn block_needs_frame(&self, block: Block) -> bool {
        self.function.insts(block).any(|inst| {
            let moves = self.allocation.moves_before(inst);
            let mut registers = self.function.operands(inst).iter().map(|it| it.register);
            self.payload_needs_frame(inst)
                || registers.any(|register| register.is_none_or(|it| self.is_saved(it)))
                || moves.iter().any(|step| self.move_needs_frame(step))
        })
    }

    fn payload_needs_frame(&self, inst: MachineInst) -> bool {
        let instruction = &self.instructions[inst];
        let anchor = instruction.memory.map(|memory| memory.anchor);
        matches!(
            anchor,
            Some(Anchor::Object(_) | Anchor::Outgoing | Anchor::FramePointer)
        ) || matches!(
            instruction.op,
            Op::Call
                | Op::ThreadLocal
                | Op::Assembly
                | Op::AllocateStack
                | Op::SaveStack
                | Op::RestoreStack
                | Op::JumpTable
                | Op::JumpIndirect
                | Op::Probe
        ) || !(self.function.effects[inst].clobbers & self.plan.frame.callee_saved).is_empty()
    }

    fn move_needs_frame(&self, step: &Move) -> bool {
        let needs_frame = |location| match location {
            Location::Register(register) => self.is_saved(register),
            Location::Slot(_) => true,
        };
        needs_frame(step.to)
            || match step.from {
                Source::Location(location) => needs_frame(location),
                Source::Recipe(inst) => self.payload_needs_frame(inst),
            }
    }

    fn is_saved(&self, register: Register) -> bool {
        self.plan.frame.callee_saved.contains(register)
    }
}
