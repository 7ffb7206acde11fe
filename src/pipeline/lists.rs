//! The pipelines, as lists of names from `sheaf_passes::PASSES`.
//!
//! Function passes that follow each other run on one function without a barrier. From the first
//! that reads callees to the end of its list they go bottom-up, and then the function publishes its
//! summary. A module pass waits for all functions, so each one costs parallelism.
//!
//! A pass may be marked to run only in a function that has changed: with
//! `+` if the pass before it changed anything, and with `?` if much has changed since `gvn` began.

/// Precedes all else in `sheaf compile`.
pub const FIRST: &[&str] = &["resolve-type-tests"];

/// `default<O0>`, and the start of `sheaf compile -O0`.
pub const QUICK: &[&str] = &["ee-instrument", "coro-split", "inline-marked"];

/// `default<O2>`, and the start of `sheaf compile`.
#[rustfmt::skip]
pub const OPTIMIZE: &[&str] = &[
    "ee-instrument", "coro-split",
    // What the front end wrote, so that the inliner sees real arguments and live calls.
    "sroa", "lower-expect", "simplifycfg",
    "speculate-calls", "inline", "function-attrs",
    // What inlining brought together. Callers see the result.
    "sroa", "gvn", "simplifycfg", "jump-threading", "+simplifycfg",
    "globaldce",
    // Only the functions that are left.
    "loop-rotate", "licm", "indvars", "loop-unroll", "?gvn", "?jump-threading", "?simplifycfg",
    "loop-idiom", "?sroa", "dse", "dce", "switch-to-lookup", "sink", "tailcallelim",
];

/// In place of `OPTIMIZE` where a program waits for its code: inlining and one round of clean-up.
#[rustfmt::skip]
pub const LIGHT: &[&str] = &[
    "ee-instrument", "coro-split", "speculate-calls", "lower-expect",
    "inline", "+simplifycfg", "sroa", "early-cse", "function-attrs",
    "globaldce",
];

/// The rest of `sheaf compile -O0`, which runs together with code generation.
pub const LOWER_QUICKLY: &[&str] = &[
    "lower-guard-intrinsic",
    "lower-widenable-condition",
    "place-polls",
];

/// The rest of `sheaf compile`, which runs together with code generation.
pub const LOWER: &[&str] = &[
    "loop-predication",
    "lower-guard-intrinsic",
    "lower-widenable-condition",
    "remove-redundant-polls",
    "place-polls",
];

/// Ends `sheaf compile` when it generates code: the back end then finds the live references.
pub const MARK_SAFEPOINTS: &[&str] = &["mark-safepoints"];

/// Ends `sheaf compile` when it writes IR, in which safepoints have to be spelled out.
pub const WRITE_SAFEPOINTS: &[&str] = &["rewrite-statepoints-for-gc"];

/// Runs before any code generation, that of `sheaf llc` too.
pub const BEFORE_CODE: &[&str] = &[
    "coro-split",
    "ee-instrument<post-inline>",
    "resolve-type-tests",
];
