//! Activation functions.

use super::prelude::*;
use crate::graph::Function;
use crate::import::common::rectify;

pub(super) const OPERATORS: Family = &[
    one("Celu", "alpha", |g, n| apply(g, n, Function::Celu(n.real("alpha", 1.0)?))),
    one("Elu", "alpha", |g, n| apply(g, n, Function::Elu(n.real("alpha", 1.0)?))),
    one("GeGLU", "approximate", |g, n| gelu(g, n).and_then(|gate| g.times(gate, n.input(1)?))),
    one("Gelu", "approximate", gelu),
    one("HardSigmoid", "alpha beta", |g, n| {
        apply(g, n, Function::HardSigmoid { slope: n.real("alpha", 0.2)?, offset: n.real("beta", 0.5)? })
    }),
    one("HardSwish", "", |g, n| apply(g, n, Function::HardSwish)),
    one("Hardmax", "axis", |g, n| along_axis(g, n, hardmax)),
    one("LeakyRelu", "alpha", leaky_relu),
    one("LogSoftmax", "axis", |g, n| along_axis(g, n, Graph::log_softmax)),
    one("Mish", "", |g, n| apply(g, n, Function::Mish)),
    one("PRelu", "", |g, n| g.prelu(n.input(0)?, n.input(1)?)),
    one("Relu", "", |g, n| rectify(g, n.input(0)?, Function::Relu)),
    one("Selu", "alpha gamma", |g, n| {
        apply(
            g,
            n,
            Function::Selu { alpha: n.real("alpha", 1.673_263_2)?, scale: n.real("gamma", 1.050_701)? },
        )
    }),
    one("Shrink", "bias lambd", shrink),
    one("Sigmoid", "", |g, n| apply(g, n, Function::Sigmoid)),
    one("Softmax", "axis", |g, n| along_axis(g, n, Graph::softmax)),
    one("Softplus", "", |g, n| apply(g, n, Function::Softplus)),
    one("Softsign", "", |g, n| apply(g, n, Function::Softsign)),
    one("SwiGLU", "alpha", |g, n| swish(g, n).and_then(|gate| g.times(gate, n.input(1)?))),
    one("Swish", "alpha", swish),
    one("Tanh", "", |g, n| apply(g, n, Function::Tanh)),
    one("ThresholdedRelu", "alpha", |g, n| {
        apply(g, n, Function::Threshold { threshold: n.real("alpha", 1.0)?, value: 0.0 })
    }),
];

pub(super) fn apply(g: &mut Graph, n: &Node, function: Function) -> Result<ValueId> {
    g.activate(n.input(0)?, function)
}

pub(super) fn leaky_relu(g: &mut Graph, n: &Node) -> Result<ValueId> {
    apply(g, n, Function::LeakyRelu(n.real("alpha", 0.01)?))
}

fn gelu(g: &mut Graph, n: &Node) -> Result<ValueId> {
    apply(g, n, Function::Gelu { approximate: n.choice("approximate", &[("none", false), ("tanh", true)])? })
}

fn swish(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let scaled = g.scale_shift(n.input(0)?, n.real("alpha", 1.0)?, 0.0)?;
    let gate = g.activate(scaled, Function::Sigmoid)?;
    g.times(n.input(0)?, gate)
}

fn shrink(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let outer = apply(g, n, Function::HardShrink(n.real("lambd", 0.5)?))?;
    let sign = g.add(Operator::Sign, &[outer])?;
    let bias = g.scale_shift(sign, n.real("bias", 0.0)?, 0.0)?;
    g.minus(outer, bias)
}

/// Before opset 13, the axis and all after it count as one.
pub(super) fn along_axis(
    g: &mut Graph,
    n: &Node,
    function: fn(&mut Graph, ValueId, usize) -> Result<ValueId>,
) -> Result<ValueId> {
    let (input, shape) = (n.input(0)?, n.shape(0)?);
    let axis = n.axis(if n.opset < 13 { 1 } else { -1 })?;
    if n.opset >= 13 || shape.stride(axis) == 1 {
        return function(g, input, axis);
    }
    let rows = g.reshape(input, &[shape[..axis].iter().product(), shape[axis..].iter().product()])?;
    let result = function(g, rows, 1)?;
    g.reshape(result, &shape)
}

fn hardmax(g: &mut Graph, input: ValueId, axis: usize) -> Result<ValueId> {
    let shape = g[input].shape;
    let index = g.extreme_index(input, axis, true, TensorType::Int32)?;
    let index = g.expand_dims(index, axis)?;
    let mut dims = vec![1; shape.len()];
    dims[axis] = shape[axis];
    let positions = g.iota(&dims)?;
    let is_first_greatest = g.add(Operator::Equal, &[index, positions])?;
    g.cast(is_first_greatest, TensorType::Float32)
}
