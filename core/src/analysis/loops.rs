//! Natural loops, and an order of the blocks in which every loop is contiguous.
//!
//! A cycle with several entries is not a loop here. [`Loops::is_reducible`] tells if there is one.
//!
//! Cost: near linear, however deeply loops nest.

use super::{Cfg, Dominators};
use crate::ir::Block;
use crate::store::{Column, Span};

crate::handle! {
    /// A natural loop. An inner loop has a lower handle than the loops around it.
    pub struct Loop;
}

#[derive(Clone, Copy, Debug)]
struct LoopInfo {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
    /// In `Loops::order`.
    blocks: Span,
    is_innermost: bool,
}

/// The loop forest.
#[derive(Debug)]
pub struct Loops {
    loops: Column<Loop, LoopInfo>,
    innermost: Column<Block, Option<Loop>>,
    order: Vec<Block>,
    ranks: Column<Block, u32>,
    is_reducible: bool,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        let loops = Self::find(cfg, |header, latch| dominators.dominates(header, latch));
        loops.expect("a header dominates its loop")
    }

    /// As `new`, but finds the dominators only for a graph that is not reducible.
    pub fn of(cfg: &Cfg) -> Self {
        Self::find(cfg, |_, _| true).unwrap_or_else(|| Self::new(cfg, &Dominators::new(cfg)))
    }

    /// A forest that takes no cycle for a loop.
    pub fn none(cfg: &Cfg) -> Self {
        Self {
            loops: Column::default(),
            innermost: Column::filled(cfg.bound(), None),
            order: cfg.order().to_vec(),
            ranks: (0..cfg.bound()).map(|it| cfg.rank(Block::at(it))).collect(),
            is_reducible: false,
        }
    }

    fn find(cfg: &Cfg, closes_loop: impl Fn(Block, Block) -> bool) -> Option<Self> {
        let mut loops = Self {
            is_reducible: true,
            ..Self::none(cfg)
        };
        loops.discover(cfg, closes_loop)?;
        if !loops.loops.is_empty() {
            loops.arrange(cfg);
        }
        Some(loops)
    }

    /// Walks backwards from each back edge, stepping over the loops that were found before. Fails if a
    /// walk gets past the header.
    fn discover(&mut self, cfg: &Cfg, closes_loop: impl Fn(Block, Block) -> bool) -> Option<()> {
        let mut outermost = Column::<Loop, Loop>::default();
        let mut pending = Vec::new();
        for (rank, &header) in cfg.order().iter().enumerate().rev() {
            let later = rank as u32..u32::MAX;
            for &latch in cfg.predecessors(header) {
                if later.contains(&cfg.rank(latch)) {
                    match closes_loop(header, latch) {
                        true => pending.push(latch),
                        false => self.is_reducible = false,
                    }
                }
            }
            if pending.is_empty() {
                continue;
            }
            let blocks = Span { start: 0, len: 1 };
            let new = self.loops.push(LoopInfo {
                header,
                parent: None,
                depth: 1,
                blocks,
                is_innermost: true,
            });
            outermost.push(new);
            self.innermost[header] = Some(new);
            while let Some(mut block) = pending.pop() {
                later.contains(&cfg.rank(block)).then_some(())?;
                if let Some(mut inner) = self.innermost[block] {
                    while outermost[inner] != inner {
                        outermost[inner] = outermost[outermost[inner]];
                        inner = outermost[inner];
                    }
                    if inner == new {
                        continue;
                    }
                    outermost[inner] = new;
                    self.loops[inner].parent = Some(new);
                    self.loops[new].blocks.len += self.loops[inner].blocks.len;
                    self.loops[new].is_innermost = false;
                    block = self.loops[inner].header;
                } else {
                    self.innermost[block] = Some(new);
                    self.loops[new].blocks.len += 1;
                }
                pending.extend(
                    cfg.predecessors(block)
                        .iter()
                        .filter(|&&it| cfg.is_reachable(it)),
                );
            }
        }
        Some(())
    }

    /// Gives each loop a range when its header comes up, and each block a place in its loop's.
    fn arrange(&mut self, cfg: &Cfg) {
        let (mut cursors, mut top_cursor) = (Column::<Loop, u32>::filled(self.loops.len(), 0), 0);
        for &block in cfg.order() {
            let mut take = |owner: Option<Loop>, len: u32| {
                let cursor = owner.map_or(&mut top_cursor, |owner| &mut cursors[owner]);
                std::mem::replace(cursor, *cursor + len)
            };
            let rank = match self.headed_by(block) {
                Some(new) => {
                    let LoopInfo { parent, blocks, .. } = self.loops[new];
                    let start = take(parent, blocks.len);
                    cursors[new] = start + 1;
                    self.loops[new].blocks.start = start;
                    self.loops[new].depth += parent.map_or(0, |parent| self.loops[parent].depth);
                    start
                }
                None => take(self.innermost[block], 1),
            };
            self.ranks[block] = rank;
            self.order[rank as usize] = block;
        }
    }

    /// Every loop, inner ones first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + use<> {
        self.loops.keys()
    }

    /// Whether every cycle is a natural loop.
    pub fn is_reducible(&self) -> bool {
        self.is_reducible
    }

    /// A reverse postorder of the reachable blocks in which every loop is contiguous.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The block's place in `order`, or `u32::MAX` if it is unreachable.
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.ranks[block]
    }

    /// The innermost loop that holds the block.
    #[inline]
    pub fn loop_of(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost[block].filter(|&it| self.loops[it].header == block)
    }

    /// How many loops hold the block.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost[block].map_or(0, |it| self.loops[it].depth)
    }

    #[inline]
    pub fn header(&self, it: Loop) -> Block {
        self.loops[it].header
    }

    #[inline]
    pub fn parent(&self, it: Loop) -> Option<Loop> {
        self.loops[it].parent
    }

    pub fn is_innermost(&self, it: Loop) -> bool {
        self.loops[it].is_innermost
    }

    /// The loop's part of `order`: its header first, and inner loops included.
    #[inline]
    pub fn blocks(&self, it: Loop) -> &[Block] {
        &self.order[self.loops[it].blocks.range()]
    }

    #[inline]
    pub fn contains(&self, it: Loop, block: Block) -> bool {
        let blocks = self.loops[it].blocks;
        self.ranks[block].wrapping_sub(blocks.start) < blocks.len
    }
}
