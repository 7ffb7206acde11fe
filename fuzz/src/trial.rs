//! Compiles a generated module in one way, and compares what it then does with the reference.

use sheaf::{CodeOptions, Emit, GcStrategy, Input, Level, Options, Pipeline, StackMapFormats};
use sheaf_core::ir::Program;
use sheaf_core::read::ReadOptions;
use sheaf_core::text;

use crate::behaviour::Expected;
use crate::choices::Choices;
use crate::generate::{self, Dialect};
use crate::round_trip::load_text;
use crate::{interpret, native, repair};

/// A generated module, and the ways to compile it.
pub struct Case {
    pub text: String,
    pub expected: Expected,
    pub trials: Vec<Trial>,
}

impl Case {
    pub fn new(dialect: Dialect, trials: Vec<Trial>, choices: Choices) -> Self {
        let generated = generate::module_in(dialect, choices);
        let mut program = read(&generated).unwrap_or_else(|error| {
            panic!("the generated module is refused: {error}\n{generated}")
        });
        let expected = repair::repair(&mut program);
        Self {
            text: text::print(&program),
            expected,
            trials,
        }
    }

    /// The first trial that goes wrong, and how.
    pub fn finding(&self) -> Option<(&Trial, String)> {
        let judge = |trial| {
            Some((
                trial,
                Trial::judge(trial, &self.text, &self.expected).err()?,
            ))
        };
        self.trials.iter().find_map(judge)
    }

    /// Panics on a finding, with the module as text.
    pub fn check(&self) {
        if let Some((trial, fault)) = self.finding() {
            panic!("{}\n; {trial}\n{fault}", self.text);
        }
    }
}

fn read(text: &str) -> Result<Program, String> {
    load_text(text.as_bytes(), &ReadOptions::EVERYTHING).map_err(|it| format!("{it:?}"))
}

/// Which passes run.
#[derive(Clone, Debug)]
pub enum Passes {
    /// Those of `sheaf compile`.
    Standard(Level),
    /// Those of the default JIT.
    Light,
    /// As for `-passes`.
    List(String),
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub passes: Passes,
    /// The level of the back end. Without one, the IR after the passes is interpreted.
    pub code: Option<Level>,
    pub settings: Settings,
}

/// What must not change the outcome.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    cpu: &'static str,
    inline_threshold: i32,
    stack_maps: StackMapFormats,
    references_in_registers: bool,
    polls_entries: bool,
    polls_every_loop: bool,
    rematerialization_threshold: u32,
}

impl Settings {
    pub fn new(choices: &mut Choices) -> Self {
        let is_recent = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
        let cpu = choices.pick(&["x86-64", "x86-64-v3", "x86-64", "x86-64-v2"]);
        Self {
            cpu: if is_recent { cpu } else { "x86-64" },
            inline_threshold: choices.pick(&[225, 5000]),
            stack_maps: choices.pick(&[StackMapFormats::Llvm, StackMapFormats::Compact]),
            references_in_registers: choices.chance(30),
            polls_entries: choices.chance(60),
            polls_every_loop: choices.chance(60),
            rematerialization_threshold: choices.pick(&[6, 0, 20]),
        }
    }
}

impl Trial {
    pub fn judge(&self, text: &str, expected: &Expected) -> Result<(), String> {
        let count = expected.runs.len();
        let runs = match self.code {
            Some(_) => native::run(text, self.options(), count).map_err(|it| it.to_string())?,
            None => interpret::result(&read(&self.transform(text)?)?, count),
        };
        expected.compare(&runs)
    }

    /// The IR after the passes.
    pub fn transform(&self, text: &str) -> Result<String, String> {
        let mut options = self.options();
        options.emit = Emit::Text;
        let output = sheaf::compile(Input::bytes("module", text), &options);
        Ok(String::from_utf8(output.map_err(|it| it.to_string())?).expect("IR is text"))
    }

    fn options(&self) -> Options {
        let (mut options, settings) = (Options::default(), self.settings);
        options.pipeline = match &self.passes {
            Passes::Standard(level) => Pipeline::standard(*level),
            Passes::Light => Pipeline::light(),
            Passes::List(list) => Pipeline::parse(list).expect("these passes exist"),
        };
        options.verify_each = true;
        options.passes.inline_threshold = settings.inline_threshold;
        options.passes.polls_at_entries = settings.polls_entries;
        options.passes.polls_at_all_back_edges = settings.polls_every_loop;
        options.passes.rematerialization_threshold = settings.rematerialization_threshold;
        options.code = CodeOptions {
            level: self.code.unwrap_or(Level::Optimize),
            features: sheaf::Features::of_cpu(settings.cpu).expect("a known processor"),
            stack_maps: settings.stack_maps,
            check_allocation: true,
            ..CodeOptions::default()
        };
        options.strategies.push(GcStrategy {
            references_in_registers: settings.references_in_registers,
            ..GcStrategy::new("statepoint-example")
        });
        options
    }
}

impl std::fmt::Display for Trial {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.code {
            Some(level) => write!(out, "{:?}, then code at {level:?}", self.passes)?,
            None => write!(out, "{:?}, then the interpreter", self.passes)?,
        }
        write!(out, "; {:?}", self.settings)
    }
}

/// The optimizations, each as often as it has something to do.
#[rustfmt::skip]
const OPTIMIZATIONS: &[&str] = &[
    "gvn", "simplifycfg", "sroa", "inline", "instcombine", "jump-threading", "licm", "loop-rotate",
    "gvn", "simplifycfg", "sroa", "inline", "mem2reg", "loop-unroll", "indvars", "loop-idiom", "dse",
    "dce", "sink", "switch-to-lookup", "tailcallelim", "lower-expect", "function-attrs", "globalopt",
    "globaldce", "guard-widening", "loop-predication", "make-guards-explicit",
];

/// A few optimizations in any order, each followed by a comma. They so meet IR that the standard
/// pipeline would have tidied before them.
pub fn some_optimizations(choices: &mut Choices) -> String {
    let count = 1 + choices.below(6);
    (0..count)
        .flat_map(|_| [choices.pick(OPTIMIZATIONS), ","])
        .collect()
}

/// What the back end needs to have run.
pub const LOWER_GUARDS: &str = "lower-guard-intrinsic,lower-widenable-condition";
