//! Archives of small models, each with inputs and what its framework made of them.
//!
//! `cases.json` says for each model which options to use (`inputs`, `outputs`, `shapes`, `channels_last`), and
//! what to find: parts of an error message (`errors`), counts of operators (`has`, and their `total`), that
//! nothing computes in float (`is_integer`), `scales` that must survive, and the accuracy (`least_db`).
//!
//! Cases may share a `source`. Further options are `stateless`, `unroll`, `tflm`, `tags`, `signatures` and
//! `control_outputs`, and further findings the counts of `rewrites` and of `graphs`.

use std::fs;
use std::path::{Path, PathBuf};

use flatling_converter::data::{Array, Dataset};
use flatling_converter::graph::{Operator, TensorType, ValueId};
use flatling_converter::tensorflow::TensorFlowOptions;
use flatling_converter::{Converted, Options, Target, convert, import, plan_for_host};
use flatling_runtime::Interpreter;
use serde_json::{Map, Value};
use tempfile::TempDir;

use crate::{fixture, floats, sqnr_db};

/// An unpacked archive.
#[derive(Debug)]
pub struct Cases {
    /// Its files.
    pub folder: TempDir,
    /// What to check for each case.
    pub checks: Map<String, Value>,
    /// How the models' names end.
    suffix: &'static str,
}

impl Cases {
    /// Unpacks a fixture.
    pub fn open(archive: &str, suffix: &'static str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        zip::ZipArchive::new(fs::File::open(fixture(archive)).unwrap()).unwrap().extract(&folder).unwrap();
        let checks = serde_json::from_slice(&fs::read(folder.path().join("cases.json")).unwrap()).unwrap();
        Self { folder, checks, suffix }
    }

    fn model(&self, name: &str) -> PathBuf {
        self.folder.path().join(format!("{name}.{}", self.suffix))
    }

    /// Requires that every case matches its source, or is refused as it should be.
    pub fn check_all(&self) {
        let failure = |(name, checks): (&String, &Value)| {
            let own = self.model(name);
            let source =
                checks["source"].as_str().map_or(own.clone(), |source| self.folder.path().join(source));
            Some(format!("{name} {}", check(&source, &own, checks).err()?))
        };
        let failures: Vec<_> = self.checks.iter().filter_map(failure).collect();
        assert!(self.checks.len() > 50 && failures.is_empty(), "{}", failures.join("\n"));
    }

    /// Requires that each model is refused if it is cut short.
    pub fn cut_all(&self) {
        let (mut random, path) = (fastrand::Rng::with_seed(4), self.model("cut"));
        for (name, checks) in self.checks.iter().filter(|(_, checks)| checks["errors"].is_null()) {
            let whole = fs::read(self.model(name)).unwrap();
            fs::write(&path, &whole[..random.usize(..whole.len() / 2)]).unwrap();
            assert!(
                convert(&path, &options(checks), &mut ()).is_err(),
                "{name} converts when it is cut short"
            );
        }
    }
}

fn list(value: &Value) -> Vec<String> {
    serde_json::from_value(value.clone()).unwrap_or_default()
}

fn options(checks: &Value) -> Options {
    let shapes = checks["shapes"].as_object().into_iter().flatten();
    Options {
        inputs: list(&checks["inputs"]),
        outputs: list(&checks["outputs"]),
        input_shapes: shapes
            .map(|(name, dims)| (name.clone(), serde_json::from_value(dims.clone()).unwrap()))
            .collect(),
        channels_last: checks["channels_last"] == true,
        stateless: checks["stateless"] == true,
        unroll: checks["unroll"].as_u64().map(|passes| passes as usize),
        target: if checks["tflm"] == true { Target::Tflm } else { Target::LiteRt },
        tensorflow: TensorFlowOptions {
            tags: list(&checks["tags"]),
            signatures: list(&checks["signatures"]),
            control_outputs: list(&checks["control_outputs"]),
            ..TensorFlowOptions::default()
        },
        ..Options::default()
    }
}

fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise()) }
}

