//! Loops over vectors of any length. Each predicates its last turn.

use crate::backend::Scaling;

/// Narrows the words in `q0` to bytes, with the zero point added, and stores them.
macro_rules! store_saturated {
    () => {
        "vqmovnb.s32 q0, q0\n vqadd.s16 q0, q0, {zero_point}\n vqmovnb.s16 q0, q0\n vstrb.32 q0, [{output}], #4\n"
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
                output = inout(reg) output[..sums.len()].as_mut_ptr() => _,
                mantissas = inout(reg) $mantissas => _,
                shifts = inout(reg) $shifts => _,
                zero_point = in(reg) scaling.zero_point,
            )
        };
    }
    macro_rules! shared {
        ($rounding:ident, $mantissa:expr, $shift:expr) => {
            run!(
                $rounding,
                "vdup.32 q1, {mantissas}\n vdup.32 q2, {shifts}",
                "",
                $mantissa,
                -i32::from($shift)
            )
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
                "vldrb.s32 q2, [{shifts}], #4\n vneg.s32 q2, q2\n vldrw.u32 q1, [{mantissas}], #16",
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
