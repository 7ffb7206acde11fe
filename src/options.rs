//! What the caller chooses about a compilation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{CodeOptions, GcStrategy, Level, PassOptions, Pipeline, Profile};

/// How to compile. Start from [`Options::new`] or the default, which is `-O2`, and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// What to produce.
    pub emit: Emit,
    /// The passes from IR to IR.
    pub pipeline: Pipeline,
    /// The settings of those passes.
    pub passes: PassOptions,
    /// The settings of the back end.
    pub code: CodeOptions,
    /// The collectors that `gc "name"` may name, besides or in place of the built-in ones.
    pub strategies: Vec<GcStrategy>,
    /// Takes the place of the module's target triple and data layout.
    pub triple: Option<String>,
    /// String attributes, such as `("frame-pointer", "all")`, for the functions that lack them.
    /// `target-features` adds to what a function has.
    pub function_attributes: Vec<(String, String)>,
    /// The threads to work on. Without one, work runs on rayon's current pool.
    pub pool: Option<Arc<rayon::ThreadPool>>,
    /// Once this is set, each compilation stops before its next step and fails.
    pub cancel: Option<Arc<AtomicBool>>,
    /// Verifies each function after each pass, not only as it is read.
    pub verify_each: bool,
    /// Where to record the time that each step takes.
    pub profile: Option<Arc<Profile>>,
    /// Saves the time of freeing the module, in a process that is about to exit.
    pub leaks_module: bool,
}

/// What a compilation produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// A relocatable ELF object.
    Object,
    /// Text for `as` that behaves like the object.
    Assembly,
    /// LLVM text, after the pipeline.
    Text,
    /// LLVM bitcode, after the pipeline.
    Bitcode,
    /// No bytes: the module is only read, verified and put through the pipeline.
    Nothing,
}

impl Emit {
    pub(crate) fn is_code(self) -> bool {
        matches!(self, Self::Object | Self::Assembly)
    }
}

impl Options {
    /// What `sheaf compile` does at `level`: the whole pipeline, to a position-independent object.
    pub fn new(level: Level) -> Self {
        Self {
            emit: Emit::Object,
            pipeline: Pipeline::standard(level),
            passes: PassOptions::default(),
            code: CodeOptions {
                level,
                ..CodeOptions::default()
            },
            strategies: Vec::new(),
            triple: None,
            function_attributes: Vec::new(),
            pool: None,
            cancel: None,
            verify_each: false,
            profile: None,
            leaks_module: false,
        }
    }

    pub(crate) fn in_pool<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        let flag = self.cancel.as_deref();
        flag.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new(Level::Optimize)
    }
}
