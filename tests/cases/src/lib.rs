//! Checks models against recorded results, on a host or on a device.
//!
//! A `.cases` file is a sequence of cases. A case is four chunks: its name, a `.tflite` file, the bytes of
//! every input of every sample, and the bytes of every output of every sample. A chunk is its length as a
//! little-endian `u32`, then its bytes, then zeros up to a multiple of four.
#![no_std]

#[cfg(feature = "std")]
mod hosted;

use flatling_runtime::{Error, Interpreter, TensorType};

/// A model with its inputs and the outputs that it must give.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    /// What to call it.
    pub name: &'a str,
    /// The `.tflite` file.
    pub model: &'a [u8],
    /// Every input of every sample.
    pub inputs: &'a [u8],
    /// Every output of every sample.
    pub outputs: &'a [u8],
}

/// Why a case failed.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The model did not load or run.
    #[error(transparent)]
    Runtime(#[from] Error),
    /// An output is wrong.
    #[error("output {output} of sample {sample} differs")]
    Differs {
        /// The sample's position.
        sample: usize,
        /// The output's position.
        output: usize,
    },
}

/// The cases in the bytes of a `.cases` file.
///
/// # Panics
/// If the file is damaged.
pub fn parse(mut bytes: &[u8]) -> impl Iterator<Item = Case<'_>> {
    core::iter::from_fn(move || Case::take(&mut bytes))
}

/// Removes the first chunk from `bytes`, if there is one.
pub fn take_chunk<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, rest) = bytes.split_first_chunk()?;
    let len = u32::from_le_bytes(*len) as usize;
    *bytes = &rest[len.next_multiple_of(4)..];
    Some(&rest[..len])
}

/// Appends `chunk` to `file`.
pub fn put_chunk(file: &mut impl Extend<u8>, chunk: &[u8]) {
    let padding = &[0; 3][..chunk.len().wrapping_neg() % 4];
    file.extend([&(chunk.len() as u32).to_le_bytes(), chunk, padding].into_iter().flatten().copied());
}

impl<'a> Case<'a> {
    /// Removes the first case from `bytes`, if there is one.
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let name = str::from_utf8(take_chunk(bytes)?).unwrap();
        let [model, inputs, outputs] = [(); 3].map(|()| take_chunk(bytes).unwrap());
        Some(Self { name, model, inputs, outputs })
    }

    /// Appends this case to `file`.
    pub fn put(&self, file: &mut impl Extend<u8>) {
        for chunk in [self.name.as_bytes(), self.model, self.inputs, self.outputs] {
            put_chunk(file, chunk);
        }
    }

    /// Runs the samples in order. Integers must match bit for bit, and floats to 80 dB.
    pub fn check(&self, interpreter: &mut Interpreter) -> Result<(), Failure> {
        let (mut inputs, mut outputs) = (self.inputs, self.outputs);
        for sample in 0.. {
            for index in 0..interpreter.inputs().len() {
                let input = interpreter.input(index)?.into_bytes();
                input.copy_from_slice(inputs.split_off(..input.len()).unwrap());
            }
            interpreter.invoke()?;
            for index in 0..interpreter.outputs().len() {
                let output = interpreter.output(index)?;
                let (found, expected) = (output.as_bytes(), outputs.split_off(..output.as_bytes().len()));
                let is_float = matches!(output.dtype(), TensorType::Float32 | TensorType::Complex64);
                if !expected
                    .is_some_and(|expected| found == expected || is_float && is_close(expected, found))
                {
                    return Err(Failure::Differs { sample, output: index });
                }
            }
            if inputs.is_empty() && outputs.is_empty() {
                break;
            }
        }
        Ok(())
    }
}

fn is_close(expected: &[u8], found: &[u8]) -> bool {
    fn floats(bytes: &[u8]) -> impl Iterator<Item = f64> {
        bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into())
    }
    let (mut signal, mut error) = (0.0, 0.0);
    for (expected, found) in floats(expected).zip(floats(found)) {
        if expected.is_finite() {
            signal += expected * expected;
            error += (expected - found) * (expected - found);
        } else if expected != found && !(expected.is_nan() && found.is_nan()) {
            return false;
        }
    }
    // A sum that nearly cancels has no relative accuracy, so very small errors pass as well.
    error <= signal * 1e-8 + 1e-11
}
