//! Every test of the root package, in one binary so that it is linked once. See `tests/README.md`.

mod bad_input;
mod builder;
mod cases;
mod commands;
mod folder;
mod harness;
mod jit;
mod library;
mod manual;
mod objects;
mod reduce;
mod selection;
