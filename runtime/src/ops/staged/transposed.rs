//! TRANSPOSE_CONV as a convolution with a set of filters for each phase, whose results are then interleaved.

use alloc::vec::Vec;

use super::geometry::{Convolution, Geometry};
use super::weights::{Filters, Pack};
use crate::ops::copy;
use crate::ops::linear::Layer;
use crate::ops::linear::conv::Product;
use crate::ops::prelude::*;
use crate::ops::products::transpose_conv::{self, Spread};
use crate::ops::walk::Walk;
use crate::ops::window::{Slide, Window};
use crate::tensor::Quantization;

/// One axis of that convolution.
struct Phased {
    slide: Slide,
    phases: usize,
    /// Of the model's filter.
    taps: usize,
    /// The interleaved results before the first that is wanted.
    skipped: usize,
}

impl Phased {
    /// Declines a stride beyond the filter, where most phases have no taps.
    fn new(Spread { input, output, taps, stride, crop, .. }: Spread) -> Result<Self> {
        only_if(stride <= taps && crop < taps && output > 0)?;
        let (first, last) = (crop / stride, (output - 1 + u32::from(crop)) / u32::from(stride));
        let slide = Slide {
            output: last + 1 - u32::from(first),
            taps: taps.div_ceil(stride),
            padding: taps.div_ceil(stride) - 1 - first,
            ..Slide::pointwise(input as usize)
        };
        Ok(Self { slide, phases: stride.into(), taps: taps.into(), skipped: (crop % stride).into() })
    }

    /// The model's tap, if there is one, behind each tap of a phase's filter.
    fn taps_of(&self, phase: usize) -> impl Iterator<Item = Option<usize>> {
        let taps = (0..self.slide.taps.into()).rev().map(move |back: usize| phase + back * self.phases);
        taps.map(|tap| (tap < self.taps).then_some(tap))
    }

    /// The interleaved results.
    fn len(&self) -> usize {
        self.slide.output as usize * self.phases
    }
}

pub fn lower_transposed<T: Pack>(
    options: &TransposeConvOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let own = transpose_conv::layer(options, node)?;
    only_if(
        plan.has_vectors() && own.weights.data.is_some() && own.bias.is_none_or(|bias| bias.data.is_some()),
    )?;
    let (shape, bias) = (transpose_conv::output_shape(node)?, own.checked_bias(T::Sum::TYPE)?);
    let [y, x] =
        transpose_conv::spreads(options, [&own.input.shape, &shape, &own.weights.shape])?.map(Phased::new);
    let (y, x, depth) = (y?, x?, own.input.shape[3]);
    if own.weights.is_quantized() {
        own.check_weight_scales()?;
    }

    let (phases, filters) = (y.phases * x.phases, y.phases * x.phases * own.channels());
    let weights = phase_weights(own.weights.values::<T>()?, [&y, &x], depth);
    let starts = bias.map(TensorInfo::values::<T::Sum>).transpose()?.unwrap_or_default().repeat(phases);
    let scales = own.weights.quantization.scales;
    let scales = <[_]>::repeat(scales, if scales.len() > 1 { phases } else { 1 });
    let bias_shape = Shape::new([filters])?;
    let layer = Layer {
        weights: TensorInfo {
            shape: Shape::new([filters, y.slide.taps.into(), x.slide.taps.into(), depth])?,
            data: Some(plain::bytes(&weights)),
            quantization: Quantization { scales: &scales, ..own.weights.quantization },
            ..own.weights
        },
        bias: bias.map(|bias| TensorInfo { shape: bias_shape, data: Some(plain::bytes(&starts)), ..*bias }),
        output: TensorInfo {
            shape: Shape::new([shape[0], y.slide.output as usize, x.slide.output as usize, filters])?,
            ..own.output
        },
        ..own
    };

    let mut filters = Filters::without_values::<T>(&layer, plan)?;
    let product = Product { window: Window { y: y.slide, x: x.slide }, channels: depth, groups: 1 };
    let convolution = Convolution::new(&filters, &product);
    let geometry =
        Geometry::new::<T>(convolution, convolution.best_kind::<T>(plan.backend()), plan.backend())?;
    [filters.weights, filters.bias] = [plan.list_value(&weights)?, plan.list_value(&starts)?];
    let (input, results) = (plan.value(&layer.input)?, plan.temporary(layer.output.bytes()?)?);
    super::emit::<T>(&filters, &geometry, [input, results], plan)?;
    interleave(results, [&y, &x], &TensorInfo { shape, ..own.output }, plan)
}

/// The filters of each phase in turn, from the model's `weights` in OHWI order.
fn phase_weights<T: Element>(weights: &[T], [y, x]: [&Phased; 2], depth: usize) -> Vec<T> {
    let mut all = Vec::new();
    for phase in 0..y.phases * x.phases {
        for filter in weights.chunks_exact(y.taps * x.taps * depth) {
            for row in y.taps_of(phase / x.phases) {
                for column in x.taps_of(phase % x.phases) {
                    match row.zip(column) {
                        Some((row, column)) => {
                            all.extend(&filter[(row * x.taps + column) * depth..][..depth])
                        }
                        None => all.resize(all.len() + depth, T::default()),
                    }
                }
            }
        }
    }
    all
}

/// Makes `output` of `results`, in which each pixel has all the phases.
fn interleave(
    results: Value,
    [y, x]: [&Phased; 2],
    output: &TensorInfo,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let [batch, height, width, channels] = output.shape.dims()?;
    let walk = |axes: &[(usize, usize)]| {
        let mut walk = Walk::default();
        axes.iter().try_for_each(|&(len, stride)| walk.push(len, stride.cast_signed())).map(|()| walk)
    };
    let (run, line) = (x.phases * channels, x.len() * channels);
    let lines = (batch * y.slide.output as usize, y.phases * line);
    let whole = plan.temporary(results.len())?;
    let order = walk(&[lines, (y.phases, run), (x.slide.output as usize, y.phases * run), (run, 1)])?;
    copy::gather(results, 0, &order, whole, plan)?;
    let wanted = walk(&[(batch, y.len() * line), (height, line), (width * channels, 1)])?;
    copy::view(whole, y.skipped * line + x.skipped * channels, &wanted, output, plan)
}
