//! One module on its way through the stages, and how the scheduler runs each kind of stage.

use bumpalo::Bump;
use sheaf_core::ir::{Body, Global, Module, Program};
use sheaf_core::read::BodySource;
use sheaf_core::verify;
use sheaf_passes::{Callees, Context, Demand, ModulePass, Summary};
use sheaf_scheduler::{Finished, largest_first};

use super::call_graph::CallGraph;
use super::worker::{Faults, Worker, blame};
use super::{Group, Step, Subject};
use crate::Options;

pub(crate) struct Unit<'a> {
    pub program: Box<Program>,
    source: Option<Box<dyn BodySource + 'a>>,
    /// Whether the bodies are still in the source. Those in the program are verified.
    pub(super) is_unread: bool,
}

/// Takes each body out of its program or source, runs `steps` on it and then `finish`.
pub(super) fn run_each<T: Send>(
    mut units: Vec<&mut Unit>,
    steps: &[Step],
    options: &Options,
    finish: impl for<'m> Fn(&mut Worker, Group<'m, Box<Body>>) -> Group<'m, T> + Sync,
) -> Vec<Result<Vec<T>, Faults>> {
    let polls = Vec::from_iter(units.iter().map(
        |unit| match steps.iter().any(Step::is_per_function) {
            true => unit.summarize_polls(options),
            false => Polls::default(),
        },
    ));
    let (mut items, mut counts) = (Vec::new(), Vec::new());
    for (index, unit) in units.iter_mut().enumerate() {
        let (Program { module, bodies }, start) = (&mut *unit.program, items.len());
        let functions = module.globals.defined_functions();
        items.extend(functions.map(|it| (index, it, bodies.take_boxed(it))));
        counts.push(items.len() - start);
    }

    type Item = (usize, Global, Option<Box<Body>>);
    let source = |unit: usize| {
        units[unit]
            .unread()
            .expect("a body is in the program or unread")
    };
    let size = |(unit, function, body): &Item| match body {
        Some(body) => body.inst_bound(),
        None => source(*unit).estimate(*function),
    };
    let work = |worker: &mut Worker, items: Vec<Item>| {
        let is_unread = Vec::from_iter(items.iter().map(|item| item.2.is_none()));
        let group = Group::from_iter(items.into_iter().map(|(unit, function, body)| {
            let (module, callees) = (&units[unit].program.module, &polls[unit]);
            (
                Subject {
                    module,
                    function,
                    callees,
                },
                (unit, body),
            )
        }));
        let mut group = group.map(|it, (unit, body)| {
            body.map_or_else(|| read(worker, it.module, source(unit), it.function), Ok)
        });
        group.edit(|index, it, body| match is_unread[index] {
            true => worker.verify(it.module, body),
            false => Ok(()),
        });
        worker.run_steps(steps, &mut group);
        finish(worker, group).into_results()
    };
    let mut results = largest_first(items, size, || Worker::new(options), work).into_iter();
    units.into_iter().for_each(|unit| unit.is_unread = false);
    let gather = |count| Faults::gather(results.by_ref().take(count));
    counts.into_iter().map(gather).collect()
}

/// Runs `steps` on each body, and leaves it in its program.
pub(super) fn set_aside(
    mut units: Vec<&mut Unit>,
    steps: &[Step],
    options: &Options,
) -> Vec<Result<(), Faults>> {
    let lent = units.iter_mut().map(|it| &mut **it).collect();
    let bodies = run_each(lent, steps, options, |_, group| {
        group.map(|_, body| Ok(put_aside(body)))
    });
    let restore =
        |(unit, bodies): (&mut Unit, Result<_, _>)| bodies.map(|it: Vec<_>| unit.restore(it));
    units.into_iter().zip(bodies).map(restore).collect()
}

impl<'a> Unit<'a> {
    /// Without a source the bodies are in the program, and the builder has verified them.
    pub fn new(program: Box<Program>, source: Option<Box<dyn BodySource + 'a>>) -> Self {
        Self {
            program,
            is_unread: source.is_some(),
            source,
        }
    }

    fn unread(&self) -> Option<&dyn BodySource> {
        self.source.as_deref().filter(|_| self.is_unread)
    }

    /// If the top level has faults, the bodies are searched for more, but nothing is run on them.
    pub(super) fn verify_module(&mut self, options: &Options) -> Result<(), Faults> {
        let check = || Faults::check(verify::module(&self.program.module));
        let Err(mut faults) = Worker::new(options).on_module("verify", check) else {
            return Ok(());
        };
        let outcomes = run_each(vec![self], &[], options, |_, group| {
            group.map(|_, _| Ok(()))
        });
        faults.0.extend(
            outcomes
                .into_iter()
                .filter_map(Result::err)
                .flat_map(|more| more.0),
        );
        Err(faults)
    }

    fn restore(&mut self, bodies: impl IntoIterator<Item = Box<Body>>) {
        self.program.bodies = bodies.into_iter().collect();
        let module = &mut self.program.module;
        module.globals.settle(&module.names);
    }

    pub(super) fn run_module_pass(
        &mut self,
        pass: &ModulePass,
        options: &Options,
    ) -> Result<(), Faults> {
        let run = || Ok((pass.run)(&mut self.program, &options.passes)?);
        Worker::new(options).on_module(pass.name, run)?;
        if options.verify_each {
            let verify_bodies =
                |unit| Faults::gather(set_aside(vec![unit], &[Step::Verify], options));
            let verdict = self
                .verify_module(options)
                .and_then(|()| verify_bodies(self));
            verdict.map_err(|faults| blame(pass.name, faults))?;
        }
        Ok(())
    }

    pub(super) fn run_bottom_up(
        &mut self,
        steps: &[Step],
        options: &Options,
    ) -> Result<(), Faults> {
        let polls = self.summarize_polls(options);
        let Program { module, bodies } = &mut *self.program;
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
            let mut group =
                Group::from_iter(bodies.into_iter().zip(&views).map(|(body, callees)| {
                    (
                        Subject {
                            module,
                            function: body.function(),
                            callees,
                        },
                        body,
                    )
                }));
            worker.run_steps(steps, &mut group);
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
    fn summarize_polls(&self, options: &Options) -> Polls {
        let Program { module, bodies } = &*self.program;
        let worker = &mut Worker::new(options);
        let mut polls = Polls::default();
        for strategy in module.strategies.iter() {
            let is_new = |&it: &Global| polls.summary(it).is_none();
            let Some(function) = module.find_global(&strategy.poll_function).filter(is_new) else {
                continue;
            };
            let has_body = module.globals[function]
                .as_function()
                .is_some_and(|it| it.has_body);
            let body = match self.unread().filter(|_| has_body) {
                Some(source) => read(worker, module, source, function).ok(),
                None => bodies.get(function).cloned().map(Box::new),
            };
            if let Some(body) = body
                && (!self.is_unread || worker.verify(module, &body).is_ok())
                && let Ok(summary) = summarize(worker, module, &polls, body)
            {
                polls.0.push((function, summary));
            }
        }
        polls
    }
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
