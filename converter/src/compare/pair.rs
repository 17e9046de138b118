//! Two models that run on the same samples.

use std::time::{Duration, Instant};

use flatling_runtime::{Interpreter, Output, Port, TensorType};

use crate::data::{Sample, decode};
use crate::{Error, Result};

/// The reference and the other model.
pub(super) struct Pair<'a> {
    pub interpreters: [Interpreter<'a>; 2],
    /// For each input of the other model, its position in the reference.
    inputs: Vec<usize>,
    /// For each output of the reference, its position in the other model.
    pub outputs: Vec<usize>,
    /// Whether the last run took so long that a second thread is worth waking.
    is_slow: bool,
}

impl<'a> Pair<'a> {
    pub fn new(interpreters: [Interpreter<'a>; 2]) -> Result<Self> {
        let [reference, other] = &interpreters;
        let inputs = positions("inputs", other.inputs().collect(), reference.inputs().collect())?;
        let outputs = positions("outputs", reference.outputs().collect(), other.outputs().collect())?;
        Ok(Self { interpreters, inputs, outputs, is_slow: true })
    }

    /// Runs both on `sample`, and returns whether both came to their outputs.
    pub fn run(&mut self, sample: &Sample) -> Result<bool> {
        let [reference, other] = &mut self.interpreters;
        sample.feed(reference)?;
        let mut arrays = Vec::from_iter(self.inputs.iter().map(|&position| sample.arrays[position].clone()));
        // Integers mean what they mean to the reference, whatever the other model's input makes of their type.
        let theirs = Vec::from_iter(reference.inputs());
        for ((array, &position), own) in arrays.iter_mut().zip(&self.inputs).zip(other.inputs()) {
            let raw = theirs[position].quantization().filter(|_| array.dtype == theirs[position].dtype());
            if raw.is_some() || own.quantization().is_some() && array.dtype == own.dtype() {
                let reals = reals_of(array.dtype, &array.bytes, &theirs[position], raw.is_some())?;
                (array.dtype, array.bytes) = (TensorType::Float32, bytemuck::cast_slice(&reals).to_vec());
            }
        }
        Sample { label: sample.label.clone(), arrays, starts_recording: sample.starts_recording }
            .feed(other)?;
        let started = Instant::now();
        let (first, second) = match self.is_slow {
            true => rayon::join(|| reference.invoke(), || other.invoke()),
            false => (reference.invoke(), other.invoke()),
        };
        self.is_slow = started.elapsed() > Duration::from_micros(300);
        first.and(second).map_err(|error| Error::Data(format!("{}: {error}", sample.label)))?;
        Ok(!reference.ended_early() && !other.ended_early())
    }
}

/// For each of `ports`, its position among `others`: by name if all names match, or else its own.
fn positions(kind: &str, ports: Vec<Port>, others: Vec<Port>) -> Result<Vec<usize>> {
    let named = |port: &Port| {
        let mut alike = (0..others.len()).filter(|&position| others[position].name() == port.name());
        alike.next().filter(|_| alike.next().is_none())
    };
    let positions =
        ports.iter().map(named).collect::<Option<Vec<_>>>().unwrap_or_else(|| (0..ports.len()).collect());
    let dims = |port: &Port| Vec::from_iter(port.shape().iter().copied().filter(|&dim| dim != 1));
    if ports.len() == others.len()
        && ports.iter().zip(&positions).all(|(port, &at)| dims(port) == dims(&others[at]))
    {
        return Ok(positions);
    }
    let [these, those] = [ports, others].map(|ports| {
        Vec::from_iter(ports.iter().map(|port| format!("'{}' {}", port.name(), port.shape()))).join(", ")
    });
    Err(Error::Source(format!("the models have different {kind}: one has {these}, and the other {those}")))
}

/// The numbers that a tensor stands for.
pub(super) fn reals(tensor: &Output) -> Result<Vec<f32>> {
    let mut reals = vec![0.0; tensor.shape().elements()];
    match tensor.copy_real(&mut reals) {
        Ok(()) => Ok(reals),
        Err(_) => reals_of(tensor.dtype(), tensor.as_bytes(), tensor, true),
    }
}

/// The numbers in `bytes`, or those that they stand for in `port` if they `are_steps`.
fn reals_of(dtype: TensorType, bytes: &[u8], port: &Port, are_steps: bool) -> Result<Vec<f32>> {
    // A complex number counts as its two parts.
    let parts = if dtype == TensorType::Complex64 { TensorType::Float32 } else { dtype };
    let not_numbers = || Error::Source(format!("'{}' holds {dtype}, which cannot be compared", port.name()));
    let affine = port.quantization().filter(|_| are_steps);
    let (scale, zero) = affine.map_or((1.0, 0.0), |affine| (affine.scale.into(), affine.zero_point.into()));
    Ok(decode(parts, bytes)
        .ok_or_else(not_numbers)?
        .into_iter()
        .map(|value: f64| ((value - zero) * scale) as f32)
        .collect())
}
