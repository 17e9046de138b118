//! Products of a vector with weights as the file has them, a row for each channel.
//!
//! These serve whatever is not packed: recurrent layers, computed weights, and plans that must stay small.

use super::words::Scaler;
use super::{Finish, Isa, LANES, Lanes, Number, Rounding, Vectors, Words};
use crate::backend::unit::multiply_rows;
use crate::ops::linear::{Arithmetic, Filter};

/// The shortest row that these functions take. It is a vector of 16-bit values.
pub const LEAST_DEPTH: usize = 2 * LANES;

/// One of the methods here that compute a filter's results for a vector.
pub type RowProduct<T> = fn(Vectors, &[T], &Filter<T>, &mut [T]);

/// How `N` values and weights of a row become vectors, and are multiplied.
struct Step<Values, Weights, Dot, const N: usize> {
    values: Values,
    weights: Weights,
    dot: Dot,
}

/// Calls `visit` with the first channel of each vector, and its totals. The rows start `stride` apart.
#[inline(always)]
fn for_each_total<T: Number, L: Lanes<T>, V: Copy, W, const N: usize>(
    lanes: L,
    step: Step<
        impl Fn(&[V; N]) -> L::Vector,
        impl Fn(&[W; N]) -> L::Vector,
        impl Fn(L::Vector, L::Vector, L::Vector) -> L::Vector,
        N,
    >,
    (input, zero): (&[V], V),
    (weights, stride, channels): (&[W], usize, usize),
    mut visit: impl FnMut(usize, L::Vector),
) {
    let (whole, rest) = input.as_chunks::<N>();
    assert!(
        !whole.is_empty()
            && channels.saturating_sub(1).saturating_mul(stride).saturating_add(input.len()) <= weights.len()
    );
    // The last step overlaps the one before it, so that it reads nothing beyond the row.
    let mut last = [zero; N];
    if !rest.is_empty() {
        last[N - rest.len()..].copy_from_slice(rest);
    }
    for first in (0..channels).step_by(LANES) {
        let (mut rows, mut sums) = ([weights.as_ptr(); LANES], [lanes.splat(T::Sum::default()); LANES]);
        unroll!(LANES, |lane| rows[lane] =
            rows[lane].wrapping_add((first + lane).min(channels - 1) * stride));
        for index in 0..input.len().div_ceil(N) {
            let (values, at) =
                whole.get(index).map_or((&last, input.len() - N), |values| (values, index * N));
            let values = (step.values)(values);
            unroll!(LANES, |lane| {
                // SAFETY: the step is within the row, and the assertion covers every row.
                let weights = unsafe { &*rows[lane].add(at).cast() };
                sums[lane] = (step.dot)(sums[lane], values, (step.weights)(weights));
            });
        }
        visit(first, lanes.totals(sums));
    }
}

/// Up to a vector of `values` from `first` on, and then `blank`.
#[inline(always)]
fn lanes_from<V: Copy>(values: &[V], first: usize, blank: V) -> [V; LANES] {
    values[first..]
        .first_chunk()
        .copied()
        .unwrap_or_else(|| core::array::from_fn(|lane| *values.get(first + lane).unwrap_or(&blank)))
}

/// Copies as many of `lanes` as fit into `values` from `first` on.
#[inline(always)]
fn store_from<V: Copy>(values: &mut [V], first: usize, lanes: &[V; LANES]) {
    match values[first..].first_chunk_mut() {
        Some(whole) => *whole = *lanes,
        None => values[first..].iter_mut().zip(lanes).for_each(|(value, &lane)| *value = lane),
    }
}

impl Vectors {
    /// Adds to each of `sums` the product of `input` and its row.
    pub fn add_float_rows(self, input: &[f32], weights: &[f32], sums: &mut [f32]) {
        enable!(self, || {
            let load = |values: &[f32; LANES]| Lanes::<f32>::load(self, values);
            let dot = |sums, values, weights| Lanes::<f32>::dot(self, sums, values, weights);
            let step = Step { values: load, weights: load, dot };
            for_each_total::<f32, _, _, _, _>(
                self,
                step,
                (input, 0.0),
                (weights, input.len(), sums.len()),
                |first, totals| {
                    store_from(
                        sums,
                        first,
                        &Lanes::<f32>::to_array(
                            self,
                            Lanes::<f32>::add(self, load(&lanes_from(sums, first, 0.0)), totals),
                        ),
                    );
                },
            );
        });
    }

    /// Adds to each of `sums` the product of the centred `input` and its row.
    pub fn add_int8_rows(self, input: &[i8], zero_point: i32, weights: &[i8], sums: &mut [i32]) {
        add_int8_rows(self, input, zero_point, weights, sums);
    }

    /// [`Unit::multiply_vector`](crate::backend::Unit::multiply_vector) for float32.
    pub fn multiply_float(self, input: &[f32], filter: &Filter<f32>, output: &mut [f32]) {
        let output = &mut output[..filter.channels()];
        output.copy_from_slice(filter.bias);
        self.add_float_rows(input, filter.weights, output);
    }

