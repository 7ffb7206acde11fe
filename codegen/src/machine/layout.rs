//! Orders blocks so that the most frequent edges fall through, and cold blocks come last.
//!
//! Chains of blocks are joined along edges, the most valuable first, as Pettis and Hansen do. That
//! also rotates a loop whose test is at the top.
//!
//! Cost: one sort of the edges.

use sheaf_core::store::{Column, Handle};

use super::{Block, Flow, Function};

/// Falling through in place of a jump saves an instruction as well as a taken branch.
const JUMP_BONUS: f32 = 3.0;

#[derive(Clone, Copy)]
struct Link {
    next: Option<Block>,
    has_previous: bool,
    /// For the first or last block of a chain, the block at its other end.
    other_end: Block,
}

impl Flow {
    /// The reachable blocks in the order to emit them, the entry first.
    pub fn layout(&self, function: &Function) -> Vec<Block> {
        let blocks = function.blocks.keys();
        let is_cold: Column<Block, bool> = blocks.map(|it| self.is_cold(it)).collect();
        let mut keys = Vec::with_capacity(function.edges.len());
        let mut candidates = Vec::with_capacity(function.edges.len());
        for &from in self.order() {
            let bonus = match function.blocks[from].edges.len {
                1 => JUMP_BONUS,
                2 => 1.0,
                _ => continue,
            };
            for edge in function.edges(from) {
                let to = function.edges[edge].target;
                if is_cold[from] == is_cold[to] {
                    // Rounded, so that source order settles what the estimates cannot.
                    let worth = (bonus * self.edge_frequency(from, edge)).to_bits() >> 16;
                    keys.push(u64::from(!worth) << 32 | candidates.len() as u64);
                    candidates.push((from, to));
                }
            }
        }
        keys.sort_unstable();

        let alone = |index| Link {
            next: None,
            has_previous: false,
            other_end: Block::new(index),
        };
        let mut links: Column<Block, Link> = (0..function.blocks.len()).map(alone).collect();
        for (from, to) in keys.into_iter().map(|key| candidates[key as u32 as usize]) {
            let (first, last) = (links[from].other_end, links[to].other_end);
            if links[from].next.is_none() && !links[to].has_previous && first != to {
                links[from].next = Some(to);
                links[to].has_previous = true;
                links[first].other_end = last;
                links[last].other_end = first;
            }
        }

        let mut layout = Vec::with_capacity(self.order().len());
        for cold in [false, true] {
            for &first in self.order() {
                if !links[first].has_previous && is_cold[first] == cold {
                    layout.extend(std::iter::successors(Some(first), |&block| {
                        links[block].next
                    }));
                }
            }
        }
        layout
    }
}
