//! Cuts a list of steps into stages, and takes modules through them.
//!
//! A stage is a module pass, or a run of function passes that goes either bottom-up or in any order.
//! Reading joins the first stage and code generation the last. If they are the same one, a function
//! goes from bytes to code on one worker, and only the bodies of the workers' groups exist at a time.
//!
//! Each module has its own stages, whatever others it is run with. Those that are at the same one
//! take it together.

use std::ops::Range;

use sheaf_core::ir::Body;
use sheaf_passes::Pass;

use super::unit::{Unit, run_each, set_aside};
use super::worker::{Faults, Worker};
use super::{Group, Step};
use crate::Options;

/// Verifies each unit, runs the pipeline, and hands the bodies to `finish`. A unit's results are in
/// source order.
pub(crate) fn run<T: Send>(
    units: Vec<&mut Unit>,
    options: &Options,
    finish: impl for<'m> Fn(&mut Worker, Group<'m, Box<Body>>) -> Group<'m, T> + Sync,
) -> Vec<Result<Vec<T>, Faults>> {
    let steps = options.pipeline.steps(options.emit);
    let start = |unit| Progress::start(unit, &steps, options);
    let mut all = Vec::from_iter(units.into_iter().map(start));
    while let Some(stage) = all.iter().filter_map(Progress::stage).min().cloned() {
        let mut due = Vec::from_iter(all.iter_mut().filter(|it| it.stage() == Some(&stage)));
        let own = &steps[stage.steps()];
        let units = due.iter_mut().map(|it| &mut *it.unit);
        let outcomes: Vec<_> = match (stage.kind, own) {
            (Kind::Last, _) => {
                let results = run_each(units.collect(), own, options, &finish);
                for (progress, results) in due.into_iter().zip(results) {
                    progress.finish(results, &stage, &steps, options);
                }
                continue;
            }
            (Kind::AnyOrder, _) => set_aside(units.collect(), own, options),
            (Kind::Dependent, [Step::Pass(Pass::Module(pass))]) => {
                units.map(|it| it.run_module_pass(pass, options)).collect()
            }
            (Kind::Dependent, _) => units.map(|it| it.run_bottom_up(own, options)).collect(),
        };
        for (progress, outcome) in due.into_iter().zip(outcomes) {
            progress.state = match outcome {
                Ok(()) => State::At(Stage::new(progress.unit, stage.end, &steps, options)),
                Err(faults) => State::Ended(Err(faults)),
            };
        }
    }
    let results = |progress: Progress<T>| match progress.state {
        State::Ended(results) => results,
        State::At(_) => unreachable!("no stage is left"),
    };
    all.into_iter().map(results).collect()
}

/// Consecutive steps. Those that end first are least, so that no module runs ahead of the others.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Stage {
    end: usize,
    start: usize,
    kind: Kind,
    /// Whether it starts by reading and verifying the bodies.
    reads: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    AnyOrder,
    /// One module pass, or function passes that go bottom-up.
    Dependent,
    /// In any order, to the end of the steps.
    Last,
}

impl Stage {
    /// The stage that a unit takes once it has had the steps before `start`.
    fn new(unit: &Unit, start: usize, steps: &[Step], options: &Options) -> Self {
        let module = &unit.program.module;
        // A body may declare intrinsics, so this is asked as late as it can be, and only where
        // there is code generation to keep together with the steps before it.
        let is_idle = |step: &Step| options.emit.is_code() && !step.applies_to(module);
        let has_callees = module.globals.defined_functions().nth(1).is_some();
        let is_dependent = |step: &Step| {
            step.reads_callees() && has_callees || step.needs_all_functions() && !is_idle(step)
        };
        let find = |from: usize, is_wanted: &dyn Fn(&Step) -> bool| {
            from + steps[from..].iter().take_while(|it| !is_wanted(it)).count()
        };
        let is_publish = |step: &Step| matches!(step, Step::Publish);
        let next = find(start, &is_dependent);
        let (start, end, kind) = match steps.get(next) {
            None => (start, next, Kind::Last),
            _ if unit.is_unread || !steps[start..next].iter().all(is_publish) => {
                (start, next, Kind::AnyOrder)
            }
            Some(step) if step.needs_all_functions() => (next, next + 1, Kind::Dependent),
            Some(_) => {
                let end = find(next, &|it| is_publish(it) || it.needs_all_functions());
                (next, end, Kind::Dependent)
            }
        };
        Self {
            start,
            end,
            kind,
            reads: unit.is_unread,
        }
    }

    fn steps(&self) -> Range<usize> {
        self.start..self.end
    }
}

struct Progress<'u, 'a, T> {
    unit: &'u mut Unit<'a>,
    state: State<T>,
}

enum State<T> {
    At(Stage),
    Ended(Result<Vec<T>, Faults>),
}

impl<'u, 'a, T> Progress<'u, 'a, T> {
    fn start(unit: &'u mut Unit<'a>, steps: &[Step], options: &Options) -> Self {
        let state = match unit.verify_module(options) {
            Ok(()) => State::At(Stage::new(unit, 0, steps, options)),
            Err(faults) => State::Ended(Err(faults)),
        };
        Self { unit, state }
    }

    fn stage(&self) -> Option<&Stage> {
        match &self.state {
            State::At(stage) => Some(stage),
            State::Ended(_) => None,
        }
    }

    fn finish(
        &mut self,
        results: Result<Vec<T>, Faults>,
        last: &Stage,
        steps: &[Step],
        options: &Options,
    ) {
        let module = &mut self.unit.program.module;
        let is_due = |step: &Step| step.needs_all_functions() && step.applies_to(module);
        // Reading may have shown that a module pass was needed after all.
        let starts_again = results.is_err() && last.reads && steps[last.steps()].iter().any(is_due);
        self.state = match starts_again {
            true => {
                self.unit.is_unread = true;
                State::At(Stage::new(self.unit, last.start, steps, options))
            }
            false => {
                module.globals.settle(&module.names);
                State::Ended(results)
            }
        };
    }
}
