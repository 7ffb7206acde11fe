//! Why an input was refused. A panic, in contrast, is a bug in Sheaf.

use crate::ir::{Body, Inst, Module};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose limit was met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The input breaks a rule of LLVM IR.
    Malformed,
    /// The input is valid, but Sheaf cannot compile it.
    Unsupported,
    /// A bug in Sheaf or in a user's pass: a panic, or IR that a pass left invalid.
    Internal,
    /// A file, memory or symbol that the system did not give, or a request that makes no sense.
    Environment,
}

/// A byte of the source text. IR from bitcode or a builder has [`Origin::UNKNOWN`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin(u32);

impl Origin {
    pub const UNKNOWN: Self = Self(u32::MAX);

    #[inline]
    pub fn at(offset: usize) -> Self {
        Self(offset as u32)
    }

    pub fn offset(self) -> Option<usize> {
        (self != Self::UNKNOWN).then_some(self.0 as usize)
    }
}

impl Default for Origin {
    fn default() -> Self {
        Self::UNKNOWN
    }
}

/// One fault and its place. It is boxed, so that a `Result` stays small.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Fault>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Fault {
    kind: ErrorKind,
    origin: Origin,
    message: String,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, origin: Origin, message: impl Into<String>) -> Self {
        Self(Box::new(Fault {
            kind,
            origin,
            message: message.into(),
        }))
    }

    pub fn malformed(origin: Origin, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Malformed, origin, message)
    }

    pub fn unsupported(origin: Origin, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, origin, message)
    }

    /// Names the function in the message, and points at `inst` or else at the function.
    #[cold]
    pub fn in_body(
        kind: ErrorKind,
        module: &Module,
        body: &Body,
        inst: Option<Inst>,
        message: impl std::fmt::Display,
    ) -> Self {
        let origin = inst
            .map(|inst| body.origin(inst))
            .filter(|&it| it != Origin::UNKNOWN);
        let message = format!("in {}: {message}", module.display_global(body.function()));
        Self::new(
            kind,
            origin.unwrap_or(module.globals[body.function()].origin),
            message,
        )
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn origin(&self) -> Origin {
        self.0.origin
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }
}
