use std::sync::{Barrier, Mutex};

use sheaf_core::store::{Column, Handle};

use crate::{Finished, Plan, Task, Weight, largest_first};

fn on_threads<T: Send>(count: usize, work: impl FnOnce() -> T + Send) -> T {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build();
    pool.unwrap().install(work)
}

fn weights(costs: impl IntoIterator<Item = u32>) -> Column<Task, Weight> {
    let weight = |cost| Weight {
        cost,
        is_needed: false,
    };
    costs.into_iter().map(weight).collect()
}

fn plan(weights: &Column<Task, Weight>, calls: &[(usize, usize)]) -> Plan {
    let calls = calls.iter().map(|&(a, b)| (Task::new(a), Task::new(b)));
    Plan::new(weights, calls.collect())
}

/// For each task, the tasks that it can read when it asks for all of them, last first.
fn visible(plan: &Plan) -> Vec<Vec<usize>> {
    let count = plan.priorities.len();
    let seen = |finished: &Finished<_>| {
        let others = (0..count).rev();
        Vec::from_iter(others.filter(|&it| finished.get(Task::new(it)).is_some()))
    };
    plan.run(
        vec![(); count],
        || (),
        |(), _, views| views.iter().map(seen).collect(),
    )
}

#[test]
fn independent_results_keep_the_order_of_the_items() {
    let squares = on_threads(4, || {
        largest_first(
            (0..100).collect(),
            |it| it % 7,
            || (),
            |(), group: Vec<usize>| group.iter().map(|it| it * it).collect(),
        )
    });
    assert_eq!(squares, Vec::from_iter((0..100).map(|it| it * it)));
}

#[test]
fn small_items_go_in_groups_that_shrink_towards_the_end() {
    let size_of_group = |(): &mut (), group: Vec<usize>| vec![group.len(); group.len()];
    let costs = [vec![50_000], vec![100; 2000]].concat();
    let sizes = on_threads(2, || largest_first(costs, |&it| it, || (), size_of_group));
    assert_eq!([sizes[0], sizes[1], sizes[2000]], [1, 50, 1]);
}

#[test]
fn a_task_sees_what_its_callees_saw_and_nothing_else() {
    let plan = plan(&weights([1; 5]), &[(3, 2), (2, 1), (1, 0)]);
    let expected = [vec![], vec![0], vec![1, 0], vec![2, 1, 0], vec![]];
    assert_eq!(on_threads(1, || visible(&plan)), expected);
}

#[test]
fn recursion_is_broken_at_the_call_of_the_larger_function() {
    let mut weights = weights([10, 500]);
    let calls = [(0, 1), (1, 0), (0, 0)];
    assert_eq!(visible(&plan(&weights, &calls)), [vec![], vec![0]]);
    weights[Task::new(1)].is_needed = true;
    assert_eq!(visible(&plan(&weights, &calls)), [vec![1], vec![]]);
}

#[test]
fn the_longest_path_starts_first() {
    let plan = plan(&weights([50_000, 10_000, 100_000, 30_000]), &[(2, 1)]);
    let order = Mutex::new(Vec::new());
    let note = |(): &mut (), tasks: Vec<i32>, _: &[Finished<i32>]| {
        order.lock().unwrap().extend_from_slice(&tasks);
        tasks
    };
    on_threads(1, || plan.run(vec![0, 1, 2, 3], || (), note));
    assert_eq!(order.into_inner().unwrap(), [1, 2, 0, 3]);
}

#[test]
fn callers_of_one_function_run_side_by_side() {
    let plan = plan(&weights([1000; 4]), &[(1, 0), (2, 0), (3, 0)]);
    let all_three = Barrier::new(3);
    let meet = |(): &mut (), tasks: Vec<i32>, _: &[Finished<bool>]| {
        Vec::from_iter(
            tasks
                .iter()
                .map(|&task| task > 0 && all_three.wait().is_leader()),
        )
    };
    let leaders = on_threads(3, || plan.run(vec![0, 1, 2, 3], || (), meet));
    assert_eq!(leaders.iter().filter(|&&it| it).count(), 1);
}

#[test]
fn a_long_ring_falls_into_short_chains() {
    const COUNT: usize = 50_000;
    let calls = Vec::from_iter((0..COUNT).map(|it| (it, (it + 1) % COUNT)));
    assert!(plan(&weights([1; COUNT]), &calls).critical_path() < 16);
    let chain = plan(&weights([1; COUNT]), &calls[1..]);
    assert_eq!(chain.critical_path(), COUNT as u64);
}

#[test]
fn random_graphs_give_the_same_views_on_any_number_of_threads() {
    let mut state = 1u64;
    let mut below = |limit: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % limit
    };
    for _ in 0..20 {
        let count = 1 + below(80);
        let calls = Vec::from_iter((0..below(4 * count)).map(|_| (below(count), below(count))));
        let plan = plan(&weights((0..count).map(|_| below(50) as u32)), &calls);
        let alone = on_threads(1, || visible(&plan));
        assert_eq!(alone, on_threads(8, || visible(&plan)));
    }
}
