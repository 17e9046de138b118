//! `flatling samples`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use flatling_converter::data::{Array, to_npz};
use flatling_converter::export::export;
use flatling_converter::graph::{Graph, Shape, TensorType, Value};
use flatling_converter::write_atomically;

use crate::data::{DataArguments, LabelArguments};
use crate::host::Hosted;
use crate::output::{Bar, Warn, protect};

/// Write images, recordings or tables as arrays, to train on exactly what calibration and tests will read
#[derive(clap::Args)]
pub struct Arguments {
    /// An .npy, .npz, PNG, JPEG, WAV or CSV file, or a folder of them
    #[arg(value_name = "DATA")]
    input: PathBuf,
    /// The shape of one sample without its batch, such as 49,40 or 224,224,3
    #[arg(long, required = true, value_delimiter = ',', value_name = "DIMS")]
    shape: Vec<NonZeroUsize>,
    /// The .npz file to write: float32 samples as input_0, and their classes, if they have any, as labels
    #[arg(short, long)]
    output: PathBuf,
    #[command(flatten)]
    data: DataArguments,
    #[command(flatten)]
    labels: LabelArguments,
}

const SAMPLES: &str = "input_0";

pub fn main(arguments: &Arguments, warn: Warn) -> Result<String> {
    let Arguments { input, shape, output, data, labels } = arguments;
    protect(output, [input].into_iter().chain(data.files()).chain(labels.files()))?;
    ensure!(
        output.extension().is_some_and(|end| end.eq_ignore_ascii_case("npz")),
        "the output must be an .npz file"
    );
    let shape = Vec::from_iter(shape.iter().map(|dim| dim.get()));
    let data = data.open_labelled(input, labels)?;
    protect(output, data.files())?;

    let mut hosted = identity(&shape).context("--shape")?;
    let model = hosted.model();
    let mut interpreter = hosted.interpreter()?;
    let samples = data.samples_for(interpreter.inputs())?;
    let labels = samples.labels()?;
    warn(&samples.warnings(model.as_bytes())?);
    warn(labels.note.as_slice());

    let mut arrays = samples.run(&mut interpreter, false, &mut Bar::default())?.into_arrays()?;
    (arrays[0].name, arrays[0].shape) = (SAMPLES.into(), [&[samples.len()], &shape[..]].concat());
    arrays.extend(labels.indices.map(|classes| Array {
        name: "labels".into(),
        dtype: TensorType::Int64,
        shape: vec![classes.len()],
        bytes: classes.iter().flat_map(|&class| (class as i64).to_le_bytes()).collect(),
    }));
    write_atomically(output, &to_npz(&arrays)?)?;
    let listed = arrays.iter().map(|array| (&array.name[..], array.dtype, &array.shape[..]));
    Ok(crate::run::summary(output, listed))
}

/// A model that gives back its input, which is a batch of one sample.
fn identity(shape: &[usize]) -> Result<Hosted> {
    let (mut graph, shape) = (Graph::default(), Shape::new([1].iter().chain(shape).copied())?);
    let sample = graph.add_input(SAMPLES, Value::new(TensorType::Float32, shape));
    graph.add_output("same", sample);
    Hosted::new(export(&graph.into())?, NonZeroUsize::MIN)
}
