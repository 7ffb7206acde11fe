//! Runs a [`Plan`]: a task starts when the callees that it waits for are done.
//!
//! A worker takes the ready tasks with the longest paths ahead of them. When it finds none it ends, and
//! whoever makes more tasks ready starts new workers, so no thread of the pool ever blocks.

use std::cell::RefCell;
use std::collections::BinaryHeap;
use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashSet;
use sheaf_core::store::Column;

use crate::{Plan, Task};

/// A callee passes on what it has seen only up to this many tasks, unless it has a single caller.
/// That keeps the cost of [`Finished::get`] linear in the calls of the module.
const MAX_INHERITED: usize = 256;

impl Plan {
    /// Runs every task on its input, and returns what each published for its callers. `run` is given
    /// a group of ready tasks, as their inputs and their views, and gives a result for each.
    pub fn run<Input: Send, Scratch, Output: Send + Sync>(
        &self,
        inputs: Vec<Input>,
        make_scratch: impl Fn() -> Scratch + Sync,
        run: impl Fn(&mut Scratch, Vec<Input>, &[Finished<Output>]) -> Vec<Output> + Sync,
    ) -> Vec<Output> {
        assert_eq!(inputs.len(), self.priorities.len());
        let (tasks, workers) = (
            self.costs.keys(),
            crate::workers_for(self.costs.values().iter().sum()),
        );
        let mut queue = Queue {
            inputs: inputs.into_iter().map(Some).collect(),
            missing: tasks.map(|task| self.awaited[task].len()).collect(),
            ready: BinaryHeap::new(),
            ready_cost: 0,
            idle_workers: workers - 1,
        };
        for task in self.priorities.keys() {
            if queue.missing[task] == 0 {
                queue.admit(self, task);
            }
        }
        let stage = Stage {
            plan: self,
            workers,
            queue: Mutex::new(queue),
            results: self.priorities.keys().map(|_| OnceLock::new()).collect(),
            make_scratch,
            run,
        };
        match workers {
            // A scope would start the global pool.
            1 => stage.work(None),
            _ => rayon::in_place_scope(|scope| stage.work(Some(scope))),
        }
        let results = stage.results.into_vec().into_iter();
        results
            .map(|result| result.into_inner().expect("the plan has no cycle").output)
            .collect()
    }
}

struct Stage<'a, Input, Output, MakeScratch, Run> {
    plan: &'a Plan,
    workers: usize,
    queue: Mutex<Queue<Input>>,
    results: Column<Task, OnceLock<Published<Output>>>,
    make_scratch: MakeScratch,
    run: Run,
}

struct Queue<Input> {
    inputs: Column<Task, Option<Input>>,
    /// How many callees each task still waits for.
    missing: Column<Task, usize>,
    ready: BinaryHeap<(u64, Task)>,
    ready_cost: usize,
    /// How many more workers the pool has room for.
    idle_workers: usize,
}

impl<Input> Queue<Input> {
    fn admit(&mut self, plan: &Plan, task: Task) {
        self.ready.push((plan.priorities[task], task));
        self.ready_cost += plan.costs[task];
    }
}

struct Published<Output> {
    output: Output,
    /// The tasks that this one read without waiting for them itself.
    indirect: Vec<Task>,
}

