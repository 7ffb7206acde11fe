//! What the readers of text and bitcode have in common.
//!
//! A reader first makes the [`Module`] from the top level. Bodies are then read on demand, in any
//! order and from any thread.

use bumpalo::Bump;
use rayon::prelude::*;

use crate::Result;
use crate::ir::{Body, Global, Module, Name, Program};

/// What a run needs of its input. A reader may skip the rest.
#[derive(Clone, Copy, Debug)]
pub struct ReadOptions {
    /// The names of instructions, parameters and blocks.
    pub local_names: bool,
    /// Metadata that only the optimizer or a printer reads, such as `!tbaa` and `!llvm.loop`.
    pub optimizer_metadata: bool,
}

impl ReadOptions {
    pub const EVERYTHING: Self = Self {
        local_names: true,
        optimizer_metadata: true,
    };

    /// Whether the run needs attachments of this kind on instructions.
    #[inline]
    pub fn keeps(&self, kind: Name) -> bool {
        const FOR_CODE_GENERATION: [Name; 8] = [
            Name::ASSOCIATED,
            Name::EXCLUDE,
            Name::DBG,
            Name::PROF,
            Name::MAKE_IMPLICIT,
            Name::INVARIANT_LOAD,
            Name::UNPREDICTABLE,
            Name::NONTEMPORAL,
        ];
        self.optimizer_metadata || FOR_CODE_GENERATION.contains(&kind)
    }
}

/// The unread bodies of a module.
pub trait BodySource: Sync {
    /// Reads the body of a function that the module defines. It is not yet verified.
    fn read(&self, module: &Module, function: Global, arena: &Bump) -> Result<Body>;

    /// Roughly how many instructions the body has, so that large ones can start first.
    fn estimate(&self, function: Global) -> usize;
}

/// Reads every body in parallel. The error is that of the first faulty one in the source.
pub fn read_all(module: Module, source: &dyn BodySource) -> Result<Program> {
    let functions: Vec<Global> = module.globals.defined_functions().collect();
    let read = |arena: &mut Bump, function| {
        arena.reset();
        source.read(&module, function, arena)
    };
    let bodies: Vec<_> = functions
        .into_par_iter()
        .map_init(Bump::new, read)
        .collect();
    let bodies = bodies.into_iter().collect::<Result<_>>()?;
    Ok(Program { module, bodies })
}
