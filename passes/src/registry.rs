//! Every pass, by name.

use crate::Pass;

/// The passes that a pipeline can name. Those that LLVM has too carry LLVM's name.
pub const PASSES: &[Pass] = &[];
