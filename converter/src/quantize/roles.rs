//! What the format's int8 kernels demand of each operator's scales.

use flatling_runtime::Affine;

use crate::graph::{Graph, Node, Operator, TensorType};
use crate::{Error, Result, Unsupported};

/// How an operator's scales relate.
pub(crate) enum Role {
    /// Every tensor has its own scale.
    Free,
    /// Inputs and outputs share one scale, because values are only moved, compared or averaged.
    Preserving,
    /// The output has this scale.
    Fixed(Affine),
    /// It has weights, with a scale for each output channel, and a bias on the scale of the sums.
    Weighted(Layout),
}

/// Where a layer's operands are.
pub(crate) struct Layout {
    pub input: usize,
    pub weights: usize,
    pub bias: usize,
    /// The axis of the weights that runs over the output channels.
    pub channel_axis: usize,
}

impl Layout {
    /// Whether the operand at `position` is quantized along with the layer.
    pub fn replaces(&self, position: usize) -> bool {
        position == self.weights || position == self.bias
    }
}

/// The role of each node, or an error that lists all those without an int8 form.
pub(crate) fn of_nodes(graph: &Graph) -> Result<Vec<Role>> {
    let (mut roles, mut refused) = (Vec::new(), Vec::new());
    for node in graph.nodes() {
        match of_node(graph, node) {
            Ok(role) => roles.push(role),
            Err(reason) => refused.push(Unsupported {
                node: graph.describe(node),
                reason: format!("{reason}; convert without --quantize"),
            }),
        }
    }
    if refused.is_empty() { Ok(roles) } else { Err(Error::Unsupported(refused)) }
}

pub(crate) fn of_node(graph: &Graph, node: &Node) -> Result<Role, &'static str> {
    const NO_INT8_FORM: &str = "it has no int8 form";
    const PROBABILITY: Affine = Affine { scale: 1.0 / 256.0, zero_point: -128 };
    const SIGNED_UNIT: Affine = Affine { scale: 1.0 / 128.0, zero_point: 0 };

    if node.operands().chain(node.outputs.iter().copied()).all(|id| graph[id].dtype != TensorType::Float32) {
        return Ok(Role::Free);
    }
    let weighted = |channel_axis| Role::Weighted(Layout { input: 0, weights: 1, bias: 2, channel_axis });
    let role = match node.builtin().ok_or(NO_INT8_FORM)? {
        Operator::Conv2d(_) | Operator::FullyConnected(_) => weighted(0),
        Operator::DepthwiseConv2d(_) => weighted(3),
        Operator::Add(_) | Operator::Mul(_) | Operator::Mean(_) | Operator::Relu => Role::Free,
        Operator::AveragePool2d(_) | Operator::MaxPool2d(_) => Role::Preserving,
        Operator::Reshape(_) | Operator::Transpose | Operator::Pad => Role::Preserving,
        // TensorFlow Lite Micro's RELU6 only clamps, and does not rescale.
        Operator::Relu6 => Role::Preserving,
        Operator::Softmax(_) | Operator::Logistic => Role::Fixed(PROBABILITY),
        Operator::Tanh => Role::Fixed(SIGNED_UNIT),
        _ => return Err(NO_INT8_FORM),
    };
    if let Role::Weighted(layout) = &role
        && [layout.weights, layout.bias]
            .iter()
            .filter_map(|&position| node.optional(position))
            .any(|id| graph[id].elements::<f32>().is_none())
    {
        return Err("its weights are not float constants");
    }
    Ok(role)
}
