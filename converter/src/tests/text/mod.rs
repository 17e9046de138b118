//! Sources that are text, and the text that a model is printed as.

mod custom;
mod damaged;
mod mlir;
mod printer;
mod protobuf;

use std::fs;
use std::path::PathBuf;

use crate::data::Dataset;
use crate::graph::Model;
use crate::{Options, Result, import_bytes};

use crate::tests::support::*;

/// What TensorFlow printed, each with the results of the name before its first dot.
const PRINTED: [&str; 8] = [
    "counter.globals.mlir",
    "counter.initializer.mlir",
    "counter.objects.mlir",
    "flow.executor.mlir",
    "flow.functions.mlir",
    "flow.regions.mlir",
    "legacy.executor.mlir",
    "legacy.pbtxt",
];

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../tests/fixtures/text", name].iter().collect()
}

fn read_with(text: impl AsRef<[u8]>, options: &Options) -> Result<Model> {
    import_bytes("model".as_ref(), text.as_ref().to_vec(), options)
}

fn read(text: impl AsRef<[u8]>) -> Result<Model> {
    read_with(text, &Options::default())
}

#[track_caller]
fn assert_refused(result: Result<Model>, expected: &str) {
    let message = result.expect_err(expected).to_string();
    assert!(message.contains(expected), "{message}");
}

/// The first output for the usual samples, and those samples of the first input.
fn results(model: Model) -> (Vec<f32>, Vec<f32>) {
    let data = samples(&model.graphs[0]);
    (run(&convert(model, &Options::default()), &data).remove(0), reals(&data.arrays[0]))
}

#[test]
fn what_tensorflow_prints_gives_its_results() {
    for name in PRINTED {
        let arrays = |kind| {
            Dataset::open(&fixture(&format!("{}.{kind}.npz", name.split('.').next().unwrap()))).unwrap()
        };
        let model = read(fs::read(fixture(name)).unwrap()).unwrap_or_else(|error| panic!("{name}: {error}"));
        let found = run(&convert(model, &Options::default()), &arrays("input"));
        let db = closeness(&Vec::from_iter(arrays("expected").arrays.iter().map(reals)), &found);
        assert!(db > 100.0, "{name}: {db} dB");
    }
}

#[test]
fn a_byte_order_mark_and_carriage_returns_change_nothing() {
    for name in PRINTED {
        let text = fs::read_to_string(fixture(name)).unwrap();
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let [clean, saved] = [text, saved].map(|text| convert(read(text).unwrap(), &Options::default()));
        assert!(clean == saved, "{name}");
    }
}

#[test]
fn other_encodings_are_named_as_the_cause() {
    let utf16: Vec<_> = "\u{feff}module {}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_refused(read(utf16), "line 1, column 1: the text is not UTF-8");
    assert_refused(read(b"node {\n  name: \"caf\xe9\" }"), "line 2, column 13: the text is not UTF-8");
    assert_refused(read(b"ML\xefR\x0d"), "MLIR bytecode");
}
