//! Operators that combine the elements along an axis.

pub mod fold;
pub mod normalize;
pub mod normalize_quantized;
pub mod order;
pub mod spectrum;
