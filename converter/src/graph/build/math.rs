//! Arithmetic on broadcast operands, and reductions.

use flatling_schema::options::{ReduceOptions, SoftmaxOptions};

use crate::Result;
use crate::graph::{Graph, Operator, ValueId};

/// How to combine the elements along some axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// Their mean.
    Mean,
    /// Their sum.
    Sum,
    /// The greatest.
    Max,
    /// The least.
    Min,
    /// Their product.
    Product,
}

impl Graph {
    /// The sum of two values, broadcast.
    pub fn plus(&mut self, left: ValueId, right: ValueId) -> Result<ValueId> {
        self.add(Operator::Add(Default::default()), &[left, right])
    }

    /// The difference of two values, broadcast.
    pub fn minus(&mut self, left: ValueId, right: ValueId) -> Result<ValueId> {
        self.add(Operator::Sub(Default::default()), &[left, right])
    }

    /// The product of two values, broadcast.
    pub fn times(&mut self, left: ValueId, right: ValueId) -> Result<ValueId> {
        self.add(Operator::Mul(Default::default()), &[left, right])
    }

    /// The quotient of two values, broadcast.
    pub fn divide(&mut self, left: ValueId, right: ValueId) -> Result<ValueId> {
        self.add(Operator::Div(Default::default()), &[left, right])
    }

    /// The greater of two values, broadcast.
    pub fn maximum(&mut self, left: ValueId, right: ValueId) -> Result<ValueId> {
        self.add(Operator::Maximum, &[left, right])
    }

    /// The lesser of two values, broadcast.
    pub fn minimum(&mut self, left: ValueId, right: ValueId) -> Result<ValueId> {
        self.add(Operator::Minimum, &[left, right])
    }

    /// `base` to the power of `exponent`, broadcast.
    pub fn power(&mut self, base: ValueId, exponent: ValueId) -> Result<ValueId> {
        self.add(Operator::Pow, &[base, exponent])
    }

    /// `input * scale + shift`, for a float `input`.
    pub fn scale_shift(&mut self, mut input: ValueId, scale: f32, shift: f32) -> Result<ValueId> {
        if scale != 1.0 {
            let scale = self.scalar(scale);
            input = self.times(input, scale)?;
        }
        if shift != 0.0 {
            let shift = self.scalar(shift);
            input = self.plus(input, shift)?;
        }
        Ok(input)
    }

    /// A float `input` kept between `min` and `max`, either of which may be infinite.
    pub fn clip(&mut self, mut input: ValueId, min: f32, max: f32) -> Result<ValueId> {
        if (min, max) == (0.0, 6.0) {
            return self.add(Operator::Relu6, &[input]);
        }
        if min == 0.0 {
            input = self.add(Operator::Relu, &[input])?;
        } else if min > f32::MIN {
            let min = self.scalar(min);
            input = self.maximum(input, min)?;
        }
        if max < f32::MAX {
            let max = self.scalar(max);
            input = self.minimum(input, max)?;
        }
        Ok(input)
    }

    /// The mean of `input` over `axes`.
    pub fn mean(&mut self, input: ValueId, axes: &[usize], keep_dims: bool) -> Result<ValueId> {
        self.reduce(Reduction::Mean, input, axes, keep_dims)
    }

    /// The elements of `input` combined along `axes`. With no axes it is unchanged.
    pub fn reduce(
        &mut self,
        kind: Reduction,
        input: ValueId,
        axes: &[usize],
        keep_dims: bool,
    ) -> Result<ValueId> {
        if axes.is_empty() {
            return Ok(input);
        }
        let operator = match kind {
            Reduction::Mean => Operator::Mean,
            Reduction::Sum => Operator::Sum,
            Reduction::Max => Operator::ReduceMax,
            Reduction::Min => Operator::ReduceMin,
            Reduction::Product => Operator::ReduceProd,
        };
        let axes = self.indices(axes)?;
        self.add(operator(ReduceOptions { keep_dims }), &[input, axes])
    }

    /// The softmax of `input` along `axis`.
    pub fn softmax(&mut self, input: ValueId, axis: usize) -> Result<ValueId> {
        self.along(Operator::Softmax(SoftmaxOptions { beta: 1.0 }), input, axis)
    }

    /// The logarithm of the softmax of `input` along `axis`.
    pub fn log_softmax(&mut self, input: ValueId, axis: usize) -> Result<ValueId> {
        self.along(Operator::LogSoftmax, input, axis)
    }

    /// Applies along `axis` an operator that works along the last one.
    fn along(&mut self, operator: Operator, input: ValueId, axis: usize) -> Result<ValueId> {
        let last = self[input].shape.len().saturating_sub(1);
        let swapped = self.swap_axes(input, axis, last)?;
        let result = self.add(operator, &[swapped])?;
        self.swap_axes(result, axis, last)
    }
}
