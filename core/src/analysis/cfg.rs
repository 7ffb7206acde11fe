//! The control flow graph, and its depth-first orders.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::{Dominators, Loops};
use crate::ir::{Block, Body};
use crate::store::{Column, Handle, Span};

/// The edges between blocks. Two blocks are listed once for each edge between them.
#[derive(Debug)]
pub struct Cfg {
    nodes: Column<Block, Node>,
    /// All lists of successors, then all lists of predecessors.
    pool: Vec<Block>,
    order: Vec<Block>,
    /// The reachable blocks as the search found them, each with its parent's place in this list.
    pub(super) preorder: Vec<(Block, u32)>,
    dominators: OnceLock<Dominators>,
    loops: OnceLock<Loops>,
}

/// The graph that a body had when it was last asked for one. A copy of the body starts without.
#[derive(Debug, Default)]
pub(crate) struct LatestCfg(Mutex<Option<Arc<Cfg>>>);

impl Clone for LatestCfg {
    fn clone(&self) -> Self {
        Self::default()
    }
}

#[derive(Clone, Copy, Debug)]
struct Node {
    successors: Span,
    predecessors: Span,
    /// During the search, how many successors are left to look at.
    rank: u32,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    /// The body's graph. The one from last time is checked against the terminators, which is several
    /// times cheaper than making one. If it still fits, its dominators and loops are reused too.
    pub fn of(body: &Body) -> Arc<Self> {
        let latest = body.latest_cfg.0.lock();
        let latest = &mut *latest.unwrap_or_else(PoisonError::into_inner);
        let reused = latest.take().and_then(|cfg| Self::refit(cfg, body));
        latest
            .insert(reused.unwrap_or_else(|| Arc::new(Self::new(body))))
            .clone()
    }

    /// `cfg`, unless the body differs from it in more than unreachable blocks that lost their edges.
    fn refit(mut cfg: Arc<Self>, body: &Body) -> Option<Arc<Self>> {
        if cfg.bound() != body.block_bound() || cfg.entry() != body.entry() {
            return None;
        }
        let mut is_pruned = false;
        for block in cfg.nodes.keys() {
            let mut old = cfg.successors(block).iter();
            if body.successors(block).all(|it| old.next() == Some(&it)) && old.len() == 0 {
                continue;
            } else if cfg.is_reachable(block) || body.successors(block).next().is_some() {
                return None;
            }
            Arc::get_mut(&mut cfg)?.nodes[block].successors.len = 0;
            is_pruned = true;
        }
        if is_pruned {
            Arc::get_mut(&mut cfg)?.prune_predecessors();
        }
        Some(cfg)
    }

    /// Drops the predecessors that have no successors any more.
    fn prune_predecessors(&mut self) {
        for block in self.nodes.keys() {
            let old = self.nodes[block].predecessors.range();
            let mut end = old.start;
            for index in old.clone() {
                let from = self.pool[index];
                self.pool[end] = from;
                end += usize::from(!self.nodes[from].successors.is_empty());
            }
            self.nodes[block].predecessors = Span::new(old.start..end);
        }
    }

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
        let unreached = Node {
            successors: Span::default(),
            predecessors: Span::default(),
            rank: UNREACHED,
        };
        let mut cfg = Self {
            nodes: Column::filled(bound, unreached),
            pool: Vec::with_capacity(4 * bound),
            order: Vec::with_capacity(bound),
            preorder: Vec::with_capacity(bound),
            dominators: OnceLock::new(),
            loops: OnceLock::new(),
        };
        for block in (0..bound).map(Block::new) {
            let start = cfg.pool.len();
            for target in successors_of(block) {
                cfg.pool.push(target);
                cfg.nodes[target].predecessors.start += 1;
            }
            cfg.nodes[block].successors = Span::new(start..cfg.pool.len());
        }
        cfg.list_predecessors(entry);
        cfg.search(entry);
        cfg
    }

    /// Each list's start holds its length on entry.
    fn list_predecessors(&mut self, filler: Block) {
        let mut next = self.pool.len() as u32;
        for node in self.nodes.values_mut() {
            next += std::mem::replace(&mut node.predecessors.start, next);
        }
        self.pool.resize(next as usize, filler);
        for block in self.nodes.keys() {
            for index in self.nodes[block].successors.range() {
                let list = &mut self.nodes[self.pool[index]].predecessors;
                self.pool[list.range().end] = block;
                list.len += 1;
            }
        }
    }

    /// Searches the last successor first, so that the first comes first in the order.
    fn search(&mut self, entry: Block) {
        let (mut block, mut number) = (entry, 0);
        self.nodes[entry].rank = self.nodes[entry].successors.len;
        self.preorder.push((entry, 0));
        loop {
            let node = &mut self.nodes[block];
            if node.rank > 0 {
                node.rank -= 1;
                let next = self.pool[(node.successors.start + node.rank) as usize];
                let node = &mut self.nodes[next];
                if node.rank == UNREACHED {
                    node.rank = node.successors.len;
                    self.preorder.push((next, number as u32));
                    (block, number) = (next, self.preorder.len() - 1);
                }
                continue;
            }
            self.order.push(block);
            if number == 0 {
                break;
            }
            number = self.preorder[number].1 as usize;
            block = self.preorder[number].0;
        }
        self.order.reverse();
        for (rank, &block) in self.order.iter().enumerate() {
            self.nodes[block].rank = rank as u32;
        }
    }

    #[inline]
    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(self))
    }

    #[inline]
    pub fn loops(&self) -> &Loops {
        self.loops
            .get_or_init(|| Loops::new(self, self.dominators()))
    }

    /// One more than the largest block index.
    #[inline]
    pub fn bound(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn entry(&self) -> Block {
        self.order[0]
    }

    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.pool[self.nodes[block].successors.range()]
    }

    /// In ascending order of handle, unreachable ones included.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.pool[self.nodes[block].predecessors.range()]
    }

    /// The reachable blocks in reverse postorder: each comes after its dominators.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The block's place in `order`, or `u32::MAX` if it is unreachable.
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.nodes[block].rank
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
        self.nodes[block].rank != UNREACHED
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Global;

    #[test]
    fn a_graph_is_reused_until_an_edge_that_can_be_taken_changes() {
        let mut body = Body::new(Global::at(0), &[]);
        let [entry, dead, spin] = [(); 3].map(|()| body.append_block());
        let [_, _, back] = [entry, dead, spin].map(|it| body.append_jump(it, spin));
        let first = Cfg::of(&body);
        assert!(Arc::ptr_eq(&first, &Cfg::of(&body)));
        assert_eq!(first.predecessors(spin), [entry, dead, spin]);
        drop(first);

        body.remove_block(dead);
        assert_eq!(Cfg::of(&body).predecessors(spin), [entry, spin]);
        assert_eq!(Cfg::of(&body).loops().depth(spin), 1);

        let end = body.append_block();
        Cfg::of(&body).loops();
        body.set_operands(back, &[end.into()]);
        assert_eq!(Cfg::of(&body).order(), [entry, spin, end]);
        assert_eq!(Cfg::of(&body).loops().depth(spin), 0);
    }
}
