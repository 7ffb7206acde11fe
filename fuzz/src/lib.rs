//! The oracles of Sheaf's fuzz targets. `docs/fuzzing.md` says how to run them.

pub mod behaviour;
mod choices;
pub mod generate;
pub mod interpret;
pub mod mutate;
mod native;
mod repair;
mod round_trip;
pub mod targets;
pub mod trial;

/// Random bytes, enough for a module of up to about a thousand instructions.
pub fn seeded_input(seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let longest = 256 << random.usize(..5);
    (0..random.usize(128..longest))
        .map(|_| random.u8(..))
        .collect()
}
