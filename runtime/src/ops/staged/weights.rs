//! Packs a layer's constants into vectors of channels.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::{Add, Mul, Sub};

use super::geometry::Geometry;
use super::unsigned;
use crate::backend::Backend;
use crate::backend::host::winograd::{EXCESS, WEIGHT_MIX};
use crate::backend::host::{Channels, Kind, LANES, Number, Scales};
use crate::ops::activation::clamp;
use crate::ops::linear::Layer;
use crate::ops::linear::constant::{Constants, of_channel};
use crate::ops::prelude::*;
use crate::ops::strided::Strided;
use crate::ops::walk::Walk;

/// A type whose layers can be packed.
pub trait Pack: Number {
    /// Declines a layer that the back end cannot take.
    fn check(layer: &Layer, plan: &PlanBuilder) -> Result<()>;

    /// Stores a [`Number::Channels`] for each of `vectors`, and says whether any multiplier is large.
    fn store_channels(
        filters: &Filters,
        vectors: &[&[usize]],
        plan: &mut PlanBuilder,
    ) -> Result<(Span, bool)>;

    /// The same for sums that start from zero.
    fn store_unbiased(layer: &Layer, vectors: &[&[usize]], plan: &mut PlanBuilder) -> Result<(Span, bool)>;
}

impl Pack for i8 {
    fn check(layer: &Layer, plan: &PlanBuilder) -> Result<()> {
        if layer.weights.dtype == TensorType::Uint8 {
            return unsigned::check(layer);
        }
        Constants::of(layer)?;
        only_if(plan.backend().multiplies(layer.weights.values()?))
    }

    fn store_channels(
        filters: &Filters,
        vectors: &[&[usize]],
        plan: &mut PlanBuilder,
    ) -> Result<(Span, bool)> {
        let layer = filters.layer;
        match Constants::of(layer) {
            Ok(constants) => {
                store_scales(layer, vectors, &|channel| Ok(constants.folded_bias(channel)), plan)
            }
            Err(_) => store_scales(layer, vectors, &|channel| unsigned::folded_bias(layer, channel), plan),
        }
    }

    fn store_unbiased(layer: &Layer, vectors: &[&[usize]], plan: &mut PlanBuilder) -> Result<(Span, bool)> {
        layer.check_weight_scales()?;
        store_scales(layer, vectors, &|_| Ok(0), plan)
    }
}

/// [`Pack::store_channels`] for int8, given the `start` of each channel's sum.
fn store_scales(
    layer: &Layer,
    vectors: &[&[usize]],
    start: &dyn Fn(usize) -> Result<i32>,
    plan: &mut PlanBuilder,
) -> Result<(Span, bool)> {
    let mut has_large = false;
    let table = plan.aligned_table(vectors.len(), |table| {
        for (entry, channels) in table.iter_mut().zip(vectors) {
            let (mut starts, mut multipliers) = ([0; LANES], [Multiplier::new(0.0)?; LANES]);
            for (lane, &channel) in channels.iter().enumerate() {
                (starts[lane], multipliers[lane]) = (start(channel)?, layer.multiplier(channel)?);
                has_large |= multipliers[lane].right_shift < 1;
            }
            *entry = Channels { starts, scales: Scales::new(multipliers) };
        }
        Ok(())
    })?;
    Ok((table, has_large))
}

impl Pack for f32 {
    fn check(_: &Layer, _: &PlanBuilder) -> Result<()> {
        Ok(())
    }

    fn store_channels(
        filters: &Filters,
        vectors: &[&[usize]],
        plan: &mut PlanBuilder,
    ) -> Result<(Span, bool)> {
        let table =
            plan.derived_table(filters.bias, vectors.len(), |bias: &[f32], table: &mut [[f32; LANES]]| {
                for (starts, channels) in table.iter_mut().zip(vectors).filter(|_| !bias.is_empty()) {
                    starts.iter_mut().zip(*channels).for_each(|(start, &channel)| *start = bias[channel]);
                }
            })?;
        Ok((table, false))
    }

