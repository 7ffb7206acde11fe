//! Each target is a function `check` that takes any bytes, and panics on a finding.

pub mod bitcode;
pub mod compile;
pub mod inliner;
pub mod safepoints;
pub mod text;
pub mod verifier;

/// An oracle.
pub type Check = fn(&[u8]);

/// Every target, by the name of its binary and of its folder in `regressions`.
pub const TARGETS: &[(&str, Check)] = &[
    ("text", text::check),
    ("bitcode", bitcode::check),
    ("verifier", verifier::check),
    ("inliner", inliner::check),
    ("safepoints", safepoints::check),
    ("compile", compile::check),
];
