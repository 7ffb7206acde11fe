//! Breaks recursion at edges that depend only on the graph.
//!
//! In each strongly connected component, nobody waits for the largest quarter of the members: they
//! are the least likely to be inlined. What stays cyclic is treated the same way again. A large
//! cycle so falls into many short chains, where cutting only back edges would leave one long one.
//!
//! Cost: each round is linear in what is still cyclic, and takes a quarter of those tasks out.

use std::cmp::Reverse;

use sheaf_core::store::{BitSet, Column, Groups, Handle};

use crate::{Task, Weight};

/// Removes (caller, callee) pairs until no cycle is left, and keeps the order of the rest.
pub(crate) fn break_cycles(weights: &Column<Task, Weight>, calls: &mut Vec<(Task, Task)>) {
    let mut suspects: Vec<usize> = (0..calls.len()).collect();
    let mut is_cut = vec![false; calls.len()];
    while !suspects.is_empty() {
        let pairs: Vec<_> = suspects.iter().map(|&index| calls[index]).collect();
        let mut leaders = Column::filled(weights.len(), None);
        let mut released = BitSet::default();
        for_each_cycle(&Groups::from_pairs(weights.len(), &pairs), |members| {
            members.sort_unstable_by_key(|&task| release_order(task, weights[task]));
            let optional = members.partition_point(|&task| !weights[task].is_needed);
            let quarter = members.len().div_ceil(4);
            // Needed tasks give way only in a cycle that has nothing else.
            let count = match optional {
                0 => quarter,
                _ => quarter.min(optional),
            };
            for &task in &members[..count] {
                released.insert(task);
            }
            for &task in members.iter() {
                leaders[task] = Some(members[0]);
            }
        });
        suspects.retain(|&index| {
            let (caller, callee) = calls[index];
            let is_cyclic = leaders[caller].is_some() && leaders[caller] == leaders[callee];
            is_cut[index] = is_cyclic && released.contains(callee);
            is_cyclic && !is_cut[index]
        });
    }
    let mut is_cut = is_cut.into_iter();
    calls.retain(|_| is_cut.next() == Some(false));
}

/// Ties are scattered, so that a ring of equal functions is cut all around and not in one arc.
fn release_order(task: Task, weight: Weight) -> impl Ord {
    const GOLDEN_RATIO: u32 = 0x9e37_79b9;
    let scattered = (task.index() as u32).wrapping_mul(GOLDEN_RATIO);
    (weight.is_needed, Reverse(weight.cost), scattered)
}

/// Tarjan's algorithm on an explicit stack. Visits each component of more than one task.
fn for_each_cycle(callees: &Groups<Task, Task>, mut visit: impl FnMut(&mut [Task])) {
    const UNSEEN: usize = 0;
    const DONE: usize = usize::MAX;
    // The lowest position in `open`, counted from 1, that each task is known to reach.
    let mut lowest: Column<Task, usize> = Column::filled(callees.len(), UNSEEN);
    let mut open = Vec::new();
    let mut path = Vec::new();
    for root in lowest.keys() {
        let mut entering = (lowest[root] == UNSEEN).then_some(root);
        loop {
            if let Some(task) = entering.take() {
                open.push(task);
                lowest[task] = open.len();
                path.push((task, open.len(), callees[task].iter()));
            }
            let Some((task, position, rest)) = path.last_mut() else {
                break;
            };
            let (task, position) = (*task, *position);
            match rest.next() {
                Some(&callee) if lowest[callee] == UNSEEN => entering = Some(callee),
                Some(&callee) => lowest[task] = lowest[task].min(lowest[callee]),
                None if lowest[task] == position => {
                    path.pop();
                    if open.len() > position {
                        visit(&mut open[position - 1..]);
                    }
                    for member in open.drain(position - 1..) {
                        lowest[member] = DONE;
                    }
                }
                None => {
                    path.pop();
                    let &(caller, ..) = path.last().expect("an open task reaches an earlier one");
                    lowest[caller] = lowest[caller].min(lowest[task]);
                }
            }
        }
    }
}
