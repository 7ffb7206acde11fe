//! The settings of the passes.

/// What the command line or an embedder may set. Most fields stand for an option of `opt`.
#[derive(Clone, Debug, Default)]
pub struct Options {}
