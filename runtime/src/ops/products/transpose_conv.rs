//! TRANSPOSE_CONV. Its inputs are the output's shape, the weights in OHWI order, the data and a bias.
//!
//! Each output pixel gathers a patch, so no sums are stored. A pixel meets only every `stride`th tap, and which
//! ones depends on its *phase*: its position modulo the stride. Where tables are cheap, each phase has a filter
//! of just its taps. Elsewhere there is one phase with the model's own filter, and patches have zeros between.

use flatling_schema::Padding;

use super::layers::{self, Format, Hints};
use crate::backend::{Job, Matrix, Strides, Unit, gather};
use crate::ops::linear::constant::{Constants, fold};
use crate::ops::linear::{Arithmetic, Filter, FilterParams, Form, Layer};
use crate::ops::prelude::*;
use crate::ops::window::Slide;

plan_data! {
    /// How the input spreads along one axis.
    pub struct Spread {
        pub input: u32,
        pub output: u32,
        pub taps: u16,
        pub stride: u16,
        /// How many positions are cut from the start of the output.
        pub crop: u16,
        /// The stride, or 1.
        phases: u16,
    }

    pub struct TransposeConvParams {
        y: Spread,
        x: Spread,
        /// The input's channels.
        channels: u32,
        filter: FilterParams,
    }
}

impl Spread {
    fn new([input, output, taps]: [usize; 3], stride: i32, padding: Padding) -> Result<Self> {
        // The crop is the padding of the convolution that would take the output back to the input.
        let back = Slide::new(output, taps as i64, stride, 1, Padding::Same)?;
        let crop = if padding == Padding::Same { back.padding } else { 0 };
        Ok(Self {
            input: input as u32,
            output: back.input,
            taps: back.taps,
            stride: back.stride,
            crop,
            phases: 1,
        })
    }

    #[inline]
    fn phase(&self, position: usize) -> usize {
        (position + usize::from(self.crop)) % usize::from(self.phases)
    }

    /// How many taps the phases before `phase` have.
    #[inline]
    fn taps_before(&self, phase: usize) -> usize {
        phase * usize::from(self.taps / self.phases) + phase.min(usize::from(self.taps % self.phases))
    }

    #[inline]
    fn taps_of(&self, phase: usize) -> usize {
        self.taps_before(phase + 1) - self.taps_before(phase)
    }

    /// The input positions that reach an output `position`.
    #[inline]
    fn sources(&self, position: usize) -> Range<usize> {
        let (end, stride) = (position + usize::from(self.crop) + 1, usize::from(self.stride));
        let first = |end: usize| end.div_ceil(stride).min(self.input as usize);
        first(end.saturating_sub(self.taps.into()))..first(end)
    }

    /// The place, among the taps of its phase, of the one that joins `source` to `position`.
    #[inline]
    fn slot(&self, source: usize, position: usize) -> usize {
        (position + usize::from(self.crop) - source * usize::from(self.stride)) / usize::from(self.phases)
    }
}

pub fn spreads(options: &TransposeConvOptions, [input, output, weights]: [&Shape; 3]) -> Result<[Spread; 2]> {
    let spread = |axis: usize, stride| {
        Spread::new([input[axis], output[axis], weights[axis]], stride, options.padding)
    };
    Ok([spread(1, options.stride_y)?, spread(2, options.stride_x)?])
}

pub fn output_shape(inputs: &dyn Inputs) -> Result<Shape> {
    let size = inputs.input(0)?;
    if size.data.is_some() { Shape::from_signed(size.integers()?) } else { inputs.declared_output(0) }
}

pub fn shape(options: &TransposeConvOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (weights, input, shape) = (inputs.input(1)?.shape, inputs.input(2)?, output_shape(inputs)?);
    let ([batch, _, _, channels], [filters, _, _, depth]) = (input.shape.dims()?, weights.dims()?);
    let [output_batch, _, _, output_channels] = shape.dims()?;
    require(input.elements() > 0 && weights.elements() > 0, "the input or the weights are empty")?;
    require(depth == channels, "the weights do not match the input's channels")?;
    require(
        [output_batch, output_channels] == [batch, filters],
        "the output's shape does not match the operands",
    )?;
    spreads(options, [&input.shape, &shape, &weights])?;
    outputs(input.dtype, shape)
}

/// Where the filter of a phase starts among all the phases' filters, and its length, in taps of one channel.
#[inline]
fn phase_taps([y, x]: [&Spread; 2], [phase_y, phase_x]: [usize; 2]) -> [usize; 2] {
    let rows = y.taps_of(phase_y);
    [y.taps_before(phase_y) * usize::from(x.taps) + rows * x.taps_before(phase_x), rows * x.taps_of(phase_x)]
}

