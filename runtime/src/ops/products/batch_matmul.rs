//! BATCH_MATMUL. The right operand plays the weights, and both are first laid out with the depth innermost.

use super::layers::{Format, Hints};
use super::rows::Pairing;
use crate::backend::Backend;
use crate::ops::copy;
use crate::ops::linear::Layer;
use crate::ops::prelude::*;
use crate::ops::strided::Strided;
use crate::ops::walk::{Walk, broadcast_stride};

/// An operand's batch dimensions, and its rows and columns once it is `transposed`.
pub fn matrices(shape: &Shape, transposed: bool) -> Result<(Shape, [usize; 2])> {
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

/// The value of `tensor`, with each of its matrices transposed if `swaps`.
fn oriented(tensor: &TensorInfo, swaps: bool, plan: &mut PlanBuilder) -> Result<Value> {
    let (batch, [rows, columns]) = matrices(&tensor.shape, false)?;
    if !swaps || rows == 1 || columns == 1 {
        return plan.value(tensor);
    }
    let mut walk = Walk::default();
    for (len, stride) in [(batch.elements(), rows * columns), (columns, 1), (rows, columns)] {
        walk.push(len, stride.cast_signed())?;
    }
    if let Some(data) = tensor.data.filter(|_| plan.tables_are_cheap()) {
        let size = tensor.element_bytes()?;
        return plan.table_value(data.len(), |table: &mut [u8]| {
            Strided::new(data, size, walk.axes(), 0).copy(Backend::native(), 0..walk.elements(), table);
            Ok(())
        });
    }
    let (value, swapped) = (plan.value(tensor)?, plan.temporary(tensor.bytes()?)?);
    copy::gather(value, 0, &walk, swapped, plan)?;
    Ok(swapped)
}

pub fn layer<'a>(options: &BatchMatmulOptions, node: &'a Node) -> Result<Layer<'a>> {
    node.require_operands(2, 1)?;
    let channel_axis = node.input(1)?.shape.len() - 1 - usize::from(options.transpose_right);
    let layer = Layer::new(node, Activation::None, channel_axis)?;
    refuse(layer.input.elements() == 0 || layer.weights.elements() == 0, "an empty operand")?;
    Ok(layer)
}

/// Which axis of the right operand's matrices is summed over.
#[derive(PartialEq)]
pub enum Depth {
    #[cfg(hosted)]
    Outer,
    Inner,
}

pub fn pair<F: Format>(
    options: &BatchMatmulOptions,
    layer: &Layer,
    right_depth: Depth,
    plan: &mut PlanBuilder,
) -> Result<Pairing> {
    let (left, right) = (&layer.input, &layer.weights);
    let (_, [rows, depth]) = matrices(&left.shape, options.transpose_left)?;
    let (rank, mut walk) = (left.shape.len().max(right.shape.len()), Walk::default());
    for axis in 0..rank - 2 {
        let shapes = [&left.shape, &right.shape];
        let len = left.shape.aligned(rank, axis).max(right.shape.aligned(rank, axis));
        walk.push_both(len, shapes.map(|shape| broadcast_stride(shape, rank, axis)))?;
    }
    walk.push(rows, depth.cast_signed())?;

    let hints =
        Hints { bias_type: TensorType::Int64, sample: depth, is_asymmetric: options.asymmetric_inputs };
    let input = F::input(oriented(left, options.transpose_left, plan)?, hints, plan)?;
    let right = oriented(right, options.transpose_right != (right_depth == Depth::Inner), plan)?;
    Ok(Pairing { walk, depth, operands: [input, right] })
}

pub fn lower<F: Format>(options: &BatchMatmulOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let layer = layer(options, node)?;
    only_if(layer.input.dtype != TensorType::Int8 || !layer.has_offset_weights())?;
    pair::<F>(options, &layer, Depth::Inner, plan)?.lower::<F::Number>(&layer, plan)
}

/// For an int8 right operand that has a zero point.
pub fn lower_offset(options: &BatchMatmulOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let layer = layer(options, node)?;
    only_if(layer.has_offset_weights())?;
    pair::<i8>(options, &layer, Depth::Inner, plan)?.lower_offset(layer, plan)
}
