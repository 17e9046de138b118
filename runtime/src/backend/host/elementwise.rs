//! The hosts' int8 loops outside the linear layers.

use core::ops::Range;

use zerocopy::IntoBytes;

use super::tile::{Steps, unrolled};
use super::{Channels, Finish, Kind, LANES, Lanes, Layout, Rounding, Scales, Task, Words};
use crate::backend::int8::Addition;
use crate::fixed_point::Multiplier;
use crate::ops::activation::Bounds;
use crate::ops::add::{AddParams, Term};

/// The values that [`Lanes::narrow`] gives at once.
const BLOCK: usize = 4 * LANES;

impl Channels {
    /// The same multiplier, which is below 1/2, for every lane.
    #[inline(always)]
    fn uniform(multiplier: Multiplier) -> Self {
        Self { starts: [0; LANES], scales: Scales::new([multiplier; LANES]) }
    }
}

/// One side of a [`Pairwise`] function.
#[derive(Clone, Copy)]
pub enum Operand<'a> {
    Each(&'a [i8]),
    Repeated(i8),
}

impl Operand<'_> {
    /// The values for `range` of the output, which is at most a block.
    #[inline(always)]
    fn block(self, range: Range<usize>) -> [i8; BLOCK] {
        let mut block = [0; BLOCK];
        match self {
            Self::Each(values) => block[..range.len()].copy_from_slice(&values[range]),
            Self::Repeated(value) => block = [value; BLOCK],
        }
        block
    }
}

/// A function of two int8 values, whose last multiplier is below 1/2.
pub struct Pairwise {
    zero_points: [i32; 2],
    sum: Option<Sum>,
    scales: Channels,
    finish: Finish<i8>,
}

/// As in an [`Addition`], one side is only shifted, and the other is scaled too.
struct Sum {
    shifted_side: usize,
    /// A power of two for each side.
    factors: [i32; 2],
    scales: Channels,
}

impl Pairwise {
    /// The product of the two values less their `zero_points`.
    pub fn product(zero_points: [i32; 2], output: Term, bounds: Bounds) -> Option<Self> {
        let finish =
            Finish { rounding: Rounding::Signed, zero_point: output.zero_point as i16, bounds: bounds.get() };
        (output.multiplier.right_shift >= 1).then(|| Self {
            zero_points,
            sum: None,
            scales: Channels::uniform(output.multiplier),
            finish,
        })
    }

    pub fn sum(params: &AddParams) -> Option<Self> {
        let (addition, shifted_side) = Addition::new(params)?;
        let factors = [1 << Addition::SHIFT, 1 << addition.headroom];
        let sum = Some(Sum { shifted_side, factors, scales: Channels::uniform(addition.scaled) });
        Some(Self {
            sum,
            ..Self::product(
                [addition.shifted_zero_point, addition.scaled_zero_point],
                params.output,
                params.bounds,
            )?
        })
    }

    pub fn apply<W: Words>(&self, words: W, operands: [Operand; 2], output: &mut [i8]) {
        words.enabled(
            #[inline(always)]
            || match &self.sum {
                None => self.combine(
                    words,
                    operands,
                    output,
                    #[inline(always)]
                    |left, right| words.multiply(left, right),
                ),
                Some(Sum { shifted_side, factors, scales }) => {
                    let (operands, factors) = (
                        [operands[*shifted_side], operands[1 - shifted_side]],
                        [words.splat(factors[0]), words.splat(factors[1])],
                    );
                    self.combine(
                        words,
                        operands,
                        output,
                        #[inline(always)]
                        |shifted, scaled| {
                            words.add(
                                words.multiply(shifted, factors[0]),
                                words.scale(words.multiply(scaled, factors[1]), scales, false),
                            )
                        },
                    );
                }
            },
        );
    }

    /// Sets each of `output` to the scaled `function` of its centred `operands`.
    #[inline(always)]
    fn combine<W: Words>(
        &self,
        words: W,
        operands: [Operand; 2],
        output: &mut [i8],
        function: impl Fn(W::Vector, W::Vector) -> W::Vector,
    ) {
        let (scales, finish) = (self.scales, self.finish);
        let zeros = [words.splat(-self.zero_points[0]), words.splat(-self.zero_points[1])];
        in_blocks(
            output,
            #[inline(always)]
            |range, output| {
                let (blocks, mut results) =
                    ([operands[0].block(range.clone()), operands[1].block(range)], [zeros[0]; 4]);
                unrolled(
                    4,
                    #[inline(always)]
                    |index| {
                        let left = words.add(words.widen(&blocks[0].as_chunks().0[index]), zeros[0]);
                        let right = words.add(words.widen(&blocks[1].as_chunks().0[index]), zeros[1]);
                        results[index] = words.scale(function(left, right), &scales, false);
                    },
                );
                output.copy_from_slice(&words.narrow(results, &finish)[..output.len()]);
            },
        );
    }
}

