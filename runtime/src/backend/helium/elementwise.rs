//! Loops over vectors of any length. Each predicates its last turn.
//!
//! Loads that widen and stores that narrow take only `r0` to `r7` as their address.

use crate::backend::Scaling;
use crate::backend::int8::Addition;
use crate::backend::unit::Runs;
use crate::fixed_point::Multiplier;
use crate::ops::sigmoid16::SAMPLES;

/// Narrows the words in `q0` to bytes, with the zero point added, and stores them.
macro_rules! store_saturated {
    () => {
        "vqmovnb.s32 q0, q0\n vqadd.s16 q0, q0, {zero_point}\n vqmovnb.s16 q0, q0\n vstrb.32 q0, [r0], #4\n"
    };
}

#[inline(always)]
pub fn requantize(sums: &[i32], scaling: &Scaling, output: &mut [i8]) {
    macro_rules! run {
        ($rounding:ident, $setup:literal, $each:literal, $mantissas:expr, $shifts:expr) => {
            vector_asm!(
                $setup,
                "wlstp.32 lr, {len}, 3f",
                "2: vldrw.u32 q0, [{sums}], #16",
                $each,
                scale_vector!($rounding, "q0", "q1", "q2", "q3"),
                store_saturated!(),
                "letp lr, 2b",
                "3:",
                len = in(reg) sums.len(),
                sums = inout(reg) sums.as_ptr() => _,
                mantissas = inout(reg) $mantissas => _,
                zero_point = in(reg) scaling.zero_point,
                inout("r0") output[..sums.len()].as_mut_ptr() => _,
                inout("r1") $shifts => _,
            )
        };
    }
    macro_rules! shared {
        ($rounding:ident, $mantissa:expr, $shift:expr) => {
            run!($rounding, "vdup.32 q1, {mantissas}\n vdup.32 q2, r1", "", $mantissa, -i32::from($shift))
        };
    }
    // SAFETY: every slice that is read or written is cut to the length of the sums.
    unsafe {
        match (scaling.mantissas, scaling.right_shifts) {
            (&[mantissa], &[shift]) if scaling.is_rectified => shared!(rectified, mantissa, shift),
            (&[mantissa], &[shift]) => shared!(exact, mantissa, shift),
            (mantissas, shifts) => run!(
                exact,
                "",
                "vldrb.s32 q2, [r1], #4\n vneg.s32 q2, q2\n vldrw.u32 q1, [{mantissas}], #16",
                mantissas[..sums.len()].as_ptr(),
                shifts[..sums.len()].as_ptr()
            ),
        }
    }
}

#[inline(always)]
pub fn clamp(values: &mut [i8], (min, max): (i8, i8)) {
    // SAFETY: the loop stays within the slice.
    unsafe {
        vector_asm!(
            "vdup.8 q1, {min}",
            "vdup.8 q2, {max}",
            "wlstp.8 lr, {len}, 3f",
            "2: vldrb.u8 q0, [{values}]",
            "vmax.s8 q0, q0, q1",
            "vmin.s8 q0, q0, q2",
            "vstrb.8 q0, [{values}], #16",
            "letp lr, 2b",
            "3:",
            len = in(reg) values.len(),
            values = inout(reg) values.as_mut_ptr() => _,
            min = in(reg) i32::from(min),
            max = in(reg) i32::from(max),
        );
    }
}

