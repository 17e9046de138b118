//! The one list of builtin operators: each with its options and its shape rule.

use flatling_schema::BuiltinOperator;
use flatling_schema::options::*;

use super::{Inputs, Outputs};
use crate::error::{Cause, Result};
use crate::kernel::Types;
use crate::ops::linear::{conv, dense, depthwise};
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
    Mean(ReduceOptions) => reduce::shape;
    Softmax(SoftmaxOptions) => softmax::shape;

    // Two operands, broadcast
    Add(AddOptions) => binary::shape;
    Mul(MulOptions) => binary::shape;

    // Activations
    Logistic => unary::shape;
    Tanh => unary::shape;
    Relu => unary::shape;
    Relu6 => unary::shape;

    // Changes of type
    Quantize => quantize::shape;
    Dequantize => quantize::dequantize_shape;

    // Moving data
    Reshape(ReshapeOptions) => reshape::shape;
    Transpose => transpose::shape;
    Pad => pad::shape;
}
