//! Cuts a list of steps into stages, and has the scheduler run each.
//!
//! A stage is a module pass, or a run of function passes that goes either bottom-up or in any order.
//! Reading joins the first stage and code generation the last. If they are the same one, a function
//! goes from bytes to code on one worker, and only the bodies of the workers' groups exist at a time.

use bumpalo::Bump;
use sheaf_core::ir::{Body, Global, Module, Program};
use sheaf_core::read::BodySource;
use sheaf_core::verify;
use sheaf_passes::{Callees, Context, Demand, ModulePass, Pass, Summary};
use sheaf_scheduler::{Finished, largest_first};

use super::call_graph::CallGraph;
use super::worker::{Faults, Worker, blame};
use super::{Group, Step};
use crate::Options;

/// A program on its way through the stages.
pub(crate) struct Unit<'a> {
    pub program: &'a mut Program,
    /// Where the bodies are, until they have been read into the program.
    pub unread: Option<&'a dyn BodySource>,
}

/// One run of a pipeline.
pub(crate) struct Run<'a> {
    options: &'a Options,
    unit: Unit<'a>,
    is_verified: bool,
}

impl<'a> Run<'a> {
    pub fn new(unit: Unit<'a>, options: &'a Options) -> Self {
        Self {
            options,
            // The builder verifies each body as it is defined.
            is_verified: unit.unread.is_none(),
            unit,
        }
    }

    /// Verifies the program, runs the pipeline, and hands the bodies to `finish`. Its results are in
    /// source order.
    pub fn through<T: Send>(
        mut self,
        finish: impl Fn(&mut Worker, &Module, Group<Box<Body>>) -> Group<T> + Sync,
    ) -> Result<Vec<T>, Faults> {
        self.verify_module()?;
        let steps = self.options.pipeline.steps(self.options.emit);
        let mut rest = &steps[..];
        loop {
            // A body may declare intrinsics, so this is asked as late as it can be, and only where
            // there is code generation to keep together with the steps before it.
            let is_idle = |step: &Step| {
                self.options.emit.is_code() && !step.applies_to(&self.unit.program.module)
            };
            let functions = self.unit.program.module.globals.defined_functions();
            let has_callees = { functions }.nth(1).is_some();
            let is_dependent = |step: &Step| {
                step.reads_callees() && has_callees || step.needs_all_functions() && !is_idle(step)
            };
            let independent = take_until(&mut rest, is_dependent);
            let Some(next) = rest.first() else {
                let unread = self.unit.unread;
                let results = self.run_each(independent, &finish);
                // Reading has shown that a module pass was needed after all, so start again.
                let module = &self.unit.program.module;
                let is_due = |step: &Step| step.needs_all_functions() && step.applies_to(module);
                if results.is_err() && unread.is_some() && independent.iter().any(is_due) {
                    (self.unit.unread, self.is_verified, rest) = (unread, false, independent);
                    continue;
                }
                let results = results?;
                let module = &mut self.unit.program.module;
                module.globals.settle(&module.names);
                return Ok(results);
            };
            if !self.is_verified || independent.iter().any(|it| !matches!(it, Step::Publish)) {
                let bodies = self.run_each(independent, |_, _, group| {
                    group.map(|_, body| Ok(put_aside(body)))
                })?;
                self.restore(bodies);
            }
            if let Step::Pass(Pass::Module(pass)) = next {
                self.run_module_pass(pass)?;
                rest = &rest[1..];
            } else {
                let ends =
                    |step: &Step| matches!(step, Step::Publish) || step.needs_all_functions();
                self.run_bottom_up(take_until(&mut rest, ends))?;
            }
        }
    }

    /// If the top level has faults, the bodies are searched for more, but nothing is run on them.
    fn verify_module(&mut self) -> Result<(), Faults> {
        let module = &self.unit.program.module;
        let check = || Faults::check(verify::module(module));
        let Err(mut faults) = Worker::new(self.options).on_module("verify", check) else {
            return Ok(());
        };
        if let Err(more) = self.run_each(&[], |_, _, group| group.map(|_, _| Ok(()))) {
            faults.0.extend(more.0);
        }
        Err(faults)
    }

    /// Takes each body out of the program or the source, runs `steps` on it and then `finish`.
    fn run_each<T: Send>(
        &mut self,
        steps: &[Step],
        finish: impl Fn(&mut Worker, &Module, Group<Box<Body>>) -> Group<T> + Sync,
    ) -> Result<Vec<T>, Faults> {
        let mut steps = steps.to_vec();
        steps.retain(|step| !matches!(step, Step::Publish) && !step.needs_all_functions());
        let polls = match steps.is_empty() {
            true => Polls::default(),
            false => self.summarize_polls(),
        };
        let needs_check = !std::mem::replace(&mut self.is_verified, true);
        let (options, source) = (self.options, self.unit.unread.take());
        let Program { module, bodies } = &mut *self.unit.program;
        let module = &*module;
        let functions = module.globals.defined_functions();
        let items = functions.map(|it| (it, bodies.take_boxed(it))).collect();
        let source = || source.expect("a body is in the program or in the source");
        let size = |(function, body): &(Global, Option<Box<Body>>)| match body {
            Some(body) => body.inst_bound(),
            None => source().estimate(*function),
        };
        let work = |worker: &mut Worker, items| {
            let mut group = Group::from_iter(items).map(|function, body: Option<_>| {
                body.map_or_else(|| read(worker, module, source(), function), Ok)
            });
            if needs_check {
                group.edit(|_, body| worker.verify(module, body));
            }
            worker.run_steps(&steps, module, |_| &polls, &mut group);
            finish(worker, module, group).into_results()
        };
        Faults::gather(largest_first(items, size, || Worker::new(options), work))
    }

