//! The innermost loop of every packed layer: a tile of a few pixels by a few vectors of channels.
//!
//! A pixel's patch is never gathered. It is read where it lies in the staged input, as a list of runs.

use super::{Kind, Lanes, Layout, Number};

/// The operands of one tile.
#[derive(Clone, Copy)]
pub struct Steps<'a, const R: usize> {
    pub patches: [*const u8; R],
    /// Where each run starts in a patch.
    pub runs: &'a [u32],
    pub steps_per_run: usize,
    pub weights: *const u8,
    /// From one vector's weights to the next one's.
    pub weight_stride: usize,
}

impl<const R: usize> Steps<'_, R> {
    /// Calls `visit` with each step's offset in a patch, and its first vector's weights.
    #[inline(always)]
    pub fn for_each(&self, layout: Layout, mut visit: impl FnMut(usize, *const u8)) {
        let mut weights = self.weights;
        for &run in self.runs {
            for step in 0..self.steps_per_run {
                visit(run as usize + step * layout.input_step(), weights);
                weights = weights.wrapping_add(layout.weight_step());
            }
        }
    }

    /// [`Lanes::accumulate`] with [`Lanes::dot`].
    ///
    /// # Safety
    /// Every step is readable.
    #[inline(always)]
    pub unsafe fn accumulate<T: Number, L: Lanes<T>, const V: usize>(
        &self,
        lanes: L,
        kind: Kind,
        sums: &mut [[L::Vector; V]; R],
    ) {
        // SAFETY: the caller's.
        self.for_each(
            Layout::of::<T>(L::BACKEND, kind),
            #[inline(always)]
            |offset, first| unsafe {
                let mut weights = sums[0];
                unroll!(V, |vector| {
                    let at = first.add(vector * self.weight_stride);
                    weights[vector] = if kind == Kind::Vector {
                        lanes.load_narrow(at)
                    } else {
                        at.cast::<L::Vector>().read_unaligned()
                    };
                });
                unroll!(R, |row| unroll!(V, |vector| {
                    let at = self.patches[row].add(offset);
                    let values = if kind == Kind::Depthwise {
                        at.cast::<L::Vector>().add(vector).read_unaligned()
                    } else {
                        lanes.splat(at.cast::<T::Sum>().read_unaligned())
                    };
                    sums[row][vector] = lanes.dot(sums[row][vector], values, weights[vector]);
                }));
            },
        );
    }
}
