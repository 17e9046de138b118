//! Normalization by learned or measured statistics.

use crate::Result;
use crate::graph::{BatchNorm, NORM_EPSILON, Operator, ValueId};
use crate::import::keras::call::Call;
use crate::import::keras::operations;

/// The default of `keras.config.epsilon`.
const KERAS_EPSILON: f32 = 1e-7;

fn axes(call: &Call, input: ValueId) -> Result<Vec<usize>> {
    Ok(call.axes(input, "axis")?.unwrap_or_default())
}

/// The dimensions of an array with a value for each position along `axes`: as stored, and as it broadcasts.
fn dims_along(call: &Call, input: ValueId, axes: &[usize]) -> [Vec<usize>; 2] {
    let (shape, first) = (call.shape(input), axes.iter().copied().min());
    let spread = (first.unwrap_or(shape.len())..shape.len())
        .map(|axis| if axes.contains(&axis) { shape[axis] } else { 1 });
    [axes.iter().map(|&axis| shape[axis]).collect(), spread.collect()]
}

/// `input * gamma + beta`, where those lie along `axes`.
fn scale_and_shift(
    call: &mut Call,
    mut input: ValueId,
    axes: &[usize],
    arrays: [Option<ValueId>; 2],
) -> Result<ValueId> {
    let [_, spread] = dims_along(call, input, axes);
    let operators = [Operator::Mul(Default::default()), Operator::Add(Default::default())];
    for (array, operator) in arrays.into_iter().zip(operators) {
        if let Some(array) = array {
            let array = call.float(array)?;
            let array = call.graph.reshape(array, &spread)?;
            input = call.graph.add(operator, &[input, array])?;
        }
    }
    Ok(input)
}

fn gamma_and_beta(call: &mut Call, dims: &[usize]) -> Result<[Option<ValueId>; 2]> {
    Ok([call.optional_weight("gamma", "scale", dims)?, call.optional_weight("beta", "center", dims)?])
}

pub fn batch(call: &mut Call, input: ValueId) -> Result<ValueId> {
    call.ignore("momentum renorm renorm_momentum renorm_clipping synchronized fused");
    let axis = call.axis(input, -1)?;
    let dims = [call.shape(input)[axis]];
    let [gamma, beta] = gamma_and_beta(call, &dims)?;
    let (mean, variance) = (call.weight("moving_mean", &dims)?, call.weight("moving_variance", &dims)?);
    let [mean, variance, gamma, beta] =
        [Some(mean), Some(variance), gamma, beta].map(|array| Some(call.graph[array?].elements()?.to_vec()));
    let statistics = BatchNorm {
        mean: &mean.unwrap_or_default(),
        variance: &variance.unwrap_or_default(),
        gamma: gamma.as_deref(),
        beta: beta.as_deref(),
        epsilon: call.get("epsilon")?,
    };
    call.graph.batch_norm(input, axis, &statistics)
}

pub fn layer(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let [dims, _] = dims_along(call, input, &axes(call, input)?);
    let arrays = if call.flag("rms_scaling", false)? {
        call.ignore("scale center");
        [Some(call.weight("gamma", &dims)?), None]
    } else {
        gamma_and_beta(call, &dims)?
    };
    normalize_layer(call, input, arrays)
}

/// `keras.ops.layer_normalization`.
pub fn layer_operation(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let arrays = [call.optional_operand((1, "gamma"))?, call.optional_operand((2, "beta"))?];
    normalize_layer(call, input, arrays)
}

fn normalize_layer(call: &mut Call, input: ValueId, [gamma, beta]: [Option<ValueId>; 2]) -> Result<ValueId> {
    let (axes, epsilon) = (axes(call, input)?, call.or("epsilon", KERAS_EPSILON)?);
    if !call.flag("rms_scaling", false)? {
        let normalized = call.graph.normalize(input, &axes, epsilon)?;
        return scale_and_shift(call, normalized, &axes, [gamma, beta]);
    }
    // Despite its name, this divides by the standard deviation.
    let variance = call.graph.variance(input, &axes, true)?;
    let variance = call.graph.scale_shift(variance, 1.0, epsilon)?;
    let factor = call.graph.add(Operator::Rsqrt, &[variance])?;
    let normalized = call.graph.times(input, factor)?;
    scale_and_shift(call, normalized, &axes, [gamma, None])
}

pub fn root_mean_square(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let [dims, _] = dims_along(call, input, &axes(call, input)?);
    let scale = call.weight("scale", &dims)?;
    normalize_root_mean_square(call, input, Some(scale))
}

/// `keras.ops.rms_normalization`.
pub fn root_mean_square_operation(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let scale = call.optional_operand((1, "scale"))?.map(|scale| call.float(scale)).transpose()?;
    normalize_root_mean_square(call, input, scale)
}

fn normalize_root_mean_square(call: &mut Call, input: ValueId, scale: Option<ValueId>) -> Result<ValueId> {
    let normalized =
        call.graph.rms_normalize(input, &axes(call, input)?, call.or("epsilon", KERAS_EPSILON)?)?;
    scale.map_or(Ok(normalized), |scale| call.graph.times(normalized, scale))
}

pub fn group(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let axis = call.axis(input, -1)?;
    let channels = call.shape(input)[axis];
    let groups = usize::try_from(call.get::<i64>("groups")?).unwrap_or(channels);
    let normalized = call.graph.group_normalize(input, axis, groups, call.get("epsilon")?)?;
    let arrays = gamma_and_beta(call, &[channels])?;
    scale_and_shift(call, normalized, &[axis], arrays)
}

/// The layer, `keras.ops.normalize` and `tf.math.l2_normalize`.
pub fn unit(call: &mut Call, input: ValueId) -> Result<ValueId> {
    if call.or("order", 2)? != 2 {
        return Err(call.refuse("an order other than 2"));
    }
    let axes = operations::axes_or_all(call, input)?;
    // Keras 3 bounds the norm, and TensorFlow its square.
    let bound = |epsilon: f32| if call.is_keras_2() { epsilon } else { epsilon * epsilon };
    call.graph.l2_normalize(input, &axes, call.optional("epsilon")?.map_or(NORM_EPSILON, bound))
}

/// The `Normalization` layer, whose statistics are weights if it was adapted to data, and options if not.
pub fn standardize(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let mut axes = axes(call, input)?;
    axes.sort_unstable();
    let [dims, spread] = dims_along(call, input, &axes);
    let mut statistic = |name| {
        let array =
            if call.json(name).is_some() { call.float_operand(name)? } else { call.weight(name, &dims)? };
        let array = call.graph.broadcast_to(array, &dims)?;
        call.graph.reshape(array, &spread)
    };
    let (mean, variance) = (statistic("mean")?, statistic("variance")?);
    let deviation = call.graph.add(Operator::Sqrt, &[variance])?;
    let deviation = call.graph.clip(deviation, KERAS_EPSILON, f32::INFINITY)?;
    if call.flag("invert", false)? {
        let scaled = call.graph.times(input, deviation)?;
        return call.graph.plus(scaled, mean);
    }
    let centred = call.graph.minus(input, mean)?;
    call.graph.divide(centred, deviation)
}
