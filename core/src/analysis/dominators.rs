//! The dominator tree, by the Semi-NCA algorithm.
//!
//! Cost: near linear, with no recursion. A dominance query is two comparisons.

use super::Cfg;
use crate::ir::Block;
use crate::store::Column;

#[derive(Clone, Copy, Debug)]
struct TreeNode {
    parent: Option<Block>,
    /// Its place in `Dominators::preorder`, where its subtree follows it.
    start: u32,
    size: u32,
}

/// Which reachable blocks lie on every path to which.
#[derive(Debug)]
pub struct Dominators {
    nodes: Column<Block, TreeNode>,
    preorder: Vec<Block>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let outside = TreeNode {
            parent: None,
            start: u32::MAX,
            size: 0,
        };
        let mut nodes = Column::filled(cfg.bound(), outside);
        for (number, &(block, _)) in cfg.preorder.iter().enumerate() {
            nodes[block].start = number as u32;
        }
        let vertices = search(cfg, |block| nodes[block].start);
        for (vertex, &(block, _)) in vertices.iter().zip(&cfg.preorder).skip(1).rev() {
            let parent = cfg.preorder[vertex.dominator as usize].0;
            nodes[block].parent = Some(parent);
            nodes[block].size += 1;
            nodes[parent].size += nodes[block].size;
        }
        nodes[cfg.entry()].size += 1;

        // Children get their ranges in reverse postorder, so the walk of the tree is one too.
        let mut preorder = vec![cfg.entry(); cfg.order().len()];
        let mut next_start = Column::filled(cfg.bound(), 1);
        for &block in &cfg.order()[1..] {
            let TreeNode { parent, size, .. } = nodes[block];
            let cursor = &mut next_start[parent.expect("only the entry has no dominator")];
            let start = std::mem::replace(cursor, *cursor + size);
            nodes[block].start = start;
            next_start[block] = start + 1;
            preorder[start as usize] = block;
        }
        Self { nodes, preorder }
    }

    /// The immediate dominator. The entry and unreachable blocks have none.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent
    }

    /// A reachable block dominates itself. Nothing dominates an unreachable one.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let above = self.nodes[above];
        self.nodes[below].start.wrapping_sub(above.start) < above.size
    }

    /// The reachable blocks, each directly followed by all that it dominates. A block also comes
    /// after its predecessors, but for those that close a cycle.
    #[inline]
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// A reachable block and all that it dominates.
    pub fn subtree(&self, block: Block) -> &[Block] {
        let TreeNode { start, size, .. } = self.nodes[block];
        &self.preorder[start as usize..][..size as usize]
    }

    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> {
        let mut rest = &self.subtree(block)[1..];
        std::iter::from_fn(move || {
            let child = *rest.first()?;
            rest = &rest[self.nodes[child].size as usize..];
            Some(child)
        })
    }

    /// The lowest block that dominates two reachable ones. Linear in its distance from `first`.
    pub fn common_dominator(&self, mut first: Block, second: Block) -> Block {
        while !self.dominates(first, second) {
            first = self
                .parent(first)
                .expect("the entry dominates every reachable block");
        }
        first
    }
}

/// A block during the search. All fields are depth-first numbers.
#[derive(Clone, Copy)]
struct Vertex {
    /// Its parent in the search, until the last step.
    dominator: u32,
    semidominator: u32,
    /// A compressed link towards the root, and the least semidominator on the way there.
    ancestor: u32,
    least: u32,
}

fn search(cfg: &Cfg, number_of: impl Fn(Block) -> u32) -> Vec<Vertex> {
    let start = |(number, &(_, parent))| Vertex {
        dominator: parent,
        semidominator: number,
        ancestor: parent,
        least: number,
    };
    let mut vertices: Vec<Vertex> = (0..).zip(&cfg.preorder).map(start).collect();
    let mut path = Vec::new();
    for current in (1..vertices.len()).rev() {
        let mut semidominator = vertices[current].dominator;
        for &predecessor in cfg.predecessors(cfg.preorder[current].0) {
            let number = number_of(predecessor) as usize;
            if number <= current {
                semidominator = semidominator.min(number as u32);
            } else if number < vertices.len() {
                let mut top = number;
                while vertices[top].ancestor as usize > current {
                    path.push(top);
                    top = vertices[top].ancestor as usize;
                }
                while let Some(below) = path.pop() {
                    vertices[below].least = vertices[below].least.min(vertices[top].least);
                    vertices[below].ancestor = vertices[top].ancestor;
                    top = below;
                }
                semidominator = semidominator.min(vertices[number].least);
            }
        }
        vertices[current].semidominator = semidominator;
        vertices[current].least = semidominator;
    }
    for current in 1..vertices.len() {
        let Vertex {
            mut dominator,
            semidominator,
            ..
        } = vertices[current];
        while dominator > semidominator {
            dominator = vertices[dominator as usize].dominator;
        }
        vertices[current].dominator = dominator;
    }
    vertices
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Handle;

    /// A block dominates another exactly if cutting it off makes that one unreachable.
    #[test]
    fn agrees_with_the_definition_on_random_graphs() {
        let mut state = 1u64;
        let mut random = |bound: usize| {
            state = state
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            (state >> 33) as usize % bound
        };
        for _ in 0..300 {
            let count = 2 + random(14);
            let edges: Vec<Vec<Block>> = (0..count)
                .map(|_| {
                    (0..random(4))
                        .map(|_| Block::new(1 + random(count - 1)))
                        .collect()
                })
                .collect();
            let without = |cut: Option<Block>| {
                Cfg::from_successors(count, Block::new(0), |block| {
                    edges[block.index()]
                        .iter()
                        .copied()
                        .filter(move |_| Some(block) != cut)
                })
            };
            let cfg = without(None);
            let dominators = Dominators::new(&cfg);
            for &above in cfg.order() {
                let rest = without(Some(above));
                for &below in cfg.order() {
                    let expected = above == below || !rest.is_reachable(below);
                    assert_eq!(dominators.dominates(above, below), expected, "{edges:?}");
                }
            }
        }
    }
}
