//! One sample, and how its values get an input's type.

use flatling_runtime::{Element, Input, Interpreter, TensorType};

use super::Array;
use super::column::decode;
use crate::{Error, Result};

/// What one invocation takes.
#[derive(Clone, Debug)]
pub struct Sample {
    /// Where it comes from, for messages.
    pub label: String,
    /// One for each input of the model, in their order.
    pub arrays: Vec<Array>,
    /// Whether it is the first of one of several recordings, and so does not continue the sample before.
    pub starts_recording: bool,
}

impl Sample {
    /// Sets the interpreter's inputs, after resetting its state if a recording starts here.
    ///
    /// An array of an input's own type is copied. Any other holds real numbers, and is quantized if the input is.
    pub fn feed(&self, interpreter: &mut Interpreter) -> Result<()> {
        if self.starts_recording {
            interpreter.reset()?;
        }
        for (index, array) in self.arrays.iter().enumerate() {
            let input = interpreter.input(index)?;
            if array.shape.iter().product::<usize>() != input.shape().elements() {
                return Err(self.error(array, &format!("does not fit an input of shape {}", input.shape())));
            } else if array.dtype == input.dtype() {
                input.into_bytes().copy_from_slice(&array.bytes);
            } else {
                convert(array.dtype, &array.bytes, input).map_err(|reason| self.error(array, &reason))?;
            }
        }
        Ok(())
    }

    /// Fails if a value is NaN, or is infinite as a float32.
    pub fn require_finite(&self) -> Result<()> {
        for array in &self.arrays {
            let values = decode(array.dtype, &array.bytes).unwrap_or_default();
            if let Some(value) = values.iter().find(|&&value| !(value as f32).is_finite()) {
                return Err(self.error(array, &format!("holds {value:e}: remove or repair that sample")));
            }
        }
        Ok(())
    }

    fn error(&self, array: &Array, reason: &str) -> Error {
        Error::Data(format!("{}: '{}' {reason}", self.label, array.name))
    }
}

fn convert(dtype: TensorType, bytes: &[u8], input: Input) -> Result<(), String> {
    let values = decode(dtype, bytes).ok_or_else(|| format!("is {dtype}, which is not a real number"))?;
    match input.dtype() {
        TensorType::Float32 => set_real(&values, input),
        TensorType::Int8 | TensorType::Uint8 | TensorType::Int16 if input.quantization().is_some() => {
            if values.iter().any(|value| value.is_nan()) {
                Err("holds NaN".into())
            } else {
                set_real(&values, input)
            }
        }
        TensorType::Bool => set_whole(&values, input.into_bytes(), (0, 1)),
        TensorType::Int8 => set_integers::<i8>(&values, input),
        TensorType::Uint8 => set_integers::<u8>(&values, input),
        TensorType::Int16 => set_integers::<i16>(&values, input),
        TensorType::Int32 => set_integers::<i32>(&values, input),
        TensorType::Uint32 => set_integers::<u32>(&values, input),
        TensorType::Int64 => set_integers::<i64>(&values, input),
        other => Err(format!("is {dtype}, but the input is {other}: save it as that type")),
    }
}

fn set_real(values: &[f64], input: Input) -> Result<(), String> {
    input
        .set_real(&values.iter().map(|&value| value as f32).collect::<Vec<_>>())
        .map_err(|error| error.to_string())
}

fn set_integers<T: Element + TryFrom<i64>>(values: &[f64], input: Input) -> Result<(), String> {
    set_whole(values, input.into_slice().map_err(|error| error.to_string())?, (T::LOWEST, T::HIGHEST))
}

fn set_whole<T: Element + TryFrom<i64>>(
    values: &[f64],
    slots: &mut [T],
    (min, max): (T, T),
) -> Result<(), String> {
    /// From here on, a double no longer tells neighbouring integers apart.
    const EXACT_LIMIT: f64 = (1u64 << 53) as f64;
    for (slot, &value) in slots.iter_mut().zip(values) {
        let whole = T::try_from(value as i64).ok().filter(|whole| (min..=max).contains(whole));
        let whole = whole.filter(|_| value.fract() == 0.0 && value.abs() < EXACT_LIMIT);
        *slot = whole.ok_or_else(|| format!("holds {value}, which the integer input cannot"))?;
    }
    Ok(())
}
