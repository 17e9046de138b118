//! How far one model's results are from another's, at the outputs and at each layer.

mod deviation;
mod layers;
mod outputs;
mod pair;

use std::borrow::Cow;
use std::path::Path;

pub use deviation::Deviation;
use flatling_runtime::{Config, Interpreter, Plan, Preserve};
use layers::Layers;
pub(crate) use layers::peak;
use outputs::Outputs;
use pair::Pair;
use serde::Serialize;

use crate::data::{Data, Sample, Samples};
use crate::{Error, Options, Progress, Result, convert, host_config, plan_for_host, read_file};

/// The differences between a reference and another model, on the same samples.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// How many samples both ran on.
    pub samples: usize,
    /// In the order of the reference's outputs.
    pub outputs: Vec<OutputError>,
    /// The operators of the other model that have a counterpart in the reference, the worst first.
    pub layers: Vec<LayerError>,
    /// What looks wrong with the data or the labels.
    pub warnings: Vec<String>,
}

/// The difference at one output.
#[derive(Clone, Debug, Serialize)]
pub struct OutputError {
    /// Its name in the reference.
    pub name: String,
    /// How far its values are apart.
    pub deviation: Deviation,
    /// For a classifier, the share of decisions on which both models pick the same class.
    pub agreement: Option<f64>,
    /// Given labels, the share of samples that the reference and the other model get right.
    pub accuracy: Option<[f64; 2]>,
}

/// The difference at the result of one operator, which includes what the operators before it caused.
#[derive(Clone, Debug, Serialize)]
pub struct LayerError {
    /// The name of its result.
    pub name: String,
    /// Its kind.
    pub operator: String,
    /// Its position in the other model's main subgraph.
    pub index: usize,
    /// How far its values are apart.
    pub deviation: Deviation,
    /// By how many dB it is worse than the worst of its operands, if those were compared and differ.
    pub loss_db: Option<f64>,
}

/// How much to compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Only the outputs.
    Outputs,
    /// Each layer as well, which keeps all tensors of both models in memory.
    Layers,
}

/// The `.tflite` file at `path` as it is, or else what any other source converts to.
pub fn load(path: &Path, options: &Options) -> Result<Vec<u8>> {
    if path.is_file() {
        let bytes = read_file(path)?;
        if flatling_schema::view::Model::read(&bytes).is_ok() {
            return Ok(bytes);
        }
    }
    Ok(convert(path, options, &mut ())?.bytes)
}

/// Runs two `.tflite` files on all samples of `data`, in order. If the data has labels, both are scored.
pub fn compare(
    reference: &[u8],
    other: &[u8],
    data: &Data,
    depth: Depth,
    progress: &mut dyn Progress,
) -> Result<Comparison> {
    let samples = samples_for(reference, data)?;
    let labels = samples.labels()?;
    let read =
        |index| samples.read(index).and_then(|sample| sample.require_finite().map(|()| Cow::Owned(sample)));
    let classes = labels.indices.as_deref();
    let mut comparison =
        on_samples([reference, other], (0..samples.len()).map(read), classes, depth, progress)?;
    comparison.warnings.extend(samples.warnings(reference)?.into_iter().chain(labels.note));
    Ok(comparison)
}

/// `data` cut into samples for the inputs of `file`.
pub(crate) fn samples_for(file: &[u8], data: &Data) -> Result<Samples> {
    let plan = plan_for_host(file)?;
    data.samples_for(Interpreter::new(plan.program(), &mut plan.arena())?.inputs())
}

/// Compares the second of `files` with the first, which the samples are for.
pub(crate) fn on_samples<'s>(
    files: [&[u8]; 2],
    samples: impl ExactSizeIterator<Item = Result<Cow<'s, Sample>>>,
    labels: Option<&[usize]>,
    depth: Depth,
    progress: &mut dyn Progress,
) -> Result<Comparison> {
    let preserve = if depth == Depth::Layers { Preserve::Everything } else { Preserve::Outputs };
    let [first, second] = files.map(|file| Plan::new(file, Config { preserve, ..host_config() }));
    let (first, second) = (first?, second?);
    let (mut first_arena, mut second_arena) = (first.arena(), second.arena());
    let mut pair = Pair::new([
        Interpreter::new(first.program(), &mut first_arena)?,
        Interpreter::new(second.program(), &mut second_arena)?,
    ])?;
    let mut outputs = Outputs::new(&pair, files[0], labels)?;
    let (mut layers, mut count, total) = (None, 0, samples.len());
    for (index, sample) in samples.enumerate() {
        // A streaming model has no results until it has had enough samples.
        if pair.run(&*sample?)? {
            count += 1;
            outputs.add(&pair, labels.map(|labels| labels[index]))?;
            if depth == Depth::Layers && layers.is_none() {
                layers = Some(Layers::new(&pair, files)?);
            }
            layers.iter_mut().try_for_each(|layers| layers.add(&pair))?;
        }
        progress.report("comparing", index + 1, total);
    }
    if count == 0 {
        return Err(Error::Data("the models wait for more samples than there are: give more".into()));
    }
    let (outputs, warnings) = outputs.finish();
    Ok(Comparison {
        samples: count,
        outputs,
        layers: layers.map(Layers::finish).unwrap_or_default(),
        warnings,
    })
}
