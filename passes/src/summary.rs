//! What one function may know of another.

use sheaf_core::ir::{Body, Global};

use crate::Context;
use crate::inline::Inlinable;
use crate::scalar::behaviour::Behaviour;

/// The other functions that the one in hand may see. The answers never depend on timing.
pub trait Callees {
    /// `None` for a declaration, and for a function that is not sure to be finished.
    fn summary(&self, function: Global) -> Option<&Summary>;

    /// How the module used the function when the stage began, if that is known.
    fn demand(&self, _function: Global) -> Demand {
        Demand::default()
    }
}

/// What the users of a function ask of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// How often bodies and initializers name it. Zero if nobody counted.
    pub mentions: u32,
    /// Whether a call of it is marked `alwaysinline`.
    pub is_forced: bool,
}

/// What a function publishes when it is optimized, before polls are placed in it. It holds the body
/// meanwhile, so that callers can inline that without a copy having been made for them.
#[derive(Debug)]
pub struct Summary {
    /// `Ok` if some call of the function may be inlined.
    code: Result<Inlinable, Box<Body>>,
    pub(crate) behaviour: Behaviour,
}

impl Summary {
    pub fn of(context: &Context<'_>, body: Box<Body>) -> Self {
        Self {
            behaviour: Behaviour::of(context.module, &body),
            code: Inlinable::of(context, body),
        }
    }

    /// One that tells nothing, for a function that nobody will ask about.
    pub fn opaque(body: Box<Body>) -> Self {
        Self {
            code: Err(body),
            behaviour: Behaviour::default(),
        }
    }

    pub fn into_body(self) -> Box<Body> {
        self.code.map_or_else(|body| body, |it| it.body)
    }

    pub(crate) fn inlinable(&self) -> Option<&Inlinable> {
        self.code.as_ref().ok()
    }
}
