//! Mutations that know the shape of text and of bitcode. Changing bytes at random seldom gets past
//! a reader, and these often do.

mod records;
mod tokens;
mod vocabulary;

use fastrand::Rng;
pub use records::bitcode;
pub use tokens::{mix, text};

/// Applies `mutate` to the first `size` bytes of `data`, as libFuzzer asks. Returns the new size,
/// unless there was nothing to change or the result is longer than `limit`.
pub fn in_place(
    data: &mut [u8],
    size: usize,
    limit: usize,
    seed: u32,
    mutate: fn(&[u8], &mut Rng) -> Option<Vec<u8>>,
) -> Option<usize> {
    let mutated = mutate(&data[..size], &mut Rng::with_seed(seed.into()))?;
    let room = data.get_mut(..limit)?.get_mut(..mutated.len())?;
    room.copy_from_slice(&mutated);
    Some(mutated.len())
}
