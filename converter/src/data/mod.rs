//! Arrays of samples, for calibration and for running a model.

mod numpy;
mod samples;

use std::path::Path;

use flatling_runtime::{Interpreter, Port, TensorType, element_bits};
pub use numpy::to_npz;
pub use samples::Samples;

use crate::{Error, Result, read_file};

/// A named n-dimensional array in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// Its key in an `.npz` file.
    pub name: String,
    /// The type of its elements.
    pub dtype: TensorType,
    /// Its dimensions.
    pub shape: Vec<usize>,
    /// Its little-endian elements.
    pub bytes: Vec<u8>,
}

impl Array {
    /// Appends the last of its samples again, or zeros if it has none yet.
    fn repeat_last_sample(&mut self, samples: usize) {
        let bits = element_bits(self.dtype).unwrap_or(0);
        let size = self.shape.iter().product::<usize>() / samples * bits / 8;
        match self.bytes.len().checked_sub(size) {
            Some(start) => self.bytes.extend_from_within(start..),
            None => self.bytes.resize(size, 0),
        }
    }
}

/// Samples for each input of a model.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// What to call it in messages.
    pub label: String,
    /// One array for each input, named after it or `input_0`, `input_1` and so on.
    pub arrays: Vec<Array>,
}

impl Dataset {
    /// Reads an `.npy` or `.npz` file.
    pub fn open(path: &Path) -> Result<Self> {
        let label = path.display().to_string();
        let arrays =
            numpy::read(&read_file(path)?).map_err(|reason| Error::Data(format!("{label}: {reason}")))?;
        Ok(Self { label, arrays })
    }

    /// Matches the arrays to a model's inputs.
    pub fn samples_for<'p>(&self, inputs: impl Iterator<Item = Port<'p>>) -> Result<Samples<'_>> {
        Samples::new(self, &inputs.collect::<Vec<_>>())
    }

    /// Runs the samples in order, and returns each output of all of them. Unless `raw`, those are dequantized.
    pub fn run(&self, interpreter: &mut Interpreter, raw: bool) -> Result<Vec<Array>> {
        let samples = self.samples_for(interpreter.inputs())?;
        let dequantizes =
            |port: &Port| !raw && port.quantization().is_some() && port.dtype() != TensorType::Int32;
        let empty = |port: Port| Array {
            name: port.name().into(),
            dtype: if dequantizes(&port) { TensorType::Float32 } else { port.dtype() },
            shape: samples.stacked(&port.shape()),
            bytes: Vec::new(),
        };
        let mut results: Vec<_> = interpreter.outputs().map(empty).collect();
        for sample in 0..samples.len() {
            samples.feed(sample, interpreter)?;
            interpreter.invoke()?;
            for (index, result) in results.iter_mut().enumerate() {
                // A streaming model may stop before its outputs, which then stay as they were.
                if interpreter.ended_early() {
                    result.repeat_last_sample(samples.len());
                    continue;
                }
                let output = interpreter.output(index)?;
                if dequantizes(&output) {
                    let mut reals = vec![0.0; output.shape().elements()];
                    output.copy_real(&mut reals)?;
                    result.bytes.extend_from_slice(zerocopy::IntoBytes::as_bytes(&reals[..]));
                } else {
                    result.bytes.extend_from_slice(output.as_bytes());
                }
            }
        }
        Ok(results)
    }
}
