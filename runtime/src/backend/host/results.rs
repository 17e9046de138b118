//! Turns a tile's sums into results, and stores those.

use core::mem::MaybeUninit;

use super::{Finish, Grid, LANES, Lanes, Number, Rounding};

/// Where results go.
pub struct Results<'a, T, L> {
    pub lanes: L,
    pub finish: Finish<T>,
    pub output: Grid<'a, T>,
}

impl<T: Number, L: Lanes<T>> Results<'_, T, L> {
    /// Writes the first `rows` of a tile, `spacing` pixels apart, from a pixel and a column on.
    ///
    /// # Safety
    /// The output has that column and those pixels.
    #[inline(always)]
    pub unsafe fn write<const R: usize, const V: usize>(
        &self,
        mut sums: [[L::Vector; V]; R],
        channels: &[T::Channels],
        [pixel, column]: [usize; 2],
        spacing: usize,
        rows: usize,
    ) {
        self.scale(&mut sums, channels);
        let (first, columns) = (self.output.at(pixel, column), self.output.columns() - column);
        let mut spare = MaybeUninit::<[[[T; LANES]; V]; R]>::uninit();
        let (spare, stride) = (spare.as_mut_ptr().cast::<T>(), spacing * self.output.stride());
        let is_partial = columns < V * LANES || rows < R;
        let (to, to_stride) = if is_partial { (spare, V * LANES) } else { (first, stride) };
        unroll!((R * V).div_ceil(4), |quad| {
            let at = |index: usize| sums.as_flattened()[(4 * quad + index).min(R * V - 1)];
            let values = self.lanes.narrow([at(0), at(1), at(2), at(3)], &self.finish);
            // SAFETY: the row is one of the tile's, and the output or else the spare has room for it.
            unroll!((4 / V).min(R - quad * 4 / V), |row| unsafe {
                let values = values[row * V * LANES..].as_ptr();
                to.add((quad * 4 / V + row) * to_stride).copy_from_nonoverlapping(values, V * LANES);
            });
        });
        if is_partial {
            // SAFETY: the caller's, and the spare has just been filled.
            unsafe { copy_rows((spare, V * LANES), (first, stride), [rows, columns.min(V * LANES)]) };
        }
    }

    #[inline(always)]
    fn scale<const R: usize, const V: usize>(
        &self,
        sums: &mut [[L::Vector; V]; R],
        channels: &[T::Channels],
    ) {
        let (lanes, Finish { rounding, zero_point, .. }) = (self.lanes, self.finish);
        macro_rules! update {
            (|$row:ident, $vector:ident| $result:expr) => {
                unroll!(V, |$vector| unroll!(R, |$row| sums[$row][$vector] = $result))
            };
        }
        match rounding {
            _ if const { size_of::<T>() == 4 } => {}
            Rounding::Rectified => {
                update!(|row, vector| lanes.scale(sums[row][vector], &channels[vector], true))
            }
            Rounding::Signed => {
                update!(|row, vector| lanes.scale(sums[row][vector], &channels[vector], false))
            }
            Rounding::Large => {
                core::hint::cold_path();
                let mut arrays = [[[T::Sum::default(); LANES]; V]; R];
                unroll!(R, |row| unroll!(V, |vector| arrays[row][vector] =
                    lanes.to_array(sums[row][vector])));
                T::scale_slowly(arrays.as_flattened_mut(), channels, zero_point.into());
                update!(|row, vector| lanes.load(&arrays[row][vector]));
            }
        }
    }
}

/// # Safety
/// Both sides have so many rows of so many columns, which start their stride apart.
#[inline(never)]
unsafe fn copy_rows<T>(
    (from, from_stride): (*const T, usize),
    (to, to_stride): (*mut T, usize),
    [rows, columns]: [usize; 2],
) {
    for row in 0..rows {
        // SAFETY: the caller's.
        unsafe { to.add(row * to_stride).copy_from_nonoverlapping(from.add(row * from_stride), columns) };
    }
}
