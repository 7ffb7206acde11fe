//! The shape of a machine function: its graph, its loops, and how often each part runs.
//!
//! Cost: linear, but for an edge that leaves several loops, which is scaled once for each.

use sheaf_core::analysis::{Cfg, Loop, Loops};
use sheaf_core::store::{Column, Groups};

use super::{Block, Edge, EdgeInfo, Function};
use crate::Level;

/// The weight of an edge that leaves a loop, where nothing else is known.
const EXIT_WEIGHT: f32 = EdgeInfo::PLAIN_WEIGHT / 12.0;
const UNLIKELY_WEIGHT: f32 = EdgeInfo::PLAIN_WEIGHT * 0.6;
/// How often a loop is taken to repeat at most, which keeps an endless one finite.
const MAX_TRIPS: f32 = 4096.0;
/// Frequencies stay in this range, so that sums and products of them remain normal numbers.
const FREQUENCIES: (f32, f32) = (1e-12, 1e24);

/// Control flow facts. Frequencies are relative to the entry, which runs once.
pub struct Flow {
    pub loops: Loops,
    incoming: Groups<Block, (Block, Edge)>,
    probabilities: Column<Edge, f32>,
    frequencies: Column<Block, f32>,
}

/// A loop while the walk is inside it. Its masses are relative to one run of its header.
struct OpenLoop {
    it: Loop,
    repeats: f32,
    first_exit: usize,
}

impl Flow {
    /// At [`Level::Quick`] there are no loops, and every block and edge counts the same.
    pub fn new(function: &Function, level: Level) -> Self {
        let targets = |block| {
            function
                .edges(block)
                .map(|edge| function.edges[edge].target)
        };
        let cfg = Cfg::from_successors(function.blocks.len(), Block::at(0), targets);
        let loops = match level {
            Level::Quick => Loops::none(&cfg),
            Level::Optimize => Loops::of(&cfg),
        };
        let mut incoming = Vec::with_capacity(function.edges.len());
        for &block in loops.order() {
            for edge in function.edges(block) {
                incoming.push((function.edges[edge].target, (block, edge)));
            }
        }
        let mut flow = Self {
            loops,
            incoming: Groups::from_pairs(cfg.bound(), &incoming),
            probabilities: Column::filled(function.edges.len(), 1.0),
            frequencies: Column::filled(cfg.bound(), f32::from(u8::from(level == Level::Quick))),
        };
        if level == Level::Optimize {
            flow.weigh_edges(function);
            flow.spread_mass(function);
            flow.scale_by_loops();
        }
        flow
    }

    fn weigh_edges(&mut self, function: &Function) {
        let loops = &self.loops;
        for &block in loops.order() {
            let (edges, around) = (function.blocks[block].edges, loops.loop_of(block));
            if edges.len < 2 {
                continue;
            }
            let shares = &mut self.probabilities.values_mut()[edges.range()];
            let mut total = 0.0;
            for (share, edge) in shares
                .iter_mut()
                .zip(&function.edges.values()[edges.range()])
            {
                let exits = around.is_some_and(|it| !loops.contains(it, edge.target));
                let guesses = [
                    EdgeInfo::PLAIN_WEIGHT,
                    UNLIKELY_WEIGHT,
                    EXIT_WEIGHT,
                    EXIT_WEIGHT,
                ];
                let guess = guesses[2 * usize::from(exits) + usize::from(edge.is_unlikely)];
                *share = edge.weight.unwrap_or(guess).max(FREQUENCIES.0);
                total += *share;
            }
            shares.iter_mut().for_each(|share| *share /= total);
        }
    }

    /// Finds how often each block runs for one run of its loop's header, or for a header, of the
    /// header around it.
    fn spread_mass(&mut self, function: &Function) {
        let (loops, masses) = (&self.loops, &mut self.frequencies);
        let mut open: Vec<OpenLoop> = Vec::new();
        // Mass on its way to a block: from the block in hand, or out of the open loops.
        let mut moving: Vec<(Block, f32)> = Vec::new();
        masses[loops.order()[0]] = 1.0;
        for &block in loops.order() {
            let mut mass = masses[block];
            if let Some(it) = loops.headed_by(block) {
                open.push(OpenLoop {
                    it,
                    repeats: 0.0,
                    first_exit: moving.len(),
                });
                mass = 1.0;
            }
            if open.is_empty() {
                for edge in function.edges(block) {
                    let sum = &mut masses[function.edges[edge].target];
                    *sum = (*sum + mass * self.probabilities[edge]).max(FREQUENCIES.0);
                }
                continue;
            }
            let mut first_new = moving.len();
            let leaving = |edge| (function.edges[edge].target, mass * self.probabilities[edge]);
            moving.extend(function.edges(block).map(leaving));
            loop {
                let mut kept = first_new;
                for index in first_new..moving.len() {
                    let (target, mass) = moving[index];
                    match open.last_mut() {
                        Some(inner) if target == loops.header(inner.it) => inner.repeats += mass,
                        Some(inner) if !loops.contains(inner.it, target) => {
                            moving[kept] = (target, mass);
                            kept += 1;
                        }
                        _ => masses[target] = (masses[target] + mass).max(FREQUENCIES.0),
                    }
                }
                moving.truncate(kept);
                let ends_here =
                    |inner: &mut OpenLoop| loops.blocks(inner.it).last() == Some(&block);
                let Some(closed) = open.pop_if(ends_here) else {
                    break;
                };
                let header = loops.header(closed.it);
                masses[header] /= (1.0 - closed.repeats).max(1.0 / MAX_TRIPS);
                first_new = closed.first_exit;
                moving[first_new..]
                    .iter_mut()
                    .for_each(|(_, mass)| *mass *= masses[header]);
            }
        }
    }

    fn scale_by_loops(&mut self) {
        for &block in self.loops.order() {
            let around = match self.loops.headed_by(block) {
                Some(it) => self.loops.parent(it),
                None => self.loops.loop_of(block),
            };
            let scale = around.map_or(1.0, |it| self.frequencies[self.loops.header(it)]);
            self.frequencies[block] =
                (self.frequencies[block] * scale).clamp(FREQUENCIES.0, FREQUENCIES.1);
        }
    }

    /// The reachable blocks, each after its dominators, with every loop contiguous.
    #[inline]
    pub fn order(&self) -> &[Block] {
        self.loops.order()
    }

    /// The edges into a block from reachable ones, in the order of those.
    #[inline]
    pub fn incoming(&self, block: Block) -> &[(Block, Edge)] {
        &self.incoming[block]
    }

    #[inline]
    pub fn frequency(&self, block: Block) -> f32 {
        self.frequencies[block]
    }

    /// How likely the edge is to be taken when its block runs.
    #[inline]
    pub fn probability(&self, edge: Edge) -> f32 {
        self.probabilities[edge]
    }

    #[inline]
    pub fn edge_frequency(&self, from: Block, edge: Edge) -> f32 {
        self.frequencies[from] * self.probabilities[edge]
    }

    /// Whether the block belongs out of line.
    #[inline]
    pub fn is_cold(&self, block: Block) -> bool {
        const COLD: f32 = 1.0 / 1500.0;
        let around = self
            .loops
            .loop_of(block)
            .map(|it| self.frequency(self.loops.header(it)));
        self.frequency(block) < COLD * around.unwrap_or(1.0).max(1.0)
    }
}
