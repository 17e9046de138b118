//! Operator versions. A runtime refuses a version above its own, so each is the lowest that has the features used.

use flatling_schema::BuiltinOperator as Code;

use crate::graph::TensorType::{Bool, Float16, Float32, Int8, Int16, Int32, Int64};
use crate::graph::{Graph, Node, Operator, TensorType, Value};

pub(super) fn required(operator: &Operator, node: &Node, graph: &Graph) -> i32 {
    let data = match operator.code() {
        Code::Split | Code::Select | Code::SelectV2 | Code::Fill => 1,
        Code::TransposeConv => 2,
        _ => 0,
    };
    let Some(input) = node.optional(data).map(|id| &graph[id]) else { return 1 };
    for_type(operator.code(), input.dtype).max(for_features(operator, node, graph, input))
}

/// The version that brought an operator to data of `dtype`.
fn for_type(code: Code, dtype: TensorType) -> i32 {
    use Code::*;
    let (int8, int16) = match code {
        Conv2d => (3, 4),
        DepthwiseConv2d => (3, 5),
        FullyConnected => (4, 7),
        BroadcastTo | Fill => (3, 3),
        ReverseV2 | Tile => (3, 1),
        Svdf => (3, 1),
        Abs => (2, 3),
        Mul
        | Gather
        | Slice
        | StridedSlice
        | Pack
        | Unpack
        | Split
        | ResizeNearestNeighbor
        | ResizeBilinear => (2, 4),
        Transpose => (2, 5),
        Add | Sub | AveragePool2d | MaxPool2d | Concatenation | Softmax | Logistic | Tanh | Mean | Pad
        | Padv2 | Relu | Relu6 | Dequantize | BatchMatmul | ReduceMax | ReduceMin | MirrorPad | Rsqrt
        | SpaceToBatchNd | BatchToSpaceNd => (2, 3),
        Maximum | Minimum => (2, 4),
        Sum | Exp | Log | Gelu | SquaredDifference | SplitV | Select | LogSoftmax | L2Normalization
        | ArgMax | ArgMin | TopkV2 | DepthToSpace | SpaceToDepth | TransposeConv | Equal | NotEqual
        | Less | LessEqual | Greater | GreaterEqual => (2, 1),
        LeakyRelu => (1, 2),
        _ => (1, 1),
    };
    match (code, dtype) {
        (_, Int8) => int8,
        (_, Int16) => int16,
        (Split, Int32) | (Transpose | Gather | StridedSlice | Unpack | ArgMax | ArgMin, Bool) => 3,
        (Dequantize, Float16) => 3,
        (Add | Sub, Int64) => 4,
        (Mul | Abs, Int64) | (Abs, Int32) => 5,
        (BroadcastTo, _) | (ReverseV2, Bool) => 2,
        _ => 1,
    }
}

fn for_features(operator: &Operator, node: &Node, graph: &Graph, input: &Value) -> i32 {
    let second = node.optional(1).map(|id| &graph[id]);
    let rank = node.operands().map(|id| graph[id].shape.len()).max().unwrap_or(0);
    let is_hybrid = input.dtype == Float32 && second.is_some_and(|weights| weights.dtype == Int8);
    let is_per_channel = second.is_some_and(|weights| weights.scales.scales.len() > 1);
    match operator {
        Operator::Conv2d(_) if second.is_some_and(|weights| weights.shape.last() != input.shape.last()) => 6,
        Operator::Conv2d(_) if is_hybrid => {
            if is_per_channel {
                5
            } else {
                2
            }
        }
        Operator::DepthwiseConv2d(_) if is_hybrid => {
            if is_per_channel {
                6
            } else {
                4
            }
        }
        Operator::DepthwiseConv2d(options) if (options.dilation_x, options.dilation_y) != (1, 1) => 2,
        Operator::FullyConnected(_) if is_hybrid => {
            if is_per_channel {
                12
            } else {
                9
            }
        }
        Operator::FullyConnected(_) if node.inputs.len() == 2 => 6,
        Operator::FullyConnected(options) if options.keep_dims => 5,
        Operator::TransposeConv(options) if options.activation != Default::default() => 4,
        Operator::TransposeConv(_) if node.optional(3).is_some() => 3,
        Operator::UnidirectionalSequenceLstm(_) | Operator::Svdf(_) if is_hybrid => 2,
        Operator::Mul(_) if input.dtype == Int8 && product_grows(node, graph) => 3,
        Operator::Gather(options) if options.batch_dims != 0 => 5,
        Operator::ResizeBilinear(options) if options.half_pixel_centers => 3,
        Operator::ResizeNearestNeighbor(options) if options.half_pixel_centers || options.align_corners => 3,
        Operator::StridedSlice(options) if options.end_is_offset => 8,
        Operator::StridedSlice(options) if options.ellipsis_mask != 0 || options.new_axis_mask != 0 => 6,
        Operator::Transpose if rank > 5 => 6,
        Operator::Transpose | Operator::Pad | Operator::Padv2 | Operator::StridedSlice(_) if rank > 4 => 4,
        Operator::Slice if rank > 4 => 5,
        Operator::Sub(_) | Operator::Maximum | Operator::Minimum if rank > 4 => 3,
        Operator::Div(_) if rank > 4 => 2,
        Operator::SpaceToBatchNd | Operator::BatchToSpaceNd if input.shape.len() != 4 => 3,
        Operator::Quantize if graph[node.outputs[0]].dtype == Int16 => 2,
        _ => 1,
    }
}

/// Whether a quantized product's multiplier is at least 1.
fn product_grows(node: &Node, graph: &Graph) -> bool {
    let scale = |id| graph[id].affine().map_or(0.0, |affine: flatling_runtime::Affine| affine.scale);
    scale(node.input(0)) * scale(node.input(1)) >= scale(node.outputs[0])
}
