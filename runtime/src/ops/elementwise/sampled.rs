//! Functions of one quantized value that the reference computes from the float function.

use crate::ops::prelude::*;
use crate::ops::unary::{self, Function, float_functions};

// To the last bit, these agree with the C library that the reference runs on.
float_functions! {
    Exp: |_, x| exp(x);
    Logistic: |_, x| 1.0 / (1.0 + libm::expf(-x));
    Tanh: |_, x| libm::tanhf(x);
    Log: |_, x| libm::log(x.into()) as f32;
    Elu: |_, x| if x < 0.0 { exp(x) - 1.0 } else { x };
}

pub fn exp(x: f32) -> f32 {
    libm::exp(x.into()) as f32
}

/// The float function `F` for `node`. Where it has no value, as a logarithm may not, it gives `least`.
fn total<F: Function<In = f32, Out = f32>>(
    options: &F::Options,
    node: &Node,
    least: f32,
) -> Result<impl Fn(f32) -> f32 + use<F>> {
    let params = F::prepare(options, &node.input(0)?, &node.output(0)?)?;
    Ok(move |x| Some(F::apply(&params, x)).filter(|&y| y > f32::NEG_INFINITY).unwrap_or(least))
}

/// Tabulates `F` for each value of a one-byte type.
pub fn lower_bytes<F: Function<In = f32, Out = f32>, T: Element>(
    options: &F::Options,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let (input, output) = (node.input(0)?.affine()?, node.output(0)?.affine()?);
    let function = total::<F>(options, node, output.dequantize(T::LOWEST))?;
    let steps = |value: T| libm::roundf(function(input.dequantize(value)) * (1.0 / output.scale));
    unary::lower_as_table(|value| T::from_f32(steps(value) + output.zero_point as f32), node, plan)
}

/// A function of an int16 at every 128th value.
pub type Samples = [i16; 513];

/// Stores [`Samples`] of `function`, each moved to halve the error midway to the next.
pub fn sample(
    function: &dyn Fn(f32) -> f32,
    input: Affine,
    output_scale: f32,
    plan: &mut PlanBuilder,
) -> Result<Span> {
    let (first, last) = (input.dequantize(i16::MIN), input.dequantize(i16::MAX));
    let (step, per_unit) =
        ((last - first) / 512.0, 65536.0 / (output_scale * 32767.0 + output_scale * 32768.0));
    let steps = |x: f32| function(x) * per_unit;
    plan.table::<i16>(513, |samples| {
        for (index, sample) in samples.iter_mut().enumerate() {
            let [x, next] = [index, index + 1].map(|index| first + index as f32 * step);
            let here = libm::roundf(steps(if index == 512 { last } else { x }));
            let error = libm::roundf((steps(next) + here) / 2.0) - libm::roundf(steps(x + step / 2.0));
            let is_moved = index < 512 && error.is_finite();
            *sample = if is_moved { here - libm::roundf(error / 2.0) } else { here } as i16;
        }
        Ok(())
    })
}

#[inline]
pub fn interpolate(samples: &Samples, value: i16) -> i16 {
    let index = (256 + (value >> 7)) as usize;
    let slope = samples[index + 1].wrapping_sub(samples[index]);
    samples[index].wrapping_add(((i32::from(slope) * i32::from(value & 0x7f) + 64) >> 7) as i16)
}

/// Samples `F` for int16.
pub fn lower_words<F: Function<In = f32, Out = f32>>(
    options: &F::Options,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let (input, scale) = (node.input(0)?.affine()?, node.output(0)?.symmetric_scale()?);
    let samples = sample(&total::<F>(options, node, scale * -32768.0)?, input, scale, plan)?;
    let spec = unary::spec(node, 20, plan)?;
    plan.emit::<Interpolate>(samples, spec)
}

pub struct Interpolate;

impl Routine for Interpolate {
    type Params = Span;

    fn reads(_: &Span, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, size_of::<i16>()))
    }

    fn run(samples: &Span, piece: &mut Piece) -> Result<()> {
        piece.open(|Operands { input, output, reader, .. }| {
            let samples = reader.one(*samples)?;
            unary::map(input, output, |value| interpolate(samples, value))
        })
    }
}

/// The square root of a quantized value, rounded down.
pub struct Sqrt<T>(PhantomData<T>);

impl<T: Element> Function for Sqrt<T> {
    type Options = ();
    type Params = [Affine; 2];
    type In = T;
    type Out = T;

    fn prepare(_: &(), input: &TensorInfo, output: &TensorInfo) -> Result<[Affine; 2]> {
        Ok([input.affine()?, output.affine()?])
    }

    fn apply([input, output]: &[Affine; 2], value: T) -> T {
        T::from_f32(
            libm::truncf(libm::sqrtf(input.dequantize(value)) / output.scale) + output.zero_point as f32,
        )
    }
}
