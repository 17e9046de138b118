//! Gives each buffer an offset in the scratch arena: the largest first, each as low as it fits.

use core::ops::Range;

use super::work::{Buffer, NONE};
use crate::error::{Result, refuse};
use crate::plan::ALIGNMENT;
use crate::shape::MAX_SIZE;

/// Placing takes time for each pair of buffers that are alive together.
const MOST_PAIRS: usize = 1 << 26;
const ROUNDS_BEFORE_SORTING: usize = 4;

/// Places `buffers` at multiples of a power of two, and returns the bytes that they span. `lists` has room for two
/// indices a buffer.
pub(super) fn place(buffers: &mut [Buffer], lists: &mut [u32], alignment: usize) -> Result<usize> {
    link_outlivers(buffers);
    let (order, neighbours) = lists.split_at_mut(buffers.len());
    order.iter_mut().zip(0..).for_each(|(entry, index)| *entry = index);
    sort_by_key(order, &|index| (-i64::from(buffers[index as usize].size) << 32) + i64::from(index));

    let aligned = |offset: i64| (offset + alignment as i64 - 1) & -(alignment as i64);
    let (mut total, mut pairs) = (0, 0);
    for &index in &*order {
        let (count, seen) = find_placed_neighbours(buffers, index, neighbours);
        pairs += seen;
        refuse(pairs > MOST_PAIRS, "a model that keeps this many tensors alive at once")?;
        let (neighbours, mut offset) = (&mut neighbours[..count], aligned(room_below(buffers, index)));
        // Neighbours mostly lie in the order of their making, and then need no sorting.
        neighbours.reverse();
        for round in 0.. {
            if round == ROUNDS_BEFORE_SORTING {
                sort_by_key(neighbours, &|other| forbidden(buffers, index, other).start);
            }
            let before = offset;
            for &other in &*neighbours {
                let range = forbidden(buffers, index, other);
                if range.contains(&offset) {
                    offset = aligned(range.end);
                }
            }
            if offset == before {
                break;
            }
        }
        let buffer = &mut buffers[index as usize];
        total = total.max(offset + i64::from(buffer.size));
        refuse(total > MAX_SIZE as i64, "an arena of 1 GiB or more")?;
        buffer.offset = offset as u32;
    }
    Ok((total as usize).next_multiple_of(ALIGNMENT))
}

/// Not generic, so that firmware links one sort.
#[inline(never)]
fn sort_by_key(indices: &mut [u32], key: &dyn Fn(u32) -> i64) {
    indices.sort_unstable_by_key(|&index| key(index));
}

/// How high a buffer must start for a smaller one that is computed from it, forwards only, to fit under it.
fn room_below(buffers: &[Buffer], index: u32) -> i64 {
    let Buffer { last_step, size, .. } = buffers[index as usize];
    let successors = &buffers[buffers.partition_point(|other| other.first_step < last_step)..];
    let mut born = successors.iter().take_while(|other| other.first_step == last_step);
    let is_forwards_only =
        |other: &&Buffer| other.source == index && other.offset == NONE && other.above_source >= size as i32;
    born.find(is_forwards_only).map_or(0, |other| other.below_source.max(0).into())
}

fn link_outlivers(buffers: &mut [Buffer]) {
    for index in 0..buffers.len() {
        let mut earlier = (index as u32).wrapping_sub(1);
        while earlier != NONE && buffers[earlier as usize].last_step <= buffers[index].last_step {
            earlier = buffers[earlier as usize].outliver;
        }
        buffers[index].outliver = earlier;
    }
}

/// Lists the placed buffers that are alive at the same time as the one at `index`. Returns their
/// number, and how many buffers it looked at.
fn find_placed_neighbours(buffers: &[Buffer], index: u32, found: &mut [u32]) -> (usize, usize) {
    let Buffer { first_step, last_step, .. } = buffers[index as usize];
    let (mut count, mut seen) = (0, 0);
    let mut other = (buffers.partition_point(|other| other.first_step <= last_step) as u32).wrapping_sub(1);
    while other != NONE {
        seen += 1;
        let candidate = &buffers[other as usize];
        if candidate.last_step < first_step {
            other = candidate.outliver;
            continue;
        }
        if candidate.offset != NONE && candidate.size != 0 {
            found[count] = other;
            count += 1;
        }
        other = other.wrapping_sub(1);
    }
    (count, seen)
}

/// The offsets that the buffer at `index` cannot have because of the placed buffer at `other`.
fn forbidden(buffers: &[Buffer], index: u32, other: u32) -> Range<i64> {
    let (this, that) = (&buffers[index as usize], &buffers[other as usize]);
    let consumes = |output: &Buffer, input: &Buffer, input_index| {
        output.source == input_index && input.last_step == output.first_step
    };
    let (below, above) = if consumes(this, that, other) {
        (this.below_source.into(), this.above_source.into())
    } else if consumes(that, this, index) {
        (that.above_source.into(), that.below_source.into())
    } else {
        (i64::from(this.size), i64::from(that.size))
    };
    i64::from(that.offset) - below + 1..i64::from(that.offset) + above
}

#[cfg(test)]
mod tests {
    use alloc::vec;
    use alloc::vec::Vec;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn buffer(size: u32, first_step: u32, last_step: u32) -> Buffer {
        Buffer {
            size,
            first_step,
            last_step,
            offset: NONE,
            source: NONE,
            below_source: 0,
            above_source: 0,
            outliver: 0,
        }
    }

    fn placed(buffers: &mut [Buffer]) -> usize {
        place(buffers, &mut vec![0; 2 * buffers.len()], ALIGNMENT).unwrap()
    }

    #[test]
    fn a_chain_of_overlapping_layers_does_not_drift() {
        let link = |index: u32| Buffer {
            source: index.wrapping_sub(1),
            below_source: 64,
            above_source: 64,
            ..buffer(1000, index, index + 1)
        };
        assert_eq!(placed(&mut (0..20).map(link).collect::<Vec<_>>()), 1064);
    }

    #[test]
    fn a_source_that_is_read_later_is_not_overwritten() {
        let output = Buffer { source: 0, below_source: 8, above_source: 8, ..buffer(1000, 1, 2) };
        assert_eq!(placed(&mut [buffer(1000, 0, 2), output]), 2000);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn live_buffers_are_disjoint(lives in prop::collection::vec((0..300u32, 0..3u32, 0..12u32), 0..40)) {
            let mut step = 0;
            let mut buffers: Vec<_> = lives.iter().map(|&(size, wait, life)| {
                step += wait;
                buffer(size, step, step + life)
            }).collect();
            let total = placed(&mut buffers) as u32;
            for (index, a) in buffers.iter().enumerate() {
                prop_assert!(a.offset + a.size <= total && (a.offset as usize).is_multiple_of(ALIGNMENT));
                for b in buffers[..index].iter().filter(|b| b.last_step >= a.first_step && a.size * b.size != 0) {
                    prop_assert!(a.offset + a.size <= b.offset || b.offset + b.size <= a.offset);
                }
            }
        }
    }
}
