//! What a host's instruction set supplies.

use core::mem::transmute_copy;
use core::ops::{Add, Mul};

use super::steps::Steps;
use super::winograd::mix_values;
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

    /// Like [`Lanes::scale`], for any multipliers. The sums go through the `channels` again and again.
    fn scale_slowly(_sums: &mut [[Self::Sum; LANES]], _channels: &[Self::Channels], _zero_point: i32) {}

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
    fn scale_slowly(sums: &mut [[i32; LANES]], channels: &[Channels], zero_point: i32) {
        for (sums, Channels { scales, .. }) in sums.iter_mut().zip(channels.iter().cycle()) {
            for (lane, sum) in sums.iter_mut().enumerate() {
                let multiplier =
                    Multiplier { mantissa: scales.mantissas[lane], right_shift: scales.right_shifts[lane] };
                *sum =
                    i32::from(saturate::<i8>(multiplier.apply(*sum).wrapping_add(zero_point))) - zero_point;
            }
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
    type Staged: Element + From<T> + Add<Output = Self::Staged> + Mul<Output = Self::Staged>;

    fn splat(self, word: T::Sum) -> Self::Vector;

    // On sums, which wrap if they are integers.
    fn add(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;
    fn subtract(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;
    fn multiply(self, left: Self::Vector, right: Self::Vector) -> Self::Vector;

    /// Divides by Winograd's [`EXCESS`](super::winograd::EXCESS). Float weights have that done already.
    #[inline(always)]
    fn without_excess(self, sums: Self::Vector) -> Self::Vector {
        sums
    }

    /// Adds to each lane of `sums` the products of that lane's staged `values` and `weights`.
    fn dot(self, sums: Self::Vector, values: Self::Vector, weights: Self::Vector) -> Self::Vector;

    /// The total of each vector's lanes.
    fn totals(self, vectors: [Self::Vector; LANES]) -> Self::Vector;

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

    /// [`mix_values`] for each position of `rows`.
    #[inline(always)]
    fn mix(
        self,
        [a, b, c, d]: [&[T; 2 * LANES]; 4],
        factors: [Self::Staged; 3],
    ) -> [Self::Staged; 2 * LANES] {
        let mut mixed = [factors[0]; 2 * LANES];
        for lane in 0..2 * LANES {
            mixed[lane] = mix_values([a[lane], b[lane], c[lane], d[lane]], factors);
        }
        mixed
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
        unsafe { steps.accumulate(self, kind, sums) }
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