/// # Safety
/// Each pointer is good for `len` values.
#[inline(always)]
pub unsafe fn add(addition: &Addition, [shifted, scaled]: [*const i8; 2], output: *mut i8, len: usize) {
    let constants = [
        addition.scaled_zero_point,
        addition.scaled.mantissa,
        -addition.scaled.right_shift,
        addition.output.mantissa,
        -addition.output.right_shift,
        addition.shifted_zero_point,
    ];
    // SAFETY: the caller's.
    unsafe {
        vector_asm!(
            ".irp q, q2, q3, q4, q5, q6, q7",
            "ldr lr, [{constants}], #4",
            "vdup.32 \\q, lr",
            ".endr",
            "wlstp.32 lr, {len}, 3f",
            "2: vldrb.s32 q0, [r2], #4",
            "vsub.i32 q0, q0, q2",
            "vshl.s32 q0, {headroom}",
            scale_vector!(exact, "q0", "q3", "q4", "q1"),
            "vldrb.s32 q1, [r1], #4",
            "vsub.i32 q1, q1, q7",
            "vmla.s32 q0, q1, {unit}",
            scale_vector!(exact, "q0", "q5", "q6", "q1"),
            store_saturated!(),
            "letp lr, 2b",
            "3:",
            len = in(reg) len,
            zero_point = in(reg) addition.zero_point,
            headroom = in(reg) addition.headroom,
            unit = in(reg) 1 << Addition::shift::<i8>(),
            constants = inout(reg) constants.as_ptr() => _,
            inout("r1") shifted => _,
            inout("r2") scaled => _,
            inout("r0") output => _,
            out("d8") _, out("d9") _, out("d10") _, out("d11") _, out("d12") _, out("d13") _, out("d14") _, out("d15") _,
        );
    }
}

#[inline(always)]
pub fn multiply_pairs(
    [left, right]: [&[i8]; 2],
    zero_points: [i32; 3],
    multiplier: Multiplier,
    output: &mut [i8],
) {
    // SAFETY: the loop stays within the slices, which are cut to one length.
    unsafe {
        vector_asm!(
            "vdup.32 q2, {right_shift}",
            "wlstp.32 lr, {len}, 3f",
            "2: vldrb.s32 q0, [r1], #4\n vsub.i32 q0, q0, {left_zero}",
            "vldrb.s32 q1, [r2], #4\n vsub.i32 q1, q1, {right_zero}",
            "vmul.i32 q0, q0, q1",
            scale_vector!(exact, "q0", "{mantissa}", "q2", "q1"),
            store_saturated!(),
            "letp lr, 2b",
            "3:",
            len = in(reg) output.len(),
            left_zero = in(reg) zero_points[0],
            right_zero = in(reg) zero_points[1],
            zero_point = in(reg) zero_points[2],
            mantissa = in(reg) multiplier.mantissa,
            right_shift = in(reg) -multiplier.right_shift,
            inout("r1") left[..output.len()].as_ptr() => _,
            inout("r2") right[..output.len()].as_ptr() => _,
            inout("r0") output.as_mut_ptr() => _,
        );
    }
}

#[inline(always)]
pub fn scale_to_16_bits(values: &mut [i32], Multiplier { mantissa, right_shift }: Multiplier) {
    macro_rules! run {
        ($rounding:ident, $before:literal, $left_shift:expr, $right_shift:expr) => {
            vector_asm!(
                "vdup.32 q2, {right_shift}",
                "wlstp.32 lr, {len}, 3f",
                "2: vldrw.u32 q0, [{values}]",
                $before,
                scale_vector!($rounding, "q0", "{mantissa}", "q2", "q1"),
                "vqmovnb.s32 q0, q0\n vmovlb.s16 q0, q0",
                "vstrw.32 q0, [{values}], #16",
                "letp lr, 2b",
                "3: /* {left_shift} */",
                len = in(reg) values.len(),
                values = inout(reg) values.as_mut_ptr() => _,
                mantissa = in(reg) mantissa,
                left_shift = in(reg) $left_shift,
                right_shift = in(reg) $right_shift,
            )
        };
    }
    // SAFETY: the loop stays within the slice. With no shift to the right, there is no second tie to break.
    unsafe {
        if right_shift >= 1 {
            run!(exact, "", 0, -right_shift)
        } else {
            run!(rectified, "vshl.s32 q0, {left_shift}", -right_shift, 0)
        }
    };
}

