//! Functions of each quantized vector along the last axis.

use super::normalize::Function;
use crate::arena::Reader;
use crate::ops::activation::saturate;
use crate::ops::approximate::{inverse_root, logarithm};
use crate::ops::elementwise::sampled::{self, Samples, interpolate};
use crate::ops::number::greater;
use crate::ops::prelude::*;
use crate::ops::sigmoid::require_fixed_output;
use crate::ops::softmax::Exponential;
use crate::ops::unary::map;

fn greatest<T: Element>(values: &[T]) -> i32 {
    values.iter().copied().fold(T::LOWEST, greater).to_i32()
}

plan_data! {
    /// SOFTMAX in int16.
    pub struct WideSoftmax {
        /// Takes a difference to units of 10/65535.
        rescale: Multiplier,
        /// [`Samples`] of `e^x` over [-10, 0], and of `1 / (1 + x)` over [0, 1].
        exponential: Span,
        reciprocal: Span,
    }
}

impl Function for WideSoftmax {
    type Options = SoftmaxOptions;
    type Params = Self;
    type Element = i16;

    fn prepare(options: &SoftmaxOptions, node: &Node, plan: &mut PlanBuilder) -> Result<Self> {
        require_fixed_output(&node.output(0)?, Affine { scale: 1.0 / 32768.0, zero_point: 0 })?;
        let mut sample = |function, width: f32, zero_point: i16| {
            let input = Affine { scale: width / 65535.0, zero_point: zero_point.into() };
            sampled::sample(function, input, 2.0 / 65535.0, plan)
        };
        Ok(Self {
            rescale: Multiplier::new(
                f64::from(node.input(0)?.affine()?.scale) * f64::from(options.beta) / (10.0 / 65535.0),
            )?,
            exponential: sample(&sampled::exp as &dyn Fn(f32) -> f32, 10.0, i16::MAX)?,
            reciprocal: sample(&|x| 1.0 / (1.0 + x), 1.0, i16::MIN)?,
        })
    }

    fn apply(params: &Self, reader: Reader, input: &[i16], output: &mut [i16]) -> Result<()> {
        let (exponential, max) = (reader.one::<Samples>(params.exponential)?, greatest(input));
        // Beyond this difference the result is the least already, and scaling it could overflow.
        let least = i32::MIN >> (-params.rescale.right_shift).max(0);
        map(input, output, |value| {
            interpolate(
                exponential,
                saturate(params.rescale.apply((i32::from(value) - max).max(least)) + 32767),
            )
        })?;
        let sum = output.iter().fold(0, |sum: i32, &exp| sum.saturating_add(exp.into())).max(1);
        let zeros = sum.leading_zeros();
        let fraction = ((((sum << (zeros - 1)) >> 13) + 1) >> 1) - (3 << 15);
        let reciprocal = i32::from(interpolate(reader.one(params.reciprocal)?, saturate(fraction)));
        for exp in output {
            *exp = saturate(fixed_point::shift_right(i32::from(*exp) * reciprocal, 31 - zeros).max(0));
        }
        Ok(())
    }
}

plan_data! {
    pub struct LogSoftmaxParams {
        exponential: Exponential,
        /// Takes Q5 back to the input's steps.
        from_q5: Multiplier,
        table: Span,
    }
}

/// LOG_SOFTMAX of one-byte values.
pub struct LogSoftmax<T>(PhantomData<T>);

impl<T: Element> Function for LogSoftmax<T> {
    type Options = ();
    type Params = LogSoftmaxParams;
    type Element = T;

    fn prepare(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<LogSoftmaxParams> {
        require_fixed_output(
            &node.output(0)?,
            Affine { scale: 1.0 / 16.0, zero_point: T::HIGHEST.to_i32() },
        )?;
        let exponential = Exponential::new(1.0, node.input(0)?.affine()?)?;
        let Multiplier { mantissa, right_shift } = exponential.to_q5;
        refuse(right_shift >= 0, "an input scale below 2^-26")?;
        let from_q5 = Multiplier::new(libm::ldexp(1.0, 31 + right_shift) / f64::from(mantissa))?;
        Ok(LogSoftmaxParams { exponential, from_q5, table: exponential.tabulate(node, plan)? })
    }

    fn apply(params: &LogSoftmaxParams, reader: Reader, input: &[T], output: &mut [T]) -> Result<()> {
        let (exponential, table, max) = (&params.exponential, reader.get(params.table)?, greatest(input));
        let terms = input.iter().map(|value| exponential.look_up(table, (max - value.to_i32()) as u8));
        let sum = terms.map(|exp| fixed_point::shift_right(exp, 12)).fold(0, i32::saturating_add);
        let log_sum = logarithm(sum);
        let cutoff = params.from_q5.apply(log_sum.saturating_add(i32::MIN)).max(-exponential.radius - 1);
        map(input, output, |value| match value.to_i32() - max {
            difference if difference <= cutoff => T::LOWEST,
            difference => {
                let result = exponential.to_q5.apply(difference).saturating_sub(log_sum);
                saturate(fixed_point::shift_right(result, 22) + T::HIGHEST.to_i32())
            }
        })
    }
}

/// L2_NORMALIZATION of one-byte values.
pub struct L2<T>(PhantomData<T>);

impl<T: Element> Function for L2<T> {
    type Options = L2NormalizationOptions;
    /// The input's zero point.
    type Params = i32;
    type Element = T;

    fn prepare(_: &Self::Options, node: &Node, _: &mut PlanBuilder) -> Result<i32> {
        require_fixed_output(
            &node.output(0)?,
            Affine { scale: 1.0 / 128.0, zero_point: T::LOWEST.to_i32() + 128 },
        )?;
        Ok(node.input(0)?.affine()?.zero_point)
    }

    fn apply(zero_point: &i32, _: Reader, input: &[T], output: &mut [T]) -> Result<()> {
        let centred = |value: T| value.to_i32() - zero_point;
        let scale =
            inverse_root(input.iter().map(|&value| centred(value).pow(2)).fold(0, i32::saturating_add));
        map(input, output, |value| match T::TYPE {
            TensorType::Uint8 => saturate(scale.apply(centred(value) << 7) + 128),
            _ => saturate(scale.shifted(7).apply(centred(value))),
        })
    }
}
