//! DEPTHWISE_CONV_2D.
//!
//! Back ends see only a multiplier of 1. A large multiplier is a grouped convolution, and for a small one
//! the input's channels are repeated first.

use super::conv::{self, Product};
use super::{Arithmetic, Filter, FilterParams, Layer};
use crate::backend::{Job, Unit};
use crate::ops::copy;
use crate::ops::prelude::*;
use crate::ops::walk::Walk;
use crate::ops::window::{Stretch, Window};

/// Whether each input channel has enough filters to pay for treating it as a group of its own.
pub fn is_better_as_groups(channels: usize, multiplier: usize) -> bool {
    channels == 1 || multiplier >= 8
}

/// The options of a convolution with the same window.
pub fn as_conv(options: &DepthwiseConv2dOptions) -> Conv2dOptions {
    let &DepthwiseConv2dOptions { padding, stride_x, stride_y, dilation_x, dilation_y, .. } = options;
    Conv2dOptions { padding, stride_x, stride_y, dilation_x, dilation_y, ..Default::default() }
}

pub fn shape(options: &DepthwiseConv2dOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (input, weights) = (inputs.input(0)?, inputs.input(1)?.shape);
    let window = conv::window(&as_conv(options), &input.shape, &weights)?;
    // The multiplier follows from the shapes. As in LiteRT, the one in the options is not consulted.
    require(
        weights[0] == 1 && weights[3].is_multiple_of(input.shape[3]),
        "the weights do not match the input's channels",
    )?;
    outputs(input.dtype, window.output_shape(input.shape[0], weights[3])?)
}

/// The layer, its window and its multiplier.
pub fn describe<'a>(options: &DepthwiseConv2dOptions, node: &'a Node) -> Result<(Layer<'a>, Window, usize)> {
    let layer = Layer::new(node, options.activation, 3)?;
    let (window, multiplier) =
        (conv::window_of(&as_conv(options), &layer)?, layer.channels() / layer.input.shape[3]);
    Ok((layer, window, multiplier))
}

pub fn lower<T: Arithmetic>(
    options: &DepthwiseConv2dOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let (layer, window, multiplier) = describe(options, node)?;
    only_if(multiplier == 1)?;
    emit::<T>(&layer, window, layer.operands(plan)?, plan)
}

pub fn lower_as_groups<T: Arithmetic>(
    options: &DepthwiseConv2dOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let (layer, window, multiplier) = describe(options, node)?;
    let (channels, filters) = (layer.input.shape[3], layer.channels());
    only_if(layer.weights.data.is_some() && is_better_as_groups(channels, multiplier))?;
    let (weights, taps) = (layer.weights.values::<T::Weight>()?, window.taps());
    let transposed = |plan: &mut PlanBuilder| {
        plan.table_value(weights.len(), |table| {
            table
                .iter_mut()
                .enumerate()
                .for_each(|(index, weight)| *weight = weights[index % taps * filters + index / taps]);
            Ok(())
        })
    };
    let product = Product { window, channels, groups: channels };
    let filter = product.filter::<T>(&layer, transposed, plan)?;
    product.emit::<T>(&layer, filter, plan.value(&layer.input)?, plan)
}

pub fn lower_repeated<T: Arithmetic>(
    options: &DepthwiseConv2dOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let (layer, window, multiplier) = describe(options, node)?;
    let [input, weights] = layer.operands(plan)?;
    emit::<T>(&layer, window, [repeat(&layer, input, multiplier, plan)?, weights], plan)
}

/// The layer's `input` with each channel `multiplier` times.
pub fn repeat(layer: &Layer, input: Value, multiplier: usize, plan: &mut PlanBuilder) -> Result<Value> {
    if multiplier == 1 {
        return Ok(input);
    }
    let repeated = plan.temporary(input.len().saturating_mul(multiplier))?;
    let mut walk = Walk::default();
    walk.push(layer.input.elements(), 1)?;
    walk.push(multiplier, 0)?;
    copy::gather(input, 0, &walk, repeated, plan)?;
    Ok(repeated)
}

pub fn emit<T: Arithmetic>(
    layer: &Layer,
    window: Window,
    [input, weights]: [Value; 2],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let channels = layer.channels();
    let filter = layer.lower::<T>(weights, false, plan)?;
    let cost = channels.saturating_mul(window.taps().saturating_mul(3).saturating_add(12));
    let spec = StepSpec {
        input,
        output: plan.output(&layer.output)?,
        scratch: window.taps().saturating_mul(size_of::<Tap>()),
        rows: Rows::new(layer.output.elements() / channels, cost),
    };
    plan.emit::<Depthwise<T>>(DepthwiseParams { window, channels: channels as u32, filter }, spec)
}

plan_data! {
    pub struct DepthwiseParams {
        window: Window,
        channels: u32,
        filter: FilterParams,
    }

    /// Where the first channel of one tap is, in elements.
    pub struct Tap {
        pub input: u32,
        pub weight: u32,
    }
}

pub struct Depthwise<T>(PhantomData<T>);

