//! Combining the elements along axes, and finding their extremes.

use flatling_schema::options::{ArgMaxOptions, ArgMinOptions, CumsumOptions, ReduceOptions};

use crate::Result;
use crate::graph::{Function, Graph, Operator, TensorType, ValueId};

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
    /// Whether any is true.
    Any,
    /// Whether all are true.
    All,
}

impl Graph {
    /// The mean of `input` over `axes`.
    pub fn mean(&mut self, input: ValueId, axes: &[usize], keep_dims: bool) -> Result<ValueId> {
        self.reduce(Reduction::Mean, input, axes, keep_dims)
    }

    /// The variance of `input` over `axes`.
    pub fn variance(&mut self, input: ValueId, axes: &[usize], keep_dims: bool) -> Result<ValueId> {
        let mean = self.mean(input, axes, true)?;
        let squares = self.add(Operator::SquaredDifference, &[input, mean])?;
        self.mean(squares, axes, keep_dims)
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
            Reduction::Any => Operator::ReduceAny,
            Reduction::All => Operator::ReduceAll,
        };
        let axes = self.indices(axes)?;
        self.add(operator(ReduceOptions { keep_dims }), &[input, axes])
    }

    /// `ln(sum(exp(input)))` over `axes`. The greatest element is taken out first, so that nothing overflows.
    pub fn log_sum_exp(&mut self, input: ValueId, axes: &[usize], keep_dims: bool) -> Result<ValueId> {
        let greatest = self.reduce(Reduction::Max, input, axes, true)?;
        // An infinity less itself is not a number.
        let greatest = self.clip(greatest, f32::MIN / 2.0, f32::MAX / 2.0)?;
        let shifted = self.minus(input, greatest)?;
        let terms = self.activate(shifted, Function::Exp)?;
        let sum = self.reduce(Reduction::Sum, terms, axes, keep_dims)?;
        let (log, shape) = (self.add(Operator::Log, &[sum])?, self[sum].shape);
        let greatest = self.reshape(greatest, &shape)?;
        self.plus(log, greatest)
    }

    /// The running sums of `input` along `axis`.
    pub fn running_sum(&mut self, input: ValueId, axis: usize, options: CumsumOptions) -> Result<ValueId> {
        let axis = self.scalar(axis as i32);
        self.add(Operator::Cumsum(options), &[input, axis])
    }

    /// The position of the first greatest, or least, element along `axis`, which is dropped.
    pub fn extreme_index(
        &mut self,
        input: ValueId,
        axis: usize,
        is_greatest: bool,
        index_type: TensorType,
    ) -> Result<ValueId> {
        let operator = match is_greatest {
            true => Operator::ArgMax(ArgMaxOptions { index_type }),
            false => Operator::ArgMin(ArgMinOptions { index_type }),
        };
        let axis = self.scalar(axis as i32);
        self.add(operator, &[input, axis])
    }

    /// The `count` greatest elements along the last axis in falling order, and their int32 positions.
    pub fn top(&mut self, input: ValueId, count: usize) -> Result<Vec<ValueId>> {
        let count = self.scalar(i32::try_from(count).unwrap_or(i32::MAX));
        self.add_node(Operator::TopkV2, vec![Some(input), Some(count)])
    }
}
