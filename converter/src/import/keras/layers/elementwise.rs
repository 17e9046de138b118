//! Layers that map each element by itself.

use crate::Result;
use crate::graph::{Function, ValueId};
use crate::import::keras::call::Call;

pub fn relu(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let (slope, threshold) = (call.or("negative_slope", 0.0)?, call.or("threshold", 0.0)?);
    let max = call.or("max_value", f32::INFINITY)?;
    if threshold == 0.0 {
        let leaked =
            if slope == 0.0 { input } else { call.graph.activate(input, Function::LeakyRelu(slope))? };
        return call.graph.clip(leaked, if slope == 0.0 { 0.0 } else { f32::NEG_INFINITY }, max);
    }
    let above = call.graph.activate(input, Function::Threshold { threshold, value: 0.0 })?;
    let above = if max.is_finite() { call.graph.clip(above, 0.0, max)? } else { above };
    if slope == 0.0 {
        return Ok(above);
    }
    let below = call.graph.clip(input, f32::NEG_INFINITY, threshold)?;
    let below = call.graph.scale_shift(below, slope, -slope * threshold)?;
    call.graph.plus(above, below)
}

pub fn thresholded_relu(call: &mut Call, input: ValueId) -> Result<ValueId> {
    call.graph.activate(input, Function::Threshold { threshold: call.get("theta")?, value: 0.0 })
}

pub fn prelu(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let shared: Vec<i64> = call.list("shared_axes")?.unwrap_or_default();
    let mut dims = call.shape(input).get(1..).unwrap_or_default().to_vec();
    for axis in shared {
        let axis = call.axis_among(dims.len(), axis.saturating_sub(1))?;
        dims[axis] = 1;
    }
    let alpha = call.weight("alpha", &dims)?;
    call.graph.prelu(input, alpha)
}

pub fn rescaling(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let (mut scale, offset) = (call.float_operand("scale")?, call.float_operand("offset")?);
    // Whether channels come first is a setting of Keras that files do not record, so the shapes must tell.
    if let (&[len], &[_, first, _, last]) = (&*call.shape(scale), &*call.shape(input))
        && len == first
        && len != last
    {
        scale = call.graph.reshape(scale, &[len, 1, 1])?;
    }
    let scaled = call.graph.times(input, scale)?;
    call.graph.plus(scaled, offset)
}