    fn restore(&mut self, bodies: impl IntoIterator<Item = Box<Body>>) {
        self.unit.program.bodies = bodies.into_iter().collect();
        let module = &mut self.unit.program.module;
        module.globals.settle(&module.names);
    }

    fn run_module_pass(&mut self, pass: &ModulePass) -> Result<(), Faults> {
        let (options, program) = (self.options, &mut *self.unit.program);
        let run = || Ok((pass.run)(program, &options.passes)?);
        Worker::new(options).on_module(pass.name, run)?;
        if options.verify_each {
            self.is_verified = false;
            let bodies = self
                .verify_module()
                .and_then(|()| self.run_each(&[], |_, _, group| group));
            self.restore(bodies.map_err(|faults| blame(pass.name, faults))?);
        }
        Ok(())
    }

    fn run_bottom_up(&mut self, steps: &[Step]) -> Result<(), Faults> {
        let (options, polls) = (self.options, self.summarize_polls());
        let Program { module, bodies } = &mut *self.unit.program;
        let module = &*module;
        let functions = module.globals.defined_functions();
        let bodies: Vec<_> = functions.filter_map(|it| bodies.take_boxed(it)).collect();
        let plan = || {
            Ok(CallGraph::new(
                module,
                &Vec::from_iter(bodies.iter().map(Box::as_ref)),
            ))
        };
        let graph = Worker::new(options).on_module("plan", plan)?;

        let work = |worker: &mut Worker, bodies: Vec<Box<Body>>, views: &[Finished<Outcome>]| {
            let views = Vec::from_iter(views.iter().map(|finished| Visible {
                polls: &polls,
                graph: &graph,
                finished,
            }));
            let mut group = Group::from_iter(bodies.into_iter().map(|it| (it.function(), it)));
            worker.run_steps(steps, module, |index| &views[index], &mut group);
            let publish = |(body, callees): (Result<_, Faults>, &Visible)| match callees
                .finished
                .is_awaited()
            {
                true => summarize(worker, module, callees, put_aside(body?)),
                false => Ok(Summary::opaque(put_aside(body?))),
            };
            group
                .into_results()
                .into_iter()
                .zip(&views)
                .map(publish)
                .collect()
        };
        let outcomes = Faults::gather(graph.plan.run(bodies, || Worker::new(options), work))?;
        self.restore(outcomes.into_iter().map(Summary::into_body));
        Ok(())
    }

    /// No call leads to a poll function before polls are placed, so a stage copies them up front.
    /// One that is faulty is left out here, and reported when its own turn comes.
    fn summarize_polls(&self) -> Polls {
        let Program { module, bodies } = &*self.unit.program;
        let worker = &mut Worker::new(self.options);
        let mut polls = Polls::default();
        for strategy in module.strategies.iter() {
            let is_new = |&it: &Global| polls.summary(it).is_none();
            let Some(function) = module.find_global(&strategy.poll_function).filter(is_new) else {
                continue;
            };
            let has_body = module.globals[function]
                .as_function()
                .is_some_and(|it| it.has_body);
            let body = match self.unit.unread.filter(|_| has_body) {
                Some(source) => read(worker, module, source, function).ok(),
                None => bodies.get(function).cloned().map(Box::new),
            };
            if let Some(body) = body
                && (self.is_verified || worker.verify(module, &body).is_ok())
                && let Ok(summary) = summarize(worker, module, &polls, body)
            {
                polls.0.push((function, summary));
            }
        }
        polls
    }
}

fn take_until<'a>(steps: &mut &'a [Step], is_end: impl Fn(&Step) -> bool) -> &'a [Step] {
    let count = steps.iter().position(is_end).unwrap_or(steps.len());
    steps.split_off(..count).expect("the count is in range")
}

/// For a body that waits for the next stage, as all others do.
fn put_aside(mut body: Box<Body>) -> Box<Body> {
    body.forget_cfg();
    body
}

fn read(
    worker: &mut Worker,
    module: &Module,
    source: &dyn BodySource,
    function: Global,
) -> Result<Box<Body>, Faults> {
    let read = |arena: &Bump| Ok(source.read(module, function, arena)?.into());
    worker.on_function("read", module, function, read)
}

fn summarize(
    worker: &mut Worker,
    module: &Module,
    callees: &dyn Callees,
    body: Box<Body>,
) -> Result<Summary, Faults> {
    let options = &worker.options.passes;
    worker.on_function("summarize", module, body.function(), |arena| {
        let context = Context {
            module,
            options,
            callees,
            arena,
        };
        Ok(Summary::of(&context, body))
    })
}

#[derive(Default)]
struct Polls(Vec<(Global, Summary)>);

impl Callees for Polls {
    fn summary(&self, function: Global) -> Option<&Summary> {
        let poll = self.0.iter().find(|poll| poll.0 == function);
        poll.map(|(_, summary)| summary)
    }
}

type Outcome = Result<Summary, Faults>;

/// What a task of a bottom-up stage sees of the other functions.
struct Visible<'a> {
    polls: &'a Polls,
    graph: &'a CallGraph,
    finished: &'a Finished<'a, Outcome>,
}

impl Callees for Visible<'_> {
    fn summary(&self, function: Global) -> Option<&Summary> {
        self.polls.summary(function).or_else(|| {
            let outcome = self.finished.get(self.graph.task(function)?)?;
            outcome.as_ref().ok()
        })
    }

    fn demand(&self, function: Global) -> Demand {
        self.graph.demand(function)
    }
}
