//! Every test of the root package, in one binary so that it is linked once. See `tests/README.md`.

mod cases;
mod harness;
