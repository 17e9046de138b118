//! Pooling.

use super::activation::Bounds;
use super::number::greater;
use super::prelude::*;
use super::real::Math;
use super::window::{Slide, Stretch, Window};
use crate::backend::{Backend, Strides};

fn window(options: &Pool2dOptions, input: &Shape) -> Result<Window> {
    let [_, height, width, _] = input.dims()?;
    Ok(Window {
        y: Slide::new(height, options.height.into(), options.stride_y, 1, options.padding)?,
        x: Slide::new(width, options.width.into(), options.stride_x, 1, options.padding)?,
    })
}

pub fn shape(options: &Pool2dOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let input = inputs.input(0)?;
    outputs(input.dtype, window(options, &input.shape)?.output_shape(input.shape[0], input.shape[3])?)
}

/// How a window's elements combine. Integers keep their scale, as in the reference kernels.
pub trait Pooling: 'static {
    type Element: Element;
    type Total: Copy;
    const START: Self::Total;

    fn add(total: Self::Total, value: Self::Element) -> Self::Total;
    fn finish(total: Self::Total, count: usize) -> Self::Element;
}

pub struct Max<T>(PhantomData<T>);

impl<T: Element> Pooling for Max<T> {
    type Element = T;
    type Total = T;
    const START: T = T::LOWEST;

    #[inline(always)]
    fn add(total: T, value: T) -> T {
        greater(total, value)
    }

    #[inline(always)]
    fn finish(total: T, _: usize) -> T {
        total
    }
}

pub struct Average<T>(PhantomData<T>);

impl<T: Element> Pooling for Average<T> {
    type Element = T;
    type Total = i32;
    const START: i32 = 0;

    #[inline(always)]
    fn add(total: i32, value: T) -> i32 {
        total.wrapping_add(value.to_i32())
    }

    #[inline(always)]
    fn finish(total: i32, count: usize) -> T {
        /// Up to this count, multiplying a sum of bytes by the rounded-up reciprocal divides it exactly.
        const MOST_MULTIPLIED: u32 = 128;
        let (count, sign) = (count as u32, total >> 31);
        let rounded = total.unsigned_abs() + count / 2;
        let mean = match count {
            ..=MOST_MULTIPLIED if cfg!(hosted) && size_of::<T>() == 1 => {
                (rounded * (1u32 << 23).div_ceil(count)) >> 23
            }
            _ => rounded / count,
        };
        T::from_i32((mean.cast_signed() ^ sign).wrapping_sub(sign))
    }
}

pub struct AverageFloat;

impl Pooling for AverageFloat {
    type Element = f32;
    type Total = f32;
    const START: f32 = 0.0;

    #[inline(always)]
    fn add(total: f32, value: f32) -> f32 {
        total + value
    }

    #[inline(always)]
    fn finish(total: f32, count: usize) -> f32 {
        total * (1.0 / count as f32)
    }
}

/// The root of the mean square.
pub struct L2;

impl Pooling for L2 {
    type Element = f32;
    type Total = f32;
    const START: f32 = 0.0;

    #[inline(always)]
    fn add(total: f32, value: f32) -> f32 {
        total + value * value
    }

    #[inline(always)]
    fn finish(total: f32, count: usize) -> f32 {
        libm::sqrtf(total / count as f32)
    }
}

plan_data! {
    pub struct PoolParams {
        window: Window,
        channels: u32,
        bounds: Bounds,
    }
}

pub fn lower<P: Pooling>(options: &Pool2dOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (params, spec) = step::<P::Element>(options, node, plan)?;
    plan.emit::<Pool<P>>(params, spec)
}

/// For int8 windows that are small enough for the loops of a microcontroller's back end.
pub fn lower_small<const IS_AVERAGE: bool>(
    options: &Pool2dOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let taps = i64::from(options.height) * i64::from(options.width);
    only_if(taps <= Backend::MOST_POOLED_TAPS as i64 && Backend::BUILDABLE.contains(&plan.backend()))?;
    let (params, spec) = step::<i8>(options, node, plan)?;
    plan.emit::<SmallPool<IS_AVERAGE>>(params, spec)
}

