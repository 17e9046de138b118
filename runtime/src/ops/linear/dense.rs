//! FULLY_CONNECTED.

use flatling_schema::WeightOrder;

use super::conv::Product;
use super::{Arithmetic, Filter, FilterParams, Layer, constant};
use crate::backend::{Job, Unit};
use crate::ops::prelude::*;
use crate::ops::window::{Slide, Window};

pub fn shape(options: &FullyConnectedOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (input, [units, depth]) = (inputs.input(0)?, inputs.input(1)?.shape.dims()?);
    require(units * depth > 0, "the weights are empty")?;
    let fits = if options.keep_dims {
        input.shape.last() == Some(&depth)
    } else {
        input.elements().is_multiple_of(depth)
    };
    require(fits, "the weights do not match the input's size")?;
    let shape = if options.keep_dims {
        input.shape.with(input.shape.len() - 1, units)
    } else {
        Shape::new([input.elements() / depth, units])
    };
    outputs(input.dtype, shape?)
}

pub fn layer<'a>(options: &FullyConnectedOptions, node: &'a Node) -> Result<Layer<'a>> {
    refuse(options.weight_order != WeightOrder::RowMajor, "a shuffled weight order")?;
    Layer::new(node, options.activation, 0)
}

/// The product of the input's rows with a matrix, which is a pointwise convolution.
pub fn product(layer: &Layer) -> Product {
    let depth = layer.weights.shape[1];
    Product {
        window: Window { y: Slide::pointwise(1), x: Slide::pointwise(layer.input.elements() / depth) },
        channels: depth,
        groups: 1,
    }
}

pub fn lower<T: Arithmetic>(
    options: &FullyConnectedOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let layer = layer(options, node)?;
    only_if(!layer.has_offset_weights())?;
    product(&layer).lower_own::<T>(&layer, plan)
}

/// The layer, if it has a batch of one.
pub fn vector_layer<'a>(options: &FullyConnectedOptions, node: &'a Node) -> Result<Layer<'a>> {
    let layer = layer(options, node)?;
    only_if(layer.input.elements() == layer.weights.shape[1] && !layer.has_offset_weights())?;
    Ok(layer)
}

pub fn lower_vector<T: Arithmetic>(
    options: &FullyConnectedOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let layer = vector_layer(options, node)?;
    emit_vector::<T>(&layer, layer.operands(plan)?, plan)
}

/// Lowers a layer whose every output is the product of the whole input with one row of weights.
pub fn emit_vector<T: Arithmetic>(
    layer: &Layer,
    [input, weights]: [Value; 2],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let params = layer.lower::<T>(weights, true, plan)?;
    let rows = Rows { count: layer.channels(), multiple: 16, cost: layer.input.elements() + 12 };
    let spec = StepSpec::new(input, plan.output(&layer.output)?, rows);
    plan.emit::<Vector<T>>(params, spec)
}

/// A matrix-vector product, with a row for each output channel.
pub struct Vector<T>(PhantomData<T>);

impl<T: Arithmetic> Routine for Vector<T> {
    type Params = FilterParams;

    fn run(params: &FilterParams, piece: &mut Piece) -> Result<()> {
        let (channels, backend) = (piece.rows.clone(), piece.backend);
        piece.open(|Operands { input, output, reader, .. }| {
            let filter = &params.read(&reader)?.select(channels, input.len());
            T::dispatch(backend, MultiplyVector { params, filter, input, output });
            Ok(())
        })
    }
}

struct MultiplyVector<'a, T: Arithmetic> {
    params: &'a FilterParams,
    filter: &'a Filter<'a, T>,
    input: &'a [T],
    output: &'a mut [T],
}

impl<T: Arithmetic> Job<T> for MultiplyVector<'_, T> {
    #[inline(always)]
    fn run<U: Unit<T>>(self) {
        U::multiply_vector(self.input, self.filter, self.output);
        self.params.bound(self.output, U::clamp);
    }
}

/// Weights in place are what a loaded plan has. There, the record of a scratch buffer for each layer would
/// take more memory than these sums on the stack.
const STACKED_SUMS: usize = 24;

pub fn lower_int8_vector(options: &FullyConnectedOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    emit_in_place(&vector_layer(options, node)?, plan)
}

/// Lowers an int8 layer to an [`Int8Vector`] step that reads the weights as the file has them.
pub fn emit_in_place(layer: &Layer, plan: &mut PlanBuilder) -> Result<()> {
    let (weights, folds) = (plan.value(&layer.weights)?, plan.backend().folds_bias_for_vectors());
    let params = constant::lower_maybe_folded(layer, weights, true, folds, plan)?;
    emit_int8_vector::<false>(layer, params, plan)
}

pub fn emit_int8_vector<const IS_PACKED: bool>(
    layer: &Layer,
    params: FilterParams,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let (count, at_once) =
        (layer.channels(), if IS_PACKED { plan.backend().packed_sums() } else { STACKED_SUMS });
    let spec = StepSpec {
        input: plan.value(&layer.input)?,
        output: plan.output(&layer.output)?,
        scratch: match plan.backend().packing().filter(|_| IS_PACKED) {
            Some(packing) => packing.rows(count).min(at_once) * size_of::<i32>(),
            None => 0,
        },
        rows: Rows { count, multiple: at_once, cost: usize::MAX },
    };
    plan.emit::<Int8Vector<IS_PACKED>>(params, spec)
}

/// Like [`Vector`] for int8, with less to do for each piece, which is most of the work in a small model.
pub struct Int8Vector<const IS_PACKED: bool>;

impl<const IS_PACKED: bool> Routine for Int8Vector<IS_PACKED> {
    type Params = FilterParams;

    #[inline(always)]
    fn run(params: &FilterParams, piece: &mut Piece) -> Result<()> {
        let (channels, backend) = (piece.rows.clone(), piece.backend);
        piece.open(|Operands { input, output, scratch, reader, .. }| {
            let Filter { weights, bias, scaling, input_zero_point, .. } =
                if IS_PACKED { params.read_tables(&reader)? } else { params.read(&reader)? };
            // Any value will do but a constant, for which the compiler calls the slow `memset`.
            let mut stacked = [input_zero_point; STACKED_SUMS];
            let sums = if IS_PACKED {
                bytemuck::try_cast_slice_mut::<_, i32>(scratch).unwrap_or_default()
            } else {
                &mut stacked
            };
            let packing = backend.native_packing().filter(|_| IS_PACKED);
            let rows = packing.map_or(output.len(), |packing| packing.rows(output.len()));
            let bytes = |rows| packing.map_or(rows * input.len(), |packing| packing.bytes(rows, input.len()));
            let (weights, starts) =
                (&weights[bytes(channels.start)..][..bytes(rows)], &bias[channels.start..][..rows]);
            if IS_PACKED {
                backend.dot_packed(input, weights, starts, &mut sums[..rows]);
            } else {
                backend.dot_rows(input, input_zero_point, weights, starts, &mut sums[..rows]);
            }
            backend.requantize(&sums[..output.len()], &scaling.select(channels), output);
            params.bound(output, |values, bounds| backend.clamp(values, bounds));
            Ok(())
        })
    }
}
