//! How each back end wants its data. This is compiled on every host.

use super::Backend;
use crate::plain;
use crate::shape::MAX_SIZE;
use crate::tensor::Plain;

/// How a back end's matrix product takes its rows.
#[derive(Clone, Copy)]
pub struct Tile {
    /// It is fastest on a multiple of this many rows.
    pub lanes: usize,
    /// The panel, its working copy of those rows, rounds their length up to a multiple of this...
    pub granule: usize,
    /// ...and has this many bytes for each value of that length.
    pub column_bytes: usize,
    /// Whether it needs the input's zero point folded into the bias to run at full speed.
    pub wants_folded_bias: bool,
}

impl Tile {
    /// One row at a time, with its zero point taken off as a `C`.
    pub const fn portable<C>() -> Self {
        Self { lanes: 1, granule: 1, column_bytes: size_of::<C>(), wants_folded_bias: false }
    }

    /// The size of a panel for rows of `depth` values.
    #[inline]
    pub const fn panel_words(self, depth: usize) -> usize {
        depth.next_multiple_of(self.granule).saturating_mul(self.column_bytes).div_ceil(size_of::<u32>())
    }

    /// The scratch memory for a panel.
    pub const fn panel_bytes(self, depth: usize) -> usize {
        self.panel_words(depth).saturating_mul(size_of::<u32>())
    }

    /// How many rows of `depth` values are gathered for one product. Short ones would not pay for its fixed cost.
    #[inline]
    pub const fn gathered_rows(self, depth: usize) -> usize {
        match depth {
            _ if self.lanes == 1 => 1,
            ..=16 => 24,
            17..=32 => 12usize.next_multiple_of(self.lanes),
            33..=64 => 6usize.next_multiple_of(self.lanes),
            _ => self.lanes,
        }
    }

    /// The scratch memory for a panel, followed by the gathered rows of `T`s.
    pub const fn gathering_bytes<T>(self, depth: usize) -> usize {
        self.panel_bytes(depth)
            .saturating_add(depth.saturating_mul(self.gathered_rows(depth) * size_of::<T>()))
    }

    /// Splits scratch memory of [`Tile::gathering_bytes`] into the panel and the rows.
    #[inline]
    pub fn split<T: Plain>(self, scratch: &mut [u32], depth: usize) -> (&mut [u32], &mut [T]) {
        let (panel, rest) = scratch.split_at_mut(self.panel_words(depth));
        let rows = plain::split_mut(plain::bytes_mut(rest), self.gathered_rows(depth) * depth);
        (panel, rows.map(|(rows, _)| rows).unwrap_or_default())
    }
}

/// An order of weights that makes a back end's matrix-vector product faster, where tables are cheap.
///
/// Rows come in blocks. A block has a few weights of each of its rows in turn, then the next few of each, and so
/// on. Zeros fill up both ways.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    /// Sixteen weights at a time.
    Plain,
    /// Four at a time, with each two weights `a` and `b` as the 16-bit number `b - 256 * a`.
    Paired,
    /// One at a time, in blocks of this many words. A word has three rows' weights plus 128, at [`Self::FIELDS`].
    Threes(usize),
}

impl Packing {
    /// The rows in a plain or paired block.
    pub const BLOCK: usize = 8;
    /// Paired sums are 256 times too large, so they are scaled down after at most this many weights.
    pub const PAIRED_RUN: usize = 256;
    /// The lowest bit of each weight in a word of three.
    pub const FIELDS: [u32; 3] = [0, 11, 21];
    /// The sums of threes are taken apart after at most this many weights...
    pub const THREES_RUN: usize = 32;
    /// ...and are this much too large, which keeps them from being negative.
    pub const THREES_START: i32 = Self::THREES_RUN as i32 * 255 * 128;

    /// The weights of one row that stand together.
    const fn granule(self) -> usize {
        match self {
            Self::Plain => 16,
            Self::Paired => 4,
            Self::Threes(_) => 1,
        }
    }

    /// So many rows, rounded up to whole blocks.
    #[inline]
    pub const fn rows(self, rows: usize) -> usize {
        rows.next_multiple_of(if let Self::Threes(words) = self { 3 * words } else { Self::BLOCK })
    }

    /// The size of whole blocks of packed rows.
    #[inline]
    pub const fn bytes(self, rows: usize, depth: usize) -> usize {
        let column = if let Self::Threes(_) = self { rows / 3 * size_of::<u32>() } else { rows };
        column * depth.next_multiple_of(self.granule())
    }

    /// Whether a matrix of this shape gains enough, in so many `uses` an invocation, for the flash that packing adds.
    pub fn suits(self, rows: usize, depth: usize, uses: usize) -> bool {
        const NEGLIGIBLE_BYTES: usize = 2 << 10;
        /// Threes take a third more flash for a modest gain, which in a tiny matrix their fixed cost outweighs.
        const THREES_WEIGHTS: [usize; 2] = [512, 12 << 10];
        let (padded, plain) = (self.rows(rows), rows * depth);
        // Nothing larger fits in a plan, and so nothing overflows.
        padded.checked_mul(depth + 16).is_some_and(|bytes| bytes <= MAX_SIZE)
            && match self {
                Self::Threes(_) => {
                    padded - rows <= rows / 4
                        && plain >= THREES_WEIGHTS[0]
                        && plain / uses <= THREES_WEIGHTS[1]
                }
                _ => self.bytes(padded, depth) - plain <= (plain / 2).max(NEGLIGIBLE_BYTES),
            }
    }

