//! The one list of builtin operators: each with its options and its shape rule.

use flatling_schema::BuiltinOperator;
use flatling_schema::options::*;

use super::{Inputs, Outputs};
use crate::error::{Cause, Result};
use crate::kernel::Types;
use crate::ops::arrays::*;
use crate::ops::elementwise::*;
use crate::ops::linear::{conv, dense, depthwise};
use crate::ops::reductions::*;
use crate::ops::*;
use crate::prepare::Node;

operators! {
    // Layers with weights
    Conv2d(Conv2dOptions) => conv::shape;
    DepthwiseConv2d(DepthwiseConv2dOptions) => depthwise::shape;
    FullyConnected(FullyConnectedOptions) => dense::shape;
    TransposeConv(TransposeConvOptions) => products::transpose_conv::shape;
    BatchMatmul(BatchMatmulOptions) => products::batch_matmul::shape;
    UnidirectionalSequenceLstm(SequenceLstmOptions) => recurrent::lstm::shape;
    Svdf(SvdfOptions) => recurrent::svdf::shape;

    // Pooling and reductions
    AveragePool2d(Pool2dOptions) => pool::shape;
    MaxPool2d(Pool2dOptions) => pool::shape;
    L2Pool2d(Pool2dOptions) => pool::shape;
    Mean(ReduceOptions) => reduce::shape;
    Sum(ReduceOptions) => reduce::shape;
    ReduceProd(ReduceOptions) => reduce::shape;
    ReduceMax(ReduceOptions) => reduce::shape;
    ReduceMin(ReduceOptions) => reduce::shape;
    ReduceAll(ReduceOptions) => reduce::shape;
    ReduceAny(ReduceOptions) => reduce::shape;
    ArgMax(ArgMaxOptions) => order::arg_max_shape;
    ArgMin(ArgMinOptions) => order::arg_min_shape;
    TopkV2 => order::top_shape;
    Cumsum(CumsumOptions) => unary::shape;
    Rfft2d => spectrum::shape;

    // Normalizations
    Softmax(SoftmaxOptions) => softmax::shape;
    LogSoftmax => unary::shape;
    L2Normalization(L2NormalizationOptions) => normalize::l2_shape;
    LocalResponseNormalization(LocalResponseNormalizationOptions) => unary::shape;

    // Several operands, element by element
    Add(AddOptions) => binary::shape;
    Sub(SubOptions) => binary::shape;
    Mul(MulOptions) => binary::shape;
    Div(DivOptions) => binary::shape;
    FloorDiv => binary::shape;
    FloorMod => binary::shape;
    Pow => binary::shape;
    SquaredDifference => binary::shape;
    Maximum => binary::shape;
    Minimum => binary::shape;
    Atan2 => binary::shape;
    LogicalAnd => binary::shape;
    LogicalOr => binary::shape;
    Equal => compare::shape;
    NotEqual => compare::shape;
    Less => compare::shape;
    LessEqual => compare::shape;
    Greater => compare::shape;
    GreaterEqual => compare::shape;
    Select => select::shape::<true>;
    SelectV2 => select::shape::<false>;
    AddN => sum::shape;

    // Activations
    Logistic => unary::shape;
    Tanh => unary::shape;
    Relu => unary::shape;
    Relu6 => unary::shape;
    ReluN1To1 => unary::shape;
    Relu0To1 => unary::shape;
    LeakyRelu(LeakyReluOptions) => unary::shape;
    Elu => unary::shape;
    Gelu(GeluOptions) => unary::shape;
    HardSwish => unary::shape;
    Prelu => arithmetic::prelu_shape;

    // Other functions of one element
    Abs => unary::shape;
    Neg => unary::shape;
    Sign => unary::shape;
    Floor => unary::shape;
    Ceil => unary::shape;
    Round => unary::shape;
    Square => unary::shape;
    Sqrt => unary::shape;
    Rsqrt => unary::shape;
    Exp => unary::shape;
    Log => unary::shape;
    Sin => unary::shape;
    Cos => unary::shape;
    LogicalNot => unary::shape;

    // Changes of type
    Quantize => quantize::shape;
    Dequantize => unary::float_shape;
    Real => unary::float_shape;
    Imag => unary::float_shape;
    ComplexAbs => unary::float_shape;
    Cast(CastOptions) => cast::shape;

    // Moving data
    Reshape(ReshapeOptions) => reshape::shape;
    Squeeze(SqueezeOptions) => reshape::squeeze_shape;
    ExpandDims => reshape::expand_shape;
    Transpose => transpose::shape;
    Pad => pad::shape;
    Padv2 => pad::shape;
    MirrorPad(MirrorPadOptions) => pad::shape;
    Concatenation(ConcatenationOptions) => concat::shape;
    Pack(PackOptions) => concat::pack_shape;
    Split(SplitOptions) => split::shape;
    SplitV(SplitVOptions) => split::shape;
    Unpack(UnpackOptions) => split::shape;
    Slice => slice::shape;
    StridedSlice(StridedSliceOptions) => slice::strided_shape;
    Gather(GatherOptions) => gather::shape;
    GatherNd => gather::nd_shape;
    EmbeddingLookup => gather::embedding_shape;
    DynamicUpdateSlice => update::shape;
    ScatterNd => update::scatter_shape;
    ReverseV2 => unary::shape;
    ReverseSequence(ReverseSequenceOptions) => unary::shape;
    Tile => repeat::tile_shape;
    BroadcastTo => repeat::broadcast_shape;
    SpaceToDepth(SpaceToDepthOptions) => blocks::to_depth_shape;
    DepthToSpace(DepthToSpaceOptions) => blocks::from_depth_shape;
    SpaceToBatchNd => blocks::batch_shape::<true>;
    BatchToSpaceNd => blocks::batch_shape::<false>;
    ResizeNearestNeighbor(ResizeNearestOptions) => resize::shape;
    ResizeBilinear(ResizeBilinearOptions) => resize::shape;

    // Making data
    Fill => repeat::fill_shape;
    ZerosLike => unary::shape;
    Range => generate::range_shape;
    OneHot(OneHotOptions) => generate::one_hot_shape;
    Shape(ShapeOptions) => generate::dims_shape;
    Rank => generate::rank_shape;
    BroadcastArgs => generate::broadcast_args_shape;
}
