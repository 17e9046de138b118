//! Depthwise convolution, eight channels at a time, and sixteen where there are that many.
//!
//! Sums are split into a vector of the even channels and one of the odd, as widening multiplies produce them.

use core::ops::Range;

use crate::ops::linear::depthwise::Pixels;

/// Starts the sums in `$even` and `$odd` from the next biases.
macro_rules! start {
    ($even:literal, $odd:literal) => {
        concat!("vld20.32 {{", $even, ", ", $odd, "}}, [r5]\n vld21.32 {{", $even, ", ", $odd, "}}, [r5]!\n")
    };
}

/// Adds the products of the values at `r6` and the weights at `r7`, `$offset` further on.
macro_rules! tap {
    ($even:literal, $odd:literal, $offset:literal) => {
        concat!(
            concat!(
                "vldrb.s16 q4, [r6, #",
                $offset,
                "]\n vsub.i16 q4, q4, r8\n vldrb.s16 q5, [r7, #",
                $offset,
                "]\n"
            ),
            concat!("vmullb.s16 q6, q4, q5\n vadd.i32 ", $even, ", ", $even, ", q6\n"),
            concat!("vmullt.s16 q6, q4, q5\n vadd.i32 ", $odd, ", ", $odd, ", q6\n"),
        )
    };
}

/// Requantizes and stores the sums. A shift takes its count from the lowest byte of each lane.
macro_rules! finish {
    ($rounding:ident, $even:literal, $odd:literal) => {
        concat!(
            "vld20.32 {{q4, q5}}, [r9]\n vld21.32 {{q4, q5}}, [r9]!\n vldrb.s16 q6, [r0], #8\n vneg.s16 q6, q6\n",
            scale_vector!($rounding, $even, "q4", "q6", "q4"),
            "vshr.s32 q6, q6, #16\n",
            scale_vector!($rounding, $odd, "q5", "q6", "q4"),
            concat!("vqmovnb.s32 q4, ", $even, "\n vqmovnt.s32 q4, ", $odd, "\n"),
            "vqadd.s16 q4, q4, r4\n vqmovnb.s16 q4, q4\n vstrb.16 q4, [r1], #8\n",
        )
    };
}

/// # Safety
/// There is a tap, and the channels exist, are a multiple of eight and have their own multipliers.
#[inline(always)]
pub unsafe fn convolve(pixels: &mut Pixels<i8>, channels: Range<usize>) {
    let (taps, filter, (input, input_step), output) =
        (pixels.taps(), pixels.filter(), pixels.input(), pixels.output());
    let (first, scaling) = (channels.start, &filter.scaling);
    let next_pixel: [usize; 4] = [
        channels.len(),
        input_step.wrapping_sub(channels.len()),
        filter.channels() - channels.len(),
        output.end.addr() + first,
    ];
    macro_rules! run {
        ($rounding:ident) => {
            framed_asm!(
                [
                    "r10": input.as_ptr().wrapping_add(first),
                    "r11": filter.weights.as_ptr().wrapping_add(first),
                    "r2": taps.as_ptr(),
                    "r3": taps.len(),
                    "r4": scaling.zero_point,
                    "r5": filter.bias.as_ptr().wrapping_add(first),
                    "r8": filter.input_zero_point,
                    "r9": scaling.mantissas.as_ptr().wrapping_add(first),
                    "r0": scaling.right_shifts.as_ptr().wrapping_add(first),
                    "r1": output.start.wrapping_add(first),
                    "r12": channels.len(),
                    "lr": next_pixel.as_ptr(),
                ] clobbers ["d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7", "d8", "d9", "d10", "d11", "d12", "d13"],
                // A pixel, of which r12 channels are left.
                "2: tst r12, #8",
                "beq 4f",
                start!("q0", "q1"),
                "ldrd r2, lr, [sp, #8]",
                "3: ldrd r6, r7, [r2], #8\n add r6, r10\n add r7, r11",
                tap!("q0", "q1", "0"),
                "le lr, 3b",
                finish!($rounding, "q0", "q1"),
                "adds r10, #8\n adds r11, #8\n subs r12, #8",
                "beq 6f",
                "4:",
                start!("q0", "q1"),
                start!("q2", "q3"),
                "ldrd r2, lr, [sp, #8]",
                "5: ldrd r6, r7, [r2], #8\n add r6, r10\n add r7, r11",
                tap!("q0", "q1", "0"),
                tap!("q2", "q3", "8"),
                "le lr, 5b",
                finish!($rounding, "q0", "q1"),
                finish!($rounding, "q2", "q3"),
                "adds r10, #16\n adds r11, #16\n subs r12, #16",
                "bne 4b",
                // The next pixel.
                "6: ldr r2, [sp, #52]",
                "ldm r2, {{r2, r3, r6, r7}}",
                "mov r12, r2",
                "add r10, r3\n add r1, r6",
                "ldr r0, [sp]\n ldr r5, [sp, #20]\n ldr r9, [sp, #36]\n ldr r11, [sp, #44]",
                "cmp r1, r7",
                "bne 2b",
            )
        };
    }
    // SAFETY: the caller's, and `Pixels` vouches for the taps.
    unsafe { if scaling.is_rectified { run!(rectified) } else { run!(exact) } };
}
