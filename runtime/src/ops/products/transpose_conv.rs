//! TRANSPOSE_CONV. Its inputs are the output's shape, the weights in OHWI order, the data and a bias.

use crate::ops::prelude::*;

pub fn shape(_: &TransposeConvOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (weights, input) = (inputs.input(1)?.shape, inputs.input(2)?);
    let shape =
        inputs.input(0)?.integers().and_then(Shape::from_signed).or_else(|_| inputs.declared_output(0))?;
    let ([batch, _, _, channels], [filters, _, _, depth]) = (input.shape.dims()?, weights.dims()?);
    let [output_batch, _, _, output_channels] = shape.dims()?;
    require(depth == channels, "the weights do not match the input's channels")?;
    require(
        [output_batch, output_channels] == [batch, filters],
        "the output's shape does not match the operands",
    )?;
    outputs(input.dtype, shape)
}
