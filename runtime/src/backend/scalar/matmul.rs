//! The matrix product of six rows at a time. Three rows share two words.

use core::mem::MaybeUninit;

use super::{scaler, threes};
use crate::backend::Matrix;
use crate::backend::tuned::Block;

const LANES: usize = 6;
/// The most products in a total.
const RUN: usize = 64;
/// The filters whose totals are kept until they are scaled.
const BATCH: usize = 8;
/// What each sum starts from, so that none is negative...
const START: i32 = RUN as i32 * 128 * 127;
/// ...and so what each two totals do.
pub const STARTS: [i32; 2] = threes::join([START; 3]);

/// The two words of the first three rows and the two of the others, for one value or as totals.
pub type Words = [i32; 4];
/// For each filter of a batch, the sums of the runs before the last.
type Earlier = [MaybeUninit<[i32; LANES]>; BATCH];

#[inline(never)]
pub fn pack(input: &Matrix<i8>, first: usize, panel: &mut [u32]) {
    let columns = panel.as_chunks_mut::<2>().0.as_chunks_mut::<2>().0;
    let words = |values: [i8; 3]| threes::join(values.map(i32::from)).map(i32::cast_unsigned);
    for half in 0..2 {
        let row = |lane| input.row(first + 3 * half + lane).as_chunks::<4>();
        let ([x, y, z], (fours, rest)) = ([row(0), row(1), row(2)], columns.as_chunks_mut::<4>());
        for (((columns, x), y), z) in fours.iter_mut().zip(x.0).zip(y.0).zip(z.0) {
            (0..4).for_each(|index| columns[index][half] = words([x[index], y[index], z[index]]));
        }
        for (((column, &x), &y), &z) in rest.iter_mut().zip(x.1).zip(y.1).zip(z.1) {
            column[half] = words([x, y, z]);
        }
    }
}

/// `starts` plus the six sums that `totals` hold.
#[inline(always)]
fn add_sums(starts: [i32; LANES], [a, b, c, d]: Words) -> [i32; LANES] {
    let sums = [threes::split([a, b]), threes::split([c, d])];
    core::array::from_fn(|lane| starts[lane].wrapping_add(sums[lane / 3][lane % 3]))
}

/// Multiplies `N` filters at a time. `accumulate` is given some columns, never none, and the first filter's weights
/// for those. The totals that it gives are [`STARTS`] plus the products.
///
/// # Safety
/// The panel holds rows of `depth` values, and the block's filters are a multiple of `N`.
#[inline(always)]
pub unsafe fn multiply<const N: usize>(
    depth: usize,
    first: usize,
    panel: &[u32],
    block: &Block,
    accumulate: impl Fn(*const Words, usize, *const i8) -> [Words; N],
) {
    let outputs = core::array::from_fn(|lane| block.output(first + lane));
    let (mut totals, mut earlier) = ([MaybeUninit::uninit(); BATCH], [MaybeUninit::uninit(); BATCH]);
    let (mut channel, excess) = (0, START.wrapping_mul(depth.div_ceil(RUN) as i32));
    while channel < block.channels {
        let totals = &mut totals[..BATCH.min(block.channels - channel)];
        let mut done = 0;
        let totals = loop {
            let (columns, len) = (panel.as_ptr().cast::<Words>().wrapping_add(done), RUN.min(depth - done));
            let mut weights = block.weights.wrapping_add(channel * depth + done);
            for totals in totals.as_chunks_mut::<N>().0 {
                totals.write_copy_of_slice(&accumulate(columns, len, weights));
                weights = weights.wrapping_add(N * depth);
            }
            // SAFETY: they are a multiple of `N`, so all are written.
            let totals = unsafe { totals.assume_init_ref() };
            if done + len == depth {
                break totals;
            }
            // SAFETY: the first run writes what later ones read.
            unsafe { carry(totals, &mut earlier, done == 0) };
            done += RUN;
        };
        // SAFETY: the caller's and the block's.
        unsafe {
            match (done > 0, block.is_rectified) {
                (false, true) => finish::<false, true>(totals, &earlier, excess, block, channel, &outputs),
                (false, false) => finish::<false, false>(totals, &earlier, excess, block, channel, &outputs),
                (true, true) => finish::<true, true>(totals, &earlier, excess, block, channel, &outputs),
                (true, false) => finish::<true, false>(totals, &earlier, excess, block, channel, &outputs),
            }
        }
        channel += BATCH;
    }
}

/// Adds the sums of a run to those of the `earlier` ones, which it replaces if it `is_first`.
///
/// # Safety
/// Unless it is the first, there are earlier sums for these filters.
#[inline(never)]
unsafe fn carry(totals: &[Words], earlier: &mut Earlier, is_first: bool) {
    let pairs = earlier.iter_mut().zip(totals);
    if is_first {
        pairs.for_each(|(sums, &totals)| _ = sums.write(add_sums([0; LANES], totals)));
    } else {
        // SAFETY: the caller's.
        pairs.for_each(|(sums, &totals)| _ = sums.write(add_sums(unsafe { sums.assume_init() }, totals)));
    }
}

/// Stores the results of the filters from `first` on. It is apart because it needs all the registers.
///
/// # Safety
/// The block has those filters, and `outputs` are its rows. If it `IS_LONG`, there are earlier sums.
#[inline(never)]
unsafe fn finish<const IS_LONG: bool, const IS_RECTIFIED: bool>(
    totals: &[Words],
    earlier: &Earlier,
    excess: i32,
    block: &Block,
    first: usize,
    outputs: &[*mut i8; LANES],
) {
    let (&Block { bias, mantissas, right_shifts, zero_point, .. }, outputs) = (block, *outputs);
    for (channel, (&totals, earlier)) in (first..).zip(totals.iter().zip(earlier)) {
        // SAFETY: the caller's.
        unsafe {
            let (bias, scaler) = (
                bias.add(channel).read().wrapping_sub(excess),
                scaler(mantissas, right_shifts, channel, zero_point),
            );
            let starts = core::array::from_fn(|lane| {
                if IS_LONG { earlier.assume_init_ref()[lane].wrapping_add(bias) } else { bias }
            });
            for (output, sum) in outputs.into_iter().zip(add_sums(starts, totals)) {
                output.add(channel).write(scaler.to_int8(sum, IS_RECTIFIED));
            }
        }
    }
}
