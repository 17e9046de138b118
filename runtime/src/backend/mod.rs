//! Back ends: the inner loops of one instruction set each.
//!
//! How a back end lays out its data is known on every host, so any host can plan for any device. Its code is
//! compiled only where it can run.
#![allow(unsafe_code)]

#[cfg(any(backend = "arm_dsp", backend = "helium"))]
#[macro_use]
mod frame;
#[cfg(any(backend = "arm_dsp", backend = "helium"))]
mod arm_dsp;
#[cfg(backend = "helium")]
mod helium;
#[cfg(hosted)]
pub mod host;
mod int8;
mod layout;
#[cfg(backend = "riscv")]
mod riscv;
#[cfg(any(backend = "riscv", backend = "thumb"))]
mod scalar;
mod scale;
#[cfg(feature = "std")]
mod threads;
#[cfg(backend = "thumb")]
mod thumb;
#[cfg(not(backend = "portable"))]
mod tuned;
mod unit;

use core::any::TypeId;
use core::fmt;

use int8::Int8;
pub use int8::Scaling;
pub use layout::{Packing, Tile};
#[cfg(feature = "std")]
pub use threads::Threads;
pub use unit::{Job, Matrix, Portable, Strides, Unit, gather};

use crate::ops::real::Math;

#[cfg(backend = "arm_dsp")]
type Built = arm_dsp::ArmDsp;
#[cfg(backend = "helium")]
type Built = helium::Helium;
#[cfg(backend = "portable")]
type Built = Portable;
#[cfg(any(backend = "riscv", backend = "thumb"))]
type Built = scalar::Scalar;

#[cfg(not(backend = "portable"))]
type BuiltUnit = tuned::Tuned<Built>;
#[cfg(backend = "portable")]
type BuiltUnit = Portable;

/// An instruction set that the runtime has inner loops for. All give the same integer results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Plain Rust.
    Portable,
    /// Cortex-M0, M0+, M3 and M23, which have no SIMD.
    Thumb,
    /// The DSP extension of Cortex-M4, M7 and M33.
    ArmDsp,
    /// The vector extension of Cortex-M55 and M85.
    Helium,
    /// 32-bit RISC-V with a multiplier.
    Riscv,
    /// x86-64 with AVX2 and FMA. Like the three that follow, it needs the `std` feature.
    Avx2,
    /// Any AArch64 core.
    Neon,
    /// AArch64 with the dot product extension.
    NeonDot,
    /// AArch64 with the int8 matrix extension.
    NeonI8mm,
}

impl Backend {
    /// Every back end, in the order of their discriminants.
    pub const ALL: &[Self] = &[
        Self::Portable,
        Self::Thumb,
        Self::ArmDsp,
        Self::Helium,
        Self::Riscv,
        Self::Avx2,
        Self::Neon,
        Self::NeonDot,
        Self::NeonI8mm,
    ];

    /// Those that the build script can choose.
    pub const BUILDABLE: &[Self] = Self::ALL.split_at(Self::Avx2 as usize).0;

    /// The back end that the build script chose for the target.
    pub const BUILT: Self = <Built as Int8>::BACKEND;

    /// Whether the compiler can turn loops over short arrays into vector instructions here.
    pub(crate) const HAS_VECTORS: bool = cfg!(any(backend = "helium", target_pointer_width = "64"));

    /// The fastest back end that runs here.
    pub fn native() -> Self {
        #[cfg(hosted)]
        if let Some(&best) = Self::ALL.iter().rfind(|&&backend| host::supports(backend)) {
            return best;
        }
        Self::BUILT
    }

    /// Whether it runs here. Firmware has only the one that it was built for.
    pub fn is_available(self) -> bool {
        #[cfg(hosted)]
        if host::supports(self) {
            return true;
        }
        self == Self::BUILT
    }

    /// Its name in reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Thumb => "thumb",
            Self::ArmDsp => "arm-dsp",
            Self::Helium => "helium",
            Self::Riscv => "riscv",
            Self::Avx2 => "avx2",
            Self::Neon => "neon",
            Self::NeonDot => "neon-dotprod",
            Self::NeonI8mm => "neon-i8mm",
        }
    }

    /// Calls `work`. As far as that is inlined, the compiler may use this back end's vectors for it.
    #[inline(always)]
    pub(crate) fn vectorized(self, work: impl FnOnce(Math)) {
        #[cfg(all(hosted, target_arch = "x86_64"))]
        if let Some(vectors) = self.vectors() {
            use host::Isa;
            return host::enable!(vectors, || work(Math::AVX2));
        }
        work(Math::BASELINE);
    }

    /// The same if `T` is a type that networks mostly compute in. Other types are not worth a second copy of `work`.
    #[inline(always)]
    pub(crate) fn vectorized_for<T: 'static>(self, work: impl FnOnce(Math)) {
        let is_common = TypeId::of::<T>() == TypeId::of::<f32>() || TypeId::of::<T>() == TypeId::of::<i8>();
        if is_common { self.vectorized(work) } else { work(Math::BASELINE) }
    }

    #[inline(always)]
    pub(crate) fn run_int8(self, job: impl Job<i8>) {
        job.run::<BuiltUnit>();
    }

    /// [`Backend::packing`] of a back end that is running, which is a constant in firmware.
    #[inline(always)]
    pub(crate) fn native_packing(self) -> Option<Packing> {
        Self::BUILT.packing()
    }

    #[inline(always)]
    pub(crate) fn run_float(self, job: impl Job<f32>) {
        job.run::<Portable>();
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
