//! Keras archives.

use std::io::Read;

use serde_json::{Value, json};

use super::*;

/// An archive with the given description, and the weights of some small model.
fn archive(description: &[u8]) -> Vec<u8> {
    let sound = include_bytes!("../../../no_std_example/model/digits.keras");
    let (mut sound, mut weights) = (zip::ZipArchive::new(Cursor::new(sound)).unwrap(), Vec::new());
    sound.by_name("model.weights.h5").unwrap().read_to_end(&mut weights).unwrap();
    let metadata = br#"{"keras_version": "2.15.0"}"#;
    zipped(&[("config.json", description), ("metadata.json", metadata), ("model.weights.h5", &weights)])
}

/// A model that calls `layer` twice.
fn twice(mut layer: Value) -> Value {
    (layer["name"], layer["inbound_nodes"]) = (json!("a"), json!([[["x", 0, 0]], [["a", 0, 0]]]));
    let input = json!({"class_name": "InputLayer", "name": "x", "config": {"batch_input_shape": [null, 1]}});
    let config =
        json!({"layers": [input, layer], "input_layers": [["x", 0, 0]], "output_layers": [["a", 1, 0]]});
    json!({"class_name": "Functional", "config": config})
}

#[test]
fn shared_layers_that_double_are_refused() {
    let innermost = json!({"class_name": "Dropout", "config": {"name": long("name")}});
    let model = (0..30).fold(innermost, |inner, _| twice(inner));
    assert_refused(archive(model.to_string().as_bytes()), TOO_MANY_OPERATORS);
}

#[test]
fn wrappers_that_double_are_refused() {
    let wrap = |inner, _| json!({"class_name": "Bidirectional", "config": {"layer": inner}});
    let model = twice((0..40).fold(json!({"class_name": "GRU", "config": {}}), wrap));
    assert_refused(archive(model.to_string().as_bytes()), "has another of its kind inside it");
}

#[test]
fn an_archive_cannot_unpack_to_any_size() {
    let sound = twice(json!({"class_name": "Identity", "config": {}})).to_string();
    assert_refused(inflated(archive(sound.as_bytes())), "far larger than the file");
    assert_refused(archive(format!("[{}0]", "[[]],".repeat(1_500_000)).as_bytes()), TOO_MANY_OPERATORS);
}

#[test]
fn weights_come_only_from_the_file_and_in_chunks_of_a_sane_size() {
    let (folder, files) =
        (Folder::with("out.tflite", ""), include_bytes!("../../../tests/fixtures/keras/storage.zip"));
    zip::ZipArchive::new(Cursor::new(files)).unwrap().extract(folder.0.path()).unwrap();
    assert!(folder.run(CAPS, "flatling convert compressed.h5 -o out.tflite").status.success());
    for name in ["link", "external", "virtual"] {
        folder.assert_refused(
            &format!("convert {name}.h5 -o out.tflite"),
            "cannot read model_weights/dense/kernel",
        );
    }
    folder.assert_refused("convert huge_chunk.h5 -o out.tflite", "far larger than the file");
}
