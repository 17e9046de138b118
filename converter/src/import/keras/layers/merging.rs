//! Layers that combine several tensors.

use crate::Result;
use crate::graph::{Binary, Graph, NORM_EPSILON, ValueId};
use crate::import::common::chain;
use crate::import::keras::call::Call;
use crate::import::keras::operations;

/// Combines the inputs in turn. Unlike NumPy, Keras lines up their first axes, which are batches.
pub fn fold(call: &mut Call, combine: Binary) -> Result<ValueId> {
    let mut inputs = call.inputs()?;
    call.promote(&mut inputs)?;
    let rank = inputs.iter().map(|&input| call.shape(input).len()).max().unwrap_or(0);
    for input in &mut inputs {
        while (1..rank).contains(&call.shape(*input).len()) {
            *input = call.graph.expand_dims(*input, 1)?;
        }
    }
    chain(call.graph, &inputs, combine)
}

pub fn average(call: &mut Call) -> Result<ValueId> {
    let (count, sum) = (call.inputs()?.len(), fold(call, Graph::plus)?);
    let sum = call.float(sum)?;
    call.graph.scale_shift(sum, 1.0 / count as f32, 0.0)
}

pub fn dot(call: &mut Call) -> Result<ValueId> {
    let (inputs, named) = (call.inputs()?, call.list::<i64>("axes")?.unwrap_or_default());
    let (&[left, right], Some(&first), Some(&last)) = (&inputs[..], named.first(), named.last()) else {
        return Err(call.damaged("takes two inputs and their axes"));
    };
    let mut prepare = |input, axis| {
        let (input, axis) = (call.float(input)?, call.axis_among(call.shape(input).len(), axis)?);
        let is_unit = call.flag("normalize", false)?;
        Ok::<_, crate::Error>((
            if is_unit { call.graph.l2_normalize(input, &[axis], NORM_EPSILON)? } else { input },
            axis,
        ))
    };
    let ((left, left_axis), (right, right_axis)) = (prepare(left, first)?, prepare(right, last)?);
    let product = operations::contract(call, [left, right], [&[left_axis], &[right_axis]], 1)?;
    if call.shape(product).len() == 1 { call.graph.expand_dims(product, 1) } else { Ok(product) }
}
