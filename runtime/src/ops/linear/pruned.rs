//! CONV_2D with many filters that are all zeros, as pruning and dead channels leave them.
//!
//! Such a filter gives the same value at every pixel, padded or not. Only the others are stored and
//! multiplied; their results are then spread over a copy of the constant ones.

use zerocopy::{FromBytes, IntoBytes};

use super::Layer;
use super::constant::{Constants, tabulate};
use super::conv::{Conv, ConvParams, Product};
use crate::backend::{Job, Strides, Unit, gather};
use crate::ops::activation::Bounds;
use crate::ops::linear::Arithmetic;
use crate::ops::prelude::*;

plan_data! {
    pub struct PrunedParams {
        conv: ConvParams,
        /// A pixel with the constant channels filled in.
        template: Span,
        /// The channel of each filter that is kept, as `u16`.
        kept: Span,
    }
}

pub fn lower(options: &Conv2dOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    /// The fewest filters that every back end multiplies at full speed.
    const LEAST_KEPT: usize = 4;
    /// Spreading a channel costs about as much as this many products.
    const SPREADING_COST: usize = 12;

    let layer = Layer::new(node, options.activation, 0)?;
    let (product, channels) = (Product::of(options, &layer)?, layer.channels());
    only_if(
        plan.tables_are_cheap()
            && plan.is_sole_use(&layer.weights)
            && product.groups == 1
            && channels <= 1 << 16,
    )?;
    let constants = Constants::of(&layer)?;
    let is_live = |channel: usize| constants.row(channel).iter().any(|&weight| weight != 0);
    let too_few = (0..channels).filter(|&channel| is_live(channel)).count() < LEAST_KEPT;
    let is_kept = |channel| is_live(channel) || too_few && channel < LEAST_KEPT;
    let kept = || (0..channels).filter(|&channel| is_kept(channel));
    let (count, depth) = (kept().count(), constants.depth());
    only_if((channels - count) as u64 * (depth as u64 + 12) > (SPREADING_COST * (count + 16)) as u64)?;

    let filter = constants.store_rows(&layer, &is_kept, constants.pairs(&layer, &is_kept, plan), plan)?;
    let (bounds, zero_point) =
        (Bounds::new::<i8>(layer.activation, &layer.output)?, layer.output.zero_point()?);
    let template = plan.table::<i8>(channels, |template| {
        for (channel, value) in template.iter_mut().enumerate() {
            *value = bounds
                .narrow(layer.multiplier(channel)?.apply(constants.bias(channel)).wrapping_add(zero_point));
        }
        Ok(())
    })?;
    let kept = tabulate(count, kept(), |channel| channel as u16, plan)?;
    let values = [plan.value(&layer.input)?, plan.output(&layer.output)?];
    let (conv, mut spec) = product.step::<i8>(&layer, (filter, count), values, plan);
    spec.scratch = spec.scratch.max(count.next_multiple_of(4));
    plan.emit::<PrunedConv>(PrunedParams { conv, template, kept }, spec)
}

pub struct PrunedConv;

impl Routine for PrunedConv {
    type Params = PrunedParams;

    fn reads(params: &PrunedParams, rows: Range<usize>) -> Option<Range<usize>> {
        Conv::<i8>::reads(&params.conv, rows)
    }

    fn run(params: &PrunedParams, piece: &mut Piece) -> Result<()> {
        Conv::<i8>::run(&params.conv, piece)?;
        let backend = piece.backend;
        piece.open::<i8, i8>(|Operands { output, scratch, reader, .. }| {
            let (template, kept) = (reader.get(params.template)?, reader.get(params.kept)?);
            let results = <[i8]>::mut_from_bytes(scratch.as_mut_bytes()).unwrap_or_default();
            i8::dispatch(backend, Spread { template, kept, results, output });
            Ok(())
        })
    }
}

struct Spread<'a> {
    template: &'a [i8],
    kept: &'a [u16],
    results: &'a mut [i8],
    output: &'a mut [i8],
}

impl Job<i8> for Spread<'_> {
    #[inline(always)]
    fn run<U: Unit<i8>>(self) {
        let Self { template, kept, results, output } = self;
        // Whole words copy faster.
        let computed = kept.len().next_multiple_of(4).min(template.len());
        for pixel in output.chunks_exact_mut(template.len()) {
            gather::<i8, U>(pixel, results, [Strides::ONCE; 2], computed);
            gather::<i8, U>(template, pixel, [Strides::ONCE; 2], template.len());
            kept.iter().zip(&*results).for_each(|(&channel, &result)| pixel[usize::from(channel)] = result);
        }
    }
}
