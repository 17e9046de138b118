//! Linear layers on a host's vector back ends.
//!
//! Prepare packs the weights once. An invocation stages a band of input rows at a time, padded and in the type
//! that the multiplier takes, and the back end sweeps its tiles over that band while it is in the cache.

mod band;
mod geometry;
mod run;
mod weights;

pub use run::Staged;

use self::geometry::{Convolution, Geometry};
use self::run::StagedParams;
use self::weights::{Filters, Pack};
use super::activation::Bounds;
use super::linear::conv::Product;
use super::linear::{Layer, dense, depthwise};
use super::prelude::*;
use crate::backend::host::Kind;

/// The multiplications in a piece, which take about a millisecond.
const PIECE_WORK: usize = 1 << 26;

pub fn lower_conv<T: Pack>(options: &Conv2dOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    only_if(plan.has_vectors())?;
    let layer = Layer::new(node, options.activation, 0)?;
    lower::<T>(&layer, Product::of(options, &layer)?, plan)
}

pub fn lower_dense<T: Pack>(
    options: &FullyConnectedOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    only_if(plan.has_vectors())?;
    let layer = dense::layer(options, node)?;
    lower::<T>(&layer, dense::product(&layer), plan)
}

pub fn lower_depthwise<T: Pack>(
    options: &DepthwiseConv2dOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    only_if(plan.has_vectors())?;
    let (layer, window, multiplier) = depthwise::describe(options, node)?;
    let channels = layer.channels() / multiplier;
    if depthwise::is_better_as_groups(channels, multiplier) {
        return lower::<T>(&layer, Product { window, channels, groups: channels }, plan);
    }
    let filters = Filters::<T>::of(&layer, plan)?;
    let convolution = Convolution::new(&layer, &Product { window, channels: layer.channels(), groups: 1 });
    let geometry = Geometry::new::<T>(convolution, Kind::Depthwise, plan.backend())?;
    let input = depthwise::repeat(&layer, plan.value(&layer.input)?, multiplier, plan)?;
    emit(&filters, geometry, input, plan)
}

fn lower<T: Pack>(layer: &Layer, product: Product, plan: &mut PlanBuilder) -> Result<()> {
    let filters = Filters::<T>::of(layer, plan)?;
    let has_few_pixels =
        layer.output.elements() / layer.channels() <= Kind::most_vector_pixels::<T>(plan.backend());
    let kind = if has_few_pixels { Kind::Vector } else { Kind::Matrix };
    let geometry = Geometry::new::<T>(Convolution::new(layer, &product), kind, plan.backend())?;
    emit(&filters, geometry, plan.value(&layer.input)?, plan)
}

fn emit<T: Pack>(
    filters: &Filters<T>,
    geometry: Geometry,
    input: Value,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let (layer, bands) = (filters.layer, geometry.bands);
    let (bounds, zero_point) =
        (Bounds::new::<T>(layer.activation, &layer.output)?, layer.output.zero_point()?);
    let (channels, has_large_multiplier) = filters.store_channels(&geometry, plan)?;
    let padding = T::from_i32(layer.input.zero_point()?);
    let params = StagedParams {
        bands,
        runs: geometry.store_runs(plan)?,
        weights: filters.store_weights(&geometry, plan)?,
        channels,
        blank_row: plan.table(bands.blank_len(), |row| {
            row.fill(padding);
            Ok(())
        })?,
        bounds,
        zero_point: zero_point as i16,
        has_large_multiplier: has_large_multiplier.into(),
        is_rectified: (bounds.get::<T>().0 >= T::from_i32(zero_point)).into(),
    };
    let count = layer.output.elements() / (bands.width() * layer.channels());
    let multiple = (PIECE_WORK / bands.row_work()).max(1).next_multiple_of(bands.rows_per_band as usize);
    let rows = Rows { count, multiple, cost: usize::MAX };
    let spec = StepSpec { input, output: plan.output(&layer.output)?, scratch: bands.scratch_bytes(), rows };
    plan.emit::<Staged<T>>(params, spec)
}

impl PlanBuilder<'_, '_> {
    /// Whether the plan is for a host with a vector back end.
    fn has_vectors(&self) -> bool {
        self.is_hosted() && self.backend().has_vectors()
    }
}
