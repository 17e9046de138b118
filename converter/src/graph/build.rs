//! Shorthands for the nodes that every importer and pass builds.

use flatling_runtime::Element;
use flatling_schema::options::{AddOptions, MulOptions, ReduceOptions, ReshapeOptions};

use super::{Graph, Operator, Shape, Value, ValueId};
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

    /// Adds a node that only moves the elements of its first input, so that its result keeps their scales.
    pub fn rearrange(&mut self, operator: Operator, inputs: &[ValueId]) -> Result<ValueId> {
        let scales = self[inputs[0]].scales.clone();
        let inputs = inputs.iter().copied().map(Some).collect();
        Ok(self.add_node_with(operator, inputs, |_, output| output.scales = scales.clone())?[0])
    }

    /// `input` with other dimensions.
    pub fn reshape(&mut self, input: ValueId, dims: &[usize]) -> Result<ValueId> {
        if *self[input].shape == *dims {
            return Ok(input);
        }
        let dims = self.indices(dims)?;
        self.rearrange(Operator::Reshape(ReshapeOptions::default()), &[input, dims])
    }

    /// `input` with its axes in the order of `permutation`.
    pub fn transpose(&mut self, input: ValueId, permutation: &[usize]) -> Result<ValueId> {
        if permutation.iter().copied().eq(0..self[input].shape.len()) {
            return Ok(input);
        }
        let permutation = self.indices(permutation)?;
        self.rearrange(Operator::Transpose, &[input, permutation])
    }

    /// `input` with zeros before and after each axis.
    pub fn pad(&mut self, input: ValueId, amounts: &[[usize; 2]]) -> Result<ValueId> {
        if amounts.iter().all(|&amount| amount == [0, 0]) {
            return Ok(input);
        }
        let list = self.indices(amounts.as_flattened())?;
        let amounts = self.reshape(list, &[amounts.len(), 2])?;
        self.rearrange(Operator::Pad, &[input, amounts])
    }

    /// The mean of `input` over `axes`.
    pub fn mean(&mut self, input: ValueId, axes: &[usize], keep_dims: bool) -> Result<ValueId> {
        let axes = self.indices(axes)?;
        self.add(Operator::Mean(ReduceOptions { keep_dims }), &[input, axes])
    }

    /// The sum of two values, broadcast.
    pub fn plus(&mut self, left: ValueId, right: ValueId) -> Result<ValueId> {
        self.add(Operator::Add(AddOptions::default()), &[left, right])
    }

    /// The product of two values, broadcast.
    pub fn times(&mut self, left: ValueId, right: ValueId) -> Result<ValueId> {
        self.add(Operator::Mul(MulOptions::default()), &[left, right])
    }

    /// Batch normalization along `axis` at inference: a scale and a shift, which passes fold into weights.
    pub fn batch_norm(&mut self, input: ValueId, axis: usize, statistics: &BatchNorm) -> Result<ValueId> {
        let BatchNorm { mean, variance, gamma, beta, epsilon } = *statistics;
        let shape = self[input].shape;
        let channels = shape[shape.axis(axis as i64)?];
        if [Some(mean), Some(variance), gamma, beta].iter().flatten().any(|values| values.len() != channels) {
            return Err(Error::Source(format!(
                "the statistics of '{}' are not one for each of {channels} channels",
                self.scope
            )));
        }
        let or = |values: Option<&[f32]>, index: usize, default| {
            values.map_or(default, |values| f64::from(values[index]))
        };
        let scale =
            |index: usize| or(gamma, index, 1.0) / (f64::from(variance[index]) + f64::from(epsilon)).sqrt();
        let shift = |index: usize| or(beta, index, 0.0) - f64::from(mean[index]) * scale(index);
        let mut dims = vec![1; shape.len() - axis];
        dims[0] = channels;
        let scales = self.constant(&dims, (0..channels).map(|index| scale(index) as f32).collect())?;
        let shifts = self.constant(&dims, (0..channels).map(|index| shift(index) as f32).collect())?;
        let scaled = self.times(input, scales)?;
        self.plus(scaled, shifts)
    }
}

/// What batch normalization learned, with one value for each channel.
#[derive(Clone, Copy, Debug)]
pub struct BatchNorm<'a> {
    /// The moving mean.
    pub mean: &'a [f32],
    /// The moving variance.
    pub variance: &'a [f32],
    /// The scale, or `None` for ones.
    pub gamma: Option<&'a [f32]>,
    /// The shift, or `None` for zeros.
    pub beta: Option<&'a [f32]>,
    /// What is added to the variance.
    pub epsilon: f32,
}
