//! Converts the models that `fixtures/keras/make.py` saved, and compares them with what Keras computed.

use std::fs::{self, File};
use std::io::{Cursor, Read, Write};
use std::path::Path;

use flatling_converter::data::{Array, Dataset, to_npz};
use flatling_converter::{Error, Options, convert};
use flatling_runtime::TensorType;
use flatling_tests::{array, fixture, floats, run, sqnr_db};
use serde_json::{Value, json};
use tempfile::TempDir;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

const VERSIONS: [u8; 2] = [2, 3];
const FORMATS: [&str; 2] = ["h5", "keras"];

/// A folder with the fixtures of one version of Keras whose names start with `prefix`.
fn unpack(version: u8, prefix: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut archive =
        ZipArchive::new(File::open(fixture(&format!("keras/keras{version}.zip"))).unwrap()).unwrap();
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).unwrap();
        let name = member.enclosed_name().unwrap();
        if name.to_str().unwrap().starts_with(prefix) {
            std::io::copy(&mut member, &mut File::create(folder.path().join(name)).unwrap()).unwrap();
        }
    }
    folder
}

fn numbers(array: &Array) -> Vec<f32> {
    match array.dtype {
        TensorType::Bool => array.bytes.iter().map(|&byte| byte.into()).collect(),
        TensorType::Int32 => {
            array.bytes.as_chunks().0.iter().map(|&x| i32::from_le_bytes(x) as f32).collect()
        }
        TensorType::Int64 => {
            array.bytes.as_chunks().0.iter().map(|&x| i64::from_le_bytes(x) as f32).collect()
        }
        _ => floats(array),
    }
}

/// How a converted model differs from the recording `stem`: in names, order, types, shapes or values.
fn differences(source: &Path, stem: &Path, least_db: f64) -> Vec<String> {
    let [inputs, expected] = ["input.npz", "expected.npz"]
        .map(|suffix| Dataset::open(&stem.with_added_extension(suffix)).unwrap());
    let input_shapes =
        inputs.arrays.iter().map(|array| (array.name.clone(), array.shape[1..].to_vec())).collect();
    let model = match convert(source, &Options { input_shapes, ..Options::default() }, &mut ()) {
        Ok(converted) => converted.bytes,
        Err(error) => return vec![error.to_string()],
    };
    // The shapes above went by name. The values go by position, so that the order is checked too.
    let numbered = |(index, array)| Array { name: format!("input_{index}"), ..array };
    let arrays = inputs.arrays.into_iter().enumerate().map(numbered).collect();
    let found = run(&model, &Dataset { arrays, label: inputs.label });
    assert_eq!(found.len(), expected.arrays.len());
    let compare = |(expected, found): (&Array, &Array)| {
        let describe = |array: &Array| format!("{} {} {:?}", array.name, array.dtype, array.shape);
        if describe(expected) != describe(found) {
            return Some(format!("{} instead of {}", describe(found), describe(expected)));
        }
        let db = sqnr_db(&numbers(expected), &numbers(found));
        (db.is_nan() || db < least_db).then(|| format!("{} has {db:.0} dB", expected.name))
    };
    expected.arrays.iter().zip(&found).filter_map(compare).collect()
}

fn matches_keras(name: &str, batches: &[usize], least_db: f64) {
    let mut report = String::new();
    for version in VERSIONS {
        let folder = unpack(version, &format!("{name}."));
        for (format, batch) in
            FORMATS.iter().flat_map(|format| batches.iter().map(move |batch| (format, batch)))
        {
            let [source, stem] =
                [format!("{name}.{format}"), format!("{name}.{batch}")].map(|file| folder.path().join(file));
            for difference in differences(&source, &stem, least_db) {
                report += &format!("\nKeras {version}, .{format}, batch {batch}: {difference}");
            }
        }
    }
    assert!(report.is_empty(), "{report}");
}

macro_rules! match_keras {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            matches_keras(stringify!($name), &[1, 2], 90.0);
        }
    )*};
}

match_keras! {
    dense convolutions shapes activations normalizations merges training_only attention recurrent
    arithmetic reductions arrays sequential nested frozen shared_across_models
}

#[test]
fn augmentations() {
    for folder in VERSIONS.map(|version| unpack(version, "augmentations")) {
        let [source, stem] = ["augmentations.keras", "augmentations.2"].map(|file| folder.path().join(file));
        assert_eq!(differences(&source, &stem, 90.0), [""; 0]);
    }
}

#[test]
fn older_layout_of_archives() {
    let folder = unpack(2, "");
    let [source, stem] = ["older_layout.keras", "nested.2"].map(|file| folder.path().join(file));
    assert_eq!(differences(&source, &stem, 90.0), [""; 0]);
}

