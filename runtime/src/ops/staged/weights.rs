//! Packs a layer's constants into vectors of channels.

use alloc::vec::Vec;

use super::geometry::Geometry;
use super::unsigned;
use crate::backend::host::winograd::{EXCESS, WEIGHT_MIX};
use crate::backend::host::{Channels, Kind, LANES, Number, Scales};
use crate::ops::linear::Layer;
use crate::ops::linear::constant::{Constants, of_channel};
use crate::ops::prelude::*;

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
        plan.shared_table(self.weights, form.collect(), |plan| {
            match (weights.dtype, geometry.layout.weight_bytes) {
                (TensorType::Int8, 1) => self.store_as::<i8, i8>(geometry, &factor, plan),
                (TensorType::Int8, 2) => self.store_as::<i8, i16>(geometry, &factor, plan),
                (TensorType::Int8, _) => self.store_as::<i8, f32>(geometry, &factor, plan),
                (TensorType::Uint8, 1) => self.store_as::<u8, i8>(geometry, &factor, plan),
                (TensorType::Uint8, _) => self.store_as::<u8, i16>(geometry, &factor, plan),
                _ => self.store_as::<f32, f32>(geometry, &factor, plan),
            }
        })
    }

    fn store_as<Stored: Element, Packed: Element>(
        &self,
        geometry: &Geometry,
        factor: &dyn Fn(usize) -> f32,
        plan: &mut PlanBuilder,
    ) -> Result<Span> {
        let (vectors, group, channels) =
            (self.vectors(geometry), geometry.layout.group, self.layer.channels());
        let vector_len = geometry.padded_depth() * LANES;
        plan.derived_table(
            self.weights,
            vectors.len().saturating_mul(vector_len),
            |weights: &[Stored], table: &mut [Packed]| {
                let (depth, mut own, mut arranged) = (weights.len() / channels, Vec::new(), Vec::new());
                for (vector, table) in vectors.iter().zip(table.chunks_exact_mut(vector_len)) {
                    for (lane, &channel) in vector.iter().enumerate() {
                        let (factor, zero_point) = (factor(channel), self.zero_point as f32);
                        let real = |weight: &Stored| (weight.to_f32() - zero_point) * factor;
                        own.clear();
                        match self.layer.channel_axis {
                            0 => own.extend(weights[channel * depth..][..depth].iter().map(real)),
                            _ => own.extend(of_channel(weights, [channel, channels], true).map(real)),
                        }
                        arrange(&own, geometry, &mut arranged);
                        for (step, weights) in
                            table.chunks_exact_mut(LANES * group).zip(arranged.chunks_exact(group))
                        {
                            let slots = step[lane * group..].iter_mut().zip(weights);
                            slots.for_each(|(slot, &weight)| *slot = Packed::from_f32(weight));
                        }
                    }
                }
            },
        )
    }
}

/// Puts one channel's `weights` in the order of the steps. Whole numbers of their size are exact as floats.
fn arrange(weights: &[f32], geometry: &Geometry, arranged: &mut Vec<f32>) {
    let (run_len, width) = (geometry.run_len, usize::from(geometry.bands.window.x.taps));
    let padded_run = run_len.next_multiple_of(geometry.layout.group);
    arranged.clear();
    arranged.resize(geometry.padded_depth(), 0.0);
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
                for (row, factor) in weights.chunks_exact(row_len).zip(WEIGHT_MIX[plane].map(f32::from)) {
                    run.iter_mut()
                        .zip(&row[start..][..run_len])
                        .for_each(|(slot, weight)| *slot += factor * weight);
                }
            }
        }
        _ => runs
            .zip(weights.chunks_exact(run_len))
            .for_each(|(run, weights)| run[..run_len].copy_from_slice(weights)),
    }
    for (first, second) in arranged.iter_mut().zip(second) {
        *second = *first - first.clamp(-127.0, 127.0);
        *first -= *second;
    }
}
