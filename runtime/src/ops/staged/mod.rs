//! Linear layers on a host's vector back ends.
//!
//! Prepare packs the weights once. An invocation stages a band of input rows at a time, padded and in the type
//! that the multiplier takes, and the back end sweeps its tiles over that band while it is in the cache.

mod band;
mod geometry;
mod matrices;
mod run;
mod transposed;
mod unsigned;
mod weights;

pub use matrices::{Matrices, lower_matrices};
pub use run::Staged;
pub use transposed::lower_transposed;
pub use unsigned::{FlipSign, Unsigned};

use self::geometry::{Convolution, Geometry};
use self::run::StagedParams;
use self::weights::{Filters, Pack};
use super::activation::Bounds;
use super::linear::conv::Product;
use super::linear::pruned::{Pruning, Spread};
use super::linear::{Layer, dense, depthwise};
use super::prelude::*;
use super::products::layers::{Format, Hints};
use crate::backend::host::{Kind, LANES};

/// The multiplications in a piece, which take about a millisecond.
const PIECE_WORK: usize = 1 << 26;

/// Lowers a layer in format `F`, whose activations are `T`s.
pub fn lower_conv<F: Format, T: Pack>(
    options: &Conv2dOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    only_if(plan.has_vectors())?;
    let layer = Layer::new(node, options.activation, 0)?;
    let product = Product::of(options, &layer)?;
    lower::<T>(&layer, &product, (F::input, Hints::for_conv(options, &layer, &product)), plan)
}

pub fn lower_dense<F: Format, T: Pack>(
    options: &FullyConnectedOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    only_if(plan.has_vectors())?;
    let layer = dense::layer(options, node)?;
    lower::<T>(&layer, &dense::product(&layer), (F::input, Hints::for_dense(options, &layer)), plan)
}

pub fn lower_depthwise<F: Format, T: Pack>(
    options: &DepthwiseConv2dOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    only_if(plan.has_vectors())?;
    let (layer, window, multiplier) = depthwise::describe(options, node)?;
    let (channels, hints) = (layer.channels() / multiplier, Hints::for_images(&layer, TensorType::Int64));
    if depthwise::is_better_as_groups(channels, multiplier) {
        return lower::<T>(&layer, &Product { window, channels, groups: channels }, (F::input, hints), plan);
    }
    let filters = Filters::of::<T>(&layer, plan)?;
    let convolution = Convolution::new(&filters, &Product { window, channels: layer.channels(), groups: 1 });
    let geometry = Geometry::new::<T>(convolution, Kind::Depthwise, plan.backend())?;
    let input = F::input(plan.value(&layer.input)?, hints, plan)?;
    let values = [depthwise::repeat(&layer, input, multiplier, plan)?, plan.output(&layer.output)?];
    emit::<T>(&filters, &geometry, values, plan)
}

/// [`Format::input`], and what it needs to know.
type Input = (fn(Value, Hints, &mut PlanBuilder) -> Result<Value>, Hints);

fn lower<T: Pack>(
    layer: &Layer,
    product: &Product,
    (input, hints): Input,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let mut filters = Filters::of::<T>(layer, plan)?;
    let pruning = pruning::<T>(layer, product);
    if let Some(pruning) = &pruning {
        filters.kept = pruning.kept().collect();
    }
    let convolution = Convolution::new(&filters, product);
    let geometry =
        Geometry::new::<T>(convolution, convolution.best_kind::<T>(plan.backend()), plan.backend())?;
    let input = input(plan.value(&layer.input)?, hints, plan)?;
    let Some(pruning) = pruning else {
        return emit::<T>(&filters, &geometry, [input, plan.output(&layer.output)?], plan);
    };
    let results = plan.temporary(layer.output.elements() / layer.channels() * filters.kept.len())?;
    emit::<T>(&filters, &geometry, [input, results], plan)?;
    Spread::emit(&pruning, layer, results, plan)
}

/// The filters to keep, if so many others are all zeros that it pays to spread the results.
fn pruning<'a, T: Pack>(layer: &Layer<'a>, product: &Product) -> Option<Pruning<'a>> {
    /// Spreading a result costs about as much as this many products.
    const SPREADING_COST: usize = 48;
    let is_possible = T::TYPE == TensorType::Int8 && layer.channel_axis == 0 && product.groups == 1;
    is_possible.then(|| Pruning::of(layer, LANES, SPREADING_COST).ok())?
}

fn emit<T: Pack>(
    filters: &Filters,
    geometry: &Geometry,
    [input, output]: [Value; 2],
    plan: &mut PlanBuilder,
) -> Result<()> {
    let (layer, bands) = (filters.layer, geometry.bands);
    let (excess, zero_point) = (unsigned::excess(&layer.output), layer.output.zero_point()?);
    let (bounds, results) = match excess {
        0 => (Bounds::new::<T>(layer.activation, &layer.output)?, output),
        _ => (
            Bounds::new::<u8>(layer.activation, &layer.output)?.lowered(excess),
            plan.temporary(output.len())?,
        ),
    };
    let (channels, has_large_multiplier) = T::store_channels(filters, &filters.vectors(geometry), plan)?;
    let padding = T::from_i32(layer.input.zero_point()? - excess);
    let params = StagedParams {
        bands,
        runs: geometry.store_runs(plan)?,
        weights: filters.store_weights::<T>(geometry, plan)?,
        channels,
        blank_row: plan.table(bands.blank_len(), |row| {
            row.fill(padding);
            Ok(())
        })?,
        bounds,
        zero_point: (zero_point - excess) as i16,
        has_large_multiplier: has_large_multiplier.into(),
        is_rectified: (bounds.get::<T>().0 >= T::from_i32(zero_point - excess)).into(),
    };
    let (count, height) =
        (layer.output.elements() / (bands.width() * layer.channels()), bands.window.y.output as usize);
    // Every band of a batch starts where it would in an image of its own.
    let unit = if count > height { height } else { bands.rows_per_band as usize };
    let rows = Rows {
        count,
        multiple: (PIECE_WORK / bands.row_work()).max(1).next_multiple_of(unit),
        cost: usize::MAX,
    };
    plan.emit::<Staged<T>>(
        params,
        StepSpec { input, output: results, scratch: bands.scratch_bytes(), rows },
    )?;
    if excess == 0 { Ok(()) } else { unsigned::flip_signs(results, output, plan) }
}

impl PlanBuilder<'_, '_> {
    /// Whether the plan is for a host with a vector back end.
    fn has_vectors(&self) -> bool {
        self.is_hosted() && self.backend().has_vectors()
    }
}