/// The logistic function or the hyperbolic tangent, as `sigmoid16` interpolates them.
#[inline(always)]
pub fn sigmoid<const IS_TANH: bool>(values: &mut [i32]) {
    // SAFETY: the loop stays within the slice, and the index is held within the table.
    unsafe {
        vector_asm!(
            "vdup.32 q4, {last}",
            "vdup.32 q6, {mirror}",
            "wlstp.32 lr, {len}, 3f",
            "2: vldrw.u32 q0, [{values}]",
            "vabs.s32 q1, q0",
            "vmin.u32 q1, q1, q4",
            "vshr.u32 q2, q1, #{bits}",
            "vmla.s32 q1, q2, {minus_step}",
            "vldrh.u32 q3, [{table}, q2, uxtw #1]",
            "vldrh.u32 q7, [{next}, q2, uxtw #1]",
            "vsub.i32 q7, q7, q3",
            "vmul.i32 q1, q1, q7",
            "vshl.i32 q3, q3, #{bits}",
            "vadd.i32 q1, q1, q3",
            "vsub.i32 q1, q1, {centre}",
            "vshr.s32 q0, q0, #31",
            "vand q0, q0, q6",
            "veor q0, q0, q1",
            "vrshr.s32 q0, q0, #{result_bits}",
            "vstrw.32 q0, [{values}], #16",
            "letp lr, 2b",
            "3:",
            bits = const if IS_TANH { 8 } else { 9 },
            result_bits = const if IS_TANH { 8 } else { 10 },
            len = in(reg) values.len(),
            values = inout(reg) values.as_mut_ptr() => _,
            table = in(reg) SAMPLES.as_ptr(),
            next = in(reg) SAMPLES[1..].as_ptr(),
            last = in(reg) (255 << if IS_TANH { 8 } else { 9 }) - 1,
            minus_step = in(reg) if IS_TANH { -256 } else { -512 },
            centre = in(reg) if IS_TANH { 1 << 23 } else { 0 },
            mirror = in(reg) if IS_TANH { -1 } else { (1 << 25) - 1 },
            out("d8") _, out("d9") _, out("d10") _, out("d11") _, out("d12") _, out("d13") _, out("d14") _, out("d15") _,
        );
    }
}

#[inline(always)]
pub fn fill(values: &mut [i8], value: i8) {
    // SAFETY: the loop stays within the slice.
    unsafe {
        vector_asm!(
            "vdup.8 q0, {value}",
            "wlstp.8 lr, {len}, 3f",
            "2: vstrb.8 q0, [{values}], #16",
            "letp lr, 2b",
            "3:",
            len = in(reg) values.len(),
            values = inout(reg) values.as_mut_ptr() => _,
            value = in(reg) i32::from(value),
        );
    }
}

/// # Safety
/// Every run is in bounds, and nothing is empty.
#[inline(always)]
pub unsafe fn copy(runs: Runs<i8>, len: usize) {
    let inner = runs.levels[1];
    macro_rules! each_run {
        ($($line:literal),*; $from_step:expr, $to_step:expr) => {
            // SAFETY: the caller's.
            runs.for_each_outer(|from, to| unsafe {
                vector_asm!(
                    $($line,)*
                    len = in(reg) len,
                    count = inout(reg) inner.count => _,
                    from = inout(reg) from => _,
                    to = inout(reg) to => _,
                    from_step = in(reg) $from_step,
                    to_step = in(reg) $to_step,
                );
            })
        };
    }
    if len <= 16 {
        each_run!(
            "vctp.8 {len}\n dls lr, {count}",
            "2: vpstt\n vldrbt.u8 q0, [{from}]\n vstrbt.8 q0, [{to}]",
            "add {from}, {from_step}\n add {to}, {to_step}\n le lr, 2b";
            inner.from, inner.to
        );
    } else {
        let moved = len.next_multiple_of(16);
        each_run!(
            "2: dlstp.8 lr, {len}",
            "3: vldrb.u8 q0, [{from}], #16\n vstrb.8 q0, [{to}], #16\n letp lr, 3b",
            "add {from}, {from_step}\n add {to}, {to_step}\n subs {count}, #1\n bne 2b";
            inner.from.wrapping_sub(moved), inner.to.wrapping_sub(moved)
        );
    }
}
