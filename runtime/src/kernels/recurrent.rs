//! Layers with state.

use super::prelude::*;
use crate::ops::recurrent::lstm::{self, Float, Integer, Lstm, Packed};
use crate::ops::recurrent::svdf::{self, Svdf};

const I16: Types = Types::of(&[TensorType::Int16]);

kernels! {
    UnidirectionalSequenceLstm {
        UNIDIRECTIONAL_SEQUENCE_LSTM_F32: (F32, F32) -> F32 = lstm::lower::<Float<f32>>, [Lstm<Float<f32>>];
        UNIDIRECTIONAL_SEQUENCE_LSTM_F32_I8: (F32, I8) -> F32 = lstm::lower::<Float<i8>>, [Lstm<Float<i8>>];
        UNIDIRECTIONAL_SEQUENCE_LSTM_PACKED_I8: (I8, I8) -> I8
            = lstm::lower::<Integer<Packed>>, [Lstm<Integer<Packed>>];
        UNIDIRECTIONAL_SEQUENCE_LSTM_I8: (I8, I8) -> I8 = lstm::lower::<Integer<i8>>, [Lstm<Integer<i8>>];
        UNIDIRECTIONAL_SEQUENCE_LSTM_I16_I8: (I16, I8) -> I16
            = lstm::lower::<Integer<i16>>, [Lstm<Integer<i16>>];
    }
    Svdf {
        SVDF_F32: (F32, F32, F32) -> F32 = svdf::lower::<svdf::Float<f32>>, [Svdf<svdf::Float<f32>>];
        SVDF_F32_I8: (F32, I8, I8) -> F32 = svdf::lower::<svdf::Float<i8>>, [Svdf<svdf::Float<i8>>];
        SVDF_I8: (I8, I8, I8) -> I8 = svdf::lower::<svdf::Integer<i8>>, [Svdf<svdf::Integer<i8>>];
        SVDF_I8_I16: (I8, I8, I16) -> I8 = svdf::lower::<svdf::Integer<i16>>, [Svdf<svdf::Integer<i16>>];
    }
}
