//! UNIDIRECTIONAL_SEQUENCE_LSTM.

use crate::ops::prelude::*;

/// The position of the output gate's recurrent weights, which every variant has.
const RECURRENT_OUTPUT_WEIGHTS: usize = 8;

pub fn shape(_: &SequenceLstmOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (input, [_, units]) = (inputs.input(0)?, inputs.input(RECURRENT_OUTPUT_WEIGHTS)?.shape.dims()?);
    let [outer, inner, _] = input.shape.dims()?;
    outputs(input.dtype, Shape::new([outer, inner, units])?)
}