    /// The same for int8.
    pub fn multiply_int8(self, input: &[i8], filter: &Filter<i8>, output: &mut [i8]) {
        in_batches(input, filter, output, |filter, sums, output| {
            sums.copy_from_slice(filter.bias);
            add_int8_rows(self, input, filter.input_zero_point, filter.weights, sums);
            let done =
                if filter.scaling.has_large_multiplier { 0 } else { requantize(self, sums, filter, output) };
            (done..sums.len())
                .for_each(|channel| output[channel] = i8::finish(sums[channel], filter, channel));
        });
    }

    /// The portable loop, which the compiler vectorizes well once it may use these instructions.
    pub fn multiply_plainly<T: Arithmetic>(self, input: &[T], filter: &Filter<T>, output: &mut [T]) {
        enable!(self, || multiply_rows(input, |value| value.centre(filter.input_zero_point), filter, output));
    }

    /// For int16 with int8 weights.
    pub fn multiply_int16(self, input: &[i16], filter: &Filter<i16>, output: &mut [i16]) {
        /// Up to this many products always fit in 32 bits.
        const RUN: usize = 256;
        in_batches(input, filter, output, |filter, parts, output| {
            let mut sums = [0i64; BATCH];
            let mut start = 0;
            while start < input.len() {
                let end = if input.len() - start > RUN { start + RUN - LEAST_DEPTH } else { input.len() };
                set_int16_rows(self, &input[start..end], (&filter.weights[start..], input.len()), parts);
                sums.iter_mut().zip(&*parts).for_each(|(sum, &part)| *sum += i64::from(part));
                start = end;
            }
            for (channel, (output, bias)) in output.iter_mut().zip(filter.bias).enumerate() {
                *output = i16::finish(bias.get().wrapping_add(sums[channel]).into(), filter, channel);
            }
        });
    }
}

/// The channels whose sums are on the stack at once.
const BATCH: usize = 64;

/// Calls `visit` with each batch of channels, room for its sums, and its results.
#[inline(always)]
fn in_batches<T: Arithmetic>(
    input: &[T],
    filter: &Filter<T>,
    output: &mut [T],
    visit: impl Fn(&Filter<T>, &mut [i32], &mut [T]),
) {
    let mut sums = [0; BATCH];
    for (first, output) in (0..).step_by(BATCH).zip(output[..filter.channels()].chunks_mut(BATCH)) {
        visit(&filter.select(first..first + output.len(), input.len()), &mut sums[..output.len()], output);
    }
}

fn add_int8_rows<W: Words>(words: W, input: &[i8], zero_point: i32, weights: &[i8], sums: &mut [i32]) {
    enable!(words, || {
        let step = Step {
            values: |values: &_| words.to_shorts(values, zero_point as i16),
            weights: |weights: &_| words.to_shorts(weights, 0),
            dot: |sums, values, weights| words.dot_shorts(sums, values, weights),
        };
        for_each_total(
            words,
            step,
            (input, zero_point as i8),
            (weights, input.len(), sums.len()),
            |first, totals| {
                store_from(
                    sums,
                    first,
                    &words.to_array(words.add(words.load(&lanes_from(sums, first, 0)), totals)),
                );
            },
        );
    });
}

fn set_int16_rows<W: Words>(words: W, input: &[i16], (weights, stride): (&[i8], usize), sums: &mut [i32]) {
    enable!(words, || {
        let step = Step {
            values: |values: &[i16; LEAST_DEPTH]| words.load(&bytemuck::must_cast(*values)),
            weights: |weights: &_| words.to_shorts(weights, 0),
            dot: |sums, values, weights| words.dot_shorts(sums, values, weights),
        };
        for_each_total(words, step, (input, 0), (weights, stride, sums.len()), |first, totals| {
            store_from(sums, first, &words.to_array(totals));
        });
    });
}

/// Scales the whole vectors of `sums`, and returns how many sums that is. No multiplier is large.
fn requantize<W: Words>(
    words: W,
    sums: &[i32],
    Filter { scaling, .. }: &Filter<i8>,
    output: &mut [i8],
) -> usize {
    let finish = Finish {
        rounding: Rounding::Signed,
        zero_point: scaling.zero_point as i16,
        bounds: (i8::MIN, i8::MAX),
    };
    enable!(words, || {
        for (index, (sums, output)) in
            sums.as_chunks().0.iter().zip(output.as_chunks_mut::<LANES>().0).enumerate()
        {
            let scaler = match scaling.mantissas {
                [_] => Scaler::new(words, scaling.multiplier(0)),
                mantissas => Scaler::for_lanes(
                    words,
                    &mantissas.as_chunks().0[index],
                    &scaling.right_shifts.as_chunks().0[index],
                ),
            };
            output.copy_from_slice(&words.narrow([scaler.apply(words.load(sums)); 4], &finish)[..LANES]);
        }
    });
    sums.len() - sums.len() % LANES
}
