//! How the host back ends want a layer's weights.

use super::{LANES, Number};
use crate::backend::Backend;

/// What a layer's inner loop does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Every channel multiplies the same values, and there are many pixels.
    Matrix,
    /// The same for few pixels, where fetching the weights takes longer than multiplying them.
    Vector,
    /// As `Matrix`, on the planes of [`winograd`](super::winograd).
    Winograd,
    /// Each channel multiplies values of its own.
    Depthwise,
}

/// Each vector of channels has its weights to itself, step after step. A step has `group` weights of each
/// channel in turn.
#[derive(Clone, Copy)]
pub struct Layout {
    pub group: usize,
    /// The size of a staged value.
    pub value_bytes: usize,
    pub weight_bytes: usize,
}

impl Layout {
    #[inline(always)]
    pub const fn of<T: Number>(backend: Backend, kind: Kind) -> Self {
        let (group, value_bytes, weight_bytes) = match (backend, kind) {
            _ if size_of::<T>() == 4 => (1, 4, 4),
            // `vpmaddubsw` would take bytes, but it saturates.
            (Backend::Avx2, Kind::Vector) => (2, 2, 1),
            (Backend::Avx2, _) => (2, 2, 2),
            (Backend::NeonI8mm, Kind::Matrix) => (8, 1, 1),
            _ => (4, 1, 1),
        };
        Self { group, value_bytes, weight_bytes }
    }

    /// The bytes of one pixel's values in a step.
    #[inline(always)]
    pub const fn input_step(self) -> usize {
        self.group * self.value_bytes
    }

    /// The bytes of one vector's weights in a step.
    #[inline(always)]
    pub const fn weight_step(self) -> usize {
        LANES * self.group * self.weight_bytes
    }
}

impl Kind {
    /// The kind that gives `index` as a number.
    pub const fn from_index(index: u8) -> Self {
        match index {
            0 => Self::Matrix,
            1 => Self::Vector,
            2 => Self::Winograd,
            _ => Self::Depthwise,
        }
    }

    /// The rows of the output that one row of patches gives.
    #[inline(always)]
    pub const fn rows(self) -> usize {
        if matches!(self, Self::Winograd) { super::winograd::ROWS } else { 1 }
    }

    /// Whether staged values have room for Winograd's planes.
    pub const fn has_winograd<T: Number>(backend: Backend) -> bool {
        Layout::of::<T>(backend, Self::Matrix).value_bytes > 1
    }

    /// The most pixels for which `backend` is faster with [`Kind::Vector`].
    pub const fn most_vector_pixels<T: Number>(backend: Backend) -> usize {
        match backend {
            _ if size_of::<T>() == 4 => 0,
            Backend::Avx2 => 12,
            Backend::NeonI8mm => 1,
            _ => 0,
        }
    }
}
