//! A layer's weights, bias and output scaling: how they are checked, stored in the plan, and read back.

use zerocopy::FromBytes;

use super::Arithmetic;
use crate::arena::Reader;
use crate::backend::Unit;
use crate::ops::activation::Bounds;
use crate::ops::prelude::*;

/// The tensors of a linear layer.
pub struct Layer<'a> {
    pub input: TensorInfo<'a>,
    pub weights: TensorInfo<'a>,
    pub bias: Option<TensorInfo<'a>>,
    pub output: TensorInfo<'a>,
    pub activation: Activation,
    /// The axis of `weights` that runs over the output channels.
    pub channel_axis: usize,
    /// Whether the reference multiplies a per-tensor scale by the input's in single precision.
    pub rounds_scale_product: bool,
}

plan_data! {
    /// A [`Filter`] in the plan.
    pub struct FilterParams {
        weights: Span,
        bias: Span,
        /// The mantissa of each multiplier, then a byte with the right shift of each.
        multipliers: Span,
        bounds: Bounds,
        input_zero_point: i16,
        output_zero_point: i16,
        /// Not zero if some multiplier is 1/2 or more.
        has_large_multiplier: u16,
        /// Not zero if the bounds are narrower than the type.
        is_bounded: u16,
    }
}

/// The bytes that one multiplier takes in the plan.
const MULTIPLIER_BYTES: usize = size_of::<i32>() + size_of::<i8>();

impl<'a> Layer<'a> {
    /// The layer of a node whose inputs are the data, the weights and an optional bias.
    pub fn new(node: &'a Node, activation: Activation, channel_axis: usize) -> Result<Self> {
        let (input, weights, bias, output) =
            (node.input(0)?, node.input(1)?, node.optional(2)?, node.output(0)?);
        let rounds_scale_product = input.dtype == TensorType::Uint8;
        Ok(Self { input, weights, bias, output, activation, channel_axis, rounds_scale_product })
    }

    /// The values of the input and of the weights.
    pub fn operands(&self, plan: &mut PlanBuilder) -> Result<[Value; 2]> {
        Ok([plan.value(&self.input)?, plan.value(&self.weights)?])
    }

    pub fn channels(&self) -> usize {
        self.weights.shape[self.channel_axis]
    }

    /// The multiplier that takes a sum of `channel` to the output's scale.
    pub fn multiplier(&self, channel: usize) -> Result<Multiplier> {
        let (input, output) = (self.input.affine()?.scale, self.output.affine()?.scale);
        let product = match self.weights.quantization.scales {
            [scale] if self.rounds_scale_product => f64::from(input * scale.get()),
            [scale] => f64::from(input) * f64::from(scale.get()),
            scales => f64::from(input) * f64::from(scales[channel].get()),
        };
        Multiplier::new(product / f64::from(output))
    }

    pub fn check_weight_scales(&self) -> Result<()> {
        let quantization = self.weights.quantization;
        let per_channel =
            quantization.scales.len() == self.channels() && quantization.axis as usize == self.channel_axis;
        require(
            quantization.scales.len() == 1 || per_channel,
            "the weights need one scale, or one for each output channel",
        )
    }

    /// Whether the weights have a zero point.
    pub fn has_offset_weights(&self) -> bool {
        self.weights.is_quantized()
            && self.weights.quantization.zero_points.iter().any(|zero| zero.get() != 0)
    }

    pub fn require_centred_weights(&self) -> Result<()> {
        refuse(self.has_offset_weights(), "a zero point in the weights")
    }