    fn store_unbiased(_: &Layer, vectors: &[&[usize]], plan: &mut PlanBuilder) -> Result<(Span, bool)> {
        Ok((plan.aligned_table::<[f32; LANES]>(vectors.len(), |_| Ok(()))?, false))
    }
}

/// A layer whose weights and bias are constants, or have been widened from constants.
pub struct Filters<'a> {
    pub layer: &'a Layer<'a>,
    pub weights: Value,
    pub bias: Value,
    /// The channels to compute.
    pub kept: Vec<usize>,
    /// Only uint8 weights have one.
    zero_point: i32,
}

impl<'a> Filters<'a> {
    pub fn of<T: Pack>(layer: &'a Layer<'a>, plan: &mut PlanBuilder) -> Result<Self> {
        let filters = Self::without_values::<T>(layer, plan)?;
        let bias = layer.bias.as_ref().map_or(Ok(Value::EMPTY), |bias| plan.fixed_value(bias))?;
        Ok(Self { weights: plan.fixed_value(&layer.weights)?, bias, ..filters })
    }

    /// For a layer whose constants are neither in the model nor in the plan yet.
    pub fn without_values<T: Pack>(layer: &'a Layer<'a>, plan: &PlanBuilder) -> Result<Self> {
        let is_unsigned = layer.weights.dtype == TensorType::Uint8;
        only_if(layer.output.elements() > 0 && (is_unsigned || !layer.has_offset_weights()))?;
        layer.checked_bias(T::Sum::TYPE)?;
        T::check(layer, plan)?;
        if layer.weights.dtype == TensorType::Int8 {
            layer.check_weight_scales()?;
        }
        let (kept, zero_point) =
            ((0..layer.channels()).collect(), if is_unsigned { layer.weights.zero_point()? } else { 0 });
        Ok(Self { layer, weights: Value::EMPTY, bias: Value::EMPTY, kept, zero_point })
    }

    /// The channels of each vector. No vector spans two groups.
    pub fn vectors(&self, geometry: &Geometry) -> Vec<&[usize]> {
        self.kept
            .chunks(self.kept.len() / geometry.bands.groups as usize)
            .flat_map(|group| group.chunks(LANES))
            .collect()
    }

    /// Stores the weights of a layer of `T`s in the back end's layout.
    pub fn store_weights<T: Number>(&self, geometry: &Geometry, plan: &mut PlanBuilder) -> Result<Span> {
        let (bands, weights, is_float) =
            (geometry.bands, &self.layer.weights, T::TYPE == TensorType::Float32);
        // A dynamic-range layer becomes a float one.
        let scales =
            if is_float && weights.dtype == TensorType::Int8 { weights.quantization.scales } else { &[] };
        let shape = weights.shape.iter().copied().chain([
            self.layer.channel_axis,
            bands.groups as usize,
            self.kept.len(),
        ]);
        let form = shape.chain([
            bands.kind() as usize,
            geometry.run_len,
            geometry.layout.weight_bytes,
            scales.as_ptr().addr(),
            weights.dtype as usize,
            self.zero_point as usize,
        ]);
        let factor = |channel: usize| {
            let scale = if scales.is_empty() { 1.0 } else { scales[channel % scales.len()].get() };
            if is_float && bands.kind() == Kind::Winograd { scale / EXCESS as f32 } else { scale }
        };
        let zero_point = self.zero_point as i16;
        let centred = |weight: u8, _| i16::from(weight) - zero_point;
        plan.shared_table(self.weights, form.collect(), |plan| match (weights.dtype, is_float) {
            (TensorType::Uint8, _) => self.store_as(geometry, centred, &factor, plan),
            (TensorType::Int8, false) => {
                self.store_as(geometry, |weight: i8, _| i16::from(weight), &factor, plan)
            }
            (TensorType::Int8, true) => {
                self.store_as(geometry, |weight: i8, factor| f32::from(weight) * factor, &factor, plan)
            }
            _ => self.store_as(geometry, |weight: f32, factor| weight * factor, &factor, plan),
        })
    }

