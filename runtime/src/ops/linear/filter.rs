//! A layer's weights, bias and output scaling: how they are checked, stored in the plan, and read back.

use zerocopy::FromBytes;

use super::Arithmetic;
use crate::arena::Reader;
use crate::backend::Scaling;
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
        /// Flags: not zero if the bias makes up for the input's zero point...
        is_folded: u8,
        /// ...if the bounds are narrower than the type...
        is_bounded: u8,
        /// ...and as in [`Scaling`].
        has_large_multiplier: u8,
        is_rectified: u8,
    }
}

/// The bytes that one multiplier takes in the plan.
const MULTIPLIER_BYTES: usize = size_of::<i32>() + size_of::<i8>();

impl<'a> Layer<'a> {
    /// The layer of a node whose inputs are the data, the weights and an optional bias.
    pub fn new(node: &'a Node, activation: Activation, channel_axis: usize) -> Result<Self> {
        let (input, weights, bias, output) =
            (node.input(0)?, node.input(1)?, node.optional(2)?, node.output(0)?);
        Ok(Self { input, weights, bias, output, activation, channel_axis })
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
        let scales = self.weights.quantization.scales;
        let weights = scales[if scales.len() == 1 { 0 } else { channel }].get();
        Multiplier::new(f64::from(input) * f64::from(weights) / f64::from(output))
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
        let bias = T::first_sums(self, plan)?;
        self.lower_with::<T>(weights, bias, &self.scaled_channels(may_share), plan)
    }

    /// Which channels need a multiplier of their own, if they `may_share` a per-tensor one.
    pub fn scaled_channels(&self, may_share: bool) -> impl Fn(usize) -> bool + use<> {
        let is_shared = may_share && self.weights.quantization.scales.len() == 1;
        move |channel| channel == 0 || !is_shared
    }

    /// Like [`Layer::lower`], with a given `bias`, and a multiplier for each channel that is `listed`.
    pub fn lower_with<T: Arithmetic>(
        &self,
        weights: Value,
        bias: Span,
        listed: &dyn Fn(usize) -> bool,
        plan: &mut PlanBuilder,
    ) -> Result<FilterParams> {
        let bounds = Bounds::new::<T>(self.activation, &self.output)?;
        let (zero_point, (min, max)) = (self.output.zero_point()?, bounds.get::<T>());
        let mut params = FilterParams {
            weights: plan.span(weights),
            bias,
            multipliers: Span::default(),
            bounds,
            input_zero_point: self.input.zero_point()? as i16,
            output_zero_point: zero_point as i16,
            is_folded: 0,
            is_bounded: ((min, max) != (T::LOWEST, T::HIGHEST)).into(),
            has_large_multiplier: 0,
            is_rectified: (min >= T::from_i32(zero_point)).into(),
        };
        if T::TYPE != TensorType::Float32 {
            self.lower_multipliers(listed, &mut params, plan)?;
        }
        Ok(params)
    }

    fn lower_multipliers(
        &self,
        listed: &dyn Fn(usize) -> bool,
        params: &mut FilterParams,
        plan: &mut PlanBuilder,
    ) -> Result<()> {
        self.check_weight_scales()?;
        let channels = (0..self.channels()).filter(|&channel| listed(channel));
        let count = channels.clone().count();
        params.multipliers = plan.table(count.saturating_mul(MULTIPLIER_BYTES), |table| {
            let (mantissas, shifts) = <[i32]>::mut_from_prefix_with_elems(table, count).unwrap_or_default();
            for (channel, (mantissa, shift)) in channels.zip(mantissas.iter_mut().zip(shifts)) {
                let multiplier = self.multiplier(channel)?;
                (*mantissa, *shift) = (multiplier.mantissa, multiplier.right_shift as u8);
                params.has_large_multiplier |= u8::from(multiplier.right_shift < 1);
            }
            Ok(())
        })?;
        Ok(())
    }
}

/// What an inner loop needs to compute some output channels.
#[derive(Clone, Copy)]
pub struct Filter<'a, T: Arithmetic> {
    pub weights: &'a [T::Weight],
    /// One for each channel.
    pub bias: &'a [T::Sum],
    /// A multiplier for each channel. A matrix-vector product may have one for all, and a float layer has none.
    pub scaling: Scaling<'a>,
    /// What to take off each input value. It is zero if the bias makes up for that.
    pub input_zero_point: i32,
}

impl FilterParams {
    /// These parameters, for a bias that makes up for the input's zero point.
    pub fn folded(self) -> Self {
        Self { is_folded: 1, ..self }
    }

    /// The input value that stands for zero.
    #[inline]
    pub fn padding<T: Element>(&self) -> T {
        T::from_i32(self.input_zero_point.into())
    }

    /// Applies the activation to results that are only saturated so far.
    #[inline]
    pub fn bound<T: Element>(&self, results: &mut [T], clamp: impl FnOnce(&mut [T], (T, T))) {
        if self.is_bounded != 0 {
            clamp(results, self.bounds.get());
        }
    }

    #[inline(always)]
    pub fn read<'a, T: Arithmetic>(&self, reader: &Reader<'a>) -> Result<Filter<'a, T>> {
        let multipliers = reader.get::<u8>(self.multipliers)?;
        let count = multipliers.len() / MULTIPLIER_BYTES;
        let (mantissas, shifts) = <[i32]>::ref_from_prefix_with_elems(multipliers, count).unwrap_or_default();
        Ok(Filter {
            weights: reader.get(self.weights)?,
            bias: reader.get(self.bias)?,
            scaling: Scaling {
                mantissas,
                right_shifts: <[i8]>::ref_from_bytes(shifts).unwrap_or_default(),
                zero_point: self.output_zero_point.into(),
                has_large_multiplier: self.has_large_multiplier != 0,
                is_rectified: self.is_rectified != 0,
            },
            input_zero_point: if self.is_folded == 0 { self.input_zero_point.into() } else { 0 },
        })
    }
}

impl<T: Arithmetic> Filter<'_, T> {
    #[inline]
    pub fn channels(&self) -> usize {
        self.bias.len()
    }

    /// Some channels of a filter that has a row of `depth` weights for each.
    #[inline]
    pub fn select(&self, channels: Range<usize>, depth: usize) -> Self {
        Self {
            weights: &self.weights[scaled(channels.clone(), depth)],
            bias: &self.bias[channels.clone()],
            scaling: self.scaling.select(channels),
            input_zero_point: self.input_zero_point,
        }
    }
}
