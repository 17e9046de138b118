//! What the format's integer kernels demand of each operator's scales.

use flatling_runtime::Affine;
use flatling_schema::BuiltinOperator as Code;

use crate::graph::{Control, Graph, Node, TensorType, ValueId, lstm};
pub(crate) use crate::passes::layer::Layout;

/// How an operator's scales relate.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// Every tensor has its own scale.
    Free,
    /// Inputs and outputs share one scale, because values are only moved, compared or averaged.
    Preserving,
    /// The output has this scale in int8, and the same reach in int16.
    Fixed(Affine),
    /// It has weights, with a scale for each output channel, and a bias on the scale of the sums.
    Weighted(Layout),
    /// The fused LSTM, whose hidden state has the output's scale and whose cell is int16.
    Lstm,
    /// It hands values to another graph or to a variable, so both sides have the same scales.
    Passing,
    /// QUANTIZE or DEQUANTIZE in the source, whose float side takes the integer side's scale.
    Conversion,
    /// Its result is a function of each element of this value, and is looked up in a table.
    Lookup(ValueId),
    /// It has no integer form, or is to stay in float.
    Float,
}

/// Whether `node` reads or writes floats, and so has anything to quantize.
pub(super) fn has_floats(graph: &Graph, node: &Node) -> bool {
    node.operands().chain(node.outputs.iter().copied()).any(|id| graph[id].dtype == TensorType::Float32)
}

/// Whether an operator that has an int8 kernel has a sound one for int16 too, in LiteRT and in TFLM.
pub(super) fn has_int16(code: Code) -> bool {
    use Code::*;
    let comparisons = [Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual];
    // GELU and RSQRT interpolate in a table of 512 pieces, which fails on just the ranges that call for 16 bits.
    let activations = [Elu, Gelu, HardSwish, L2Normalization, LogSoftmax, Prelu, Rsqrt];
    let movers = [DepthToSpace, MirrorPad, OneHot, ResizeBilinear, SpaceToDepth];
    let others = [ArgMax, ArgMin, ReduceMax, ReduceMin, SquaredDifference, UnidirectionalSequenceLstm];
    ![&comparisons[..], &activations, &movers, &others].iter().any(|lacking| lacking.contains(&code))
}

/// The role of a node by itself, which is never [`Role::Lookup`].
pub(crate) fn of_node(graph: &Graph, node: &Node) -> Role {
    use Code::*;
    let fixed = |scale, zero_point| Role::Fixed(Affine { scale, zero_point });
    let are_constants = |positions: &mut dyn Iterator<Item = usize>| {
        positions
            .filter_map(|position| node.optional(position))
            .all(|id| graph[id].elements::<f32>().is_some())
    };
    if !has_floats(graph, node) {
        return Role::Free;
    }
    let Some(operator) = node.builtin() else {
        return if matches!(node.control(), None | Some(Control::Custom { .. })) {
            Role::Float
        } else {
            Role::Passing
        };
    };
    if let Some(layout) = Layout::of(operator) {
        let is_known = are_constants(&mut [layout.weights, layout.bias].into_iter());
        return if is_known { Role::Weighted(layout) } else { Role::Float };
    }
    match operator.code() {
        Abs | Add | ArgMax | ArgMin | BatchMatmul | Elu | Gelu | HardSwish | LeakyRelu | Mean | Mul
        | Prelu | Relu | Rsqrt | SquaredDifference | Sub | Sum => Role::Free,
        Equal | Greater | GreaterEqual | Less | LessEqual | NotEqual => Role::Free,
        AveragePool2d | MaxPool2d | Maximum | Minimum | ReduceMax | ReduceMin | ResizeBilinear => {
            Role::Preserving
        }
        BatchToSpaceNd
        | BroadcastTo
        | Concatenation
        | DepthToSpace
        | DynamicUpdateSlice
        | ExpandDims
        | Gather
        | GatherNd
        | MirrorPad
        | OneHot
        | Pack
        | Pad
        | Padv2
        | Reshape
        | ResizeNearestNeighbor
        | ReverseV2
        | Select
        | SelectV2
        | Slice
        | SpaceToBatchNd
        | SpaceToDepth
        | Split
        | SplitV
        | Squeeze
        | StridedSlice
        | Tile
        | TopkV2
        | Transpose
        | Unpack => Role::Preserving,
        // TensorFlow Lite Micro's RELU6 only clamps, and does not rescale.
        Relu6 => Role::Preserving,
        Softmax | Logistic => fixed(1.0 / 256.0, -128),
        Tanh | L2Normalization => fixed(1.0 / 128.0, 0),
        LogSoftmax => fixed(1.0 / 16.0, 127),
        UnidirectionalSequenceLstm if lstm::is_plain(node) && are_constants(&mut (1..lstm::HIDDEN)) => {
            Role::Lstm
        }
        Quantize | Dequantize
            if node.operands().chain([node.outputs[0]]).any(|id| graph[id].affine().is_some()) =>
        {
            Role::Conversion
        }
        _ => Role::Float,
    }
}
