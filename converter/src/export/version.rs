//! Operator versions. A runtime refuses a version above its own, so each is the lowest that has the features used.

use flatling_schema::BuiltinOperator as Code;

use crate::graph::TensorType::*;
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
        BroadcastTo | Fill | FloorDiv => (3, 3),
        ReverseV2 | Tile | Svdf => (3, 1),
        Transpose | Equal => (2, 5),
        Mul
        | Gather
        | Slice
        | Unpack
        | Split
        | ResizeNearestNeighbor
        | ResizeBilinear
        | Maximum
        | Minimum
        | SpaceToBatchNd
        | BatchToSpaceNd
        | NotEqual => (2, 4),
        Abs | AveragePool2d | MaxPool2d | Concatenation | Softmax | Logistic | Tanh | Mean | Pad | Padv2
        | Relu | Relu6 | Dequantize | BatchMatmul | ReduceMax | ReduceMin | MirrorPad | Rsqrt | Pack
        | Less | GreaterEqual | TopkV2 => (2, 3),
        Exp | Log | Sqrt | ReduceProd | FloorMod => (2, 2),
        Add | Sub | StridedSlice | Sum | Gelu | SquaredDifference | SplitV | Select | LogSoftmax
        | L2Normalization | ArgMax | ArgMin | DepthToSpace | SpaceToDepth | TransposeConv | LessEqual
        | Greater => (2, 1),
        LeakyRelu => (1, 2),
        GatherNd => (1, 3),
        DynamicUpdateSlice => (1, 4),
        // TensorFlow gives an int16 LSTM version 5, which LiteRT does not list, so it is among these.
        _ => (1, 1),
    };
    match (code, dtype) {
        (_, Int8) => int8,
        (_, Int16) => int16,
        (BroadcastTo, _) | (FloorDiv, Float32) | (Sign, Int32) | (Range, Int64) | (SelectV2, Uint32) => 2,
        (ReverseV2 | Fill, Bool) | (Unpack | Abs | Relu | Gelu, Uint8) => 2,
        (Split, Int32) | (Transpose | Gather | StridedSlice | Unpack | ArgMax | ArgMin, Bool) => 3,
        (Dequantize, Float16) => 3,
        (Add | Sub, Int64) | (Concatenation | Pack | Select, Uint32) => 4,
        (Mul, Int64) | (Abs, Int32) | (GatherNd | Pad | Padv2, Bool) => 5,
        (Mul, Complex64) | (Slice, Uint32) | (Dequantize, Int4) => 6,
        (Mul | StridedSlice, Uint32) | (Gather | Transpose | Slice, Int4) => 7,
        _ => 1,
    }
}

/// The version that brought a layer to weights of another type than its data, or to its options.
fn for_layer(operator: &Operator, node: &Node, graph: &Graph, input: &Value) -> i32 {
    let Some(weights) = node.optional(1).or(node.optional(2)).map(|id| &graph[id]) else { return 1 };
    let is_hybrid = (input.dtype, weights.dtype) == (Float32, Int8);
    let is_per_channel = weights.scales.scales.len() > 1;
    let has_narrow_bias = |bias_type| input.dtype == Int16 && bias_type != Float32;
    match operator {
        Operator::Conv2d(options) if has_narrow_bias(options.bias_type) => 8,
        Operator::Conv2d(_) | Operator::DepthwiseConv2d(_) if weights.dtype == Int4 => 7,
        Operator::Conv2d(_) if weights.shape.last() != input.shape.last() => 6,
        Operator::Conv2d(_) if is_hybrid && is_per_channel => 5,
        Operator::Conv2d(_) if is_hybrid => 2,
        Operator::DepthwiseConv2d(_) if is_hybrid && is_per_channel => 6,
        Operator::DepthwiseConv2d(_) if is_hybrid => 4,
        Operator::DepthwiseConv2d(options) if (options.dilation_x, options.dilation_y) != (1, 1) => 2,
        Operator::FullyConnected(_) if (input.dtype, weights.dtype) == (Int16, Int4) => 13,
        Operator::FullyConnected(_) if is_hybrid && is_per_channel => 12,
        Operator::FullyConnected(options) if has_narrow_bias(options.bias_type) => 11,
        Operator::FullyConnected(_) if weights.dtype == Int4 => 10,
        Operator::FullyConnected(options) if is_hybrid && options.asymmetric_inputs => 9,
        Operator::FullyConnected(_) if node.inputs.len() == 2 => 6,
        Operator::FullyConnected(options) if options.keep_dims => 5,
        Operator::FullyConnected(_) if is_hybrid => 3,
        Operator::TransposeConv(options) if has_narrow_bias(options.bias_type) => 5,
        Operator::TransposeConv(options) if options.activation != Default::default() => 4,
        Operator::TransposeConv(_) if node.optional(3).is_some() => 3,
        Operator::TransposeConv(_) if weights.dtype == Int8 => 2,
        Operator::BatchMatmul(options) if is_hybrid && options.asymmetric_inputs => 4,
        Operator::Svdf(options) if is_hybrid && options.asymmetric_inputs => 4,
        Operator::UnidirectionalSequenceLstm(options) if is_hybrid && options.asymmetric_inputs => 3,
        Operator::UnidirectionalSequenceLstm(_) | Operator::Svdf(_) if is_hybrid => 2,
        Operator::EmbeddingLookup if is_per_channel || weights.dtype == Int4 => 4,
        _ => 1,
    }
}

