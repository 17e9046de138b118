//! Any bytes must load and run, or give an error.
#![no_main]

#[path = "../../tests/tests/damaged/exercise.rs"]
mod exercise;
#[path = "../../tests/tests/damaged/mutate.rs"]
mod mutate;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(|bytes: &[u8]| {
    std::hint::black_box(exercise::exercise(bytes).map_err(|error| error.to_string())).ok();
});

// Most of libFuzzer's own changes only break offsets, so two in three follow the file's structure instead.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let mut model = data[..size].to_vec();
    for _ in 0..random.choice([0, 0, 1, 1, 1, 3]).unwrap() {
        mutate::mutate(&mut model, &mut random);
    }
    if model == data[..size] || model.len() > max_size {
        return fuzzer_mutate(data, size, max_size);
    }
    data[..model.len()].copy_from_slice(&model);
    model.len()
});
