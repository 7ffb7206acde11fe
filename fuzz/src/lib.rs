//! The oracles of Sheaf's fuzz targets. `docs/fuzzing.md` says how to run them.

pub mod mutate;
mod round_trip;
pub mod targets;