impl<T: Arithmetic> Routine for Depthwise<T> {
    type Params = DepthwiseParams;

    fn reads(params: &DepthwiseParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(params.window.reads(rows), params.channels as usize * size_of::<T>()))
    }

    fn run(params: &DepthwiseParams, piece: &mut Piece) -> Result<()> {
        let (pixels, backend) = (piece.rows.clone(), piece.backend);
        piece.open(|operands| {
            let filter = &params.filter.read(&operands.reader)?;
            T::dispatch(backend, Convolve { params, filter, pixels, operands });
            Ok(())
        })
    }
}

/// Output pixels that have the same taps. Every tap of every pixel and channel is known to be in bounds.
pub struct Pixels<'a, T: Arithmetic> {
    taps: &'a [Tap],
    input: &'a [T],
    input_step: usize,
    filter: &'a Filter<'a, T>,
    output: &'a mut [T],
}

#[allow(dead_code, reason = "each back end uses only some of these")]
impl<'a, T: Arithmetic> Pixels<'a, T> {
    #[inline(always)]
    pub fn taps(&self) -> &'a [Tap] {
        self.taps
    }

    #[inline(always)]
    pub fn filter(&self) -> &'a Filter<'a, T> {
        self.filter
    }

    /// The first pixel's input, and the number of elements from one pixel's to the next.
    #[inline(always)]
    pub fn input(&self) -> (&'a [T], usize) {
        (self.input, self.input_step)
    }

    /// Every channel of every pixel. There is at least one.
    #[inline(always)]
    pub fn output(&mut self) -> Range<*mut T> {
        self.output.as_mut_ptr_range()
    }

    /// Each pixel's input and output.
    #[inline(always)]
    pub fn each(&mut self) -> impl Iterator<Item = (&'a [T], &mut [T])> {
        let (mut input, mut rest, channels, step) =
            (self.input, &mut *self.output, self.filter.channels(), self.input_step);
        core::iter::from_fn(move || {
            let pixel = (input, rest.split_off_mut(..channels)?);
            input = input.get(step..).unwrap_or_default();
            Some(pixel)
        })
    }

    /// The same pixels, for a while.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Pixels<'_, T> {
        Pixels { output: self.output, ..*self }
    }
}

struct Convolve<'a, T: Arithmetic> {
    params: &'a DepthwiseParams,
    filter: &'a Filter<'a, T>,
    pixels: Range<usize>,
    operands: Operands<'a, T, T>,
}

impl<T: Arithmetic> Job<T> for Convolve<'_, T> {
    #[inline(always)]
    fn run<U: Unit<T>>(self) {
        let Self { params, filter, pixels, operands: Operands { input, input_start, output, scratch, .. } } =
            self;
        let (window, channels) = (&params.window, filter.channels());
        let table = bytemuck::try_cast_slice_mut::<_, Tap>(scratch).unwrap_or_default();
        let input_step = usize::from(window.x.stride).wrapping_mul(channels);
        let steps = [
            Tap::steps(window.row_step(), window.x.taps.into(), channels),
            Tap::steps(window.x.dilation.into(), 1, channels),
        ];
        let mut rest = &mut *output;
        for stretch in window.stretches(pixels) {
            let output;
            (output, rest) = rest.split_at_mut(stretch.pixels * channels);
            let taps = list_taps(&stretch, steps, table);
            let mut pixels = Pixels { taps, input: &[], input_step, filter, output };
            // Offsets only grow, so the last tap bounds them all.
            if let Some(last) = taps.last() {
                let len = (stretch.pixels - 1) * input_step + last.input as usize + channels;
                pixels.input = &input[stretch.first_input * channels - input_start..][..len];
                assert!(last.weight as usize + channels <= filter.weights.len());
            }
            U::depthwise(pixels);
        }
        params.filter.bound(output, U::clamp);
    }
}

impl Tap {
    #[inline(always)]
    fn steps(pixels: usize, taps: usize, channels: usize) -> Self {
        Self { input: pixels.wrapping_mul(channels) as u32, weight: (taps * channels) as u32 }
    }

    #[inline(always)]
    fn advance(&mut self, step: Self) {
        *self = Self {
            input: self.input.wrapping_add(step.input),
            weight: self.weight.wrapping_add(step.weight),
        };
    }
}

/// Lists the taps that are inside the image, given the steps from row to row and from column to column.
#[inline(always)]
fn list_taps<'a>(stretch: &Stretch, [down, right]: [Tap; 2], table: &'a mut [Tap]) -> &'a [Tap] {
    let (y, x) = (stretch.y, stretch.x);
    let taps = &mut table[..y.count * x.count];
    let mut row = Tap { input: 0, weight: y.skipped as u32 * down.weight + x.skipped as u32 * right.weight };
    let (mut next, mut left) = (row, x.count);
    for tap in &mut *taps {
        *tap = next;
        next.advance(right);
        left -= 1;
        if left == 0 {
            row.advance(down);
            (next, left) = (row, x.count);
        }
    }
    taps
}
