//! CONV_2D, as a matrix product of a few pixels' patches at a time with all the filters.

use zerocopy::FromBytes;

use super::{Arithmetic, Filter, FilterParams, Layer, Residual, dense};
use crate::backend::{Job, Unit};
use crate::ops::add::Accumulate;
use crate::ops::binary::{self, Function};
use crate::ops::prelude::*;
use crate::ops::window::{Slide, Stretch, Window};

/// The window of a convolution with `weights` in OHWI order, or 1HWO.
pub fn window(options: &Conv2dOptions, input: &Shape, weights: &Shape) -> Result<Window> {
    let ([_, height, width, _], [_, taps_y, taps_x, _]) = (input.dims()?, weights.dims()?);
    require(input.elements() > 0 && weights.elements() > 0, "the input or the weights are empty")?;
    Ok(Window {
        y: Slide::new(height, taps_y as i64, options.stride_y, options.dilation_y, options.padding)?,
        x: Slide::new(width, taps_x as i64, options.stride_x, options.dilation_x, options.padding)?,
    })
}

pub fn shape(options: &Conv2dOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (input, weights) = (inputs.input(0)?, inputs.input(1)?.shape);
    let window = window(options, &input.shape, &weights)?;
    let groups = input.shape[3] / weights[3];
    let divides = groups * weights[3] == input.shape[3] && weights[0].is_multiple_of(groups);
    require(divides, "the weights do not match the input's channels")?;
    outputs(input.dtype, window.output_shape(input.shape[0], weights[0])?)
}

plan_data! {
    pub struct ConvParams {
        window: Window,
        /// The input's channels.
        channels: u32,
        groups: u32,
        filter: FilterParams,
    }

    pub struct ConvAddParams {
        conv: ConvParams,
        residual: Span,
        add: Span,
    }
}

/// The shape of a matrix product over the windows of an image.
pub struct Product {
    pub window: Window,
    /// The input's channels.
    pub channels: usize,
    pub groups: usize,
}

impl Product {
    pub fn of(options: &Conv2dOptions, layer: &Layer) -> Result<Self> {
        let (input, weights) = (layer.input.shape, layer.weights.shape);
        let window = window(options, &input, &weights)?.flattened(input[0]);
        Ok(Self { window, channels: input[3], groups: input[3] / weights[3] })
    }

    /// A [`Conv`] step from `input` to `output`, with a row of `weights` for each output channel.
    pub fn step<T: Arithmetic>(
        &self,
        layer: &Layer,
        [input, weights, output]: [Value; 3],
        plan: &mut PlanBuilder,
    ) -> Result<(ConvParams, StepSpec)> {
        let (window, channels, groups) = (self.window, self.channels as u32, self.groups as u32);
        let params = ConvParams { window, channels, groups, filter: layer.lower::<T>(weights, false, plan)? };
        let (tile, depth) = (T::tile(plan.backend()), params.depth());
        let staging = if params.is_staged(tile.granule) { depth * size_of::<T>() } else { 0 };
        let rows = Rows {
            count: output.len() / size_of::<T>() / layer.channels(),
            multiple: tile.lanes,
            cost: layer.channels().saturating_mul(depth + 12),
        };
        let scratch = tile.panel_words(depth).saturating_mul(size_of::<u32>()).saturating_add(staging);
        Ok((params, StepSpec { input, output, scratch, rows }))
    }

    /// Lowers `layer` to a [`Conv`] step.
    pub fn lower<T: Arithmetic>(
        &self,
        layer: &Layer,
        [input, weights]: [Value; 2],
        plan: &mut PlanBuilder,
    ) -> Result<()> {
        let values = [input, weights, plan.output(&layer.output)?];
        let (params, spec) = self.step::<T>(layer, values, plan)?;
        plan.emit::<Conv<T>>(params, spec)
    }
}

pub fn lower<T: Arithmetic>(options: &Conv2dOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let layer = Layer::new(node, options.activation, 0)?;
    Product::of(options, &layer)?.lower::<T>(&layer, layer.operands(plan)?, plan)
}

