//! Depthwise convolution, four channels at a time.

use core::arch::asm;
use core::ops::Range;

use crate::backend::scalar;
use crate::backend::scale::Scaler;
use crate::ops::linear::depthwise::{Pixels, Tap};

const N: usize = 4;

/// Adds the product of the value at `r4` and the weight at `r5`, both `$lane` further on, to `$sum`.
macro_rules! lane {
    ($lane:literal, $sum:literal) => {
        concat!(
            concat!("movs r7, #", $lane, "\n ldrsb r6, [r4, r7]\n ldrsb r7, [r5, r7]\n"),
            concat!("add r6, r12\n muls r6, r7, r6\n add ", $sum, ", r6\n"),
        )
    };
}

/// `bias` plus the products at `taps` from the first value and weight.
///
/// # Safety
/// There is a tap, and each has four channels.
#[inline(always)]
unsafe fn add_taps(
    taps: &[Tap],
    input: *const i8,
    weights: *const i8,
    offset: i32,
    bias: &[i32; N],
) -> [i32; N] {
    let mut sums = [0; N];
    // SAFETY: the caller's.
    unsafe {
        asm!(
            "push {{r6, r7}}",
            "mov r12, r4",
            load_sums!(),
            "2: ldm r2!, {{r4, r5}}",
            "add r4, r0\n add r5, r1",
            lane!("0", "r8"), lane!("1", "r9"), lane!("2", "r10"), lane!("3", "r11"),
            "cmp r2, r3",
            "bne 2b",
            return_sums!(),
            inout("r0") input => sums[0], inout("r1") weights => sums[1],
            inout("r2") taps.as_ptr() => sums[2], inout("r3") taps.as_ptr_range().end => sums[3],
            inout("r4") offset => _,
            inout("r5") bias.as_ptr() => _,
            out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _,
        );
    }
    sums
}

/// # Safety
/// There is a tap, and the channels exist, are a multiple of four and have their own multipliers.
#[inline(never)]
pub unsafe fn convolve(pixels: &mut Pixels<i8>, channels: Range<usize>) {
    let (taps, filter) = (pixels.taps(), pixels.filter());
    let (scaling, offset) = (filter.scaling, -filter.input_zero_point);
    for (input, output) in pixels.each() {
        for first in channels.clone().step_by(N) {
            // SAFETY: the caller's, and `Pixels` vouches for the taps.
            unsafe {
                let bias = &*filter.bias.as_ptr().add(first).cast();
                let sums = add_taps(
                    taps,
                    input.as_ptr().add(first),
                    filter.weights.as_ptr().add(first),
                    offset,
                    bias,
                );
                let (mantissas, shifts) =
                    (scaling.mantissas.as_ptr().add(first), scaling.right_shifts.as_ptr().add(first));
                let results = output.as_mut_ptr().add(first);
                Scaler::specialize(
                    scaling.is_rectified,
                    #[inline(always)]
                    |is_rectified| {
                        for (lane, sum) in sums.into_iter().enumerate() {
                            let scaler = scalar::scaler(mantissas, shifts, lane, scaling.zero_point);
                            results.add(lane).write(scaler.to_int8(sum, is_rectified));
                        }
                    },
                );
            }
        }
    }
}
