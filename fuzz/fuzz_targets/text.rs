#![no_main]

use sheaf_fuzz::mutate;

libfuzzer_sys::fuzz_target!(|data: &[u8]| sheaf_fuzz::targets::text::check(data));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, limit: usize, seed: u32| {
    let by_tokens = || mutate::in_place(data, size, limit, seed, mutate::text);
    let mutated = seed.is_multiple_of(2).then(by_tokens).flatten();
    mutated.unwrap_or_else(|| libfuzzer_sys::fuzzer_mutate(data, size, limit))
});
