//! Matrix products other than plain convolutions and fully connected layers.

pub mod batch_matmul;
pub mod transpose_conv;
