//! The int8 matrix-vector product with weights in a back end's own order, where tables are cheap.

use super::constant::{Constants, tabulate};
use super::{Form, Layer, conv, dense};
use crate::backend::Packing;
use crate::ops::prelude::*;

/// The back end's packing, if these rows of weights can have it and it pays, in so many `uses` of them.
pub fn packing_for<'a>(
    rows: impl ExactSizeIterator<Item = &'a [i8]> + Clone,
    uses: usize,
    plan: &PlanBuilder,
) -> Option<Packing> {
    let (count, depth) = (rows.len(), rows.clone().next()?.len());
    let packing = plan
        .backend()
        .packing()
        .filter(|packing| plan.tables_are_cheap() && packing.suits(count, depth, uses))?;
    rows.into_iter().all(|row| packing.holds(row)).then_some(packing)
}

/// Stores `rows` of `depth` weights with `packing`.
pub fn pack<'a>(
    packing: Packing,
    rows: impl ExactSizeIterator<Item = &'a [i8]>,
    depth: usize,
    plan: &mut PlanBuilder,
) -> Result<Value> {
    plan.table_value(packing.bytes(packing.rows(rows.len()), depth), |table| {
        rows.enumerate().for_each(|(index, row)| packing.store(index, row, table));
        Ok(())
    })
}

pub fn lower_conv(options: &Conv2dOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    lower(&conv::vector_layer(options, node)?, plan)
}

pub fn lower_dense(options: &FullyConnectedOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    lower(&dense::vector_layer(options, node)?, plan)
}

fn lower(layer: &Layer, plan: &mut PlanBuilder) -> Result<()> {
    let (constants, channels) = (Constants::of(layer)?, layer.channels());
    only_if(plan.is_sole_use(&layer.weights))?;
    let rows = (0..channels).map(|channel| constants.row(channel));
    let packing = packing_for(rows.clone(), 1, plan).ok_or(Cause::Declined)?;
    let weights = pack(packing, rows, constants.depth(), plan)?;
    let padded = packing.rows(channels);
    let start = |channel| constants.folded_bias(channel).wrapping_sub(packing.excess(constants.row(channel)));
    let starts = tabulate(padded, 0..channels, start, plan)?;
    let params =
        layer.lower_with::<i8>(weights, starts, &layer.scaled_channels(true), plan)?.in_form(Form::Folded);
    dense::emit_int8_vector::<true>(layer, params, plan)
}
