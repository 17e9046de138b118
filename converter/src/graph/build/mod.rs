//! Builders for the nodes and patterns that importers and passes share.
//!
//! Data has its channels last. Each builder prefers a form that TensorFlow Lite Micro runs in int8.

mod activations;
mod arrays;
mod constants;
mod convolutions;
mod einsum;
mod elementary;
mod indexing;
mod math;
mod normalization;
mod padding;
mod pooling;
mod products;
mod recurrent;
mod reductions;
mod resize;
mod slices;
mod sliding;
mod volumes;

pub use activations::Function;
pub(crate) use arrays::MOST_CONCATENATED;
pub(crate) use constants::tabulate;
pub use elementary::Elementary;
pub use math::Binary;
pub use normalization::{BatchNorm, NORM_EPSILON};
pub use pooling::Pooling;
pub use recurrent::{Cell, Recurrence, Recurrent, RecurrentOutputs};
pub use reductions::Reduction;
pub use resize::{Interpolation, Sampling};
pub use slices::{Steps, Subscript};
pub use sliding::{Border, Sliding};

use super::{Graph, ValueId};
use crate::{Error, Result};

impl Graph {
    /// The error for a current layer that cannot be converted faithfully.
    pub fn refuse(&self, reason: impl Into<String>) -> Error {
        Error::unsupported(format!("'{}'", self.scope), reason)
    }

    /// The error for a current layer that makes no sense.
    pub fn invalid(&self, reason: impl AsRef<str>) -> Error {
        Error::Source(format!("'{}': {}", self.scope, reason.as_ref()))
    }

    fn require(&self, holds: bool, otherwise: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.invalid(otherwise)) }
    }

    /// The size of `value` along `axis`.
    fn dim(&self, value: ValueId, axis: usize) -> Result<usize> {
        let shape = self[value].shape;
        shape.get(axis).copied().ok_or_else(|| self.invalid(format!("the shape {shape} has no axis {axis}")))
    }
}
