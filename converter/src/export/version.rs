//! Operator versions. A runtime refuses a version above its own, so each is the lowest that has the features used.

use flatling_schema::BuiltinOperator as Code;

use crate::graph::TensorType::{Float16, Float32, Int8, Int16};
use crate::graph::{Graph, Node, Operator};

pub(super) fn required(operator: &Operator, node: &Node, graph: &Graph) -> i32 {
    let Some(input) = node.optional(0).map(|id| &graph[id]) else { return 1 };
    let second = node.optional(1).map(|id| &graph[id]);
    let rank = node.operands().map(|id| graph[id].shape.len()).max().unwrap_or(0);
    match (operator, input.dtype) {
        (Operator::Conv2d(_), _)
            if second.is_some_and(|weights| weights.shape.last() != input.shape.last()) =>
        {
            6
        }
        (Operator::Conv2d(_) | Operator::DepthwiseConv2d(_), Int8) => 3,
        (Operator::DepthwiseConv2d(options), Float32)
            if (options.dilation_x, options.dilation_y) != (1, 1) =>
        {
            2
        }
        (Operator::FullyConnected(_), _) if node.inputs.len() == 2 => 6,
        (Operator::FullyConnected(options), _) if options.keep_dims => 5,
        (Operator::FullyConnected(_), Int8) => 4,
        (Operator::Mul(_), Int8) if product_grows(node, graph) => 3,
        (Operator::Transpose, _) if rank > 5 => 6,
        (Operator::Transpose, Int16) => 5,
        (Operator::Transpose | Operator::Pad, _) if rank > 4 => 4,
        (Operator::Dequantize, Int16 | Float16) => 3,
        (Operator::Quantize, _) if graph[node.outputs[0]].dtype == Int16 => 2,
        (_, Int8) if has_int8_since_version_2(operator.code()) => 2,
        _ => 1,
    }
}

fn has_int8_since_version_2(code: Code) -> bool {
    matches!(
        code,
        Code::Add
            | Code::AveragePool2d
            | Code::Dequantize
            | Code::Logistic
            | Code::MaxPool2d
            | Code::Mean
            | Code::Mul
            | Code::Pad
            | Code::Relu
            | Code::Relu6
            | Code::Softmax
            | Code::Tanh
            | Code::Transpose
    )
}

/// Whether a quantized product's multiplier is at least 1.
fn product_grows(node: &Node, graph: &Graph) -> bool {
    let scale = |id| graph[id].affine().map_or(0.0, |affine: flatling_runtime::Affine| affine.scale);
    scale(node.input(0)) * scale(node.input(1)) >= scale(node.outputs[0])
}
