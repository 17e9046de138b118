//! Builders for the nodes and patterns that importers and passes share.
//!
//! Data has its channels last. Each builder prefers a form that TensorFlow Lite Micro runs in int8.

mod activations;
mod arrays;
mod convolutions;
mod einsum;
mod math;
mod normalization;
mod pooling;
mod products;
mod recurrent;
mod resize;
mod sliding;

pub use activations::Function;
pub(crate) use arrays::MOST_CONCATENATED;
pub use arrays::Steps;
use flatling_runtime::Element;
pub use math::Reduction;
pub use normalization::BatchNorm;
pub use pooling::Pooling;
pub use recurrent::{Cell, Recurrence, Recurrent, RecurrentOutputs};
pub use resize::{Interpolation, Sampling};
pub use sliding::{Border, Sliding};

use super::{Graph, Shape, Value, ValueId};
use crate::{Error, Result};

impl Graph {
    /// Adds a constant of the given dimensions.
    pub fn constant<T: Element + Send>(&mut self, dims: &[usize], elements: Vec<T>) -> Result<ValueId> {
        let shape = Shape::new(dims.iter().copied())?;
        if shape.elements() != elements.len() {
            let (scope, len) = (&self.scope, elements.len());
            return Err(Error::Source(format!("'{scope}' has {len} values for a constant of shape {shape}")));
        }
        Ok(self.add_value(Value::constant(shape, elements)))
    }

    /// Adds a constant of one dimension.
    pub fn vector<T: Element + Send>(&mut self, elements: Vec<T>) -> Result<ValueId> {
        self.constant(&[elements.len()], elements)
    }

    /// Adds a constant of no dimensions.
    pub fn scalar<T: Element + Send>(&mut self, element: T) -> ValueId {
        self.add_value(Value::constant(Shape::default(), vec![element]))
    }

    /// Adds an int32 list of sizes or axes.
    pub fn indices(&mut self, indices: &[usize]) -> Result<ValueId> {
        self.vector(indices.iter().map(|&index| i32::try_from(index).unwrap_or(i32::MAX)).collect())
    }

    /// Adds a float constant of zeros.
    pub fn zeros(&mut self, dims: &[usize]) -> Result<ValueId> {
        let shape = Shape::new(dims.iter().copied())?;
        self.constant(dims, vec![0f32; shape.elements()])
    }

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
