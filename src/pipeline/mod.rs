//! Which passes run, and in what order.

mod call_graph;
mod group;
mod lists;
mod stages;
mod syntax;
mod unit;
mod worker;

use std::sync::{Arc, LazyLock};

pub(crate) use group::{Group, Subject};
use sheaf_codegen::Level;
use sheaf_core::ir::{Body, Module};
use sheaf_passes::{Context, FunctionPass, PASSES, Pass};
pub(crate) use stages::run;
pub(crate) use unit::Unit;
pub(crate) use worker::{Faults, Worker};

use crate::{Emit, Error};

/// A list of passes. The default is empty, as for `sheaf llc`.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    steps: Vec<Step>,
    /// Where [`Pipeline::add`] puts a pass, counted from the end.
    lowering_steps: usize,
    /// Whether it ends by making calls into safepoints, in the way that suits the output.
    makes_safepoints: bool,
    optimizes: bool,
    disabled: Vec<&'static str>,
}

type UserPass = dyn Fn(&Context<'_>, &mut Body) -> sheaf_core::Result<()> + Send + Sync;

#[derive(Clone)]
pub(crate) enum Step {
    Pass(Pass),
    /// A pass that has run before.
    Again(FunctionPass, Condition),
    User(&'static str, Arc<UserPass>),
    Verify,
    /// Ends a bottom-up stage: callers see the function as it is here.
    Publish,
}

/// When a pass is worth running again. See [`lists`].
#[derive(Clone, Copy)]
pub(crate) enum Condition {
    AfterAnyEdit,
    AfterManyEdits,
}

impl Step {
    fn name(&self) -> &'static str {
        match self {
            Self::Pass(pass) => pass.name(),
            Self::Again(pass, _) => pass.name,
            Self::User(name, _) => name,
            Self::Verify => "verify",
            Self::Publish => "publish",
        }
    }

    fn reads_callees(&self) -> bool {
        matches!(self, Self::Pass(Pass::Function(pass)) if pass.reads_callees)
    }

    fn applies_to(&self, module: &Module) -> bool {
        !matches!(self, Self::Pass(Pass::Module(pass)) if !(pass.applies)(module))
    }

    fn is_per_function(&self) -> bool {
        !matches!(self, Self::Publish) && !self.needs_all_functions()
    }

    fn needs_all_functions(&self) -> bool {
        matches!(self, Self::Pass(Pass::Module(_)))
    }
}

impl std::fmt::Debug for Step {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.name())
    }
}

impl Pipeline {
    /// The pipeline of `sheaf compile`: inlining and optimization, then guards, polls and safepoints.
    pub fn standard(level: Level) -> Self {
        match level {
            Level::Quick => Self::whole(lists::QUICK, lists::LOWER_QUICKLY),
            Level::Optimize => Self::whole(lists::OPTIMIZE, lists::LOWER),
        }
    }

    /// As the standard one, but it only inlines and cleans up once: for a program that waits for
    /// its code. It does not optimize loops.
    pub fn light() -> Self {
        Self::whole(lists::LIGHT, lists::LOWER)
    }

    fn whole(optimization: &[&str], lowering: &[&str]) -> Self {
        let mut pipeline = Self::default();
        pipeline.steps.extend(resolve(lists::FIRST));
        pipeline.push_optimization(optimization);
        pipeline.steps.extend(resolve(lowering));
        pipeline.lowering_steps = lowering.len();
        pipeline.makes_safepoints = true;
        pipeline
    }