/// Copies `weights` in OHWI order to `table`, as one such filter after another for each phase.
fn split_phases<W: Copy>(
    weights: &[W],
    [y, x]: [&Spread; 2],
    [filters, channels]: [usize; 2],
    table: &mut [W],
) {
    let [taps_y, taps_x, phases_y, phases_x] = [y.taps, x.taps, y.phases, x.phases].map(usize::from);
    for (index, tap) in weights.chunks_exact(channels).enumerate() {
        let (filter, row, column) = (index / taps_x / taps_y, index / taps_x % taps_y, index % taps_x);
        let [before, count] = phase_taps([y, x], [row % phases_y, column % phases_x]);
        let slot = row / phases_y * x.taps_of(column % phases_x) + column / phases_x;
        table[(before * filters + filter * count + slot) * channels..][..channels].copy_from_slice(tap);
    }
}

/// An int8 filter with a bias for each phase and channel, which makes up for the input's zero point.
fn lower_folded(
    layer: &Layer,
    [y, x]: [&Spread; 2],
    weights: Value,
    plan: &mut PlanBuilder,
) -> Result<FilterParams> {
    only_if(y.phases <= y.taps && x.phases <= x.taps)?;
    let (constants, filters, zero_point) =
        (Constants::of(layer)?, layer.channels(), layer.input.zero_point()?);
    let [taps_x, phases_y, phases_x] = [x.taps, y.phases, x.phases].map(usize::from);
    let bias = plan.table(phases_y * phases_x * filters, |table| {
        table.iter_mut().enumerate().for_each(|(index, bias)| *bias = constants.bias(index % filters));
        for filter in 0..filters {
            for (tap, weights) in constants.row(filter).chunks_exact(layer.input.shape[3]).enumerate() {
                let bias = &mut table
                    [(tap / taps_x % phases_y * phases_x + tap % taps_x % phases_x) * filters + filter];
                *bias = fold(*bias, weights.iter(), zero_point);
            }
        }
        Ok(())
    })?;
    Ok(layer.lower_with::<i8>(weights, bias, &|_| true, plan)?.in_form(Form::Folded))
}

pub fn layer<'a>(options: &TransposeConvOptions, node: &'a Node) -> Result<Layer<'a>> {
    Ok(Layer { input: node.input(2)?, bias: node.optional(3)?, ..Layer::new(node, options.activation, 0)? })
}

pub fn lower<F: Format>(options: &TransposeConvOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let layer = layer(options, node)?;
    let input = layers::input::<F>(&layer, Hints::for_images(&layer, options.bias_type), plan)?;
    emit::<F::Number>(options, &layer, input, &output_shape(node)?, plan)
}

fn emit<T: Arithmetic>(
    options: &TransposeConvOptions,
    layer: &Layer,
    input: Value,
    output: &Shape,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let [mut y, mut x] = spreads(options, [&layer.input.shape, output, &layer.weights.shape])?;
    let (filters, channels, tile) = (layer.channels(), layer.input.shape[3], T::tile(plan.backend()));
    let weights = if layer.weights.data.is_some() && plan.tables_are_cheap() && y.stride.max(x.stride) > 1 {
        (y.phases, x.phases) = (y.stride, x.stride);
        let weights = layer.weights.values::<T::Weight>()?;
        plan.table_value(weights.len(), |table| {
            split_phases(weights, [&y, &x], [filters, channels], table);
            Ok(())
        })?
    } else {
        plan.value(&layer.weights)?
    };
    let folds = T::TYPE == TensorType::Int8 && tile.wants_folded_bias;
    let filter = match only_if(folds).and_then(|()| lower_folded(layer, [&y, &x], weights, plan)) {
        Err(Cause::Declined) => layer.lower::<T>(weights, false, plan)?,
        filter => filter?,
    };
    let params = TransposeConvParams { y, x, channels: channels as u32, filter };
    let depth = params.longest_patch();
    let rows = Rows {
        count: output.elements() / filters,
        multiple: tile.lanes * usize::from(x.phases),
        cost: filters.saturating_mul(depth + 12),
    };
    let scratch = tile.gathering_bytes::<T>(depth);
    let spec = StepSpec { input, output: plan.output(&layer.output)?, scratch, rows };
    plan.emit::<TransposeConv<T>>(params, spec)
}

impl TransposeConvParams {
    fn longest_patch(&self) -> usize {
        self.y.taps_of(0) * self.x.taps_of(0) * self.channels as usize
    }

    /// The input rows, counted through the batch, that reach the output row `line`, counted likewise.
    #[inline]
    fn source_lines(&self, line: usize) -> Range<usize> {
        let height = self.y.output as usize;
        let (first, sources) = (line / height * self.y.input as usize, self.y.sources(line % height));
        first + sources.start..first + sources.end
    }
}

