//! Signs that samples are not scaled as the model's training data was.

use super::column::decode;
use super::part::Slot;
use super::{Array, Sample};
use crate::{Result, plan_for_host};

/// Why pixels from 0 to 255 cannot be meant for an input that holds `least` to `most`, and what to do.
pub(super) fn pixels_for((least, most): (f32, f32)) -> Option<String> {
    let option = match (least, most) {
        (-32.0.., 64.0..) => return None,
        (-0.1.., ..1.5) => "--pixels 0..1",
        (-1.2.., ..1.2) => "--pixels -1..1",
        (-2.5.., ..3.0) => "--pixels imagenet",
        (..-32.0, _) => "--mean 128",
        _ => "--mean and --scale",
    };
    Some(format!(
        "the input holds {least:.2} to {most:.2}: scale them as in training, probably with {option}"
    ))
}

/// What speaks against the scale of `samples`.
pub(super) fn about(model: &[u8], samples: &[Sample]) -> Result<Option<String>> {
    let plan = plan_for_host(model)?;
    let mut arena = plan.arena();
    let interpreter = flatling_runtime::Interpreter::new(plan.program(), &mut arena)?;
    let mut inputs = interpreter.inputs().map(Slot::new).enumerate();
    Ok(inputs.find_map(|(index, input)| misfit(&input, samples.iter().map(|sample| &sample.arrays[index]))))
}

/// Compares real numbers with the range of the quantized input that they are for.
fn misfit<'a>(input: &Slot, arrays: impl Iterator<Item = &'a Array>) -> Option<String> {
    let (least, most) = input.range().map(|(least, most)| (f64::from(least), f64::from(most)))?;
    let (span, mut clipped, mut count) = (most - least, 0, 0);
    let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
    for array in arrays.filter(|array| array.dtype != input.dtype) {
        for value in decode(array.dtype, &array.bytes)? {
            (low, high, count) = (low.min(value), high.max(value), count + 1);
            clipped += usize::from(value < least - span / 10.0 || value > most + span / 10.0);
        }
    }
    let problem = match () {
        () if clipped * 10 > count => format!("{}% of them are clipped", clipped * 100 / count),
        () if low < high && high - low < span / 50.0 => "they use almost none of that".into(),
        () => return None,
    };
    Some(format!(
        "values run from {low:.3} to {high:.3}, but the input '{}' holds {least:.3} to {most:.3}, so {problem}: scale them as in training, with --mean and --scale",
        input.name
    ))
}