    /// Reads the text of `opt -passes=`, such as `default<O2>,function(place-safepoints)`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        syntax::parse(text)
    }

    /// The names of all built-in passes.
    pub fn known_passes() -> impl Iterator<Item = &'static str> {
        PASSES.iter().map(Pass::name)
    }

    /// Switches off every run of a built-in pass.
    pub fn disable(&mut self, name: &str) -> Result<(), Error> {
        let pass = find(name).ok_or_else(|| unknown_pass(name))?;
        self.disabled.push(pass.name());
        Ok(())
    }

    /// Adds a pass of your own: after optimization, and before guards and safepoints are lowered.
    ///
    /// It runs on many functions at once, and each is verified after it. If it panics or leaves
    /// invalid IR, that module fails with an error that names the function and the pass.
    pub fn add(
        &mut self,
        name: &'static str,
        run: impl Fn(&Context<'_>, &mut Body) -> sheaf_core::Result<()> + Send + Sync + 'static,
    ) {
        let position = self.steps.len() - self.lowering_steps;
        self.steps.insert(position, Step::User(name, Arc::new(run)));
    }

    /// As [`Pipeline::add`], but puts the pass before all others, so that its work is optimized.
    pub fn add_first(
        &mut self,
        name: &'static str,
        run: impl Fn(&Context<'_>, &mut Body) -> sheaf_core::Result<()> + Send + Sync + 'static,
    ) {
        self.steps.insert(0, Step::User(name, Arc::new(run)));
    }

    fn push_optimization(&mut self, list: &[&str]) {
        self.steps.extend(resolve(list));
        self.steps.push(Step::Publish);
        self.optimizes |= list != lists::QUICK;
    }

    /// Whether it leaves the IR as it is.
    pub(crate) fn is_empty(&self) -> bool {
        let is_idle = |step: &Step| matches!(step, Step::Verify | Step::Publish);
        !self.makes_safepoints && self.steps.iter().all(is_idle)
    }

    pub(crate) fn makes_safepoints(&self) -> bool {
        self.makes_safepoints
    }

    pub(crate) fn optimizes(&self) -> bool {
        self.optimizes
    }

    /// All that runs when the output is `emit`.
    pub(crate) fn steps(&self, emit: Emit) -> Vec<Step> {
        // Every module pays for this, so the names are looked up once.
        static ENDINGS: LazyLock<[Vec<Step>; 3]> = LazyLock::new(|| {
            [
                lists::MARK_SAFEPOINTS,
                lists::WRITE_SAFEPOINTS,
                lists::BEFORE_CODE,
            ]
            .map(|list| resolve(list).collect())
        });
        let [mark_safepoints, write_safepoints, before_code] = &*ENDINGS;
        let safepoints = match (self.makes_safepoints, emit.is_code()) {
            (false, _) => &[][..],
            (true, true) => mark_safepoints,
            (true, false) => write_safepoints,
        };
        let last = if emit.is_code() {
            &before_code[..]
        } else {
            &[]
        };
        let mut steps = [&self.steps, safepoints, last].concat();
        steps.retain(|step| !self.disabled.contains(&step.name()));
        steps
    }
}

fn find(name: &str) -> Option<Pass> {
    PASSES.iter().find(|pass| pass.name() == name).copied()
}

fn resolve(list: &[&str]) -> impl Iterator<Item = Step> {
    list.iter().map(|entry| {
        let name = entry.trim_start_matches(['+', '?']);
        let pass = find(name).unwrap_or_else(|| panic!("{name} is not in `PASSES`"));
        match (entry.as_bytes()[0], pass) {
            (b'+', Pass::Function(pass)) => Step::Again(pass, Condition::AfterAnyEdit),
            (b'?', Pass::Function(pass)) => Step::Again(pass, Condition::AfterManyEdits),
            _ => Step::Pass(pass),
        }
    })
}

fn unknown_pass(name: &str) -> Error {
    let candidates = Pipeline::known_passes().chain(syntax::OTHER_NAMES.iter().copied());
    // The comparison is quadratic, and the start of a name tells enough.
    let start = &name[..name.floor_char_boundary(64)];
    let likeness = |it: &&str| strsim::normalized_damerau_levenshtein(start, it);
    let nearest = candidates.max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let nearest = nearest.expect("there are passes");
    Error::new(format_args!(
        "unknown pass `{name}`; the nearest is `{nearest}`, and `sheaf opt -print-passes` lists all"
    ))
}
