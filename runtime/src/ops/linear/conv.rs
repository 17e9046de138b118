//! CONV_2D, as a matrix product of a few pixels' patches at a time with all the filters.

use super::patches::Convolve;
use super::{Arithmetic, FilterParams, Layer, Residual, dense, padded};
use crate::ops::add::Accumulate;
use crate::ops::binary::{self, Function};
use crate::ops::prelude::*;
use crate::ops::window::{Slide, Window};

/// The window of a convolution with `weights` in OHWI order, or 1HWO.
pub fn window(options: &Conv2dOptions, input: &Shape, weights: &Shape) -> Result<Window> {
    let ([_, height, width, _], [_, taps_y, taps_x, _]) = (input.dims()?, weights.dims()?);
    require(input.elements() > 0 && weights.elements() > 0, "the input or the weights are empty")?;
    Ok(Window {
        y: Slide::new(height, taps_y as i64, options.stride_y, options.dilation_y, options.padding)?,
        x: Slide::new(width, taps_x as i64, options.stride_x, options.dilation_x, options.padding)?,
    })
}

/// The window over the input of `layer`, in the form that runs best.
pub fn window_of(options: &Conv2dOptions, layer: &Layer) -> Result<Window> {
    let padded = padded::resized(&layer.input.shape, layer.padding, usize::wrapping_add)?;
    let Window { y, x } = window(options, &padded, &layer.weights.shape)?;
    Ok(Window { y: y.without(layer.padding[0]), x: x.without(layer.padding[1]) }.flattened(padded[0]))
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
        pub(super) window: Window,
        /// The input's channels.
        pub(super) channels: u32,
        pub(super) groups: u32,
        pub(super) filter: FilterParams,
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
        Ok(Self { window: window_of(options, layer)?, channels: input[3], groups: input[3] / weights[3] })
    }

    /// A [`Conv`] step from `input` to `output`. The `filter` has a row of weights for each of `filters` channels.
    pub fn step<T: Arithmetic>(
        &self,
        layer: &Layer,
        (filter, filters): (FilterParams, usize),
        [input, output]: [Value; 2],
        plan: &PlanBuilder,
    ) -> (ConvParams, StepSpec) {
        let (window, channels, groups) = (self.window, self.channels as u32, self.groups as u32);
        let params = ConvParams { window, channels, groups, filter };
        let (tile, depth) = (T::tile(plan.backend()), params.depth());
        let (row_bytes, cost) = (layer.channels() * size_of::<T>(), filters.saturating_mul(depth + 12));
        // Longer pieces save their fixed cost, and are cheap in memory while their output is small.
        let cost = cost.min(row_bytes.saturating_mul(32)).max(cost / 4).max(row_bytes);
        let rows = Rows { count: output.len() / row_bytes, multiple: tile.lanes, cost };
        let scratch =
            if window.is_pointwise() { tile.panel_bytes(depth) } else { tile.gathering_bytes::<T>(depth) };
        (params, StepSpec { input, output, scratch, rows })
    }

    /// The filter of `layer`, in the fastest form. If that is not a copy, it has the `weights` that are asked for.
    pub fn filter<T: Arithmetic>(
        &self,
        layer: &Layer,
        weights: impl FnOnce(&mut PlanBuilder) -> Result<Value>,
        plan: &mut PlanBuilder,
    ) -> Result<FilterParams> {
        match only_if(self.groups == 1).and_then(|()| T::lower_rearranged(layer, plan)) {
            Err(Cause::Declined) => T::lower_matrix(layer, weights(plan)?, plan),
            filter => filter,
        }
    }

    /// Lowers `layer` to a [`Conv`] step from `input`, with `filter`.
    pub fn emit<T: Arithmetic>(
        &self,
        layer: &Layer,
        filter: FilterParams,
        input: Value,
        plan: &mut PlanBuilder,
    ) -> Result<()> {
        let values = [input, plan.output(&layer.output)?];
        let (params, spec) = self.step::<T>(layer, (filter, layer.channels()), values, plan);
        plan.emit::<Conv<T>>(params, spec)
    }

    /// Lowers `layer` to a [`Conv`] step on other operands than its own.
    pub fn lower<T: Arithmetic>(
        &self,
        layer: &Layer,
        [input, weights]: [Value; 2],
        plan: &mut PlanBuilder,
    ) -> Result<()> {
        self.emit::<T>(layer, T::lower_matrix(layer, weights, plan)?, input, plan)
    }

    /// Lowers `layer` to a [`Conv`] step.
    pub fn lower_own<T: Arithmetic>(&self, layer: &Layer, plan: &mut PlanBuilder) -> Result<()> {
        let filter = self.filter::<T>(layer, |plan| plan.value(&layer.weights), plan)?;
        self.emit::<T>(layer, filter, plan.value(&layer.input)?, plan)
    }
}

pub fn lower<T: Arithmetic>(options: &Conv2dOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let layer = Layer::new(node, options.activation, 0)?;
    Product::of(options, &layer)?.lower_own::<T>(&layer, plan)
}

/// The layer, if it has one output pixel that reads the whole input. That would leave most of a tile empty.
pub fn vector_layer<'a>(options: &Conv2dOptions, node: &'a Node) -> Result<Layer<'a>> {
    let layer = Layer::new(node, options.activation, 0)?;
    let Window { y, x } = Product::of(options, &layer)?.window;
    let is_dense = y.padding == 0 && x.padding == 0 && y.dilation == 1 && x.dilation == 1;
    only_if(
        is_dense
            && layer.input.shape[1..] == layer.weights.shape[1..]
            && layer.output.elements() == layer.channels(),
    )?;
    Ok(layer)
}

pub fn lower_vector(options: &Conv2dOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    dense::emit_in_place(&vector_layer(options, node)?, plan)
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
    let product = Product::of(options, &layer)?;
    let filter = (product.filter::<T>(&layer, |plan| plan.value(&layer.weights), plan)?, layer.channels());
    let (conv, spec) =
        product.step::<T>(&layer, filter, [plan.value(&layer.input)?, plan.output(&sum)?], plan);
    plan.absorb_next();
    plan.emit::<ConvAdd<T>>(ConvAddParams { conv, residual, add }, spec)
}

impl ConvParams {
    pub(super) fn group_channels(&self) -> usize {
        (self.channels / self.groups) as usize
    }

    /// The length of a patch.
    pub(super) fn depth(&self) -> usize {
        self.window.taps() * self.group_channels()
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
