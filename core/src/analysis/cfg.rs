//! The control flow graph, and its depth-first orders.

use crate::ir::{Block, Body};
use crate::store::{Column, Groups, Handle};

/// The edges between blocks. Two blocks are listed once for each edge between them.
#[derive(Debug)]
pub struct Cfg {
    successors: Groups<Block, Block>,
    predecessors: Groups<Block, Block>,
    order: Vec<Block>,
    ranks: Column<Block, u32>,
    /// The reachable blocks as the search found them, each with its parent's place in this list.
    pub(super) preorder: Vec<(Block, u32)>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    pub fn new(body: &Body) -> Self {
        Self::from_successors(body.block_bound(), body.entry(), |block| {
            body.successors(block)
        })
    }

    /// The graph over the blocks below `bound`.
    pub fn from_successors<I: Iterator<Item = Block>>(
        bound: usize,
        entry: Block,
        successors_of: impl Fn(Block) -> I,
    ) -> Self {
        let mut successors = Groups::with_capacity(bound, 2 * bound);
        let mut edges = Vec::with_capacity(2 * bound);
        for block in (0..bound).map(Block::new) {
            successors.push(successors_of(block).inspect(|&target| edges.push((target, block))));
        }
        let predecessors = Groups::from_pairs(bound, &edges);

        let mut ranks = Column::filled(bound, UNREACHED);
        let (mut order, mut preorder) = (Vec::with_capacity(bound), Vec::with_capacity(bound));
        let mut stack = Vec::with_capacity(bound);
        ranks[entry] = 0;
        preorder.push((entry, 0));
        stack.push((entry, 0, successors[entry].iter()));
        while let Some((block, number, rest)) = stack.last_mut() {
            // The last successor is searched first, so the first comes first in the order.
            match rest.rfind(|&&next| ranks[next] == UNREACHED) {
                Some(&next) => {
                    ranks[next] = 0;
                    preorder.push((next, *number));
                    stack.push((next, preorder.len() as u32 - 1, successors[next].iter()));
                }
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        for (rank, &block) in order.iter().enumerate() {
            ranks[block] = rank as u32;
        }
        Self {
            successors,
            predecessors,
            order,
            ranks,
            preorder,
        }
    }

    /// One more than the largest block index.
    #[inline]
    pub fn bound(&self) -> usize {
        self.ranks.len()
    }

    #[inline]
    pub fn entry(&self) -> Block {
        self.order[0]
    }

    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.successors[block]
    }

    /// In ascending order of handle, unreachable ones included.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block]
    }

    /// The reachable blocks in reverse postorder: each comes after its dominators.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The block's place in `order`, or `u32::MAX` if it is unreachable.
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.ranks[block]
    }

    /// Whether control can come back to any block.
    pub fn has_cycle(&self) -> bool {
        self.order.iter().any(|&from| {
            let mut successors = self.successors(from).iter();
            successors.any(|&to| self.rank(to) <= self.rank(from))
        })
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.ranks[block] != UNREACHED
    }
}
