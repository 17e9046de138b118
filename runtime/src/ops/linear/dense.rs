//! FULLY_CONNECTED.

use flatling_schema::WeightOrder;

use super::conv::Product;
use super::{Arithmetic, Filter, FilterParams, Layer};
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
    product(&layer).lower::<T>(&layer, layer.operands(plan)?, plan)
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

/// The rows of a matrix-vector product. Nothing overlaps, so its pieces can be longer than a convolution's.
pub fn vector_rows(layer: &Layer) -> Rows {
    Rows { count: layer.channels(), multiple: 16, cost: layer.input.elements() / 4 + 3 }
}

/// Lowers a layer whose every output is the product of the whole input with one row of weights.
pub fn emit_vector<T: Arithmetic>(
    layer: &Layer,
    [input, weights]: [Value; 2],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let params = T::lower_vector(layer, weights, plan)?;
    let spec = StepSpec::new(input, plan.output(&layer.output)?, vector_rows(layer));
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
