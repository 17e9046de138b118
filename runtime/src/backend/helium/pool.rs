//! Pooling, a vector of channels at a time. The loop over the channels predicates its last turn.

use crate::backend::int8::pool::{Divisor, Windows};

/// Pools `$lanes` channels of `$bits` at a time. `$add` takes the tap at `r0` into `q0`, and `$store` puts that at `r1`.
macro_rules! pool {
    ($windows:ident, $bits:literal, $lanes:literal, $start:literal, $add:literal, $store:literal, $($operands:tt)*) => {{
        let &Windows { mut input, mut output, channels, levels: [windows, rows, taps] } = $windows;
        for _ in 0..windows.count {
            // SAFETY: `Windows` vouches for the taps.
            unsafe {
                vector_asm!(
                    concat!("dlstp.", $bits, " lr, {y}"),
                    concat!("2: ", $start, "\n mov r0, {first}\n mov {y}, {rows}"),
                    "3: mov {x}, {taps}",
                    concat!("4: ", $add, "\n add r0, {tap_step}\n subs {x}, #1\n bne 4b"),
                    "add r0, {row_step}\n subs {y}, #1\n bne 3b",
                    concat!($store, "\n add {first}, #", $lanes),
                    "letp lr, 2b",
                    first = inout(reg) input => _,
                    rows = in(reg) rows.count,
                    taps = in(reg) taps.count,
                    tap_step = in(reg) taps.from,
                    row_step = in(reg) rows.from.wrapping_sub(taps.count * taps.from),
                    y = inout(reg) channels => _,
                    x = out(reg) _,
                    $($operands)*
                    out("r0") _,
                    inout("r1") output => _,
                );
            }
            (input, output) = (input.wrapping_add(windows.from), output.wrapping_add(windows.to));
        }
    }};
}

#[inline(always)]
pub fn max(windows: &Windows) {
    pool!(
        windows,
        8,
        16,
        "vmov.i8 q0, #0x80",
        "vldrb.u8 q1, [r0]\n vmax.s8 q0, q0, q1",
        "vstrb.8 q0, [r1], #16",
    );
}

#[inline(always)]
pub fn average(windows: &Windows, Divisor { half, reciprocal, shift }: Divisor) {
    // Registers are scarce, so the three share one.
    let divisor = reciprocal << 16 | half << 8 | shift.wrapping_neg() & 0xff;
    pool!(
        windows,
        16,
        8,
        "vmov.i16 q0, #0",
        "vldrb.s16 q1, [r0]\n vadd.i16 q0, q0, q1",
        "vabs.s16 q1, q0\n ubfx r0, {divisor}, #8, #8\n vadd.i16 q1, q1, r0
         lsr r0, {divisor}, #16\n vdup.16 q2, r0\n vmulh.u16 q1, q1, q2\n vshl.u16 q1, {divisor}
         vshr.s16 q0, q0, #15\n veor q1, q1, q0\n vsub.i16 q1, q1, q0\n vstrb.16 q1, [r1], #8",
        divisor = in(reg) divisor,
    );
}
