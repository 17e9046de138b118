//! The matrix-vector product with weights in [`Packing::Threes`].
//!
//! A mask and a shift turn a packed word into the two that [`threes`] multiplies. They are multiplied by each value
//! plus 128, which is zero for most rectified values, and those are skipped.

use super::threes;
use crate::backend::Packing;

/// The place of the middle weight. Clearing it gives the first word, and shifting it to the bottom the second.
pub const SHIFT: u32 = Packing::FIELDS[1];

/// Multiplies blocks of `N` words. `accumulate` is given some values, never none, their words, and what each two
/// totals start from.
#[inline(always)]
pub fn dot_packed<const N: usize>(
    input: &[i8],
    packed: &[i8],
    starts: &[i32],
    sums: &mut [i32],
    accumulate: impl Fn(&[i8], *const u32, [i32; 2]) -> [[i32; 2]; N],
) {
    let (blocks, mut words) =
        (sums.len() / (3 * N), bytemuck::try_cast_slice::<_, u32>(packed).unwrap_or_default());
    assert!(starts.len() == sums.len() && words.len() == blocks * N * input.len());
    let (block_words, mut starts, sums) = (N * input.len(), starts.as_ptr(), sums.as_mut_ptr());
    for values in input.chunks(Packing::THREES_RUN) {
        // Each weight is 128 too large.
        let first = threes::join([Packing::THREES_START - 128 * total(values); 3]);
        for block in 0..blocks {
            let totals = accumulate(values, words.as_ptr().wrapping_add(block * block_words), first);
            for (word, totals) in totals.into_iter().enumerate() {
                for (row, sum) in (3 * (N * block + word)..).zip(threes::split(totals)) {
                    // SAFETY: there is a start and a sum for each row of each block.
                    unsafe { sums.add(row).write(starts.add(row).read().wrapping_add(sum)) };
                }
            }
        }
        (starts, words) = (sums, words.get(N * values.len()..).unwrap_or_default());
    }
}

/// The sum of each value plus 128.
#[inline(always)]
fn total(values: &[i8]) -> i32 {
    let (fours, rest) = values.as_chunks::<4>();
    let add = |total, values: &[i8]| values.iter().fold(total, |total, &value| total + i32::from(value));
    fours.iter().fold(add(128 * values.len() as i32, rest), |total, four| add(total, four))
}
