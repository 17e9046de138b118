//! What a host's instruction set supplies.

use core::mem::transmute_copy;

use super::tile::{Steps, accumulate_by_words};
use super::{Kind, Vectors};
use crate::backend::Backend;
use crate::error::{Cause, Result};
use crate::fixed_point::Multiplier;
use crate::ops::activation::saturate;
use crate::ops::linear::Arithmetic;
use crate::plan::plan_data;
use crate::tensor::{Element, Plain};

/// The 32-bit lanes of a vector. Where registers are shorter, it takes two.
pub const LANES: usize = 8;

plan_data! {
    /// A multiplier for each lane.
    pub struct Scales {
        pub(super) mantissas: [i32; LANES],
        pub(super) right_shifts: [i32; LANES],
        /// What both roundings together add to a positive 64-bit product: for the even lanes, then the odd.
        pub(super) roundings: [[[u32; 2]; LANES / 2]; 2],
    }

    /// A vector of an int8 layer's output channels.
    pub struct Channels {
        pub starts: [i32; LANES],
        pub scales: Scales,
    }
}

impl Scales {
    #[inline(always)]
    pub fn new(multipliers: [Multiplier; LANES]) -> Self {
        let mut scales =
            Self { mantissas: [0; LANES], right_shifts: [0; LANES], roundings: Default::default() };
        for (lane, Multiplier { mantissa, right_shift }) in multipliers.into_iter().enumerate() {
            let rounding = (1u64 << 30) + (1 << (30 + right_shift.clamp(0, 32)));
            (scales.mantissas[lane], scales.right_shifts[lane]) = (mantissa, right_shift);
            scales.roundings[lane % 2][lane / 2] = [rounding as u32, (rounding >> 32) as u32];
        }
        scales
    }
}

/// How much care scaling needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// Every negative sum ends up at the lower bound, so its rounding is moot.
    Rectified,
    Signed,
    /// Some multiplier is 1/2 or more. That is rare, so it is left to scalar code.
    Large,
}

/// How totals become results.
#[derive(Clone, Copy)]
pub struct Finish<T> {
    pub rounding: Rounding,
    pub zero_point: i16,
    pub bounds: (T, T),
}

/// A type that hosts have vector kernels for.
pub trait Number: Arithmetic<Weight = Self, Sum: Element> + Send + Sync {
    /// What a vector of output channels has besides its weights.
    type Channels: Plain + Sync;

    fn starts(channels: &Self::Channels) -> &[Self::Sum; LANES];

    /// Like [`Lanes::scale`], for any multipliers.
    fn scale_slowly(_sums: &mut [Self::Sum; LANES], _: &Self::Channels, _zero_point: i32) {}

    /// Runs `task` with the instructions of `backend`.
    fn run(backend: Backend, task: impl Task<Self>) -> Result<()>;
}

impl Number for i8 {
    type Channels = Channels;

    #[inline(always)]
    fn starts(channels: &Channels) -> &[i32; LANES] {
        &channels.starts
    }

    #[cold]
    #[inline(never)]
    fn scale_slowly(sums: &mut [i32; LANES], Channels { scales, .. }: &Channels, zero_point: i32) {
        for (sum, (mantissa, right_shift)) in
            sums.iter_mut().zip(scales.mantissas.into_iter().zip(scales.right_shifts))
        {
            let result: i8 =
                saturate(Multiplier { mantissa, right_shift }.apply(*sum).wrapping_add(zero_point));
            *sum = i32::from(result) - zero_point;
        }
    }

    fn run(backend: Backend, task: impl Task<i8>) -> Result<()> {
        super::run_int8(backend, task).ok_or(Cause::WrongBackend(backend))
    }
}

impl Number for f32 {
    type Channels = [f32; LANES];

    #[inline(always)]
    fn starts(bias: &[f32; LANES]) -> &[f32; LANES] {
        bias
    }

    fn run(backend: Backend, task: impl Task<f32>) -> Result<()> {
        Vectors::of(backend).map(|lanes| task.run(lanes)).ok_or(Cause::WrongBackend(backend))
    }
}

/// Shared loops, waiting to be told which instructions to use.
pub trait Task<T: Number> {
    fn run<L: Lanes<T>>(self, lanes: L);
}

/// An instruction set. Holding a value of it proves that this machine has it.
pub trait Isa: Copy + Send + Sync {
    const BACKEND: Backend;

    /// Calls `work` in a function that may use these instructions. Whatever is to use them must be inlined there.
    fn enabled(self, work: impl FnOnce());
}

/// The steps of a linear layer. In each, a lane takes 32 bits of staged values: one, two or four of them.
///
/// # Safety
/// A `Vector` is any 32 bytes.
pub unsafe trait Lanes<T: Number>: Isa {
    type Vector: Copy;
    /// What an input value is widened to for multiplying.
    type Staged: Element + From<T>;

    fn splat(self, word: T::Sum) -> Self::Vector;

    /// Adds to each lane of `sums` the products of that lane's staged `values` and `weights`.
    fn dot(self, sums: Self::Vector, values: Self::Vector, weights: Self::Vector) -> Self::Vector;

    /// Applies each lane's multiplier, which is below 1/2. If it `is_rectified`, a negative result may be off.
    /// Floats have no multipliers.
    #[inline(always)]
    fn scale(self, sums: Self::Vector, _: &T::Channels, _is_rectified: bool) -> Self::Vector {
        sums
    }

    /// Adds the zero point, and holds the results to the bounds.
    fn narrow(self, results: [Self::Vector; 4], finish: &Finish<T>) -> [T; 4 * LANES];

    /// For each position, a lane with the staged values of as many `rows` as it holds.
    #[inline(always)]
    fn interleave(self, rows: [&[T; 2 * LANES]; 4]) -> [u32; 2 * LANES] {
        rows[0].map(|value| value.to_f32().to_bits())
    }

    /// A step's weights of [`Kind::Vector`].
    ///
    /// # Safety
    /// They are readable.
    #[inline(always)]
    unsafe fn load_narrow(self, weights: *const u8) -> Self::Vector {
        // SAFETY: the caller's.
        unsafe { weights.cast::<Self::Vector>().read_unaligned() }
    }

    /// Adds all the products of a tile of pixels and vectors of channels to `sums`.
    ///
    /// # Safety
    /// All that `steps` describes is readable.
    #[inline(always)]
    unsafe fn accumulate<const R: usize, const V: usize>(
        self,
        kind: Kind,
        steps: &Steps<R>,
        sums: &mut [[Self::Vector; V]; R],
    ) {
        // SAFETY: the caller's.
        unsafe { accumulate_by_words(self, kind, steps, sums) }
    }

    #[inline(always)]
    fn load(self, sums: &[T::Sum; LANES]) -> Self::Vector {
        // SAFETY: the trait's, and `transmute_copy` checks the size.
        unsafe { transmute_copy(sums) }
    }

    #[inline(always)]
    fn to_array(self, vector: Self::Vector) -> [T::Sum; LANES] {
        // SAFETY: any bytes are sums, and `transmute_copy` checks the size.
        unsafe { transmute_copy(&vector) }
    }
}

/// Arithmetic on vectors of `i32`, which wraps.
pub trait Words: Lanes<i8> {
    fn widen(self, values: &[i8; LANES]) -> Self::Vector;
    fn add(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;
    fn multiply(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;
}
