//! The float model, and the samples that its quantized forms are tried on.

use std::borrow::Cow;
use std::collections::HashMap;

use flatling_runtime::Interpreter;
use rayon::prelude::*;

use super::{Quantization, Scheme};
use crate::compare::{self, Comparison, Depth};
use crate::data::{Array, Data, Dataset, Sample, Samples};
use crate::export::export;
use crate::graph::{Model, TensorType};
use crate::{Progress, Result, plan_for_host};

/// How many samples stay decoded between the passes over them, and how many bytes those may take.
const MOST_KEPT: usize = 100;
const MOST_KEPT_BYTES: usize = 64 << 20;

/// A float model with its samples.
pub(crate) struct Calibration {
    /// The file of the model as it was before quantization.
    reference: Vec<u8>,
    samples: Samples,
    kept: HashMap<usize, Sample>,
    /// Whether the samples are made up.
    is_noise: bool,
}

impl Calibration {
    /// On how many samples the error of a result is measured.
    pub(super) const MOST_COMPARED: usize = 256;

    /// The samples that `quantization` gives. Without any, a scheme that needs none is tried on noise if it can be.
    pub fn of(model: &Model, quantization: &Quantization) -> Result<Option<Self>> {
        match (&quantization.calibration, quantization.scheme) {
            (Some(data), _) => Self::new(model, data).map(Some),
            (None, Scheme::Dynamic | Scheme::Float16) => Ok(Self::with_noise(model).ok()),
            (None, Scheme::Int8 | Scheme::Int16x8) => Ok(None),
        }
    }

    fn new(model: &Model, data: &Data) -> Result<Self> {
        let reference = export(model)?;
        let samples = compare::samples_for(&reference, data).map_err(|error| error.named_by(model))?;
        let mut this = Self { reference, samples, kept: HashMap::new(), is_noise: false };
        let bytes: usize = this.read(0)?.arrays.iter().map(|array| array.bytes.len()).sum();
        let indices = this.samples.spread(MOST_KEPT.min(MOST_KEPT_BYTES / bytes.max(1)));
        // Collected before they are checked, so that the error is always that of the first bad sample.
        let kept: Vec<_> = indices.into_par_iter().map(|at| Ok((at, this.read(at)?.into_owned()))).collect();
        this.kept = kept.into_iter().collect::<Result<_>>()?;
        Ok(this)
    }

    /// With numbers between 0 and 1 for samples, and ones where an input holds integers: zeros would mask all.
    fn with_noise(model: &Model) -> Result<Self> {
        const SAMPLES: usize = 8;
        let mut state = 1u32;
        let mut random = || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            state as f32 / u32::MAX as f32
        };
        let mut arrays = Vec::new();
        let main = &model.graphs[0];
        for port in main.inputs() {
            let (value, name) = (&main[port.value], port.name.clone());
            let bytes = match value.dtype {
                TensorType::Float32 => {
                    (0..SAMPLES * value.shape.elements()).flat_map(|_| random().to_le_bytes()).collect()
                }
                _ => {
                    let width = value.info(0).element_bytes()?;
                    (0..SAMPLES * value.info(0).bytes()?).map(|at| u8::from(at % width == 0)).collect()
                }
            };
            arrays.push(Array {
                name,
                dtype: value.dtype,
                shape: [&[SAMPLES], &value.shape[..]].concat(),
                bytes,
            });
        }
        Ok(Self {
            is_noise: true,
            ..Self::new(model, &Dataset { label: "random inputs".into(), arrays }.into())?
        })
    }

    pub(super) fn len(&self) -> usize {
        self.samples.len()
    }

    pub(super) fn read(&self, index: usize) -> Result<Cow<'_, Sample>> {
        if let Some(sample) = self.kept.get(&index) {
            return Ok(Cow::Borrowed(sample));
        }
        let sample = self.samples.read(index)?;
        sample.require_finite().map(|()| Cow::Owned(sample))
    }

    /// For at most `count` samples from all over the data, the bytes of each of the float model's inputs.
    pub(super) fn inputs(&self, count: usize) -> Result<Vec<Vec<Vec<u8>>>> {
        let plan = plan_for_host(&self.reference)?;
        let mut arena = plan.arena();
        let mut interpreter = Interpreter::new(plan.program(), &mut arena)?;
        let of_sample = |index| {
            self.read(index)?.feed(&mut interpreter)?;
            (0..interpreter.inputs().len())
                .map(|at| Ok(interpreter.input(at)?.into_bytes().to_vec()))
                .collect()
        };
        self.samples.spread(count).into_iter().map(of_sample).collect()
    }

    /// How far the finished `file` is from the float model, and what looks wrong with the data.
    pub fn judge(
        &self,
        file: &[u8],
        depth: Depth,
        progress: &mut dyn Progress,
    ) -> Result<(Option<Comparison>, Vec<String>)> {
        let comparison = self.compare(file, Self::MOST_COMPARED, depth, progress);
        // A model is free to refuse noise, as one that computes indices from its input may.
        Ok(if self.is_noise {
            (comparison.ok(), Vec::new())
        } else {
            (Some(comparison?), self.samples.warnings(&self.reference)?)
        })
    }

    /// How far `file` is from the float model, on at most `count` samples.
    pub(super) fn compare(
        &self,
        file: &[u8],
        count: usize,
        depth: Depth,
        progress: &mut dyn Progress,
    ) -> Result<Comparison> {
        let samples = self.samples.spread(count).into_iter().map(|index| self.read(index));
        compare::on_samples([&self.reference, file], samples, None, depth, progress)
    }
}
