//! Depthwise convolution a value at a time, for what a back end's own loops do not take.

use core::ops::Range;

use crate::backend::scale::{Scaler, barrier};
use crate::ops::activation::saturate;
use crate::ops::linear::depthwise::Pixels;
use crate::ops::linear::{Arithmetic, Filter};

/// Convolves tiles of `P` pixels, which share each weight, and `N` channels. It starts at the pixel `first`, and
/// returns the first one that is left over. `finish` is given a channel and its sums, without the bias.
///
/// # Safety
/// The channels exist, and are a multiple of `N`.
#[inline(always)]
pub unsafe fn tiles<T: Arithmetic<Weight = i8>, const P: usize, const N: usize>(
    pixels: &mut Pixels<T>,
    mut first: usize,
    channels: Range<usize>,
    multiply_add: impl Fn(i32, i32, i32) -> i32,
    finish: impl Fn(usize, [i32; P]) -> [T; P],
) -> usize {
    let (taps, filter, (input, step), output) =
        (pixels.taps(), pixels.filter(), pixels.input(), pixels.output());
    let (width, zero_point) =
        (filter.channels(), if size_of::<T>() == 1 { filter.input_zero_point } else { 0 });
    // SAFETY: the caller's, and `Pixels` vouches for the taps.
    unsafe {
        while (first + P) * width <= output.end.offset_from_unsigned(output.start) {
            let mut channel = channels.start;
            while channel < channels.end {
                let (values, weights) = (
                    input.as_ptr().wrapping_add(first * step + channel),
                    filter.weights.as_ptr().add(channel),
                );
                // With several pixels, it is less work to take the zero point off the sums than off each value.
                let (mut sums, mut totals) = ([[0; P]; N], [0i32; N]);
                for tap in taps {
                    barrier();
                    let (values, weights) =
                        (values.add(tap.input as usize), weights.add(tap.weight as usize));
                    for lane in 0..N {
                        let weight = i32::from(weights.add(lane).read());
                        totals[lane] = totals[lane].wrapping_add(weight);
                        for (pixel, sum) in sums[lane].iter_mut().enumerate() {
                            let value = values.add(pixel * step + lane).read().to_i32();
                            *sum =
                                multiply_add(*sum, if P == 1 { value - zero_point } else { value }, weight);
                        }
                    }
                }
                let results = output.start.add(first * width + channel);
                unrolled::<N>(
                    #[inline(always)]
                    |lane| {
                        let excess = if P == 1 { 0 } else { totals[lane].wrapping_mul(zero_point) };
                        let finished = finish(channel + lane, sums[lane].map(|sum| sum.wrapping_sub(excess)));
                        (0..P).for_each(|pixel| results.add(pixel * width + lane).write(finished[pixel]));
                    },
                );
                channel += N;
            }
            first += P;
        }
    }
    first
}

/// Visits up to eight lanes. The compiler leaves a loop with a long body rolled, and then its arrays in memory.
#[inline(always)]
fn unrolled<const N: usize>(visit: impl Fn(usize)) {
    macro_rules! each {
        ($($lane:literal)*) => {$(if $lane < N { visit($lane) })*};
    }
    const { assert!(N <= 8) };
    each!(0 1 2 3 4 5 6 7);
}

#[inline(always)]
pub fn multiply_add(sum: i32, value: i32, weight: i32) -> i32 {
    sum.wrapping_add(value * weight)
}

/// Any channels, with any multipliers.
#[inline(never)]
pub fn convolve_any(pixels: &mut Pixels<i8>, channels: Range<usize>) {
    #[inline(always)]
    fn finish<const P: usize>(filter: &Filter<i8>, channel: usize, sums: [i32; P]) -> [i8; P] {
        let mut sums = sums.map(|sum| sum.wrapping_add(filter.bias[channel]));
        if filter.scaling.has_large_multiplier {
            let mut results = [0; P];
            filter.scaling.select(channel..channel + 1).apply_slowly(&sums, &mut results);
            return results;
        }
        let scaler = Scaler::new(filter.scaling.multiplier(channel), filter.scaling.zero_point);
        sums.iter_mut().for_each(|sum| *sum = scaler.apply(*sum));
        sums.map(saturate)
    }
    let filter = pixels.filter();
    assert!(channels.end <= filter.channels());
    // SAFETY: checked above.
    unsafe {
        let done =
            tiles::<_, 4, 1>(pixels, 0, channels.clone(), multiply_add, |at, sums| finish(filter, at, sums));
        tiles::<_, 1, 1>(pixels, done, channels, multiply_add, |at, sums| finish(filter, at, sums));
    }
}