/// Calls `visit` with each block of `output` and its positions. Only the last may be short.
#[inline(always)]
fn in_blocks(output: &mut [i8], visit: impl Fn(Range<usize>, &mut [i8])) {
    let (len, (blocks, rest)) = (output.len(), output.as_chunks_mut::<BLOCK>());
    for (index, block) in blocks.iter_mut().enumerate() {
        visit(index * BLOCK..index * BLOCK + BLOCK, block);
    }
    if !rest.is_empty() {
        visit(len - rest.len()..len, rest);
    }
}

/// Applies a multiplier below 1/2 to each value, saturating to 16 bits.
pub fn scale_to_16_bits<W: Words>(words: W, values: &mut [i32], multiplier: Multiplier) {
    words.enabled(
        #[inline(always)]
        || {
            let (scales, narrow) =
                (Channels::uniform(multiplier), |value: i32| value.clamp(i16::MIN.into(), i16::MAX.into()));
            let (vectors, rest) = values.as_chunks_mut();
            for vector in vectors {
                *vector = words.to_array(words.scale(words.load(vector), &scales, false)).map(narrow);
            }
            rest.iter_mut().for_each(|value| *value = narrow(multiplier.apply(*value)));
        },
    );
}

/// [`Int8::dot_packed`](crate::backend::int8::Int8::dot_packed), whose blocks are in the layout of [`Kind::Vector`].
pub struct PackedProduct<'a> {
    pub input: &'a [i8],
    pub packed: &'a [i8],
    pub starts: &'a [i32],
    pub sums: &'a mut [i32],
}

impl Task<i8> for PackedProduct<'_> {
    fn run<L: Lanes<i8>>(self, lanes: L) {
        /// The values that are staged at once, on the stack.
        const CHUNK: usize = 128;
        let (Self { input, packed, starts, sums }, layout) =
            (self, Layout::of::<i8>(L::BACKEND, Kind::Vector));
        let weight_stride = input.len().div_ceil(layout.group) * layout.weight_step();
        sums.copy_from_slice(starts);
        let sums = sums.as_chunks_mut::<LANES>().0;
        assert!(sums.len().saturating_mul(weight_stride) <= packed.len());
        lanes.enabled(
            #[inline(always)]
            || {
                let mut staged = [L::Staged::default(); CHUNK];
                for (index, values) in input.chunks(CHUNK).enumerate() {
                    staged.iter_mut().zip(values).for_each(|(staged, &value)| *staged = value.into());
                    let mut steps = Steps {
                        patches: [staged.as_bytes().as_ptr()],
                        runs: &[0],
                        steps_per_run: values.len().div_ceil(layout.group),
                        weights: packed.as_bytes().as_ptr().wrapping_add(index * CHUNK * LANES),
                        weight_stride,
                    };
                    let (fours, rest) = sums.as_chunks_mut::<4>();
                    // SAFETY: the steps stay within the staged chunk, and the assertion covers every block's weights.
                    unsafe {
                        add_blocks(lanes, &mut steps, fours);
                        add_blocks(lanes, &mut steps, rest.as_chunks_mut::<1>().0);
                    }
                }
            },
        );
    }
}

/// Adds the products of `V` blocks at a time, and moves `steps` past their weights.
///
/// # Safety
/// The steps of all these blocks are readable.
#[inline(always)]
unsafe fn add_blocks<L: Lanes<i8>, const V: usize>(
    lanes: L,
    steps: &mut Steps<1>,
    sums: &mut [[[i32; LANES]; V]],
) {
    for sums in sums {
        let mut vectors = [[lanes.splat(0); V]];
        unrolled(
            V,
            #[inline(always)]
            |index| vectors[0][index] = lanes.load(&sums[index]),
        );
        // SAFETY: the caller's.
        unsafe { lanes.accumulate(Kind::Vector, steps, &mut vectors) };
        unrolled(
            V,
            #[inline(always)]
            |index| sums[index] = lanes.to_array(vectors[0][index]),
        );
        steps.weights = steps.weights.wrapping_add(V * steps.weight_stride);
    }
}
