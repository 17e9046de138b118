//! The other matrix products, and the linear layers in types other than int8 and float32.

pub mod batch_matmul;
pub mod hybrid;
pub mod int4;
pub mod layers;
pub mod numbers;
pub mod rows;
pub mod transpose_conv;
