//! Lets `alloca`s share their memory when their lifetimes never overlap.
//!
//! Two overlap if one may be alive where the other starts. A forward data flow over the lifetime
//! markers finds that, with one bit for each of the first `MAX_ALLOCAS`.
//!
//! Cost: linear in the blocks for each round, and there are at most `MAX_ROUNDS`.

use rustc_hash::FxHashMap;
use sheaf_core::ir::{Block, Inst};
use sheaf_core::store::Column;

use super::Selector;

const WORDS: usize = 4;
const MAX_ALLOCAS: usize = 64 * WORDS;
const MAX_ROUNDS: usize = 12;

/// A `lifetime.start` or `lifetime.end`.
#[derive(Clone, Copy)]
pub struct Marker {
    pub block: Block,
    pub alloca: Inst,
    pub is_start: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Set([u64; WORDS]);

impl Set {
    fn set(&mut self, index: usize, is_member: bool) {
        let word = &mut self.0[index / 64];
        *word = *word & !(1 << (index % 64)) | u64::from(is_member) << (index % 64);
    }

    fn contains(&self, index: usize) -> bool {
        self.0[index / 64] >> (index % 64) & 1 != 0
    }

    fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn meets(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(&other.0)
            .any(|(left, right)| left & right != 0)
    }
}

/// Allocas that have one piece of the frame between them.
struct Group {
    /// The largest, whose frame object the others use.
    leader: Inst,
    members: Set,
    overlapping: Set,
}

impl Selector<'_> {
    /// `markers` are in the order of the blocks.
    pub(super) fn share_allocas(&mut self, markers: &[Marker]) {
        let (mut allocas, mut indices) = (Vec::new(), FxHashMap::default());
        for marker in markers.iter().filter(|marker| marker.is_start) {
            if let Some(shape) = self
                .frame_shape(marker.alloca)
                .filter(|_| allocas.len() < MAX_ALLOCAS)
            {
                indices.entry(marker.alloca).or_insert_with(|| {
                    allocas.push((allocas.len(), marker.alloca, shape));
                    allocas.len() - 1
                });
            }
        }
        let numbered = markers
            .iter()
            .filter_map(|it| Some((it.block, *indices.get(&it.alloca)?, it.is_start)));
        let Some(alive_at_start) = (allocas.len() > 1)
            .then(|| self.overlaps(&numbered.collect::<Vec<_>>(), allocas.len()))
            .flatten()
        else {
            return;
        };
        allocas.sort_by_key(|&(_, _, (bytes, _))| !bytes);
        let mut groups: Vec<Group> = Vec::new();
        for (index, alloca, (_, alignment)) in allocas {
            let fits = |group: &Group| {
                !group.overlapping.contains(index)
                    && !group.members.meets(&alive_at_start[index])
                    && self
                        .frame_shape(group.leader)
                        .is_some_and(|(_, enough)| enough >= alignment)
            };
            let position = groups.iter().position(fits).unwrap_or(groups.len());
            if position == groups.len() {
                groups.push(Group {
                    leader: alloca,
                    members: Set::default(),
                    overlapping: Set::default(),
                });
            }
            let group = &mut groups[position];
            group.members.set(index, true);
            group.overlapping = group.overlapping.union(alive_at_start[index]);
            self.survey.leaders.insert(alloca, group.leader);
        }
    }

    /// For each alloca, those that may be alive where it starts, unless finding them takes too long.
    fn overlaps(&self, markers: &[(Block, usize, bool)], count: usize) -> Option<Vec<Set>> {
        let mut overlaps = vec![Set::default(); count];
        let mut entries = Column::filled(self.cfg.bound(), Set::default());
        for _ in 0..MAX_ROUNDS {
            let (mut markers, mut is_settled) = (markers.iter().peekable(), true);
            for &block in self.cfg.order() {
                let mut alive: Set = entries[block];
                while let Some(&(_, index, is_start)) = markers.next_if(|marker| marker.0 == block)
                {
                    if is_start {
                        overlaps[index] = overlaps[index].union(alive);
                    }
                    alive.set(index, is_start);
                }
                for &successor in self.cfg.successors(block) {
                    let joined = alive.union(entries[successor]);
                    is_settled &= joined == entries[successor]
                        || self.cfg.rank(successor) > self.cfg.rank(block);
                    entries[successor] = joined;
                }
            }
            if is_settled {
                return Some(overlaps);
            }
        }
        None
    }
}
