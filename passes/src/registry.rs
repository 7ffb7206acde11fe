//! Every pass, by name.

use crate::{ModulePass, Pass};

/// The passes that a pipeline can name. Those that LLVM has too carry LLVM's name.
pub const PASSES: &[Pass] = &[Pass::Module(ModulePass {
    name: "globaldce",
    run: crate::dead_globals::run,
})];