impl<Input, Output, Scratch, MakeScratch, Run> Stage<'_, Input, Output, MakeScratch, Run>
where
    Input: Send,
    Output: Send + Sync,
    MakeScratch: Fn() -> Scratch + Sync,
    Run: Fn(&mut Scratch, Vec<Input>, &[Finished<Output>]) -> Vec<Output> + Sync,
{
    fn work<'scope>(&'scope self, scope: Option<&rayon::Scope<'scope>>) {
        let mut scratch = (self.make_scratch)();
        let mut tasks = Vec::new();
        while let Some((inputs, helpers)) = self.next(&mut tasks) {
            for scope in std::iter::repeat_n(scope, helpers).flatten() {
                scope.spawn(|scope| self.work(Some(scope)));
            }
            let views = Vec::from_iter(tasks.iter().map(|&task| Finished {
                plan: self.plan,
                results: &self.results,
                task,
                reach: RefCell::default(),
            }));
            let outputs = (self.run)(&mut scratch, inputs, &views);
            for (view, output) in views.into_iter().zip(outputs) {
                let indirect = view.reach.into_inner().indirect;
                self.results[view.task].get_or_init(|| Published { output, indirect });
            }
        }
    }

    /// Retires `tasks` and replaces them with the next group. Gives that group's inputs, and how many
    /// more workers should start.
    fn next(&self, tasks: &mut Vec<Task>) -> Option<(Vec<Input>, usize)> {
        let mut queue = self.queue.lock().expect("no task runs under the lock");
        for &waiter in tasks.drain(..).flat_map(|task| &self.plan.waiters[task]) {
            queue.missing[waiter] -= 1;
            if queue.missing[waiter] == 0 {
                queue.admit(self.plan, waiter);
            }
        }
        let (room, mut used) = (crate::group_cost(queue.ready_cost, self.workers), 0);
        while let Some(&(_, task)) = queue.ready.peek()
            && (tasks.is_empty() || used + self.plan.costs[task] <= room)
        {
            queue.ready.pop();
            tasks.push(task);
            used += self.plan.costs[task];
        }
        if tasks.is_empty() {
            queue.idle_workers += 1;
            return None;
        }
        let helpers = queue.idle_workers.min(queue.ready.len());
        queue.idle_workers -= helpers;
        queue.ready_cost -= used;
        let take = |&task: &Task| queue.inputs[task].take().expect("a task is ready once");
        Some((tasks.iter().map(take).collect(), helpers))
    }
}

/// One task's view of the results of the others.
pub struct Finished<'a, Output> {
    plan: &'a Plan,
    results: &'a Column<Task, OnceLock<Published<Output>>>,
    task: Task,
    reach: RefCell<Reach>,
}

/// How far beyond its own callees a task has looked.
#[derive(Default)]
struct Reach {
    /// The tasks that it has read.
    read: FxHashSet<Task>,
    /// Those of `read` that it did not wait for itself.
    indirect: Vec<Task>,
    /// Those of `read` whose own view is not yet part of `inherited`.
    unexplored: Vec<Task>,
    inherited: FxHashSet<Task>,
}

impl<'a, Output> Finished<'a, Output> {
    /// The result of `other`, if the plan guarantees it. A result that merely happens to be there
    /// is not shown, since another run might not have it.
    ///
    /// Guaranteed are the callees that this task waited for, and whatever was guaranteed to a task
    /// that it has read: the calls that inlining copies in stay visible.
    pub fn get(&self, other: Task) -> Option<&'a Output> {
        let reach = &mut *self.reach.borrow_mut();
        if !reach.read.contains(&other) {
            if self.plan.awaited[self.task].binary_search(&other).is_err() {
                self.explore(reach);
                reach.inherited.get(&other)?;
                reach.indirect.push(other);
            }
            reach.read.insert(other);
            reach.unexplored.push(other);
        }
        Some(&self.published(other).output)
    }

    /// Whether any task will be able to get this one's result.
    pub fn is_awaited(&self) -> bool {
        !self.plan.waiters[self.task].is_empty()
    }

    fn explore(&self, reach: &mut Reach) {
        for task in reach.unexplored.drain(..) {
            let (direct, indirect) = (&self.plan.awaited[task], &self.published(task).indirect);
            if direct.len() + indirect.len() <= MAX_INHERITED || self.plan.waiters[task].len() == 1
            {
                reach.inherited.extend(direct.iter().chain(indirect));
            }
        }
    }

    fn published(&self, task: Task) -> &'a Published<Output> {
        self.results[task].get().expect("the plan guarantees it")
    }
}
