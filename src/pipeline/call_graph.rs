//! Who mentions whom, and the order of a bottom-up stage that follows from it.
//!
//! A function waits for every function that it mentions, since a mention may become a call.

use sheaf_core::ir::{AttributeKind, Body, Global, Module};
use sheaf_core::store::{Column, Handle, Sparse};
use sheaf_passes::Demand;
use sheaf_scheduler::{Plan, Task, Weight, largest_first};

type Tasks = Sparse<Global, Option<Task>>;

pub(super) struct CallGraph {
    pub plan: Plan,
    tasks: Tasks,
    demands: Column<Task, Demand>,
}

impl CallGraph {
    /// Each body's task is its position in `bodies`.
    pub fn new(module: &Module, bodies: &[&Body]) -> Self {
        let mut tasks = Tasks::default();
        for (index, body) in bodies.iter().enumerate() {
            tasks.set(body.function(), Some(Task::new(index)));
        }
        let scan = |(): &mut (), group: Vec<&Body>| {
            Vec::from_iter(group.iter().map(|body| mentions_in(module, &tasks, body)))
        };
        let mentions = largest_first(bodies.to_vec(), |it| it.inst_bound(), || (), scan);

        let mut demands = Column::filled(bodies.len(), Demand::default());
        let mut calls = Vec::new();
        for (caller, mentions) in mentions.into_iter().enumerate() {
            for (callee, is_forced) in mentions {
                demands[callee].mentions += 1;
                demands[callee].is_forced |= is_forced;
                calls.push((Task::new(caller), callee));
            }
        }
        let globals = module.globals.in_order(&module.names).into_iter();
        for constant in globals.flat_map(|global| module.globals[global].operands()) {
            module.visit_globals(constant, &mut |global| {
                if let Some(task) = tasks.get(global) {
                    demands[task].mentions += 1;
                }
            });
        }

        let weigh = |(body, demand): (&&Body, &Demand)| Weight {
            cost: body.inst_bound() as u32,
            is_needed: demand.is_forced
                || module.function_has(body.function(), AttributeKind::AlwaysInline),
        };
        let weights = bodies.iter().zip(demands.values()).map(weigh).collect();
        Self {
            plan: Plan::new(&weights, calls),
            tasks,
            demands,
        }
    }

    /// `None` for anything but a function with a body.
    pub fn task(&self, function: Global) -> Option<Task> {
        self.tasks.get(function)
    }

    pub fn demand(&self, function: Global) -> Demand {
        let task = self.task(function);
        task.map_or_else(Demand::default, |task| self.demands[task])
    }
}

/// Each mention of a task's function, and whether it is in a call marked `alwaysinline`.
fn mentions_in(module: &Module, tasks: &Tasks, body: &Body) -> Vec<(Task, bool)> {
    let forces_inlining = |inst| {
        let has = |list| (module.attributes).function_has(list, AttributeKind::AlwaysInline);
        body.opcode(inst).is_call() && has(body.call(inst).attributes)
    };
    let mut mentions = Vec::new();
    for inst in body.placed_insts() {
        let operands = body.operands(inst).iter();
        let named = operands.filter_map(|operand| tasks.get(operand.as_global()?));
        mentions.extend(named.map(|task| (task, forces_inlining(inst))));
    }
    mentions
}