/// For one output pixel that reads the whole input, which would leave most of a tile empty.
pub fn lower_vector<T: Arithmetic>(
    options: &Conv2dOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let layer = Layer::new(node, options.activation, 0)?;
    let Window { y, x } = Product::of(options, &layer)?.window;
    let is_dense = y.padding + x.padding == 0 && y.dilation == 1 && x.dilation == 1;
    only_if(
        is_dense
            && layer.input.shape[1..] == layer.weights.shape[1..]
            && layer.output.elements() == layer.channels(),
    )?;
    dense::emit_vector::<T>(&layer, layer.operands(plan)?, plan)
}

/// For a convolution whose result is only added to another tensor, so that it is never stored whole.
pub fn lower_with_add<T: Residual>(
    options: &Conv2dOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let layer = Layer::new(node, options.activation, 0)?;
    let add = plan.sole_reader(node)?.filter(|next| next.code() == flatling_schema::BuiltinOperator::Add);
    let add = add.ok_or(Cause::Declined)?;
    let residual = add.input(usize::from(add.input(0)?.index == layer.output.index))?;
    let (sum, add_options) = (add.output(0)?, add.options()?);
    let same = |tensor: &TensorInfo| {
        tensor.dtype == T::TYPE && tensor.shape == layer.output.shape && !tensor.is_variable
    };
    only_if(same(&residual) && same(&sum) && add.count() == 2 && add.output_count() == 1)?;
    // A faulty addition is left to its own kernel, whose error names it.
    let function =
        T::Add::prepare(&add_options, [&layer.output, &residual], &sum).map_err(|_| Cause::Declined)?;

    let (residual, add) = (plan.read(&residual)?, plan.list(&[function])?);
    let values = [plan.value(&layer.input)?, plan.value(&layer.weights)?, plan.output(&sum)?];
    let (conv, spec) = Product::of(options, &layer)?.step::<T>(&layer, values, plan)?;
    plan.absorb_next();
    plan.emit::<ConvAdd<T>>(ConvAddParams { conv, residual, add }, spec)
}

impl ConvParams {
    fn group_channels(&self) -> usize {
        (self.channels / self.groups) as usize
    }

    /// The length of a patch.
    fn depth(&self) -> usize {
        self.window.taps() * self.group_channels()
    }

    /// Whether a patch's parts do not line up with the back end's granule, so it is assembled first.
    fn is_staged(&self, granule: usize) -> bool {
        self.window.taps() > 1 && !self.group_channels().is_multiple_of(granule)
    }
}

pub struct Conv<T>(PhantomData<T>);

impl<T: Arithmetic> Routine for Conv<T> {
    type Params = ConvParams;

    fn reads(params: &ConvParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(params.window.reads(rows), params.channels as usize * size_of::<T>()))
    }

    #[inline(never)]
    fn run(params: &ConvParams, piece: &mut Piece) -> Result<()> {
        let (pixels, backend) = (piece.rows.clone(), piece.backend);
        piece.open(|operands| {
            let filter = &params.filter.read(&operands.reader)?;
            T::dispatch(backend, Convolve { params, filter, pixels, operands });
            Ok(())
        })
    }
}

/// A [`Conv`] that adds a residual to each piece while that is still in the cache.
pub struct ConvAdd<T>(PhantomData<T>);

impl<T: Residual> Routine for ConvAdd<T> {
    type Params = ConvAddParams;

    fn reads(params: &ConvAddParams, rows: Range<usize>) -> Option<Range<usize>> {
        Conv::<T>::reads(&params.conv, rows)
    }

    fn run(params: &ConvAddParams, piece: &mut Piece) -> Result<()> {
        Conv::<T>::run(&params.conv, piece)?;
        let (pixels, backend) = (piece.rows.clone(), piece.backend);
        piece.open::<T, T>(|Operands { output, reader, .. }| {
            let residual = &reader.get(params.residual)?[scaled(pixels.clone(), output.len() / pixels.len())];
            let add = reader.one::<<T::Add as binary::Function>::Params>(params.add)?;
            T::Add::accumulate(add, backend, output, residual);
            Ok(())
        })
    }
}

struct Convolve<'a, T: Arithmetic> {
    params: &'a ConvParams,
    filter: &'a Filter<'a, T>,
    pixels: Range<usize>,
    operands: Operands<'a, T, T>,
}

