//! int8 pooling over windows whose sums fit in 16 bits.

use crate::backend::unit::opaque;
use crate::backend::{Backend, Strides};

/// Windows of one size, side by side. Every channel of every tap is known to be in bounds.
pub struct Windows {
    pub input: *const i8,
    pub output: *mut i8,
    pub channels: usize,
    /// From window to window, from one row of taps to the next, and from tap to tap. No count is zero.
    pub levels: [Strides; 3],
}

/// Divides a sum by a number of taps from 2 to [`Backend::MOST_POOLED_TAPS`]. Ties round away from zero.
#[derive(Clone, Copy)]
pub struct Divisor {
    pub half: u32,
    /// The reciprocal in 16 bits, which has `16 + shift` fractional ones.
    pub reciprocal: u32,
    pub shift: u32,
}

impl Divisor {
    #[inline]
    pub fn new(taps: usize) -> Self {
        let (taps, shift) = (taps as u32, (taps - 1).ilog2());
        Self { half: taps / 2, reciprocal: (1u32 << 16 << shift).div_ceil(taps), shift }
    }

    #[inline(always)]
    pub fn apply(self, sum: i32) -> i8 {
        let magnitude =
            (((sum.unsigned_abs() + self.half) * self.reciprocal) >> (16 + self.shift)).cast_signed();
        ((magnitude ^ (sum >> 31)) - (sum >> 31)) as i8
    }
}

impl Windows {
    /// Sets the channels, `N` at a time, to what `finish` makes of the total that `add` takes from `start` through
    /// the taps. The last `N` may overlap. Does nothing and returns false if there are fewer.
    #[inline(always)]
    pub fn fold<Total: Copy, const N: usize>(
        &self,
        start: Total,
        add: impl Fn(Total, [i8; N]) -> Total,
        finish: impl Fn(Total) -> [i8; N],
    ) -> bool {
        let (Some(last), [windows, rows, taps]) = (self.channels.checked_sub(N), self.levels) else {
            return false;
        };
        let mut channel = 0;
        loop {
            let (mut window, mut output) =
                (self.input.wrapping_add(channel), self.output.wrapping_add(channel));
            repeat(windows.count, || {
                let (mut total, mut row) = (start, window);
                repeat(rows.count, || {
                    let mut tap = row;
                    repeat(taps.count, || {
                        // SAFETY: the type's.
                        total = add(total, unsafe { tap.cast::<[i8; N]>().read() });
                        tap = tap.wrapping_add(taps.from);
                    });
                    row = row.wrapping_add(rows.from);
                });
                // SAFETY: the type's.
                unsafe { output.cast::<[i8; N]>().write(finish(total)) };
                (window, output) = (window.wrapping_add(windows.from), output.wrapping_add(windows.to));
            });
            if channel == last {
                return true;
            }
            channel = last.min(channel + N);
        }
    }

    /// The greatest values, `N` channels at a time, if there are that many.
    #[inline(always)]
    pub fn max<const N: usize>(&self) -> bool {
        let add =
            |most: [i32; N], values: [i8; N]| core::array::from_fn(|at| most[at].max(values[at].into()));
        self.fold([i8::MIN.into(); N], add, |most| most.map(|value| value as i8))
    }

    /// The averages, likewise.
    #[inline(always)]
    pub fn average<const N: usize>(&self, divisor: Divisor) -> bool {
        let add =
            |sums: [i32; N], values: [i8; N]| core::array::from_fn(|at| sums[at] + i32::from(values[at]));
        self.fold([0; N], add, |sums| core::array::from_fn(|at| divisor.apply(sums[at])))
    }
}

#[inline(always)]
fn repeat(mut count: usize, mut work: impl FnMut()) {
    loop {
        work();
        count = opaque(count - 1);
        if count == 0 {
            break;
        }
    }
}

impl Backend {
    /// The largest window for [`Backend::pool`].
    pub(crate) const MOST_POOLED_TAPS: usize = 254;

    /// Fills `output` with the averages or the greatest values of windows that start at `input`. The `levels` are
    /// as in [`Windows`].
    #[inline(always)]
    pub(crate) fn pool<const IS_AVERAGE: bool>(self, input: &[i8], levels: [Strides; 3], output: &mut [i8]) {
        use super::{Built, Int8};
        let (channels, taps) = (levels[0].to, levels[1].count * levels[2].count);
        assert!(
            channels > 0 && taps > 0 && levels[0].count > 0 && output.len() == levels[0].count * channels
        );
        let end = levels.iter().fold(channels, |end, level| end + (level.count - 1) * level.from);
        let windows = Windows { input: input[..end].as_ptr(), output: output.as_mut_ptr(), channels, levels };
        if IS_AVERAGE {
            // One tap twice over has the same average.
            let twice = [levels[0], levels[1], Strides { count: 2, from: 0, to: 0 }];
            let windows = if taps == 1 { Windows { levels: twice, ..windows } } else { windows };
            Built::average_pool(&windows, Divisor::new(taps.max(2)));
        } else {
            Built::max_pool(&windows);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::pool::{Average, Pooling};

    #[test]
    fn a_divisor_is_exact_for_every_sum() {
        for taps in 2..=Backend::MOST_POOLED_TAPS {
            let divisor = Divisor::new(taps);
            let mut sums = -128 * taps as i32..=127 * taps as i32;
            assert!(divisor.reciprocal <= 0xffff);
            assert!(sums.all(|sum| divisor.apply(sum) == Average::<i8>::finish(sum, taps)), "{taps} taps");
        }
    }
}