fn for_features(operator: &Operator, node: &Node, graph: &Graph, input: &Value) -> i32 {
    let is = |operand: usize, dtype| node.optional(operand).is_some_and(|id| graph[id].dtype == dtype);
    let output = node.outputs.first().map_or(input, |&id| &graph[id]);
    let rank = node.operands().map(|id| graph[id].shape.len()).max().unwrap_or(0);
    let broadcasts = node.operands().any(|id| graph[id].shape != input.shape);
    let is_plain_int16 = input.dtype == Int16 && input.scales.scales.is_empty();
    match operator {
        Operator::Mul(_) if is_plain_int16 => 7,
        Operator::Add(_) if is_plain_int16 => 5,
        Operator::Abs if is_plain_int16 => 4,
        Operator::Add(options) if input.dtype == Int16 && !options.power_of_two_scales => 3,
        Operator::Sub(options) if input.dtype == Int16 && !options.power_of_two_scales => 5,
        Operator::Mul(_) if product_grows(node, graph) => 3,
        Operator::Gather(_) if is(1, Int16) => 6,
        Operator::Gather(options) if options.batch_dims != 0 => 5,
        Operator::GatherNd if is(1, Int16) => 4,
        Operator::DynamicUpdateSlice if is(2, Int64) => 2,
        Operator::ResizeBilinear(options) if options.half_pixel_centers => 3,
        Operator::ResizeNearestNeighbor(options) if options.half_pixel_centers || options.align_corners => 3,
        Operator::StridedSlice(options) if options.end_is_offset => 8,
        Operator::StridedSlice(options) if options.ellipsis_mask != 0 || options.new_axis_mask != 0 => 6,
        Operator::Transpose if rank > 5 => 6,
        Operator::Transpose | Operator::Pad | Operator::Padv2 | Operator::StridedSlice(_) if rank > 4 => 4,
        Operator::Slice if rank > 4 => 5,
        Operator::Select if rank > 4 => 3,
        Operator::Sub(_) | Operator::Maximum | Operator::Minimum if rank > 4 && broadcasts => 3,
        Operator::Div(_) if rank > 4 && broadcasts => 2,
        Operator::SpaceToBatchNd | Operator::BatchToSpaceNd if input.shape.len() != 4 => 3,
        Operator::Quantize if output.scales.scales.len() > 1 => 3,
        Operator::Quantize if output.dtype == Int16 => 2,
        Operator::Dequantize if input.scales.scales.len() > 1 => 5,
        Operator::Cast(_) => for_cast(input.dtype).max(for_cast(output.dtype)),
        _ => for_layer(operator, node, graph, input),
    }
}

/// The version that brought casts from and to `dtype`.
fn for_cast(dtype: TensorType) -> i32 {
    match dtype {
        Uint32 => 2,
        Int8 => 3,
        Uint16 => 4,
        Float16 | Float64 => 5,
        Int4 => 6,
        Bfloat16 => 7,
        _ => 1,
    }
}

/// Whether a quantized product's multiplier is at least 1.
fn product_grows(node: &Node, graph: &Graph) -> bool {
    let scale = |id| graph[id].affine().map_or(0.0, |affine: flatling_runtime::Affine| affine.scale);
    let output = scale(node.outputs[0]);
    output > 0.0 && scale(node.input(0)) * scale(node.input(1)) >= output
}
