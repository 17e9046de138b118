//! Packs a layer's constants into vectors of channels.

use zerocopy::IntoBytes;

use super::geometry::Geometry;
use crate::backend::Backend;
use crate::backend::host::{Channels, LANES, Number, Scales};
use crate::ops::linear::Layer;
use crate::ops::linear::constant::Constants;
use crate::ops::prelude::*;

/// A type whose layers can be packed.
pub trait Pack: Number {
    /// Declines a layer that `backend` cannot take, and refuses a faulty one.
    fn check(layer: &Layer, backend: Backend) -> Result<()>;

    /// What the vector of `channels` has besides its weights, and whether one of its multipliers is large.
    fn channels(layer: &Layer, channels: Range<usize>) -> Result<(Self::Channels, bool)>;
}

impl Pack for i8 {
    fn check(layer: &Layer, backend: Backend) -> Result<()> {
        only_if(!layer.has_offset_weights() && backend.multiplies(layer.weights.values()?))?;
        layer.check_weight_scales()
    }

    fn channels(layer: &Layer, channels: Range<usize>) -> Result<(Channels, bool)> {
        let constants = Constants::of(layer)?;
        let (mut starts, mut multipliers) = ([0; LANES], [Multiplier::new(0.0)?; LANES]);
        for (lane, channel) in channels.enumerate() {
            (starts[lane], multipliers[lane]) = (constants.folded_bias(channel), layer.multiplier(channel)?);
        }
        let has_large = multipliers.iter().any(|multiplier| multiplier.right_shift < 1);
        Ok((Channels { starts, scales: Scales::new(multipliers) }, has_large))
    }
}

impl Pack for f32 {
    fn check(_: &Layer, _: Backend) -> Result<()> {
        Ok(())
    }

    fn channels(layer: &Layer, channels: Range<usize>) -> Result<([f32; LANES], bool)> {
        let mut starts = [0.0; LANES];
        if let Some(bias) = &layer.bias {
            starts[..channels.len()].copy_from_slice(&bias.values()?[channels]);
        }
        Ok((starts, false))
    }
}

/// A layer whose weights and bias are constants.
pub struct Filters<'a, T> {
    pub layer: &'a Layer<'a>,
    weights: &'a [T],
}

impl<'a, T: Pack> Filters<'a, T> {
    pub fn of(layer: &'a Layer<'a>, plan: &PlanBuilder) -> Result<Self> {
        let bias = layer.checked_bias(T::Sum::TYPE)?;
        only_if(layer.weights.data.is_some() && bias.is_none_or(|bias| bias.data.is_some()))?;
        only_if(layer.output.elements() > 0)?;
        T::check(layer, plan.backend())?;
        Ok(Self { layer, weights: layer.weights.values()? })
    }

    /// The channels of each vector. No vector spans two groups.
    fn vectors(&self, geometry: &Geometry) -> impl ExactSizeIterator<Item = Range<usize>> + use<T> {
        let groups = geometry.bands.groups as usize;
        let filters = self.layer.channels() / groups;
        let per_group = filters.div_ceil(LANES);
        (0..groups * per_group).map(move |vector| {
            let (group, first) = (vector / per_group * filters, vector % per_group * LANES);
            group + first..group + filters.min(first + LANES)
        })
    }

    /// Stores a [`Number::Channels`] for each vector, and says whether any multiplier is large.
    pub fn store_channels(&self, geometry: &Geometry, plan: &mut PlanBuilder) -> Result<(Span, bool)> {
        let (vectors, mut has_large) = (self.vectors(geometry), false);
        let table = plan.aligned_table(vectors.len(), |table| {
            for (entry, channels) in table.iter_mut().zip(vectors) {
                let is_large;
                (*entry, is_large) = T::channels(self.layer, channels)?;
                has_large |= is_large;
            }
            Ok(())
        })?;
        Ok((table, has_large))
    }

    /// Stores the weights in the back end's layout.
    pub fn store_weights(&self, geometry: &Geometry, plan: &mut PlanBuilder) -> Result<Span> {
        if geometry.layout.weight_bytes == size_of::<T>() {
            self.store_as(geometry, |weight| weight, plan)
        } else {
            self.store_as(geometry, |weight| weight.to_i32() as i16, plan)
        }
    }

    fn store_as<W: Plain>(
        &self,
        geometry: &Geometry,
        widen: impl Fn(T) -> W,
        plan: &mut PlanBuilder,
    ) -> Result<Span> {
        let (Geometry { bands, layout, run_len, .. }, channels) = (geometry, self.layer.channels());
        let (depth, vectors) = (self.weights.len() / channels, self.vectors(geometry));
        // From channel to channel, and from weight to weight of one.
        let [across, along] = if self.layer.channel_axis == 0 { [depth, 1] } else { [1, channels] };
        let run_size = bands.steps_per_run as usize * layout.group * LANES;
        let form = [
            across,
            channels,
            bands.groups as usize,
            bands.kind() as usize,
            *run_len,
            geometry.weights_of(0).1,
        ];
        let len = vectors.len().saturating_mul(geometry.runs()).saturating_mul(run_size);
        plan.shared_table((self.weights.as_bytes(), form), len, |table: &mut [W]| {
            let mut runs = table.chunks_exact_mut(run_size);
            for vector in vectors {
                for (run, slots) in (0..geometry.runs()).zip(&mut runs) {
                    let (first, distance) = geometry.weights_of(run);
                    let count = (depth - first).div_ceil(distance).min(*run_len);
                    for (step, slots) in slots.chunks_exact_mut(layout.group * LANES).enumerate() {
                        let indices = step * layout.group..count.min((step + 1) * layout.group);
                        for (channel, slots) in vector.clone().zip(slots.chunks_exact_mut(layout.group)) {
                            for (slot, index) in slots.iter_mut().zip(indices.clone()) {
                                *slot = widen(
                                    self.weights[channel * across + (first + index * distance) * along],
                                );
                            }
                        }
                    }
                }
            }
            Ok(())
        })
    }
}