    /// `widen` takes a stored weight and its channel's `factor`.
    fn store_as<Stored: Element, W: Wide>(
        &self,
        geometry: &Geometry,
        widen: impl Fn(Stored, f32) -> W,
        factor: &dyn Fn(usize) -> f32,
        plan: &mut PlanBuilder,
    ) -> Result<Span> {
        let (vectors, layout, channels) = (self.vectors(geometry), geometry.layout, self.layer.channels());
        let (row_bytes, word) =
            (geometry.padded_depth() * layout.weight_bytes, layout.group * layout.weight_bytes);
        // From a row for each channel to a word of each channel in turn.
        let mut walk = Walk::default();
        walk.push(row_bytes / word, 1)?;
        walk.push(LANES, (row_bytes / word).cast_signed())?;
        let len = vectors.len().saturating_mul(LANES * row_bytes);
        plan.derived_table(self.weights, len, |weights: &[Stored], table: &mut [u8]| {
            let (depth, mut own, mut arranged) = (weights.len() / channels, Vec::new(), Vec::new());
            let mut rows = vec![0; LANES * row_bytes];
            for (vector, table) in vectors.iter().zip(table.chunks_exact_mut(rows.len())) {
                rows[vector.len() * row_bytes..].fill(0);
                for (&channel, row) in vector.iter().zip(rows.chunks_exact_mut(row_bytes)) {
                    let factor = factor(channel);
                    let widen = |&weight: &Stored| widen(weight, factor);
                    own.clear();
                    match self.layer.channel_axis {
                        0 => own.extend(weights[channel * depth..][..depth].iter().map(widen)),
                        _ => own.extend(of_channel(weights, [channel, channels], true).map(widen)),
                    }
                    arrange(&own, geometry, &mut arranged);
                    match layout.weight_bytes {
                        1 => row
                            .iter_mut()
                            .zip(&arranged)
                            .for_each(|(byte, weight)| *byte = weight.to_i32() as u8),
                        _ => row.copy_from_slice(plain::bytes(&arranged)),
                    }
                }
                Strided::new(&rows, word, walk.axes(), 0).copy(Backend::native(), 0..walk.elements(), table);
            }
        })
    }
}

/// What weights are arranged in: `i16` or `f32`.
trait Wide: Element + From<i8> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {}

impl Wide for i16 {}
impl Wide for f32 {}

/// Puts one channel's `weights` in the order of the steps.
fn arrange<W: Wide>(weights: &[W], geometry: &Geometry, arranged: &mut Vec<W>) {
    let (run_len, width) = (geometry.run_len, usize::from(geometry.bands.window.x.taps));
    let padded_run = run_len.next_multiple_of(geometry.layout.group);
    arranged.clear();
    arranged.resize(geometry.padded_depth(), W::default());
    let (arranged, second) = arranged.split_at_mut(geometry.padded_depth() / geometry.passes);
    let runs = arranged.chunks_exact_mut(padded_run);
    match geometry.bands.kind() {
        Kind::Depthwise => {
            for (index, run) in runs.enumerate() {
                let column = weights[index / width * run_len * width + index % width..].iter().step_by(width);
                run.iter_mut().zip(column).for_each(|(slot, &weight)| *slot = weight);
            }
        }
        Kind::Winograd => {
            let row_len = weights.len() / 3;
            for (index, run) in runs.enumerate() {
                let (plane, start) = (index * run_len / row_len, index * run_len % row_len);
                for (row, factor) in weights.chunks_exact(row_len).zip(WEIGHT_MIX[plane].map(W::from)) {
                    run.iter_mut()
                        .zip(&row[start..][..run_len])
                        .for_each(|(slot, &weight)| *slot = *slot + factor * weight);
                }
            }
        }
        _ => runs
            .zip(weights.chunks_exact(run_len))
            .for_each(|(run, weights)| run[..run_len].copy_from_slice(weights)),
    }
    for (first, second) in arranged.iter_mut().zip(second) {
        let fitting = clamp(*first, (-i8::MAX).into(), i8::MAX.into());
        (*first, *second) = (fitting, *first - fitting);
    }
}
