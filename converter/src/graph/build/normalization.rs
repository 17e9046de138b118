//! Normalization by learned or measured statistics.

use crate::graph::{Border, Graph, Operator, Pooling, Reduction, Sliding, ValueId};
use crate::{Error, Result};

/// The least sum of squares that L2_NORMALIZATION divides by the root of.
pub const NORM_EPSILON: f32 = 1e-12;

impl Graph {
    /// `input` with zero mean and unit variance over `axes`: layer or instance normalization.
    pub fn normalize(&mut self, input: ValueId, axes: &[usize], epsilon: f32) -> Result<ValueId> {
        let mean = self.mean(input, axes, true)?;
        let squares = self.add(Operator::SquaredDifference, &[input, mean])?;
        let centred = self.minus(input, mean)?;
        self.divide_by_root_mean(centred, squares, axes, epsilon)
    }

    /// `input` over its root mean square along `axes`.
    pub fn rms_normalize(&mut self, input: ValueId, axes: &[usize], epsilon: f32) -> Result<ValueId> {
        let squares = self.times(input, input)?;
        self.divide_by_root_mean(input, squares, axes, epsilon)
    }

    fn divide_by_root_mean(
        &mut self,
        input: ValueId,
        squares: ValueId,
        axes: &[usize],
        epsilon: f32,
    ) -> Result<ValueId> {
        let variance = self.mean(squares, axes, true)?;
        let variance = self.scale_shift(variance, 1.0, epsilon)?;
        let factor = self.add(Operator::Rsqrt, &[variance])?;
        self.times(input, factor)
    }

    /// Normalizes each of `groups` runs of channels over everything but the batch.
    pub fn group_normalize(
        &mut self,
        input: ValueId,
        channel_axis: usize,
        groups: usize,
        epsilon: f32,
    ) -> Result<ValueId> {
        let (shape, channels) = (self[input].shape, self.dim(input, channel_axis)?);
        let divides = channel_axis > 0 && groups > 0 && channels.is_multiple_of(groups);
        self.require(divides, "the groups do not divide the channels")?;
        let between = shape[1..channel_axis].iter().product();
        let inner = channels / groups * shape.stride(channel_axis);
        let grouped = self.reshape(input, &[shape[0], between, groups, inner])?;
        let normalized = self.normalize(grouped, &[1, 3], epsilon)?;
        self.reshape(normalized, &shape)
    }

    /// `input / sqrt(max(sum(input^2), epsilon))`, summed over `axes`.
    pub fn l2_normalize(&mut self, input: ValueId, axes: &[usize], epsilon: f32) -> Result<ValueId> {
        let rank = self[input].shape.len();
        if epsilon == NORM_EPSILON && (1..=4).contains(&rank) && axes == [rank - 1] {
            return self.add(Operator::L2Normalization(Default::default()), &[input]);
        }
        let squares = self.times(input, input)?;
        let sum = self.reduce(Reduction::Sum, squares, axes, true)?;
        let sum = self.clip(sum, epsilon, f32::INFINITY)?;
        let factor = self.add(Operator::Rsqrt, &[sum])?;
        self.times(input, factor)
    }

    /// `input / (bias + alpha * mean(input^2)) ^ beta`, with the mean over a `window` of channels.
    ///
    /// LiteRT's reference kernel for this leaves out one channel of each window, so it is done by pooling.
    pub fn local_response(
        &mut self,
        input: ValueId,
        window: usize,
        [bias, alpha, beta]: [f32; 3],
    ) -> Result<ValueId> {
        let border = Border::Explicit(vec![[window.saturating_sub(1) / 2, window / 2]]);
        let sliding = Sliding { strides: vec![1], dilations: vec![1], border };
        let (shape, squares) = (self[input].shape, self.times(input, input)?);
        let rows = self.reshape_open(squares, &[-1, shape.innermost() as i64, 1])?;
        let means = self.pool(rows, Pooling::AverageWithPadding, &[window], &sliding, false)?;
        let means = self.reshape(means, &shape)?;
        let (base, exponent) = (self.scale_shift(means, alpha, bias)?, self.scalar(-beta));
        let factors = self.power(base, exponent)?;
        self.times(input, factors)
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
