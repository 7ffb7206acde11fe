//! Passes from IR to IR.
//!
//! A function pass sees its own body, the shared module, and those callees that the scheduler
//! guarantees to be finished. It starts from a swept, valid body; [`FunctionPass::apply`] sweeps after it.

mod checks;
mod coroutines;
mod dead_globals;
mod deopt;
mod devirt;
pub mod edit;
pub mod fold;
mod gc;
mod global_opt;
mod inline;
mod instrument;
mod loops;
mod memory;
mod options;
mod registry;
mod scalar;
mod summary;

use bumpalo::Bump;
pub use devirt::{DevirtCheck, DevirtOptions, DroppedTests};
pub use glob::Pattern as SymbolPattern;
pub use options::Options;
pub use registry::PASSES;
use sheaf_core::Result;
use sheaf_core::ir::{Body, Module, Program};
pub use summary::{Callees, Demand, Summary};

/// One row of [`PASSES`].
#[derive(Clone, Copy, Debug)]
pub enum Pass {
    Function(FunctionPass),
    Module(ModulePass),
}

/// A pass that runs on each function, in parallel.
#[derive(Clone, Copy, Debug)]
pub struct FunctionPass {
    pub name: &'static str,
    pub run: fn(&Context<'_>, &mut Body) -> Result<()>,
    /// Whether it asks for [`Context::callees`], so that functions must go bottom-up.
    pub reads_callees: bool,
}

/// A pass that needs the whole program at once.
#[derive(Clone, Copy, Debug)]
pub struct ModulePass {
    pub name: &'static str,
    pub run: fn(&mut Program, &Options) -> Result<()>,
    /// Whether the top level of a module suggests any work. If not, nothing waits for the pass.
    pub applies: fn(&Module) -> bool,
}

impl Pass {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Function(pass) => pass.name,
            Self::Module(pass) => pass.name,
        }
    }
}

impl FunctionPass {
    /// Runs the pass, and leaves the body ready for the next.
    pub fn apply(&self, context: &Context<'_>, body: &mut Body) -> Result<()> {
        (self.run)(context, body)?;
        body.sweep();
        body.sweep_debug_records();
        Ok(())
    }
}

/// What a function pass may look at.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub module: &'a Module,
    pub options: &'a Options,
    pub callees: &'a dyn Callees,
    /// Scratch memory, which is reset between passes.
    pub arena: &'a Bump,
}
