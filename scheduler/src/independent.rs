//! Runs tasks that do not depend on each other.

use std::cmp::Reverse;

use crossbeam::queue::ArrayQueue;
use rayon::prelude::*;

/// Maps `run` over `items` and returns the results in the order of the items.
///
/// The costliest items start first, so that no long one is left to run alone at the end. Each
/// worker makes one scratch value and passes it to every task that it takes.
pub fn largest_first<Item: Send, Scratch, Output: Send>(
    items: Vec<Item>,
    cost: impl Fn(&Item) -> usize,
    make_scratch: impl Fn() -> Scratch + Sync,
    run: impl Fn(&mut Scratch, Item) -> Output + Sync,
) -> Vec<Output> {
    let count = items.len();
    let workers = crate::workers_for(items.iter().map(&cost).sum()).min(count);
    if workers <= 1 {
        let mut scratch = make_scratch();
        return Vec::from_iter(items.into_iter().map(|item| run(&mut scratch, item)));
    }

    let mut numbered: Vec<_> = items.into_iter().enumerate().collect();
    numbered.sort_by_cached_key(|(_, item)| Reverse(cost(item)));
    let queue = ArrayQueue::new(count);
    for entry in numbered {
        assert!(queue.push(entry).is_ok(), "the queue holds every item");
    }

    let work = |_| {
        let mut scratch = make_scratch();
        std::iter::from_fn(|| queue.pop())
            .map(|(index, item)| (index, run(&mut scratch, item)))
            .collect::<Vec<_>>()
    };
    let shares: Vec<_> = (0..workers)
        .into_par_iter()
        .with_max_len(1)
        .map(work)
        .collect();

    let mut outputs: Vec<_> = std::iter::repeat_with(|| None).take(count).collect();
    for (index, output) in shares.into_iter().flatten() {
        outputs[index] = Some(output);
    }
    let outputs = outputs.into_iter();
    Vec::from_iter(outputs.map(|output| output.expect("every item was taken")))
}
