//! A layer's weights, bias and output scaling: how they are checked, stored in the plan, and read back.

use super::Arithmetic;
use super::padded::Amounts;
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
    /// The padding of a convolution's input, besides what its options ask for.
    pub padding: Amounts,
}

plan_data! {
    /// A [`Filter`] in the plan.
    pub struct FilterParams {
        weights: Span,
        bias: Span,
        /// The mantissa of each multiplier. A byte with the right shift of each follows.
        mantissas: Span,
        bounds: Bounds,
        input_zero_point: i16,
        output_zero_point: i16,
        /// A [`Form`].
        form: u8,
        /// Flags: not zero if the bounds are narrower than the type...
        is_bounded: u8,
        /// ...and as in [`Scaling`].
        has_large_multiplier: u8,
        is_rectified: u8,
    }
}

/// What prepare has done to a filter.
#[derive(Clone, Copy)]
pub enum Form {
    AsStored,
    /// The bias makes up for the input's zero point.
    Folded,
    /// As `Folded`; and the rows are paired as in a [`Packing`](crate::backend::Packing), so the bias is
    /// 256 times as large and makes up for the excess too.
    Paired,
}

/// The bytes that one multiplier takes in the plan.
const MULTIPLIER_BYTES: usize = size_of::<i32>() + size_of::<i8>();

impl<'a> Layer<'a> {
    /// The layer of a node whose inputs are the data, the weights and an optional bias.
    pub fn new(node: &'a Node, activation: Activation, channel_axis: usize) -> Result<Self> {
        let (input, weights, bias, output) =
            (node.input(0)?, node.input(1)?, node.optional(2)?, node.output(0)?);
        let (input, padding) = match node.fused_pad {
            Some(pad) => (pad.unpadded(input, node)?, pad.amounts),
            None => (input, Amounts::default()),
        };
        Ok(Self { input, weights, bias, output, activation, channel_axis, padding })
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
            mantissas: plan.span(Value::EMPTY),
            bounds,
            input_zero_point: self.input.zero_point()? as i16,
            output_zero_point: zero_point as i16,
            form: Form::AsStored as u8,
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
        let table = plan.table(count.saturating_mul(MULTIPLIER_BYTES).saturating_add(3) & !3, |table| {
            let (mantissas, shifts) = plain::split_mut::<i32>(table, count).unwrap_or_default();
            for (channel, (mantissa, shift)) in channels.zip(mantissas.iter_mut().zip(shifts)) {
                let multiplier = self.multiplier(channel)?;
                (*mantissa, *shift) = (multiplier.mantissa, multiplier.right_shift as u8);
                params.has_large_multiplier |= u8::from(multiplier.right_shift < 1);
            }
            Ok(())
        })?;
        params.mantissas = table.at(0..count * size_of::<i32>());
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
    #[cfg(hosted)]
    pub backend: crate::Backend,
    /// See [`Form::Paired`].
    #[allow(dead_code, reason = "only some back ends have this form")]
    pub is_paired: bool,
}

impl FilterParams {
    /// These parameters, for a filter in another form.
    pub fn in_form(self, form: Form) -> Self {
        Self { form: form as u8, ..self }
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
        self.with_operands(reader.get(self.weights)?, reader.get(self.bias)?, reader)
    }

    /// Like [`FilterParams::read`], for weights and a bias that are tables of the plan.
    #[inline(always)]
    pub fn read_tables<'a>(&self, reader: &Reader<'a>) -> Result<Filter<'a, i8>> {
        self.with_operands(reader.get_table(self.weights)?, reader.get_table(self.bias)?, reader)
    }

    #[inline(always)]
    fn with_operands<'a, T: Arithmetic>(
        &self,
        weights: &'a [T::Weight],
        bias: &'a [T::Sum],
        reader: &Reader<'a>,
    ) -> Result<Filter<'a, T>> {
        let count = self.mantissas.len() / size_of::<i32>();
        let table =
            reader.get_table::<i32>(self.mantissas.at(0..(count * MULTIPLIER_BYTES).next_multiple_of(4)))?;
        let (mantissas, shifts) = table.split_at(count);
        Ok(Filter {
            weights,
            bias,
            #[cfg(hosted)]
            backend: reader.backend,
            scaling: Scaling {
                mantissas,
                right_shifts: &bytemuck::must_cast_slice(shifts)[..count],
                zero_point: self.output_zero_point.into(),
                has_large_multiplier: self.has_large_multiplier != 0,
                is_rectified: self.is_rectified != 0,
            },
            input_zero_point: if self.form == Form::AsStored as u8 {
                self.input_zero_point.into()
            } else {
                0
            },
            is_paired: self.form == Form::Paired as u8,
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
            ..*self
        }
    }
}
