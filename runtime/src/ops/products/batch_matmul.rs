//! BATCH_MATMUL.

use crate::ops::prelude::*;

/// An operand's batch dimensions, and its rows and columns once it is `transposed`.
fn matrices(shape: &Shape, transposed: bool) -> Result<(Shape, [usize; 2])> {
    let [batch @ .., rows, columns] = &**shape else {
        return Err(Cause::Invalid("an operand is not a matrix"));
    };
    Ok((Shape::new(batch.iter().copied())?, if transposed { [*columns, *rows] } else { [*rows, *columns] }))
}

pub fn shape(options: &BatchMatmulOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (left, [rows, depth]) = matrices(&inputs.input(0)?.shape, options.transpose_left)?;
    let (right, [right_depth, columns]) = matrices(&inputs.input(1)?.shape, options.transpose_right)?;
    require(depth == right_depth, "the matrices' inner dimensions differ")?;
    outputs(
        inputs.input(0)?.dtype,
        Shape::new(left.broadcast(&right)?.iter().copied().chain([rows, columns]))?,
    )
}
