//! Reading and editing control flow: terminators, edges and phis.

use smallvec::SmallVec;

use super::{Block, Body, Inst, Position};
use crate::ir::{Opcode, Type, Value};

impl Body {
    /// The last instruction of a finished block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        self.last_inst(block).expect("a block ends in a terminator")
    }

    /// One for each edge, so a block may come more than once.
    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + Clone {
        let terminator = self
            .last_inst(block)
            .filter(|&inst| self.opcode(inst).is_terminator());
        let operands = terminator.map_or(&[][..], |inst| self.operands(inst));
        operands.iter().filter_map(|operand| operand.as_block())
    }

    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        self.insts(block)
            .take_while(|&inst| self.opcode(inst) == Opcode::Phi)
    }

    /// The first position in the block that may take an ordinary instruction.
    pub fn after_phis(&self, block: Block) -> Position {
        let is_ordinary = |&it: &Inst| !matches!(self.opcode(it), Opcode::Phi | Opcode::LandingPad);
        self.insts(block)
            .find(is_ordinary)
            .map_or(Position::End(block), Position::Before)
    }

    pub fn landing_pad(&self, block: Block) -> Option<Inst> {
        let first = self
            .insts(block)
            .find(|&inst| self.opcode(inst) != Opcode::Phi)?;
        (self.opcode(first) == Opcode::LandingPad).then_some(first)
    }

    /// The value and the predecessor of each edge into a phi.
    #[inline]
    pub fn incoming(&self, phi: Inst) -> impl ExactSizeIterator<Item = (Value, Block)> + Clone {
        with_blocks(self.operands(phi))
    }

    /// Linear in the phi's operands.
    pub fn incoming_from(&self, phi: Inst, predecessor: Block) -> Option<Value> {
        self.incoming(phi)
            .find_map(|(value, block)| (block == predecessor).then_some(value))
    }

    pub fn add_incoming(&mut self, phi: Inst, value: Value, predecessor: Block) {
        self.extend_operands(phi, &[value, predecessor.into()]);
    }

    /// Drops the entries of a phi that `keep` rejects.
    pub fn retain_incoming(&mut self, phi: Inst, mut keep: impl FnMut(Value, Block) -> bool) {
        let (entries, _) = self.operands_mut(phi).as_chunks_mut::<2>();
        let mut kept = 0;
        for index in 0..entries.len() {
            let [value, block] = entries[index];
            if keep(value, block.as_block().expect("a block")) {
                entries[kept] = [value, block];
                kept += 1;
            }
        }
        self.truncate_operands(phi, 2 * kept);
    }

    /// The constant and the target of each case of a `switch`.
    pub fn cases(&self, switch: Inst) -> impl ExactSizeIterator<Item = (Value, Block)> + Clone {
        with_blocks(&self.operands(switch)[2..])
    }

    /// Has the phis of `block` forget one edge from `predecessor`.
    pub fn remove_phi_edge(&mut self, block: Block, predecessor: Block) {
        self.edit_phis(block, |body, phi| {
            let mut found = false;
            body.retain_incoming(phi, |_, from| {
                from != predecessor || std::mem::replace(&mut found, true)
            });
        });
    }

    /// Has the phis of `block` take from `new` all that they took from `old`.
    pub fn rename_predecessor(&mut self, block: Block, old: Block, new: Block) {
        self.edit_phis(block, |body, phi| {
            body.substitute(phi, old.into(), new.into())
        });
    }

    /// Calls `edit` for each phi of `block`. It may remove that phi.
    pub fn edit_phis(&mut self, block: Block, mut edit: impl FnMut(&mut Self, Inst)) {
        let mut next = self.first_inst(block);
        while let Some(phi) = next.filter(|&inst| self.opcode(inst) == Opcode::Phi) {
            next = self.next_inst(phi);
            edit(self, phi);
        }
    }

    /// Changes each operand of `inst` that is `old`.
    pub fn substitute(&mut self, inst: Inst, old: Value, new: Value) {
        self.operands_mut(inst)
            .iter_mut()
            .filter(|it| **it == old)
            .for_each(|it| *it = new);
    }

    /// Ends an unfinished block with a jump.
    pub fn append_jump(&mut self, block: Block, target: Block) -> Inst {
        let jump = self.create(Opcode::Jump, Type::VOID, &[target.into()]);
        self.append(block, jump);
        jump
    }

    /// Moves `first` and all after it to a new block that follows, and returns that. The old block
    /// is left without a terminator.
    ///
    /// Cost: linear in what moves, so to split a block many times, go from its end to its start.
    pub fn split_before(&mut self, first: Inst) -> Block {
        let block = self.block_at(Position::Before(first));
        let rest = self.add_block_after(block);
        self.move_tail(first, rest);
        rest
    }

    /// Moves `first` and all after it to the end of `target`, and tells the successors' phis.
    pub fn move_tail(&mut self, first: Inst, target: Block) {
        let block = self.block_at(Position::Before(first));
        let mut next = Some(first);
        while let Some(inst) = next {
            next = self.next_inst(inst);
            self.place(inst, Position::End(target));
        }
        let mut successors: SmallVec<Block, 4> = self.successors(target).collect();
        successors.sort_unstable();
        successors.dedup();
        for successor in successors {
            self.rename_predecessor(successor, block, target);
        }
    }

    /// Sends all edges from `from` to `to` through one new block, and returns it.
    /// `to` must not be a landing pad.
    pub fn split_edge(&mut self, from: Block, to: Block) -> Block {
        let middle = self.add_block_after(from);
        let terminator = self.terminator(from);
        self.substitute(terminator, to.into(), middle.into());
        let jump = self.append_jump(middle, to);
        self.copy_place(jump, terminator);
        self.edit_phis(to, |body, phi| {
            let mut found = false;
            body.retain_incoming(phi, |_, it| {
                it != from || !std::mem::replace(&mut found, true)
            });
            body.substitute(phi, from.into(), middle.into());
        });
        middle
    }
}

#[inline]
fn with_blocks(operands: &[Value]) -> impl ExactSizeIterator<Item = (Value, Block)> + Clone {
    let (pairs, _) = operands.as_chunks::<2>();
    pairs
        .iter()
        .map(|&[value, block]| (value, block.as_block().expect("a block")))
}
