//! Folders of files, and the models that they are read for.

use std::fs;
use std::io::Cursor;
use std::path::PathBuf;

use flatling_converter::data::{Array, Data, DataOptions, Samples};
use flatling_converter::export::export;
use flatling_converter::graph::{Graph, Shape, TensorType, Value};
use flatling_converter::{Result, plan_for_host};
use flatling_runtime::{Affine, Interpreter};

/// A model that gives its inputs back.
pub fn passing(inputs: &[Value]) -> Vec<u8> {
    let mut graph = Graph::default();
    for (index, input) in inputs.iter().enumerate() {
        let value = graph.add_input(["x", "z"][index], input.clone());
        graph.add_output(&format!("out{index}"), value);
    }
    export(&graph.into()).unwrap()
}

pub fn input(dtype: TensorType, dims: &[usize]) -> Value {
    Value::new(dtype, Shape::new(dims.iter().copied()).unwrap())
}

pub fn floats(dims: &[usize]) -> Vec<u8> {
    passing(&[input(TensorType::Float32, dims)])
}

pub fn quantized(dtype: TensorType, dims: &[usize], scale: f32, zero_point: i32) -> Vec<u8> {
    passing(&[Value { scales: Affine { scale, zero_point }.into(), ..input(dtype, dims) }])
}

pub fn with_interpreter<T>(model: &[u8], work: impl FnOnce(&mut Interpreter) -> T) -> T {
    let plan = plan_for_host(model).unwrap();
    work(&mut Interpreter::new(plan.program(), &mut plan.arena()).unwrap())
}

pub fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// A WAV file of interleaved `values` with full scale at 1. Those of 32 bits are floats.
pub fn wav(sample_rate: u32, channels: u16, bits: u16, values: &[f32]) -> Vec<u8> {
    let sample_format = if bits == 32 { hound::SampleFormat::Float } else { hound::SampleFormat::Int };
    let mut file = Cursor::new(Vec::new());
    let spec = hound::WavSpec { channels, sample_rate, bits_per_sample: bits, sample_format };
    let mut writer = hound::WavWriter::new(&mut file, spec).unwrap();
    for &value in values {
        let whole = (value * 2f32.powi(i32::from(bits) - 1)).round() as i32;
        if bits == 32 { writer.write_sample(value) } else { writer.write_sample(whole) }.unwrap();
    }
    writer.finalize().unwrap();
    file.into_inner()
}

/// A sine wave of half the full scale.
pub fn tone(hertz: f64, rate: u32, len: usize) -> Vec<f32> {
    (0..len)
        .map(|step| (std::f64::consts::TAU * hertz * step as f64 / f64::from(rate)).sin() as f32 / 2.0)
        .collect()
}

/// Options that differ from the default in the given fields.
macro_rules! options {
    ($($field:ident: $value:expr),*) => {
        flatling_converter::data::DataOptions { $($field: $value.into(),)* ..Default::default() }
    };
}
pub(crate) use options;

pub fn steps(count: usize) -> Option<std::num::NonZeroUsize> {
    count.try_into().ok()
}

/// Some files, and the one among them that is read.
pub struct Files {
    folder: tempfile::TempDir,
    pub path: PathBuf,
}

impl Files {
    pub fn one(bytes: impl AsRef<[u8]>) -> Self {
        let files = Self::folder(&[("data", bytes)]);
        Self { path: files.path.join("data"), ..files }
    }

    pub fn folder(files: &[(&str, impl AsRef<[u8]>)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let made = Self { path: folder.path().into(), folder };
        files.iter().for_each(|(name, bytes)| drop(made.add(name, bytes)));
        made
    }

    pub fn add(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn samples(&self, model: &[u8], options: DataOptions) -> Result<Samples> {
        with_interpreter(model, |interpreter| {
            Data::open(&self.path, options)?.samples_for(interpreter.inputs())
        })
    }

    pub fn run(&self, model: &[u8], options: DataOptions, raw: bool) -> Result<Vec<Array>> {
        let samples = self.samples(model, options)?;
        with_interpreter(model, |interpreter| samples.run(interpreter, raw, &mut ())?.into_arrays())
    }

    /// The first output of all samples.
    #[track_caller]
    pub fn read(&self, model: &[u8], options: DataOptions) -> Vec<f32> {
        self.run(model, options, false).unwrap()[0].floats().unwrap()
    }

    #[track_caller]
    pub fn warnings(&self, model: &[u8], options: DataOptions) -> String {
        self.samples(model, options).unwrap().warnings(model).unwrap().join("\n")
    }

    #[track_caller]
    pub fn refuses(&self, model: &[u8], options: DataOptions, part: &str) {
        assert_says(self.run(model, options, false).expect_err(part), part);
    }
}

#[track_caller]
pub fn assert_says(message: impl ToString, part: &str) {
    assert!(message.to_string().contains(part), "{}", message.to_string());
}

#[track_caller]
pub fn assert_near(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    let worst = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    assert!(worst <= tolerance, "off by {worst}: {:?}", &found[..found.len().min(16)]);
}
