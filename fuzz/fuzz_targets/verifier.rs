#![no_main]

use libfuzzer_sys::Corpus;
use sheaf_fuzz::mutate;

// Only valid modules are kept. The others are the business of the target `text`.
libfuzzer_sys::fuzz_target!(|data: &[u8]| -> Corpus {
    match sheaf_fuzz::targets::verifier::accepts(data) {
        true => Corpus::Keep,
        false => Corpus::Reject,
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, limit: usize, seed: u32| {
    mutate::in_place(data, size, limit, seed, mutate::text).unwrap_or(size)
});

libfuzzer_sys::fuzz_crossover!(|first: &[u8], second: &[u8], out: &mut [u8], seed: u32| {
    let mixed = mutate::mix(first, second, seed);
    let size = mixed.len().min(out.len());
    out[..size].copy_from_slice(&mixed[..size]);
    size
});
