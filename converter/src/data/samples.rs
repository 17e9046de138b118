//! Arrays matched to a model's inputs, and cut into samples.

use flatling_runtime::{Element, Input, Interpreter, Port, TensorType};

use super::{Array, Dataset};
use crate::{Error, Result};

/// How an array holds its samples.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stacking {
    /// It is one sample.
    Single,
    /// The samples take the place of the batch dimension of 1.
    AsBatch,
    /// A leading axis runs over whole samples.
    Leading,
}

/// A dataset that fits a model.
pub struct Samples<'a> {
    label: &'a str,
    /// In the order of the model's inputs.
    arrays: Vec<&'a Array>,
    len: usize,
    stacking: Stacking,
}

impl<'a> Samples<'a> {
    pub(super) fn new(data: &'a Dataset, inputs: &[Port]) -> Result<Self> {
        let fail = |reason: String| Error::Data(format!("{}: {reason}", data.label));
        let arrays = match_arrays(&data.arrays, inputs).map_err(fail)?;
        let counts =
            arrays.iter().zip(inputs).map(|(array, input)| count_samples(array, input).map_err(fail));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        let (len, stacking) = counts.first().copied().unwrap_or((1, Stacking::Single));
        if let Some((other, (count, _))) = arrays.iter().zip(&counts).find(|(_, (count, _))| *count != len) {
            return Err(fail(format!(
                "'{}' has {len} samples, but '{}' has {count}",
                arrays[0].name, other.name
            )));
        }
        if len == 0 {
            return Err(fail("there are no samples".into()));
        }
        Ok(Self { label: &data.label, arrays, len, stacking })
    }

    /// The number of samples, at least 1.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The shape of an output of every sample, stacked as the inputs are.
    pub fn stacked(&self, shape: &[usize]) -> Vec<usize> {
        match (self.stacking, shape) {
            (Stacking::Single, _) => shape.to_vec(),
            (Stacking::AsBatch, [1, rest @ ..]) | (_, rest) => [&[self.len], rest].concat(),
        }
    }

    /// Sets the interpreter's inputs to one sample.
    ///
    /// An array of an input's own type is copied. Any other holds real numbers, and is quantized if the input is.
    pub fn feed(&self, sample: usize, interpreter: &mut Interpreter) -> Result<()> {
        for (index, array) in self.arrays.iter().enumerate() {
            let size = array.bytes.len() / self.len;
            let (bytes, input) = (&array.bytes[sample * size..][..size], interpreter.input(index)?);
            if array.dtype == input.dtype() {
                input.into_bytes().copy_from_slice(bytes);
            } else {
                let fail = |reason| {
                    Error::Data(format!("{}: sample {sample} of '{}' {reason}", self.label, array.name))
                };
                convert(array.dtype, bytes, input).map_err(fail)?;
            }
        }
        Ok(())
    }
}

/// The arrays in the order of `inputs`: by name if all keys are names, or else by position.
fn match_arrays<'a>(arrays: &'a [Array], inputs: &[Port]) -> Result<Vec<&'a Array>, String> {
    let by_key = |key: &dyn Fn(usize) -> String| {
        (0..inputs.len())
            .map(|index| arrays.iter().find(|array| array.name == key(index)))
            .collect::<Option<Vec<_>>>()
    };
    let only = || (arrays.len() == 1 && inputs.len() == 1).then(|| vec![&arrays[0]]);
    let matched = by_key(&|index| inputs[index].name().into())
        .or_else(|| by_key(&|index| format!("input_{index}")))
        .or_else(|| by_key(&|index| format!("arr_{index}")).filter(|_| arrays.len() == inputs.len()))
        .or_else(only);
    matched.ok_or_else(|| {
        let keys: Vec<_> = arrays.iter().map(|array| &array.name).collect();
        let names: Vec<_> = inputs.iter().map(Port::name).collect();
        format!("it has the arrays {keys:?}, but the model's inputs are {names:?}: use those names, or input_0, input_1 and so on")
    })
}

fn count_samples(array: &Array, input: &Port) -> Result<(usize, Stacking), String> {
    let shape = input.shape();
    // Dimensions of 1 do not change the layout, and people leave out a batch or a single channel.
    let fits =
        |dims: &[usize]| dims.iter().filter(|&&dim| dim != 1).eq(shape.iter().filter(|&&dim| dim != 1));
    match array.shape.split_first() {
        Some((&count, rest)) if rest.len() >= shape.len() && fits(rest) => Ok((count, Stacking::Leading)),
        _ if fits(&array.shape) => Ok((1, Stacking::Single)),
        Some((&count, rest)) if fits(rest) => Ok((count, Stacking::AsBatch)),
        _ => {
            let sample: String = shape
                .iter()
                .skip(usize::from(shape.first() == Some(&1)))
                .map(|dim| format!(", {dim}"))
                .collect();
            let (key, found, name) = (&array.name, &array.shape, input.name());
            Err(format!(
                "'{key}' has shape {found:?}, but the input '{name}' has shape {shape}: save N samples as [N{sample}]"
            ))
        }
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

fn decode(dtype: TensorType, bytes: &[u8]) -> Option<Vec<f64>> {
    fn each<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f64) -> Option<Vec<f64>> {
        Some(bytes.as_chunks().0.iter().copied().map(value).collect())
    }
    match dtype {
        TensorType::Float16 => each(bytes, |bytes| half::f16::from_le_bytes(bytes).into()),
        TensorType::Float32 => each(bytes, |bytes| f32::from_le_bytes(bytes).into()),
        TensorType::Float64 => each(bytes, f64::from_le_bytes),
        TensorType::Int8 => each(bytes, |bytes| i8::from_le_bytes(bytes).into()),
        TensorType::Int16 => each(bytes, |bytes| i16::from_le_bytes(bytes).into()),
        TensorType::Int32 => each(bytes, |bytes| i32::from_le_bytes(bytes).into()),
        TensorType::Int64 => each(bytes, |bytes| i64::from_le_bytes(bytes) as f64),
        TensorType::Uint8 | TensorType::Bool => each(bytes, |[byte]| byte.into()),
        TensorType::Uint16 => each(bytes, |bytes| u16::from_le_bytes(bytes).into()),
        TensorType::Uint32 => each(bytes, |bytes| u32::from_le_bytes(bytes).into()),
        TensorType::Uint64 => each(bytes, |bytes| u64::from_le_bytes(bytes) as f64),
        _ => None,
    }
}
