//! Measures the range of every float tensor, by running the float model on the calibration data.

use flatling_runtime::{Config, Interpreter, Plan, Preserve};

use crate::data::Dataset;
use crate::export::export_with_indices;
use crate::graph::{Model, TensorType};
use crate::{Error, Progress, Result, host_config};

/// The least and the greatest value seen. It always includes zero, which padding needs to be exact.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Range {
    pub min: f32,
    pub max: f32,
}

impl Range {
    /// The range of `values`, unless one of them is NaN or infinite.
    pub fn of(values: &[f32]) -> Option<Self> {
        // Separate lanes, and comparisons in place of `f32::min`, let this vectorize.
        const LANES: usize = 16;
        let (mut mins, mut maxes, mut zeros) = ([0f32; LANES], [0f32; LANES], [0f32; LANES]);
        let mut take = |chunk: &[f32]| {
            for (lane, &value) in chunk.iter().enumerate() {
                mins[lane] = if value < mins[lane] { value } else { mins[lane] };
                maxes[lane] = if value > maxes[lane] { value } else { maxes[lane] };
                zeros[lane] += value * 0.0;
            }
        };
        let (chunks, rest) = values.as_chunks::<LANES>();
        chunks.iter().for_each(|chunk| take(chunk));
        take(rest);
        let range =
            Self { min: mins.into_iter().fold(0.0, f32::min), max: maxes.into_iter().fold(0.0, f32::max) };
        (zeros == [0.0; LANES]).then_some(range)
    }

    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }
}

/// The range of each value of the main graph.
pub(super) fn measure(model: &Model, data: &Dataset, progress: &mut dyn Progress) -> Result<Vec<Range>> {
    let graph = &model.graphs[0];
    let (bytes, indices) = export_with_indices(model)?;
    let plan = Plan::new(&bytes, Config { preserve: Preserve::Everything, ..host_config() });
    let plan = plan.map_err(|error| Error::from(error).named_by(model))?;
    let mut arena = plan.arena();
    let mut interpreter = Interpreter::new(plan.program(), &mut arena)?;
    let samples = data.samples_for(interpreter.inputs())?;

    let mut ranges = vec![Range::default(); graph.value_ids().len()];
    let mut measured = Vec::new();
    for id in
        graph.value_ids().filter(|id| graph[*id].dtype == TensorType::Float32 && indices[0].contains_key(id))
    {
        let not_finite = || Error::Source(format!("the constant '{}' holds NaN or infinity", graph[id].name));
        match graph[id].elements() {
            Some(values) => ranges[id.index()] = Range::of(values).ok_or_else(not_finite)?,
            None => measured.push((indices[0][&id] as usize, id)),
        }
    }
    // In the order that they run, so that an error names the first tensor to go wrong.
    measured.sort_unstable();
    for sample in 0..samples.len() {
        samples.feed(sample, &mut interpreter)?;
        interpreter.invoke()?;
        for &(index, id) in &measured {
            let not_finite = || {
                Error::Data(format!("calibration sample {sample} makes '{}' NaN or infinite", graph[id].name))
            };
            let range = Range::of(interpreter.tensor(index)?.as_slice()?).ok_or_else(not_finite)?;
            ranges[id.index()] = ranges[id.index()].union(range);
        }
        progress.report("calibrating", sample + 1, samples.len());
    }
    Ok(ranges)
}
