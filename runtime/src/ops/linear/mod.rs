//! Layers that multiply by weights. Shapes, padding and tiling are here; the inner loops are a back end's.

mod arithmetic;
pub mod constant;
pub mod conv;
pub mod dense;
pub mod depthwise;
mod filter;
pub mod packed;
pub mod padded;
mod patches;
pub mod pruned;

pub use arithmetic::{Arithmetic, Residual, float_dot};
pub use filter::{Filter, FilterParams, Form, Layer};