pub struct TransposeConv<T>(PhantomData<T>);

impl<T: Arithmetic> Routine for TransposeConv<T> {
    type Params = TransposeConvParams;

    fn reads(params: &TransposeConvParams, pixels: Range<usize>) -> Option<Range<usize>> {
        let [first, last] =
            [pixels.start, pixels.end - 1].map(|pixel| params.source_lines(pixel / params.x.output as usize));
        Some(scaled(first.start..last.end, (params.x.input * params.channels) as usize * size_of::<T>()))
    }

    fn run(params: &TransposeConvParams, piece: &mut Piece) -> Result<()> {
        let (pixels, backend) = (piece.rows.clone(), piece.backend);
        piece.open(|operands| {
            let filter = &params.filter.read(&operands.reader)?;
            T::dispatch(backend, Gather { params, filter, pixels, operands });
            Ok(())
        })
    }
}

struct Gather<'a, T: Arithmetic> {
    params: &'a TransposeConvParams,
    filter: &'a Filter<'a, T>,
    pixels: Range<usize>,
    operands: Operands<'a, T, T>,
}

impl<T: Arithmetic> Job<T> for Gather<'_, T> {
    #[inline(always)]
    fn run<U: Unit<T>>(self) {
        let Self { params, filter, pixels, operands: Operands { input, input_start, output, scratch, .. } } =
            self;
        let (panel, patches) = U::TILE.split::<T>(scratch, params.longest_patch());
        let (y, x, channels, filters) =
            (&params.y, &params.x, params.channels as usize, output.len() / pixels.len());
        let (width, phases) = (x.output as usize, usize::from(x.phases));

        for line in pixels.start / width..pixels.end.div_ceil(width) {
            let (row, start) = (line % y.output as usize, line * width);
            let columns = pixels.start.saturating_sub(start)..width.min(pixels.end - start);
            let (phase_y, source_lines) = (y.phase(row), params.source_lines(line));
            // Each next source meets an earlier tap, this many places back.
            let [back_y, back_x] = [y, x].map(|spread| usize::from(spread.stride / spread.phases));
            let top_slot = if source_lines.is_empty() { 0 } else { y.slot(y.sources(row).start, row) };
            for first in columns.clone().take(phases) {
                let phase_x = x.phase(first);
                let [before, taps] = phase_taps([y, x], [phase_y, phase_x]);
                let phase = if filter.bias.len() > filters { phase_y * phases + phase_x } else { 0 };
                let bias = &filter.bias[scaled(phase..phase + 1, filters)];
                let weights = &filter.weights[scaled(before..before + taps, filters * channels)];
                let (filter, depth) = (Filter { weights, bias, ..*filter }, taps * channels);
                let row_taps = x.taps_of(phase_x);
                let mut lane = 0;
                for column in (first..columns.end).step_by(phases) {
                    let at = start + column - pixels.start;
                    if taps == 0 {
                        only_bias(&filter, &mut output[at * filters..]);
                        continue;
                    }
                    let patch = &mut patches[lane * depth..][..depth];
                    let sources = x.sources(column);
                    if source_lines.len() * sources.len() < taps {
                        U::fill(patch, params.filter.padding());
                    }
                    let left_slot = if sources.is_empty() { 0 } else { x.slot(sources.start, column) };
                    for (down, source_line) in source_lines.clone().enumerate() {
                        for (across, source_x) in sources.clone().enumerate() {
                            let from = (source_line * x.input as usize + source_x) * channels - input_start;
                            let slot = (top_slot - down * back_y) * row_taps + left_slot - across * back_x;
                            gather::<T, U>(
                                &input[from..],
                                &mut patch[slot * channels..],
                                [Strides::ONCE; 2],
                                channels,
                            );
                        }
                    }
                    lane += 1;
                    if lane == U::TILE.lanes || column + phases >= columns.end {
                        let results = &mut output[(at - (lane - 1) * phases) * filters..];
                        let stride = if lane > 1 { phases * filters } else { filters };
                        U::multiply(
                            Matrix::new(patches, lane, depth, depth),
                            panel,
                            &filter,
                            results,
                            stride,
                        );
                        lane = 0;
                    }
                }
            }
        }
        params.filter.bound(output, U::clamp);
    }
}

/// A pixel that no tap reaches, as happens when the stride is wider than the filter.
fn only_bias<T: Arithmetic>(filter: &Filter<T>, pixel: &mut [T]) {
    for (channel, (result, &bias)) in pixel.iter_mut().zip(filter.bias).enumerate() {
        *result = T::finish(bias, filter, channel);
    }
}
