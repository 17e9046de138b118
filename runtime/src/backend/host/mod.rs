//! The back ends of phones and desktops, which are chosen at run time.
//!
//! They share all their loops, and each supplies the few vector operations of [`Lanes`] and [`Words`].

/// Declares methods that use the intrinsics of the instruction set that `self` proves.
macro_rules! operations {
    ($(fn $name:ident($self:ident $(, $argument:ident: $type:ty)*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name($self $(, $argument: $type)*) -> $result {
            // SAFETY: `self` proves the features, memory is read through references, and vectors are plain bytes.
            unsafe { $body }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
mod avx2;
mod elementwise;
mod grid;
mod lanes;
mod layout;
#[cfg(target_arch = "aarch64")]
mod neon;
mod tile;

#[cfg(target_arch = "x86_64")]
pub use avx2::{Avx2 as Vectors, run_int8, supports};
pub use elementwise::{Operand, PackedProduct, Pairwise, scale_to_16_bits};
pub use grid::Grid;
pub use lanes::{Channels, Finish, Isa, LANES, Lanes, Number, Rounding, Scales, Task, Words};
pub use layout::{Kind, Layout};
#[cfg(target_arch = "aarch64")]
pub use neon::{Base as Vectors, run_int8, supports};
pub use tile::{Bank, Source, sweep};

use super::Backend;

impl Backend {
    /// The operations that all back ends of this architecture have, if this is one of them and runs here.
    #[inline]
    pub(crate) fn vectors(self) -> Option<Vectors> {
        Vectors::of(self)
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
