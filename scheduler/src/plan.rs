//! Turns a call graph into an acyclic graph of tasks with priorities.
//!
//! Cost: linear in tasks and calls, apart from sorting each task's callees and breaking cycles.

use sheaf_core::store::{Column, Groups};

use crate::cycles::break_cycles;

sheaf_core::handle! {
    /// One function's turn in a stage. Tasks are numbered in source order.
    pub struct Task;
}

/// What the planner knows about a task.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weight {
    /// An estimate of the work, such as the number of instructions.
    pub cost: u32,
    /// Callers need this result, so a cycle is broken elsewhere if it can be.
    pub is_needed: bool,
}

/// Which task waits for which, and which of the ready ones goes first.
pub struct Plan {
    /// The callees that each task waits for, sorted.
    pub(crate) awaited: Groups<Task, Task>,
    /// The inverse of `awaited`.
    pub(crate) waiters: Groups<Task, Task>,
    /// The cost of the longest path that starts with the task.
    pub(crate) priorities: Column<Task, u64>,
    pub(crate) costs: Column<Task, usize>,
}

impl Plan {
    /// Plans one task for each weight. `calls` holds (caller, callee) pairs and may repeat them.
    pub fn new(weights: &Column<Task, Weight>, mut calls: Vec<(Task, Task)>) -> Self {
        calls.retain(|(caller, callee)| caller != callee);
        calls.sort_unstable();
        calls.dedup();
        break_cycles(weights, &mut calls);

        let awaited = Groups::from_pairs(weights.len(), &calls);
        for (caller, callee) in &mut calls {
            std::mem::swap(caller, callee);
        }
        let waiters = Groups::from_pairs(weights.len(), &calls);
        let priorities = longest_paths(weights, &awaited, &waiters);
        Self {
            awaited,
            waiters,
            priorities,
            costs: weights.values().iter().map(|it| it.cost as usize).collect(),
        }
    }

    /// The cost of the longest chain of tasks, which bounds the time on any number of threads.
    pub fn critical_path(&self) -> u64 {
        self.priorities.values().iter().copied().max().unwrap_or(0)
    }
}

/// Visits callers before callees, so each task adds its cost to that of its costliest waiter.
fn longest_paths(
    weights: &Column<Task, Weight>,
    awaited: &Groups<Task, Task>,
    waiters: &Groups<Task, Task>,
) -> Column<Task, u64> {
    let mut unvisited: Column<Task, _> = weights.keys().map(|task| waiters[task].len()).collect();
    let mut ready: Vec<_> = weights.keys().filter(|&it| unvisited[it] == 0).collect();
    let mut paths = Column::filled(weights.len(), 0);
    while let Some(task) = ready.pop() {
        paths[task] += u64::from(weights[task].cost);
        for &callee in &awaited[task] {
            paths[callee] = paths[callee].max(paths[task]);
            unvisited[callee] -= 1;
            if unvisited[callee] == 0 {
                ready.push(callee);
            }
        }
    }
    paths
}
