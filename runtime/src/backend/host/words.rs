//! Integer arithmetic on vectors, for the loops outside the packed layers.

use super::transpose::ROW_BYTES;
use super::{Isa, LANES, Lanes, Vectors};
use crate::fixed_point::Multiplier;

/// The values that [`Lanes::narrow`] gives at once.
pub const BLOCK: usize = 4 * LANES;

/// More operations on vectors of `i32`.
pub trait Words: Lanes<i8> {
    fn widen(self, values: &[i8; LANES]) -> Self::Vector;
    fn and(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;
    fn min(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;
    fn max(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;
    /// By up to 31 bits.
    fn shift_left(self, values: Self::Vector, bits: Self::Vector) -> Self::Vector;
    fn shift_right(self, values: Self::Vector, bits: Self::Vector) -> Self::Vector;
    fn has_negative(self, values: Self::Vector) -> bool;

    /// [`fixed_point::multiply`](crate::fixed_point::multiply), by mantissas that are not negative.
    fn multiply_high(self, values: Self::Vector, mantissas: Self::Vector) -> Self::Vector;

    /// The `values` less `zero_point`, as 16-bit numbers.
    fn to_shorts(self, values: &[i8; 2 * LANES], zero_point: i16) -> Self::Vector;
    /// Adds each product of 16-bit numbers to some lane of `sums`.
    fn dot_shorts(self, sums: Self::Vector, values: Self::Vector, weights: Self::Vector) -> Self::Vector;

    fn look_up(self, table: &[u8; 256], indices: [u8; BLOCK]) -> [u8; BLOCK];

    /// Takes elements of `SIZE` bytes, which is 1 or 4, from the two rows in turn.
    fn zip<const SIZE: usize>(self, rows: [[u8; ROW_BYTES]; 2]) -> [[u8; ROW_BYTES]; 2];
}

/// [`Multiplier::apply`] for each lane.
#[derive(Clone, Copy)]
pub struct Scaler<W: Words> {
    words: W,
    mantissas: W::Vector,
    /// How far left values go first if the multipliers are large, and else one less than how far right they go.
    shifts: W::Vector,
    is_large: bool,
}

impl<W: Words> Scaler<W> {
    #[inline(always)]
    pub fn new(words: W, Multiplier { mantissa, right_shift }: Multiplier) -> Self {
        let is_large = right_shift < 1;
        let shift = if is_large { -right_shift } else { right_shift - 1 };
        Self { words, mantissas: words.splat(mantissa), shifts: words.splat(shift), is_large }
    }

    /// For multipliers below 1/2.
    #[inline(always)]
    pub fn for_lanes(words: W, mantissas: &[i32; LANES], right_shifts: &[i8; LANES]) -> Self {
        let shifts = words.subtract(words.widen(right_shifts), words.splat(1));
        Self { words, mantissas: words.load(mantissas), shifts, is_large: false }
    }

    #[inline(always)]
    pub fn apply(self, values: W::Vector) -> W::Vector {
        let (Self { words, mantissas, shifts, .. }, one) = (self, self.words.splat(1));
        if self.is_large {
            return words.multiply_high(words.shift_left(values, shifts), mantissas);
        }
        let high = words.multiply_high(values, mantissas);
        let halves = words.shift_right(words.add(high, words.shift_right(high, words.splat(31))), shifts);
        words.shift_right(words.add(halves, one), one)
    }
}

/// Sets `output` a block at a time, given that block of each input. A last part is padded with zeros.
#[inline(always)]
pub fn map_blocks<T: Copy + Default, const N: usize, const INPUTS: usize>(
    inputs: [&[T]; INPUTS],
    output: &mut [T],
    function: impl Fn([&[T; N]; INPUTS]) -> [T; N],
) {
    let mut padded = [[T::default(); N]; INPUTS];
    for (index, output) in output.chunks_mut(N).enumerate() {
        let (start, len) = (index * N, output.len());
        if len < N {
            padded
                .iter_mut()
                .zip(inputs)
                .for_each(|(padded, input)| padded[..len].copy_from_slice(&input[start..][..len]));
        }
        let mut blocks = [&padded[0]; INPUTS];
        for side in 0..INPUTS {
            blocks[side] = if len < N { &padded[side] } else { &inputs[side].as_chunks().0[index] };
        }
        let results = function(blocks);
        match output.first_chunk_mut() {
            Some(whole) => *whole = results,
            None => output.copy_from_slice(&results[..len]),
        }
    }
}

impl Vectors {
    /// Sets each of `output` to the entry of `table` for the same one of `input`.
    pub fn look_up_all(self, table: &[u8; 256], input: &[u8], output: &mut [u8]) {
        enable!(self, || map_blocks(
            [input],
            output,
            #[inline(always)]
            |[indices]| self.look_up(table, *indices)
        ));
    }

    /// Applies `multiplier` to each value, saturating to 16 bits.
    pub fn scale_to_16_bits(self, values: &mut [i32], multiplier: Multiplier) {
        enable!(self, || {
            let (scaler, [min, max]) = (Scaler::new(self, multiplier), [i16::MIN.into(), i16::MAX.into()]);
            let (vectors, rest) = values.as_chunks_mut();
            for vector in vectors {
                let scaled = scaler.apply(Lanes::<i8>::load(self, vector));
                let [min, max] = [Lanes::<i8>::splat(self, min), Lanes::<i8>::splat(self, max)];
                *vector = Lanes::<i8>::to_array(self, self.min(self.max(scaled, min), max));
            }
            rest.iter_mut().for_each(|value| *value = multiplier.apply(*value).clamp(min, max));
        });
    }
}
