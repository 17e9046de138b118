//! The arithmetic of layers with int16 or uint8 activations.

use flatling_schema::I64;

#[cfg(hosted)]
use crate::backend::host::{RowProduct, Vectors};
use crate::backend::{Backend, Job, Tile};
use crate::ops::activation::saturate;
use crate::ops::linear::{Arithmetic, Filter, Layer};
use crate::ops::prelude::*;

/// Declares an element type of its own, so that one tensor type can have a second arithmetic.
macro_rules! variant {
    ($(#[$meta:meta])* $name:ident($inner:ty)) => {
        plan_data! {
            $(#[$meta])*
            #[derive(Default, PartialEq, PartialOrd)]
            pub struct $name {
                value: $inner,
            }
        }

        impl Element for $name {
            const TYPE: TensorType = <$inner>::TYPE;
            const LOWEST: Self = Self { value: <$inner>::LOWEST };
            const HIGHEST: Self = Self { value: <$inner>::HIGHEST };

            fn from_f32(value: f32) -> Self {
                Self { value: <$inner>::from_f32(value) }
            }
            fn to_f32(self) -> f32 {
                self.value.to_f32()
            }
            fn from_i32(value: i32) -> Self {
                Self { value: <$inner>::from_i32(value) }
            }
            fn to_i32(self) -> i32 {
                self.value.to_i32()
            }
        }
    };
}
pub(super) use variant;

/// A table of the sum that `first` makes of each channel and its bias, which is a constant of `B`s.
pub fn tabulate_sums<B: Element, S: Plain>(
    layer: &Layer,
    plan: &mut PlanBuilder,
    first: impl Fn(usize, B) -> S,
) -> Result<Span> {
    let bias = layer.checked_bias(B::TYPE)?.map(TensorInfo::values::<B>).transpose()?.unwrap_or_default();
    plan.table(layer.channels(), |sums| {
        for (channel, sum) in sums.iter_mut().enumerate() {
            *sum = first(channel, bias.get(channel).copied().unwrap_or_default());
        }
        Ok(())
    })
}

/// The format has int16 tensors symmetric.
pub fn require_centred(tensor: &TensorInfo) -> Result<()> {
    require(tensor.zero_point()? == 0, "an int16 tensor has a zero point")
}

fn require_all_centred(layer: &Layer) -> Result<()> {
    [&layer.input, &layer.output].into_iter().try_for_each(require_centred)?;
    layer.require_centred_weights()
}

/// Scales a 64-bit sum as the reference does: the mantissa is cut to 16 bits, and there is one rounding.
#[inline(always)]
pub fn scale_wide(sum: i64, multiplier: Multiplier) -> i32 {
    let (mantissa, right_shift) = (multiplier.short_mantissa(), multiplier.right_shift);
    // The usual case needs only the high word of one product.
    if (sum >> 32) as i32 == sum as i32 >> 31 && (2..32).contains(&right_shift) {
        let high = ((i64::from(sum as i32) * i64::from(mantissa << 16)) >> 32) as i32;
        return ((high >> (right_shift - 2)) + 1) >> 1;
    }
    scale_any(sum, mantissa, right_shift)
}

#[inline(never)]
fn scale_any(sum: i64, mantissa: i32, right_shift: i32) -> i32 {
    let product = sum.wrapping_mul(mantissa.into());
    match right_shift + 15 {
        // The multiplier that stands for zero.
        47.. => 0,
        shift @ 1.. => (product.wrapping_add(1 << (shift - 1)) >> shift) as i32,
        // The reference is undefined here.
        shift => product.saturating_mul(1 << -shift).clamp(i32::MIN.into(), i32::MAX.into()) as i32,
    }
}

/// Files align constants to four bytes at best, so a 64-bit sum is a type with no alignment.
#[inline]
fn add_wide(sum: I64, term: i32) -> I64 {
    sum.get().wrapping_add(term.into()).into()
}

/// This many products of an int16 and an int8 always fit in 32 bits, where they add up much faster.
pub const RUN: usize = 256;

/// int16 activations with int8 weights, whose products the back ends add up in runs of at most [`RUN`].
#[allow(dead_code, reason = "only the tuned back ends use it")]
pub trait Wide: Arithmetic<Weight = i8> {
    fn add_run(sum: Self::Sum, run: i32) -> Self::Sum;

    /// [`Arithmetic::finish`] for several sums of one channel.
    #[inline(always)]
    fn finish_all<const N: usize>(sums: [Self::Sum; N], filter: &Filter<Self>, channel: usize) -> [Self; N] {
        let mut results = [Self::LOWEST; N];
        results.iter_mut().zip(sums).for_each(|(result, sum)| *result = Self::finish(sum, filter, channel));
        results
    }

    #[inline(always)]
    fn halves(values: &[Self]) -> &[i16] {
        bytemuck::try_cast_slice(values).unwrap_or_default()
    }
}

impl Wide for i16 {
    #[inline(always)]
    fn add_run(sum: I64, run: i32) -> I64 {
        add_wide(sum, run)
    }
}

impl Wide for Narrow {
    #[inline(always)]
    fn add_run(sum: i32, run: i32) -> i32 {
        sum.wrapping_add(run)
    }
}

/// int8 weights, and 64-bit sums.
impl Arithmetic for i16 {
    type Weight = i8;
    type Centred = i16;
    type Sum = I64;

    #[cfg(hosted)]
    const ROW_PRODUCT: Option<RowProduct<Self>> = Some(Vectors::multiply_int16);

    fn first_sums(layer: &Layer, plan: &mut PlanBuilder) -> Result<Span> {
        require_all_centred(layer)?;
        match layer.bias.map(|bias| bias.dtype) {
            Some(TensorType::Int16) => tabulate_sums(layer, plan, |_, bias: i16| I64::new(bias.into())),
            _ => layer.bias_in_place::<i64>(plan),
        }
    }

    #[inline]
    fn centre(self, _: i32) -> i16 {
        self
    }

    #[inline]
    fn multiply_add(sum: I64, value: i16, weight: i8) -> I64 {
        add_wide(sum, i32::from(value) * i32::from(weight))
    }

    #[inline]
    fn dot<V: Copy>(start: I64, values: &[V], weights: &[i8], centre: impl Fn(V) -> i16) -> I64 {
        let runs = values.chunks(RUN).zip(weights.chunks(RUN));
        runs.fold(start, |sum, (values, weights)| add_wide(sum, i8::dot(0, values, weights, &centre)))
    }

    #[inline(always)]
    fn finish(sum: I64, filter: &Filter<i16>, channel: usize) -> i16 {
        saturate(scale_wide(sum.get(), filter.scaling.multiplier(channel)))
    }

    fn tile(backend: Backend) -> Tile {
        backend.int16_tile()
    }

    #[inline]
    fn dispatch(backend: Backend, job: impl Job<Self>) {
        backend.run_wide(job);
    }
}

variant! {
    /// int16 with int8 weights and 32-bit sums, which round as int8 layers do.
    Narrow(i16)
}

impl Arithmetic for Narrow {
    type Weight = i8;
    type Centred = i16;
    type Sum = i32;

    fn first_sums(layer: &Layer, plan: &mut PlanBuilder) -> Result<Span> {
        require_all_centred(layer)?;
        layer.bias_in_place::<i32>(plan)
    }

    #[inline]
    fn centre(self, _: i32) -> i16 {
        self.value
    }

    #[inline]
    fn multiply_add(sum: i32, value: i16, weight: i8) -> i32 {
        i8::multiply_add(sum, value, weight)
    }

    #[inline]
    fn finish(sum: i32, filter: &Filter<Self>, channel: usize) -> Self {
        saturate(filter.scaling.multiplier(channel).apply(sum))
    }

    fn tile(backend: Backend) -> Tile {
        backend.int16_tile()
    }

    #[inline]
    fn dispatch(backend: Backend, job: impl Job<Self>) {
        backend.run_wide(job);
    }
}

variant! {
    /// int16 with int16 weights and 64-bit sums.
    Full(i16)
}

impl Arithmetic for Full {
    type Weight = i16;
    type Centred = i16;
    type Sum = I64;

    #[cfg(hosted)]
    const ROW_PRODUCT: Option<RowProduct<Self>> = Some(Vectors::multiply_plainly);

    fn first_sums(layer: &Layer, plan: &mut PlanBuilder) -> Result<Span> {
        i16::first_sums(layer, plan)
    }

    #[inline]
    fn centre(self, _: i32) -> i16 {
        self.value
    }

    #[inline]
    fn multiply_add(sum: I64, value: i16, weight: i16) -> I64 {
        add_wide(sum, i32::from(value) * i32::from(weight))
    }

    #[inline]
    fn finish(sum: I64, filter: &Filter<Self>, channel: usize) -> Self {
        saturate(scale_wide(sum.get(), filter.scaling.multiplier(channel)))
    }
}

plan_data! {
    /// A sum that carries the zero point of its weights through the shared loops.
    #[derive(Default)]
    pub struct OffsetSum {
        total: i32,
        zero_point: i32,
    }
}

/// The older scheme, whose weights have a zero point.
impl Arithmetic for u8 {
    type Weight = u8;
    type Centred = i16;
    type Sum = OffsetSum;

    fn first_sums(layer: &Layer, plan: &mut PlanBuilder) -> Result<Span> {
        let zero_point = layer.weights.affine()?.zero_point;
        tabulate_sums(layer, plan, |_, total| OffsetSum { total, zero_point })
    }

    #[inline]
    fn centre(self, zero_point: i32) -> i16 {
        i16::from(self).wrapping_sub(zero_point as i16)
    }

    #[inline]
    fn multiply_add(sum: OffsetSum, value: i16, weight: u8) -> OffsetSum {
        let product = i32::from(value) * i32::from(weight.centre(sum.zero_point));
        OffsetSum { total: sum.total.wrapping_add(product), ..sum }
    }

    #[inline]
    fn finish(sum: OffsetSum, filter: &Filter<u8>, channel: usize) -> u8 {
        saturate(filter.scaling.multiplier(channel).apply(sum.total).wrapping_add(filter.scaling.zero_point))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_sum_rounds_once_with_a_short_mantissa() {
        let scale = |sum, real| scale_wide(sum, Multiplier::new(real).unwrap());
        assert_eq!([5, 6, -6, -7].map(|sum| scale(sum, 0.25)), [1, 2, -1, -2]);
        // A third is 21,845 / 65,536.
        assert_eq!(scale(3 << 16, 1.0 / 3.0), 65_535);
        assert_eq!(scale(1 << 15, 0.999_999_9), 32_767);
        assert_eq!(scale(1 << 40, 0.0), 0);
        assert_eq!(scale(-(1 << 40), 1e9), i32::MIN);
    }

    #[test]
    fn a_long_wide_sum_passes_32_bits() {
        let sum = i16::dot(I64::new(1), &[i16::MIN; 1000], &[i8::MIN; 1000], |value| value);
        assert_eq!(sum.get(), (1000 << 22) + 1);
    }
}
