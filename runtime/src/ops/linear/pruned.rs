//! CONV_2D with many filters that are all zeros, as pruning and dead channels leave them.
//!
//! Such a filter gives the same value at every pixel, padded or not. Only the others are stored and
//! multiplied; their results are then spread over a copy of the constant ones.

use super::Layer;
use super::constant::{Constants, tabulate};
use super::conv::{Conv, ConvParams, Product};
use crate::backend::{Job, Strides, Unit, gather};
use crate::ops::activation::Bounds;
use crate::ops::linear::Arithmetic;
use crate::ops::prelude::*;

plan_data! {
    /// How the results of the kept filters become a pixel.
    pub struct Spread {
        /// A pixel with the constant channels filled in.
        template: Span,
        /// The channel of each filter that is kept, as `u16`.
        kept: Span,
    }

    pub struct PrunedParams {
        conv: ConvParams,
        spread: Spread,
    }
}

/// Which filters of a layer are worth multiplying.
pub struct Pruning<'a> {
    constants: Constants<'a>,
    channels: usize,
    /// So many are kept from the start, whatever their weights.
    leading: usize,
}

impl<'a> Pruning<'a> {
    /// Keeps no fewer than `least`. Declines unless that saves more than spreading, at a `cost` in products
    /// for each channel.
    pub fn of(layer: &Layer<'a>, least: usize, cost: usize) -> Result<Self> {
        let channels = layer.channels();
        only_if(channels <= 1 << 16)?;
        let mut pruning = Self { constants: Constants::of(layer)?, channels, leading: 0 };
        if pruning.kept().count() < least {
            pruning.leading = least;
        }
        let (count, depth) = (pruning.kept().count(), pruning.constants.depth());
        only_if((channels - count) as u64 * (depth as u64 + 12) > (cost * (count + 16)) as u64)?;
        Ok(pruning)
    }

    fn is_kept(&self, channel: usize) -> bool {
        channel < self.leading || self.constants.row(channel).iter().any(|&weight| weight != 0)
    }

    pub fn kept(&self) -> impl Iterator<Item = usize> {
        (0..self.channels).filter(|&channel| self.is_kept(channel))
    }

    fn store(&self, layer: &Layer, plan: &mut PlanBuilder) -> Result<Spread> {
        let (bounds, zero_point) =
            (Bounds::new::<i8>(layer.activation, &layer.output)?, layer.output.zero_point()?);
        let template = plan.table::<i8>(self.channels, |template| {
            for (channel, value) in template.iter_mut().enumerate() {
                *value = bounds.narrow(
                    layer.multiplier(channel)?.apply(self.constants.bias(channel)).wrapping_add(zero_point),
                );
            }
            Ok(())
        })?;
        Ok(Spread {
            template,
            kept: tabulate(self.kept().count(), self.kept(), |channel| channel as u16, plan)?,
        })
    }
}

pub fn lower(options: &Conv2dOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    /// The fewest filters that every back end multiplies at full speed.
    const LEAST_KEPT: usize = 4;
    /// Spreading a channel costs about as much as this many products.
    const SPREADING_COST: usize = 12;

    let layer = Layer::new(node, options.activation, 0)?;
    let product = Product::of(options, &layer)?;
    only_if(plan.tables_are_cheap() && plan.is_sole_use(&layer.weights) && product.groups == 1)?;
    let pruning = Pruning::of(&layer, LEAST_KEPT, SPREADING_COST)?;
    let (constants, count, is_kept) =
        (&pruning.constants, pruning.kept().count(), |channel| pruning.is_kept(channel));
    let filter = constants.store_rows(&layer, &is_kept, constants.pairs(&layer, &is_kept, plan), plan)?;
    let spread = pruning.store(&layer, plan)?;
    let values = [plan.value(&layer.input)?, plan.output(&layer.output)?];
    let (conv, mut spec) = product.step::<i8>(&layer, (filter, count), values, plan);
    spec.scratch = spec.scratch.max(count.next_multiple_of(4));
    plan.emit::<PrunedConv>(PrunedParams { conv, spread }, spec)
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
            let (template, kept) = (reader.get(params.spread.template)?, reader.get(params.spread.kept)?);
            let results = bytemuck::try_cast_slice_mut::<_, i8>(scratch).unwrap_or_default();
            i8::dispatch(backend, InPlace { template, kept, results, output });
            Ok(())
        })
    }
}

struct InPlace<'a> {
    template: &'a [i8],
    kept: &'a [u16],
    results: &'a mut [i8],
    output: &'a mut [i8],
}

impl Job<i8> for InPlace<'_> {
    #[inline(always)]
    fn run<U: Unit<i8>>(self) {
        let Self { template, kept, results, output } = self;
        // Whole words copy faster.
        let computed = kept.len().next_multiple_of(4).min(template.len());
        for pixel in output.chunks_exact_mut(template.len()) {
            gather::<i8, U>(pixel, results, [Strides::ONCE; 2], computed);
            gather::<i8, U>(template, pixel, [Strides::ONCE; 2], template.len());
            scatter(results, kept, pixel);
        }
    }
}

#[inline(always)]
fn scatter(results: &[i8], kept: &[u16], pixel: &mut [i8]) {
    kept.iter().zip(results).for_each(|(&channel, &result)| pixel[usize::from(channel)] = result);
}

/// On a host, spreading is a step of its own.
#[cfg(hosted)]
impl Spread {
    /// Makes the output of `layer` from the `results` of the filters that `pruning` keeps.
    pub fn emit(pruning: &Pruning, layer: &Layer, results: Value, plan: &mut PlanBuilder) -> Result<()> {
        let (params, output) = (pruning.store(layer, plan)?, plan.output(&layer.output)?);
        plan.emit::<Self>(
            params,
            StepSpec::new(results, output, Rows::new(output.len() / pruning.channels, pruning.channels)),
        )
    }
}

#[cfg(hosted)]
impl Routine for Spread {
    type Params = Self;

    fn run(params: &Self, piece: &mut Piece) -> Result<()> {
        let first = piece.rows.start;
        piece.open::<i8, i8>(|Operands { input, output, reader, .. }| {
            let (template, kept) = (reader.get(params.template)?, reader.get(params.kept)?);
            for (pixel, results) in
                output.chunks_exact_mut(template.len()).zip(input.chunks_exact(kept.len()).skip(first))
            {
                pixel.copy_from_slice(template);
                scatter(results, kept, pixel);
            }
            Ok(())
        })
    }
}