    /// Whether `weights` can be stored this way.
    pub fn holds(self, weights: &[i8]) -> bool {
        !(self == Self::Paired && weights.contains(&i8::MIN))
    }

    /// Stores `weights` as row `index` of `packed`, which starts as zeros.
    pub fn store(self, index: usize, weights: &[i8], packed: &mut [i8]) {
        let (granule, lane) = (self.granule(), index % self.rows(1));
        let block = &mut packed[self.bytes(index - lane, weights.len())..];
        for (weights, group) in weights.chunks(granule).zip(block.chunks_mut(self.bytes(self.rows(1), 1))) {
            if let Self::Threes(_) = self {
                let field = ((i32::from(weights[0]) + 128) << Self::FIELDS[lane % 3]).to_le_bytes();
                group[lane / 3 * 4..]
                    .iter_mut()
                    .zip(field)
                    .for_each(|(byte, bits)| *byte |= bits.cast_signed());
                continue;
            }
            let slots = &mut group[lane * granule..][..granule];
            slots[..weights.len()].copy_from_slice(weights);
            if self == Self::Paired {
                Self::pair(slots);
            }
        }
    }

    /// Replaces each two weights, neither of them -128, with their pair.
    pub fn pair(weights: &mut [i8]) {
        for pair in weights.as_chunks_mut::<2>().0 {
            *pair = (i16::from(pair[1]) - 256 * i16::from(pair[0])).to_le_bytes().map(u8::cast_signed);
        }
    }

    /// What the product with these weights, once they are paired, has besides 256 times the sum.
    pub fn paired_excess<'a>(weights: impl Iterator<Item = &'a i8>) -> i32 {
        let terms = weights.zip([-127 * 256, 255].into_iter().cycle());
        terms.fold(0, |excess: i32, (&weight, factor)| excess.wrapping_add(i32::from(weight) * factor))
    }

    /// What the product with a row of `weights` has too much, besides the effect of the input's zero point.
    pub fn excess(self, weights: &[i8]) -> i32 {
        let (len, of_run): (_, fn(&[i8]) -> i32) = match self {
            Self::Plain => return 0,
            Self::Paired => (Self::PAIRED_RUN, |run| Self::paired_excess(run.iter()) >> 8),
            // They are multiplied by each value plus 128.
            Self::Threes(_) => (Self::THREES_RUN, |run| {
                run.iter().fold(Self::THREES_START, |excess, &weight| excess + 128 * i32::from(weight))
            }),
        };
        weights.chunks(len).map(of_run).fold(0, i32::wrapping_add)
    }
}

impl Backend {
    /// How much work one piece of a step should have, in the cycles of a small core.
    /// Short pieces let buffers overlap further, but each has a fixed cost.
    pub(crate) const fn piece_cost(self) -> usize {
        match self {
            Self::Helium => 1 << 16,
            _ => 3 << 13,
        }
    }

    pub(crate) const fn int8_tile(self) -> Tile {
        match self {
            Self::Thumb | Self::Riscv => {
                Tile { lanes: 6, granule: 1, column_bytes: 16, wants_folded_bias: true }
            }
            Self::ArmDsp => Tile { lanes: 3, granule: 4, column_bytes: 6, wants_folded_bias: false },
            Self::Helium => Tile { lanes: 8, granule: 1, column_bytes: 0, wants_folded_bias: true },
            _ => Tile::portable::<i16>(),
        }
    }

    /// For int16 activations and int8 weights.
    pub(crate) const fn int16_tile(self) -> Tile {
        match self {
            Self::ArmDsp => self.int8_tile(),
            Self::Thumb | Self::Helium | Self::Riscv => {
                Tile { lanes: 3, granule: 1, column_bytes: 0, wants_folded_bias: false }
            }
            _ => Tile::portable::<i16>(),
        }
    }

    pub(crate) const fn float_tile(self) -> Tile {
        Tile::portable::<f32>()
    }

    pub(crate) const fn packing(self) -> Option<Packing> {
        match self {
            Self::ArmDsp => Some(Packing::Paired),
            Self::Helium => Some(Packing::Plain),
            Self::Thumb => Some(Packing::Threes(2)),
            Self::Riscv => Some(Packing::Threes(4)),
            _ => None,
        }
    }

    /// Whether the matrix-vector product is much faster with the input's zero point folded into the bias.
    pub(crate) const fn folds_bias_for_vectors(self) -> bool {
        matches!(self, Self::Helium)
    }

    /// How many sums a packed matrix-vector product keeps before it scales them.
    pub(crate) const fn packed_sums(self) -> usize {
        match self {
            Self::Helium => 128,
            _ => 48,
        }
    }
}
