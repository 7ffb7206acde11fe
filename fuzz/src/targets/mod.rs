//! Each target is a function `check` that takes any bytes, and panics on a finding.

pub mod compile;

/// An oracle.
pub type Check = fn(&[u8]);

/// Every target, by the name of its binary and of its folder in `regressions`.
pub const TARGETS: &[(&str, Check)] = &[("compile", compile::check)];
