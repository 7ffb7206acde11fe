//! Runs a stage over the functions of a module, on the current rayon pool. It knows no pass.
//!
//! [`largest_first`] is for stages whose functions are independent, and [`Plan`] for those that go
//! bottom-up over the call graph. Neither blocks a thread, so many modules can share one pool.
//!
//! Ensures: what a task is given, and the order of the results, do not depend on the thread count.

mod bottom_up;
mod cycles;
mod independent;
mod plan;
#[cfg(test)]
mod tests;

use std::cell::Cell;

pub use bottom_up::Finished;
pub use independent::largest_first;
pub use plan::{Plan, Task, Weight};

thread_local! {
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, whose stages then stay on this thread.
pub fn alone<T>(work: impl FnOnce() -> T) -> T {
    let before = IS_ALONE.replace(true);
    let result = work();
    IS_ALONE.set(before);
    result
}

/// How many workers pay off for tasks of this total cost, counted in instructions.
fn workers_for(cost: usize) -> usize {
    // Waking a thread takes about as long as compiling this much.
    const MIN_SHARE: usize = 100;
    match cost / MIN_SHARE {
        0 | 1 => 1,
        _ if IS_ALONE.get() => 1,
        shares => shares.min(rayon::current_num_threads()),
    }
}

/// How much work a group may hold, with this much `left`.
///
/// A compiler's code is larger than the processor's caches, so a worker takes small functions in
/// groups, and runs each step on all of them before the next. Towards the end groups shrink, so that
/// the workers finish together.
fn group_cost(left: usize, workers: usize) -> usize {
    // Larger groups gain no more, and take more memory.
    const MOST: usize = 5_000;
    match workers {
        0 | 1 => MOST,
        _ => MOST.min(left / (2 * workers)),
    }
}
