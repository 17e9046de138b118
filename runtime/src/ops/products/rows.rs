//! Products of rows with matrices, where a walk says which row meets which matrix.

use crate::backend::{Job, Matrix, Unit};
use crate::ops::linear::{Arithmetic, Filter, FilterParams, Layer, dense};
use crate::ops::prelude::*;
use crate::ops::walk::{Axis, Walk, for_each_run};

plan_data! {
    pub struct RowsParams {
        /// Through the input and the weights, with a position for each row of the output.
        axes: Span,
        depth: u32,
        filter: FilterParams,
    }

    pub struct OffsetRowsParams {
        rows: RowsParams,
        weight_zero_point: i32,
    }
}

/// Rows of `depth` values, and matrices that have such a row for each of the layer's channels.
pub struct Pairing {
    pub walk: Walk,
    pub depth: usize,
    pub operands: [Value; 2],
}

impl Pairing {
    fn step<T: Arithmetic>(&self, layer: &Layer, plan: &mut PlanBuilder) -> Result<(RowsParams, StepSpec)> {
        let (&Self { depth, operands: [input, weights], .. }, tile) = (self, T::tile(plan.backend()));
        let filter = layer.lower::<T>(weights, false, plan)?;
        let params = RowsParams { axes: plan.list(self.walk.axes())?, depth: depth as u32, filter };
        let cost = layer.channels().saturating_mul(depth + 12);
        let rows = Rows { count: self.walk.elements(), multiple: tile.lanes, cost };
        let scratch = tile.panel_bytes(depth);
        Ok((params, StepSpec { input, output: plan.output(&layer.output)?, scratch, rows }))
    }

    /// Lowers `layer` to a [`Multiply`] step.
    pub fn lower<T: Arithmetic>(&self, layer: &Layer, plan: &mut PlanBuilder) -> Result<()> {
        let (params, spec) = self.step::<T>(layer, plan)?;
        plan.emit::<Multiply<T>>(params, spec)
    }

    /// Lowers `layer` to a [`MultiplyOffset`] step.
    pub fn lower_offset(&self, mut layer: Layer, plan: &mut PlanBuilder) -> Result<()> {
        let weight_zero_point = layer.weights.zero_point()?;
        layer.weights.quantization.zero_points = &[];
        let (rows, spec) = self.step::<i8>(&layer, plan)?;
        let spec = StepSpec { scratch: layer.channels().saturating_mul(size_of::<i32>()), ..spec };
        plan.emit::<MultiplyOffset>(OffsetRowsParams { rows, weight_zero_point }, spec)
    }
}

/// FULLY_CONNECTED in int8, for weights that have a zero point.
pub fn lower_offset_dense(
    options: &FullyConnectedOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let layer = dense::layer(options, node)?;
    only_if(layer.has_offset_weights())?;
    let (depth, mut walk) = (layer.weights.shape[1], Walk::default());
    walk.push(layer.input.elements() / depth, depth.cast_signed())?;
    Pairing { walk, depth, operands: layer.operands(plan)? }.lower_offset(layer, plan)
}

/// One piece of either routine.
struct Work<'a, T: Arithmetic> {
    params: &'a RowsParams,
    axes: &'a [Axis],
    filter: Filter<'a, T>,
    rows: Range<usize>,
    operands: Operands<'a, T, T>,
}

impl<'a, T: Arithmetic> Work<'a, T> {
    fn new(params: &'a RowsParams, rows: Range<usize>, operands: Operands<'a, T, T>) -> Result<Self> {
        let (axes, filter) = (operands.reader.get(params.axes)?, params.filter.read(&operands.reader)?);
        Ok(Self { params, axes, filter, rows, operands })
    }

    /// Calls `visit` with rows that meet one matrix, that matrix, their results and the scratch.
    #[inline(always)]
    fn for_each_matrix<U: Unit<T>>(self, mut visit: impl FnMut(Matrix<T>, &Filter<T>, &mut [T], &mut [u32])) {
        let Self { params, axes, filter, rows, operands: Operands { input, output, scratch, .. } } = self;
        let (depth, channels) = (params.depth as usize, filter.channels());
        for_each_run(axes, rows, |run| {
            let together = if run.strides[1] == 0 { run.positions.len() } else { 1 };
            let outputs =
                output[scaled(run.positions.clone(), channels)].chunks_exact_mut(together * channels);
            for (first, output) in (0..).step_by(together).zip(outputs) {
                let weights = &filter.weights[run.offset(1, first).cast_unsigned()..][..channels * depth];
                let values = &input[run.offset(0, first).cast_unsigned()..];
                let rows = Matrix::new(values, together, depth, run.strides[0].cast_unsigned());
                visit(rows, &Filter { weights, ..filter }, output, scratch);
            }
        });
        params.filter.bound(output, U::clamp);
    }
}

pub struct Multiply<T>(PhantomData<T>);

impl<T: Arithmetic> Routine for Multiply<T> {
    type Params = RowsParams;

    fn run(params: &RowsParams, piece: &mut Piece) -> Result<()> {
        let (rows, backend) = (piece.rows.clone(), piece.backend);
        piece.open(|operands| Work::new(params, rows, operands).map(|work| T::dispatch(backend, work)))
    }
}

impl<T: Arithmetic> Job<T> for Work<'_, T> {
    #[inline(always)]
    fn run<U: Unit<T>>(self) {
        self.for_each_matrix::<U>(|rows, filter, output, panel| {
            U::multiply(rows, panel, filter, output, filter.channels())
        });
    }
}

/// For int8 weights with a zero point. That adds the same to each sum of a row, so it goes into the bias.
pub struct MultiplyOffset;

impl Routine for MultiplyOffset {
    type Params = OffsetRowsParams;

    fn run(params: &OffsetRowsParams, piece: &mut Piece) -> Result<()> {
        let (rows, backend) = (piece.rows.clone(), piece.backend);
        piece.open(|operands| {
            let work = Work::new(&params.rows, rows, operands)?;
            i8::dispatch(backend, OffsetWork { work, weight_zero_point: params.weight_zero_point });
            Ok(())
        })
    }
}

struct OffsetWork<'a> {
    work: Work<'a, i8>,
    weight_zero_point: i32,
}

impl Job<i8> for OffsetWork<'_> {
    #[inline(always)]
    fn run<U: Unit<i8>>(self) {
        self.work.for_each_matrix::<U>(|rows, filter, output, scratch| {
            let bias = bytemuck::try_cast_slice_mut::<_, i32>(scratch).unwrap_or_default();
            for (index, output) in output.chunks_exact_mut(filter.channels()).enumerate() {
                let centred =
                    rows.row(index).iter().map(|value| i32::from(value.centre(filter.input_zero_point)));
                let excess = centred.fold(0, i32::wrapping_add).wrapping_mul(self.weight_zero_point);
                bias.iter_mut().zip(filter.bias).for_each(|(bias, own)| *bias = own.wrapping_sub(excess));
                U::multiply_vector(rows.row(index), &Filter { bias, ..*filter }, output);
            }
        });
    }
}