#[test]
fn stateful() {
    matches_keras("stateful", &[1], 90.0);
}

/// Keras rounds to 16 bits between these layers, and the converted model does not.
#[test]
fn mixed_precision() {
    matches_keras("mixed_precision", &[1, 2], 35.0);
}

fn error_of(bytes: &[u8]) -> Option<Error> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    convert(file.path(), &Options::default(), &mut ()).err()
}

#[track_caller]
fn assert_refused(bytes: &[u8], words: &str) {
    let message = error_of(bytes).expect("it converted").to_string();
    assert!(message.contains(words), "{message}");
}

fn read(version: u8, name: &str) -> Vec<u8> {
    fs::read(unpack(version, name).path().join(name)).unwrap()
}

#[test]
fn lists_every_unsupported_layer_at_once() {
    for (version, format) in VERSIONS.into_iter().flat_map(|version| FORMATS.map(|format| (version, format)))
    {
        let error = error_of(&read(version, &format!("unsupported.{format}")));
        let Some(Error::Unsupported(nodes)) = error else { panic!("{error:?}") };
        let mut expected = vec![
            (
                "lambda",
                "a Lambda layer is Python code, which is never run; export the model to ONNX or a SavedModel",
            ),
            ("custom", "custom layer"),
            ("masking", "masking"),
            ("mask_zero", "mask_zero=true"),
            ("activation", "halve"),
            ("training", "training=true"),
            ("bicubic", "bicubic"),
            ("3d", "not supported"),
        ];
        if version == 3 {
            expected.extend([("int8", "--quantize"), ("lora", "lora_rank")]);
        }
        assert_eq!(nodes.len(), expected.len(), "Keras {version}, .{format}: {nodes:#?}");
        for (node, (name, words)) in nodes.iter().zip(expected) {
            assert!(
                node.node.starts_with(&format!("'bad_{name}'")) && node.reason.contains(words),
                "{node:?}"
            );
        }
    }
}

#[test]
fn explains_files_that_are_not_whole_models() {
    for version in VERSIONS {
        assert_refused(&read(version, "impostor.keras"), "'bad_impostor' (Dense): a custom layer");
        assert_refused(&read(version, "only.weights.h5"), "model.save(");
        assert_refused(&read(version, "missing.h5"), "cannot read model_weights/scores");
        assert_refused(&read(version, "oversized.h5"), "far larger than the file");
    }
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for format in FORMATS {
        let whole = read(3, &format!("sequential.{format}"));
        assert!((0..whole.len() / 2).step_by(97).all(|len| error_of(&whole[..len]).is_some()));
    }
}

/// The members of a `.keras` file.
#[derive(Clone)]
struct Members {
    config: Value,
    metadata: Vec<u8>,
    weights: Vec<u8>,
}

impl Members {
    fn of(version: u8, name: &str) -> Self {
        let mut archive = ZipArchive::new(Cursor::new(read(version, &format!("{name}.keras")))).unwrap();
        let mut member = |name| {
            let mut bytes = Vec::new();
            archive.by_name(name).unwrap().read_to_end(&mut bytes).unwrap();
            bytes
        };
        let config = String::from_utf8(member("config.json")).unwrap().replace("Infinity", "1e300");
        let config = serde_json::from_str(&config).unwrap();
        Self { config, metadata: member("metadata.json"), weights: member("model.weights.h5") }
    }

    fn zip(&self, method: zip::CompressionMethod) -> Vec<u8> {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        let config = self.config.to_string().into_bytes();
        for (name, bytes) in
            [("config.json", &config), ("metadata.json", &self.metadata), ("model.weights.h5", &self.weights)]
        {
            archive.start_file(name, SimpleFileOptions::default().compression_method(method)).unwrap();
            archive.write_all(bytes).unwrap();
        }
        archive.finish().unwrap().into_inner()
    }

    fn with_config(&self, edit: impl FnOnce(&mut Value)) -> Vec<u8> {
        let mut edited = self.clone();
        edit(&mut edited.config);
        edited.zip(zip::CompressionMethod::Stored)
    }
}

#[test]
fn checks_options_and_weights_against_each_other() {
    let members = Members::of(3, "sequential");
    let with = |key: &str, value: Value| {
        members.with_config(|config| config["config"]["layers"][1]["config"][key] = value)
    };
    assert_refused(&with("units", json!(4)), "has shape [4, 3], but the layer and its input need [4, 4]");
    assert_refused(&with("use_bias", json!(false)), "needs 1 arrays of weights, but the file has 2");
    assert_refused(&with("new_option", json!(2)), "the option new_option=2 is not supported");
    assert!(error_of(&with("new_option", json!(null))).is_none());
    assert_refused(&members.with_config(|config| config["class_name"] = json!("MyModel")), "subclassed");
}

