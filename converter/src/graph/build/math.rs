//! Arithmetic on broadcast operands.

use flatling_schema::options::SoftmaxOptions;

use crate::Result;
use crate::graph::{Graph, Operator, TensorType, ValueId};

/// A builder of a function of two values, such as [`Graph::plus`].
pub type Binary = fn(&mut Graph, ValueId, ValueId) -> Result<ValueId>;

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

    /// `chosen` where `condition` holds and `otherwise` elsewhere, all broadcast.
    pub fn select(&mut self, condition: ValueId, chosen: ValueId, otherwise: ValueId) -> Result<ValueId> {
        if let Some(holds) = self[condition].truth() {
            let shape =
                self[chosen].shape.broadcast(&self[otherwise].shape)?.broadcast(&self[condition].shape)?;
            return self.broadcast_to(if holds { chosen } else { otherwise }, &shape);
        }
        self.add(Operator::SelectV2, &[condition, chosen, otherwise])
    }

    /// Does `work` on `operands` of one type. The format only computes with narrow integers if they are
    /// quantized, so plain ones are int32 for the while.
    pub fn widened<const N: usize>(
        &mut self,
        mut operands: [ValueId; N],
        work: impl FnOnce(&mut Self, [ValueId; N]) -> Result<ValueId>,
    ) -> Result<ValueId> {
        use TensorType::*;
        let dtype = self[operands[0]].dtype;
        self.require(operands.iter().all(|&other| self[other].dtype == dtype), "its inputs differ in type")?;
        if !matches!(dtype, Bool | Int8 | Uint8 | Int16) {
            return work(self, operands);
        }
        for operand in &mut operands {
            *operand = self.cast(*operand, Int32)?;
        }
        let result = work(self, operands)?;
        if self[result].dtype == Int32 { self.cast(result, dtype) } else { Ok(result) }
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

    /// `input` kept above `min` and then below `max`, where those are given. They are broadcast.
    pub fn clip_between(&mut self, mut input: ValueId, [min, max]: [Option<ValueId>; 2]) -> Result<ValueId> {
        for (bound, limit) in [(min, Self::maximum as Binary), (max, Self::minimum)] {
            if let Some(bound) = bound {
                input = self.widened([input, bound], |graph, [input, bound]| limit(graph, input, bound))?;
            }
        }
        Ok(input)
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
