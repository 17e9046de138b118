//! Back ends: the inner loops of one instruction set each.
//!
//! How a back end tiles its work is known on every host, so any host can plan for any device. Its code is
//! compiled only where it can run.

#[cfg(backend = "arm_dsp")]
mod arm_dsp;
mod unit;

use core::fmt;

pub use unit::{Job, Portable, Tile, Unit};

/// An instruction set that the runtime has inner loops for. All give the same integer results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Plain Rust.
    Portable,
    /// The DSP extension of Cortex-M4, M7 and M33.
    ArmDsp,
}

impl Backend {
    /// Every back end, in the order of their discriminants.
    pub const ALL: &[Self] = &[Self::Portable, Self::ArmDsp];

    /// Those that the build script can choose.
    pub const BUILDABLE: &[Self] = Self::ALL;

    /// The back end that the build script chose for the target.
    pub const BUILT: Self = if cfg!(backend = "arm_dsp") { Self::ArmDsp } else { Self::Portable };

    /// The fastest back end that runs here.
    pub fn native() -> Self {
        Self::BUILT
    }

    /// Whether it runs here. Firmware has only the one that it was built for.
    pub fn is_available(self) -> bool {
        self == Self::BUILT
    }

    /// Its name, as its cargo feature spells it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::ArmDsp => "arm-dsp",
        }
    }

    /// About how many cycles one piece of a step should take. Short pieces let buffers overlap further.
    pub(crate) const fn piece_cost(self) -> usize {
        1 << 14
    }

    pub(crate) const fn int8_tile(self) -> Tile {
        match self {
            Self::Portable => <Portable as Unit<i8>>::TILE,
            Self::ArmDsp => Tile::ARM_DSP,
        }
    }

    pub(crate) const fn float_tile(self) -> Tile {
        <Portable as Unit<f32>>::TILE
    }

    #[inline(always)]
    pub(crate) fn run_int8(self, job: impl Job<i8>) {
        #[cfg(backend = "arm_dsp")]
        job.run::<arm_dsp::ArmDsp>();
        #[cfg(backend = "portable")]
        job.run::<Portable>();
    }

    #[inline(always)]
    pub(crate) fn run_float(self, job: impl Job<f32>) {
        job.run::<Portable>();
    }
}

impl Tile {
    /// Three pixels, in groups of four 16-bit values.
    const ARM_DSP: Self = Self { lanes: 3, granule: 4, value_bytes: 2 };
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
