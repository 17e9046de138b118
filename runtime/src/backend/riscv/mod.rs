//! Inner loops for RV32IM. There is no SIMD, but there are registers enough for large tiles.

pub mod depthwise;
pub mod matmul;
pub mod vector;

use super::Backend;

pub const BACKEND: Backend = Backend::Riscv;
/// See [`Layers::FILTERS`](super::tuned::Layers::FILTERS).
pub const FILTERS: usize = 4;