fn compare(expected: &Array, found: &Array, least_db: Option<f64>) -> Result<(), String> {
    ensure((expected.dtype, &expected.shape) == (found.dtype, &found.shape), || {
        format!("gives {} {:?}, not {} {:?}", found.dtype, found.shape, expected.dtype, expected.shape)
    })?;
    if expected.dtype != TensorType::Float32 {
        let steps = u8::from(least_db.is_some());
        let is_close = expected.bytes.iter().zip(&found.bytes).all(|(a, b)| a.abs_diff(*b) <= steps);
        return ensure(is_close, || format!("gives {:?}, not {:?}", found.bytes, expected.bytes));
    }
    let db = sqnr_db(&floats(expected), &floats(found));
    ensure(db >= least_db.unwrap_or(90.0), || format!("is accurate to only {db:.1} dB"))
}

fn check_operators(file: &Path, checks: &Value) -> Result<(), String> {
    let graphs = import(file, &Options::default()).map_err(|error| error.to_string())?.graphs;
    ensure(checks["graphs"].is_null() || checks["graphs"] == graphs.len(), || {
        format!("has {} graphs", graphs.len())
    })?;
    let graph = &graphs[0];
    let computing =
        graph.nodes().filter(|node| node.outputs.iter().all(|&output| !graph[output].is_variable));
    let names: Vec<_> = computing.map(|node| node.op.to_string()).collect();
    for (name, count) in checks["has"].as_object().into_iter().flatten() {
        ensure(*count == names.iter().filter(|other| *other == name).count(), || format!("has {names:?}"))?;
    }
    ensure(checks["total"].is_null() || checks["total"] == names.len(), || format!("has {names:?}"))?;
    let has_unsigned_ports = graph[graph.outputs()[0].value].dtype == TensorType::Uint8;
    let is_unsigned = |id: ValueId| graph[id].dtype == TensorType::Uint8 && !has_unsigned_ports;
    let mut inner = graph.nodes().filter(|node| node.builtin() != Some(&Operator::Dequantize));
    let float = inner.find(|node| {
        node.outputs.first().is_some_and(|&id| graph[id].dtype == TensorType::Float32 || is_unsigned(id))
    });
    ensure(checks["is_integer"] != true || float.is_none(), || {
        format!("has a float or uint8 {}", float.unwrap().op)
    })?;
    for scale in checks["scales"].as_array().into_iter().flatten().map(|scale| scale.as_f64().unwrap() as f32)
    {
        let is_kept =
            graph.outputs().iter().any(|port| graph[port.value].affine().is_some_and(|it| it.scale == scale));
        ensure(is_kept, || format!("lost the scale {scale}"))?;
    }
    Ok(())
}

/// The case's arrays are beside `own`.
fn check(source: &Path, own: &Path, checks: &Value) -> Result<(), String> {
    let path = |suffix: &str| own.with_extension(suffix);
    let converted = convert(source, &options(checks), &mut ()).map_err(|error| error.to_string());
    if let parts @ [_, ..] = &list(&checks["errors"])[..] {
        let message = converted.err().ok_or("converts")?;
        return ensure(parts.iter().all(|part| message.contains(part)), || format!("says: {message}"));
    }
    let Converted { bytes: model, rewrites, .. } = converted?;
    for (rule, count) in checks["rewrites"].as_object().into_iter().flatten() {
        ensure(*count == *rewrites.get(rule.as_str()).unwrap_or(&0), || format!("has {rewrites:?}"))?;
    }
    let [input, expected] = ["input.npz", "expected.npz"].map(|suffix| Dataset::open(&path(suffix)).unwrap());
    let plan = plan_for_host(&model).unwrap();
    let found = input.run(&mut Interpreter::new(plan.program(), &mut plan.arena()).unwrap(), true);
    let found = found.map_err(|error| error.to_string())?;
    ensure(found.len() == expected.arrays.len(), || format!("has {} outputs", found.len()))?;
    for (expected, found) in expected.arrays.iter().zip(&found) {
        compare(expected, found, checks["least_db"].as_f64())?;
    }
    fs::write(path("tflite"), model).unwrap();
    check_operators(&path("tflite"), checks)
}