impl<T: Arithmetic> Job<T> for Convolve<'_, T> {
    #[inline(always)]
    fn run<U: Unit<T>>(self) {
        let Self { params, filter, pixels, operands: Operands { input, input_start, output, scratch, .. } } =
            self;
        let (window, depth, lanes) = (&params.window, params.depth(), U::TILE.lanes);
        let (panel, staging) = scratch.split_at_mut(U::TILE.panel_words(depth));
        let staging = <[T]>::mut_from_prefix_with_elems(zerocopy::IntoBytes::as_mut_bytes(staging), depth);
        let mut staging =
            staging.ok().map(|(staging, _)| staging).filter(|_| params.is_staged(U::TILE.granule));
        let (channels, filters, zero) =
            (params.channels as usize, filter.channels(), filter.input_zero_point);
        let (group_channels, group_filters) = (params.group_channels(), filters / params.groups as usize);

        for group in 0..params.groups as usize {
            let filter = filter.select(scaled(group..group + 1, group_filters), depth);
            let (mut lane, mut tile_start) = (0, group * group_filters);
            for stretch in window.stretches(pixels.clone()) {
                let patch = Patch::new(params, &stretch);
                let mut start = stretch
                    .first_input
                    .wrapping_mul(channels)
                    .wrapping_sub(input_start)
                    .wrapping_add(group * group_channels);
                for _ in 0..stretch.pixels {
                    if let Some(staging) = &mut staging {
                        if patch.is_padded {
                            staging.fill(T::from_i32(zero));
                        }
                        patch.for_each_part(input, start, |at, part| U::copy(part, &mut staging[at..]));
                        U::pack(staging, zero, panel, lane, 0);
                    } else {
                        if patch.is_padded {
                            U::clear(panel, lane);
                        }
                        patch.for_each_part(input, start, |at, part| U::pack(part, zero, panel, lane, at));
                    }
                    start = start.wrapping_add(usize::from(window.x.stride).wrapping_mul(channels));
                    lane += 1;
                    if lane == lanes {
                        U::multiply(panel, lanes, &filter, &mut output[tile_start..], filters);
                        (lane, tile_start) = (0, tile_start + lanes * filters);
                    }
                }
            }
            if lane > 0 {
                U::multiply(panel, lane, &filter, &mut output[tile_start..], filters);
            }
        }
        params.filter.bound::<T, U>(output);
    }
}

/// Where the parts of a pixel's patch that are inside the image lie. Adjacent taps make one part.
struct Patch {
    is_padded: bool,
    len: usize,
    /// The position in the patch of the first part.
    first: usize,
    /// For rows and then parts in a row: how many, and the distance between them in the input and in the patch.
    loops: [[usize; 3]; 2],
}

impl Patch {
    #[inline(always)]
    fn new(params: &ConvParams, stretch: &Stretch) -> Self {
        let (window, channels, group_channels) =
            (&params.window, params.channels as usize, params.group_channels());
        let (taps_x, dilation) = (usize::from(window.x.taps), usize::from(window.x.dilation));
        let (y, x) = (stretch.y, stretch.x);
        let is_adjacent = dilation == 1 && params.groups == 1;
        Self {
            is_padded: y.count * x.count < window.taps(),
            len: if is_adjacent { x.count * channels } else { group_channels },
            first: (y.skipped * taps_x + x.skipped) * group_channels,
            loops: [
                [y.count, window.row_step().wrapping_mul(channels), taps_x * group_channels],
                [
                    if is_adjacent { x.count.min(1) } else { x.count },
                    dilation.wrapping_mul(channels),
                    group_channels,
                ],
            ],
        }
    }

    #[inline(always)]
    fn for_each_part<T>(&self, input: &[T], start: usize, mut visit: impl FnMut(usize, &[T])) {
        let [[rows, input_row, patch_row], [parts, input_step, patch_step]] = self.loops;
        for row in 0..rows {
            for part in 0..parts {
                let from = start + row * input_row + part * input_step;
                visit(self.first + row * patch_row + part * patch_step, &input[from..][..self.len]);
            }
        }
    }
}
