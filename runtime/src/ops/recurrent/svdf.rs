//! SVDF.

use crate::ops::prelude::*;

pub fn shape(options: &SvdfOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (input, [filters, _]) = (inputs.input(0)?, inputs.input(1)?.shape.dims()?);
    let ([batch, _], rank) = (input.shape.dims()?, options.rank as usize);
    require(options.rank > 0 && filters.is_multiple_of(rank), "the rank does not divide the filters")?;
    outputs(input.dtype, Shape::new([batch, filters / rank])?)
}
