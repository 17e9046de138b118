//! Transposes square tiles in registers.

use super::{Isa, Vectors, Words};
use crate::ops::strided::Block;

/// The bytes in a row of a tile.
pub const ROW_BYTES: usize = 16;

impl Vectors {
    /// The rows of the output that are written together, so that whole cache lines of the input are used.
    pub const TRANSPOSED_ROWS: usize = 16;

    /// Copies `block` if its columns are consecutive elements, of `SIZE` bytes, and it holds a tile. Returns
    /// whether it did.
    pub fn try_transpose<const SIZE: usize>(self, block: Block, input: &[u8], output: &mut [u8]) -> bool {
        let (side, [rows, columns]) = (ROW_BYTES / SIZE, block.counts);
        if block.strides[0] != 1 || block.strides[1] <= 0 || rows.min(columns) < side {
            return false;
        }
        let input =
            &input[block.first * SIZE..][..(block.at(rows - 1, columns - 1) + 1 - block.first) * SIZE];
        let output = &mut output[..rows * columns * SIZE];
        let strides = [block.strides[1].cast_unsigned() * SIZE, columns * SIZE];
        enable!(self, || {
            for top in (0..rows).step_by(Self::TRANSPOSED_ROWS) {
                for column in (0..columns).step_by(side) {
                    for row in (top..rows.min(top + Self::TRANSPOSED_ROWS)).step_by(side) {
                        // The last tiles overlap those before them.
                        let (row, column) = (row.min(rows - side), column.min(columns - side));
                        // SAFETY: the tile is within the block, and the two slices hold all of that.
                        unsafe {
                            let from = input.as_ptr().add(column * strides[0] + row * SIZE);
                            self.tile::<SIZE>(
                                from,
                                output.as_mut_ptr().add(row * strides[1] + column * SIZE),
                                strides,
                            );
                        }
                    }
                }
            }
        });
        true
    }

    /// Each round zips the upper rows with the lower, which moves one bit of a row's index to the column's.
    ///
    /// # Safety
    /// Both sides have a tile whose rows start their stride apart.
    #[inline(always)]
    unsafe fn tile<const SIZE: usize>(self, from: *const u8, to: *mut u8, strides: [usize; 2]) {
        let (half, mut pairs) = (ROW_BYTES / SIZE / 2, [[[0; ROW_BYTES]; 2]; ROW_BYTES / 2]);
        // SAFETY: the caller's.
        unroll!(half, |pair| unroll!(2, |row| pairs[pair][row] =
            unsafe { *from.add((2 * pair + row) * strides[0]).cast() }));
        unroll!(half.ilog2() as usize + 1, |_round| {
            let old = pairs;
            unroll!(half, |pair| pairs[pair] =
                self.zip::<SIZE>([old.as_flattened()[pair], old.as_flattened()[half + pair]]));
        });
        // SAFETY: the caller's.
        unroll!(half, |pair| unroll!(2, |row| unsafe {
            *to.add((2 * pair + row) * strides[1]).cast() = pairs[pair][row]
        }));
    }
}
