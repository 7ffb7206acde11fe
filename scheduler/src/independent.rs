//! Runs tasks that do not depend on each other.

use std::cmp::Reverse;

use crossbeam::queue::ArrayQueue;
use rayon::prelude::*;

/// Maps `run` over groups of `items` and returns the results in the order of the items. `run` gives
/// one result for each item of its group, in order.
///
/// The costliest items start first, so that no long one is left to run alone at the end. Each
/// worker makes one scratch value and passes it to every group that it takes.
pub fn largest_first<Item: Send, Scratch, Output: Send>(
    items: Vec<Item>,
    cost: impl Fn(&Item) -> usize,
    make_scratch: impl Fn() -> Scratch + Sync,
    run: impl Fn(&mut Scratch, Vec<Item>) -> Vec<Output> + Sync,
) -> Vec<Output> {
    let count = items.len();
    let mut left: usize = items.iter().map(&cost).sum();
    let workers = crate::workers_for(left).min(count);
    if workers <= 1 && left <= crate::group_cost(left, 1) {
        return run(&mut make_scratch(), items);
    }

    let mut order = Vec::from_iter(items.iter().map(cost).map(Reverse).zip(0..count));
    order.sort_unstable();
    let mut items = Vec::from_iter(items.into_iter().map(Some));
    let (queue, mut rest) = (ArrayQueue::new(count), &order[..]);
    while !rest.is_empty() {
        let (room, mut used) = (crate::group_cost(left, workers), 0);
        let fits = |(Reverse(cost), _): &&(Reverse<usize>, usize)| {
            used += cost.max(&1);
            used <= room
        };
        let members;
        (members, rest) = rest.split_at(rest.iter().take_while(fits).count().max(1));
        left -= members.iter().map(|it| it.0.0).sum::<usize>();
        let group = Vec::from_iter(members.iter().filter_map(|it| items[it.1].take()));
        assert!(queue.push((members, group)).is_ok(), "the queue has room");
    }

    let work = |_| {
        let mut scratch = make_scratch();
        std::iter::from_fn(|| queue.pop())
            .map(|(members, group)| (members, run(&mut scratch, group)))
            .collect::<Vec<_>>()
    };
    let shares: Vec<_> = (0..workers)
        .into_par_iter()
        .with_max_len(1)
        .map(work)
        .collect();

    let mut outputs: Vec<_> = std::iter::repeat_with(|| None).take(count).collect();
    for (members, results) in shares.into_iter().flatten() {
        for (&(_, index), output) in members.iter().zip(results) {
            outputs[index] = Some(output);
        }
    }
    let outputs = outputs.into_iter();
    Vec::from_iter(outputs.map(|output| output.expect("every item has a result")))
}