    /// The bias, if there is one. It must hold a value of `dtype` for each channel.
    pub fn checked_bias(&self, dtype: TensorType) -> Result<Option<&TensorInfo<'a>>> {
        if let Some(bias) = &self.bias {
            require(bias.dtype == dtype, "the bias has the wrong type")?;
            require(bias.elements() == self.channels(), "the bias needs one value for each output channel")?;
        }
        Ok(self.bias.as_ref())
    }

    /// The bias as the model has it, or zeros.
    pub fn bias_in_place<B: Element>(&self, plan: &mut PlanBuilder) -> Result<Span> {
        match self.checked_bias(B::TYPE)? {
            Some(bias) => plan.read(bias),
            None => plan.table::<u8>(self.channels().saturating_mul(size_of::<B>()), |_| Ok(())),
        }
    }

    /// Stores what a step needs besides `weights`. With `may_share`, a per-tensor multiplier is stored once.
    pub fn lower<T: Arithmetic>(
        &self,
        weights: Value,
        may_share: bool,
        plan: &mut PlanBuilder,
    ) -> Result<FilterParams> {
        let (channels, bias) = (self.channels(), T::first_sums(self, plan)?);
        let bounds = Bounds::new::<T>(self.activation, &self.output)?;
        let mut params = FilterParams {
            weights: plan.span(weights),
            bias,
            multipliers: Span::default(),
            bounds,
            input_zero_point: self.input.zero_point()? as i16,
            output_zero_point: self.output.zero_point()? as i16,
            has_large_multiplier: 0,
            is_bounded: (bounds.get::<T>() != (T::LOWEST, T::HIGHEST)).into(),
        };
        if T::TYPE != TensorType::Float32 {
            self.check_weight_scales()?;
            let count = if may_share { self.weights.quantization.scales.len() } else { channels };
            params.multipliers = plan.table(count.saturating_mul(MULTIPLIER_BYTES), |table| {
                let (mantissas, shifts) =
                    <[i32]>::mut_from_prefix_with_elems(table, count).unwrap_or_default();
                for (channel, (mantissa, shift)) in mantissas.iter_mut().zip(shifts).enumerate() {
                    let multiplier = self.multiplier(channel)?;
                    (*mantissa, *shift) = (multiplier.mantissa, multiplier.right_shift as u8);
                    params.has_large_multiplier |= u16::from(multiplier.right_shift < 1);
                }
                Ok(())
            })?;
        }
        Ok(params)
    }
}

/// What an inner loop needs to compute some output channels.
#[derive(Clone, Copy)]
pub struct Filter<'a, T: Arithmetic> {
    pub weights: &'a [T::Weight],
    /// One for each channel.
    pub bias: &'a [T::Sum],
    /// One for each channel. A matrix-vector product may have one for all, and a float layer has none.
    pub mantissas: &'a [i32],
    /// As many as there are mantissas.
    pub right_shifts: &'a [i8],
    pub input_zero_point: i32,
    pub output_zero_point: i32,
    /// Whether some right shift is below 1. That is rare, so tuned loops leave such channels to a slow one.
    #[cfg_attr(backend = "portable", expect(dead_code))]
    pub has_large_multiplier: bool,
}

impl FilterParams {
    /// Applies the activation to results that are only saturated so far.
    #[inline]
    pub fn bound<T: Arithmetic, U: Unit<T>>(&self, results: &mut [T]) {
        if self.is_bounded != 0 {
            U::clamp(results, self.bounds.get());
        }
    }

    pub fn read<'a, T: Arithmetic>(&self, reader: &Reader<'a>) -> Result<Filter<'a, T>> {
        let multipliers = reader.get::<u8>(self.multipliers)?;
        let count = multipliers.len() / MULTIPLIER_BYTES;
        let (mantissas, shifts) = <[i32]>::ref_from_prefix_with_elems(multipliers, count).unwrap_or_default();
        Ok(Filter {
            weights: reader.get(self.weights)?,
            bias: reader.get(self.bias)?,
            mantissas,
            right_shifts: <[i8]>::ref_from_bytes(shifts).unwrap_or_default(),
            input_zero_point: self.input_zero_point.into(),
            output_zero_point: self.output_zero_point.into(),
            has_large_multiplier: self.has_large_multiplier != 0,
        })
    }
}

impl<T: Arithmetic> Filter<'_, T> {
    #[inline]
    pub fn channels(&self) -> usize {
        self.bias.len()
    }

    #[inline]
    pub fn multiplier(&self, channel: usize) -> Multiplier {
        let index = if self.mantissas.len() == 1 { 0 } else { channel };
        Multiplier { mantissa: self.mantissas[index], right_shift: self.right_shifts[index].into() }
    }

    /// Some channels of a filter that has a row of `depth` weights for each.
    #[inline]
    pub fn select(&self, channels: Range<usize>, depth: usize) -> Self {
        let multipliers = if self.mantissas.len() > 1 { channels.clone() } else { 0..self.mantissas.len() };
        Self {
            weights: &self.weights[scaled(channels.clone(), depth)],
            bias: &self.bias[channels],
            mantissas: &self.mantissas[multipliers.clone()],
            right_shifts: &self.right_shifts[multipliers],
            ..*self
        }
    }
}
