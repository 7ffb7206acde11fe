//! The order of blocks in a body and of instructions in a block: lists linked through columns.

use super::{Block, Body, Inst};
use crate::ir::Opcode;
use crate::store::Handle;

/// A place between instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Before(Inst),
    End(Block),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Links<K> {
    previous: Option<K>,
    next: Option<K>,
}

impl<K> Default for Links<K> {
    fn default() -> Self {
        Self {
            previous: None,
            next: None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Chain<K> {
    first: Option<K>,
    last: Option<K>,
}

impl<K> Default for Chain<K> {
    fn default() -> Self {
        Self {
            first: None,
            last: None,
        }
    }
}

impl<K: Handle> Chain<K> {
    /// Inserts `item` before `next`, or at the end.
    #[inline(always)]
    fn insert(&mut self, links: &mut [Links<K>], item: K, next: Option<K>) {
        let before_next = next.map_or(&mut self.last, |next| &mut links[next.index()].previous);
        let previous = before_next.replace(item);
        *previous.map_or(&mut self.first, |previous| {
            &mut links[previous.index()].next
        }) = Some(item);
        links[item.index()] = Links { previous, next };
    }

    /// The links of an item that is to come last.
    #[inline(always)]
    pub(super) fn links_of_next(&self) -> Links<K> {
        Links {
            previous: self.last,
            next: None,
        }
    }

    /// Appends an item that has those links.
    #[inline(always)]
    pub(super) fn adopt_last(&mut self, links: &mut [Links<K>], item: K) {
        let previous = self.last.replace(item);
        *previous.map_or(&mut self.first, |previous| {
            &mut links[previous.index()].next
        }) = Some(item);
    }

    /// Leaves the item's own links, so that a walk can go on from it.
    #[inline]
    fn remove(&mut self, links: &mut [Links<K>], item: K) {
        let Links { previous, next } = links[item.index()];
        *previous.map_or(&mut self.first, |previous| {
            &mut links[previous.index()].next
        }) = next;
        *next.map_or(&mut self.last, |next| &mut links[next.index()].previous) = previous;
    }
}

impl Body {
    /// Makes a block that is not placed yet.
    #[inline]
    pub fn create_block(&mut self) -> Block {
        let block = self.blocks.mint.mint();
        self.blocks.contents.put(block, Chain::default());
        self.blocks.links.put(block, Links::default());
        block
    }

    /// Places a new block before `next`, or last.
    #[inline]
    pub fn place_block(&mut self, block: Block, next: Option<Block>) {
        self.blocks
            .order
            .insert(self.blocks.links.values_mut(), block, next);
    }

    /// Makes a block and places it last.
    pub fn append_block(&mut self) -> Block {
        let block = self.create_block();
        self.place_block(block, None);
        block
    }

    /// Makes a block and places it after `previous`.
    pub fn add_block_after(&mut self, previous: Block) -> Block {
        let block = self.create_block();
        self.place_block(block, self.next_block(previous));
        block
    }

    /// Removes a block with its instructions. The phis of its successors are the caller's to mend.
    pub fn remove_block(&mut self, block: Block) {
        while let Some(inst) = self.first_inst(block) {
            self.remove(inst);
        }
        self.blocks
            .order
            .remove(self.blocks.links.values_mut(), block);
        self.blocks.links[block] = Links::default();
    }

    /// Whether the block is placed.
    #[inline]
    pub fn has_block(&self, block: Block) -> bool {
        self.blocks.links[block].previous.is_some() || self.blocks.order.first == Some(block)
    }

    #[inline]
    pub fn entry(&self) -> Block {
        self.blocks.order.first.expect("a body has a block")
    }

    #[inline]
    pub fn next_block(&self, block: Block) -> Option<Block> {
        self.blocks.links[block].next
    }

    /// The placed blocks, in order.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> + Clone {
        std::iter::successors(self.blocks.order.first, |&block| self.next_block(block))
    }

    #[inline(always)]
    pub fn first_inst(&self, block: Block) -> Option<Inst> {
        self.blocks.contents[block].first
    }

    #[inline(always)]
    pub fn last_inst(&self, block: Block) -> Option<Inst> {
        self.blocks.contents[block].last
    }

    /// For a removed instruction, the one that followed it then.
    #[inline(always)]
    pub fn next_inst(&self, inst: Inst) -> Option<Inst> {
        self.insts.rows.links()[inst.index()].next
    }

    #[inline(always)]
    pub fn previous_inst(&self, inst: Inst) -> Option<Inst> {
        self.insts.rows.links()[inst.index()].previous
    }

    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        std::iter::successors(self.first_inst(block), |&inst| self.next_inst(inst))
    }

    #[inline]
    pub fn insts_backwards(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        std::iter::successors(self.last_inst(block), |&inst| self.previous_inst(inst))
    }

    /// Every placed instruction, in order.
    #[inline]
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> {
        let (mut blocks, mut next) = (self.blocks(), None);
        std::iter::from_fn(move || {
            let inst = next.or_else(|| blocks.find_map(|block| self.first_inst(block)))?;
            next = self.next_inst(inst);
            Some(inst)
        })
    }

    /// Every placed instruction, by handle. That is quicker than in order.
    #[inline]
    pub fn placed_insts(&self) -> impl Iterator<Item = Inst> {
        let rows = self.rows().zip(self.insts.rows.block());
        rows.filter_map(|(inst, block)| block.map(|_| inst))
    }

    /// The placed instructions with `opcode`, by handle.
    #[inline]
    pub fn insts_with(&self, opcode: Opcode) -> impl Iterator<Item = Inst> {
        let rows = self.rows().zip(self.opcode_column());
        rows.filter_map(move |(inst, &it)| (it == opcode && self.is_placed(inst)).then_some(inst))
    }

    /// `None` for a parameter, and for an instruction that is not placed.
    #[inline(always)]
    pub fn block_of(&self, inst: Inst) -> Option<Block> {
        self.insts.rows.block()[inst.index()]
    }

    #[inline(always)]
    pub fn is_placed(&self, inst: Inst) -> bool {
        self.block_of(inst).is_some()
    }

    #[inline]
    pub fn block_at(&self, position: Position) -> Block {
        match position {
            Position::Before(inst) => self.block_of(inst).expect("a placed instruction"),
            Position::End(block) => block,
        }
    }

    /// The position that follows a placed instruction.
    #[inline]
    pub fn after(&self, inst: Inst) -> Position {
        let end = || Position::End(self.block_at(Position::Before(inst)));
        self.next_inst(inst).map_or_else(end, Position::Before)
    }

    /// The position before everything in the block.
    #[inline]
    pub fn start_of(&self, block: Block) -> Position {
        self.first_inst(block)
            .map_or(Position::End(block), Position::Before)
    }

    /// Places a new instruction last in `block`.
    #[inline(always)]
    pub fn append(&mut self, block: Block, inst: Inst) {
        self.link(inst, block, None);
    }

    /// Places an instruction, taking it from where it was.
    #[inline]
    pub fn place(&mut self, inst: Inst, position: Position) {
        self.remove(inst);
        match position {
            Position::Before(next) => self.link(inst, self.block_at(position), Some(next)),
            Position::End(block) => self.link(inst, block, None),
        }
    }

    #[inline(always)]
    fn link(&mut self, inst: Inst, block: Block, next: Option<Inst>) {
        debug_assert!(!self.is_placed(inst));
        self.insts.rows.block_mut()[inst.index()] = Some(block);
        self.blocks.contents[block].insert(self.insts.rows.links_mut(), inst, next);
    }

    /// Takes an instruction out of its block, if it is in one. Its row stays until a sweep.
    #[inline]
    pub fn remove(&mut self, inst: Inst) {
        if let Some(block) = self.insts.rows.block_mut()[inst.index()].take() {
            self.blocks.contents[block].remove(self.insts.rows.links_mut(), inst);
        }
    }
}
