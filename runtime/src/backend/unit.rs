//! The inner loops that a back end can supply. Their default bodies are the portable reference.

use zerocopy::{FromBytes, IntoBytes};

use crate::ops::activation::clamp;
use crate::ops::linear::depthwise::{Pixels, Tap};
use crate::ops::linear::{Arithmetic, Filter};

/// The shape of the panel: the patches of a few pixels, laid out as a back end's matrix product wants them.
#[derive(Clone, Copy)]
pub struct Tile {
    /// How many pixels it holds.
    pub lanes: usize,
    /// A patch is packed whole, or in parts that are multiples of this.
    pub granule: usize,
    /// The bytes for each value.
    pub value_bytes: usize,
}

impl Tile {
    /// The size of a panel for patches of `depth` values.
    #[inline]
    pub const fn panel_words(self, depth: usize) -> usize {
        depth
            .next_multiple_of(self.granule)
            .saturating_mul(self.lanes * self.value_bytes)
            .div_ceil(size_of::<u32>())
    }
}

/// Shared loops, waiting to be told which inner loops to use.
pub trait Job<T: Arithmetic> {
    fn run<U: Unit<T>>(self);
}

/// The inner loops of the linear layers. Results are saturated, but not yet held to the activation's bounds.
pub trait Unit<T: Arithmetic> {
    /// A back end that changes this replaces `pack`, `clear` and `multiply` too.
    const TILE: Tile = Tile { lanes: 1, granule: 1, value_bytes: size_of::<T::Centred>() };

    /// Puts `values` into the patch of `lane`, from position `at`.
    #[inline]
    fn pack(values: &[T], zero_point: i32, panel: &mut [u32], _lane: usize, at: usize) {
        let patch = <[T::Centred]>::mut_from_bytes(panel.as_mut_bytes()).unwrap_or_default();
        patch[at..].iter_mut().zip(values).for_each(|(packed, value)| *packed = value.centre(zero_point));
    }

    /// Fills the patch of `lane` with padding.
    #[inline]
    fn clear(panel: &mut [u32], _lane: usize) {
        panel.fill(0);
    }

    /// Multiplies the first `lanes` patches by each row of weights. Each lane's results start `stride` apart.
    #[inline]
    fn multiply(panel: &[u32], _lanes: usize, filter: &Filter<T>, output: &mut [T], _stride: usize) {
        let patch = <[T::Centred]>::ref_from_bytes(panel.as_bytes()).unwrap_or_default();
        let depth = filter.weights.len() / filter.channels();
        multiply_rows(&patch[..depth], |value| value, filter, output);
    }

    /// Multiplies `input` by each row of weights.
    #[inline]
    fn multiply_vector(input: &[T], filter: &Filter<T>, output: &mut [T]) {
        multiply_rows(input, |value| value.centre(filter.input_zero_point), filter, output);
    }

    /// Convolves each channel with its own weights.
    #[inline]
    fn depthwise(pixels: Pixels<T>) {
        /// Channels at a time: as many as a small core has registers for, or a vector's worth.
        const LANES: usize = if cfg!(target_pointer_width = "64") { 8 } else { 4 };
        let (taps, input, input_step, filter, output) = pixels.into_parts();
        for (pixel, output) in output.chunks_exact_mut(filter.channels()).enumerate() {
            let input = input.get(pixel.wrapping_mul(input_step)..).unwrap_or_default();
            let (groups, rest) = output.as_chunks_mut::<LANES>();
            for (channel, output) in (groups.len() * LANES..).zip(rest) {
                [*output] = depthwise_channels(taps, input, filter, channel);
            }
            for (group, output) in groups.iter_mut().enumerate() {
                *output = depthwise_channels(taps, input, filter, group * LANES);
            }
        }
    }

    /// Copies a few values to the start of `to`.
    #[inline]
    fn copy(from: &[T], to: &mut [T]) {
        to[..from.len()].copy_from_slice(from);
    }

    /// Holds `values` between two bounds.
    #[inline]
    fn clamp(values: &mut [T], (min, max): (T, T)) {
        values.iter_mut().for_each(|value| *value = clamp(*value, min, max));
    }
}

/// The reference.
pub struct Portable;

impl<T: Arithmetic> Unit<T> for Portable {}

#[inline]
fn multiply_rows<T: Arithmetic, V: Copy>(
    values: &[V],
    centre: impl Fn(V) -> T::Centred + Copy,
    filter: &Filter<T>,
    output: &mut [T],
) {
    let rows = filter.weights.chunks_exact(values.len()).zip(filter.bias);
    for (channel, ((weights, &bias), output)) in rows.zip(output).enumerate() {
        *output = T::finish(T::dot(bias, values, weights, centre), filter, channel);
    }
}

/// `N` channels of one depthwise pixel, starting at `first`.
#[inline]
pub fn depthwise_channels<T: Arithmetic, const N: usize>(
    taps: &[Tap],
    input: &[T],
    filter: &Filter<T>,
    first: usize,
) -> [T; N] {
    let bias = &filter.bias[first..][..N];
    let mut sums: [T::Sum; N] = core::array::from_fn(|lane| bias[lane]);
    for tap in taps {
        let values = &input[tap.input as usize + first..][..N];
        let weights = &filter.weights[tap.weight as usize + first..][..N];
        let value = |lane: usize| values[lane].centre(filter.input_zero_point);
        sums = core::array::from_fn(|lane| T::multiply_add(sums[lane], value(lane), weights[lane]));
    }
    core::array::from_fn(|lane| T::finish(sums[lane], filter, first + lane))
}