#[test]
fn older_sequential_models_have_no_input_layer() {
    let folder = unpack(2, "sequential.");
    let [source, stem] = ["older.keras", "sequential.2"].map(|file| folder.path().join(file));
    let older = Members::of(2, "sequential").with_config(|model| {
        let mut layers = model["config"]["layers"].as_array().unwrap()[1..].to_vec();
        layers[0]["config"]["batch_input_shape"] = json!([null, 4]);
        layers[0]["config"]["name"] = json!("first");
        model["config"] = layers.into();
    });
    fs::write(&source, older).unwrap();
    let inputs = stem.with_added_extension("input.npz");
    let mut renamed = Dataset::open(&inputs).unwrap().arrays;
    renamed[0].name = "first_input".into();
    fs::write(inputs, to_npz(&renamed).unwrap()).unwrap();
    assert_eq!(differences(&source, &stem, 90.0), [""; 0]);
}

#[test]
fn reads_compressed_archives_of_the_size_that_they_state() {
    let mut bytes = Members::of(3, "sequential").zip(zip::CompressionMethod::Deflated);
    assert!(error_of(&bytes).is_none());
    // The last entry of the directory is that of the weights, and has their size at this offset.
    let size = bytes.windows(4).rposition(|word| word == b"PK\x01\x02").unwrap() + 24;
    bytes[size..size + 4].copy_from_slice(&100u32.to_le_bytes());
    assert_refused(&bytes, "model.weights.h5");
}

/// A functional model in which each of `layers` is called on the one before it.
fn chain(layers: impl IntoIterator<Item = Value>) -> Value {
    let input = json!({"class_name": "InputLayer", "name": "x", "config": {"batch_input_shape": [null, 1]}});
    let (mut all, mut last) = (vec![input], json!(["x", 0, 0]));
    for mut layer in layers {
        let name = format!("layer_{}", all.len());
        layer["inbound_nodes"] = json!([[std::mem::replace(&mut last, json!([name, 0, 0]))]]);
        layer["name"] = name.into();
        all.push(layer);
    }
    json!({"class_name": "Functional", "config": {"layers": all, "input_layers": [["x", 0, 0]], "output_layers": [last]}})
}

#[test]
fn moves_the_channels_of_ports_on_request() {
    let config = json!({"pool_size": [2, 2], "data_format": "channels_first"});
    let mut model = chain([json!({"class_name": "MaxPooling2D", "config": config})]);
    model["config"]["layers"][0]["config"]["batch_input_shape"] = json!([null, 3, 2, 2]);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, Members::of(2, "sequential").with_config(|config| *config = model)).unwrap();
    let options = Options { channels_last: true, ..Options::default() };
    let converted = convert(file.path(), &options, &mut ()).unwrap();
    let pixels: Vec<_> = (0..12u8).map(f32::from).collect();
    let data = Dataset { label: "pixels".into(), arrays: vec![array("x", &[1, 2, 2, 3], &pixels)] };
    let output = &run(&converted.bytes, &data)[0];
    assert!(output.shape.ends_with(&[1, 1, 3]));
    assert_eq!(floats(output), [9.0, 10.0, 11.0]);
}

#[test]
fn bounds_the_work_that_a_description_can_ask_for() {
    let members = Members::of(2, "sequential");
    let file = |model: Value| members.with_config(|config| *config = model);
    let identity = json!({"class_name": "Identity", "config": {}});
    let nested = (0..60).fold(identity.clone(), |inner, _| chain([inner]));

    assert!(error_of(&file(chain(vec![identity.clone(); 20_000]))).is_none());
    assert_refused(&file(nested), "recursion limit");
    let mut cycle = chain([identity.clone(), identity.clone()]);
    cycle["config"]["layers"][1]["inbound_nodes"] = json!([[["layer_2", 0, 0]]]);
    assert_refused(&file(cycle), "depends on its own result");
}

#[test]
fn dropout_may_be_on_if_it_keeps_everything() {
    let with_rate = |rate: f64| {
        let mut model = chain([json!({"class_name": "Dropout", "config": {"rate": rate}})]);
        model["config"]["layers"][1]["inbound_nodes"] = json!([[["x", 0, 0, {"training": true}]]]);
        Members::of(2, "sequential").with_config(|config| *config = model)
    };
    assert!(error_of(&with_rate(0.0)).is_none());
    assert_refused(&with_rate(0.5), "training=true");
}
