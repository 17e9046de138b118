//! The back ends of phones and desktops, which are chosen at run time.
//!
//! They share all their loops, and each supplies the few vector operations of [`Lanes`] and [`Words`].

/// Declares methods that use the intrinsics of the instruction set that `self` proves.
macro_rules! operations {
    ($(fn $name:ident $(<const $constant:ident: usize>)? ($self:ident $(, $argument:ident: $type:ty)*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe, reason = "some operations are made of others")]
        fn $name $(<const $constant: usize>)? ($self $(, $argument: $type)*) -> $result {
            // SAFETY: `self` proves the features, memory is read through references, and vectors are plain bytes.
            unsafe { $body }
        }
    )*};
}

/// Calls a closure, inlined, for each index below a constant of at most 8. Arrays that are indexed this way
/// stay in registers.
macro_rules! unroll {
    ($count:expr, |$index:ident| $body:expr) => {
        $crate::backend::host::unrolled(
            $count,
            #[inline(always)]
            |$index: usize| $body,
        )
    };
}

/// [`Isa::enabled`], with the closure inlined.
macro_rules! enable {
    ($isa:expr, || $body:expr) => {
        $isa.enabled(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use enable;

#[cfg(target_arch = "x86_64")]
mod avx2;
mod grid;
mod lanes;
mod layout;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pairwise;
mod results;
mod rows;
mod steps;
mod sweep;
mod transpose;
pub mod winograd;
mod words;

#[cfg(target_arch = "x86_64")]
pub use avx2::{Avx2 as Vectors, run_int8, supports};
pub use grid::Grid;
pub use lanes::{Channels, Finish, Isa, LANES, Lanes, Number, Rounding, Scales, Task};
pub use layout::{Kind, Layout};
#[cfg(target_arch = "aarch64")]
pub use neon::{Base as Vectors, run_int8, supports};
pub use pairwise::{Combination, Pairwise};
pub use rows::RowProduct;
pub use sweep::{Bank, Source, TILE_PIXELS, sweep};
use words::{BLOCK, Words};

use super::Backend;

#[inline(always)]
fn unrolled(count: usize, mut visit: impl FnMut(usize)) {
    macro_rules! each {
        ($($index:literal)*) => {$(if $index < count { visit($index) })*};
    }
    each!(0 1 2 3 4 5 6 7);
}

impl Backend {
    /// The operations that all back ends of this architecture have, if this is one of them and runs here.
    #[inline]
    pub(crate) fn vectors(self) -> Option<Vectors> {
        Vectors::of(self)
    }

    /// The same, if they take products with rows of `depth` weights as the file has them.
    #[inline]
    pub(crate) fn vectors_for_rows(self, depth: usize) -> Option<Vectors> {
        self.vectors().filter(|_| depth >= rows::LEAST_DEPTH)
    }

    /// Whether it is one of the back ends here, on this machine or another.
    pub(crate) fn has_vectors(self) -> bool {
        !Self::BUILDABLE.contains(&self)
    }

    /// Whether its vector kernels are exact for these weights. The format's rules leave out -128, but files need not.
    pub(crate) fn multiplies(self, weights: &[i8]) -> bool {
        self != Self::Neon || !weights.contains(&i8::MIN)
    }
}
