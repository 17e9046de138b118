//! Dense and convolutional layers.

use flatling_schema::Padding;
use flatling_schema::options::*;

use crate::Result;
use crate::graph::{BatchNorm, Operator, ValueId};
use crate::import::keras::activations::activate;
use crate::import::keras::call::Call;

fn image(call: &mut Call) -> Result<(ValueId, usize)> {
    if call.or("data_format", String::new())? == "channels_first" {
        return Err(call.refuse("channels_first"));
    }
    let input = call.input()?;
    Ok((input, call.graph[input].shape.innermost()))
}

fn padding(call: &Call) -> Result<Padding> {
    match call.get::<String>("padding")?.as_str() {
        "same" => Ok(Padding::Same),
        "valid" => Ok(Padding::Valid),
        other => Err(call.refuse(format_args!("the padding '{other}'"))),
    }
}

fn weighted(call: &mut Call, operator: Operator, operands: [ValueId; 2], channels: usize) -> Result<ValueId> {
    let bias = call.optional_weight("bias", "use_bias", &[channels])?;
    let output = call.graph.add_node(operator, vec![Some(operands[0]), Some(operands[1]), bias])?[0];
    activate(call, output)
}

pub fn dense(call: &mut Call) -> Result<ValueId> {
    let ((input, depth), units) = (image(call)?, call.get("units")?);
    let kernel = call.transposed_weight("kernel", &[depth, units], &[1, 0])?;
    let options =
        FullyConnectedOptions { keep_dims: call.graph[input].shape.len() != 2, ..Default::default() };
    weighted(call, Operator::FullyConnected(options), [input, kernel], units)
}

pub fn convolution(call: &mut Call) -> Result<ValueId> {
    let ((input, depth), padding) = (image(call)?, padding(call)?);
    let [height, width] = call.get("kernel_size")?;
    let ([stride_y, stride_x], [dilation_y, dilation_x]) = (call.get("strides")?, call.get("dilation_rate")?);
    let groups = call.or("groups", 1usize)?.max(1);
    if let Some(multiplier) = call.optional::<u16>("depth_multiplier")? {
        let channels = depth * usize::from(multiplier);
        let kernel = call.weight("kernel", &[height, width, depth, multiplier.into()])?;
        let kernel = call.graph.reshape(kernel, &[1, height, width, channels])?;
        let (multiplier, activation) = (multiplier.into(), Default::default());
        let options = DepthwiseConv2dOptions {
            padding,
            stride_x,
            stride_y,
            dilation_x,
            dilation_y,
            multiplier,
            activation,
        };
        return weighted(call, Operator::DepthwiseConv2d(options), [input, kernel], channels);
    }
    let filters = call.get("filters")?;
    let kernel =
        call.transposed_weight("kernel", &[height, width, depth / groups, filters], &[3, 0, 1, 2])?;
    let options = Conv2dOptions { padding, stride_x, stride_y, dilation_x, dilation_y, ..Default::default() };
    weighted(call, Operator::Conv2d(options), [input, kernel], filters)
}

pub fn pooling(call: &mut Call) -> Result<ValueId> {
    let ((input, _), padding) = (image(call)?, padding(call)?);
    let ([height, width], [stride_y, stride_x]) = (call.get("pool_size")?, call.get("strides")?);
    let options = Pool2dOptions { padding, stride_x, stride_y, width, height, ..Default::default() };
    let operator =
        if call.layer.class == "MaxPooling2D" { Operator::MaxPool2d } else { Operator::AveragePool2d };
    call.graph.add(operator(options), &[input])
}

pub fn global_average(call: &mut Call) -> Result<ValueId> {
    let (input, _) = image(call)?;
    call.graph.mean(input, &[1, 2], call.or("keepdims", false)?)
}

pub fn batch_norm(call: &mut Call) -> Result<ValueId> {
    call.ignore(&["momentum", "renorm_momentum", "synchronized"]);
    let input = call.input()?;
    let shape = call.graph[input].shape;
    let Some(&[axis]) = call.list("axis")?.as_deref() else { return Err(call.refuse("more than one axis")) };
    let axis = shape.axis(axis)?;
    let dims = [shape[axis]];
    let arrays = [
        Some(call.weight("moving_mean", &dims)?),
        Some(call.weight("moving_variance", &dims)?),
        call.optional_weight("gamma", "scale", &dims)?,
        call.optional_weight("beta", "center", &dims)?,
    ];
    let [mean, variance, gamma, beta] = arrays.map(|array| Some(call.graph[array?].elements()?.to_vec()));
    let statistics = BatchNorm {
        mean: &mean.unwrap_or_default(),
        variance: &variance.unwrap_or_default(),
        gamma: gamma.as_deref(),
        beta: beta.as_deref(),
        epsilon: call.get("epsilon")?,
    };
    call.graph.batch_norm(input, axis, &statistics)
}

pub fn activation(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    activate(call, input)
}

pub fn relu(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    match (call.optional("max_value")?, call.or("negative_slope", 0.0)?, call.or("threshold", 0.0)?) {
        (None, 0.0, 0.0) => call.graph.add(Operator::Relu, &[input]),
        (Some(6.0), 0.0, 0.0) => call.graph.add(Operator::Relu6, &[input]),
        _ => Err(call.refuse("this form of ReLU")),
    }
}

pub fn rescaling(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let scale = call.graph.scalar(call.get::<f32>("scale")?);
    let offset = call.graph.scalar(call.get::<f32>("offset")?);
    let scaled = call.graph.times(input, scale)?;
    call.graph.plus(scaled, offset)
}

pub fn zero_padding(call: &mut Call) -> Result<ValueId> {
    let ((input, _), [rows, columns]) = (image(call)?, call.get("padding")?);
    call.graph.pad(input, &[[0; 2], rows, columns, [0; 2]])
}

fn batch(call: &Call, input: ValueId) -> usize {
    call.graph[input].shape.first().copied().unwrap_or(1)
}

pub fn flatten(call: &mut Call) -> Result<ValueId> {
    let (input, _) = image(call)?;
    call.graph.reshape(input, &[batch(call, input), call.graph[input].shape.stride(0)])
}

pub fn reshape(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    call.graph.reshape(input, &[vec![batch(call, input)], call.get("target_shape")?].concat())
}

pub fn add(call: &mut Call) -> Result<ValueId> {
    let inputs = call.inputs()?;
    let (&first, rest) = inputs.split_first().ok_or_else(|| call.damaged("has no input"))?;
    rest.iter().try_fold(first, |sum, &term| call.graph.plus(sum, term))
}

pub fn dropout(call: &mut Call) -> Result<ValueId> {
    call.ignore(&["rate", "noise_shape"]);
    call.input()
}
