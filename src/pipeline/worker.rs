//! The one place where a pass is run: it is timed, checked, and blamed if it panics.

use std::cell::RefCell;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bumpalo::Bump;
use sheaf_core::ir::{Body, Global, Module};
use sheaf_core::verify;
use sheaf_core::{Error, ErrorKind, Origin};
use sheaf_passes::{Context, Pass};

use super::{Condition, Group, Step, Subject};
use crate::Options;
use crate::profile::Stopwatch;

/// A function with fewer edits for its size was clean when it came.
const MAX_INSTS_PER_EDIT: usize = 10;

/// Every fault that a piece of work found.
#[derive(Default)]
pub(crate) struct Faults(pub Vec<Error>);

impl From<Error> for Faults {
    fn from(error: Error) -> Self {
        Self(vec![error])
    }
}

impl Faults {
    pub fn check(faults: Vec<Error>) -> Result<(), Self> {
        faults.is_empty().ok_or(Self(faults))
    }

    /// All the values, or the faults of all that failed.
    pub fn gather<T>(results: impl IntoIterator<Item = Result<T, Self>>) -> Result<Vec<T>, Self> {
        let mut faults = Vec::new();
        let keep = |result: Result<T, Self>| result.map_err(|it| faults.extend(it.0)).ok();
        let values = results.into_iter().filter_map(keep).collect();
        Self::check(faults).map(|()| values)
    }
}

/// What one thread uses for a run of tasks.
pub(crate) struct Worker<'a> {
    pub options: &'a Options,
    pub stopwatch: Stopwatch<'a>,
    pub arena: Bump,
}

thread_local! {
    /// Those of this thread's earlier workers, so that a small module need not grow its own.
    static SPARE_ARENAS: RefCell<Vec<Bump>> = const { RefCell::new(Vec::new()) };
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        const MAX_SPARE_BYTES: usize = 1 << 20;
        if self.arena.allocated_bytes() <= MAX_SPARE_BYTES {
            SPARE_ARENAS.with_borrow_mut(|spares| spares.push(std::mem::take(&mut self.arena)));
        }
    }
}

impl<'a> Worker<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            stopwatch: Stopwatch::new(options.profile.as_deref()),
            arena: SPARE_ARENAS.with_borrow_mut(Vec::pop).unwrap_or_default(),
        }
    }

    /// Does one step of work on a whole module.
    pub fn on_module<T>(
        &mut self,
        step: &'static str,
        work: impl FnOnce() -> Result<T, Faults>,
    ) -> Result<T, Faults> {
        self.check_cancellation()?;
        self.stopwatch.start();
        let result = catch_unwind(AssertUnwindSafe(work));
        self.stopwatch.lap(step, || "the module".into());
        result.unwrap_or_else(|panic| {
            let reason = format!("`{step}` panicked: {}", panic_message(&*panic));
            Err(internal(Origin::UNKNOWN, reason).into())
        })
    }

    /// Does one step of work on a function, with an empty arena.
    pub fn on_function<T>(
        &mut self,
        step: &'static str,
        module: &Module,
        function: Global,
        work: impl FnOnce(&Bump) -> Result<T, Faults>,
    ) -> Result<T, Faults> {
        self.check_cancellation()?;
        self.arena.reset();
        self.stopwatch.start();
        let result = catch_unwind(AssertUnwindSafe(|| work(&self.arena)));
        self.stopwatch.lap(step, || module.display_global(function));
        result.unwrap_or_else(|panic| {
            let (name, message) = (module.display_global(function), panic_message(&*panic));
            let reason = format!("`{step}` panicked in {name}: {message}");
            Err(internal(module.globals[function].origin, reason).into())
        })
    }

    fn check_cancellation(&self) -> Result<(), Error> {
        match self.options.is_cancelled() {
            true => Err(Error::new(
                ErrorKind::Environment,
                Origin::UNKNOWN,
                "cancelled",
            )),
            false => Ok(()),
        }
    }

    pub fn verify(&mut self, module: &Module, body: &Body) -> Result<(), Faults> {
        let check = |_: &Bump| Faults::check(verify::body(module, body));
        self.on_function("verify", module, body.function(), check)
    }

    /// Runs steps that need no other function than those that each member sees.
    pub fn run_steps(&mut self, steps: &[Step], group: &mut Group<Box<Body>>) {
        let mut changes = smallvec::from_elem::<Changes, 8>(Changes::default(), group.len());
        for step in steps.iter().filter(|it| it.is_per_function()) {
            group.edit(
                |index, subject, body| match changes[index].call_for(step, body) {
                    true => self.run_step(step, subject, body),
                    false => Ok(()),
                },
            );
        }
    }

    fn run_step(&mut self, step: &Step, subject: Subject, body: &mut Body) -> Result<(), Faults> {
        let (
            options,
            Subject {
                module,
                function,
                callees,
            },
        ) = (self.options, subject);
        let apply = |arena: &Bump| {
            let context = Context {
                module,
                options: &options.passes,
                callees,
                arena,
            };
            match step {
                Step::Pass(Pass::Function(pass)) | Step::Again(pass, _) => {
                    pass.apply(&context, body)?
                }
                Step::User(_, run) => {
                    run(&context, body)?;
                    body.sweep();
                    body.sweep_debug_records();
                }
                Step::Verify => Faults::check(verify::body(module, body))?,
                Step::Publish | Step::Pass(Pass::Module(_)) => {}
            }
            Ok(())
        };
        self.on_function(step.name(), module, function, apply)?;
        if options.verify_each || matches!(step, Step::User(..)) {
            let verdict = self.verify(module, body);
            verdict.map_err(|faults| blame(step.name(), faults))?;
        }
        Ok(())
    }
}

/// What a list of steps has done to one function so far.
#[derive(Clone, Copy, Default)]
struct Changes {
    edits_before: Option<u32>,
    /// Decided once, for the whole round that it starts.
    are_many: Option<bool>,
}

impl Changes {
    fn call_for(&mut self, step: &Step, body: &Body) -> bool {
        let before = self.edits_before.replace(body.edits);
        match step {
            Step::Again(_, Condition::AfterAnyEdit) => before.is_some_and(|it| it != body.edits),
            Step::Again(_, Condition::AfterManyEdits) => *self.are_many.get_or_insert_with(|| {
                body.edits as usize * MAX_INSTS_PER_EDIT >= body.placed_insts().count()
            }),
            _ => true,
        }
    }
}

/// Puts faults in what was valid IR down to the step that ran last.
pub(super) fn blame(step: &str, faults: Faults) -> Faults {
    let blame = |it: Error| match it.kind() {
        ErrorKind::Environment => it,
        _ => internal(it.origin(), format!("`{step}` left invalid IR: {it}")),
    };
    Faults(faults.0.into_iter().map(blame).collect())
}

fn internal(origin: Origin, reason: impl Display) -> Error {
    let message = format!("internal error: {reason}");
    Error::new(ErrorKind::Internal, origin, message)
}

fn panic_message(panic: &(dyn std::any::Any + Send)) -> String {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    let message = owned.or_else(|| panic.downcast_ref::<&str>().copied());
    message.unwrap_or("no message").replace('\n', " ")
}
