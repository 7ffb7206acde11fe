//! A rough liveness for quick code, which needs no sets: each value is taken to live from its
//! definition to its *horizon*, in the order of the walk.
//!
//! Ensures: a value is not live past its horizon. It may be dead before, so this does not serve
//! a function with safepoints, where a dead reference must not be reported.
//! Cost: linear in the uses, but for a binary search among the cycles around each.

use bumpalo::Bump;
use sheaf_core::store::Scratch;

use super::scan::Scan;
use super::{List, Moment};
use crate::machine::{Flow, Function, VReg};

/// From the target of an edge that goes backwards to the end of all that can lead back there.
#[derive(Clone, Copy)]
struct Cycle {
    start: Moment,
    end: Moment,
}

pub fn run<'a>(
    function: &Function,
    flow: &Flow,
    scan: &Scan<'_>,
    arena: &'a Bump,
) -> Scratch<'a, VReg, Moment> {
    let mut horizons = Scratch::filled_in(arena, function.values.len(), 0);
    let mut ahead = cycles(flow, scan, arena);
    let mut around = List::<Cycle>::new_in(arena);
    for &block in flow.order() {
        let facts = &scan.blocks[block];
        while around.last().is_some_and(|it| it.end < facts.start) {
            around.pop();
        }
        if ahead.last().is_some_and(|it| it.start == facts.start) {
            around.extend(ahead.pop());
        }
        let mut note_use = |value: VReg, moment: Moment| {
            let Some(home) = scan.values[value].block else {
                return;
            };
            // A use is reached again through every cycle that does not hold the definition.
            let outside = around.partition_point(|it| it.start <= scan.blocks[home].start);
            let horizon = around.get(outside).map_or(moment, |it| it.end);
            horizons[value] = horizon.max(horizons[value]);
        };
        let first = function.blocks[block].insts.start;
        for exposed in scan.exposed(block) {
            note_use(
                exposed.value,
                facts.start + 2 * (exposed.ahead.last - first),
            );
        }
        for edge in function.edges(block) {
            let arguments = function.arguments(edge).iter();
            arguments.for_each(|&argument| note_use(argument, facts.end));
        }
    }
    horizons
}

/// The last comes first. One that starts inside another also ends inside it.
fn cycles<'a>(flow: &Flow, scan: &Scan<'_>, arena: &'a Bump) -> List<'a, Cycle> {
    let (mut all, mut outermost) = (List::new_in(arena), List::<Cycle>::new_in(arena));
    for &block in flow.order().iter().rev() {
        let start = scan.blocks[block].start;
        let latest = flow.incoming(block).last();
        let mut end = latest.map_or(0, |&(from, _)| scan.blocks[from].end);
        if end > start {
            while let Some(&inner) = outermost.last().filter(|it| it.start < end) {
                end = end.max(inner.end);
                outermost.pop();
            }
            outermost.push(Cycle { start, end });
            all.push(Cycle { start, end });
        }
    }
    all
}
