//! Any source must convert, and any file of samples be read, or give an error.
#![no_main]

#[path = "../../tests/tests/damaged/mutate.rs"]
mod mutate;
#[path = "../../tests/tests/damaged/sources/mod.rs"]
mod sources;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target, fuzzer_mutate};
use prost::Message;
use sources::Source;

static SEEDS: LazyLock<BTreeMap<String, Vec<Source>>> =
    LazyLock::new(|| sources::seeds(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures")));

/// The source in `bytes`, if its files are called as those of a seed are. They may be written to a folder.
fn decode(bytes: &[u8]) -> Option<Source> {
    let source = Source::decode(bytes).ok()?;
    let is_alike =
        |seed: &Source| seed.files.iter().map(|it| &it.name).eq(source.files.iter().map(|it| &it.name));
    SEEDS.get(source.kind())?.iter().any(is_alike).then_some(source)
}

fuzz_target!(|bytes: &[u8]| -> Corpus {
    let Some(source) = decode(bytes) else { return Corpus::Reject };
    std::hint::black_box(source.exercise().map_err(|error| error.to_string())).ok();
    Corpus::Keep
});

// One change in eight is libFuzzer's own, which knows what the code compared its input with.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let Some(mut source) = decode(&data[..size]) else { return size };
    if random.u8(..8) == 0 {
        let file = &mut source.files[0].bytes;
        let len = file.len();
        file.resize(len + 16, 0);
        let len = fuzzer_mutate(file, len, len + 16);
        file.truncate(len);
    } else {
        let donor = random.choice(&SEEDS[source.kind()]).unwrap();
        source.damage(donor, &mut random);
    }
    let bytes = source.encode_to_vec();
    data[..max_size].get_mut(..bytes.len()).map_or(size, |room| {
        room.copy_from_slice(&bytes);
        bytes.len()
    })
});
