//! Functions of one element or two.

use super::prelude::*;

kernels! {
    Add {
        ADD_I8: (I8, I8) -> I8 = binary::lower::<add::Add<i8>>, [binary::Binary<add::Add<i8>>];
        ADD_F32: (F32, F32) -> F32 = binary::lower::<add::AddFloat>, [binary::Binary<add::AddFloat>];
    }
    Mul {
        MUL_I8: (I8, I8) -> I8 = binary::lower::<mul::Mul<i8>>, [binary::Binary<mul::Mul<i8>>];
        MUL_F32: (F32, F32) -> F32 = binary::lower::<mul::MulFloat>, [binary::Binary<mul::MulFloat>];
    }
    Logistic {
        LOGISTIC_I8: (I8) -> I8 = sigmoid::lower_logistic, [unary::Lookup];
        LOGISTIC_F32: (F32) -> F32 = unary::lower::<sigmoid::Logistic>, [unary::Map<sigmoid::Logistic>];
    }
    Tanh {
        TANH_I8: (I8) -> I8 = sigmoid::lower_tanh, [unary::Lookup];
        TANH_F32: (F32) -> F32 = unary::lower::<sigmoid::Tanh>, [unary::Map<sigmoid::Tanh>];
    }
    Relu {
        RELU_I8: (I8) -> I8 = relu::lower_relu, [unary::Lookup];
        RELU_F32: (F32) -> F32 = unary::lower::<relu::Relu>, [unary::Map<relu::Relu>];
    }
    Relu6 {
        RELU6_I8: (I8) -> I8 = relu::lower_relu6, [unary::Lookup];
        RELU6_F32: (F32) -> F32 = unary::lower::<relu::Relu6>, [unary::Map<relu::Relu6>];
    }
    Quantize {
        QUANTIZE_F32_I8: (F32) -> I8 = unary::lower::<quantize::Quantize<i8>>, [unary::Map<quantize::Quantize<i8>>];
        QUANTIZE_F32_U8: (F32) -> U8 = unary::lower::<quantize::Quantize<u8>>, [unary::Map<quantize::Quantize<u8>>];
        QUANTIZE_I8_I8: (I8) -> I8 = quantize::lower_bytes::<i8, i8>, [unary::Lookup];
        QUANTIZE_I8_U8: (I8) -> U8 = quantize::lower_bytes::<i8, u8>, [unary::Lookup];
        QUANTIZE_U8_I8: (U8) -> I8 = quantize::lower_bytes::<u8, i8>, [unary::Lookup];
    }
    Dequantize {
        DEQUANTIZE_I8: (I8) -> F32 = unary::lower::<quantize::Dequantize<i8>>, [unary::Map<quantize::Dequantize<i8>>];
        DEQUANTIZE_U8: (U8) -> F32 = unary::lower::<quantize::Dequantize<u8>>, [unary::Map<quantize::Dequantize<u8>>];
    }
}