fn step<T: Element>(
    options: &Pool2dOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<(PoolParams, StepSpec)> {
    let (input, output) = (node.input(0)?, node.output(0)?);
    let [batch, _, _, channels] = input.shape.dims()?;
    let window = window(options, &input.shape)?.flattened(batch);
    if input.is_quantized() {
        let (from, to) = (input.affine()?, output.affine()?);
        let is_kept = from.zero_point == to.zero_point && (from.scale - to.scale).abs() <= 1e-6;
        require(is_kept, "the input and the output differ in scale or zero point")?;
    }
    let bounds = Bounds::new::<T>(options.activation, &output)?;
    let cost = channels.saturating_mul(window.taps()).saturating_mul(8);
    let rows = Rows::new(output.elements().checked_div(channels).unwrap_or(0), cost);
    let spec = StepSpec::new(plan.value(&input)?, plan.output(&output)?, rows);
    Ok((PoolParams { window, channels: channels as u32, bounds }, spec))
}

pub struct SmallPool<const IS_AVERAGE: bool>;

impl<const IS_AVERAGE: bool> Routine for SmallPool<IS_AVERAGE> {
    type Params = PoolParams;

    fn reads(params: &PoolParams, rows: Range<usize>) -> Option<Range<usize>> {
        Pool::<Max<i8>>::reads(params, rows)
    }

    fn run(params: &PoolParams, piece: &mut Piece) -> Result<()> {
        let (rows, window, channels) = (piece.rows.clone(), &params.window, params.channels as usize);
        let backend = piece.backend;
        let level =
            |count, pixels: usize| Strides { count, from: pixels.wrapping_mul(channels), to: channels };
        piece.open::<i8, i8>(|Operands { input, input_start, output, .. }| {
            let mut rest = &mut *output;
            for Stretch { pixels, y, x, first_input } in window.stretches(rows) {
                let results;
                (results, rest) = rest.split_at_mut(pixels * channels);
                let levels = [
                    level(pixels, window.x.stride.into()),
                    level(y.count, window.row_step()),
                    level(x.count, 1),
                ];
                backend.pool::<IS_AVERAGE>(&input[first_input * channels - input_start..], levels, results);
            }
            backend.bound(params.bounds, output);
            Ok(())
        })
    }
}

pub struct Pool<P>(PhantomData<P>);

impl<P: Pooling> Routine for Pool<P> {
    type Params = PoolParams;

    fn reads(params: &PoolParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(params.window.reads(rows), params.channels as usize * size_of::<P::Element>()))
    }

    fn run(params: &PoolParams, piece: &mut Piece) -> Result<()> {
        let (rows, window, channels) = (piece.rows.clone(), &params.window, params.channels as usize);
        let backend = piece.backend;
        piece.open::<P::Element, P::Element>(|Operands { input, input_start, output, .. }| {
            let mut pixels = output.chunks_exact_mut(channels);
            for stretch in window.stretches(rows) {
                let starts = (stretch.first_input..).step_by(window.x.stride.into()).take(stretch.pixels);
                backend.vectorized_for::<P::Element>(
                    #[inline(always)]
                    |math| {
                        for (start, output) in starts.zip(&mut pixels) {
                            let patch = Patch {
                                values: &input[start * channels - input_start..],
                                size: [stretch.y.count, stretch.x.count],
                                steps: [window.row_step() * channels, channels],
                            };
                            patch.pool_all::<P>(math, params.bounds, output);
                        }
                    },
                );
            }
            Ok(())
        })
    }
}

/// The input under one window.
struct Patch<'a, T> {
    values: &'a [T],
    size: [usize; 2],
    steps: [usize; 2],
}

impl<T: Element> Patch<'_, T> {
    #[inline(always)]
    fn pool_all<P: Pooling<Element = T>>(&self, math: Math, bounds: Bounds, output: &mut [T]) {
        let done = if math.is_native {
            self.pool::<P, 8>(self.pool::<P, 32>(0, bounds, output), bounds, output)
        } else {
            let done = if Backend::HAS_VECTORS { self.pool::<P, 16>(0, bounds, output) } else { 0 };
            self.pool::<P, 4>(done, bounds, output)
        };
        self.pool::<P, 1>(done, bounds, output);
    }

    /// Pools `N` channels at a time from `first` on, and returns the first channel that is left over.
    #[inline(always)]
    fn pool<P: Pooling<Element = T>, const N: usize>(
        &self,
        mut first: usize,
        bounds: Bounds,
        output: &mut [T],
    ) -> usize {
        let ([height, width], [row_step, step]) = (self.size, self.steps);
        // Whole rows of the image follow one another.
        let (rows, len) = if width * step == row_step { (1, height * width) } else { (height, width) };
        for output in output[first..].as_chunks_mut::<N>().0 {
            let mut totals = [P::START; N];
            for y in 0..rows {
                let mut rest = &self.values[y * row_step + first..][..(len - 1) * step + N];
                while let Some(values) = rest.first_chunk::<N>() {
                    totals.iter_mut().zip(values).for_each(|(total, &value)| *total = P::add(*total, value));
                    let Some(next) = rest.get(step..) else { break };
                    rest = next;
                }
            }
            for (output, total) in output.iter_mut().zip(totals) {
                *output = bounds.apply(P::finish(total, height * width));
            }
            first += N;
        }
        first
    }
}
