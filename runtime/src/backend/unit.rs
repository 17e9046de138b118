//! The inner loops of the linear layers, for every type. Their default bodies are the portable reference.

use core::ops::Range;

use super::{Backend, Tile};
use crate::ops::activation::clamp;
use crate::ops::linear::depthwise::{Pixels, Tap};
use crate::ops::linear::{Arithmetic, Filter};
use crate::plain;

/// Rows of `len` values that start `stride` apart.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    values: &'a [T],
    rows: usize,
    len: usize,
    stride: usize,
}

impl<'a, T> Matrix<'a, T> {
    /// At least one row, at the start of `values`.
    #[inline]
    pub fn new(values: &'a [T], rows: usize, len: usize, stride: usize) -> Self {
        assert!(rows > 0);
        Self { values: &values[..(rows - 1) * stride + len], rows, len, stride }
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The length of a row.
    #[inline]
    pub fn depth(&self) -> usize {
        self.len
    }

    /// All the values, if each row follows the one before it.
    #[inline]
    #[allow(dead_code, reason = "only the tuned back ends use it")]
    pub fn dense_rows(&self) -> Option<&'a [T]> {
        (self.stride == self.len).then_some(self.values)
    }

    /// The row at `index`, or the last one if there are fewer, which is how partial tiles are filled.
    #[inline]
    pub fn row(&self, index: usize) -> &'a [T] {
        // SAFETY: `new` checked that the last row ends within the values.
        unsafe {
            self.values.get_unchecked(index.min(self.rows - 1) * self.stride..).get_unchecked(..self.len)
        }
    }
}

/// Shared loops, waiting to be told which inner loops to use.
pub trait Job<T: Arithmetic> {
    fn run<U: Unit<T>>(self);
}

/// The inner loops of the linear layers. Results are saturated, but not yet held to the activation's bounds.
pub trait Unit<T: Arithmetic> {
    const TILE: Tile = Tile::portable::<T::Centred>();

    /// Multiplies each row of `input` by each row of weights. The results of each start `stride` apart.
    #[inline]
    fn multiply(input: Matrix<T>, panel: &mut [u32], filter: &Filter<T>, output: &mut [T], stride: usize) {
        #[cfg(hosted)]
        if let Some((product, vectors)) = T::ROW_PRODUCT.zip(filter.backend.vectors_for_rows(input.depth())) {
            return (0..input.rows())
                .for_each(|row| product(vectors, input.row(row), filter, &mut output[row * stride..]));
        }
        let centred = plain::split_mut::<T::Centred>(plain::bytes_mut(panel), input.depth());
        let (centred, _) = centred.unwrap_or_default();
        for row in 0..input.rows() {
            let pairs = centred.iter_mut().zip(input.row(row));
            pairs.for_each(|(centred, value)| *centred = value.centre(filter.input_zero_point));
            multiply_rows(centred, |value| value, filter, &mut output[row * stride..]);
        }
    }

    /// Multiplies `input` by each row of weights.
    #[inline]
    fn multiply_vector(input: &[T], filter: &Filter<T>, output: &mut [T]) {
        #[cfg(hosted)]
        if let Some((product, vectors)) = T::ROW_PRODUCT.zip(filter.backend.vectors_for_rows(input.len())) {
            return product(vectors, input, filter, output);
        }
        multiply_rows(input, |value| value.centre(filter.input_zero_point), filter, output);
    }

    /// Convolves each channel with its own weights.
    #[inline]
    fn depthwise(mut pixels: Pixels<T>) {
        /// Channels at a time: as many as a small core has registers for, or a vector's worth.
        const LANES: usize = if Backend::HAS_VECTORS { 8 } else { 4 };
        let channels = pixels.filter().channels();
        depthwise_channels::<T, LANES>(&mut pixels, 0..channels - channels % LANES);
        depthwise_channels::<T, 1>(&mut pixels, channels - channels % LANES..channels);
    }

    /// Copies short runs of `len` values.
    ///
    /// # Safety
    /// Every run is in bounds, the two sides do not overlap, and nothing is empty.
    #[inline]
    unsafe fn copy(runs: Runs<T>, len: usize) {
        // SAFETY: the caller's.
        runs.for_each(|from, to| unsafe { to.copy_from_nonoverlapping(from, len) });
    }

    /// Sets `values`, which are not empty, to `value`.
    #[inline]
    fn fill(values: &mut [T], value: T) {
        values.fill(value);
    }

    /// Holds `values` between two bounds.
    #[inline]
    fn clamp(values: &mut [T], (min, max): (T, T)) {
        values.iter_mut().for_each(|value| *value = clamp(*value, min, max));
    }
}

/// The reference.
pub struct Portable;

impl<T: Arithmetic> Unit<T> for Portable {}

/// One level of a strided copy.
#[derive(Clone, Copy)]
pub struct Strides {
    pub count: usize,
    pub from: usize,
    pub to: usize,
}

impl Strides {
    /// A level that does not repeat.
    pub const ONCE: Self = Self { count: 1, from: 0, to: 0 };
}

/// Where some runs of values start. They repeat at an outer and an inner level, each at least once.
#[derive(Clone, Copy)]
pub struct Runs<T> {
    pub from: *const T,
    pub to: *mut T,
    pub levels: [Strides; 2],
}

impl<T> Runs<T> {
    /// Calls `visit` with the start of each inner level.
    #[inline(always)]
    pub fn for_each_outer(self, mut visit: impl FnMut(*const T, *mut T)) {
        repeat(self.from, self.to, self.levels[0], &mut visit);
    }

    /// Calls `visit` with the start of each run.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(*const T, *mut T)) {
        let inner = self.levels[1];
        self.for_each_outer(|from, to| repeat(from, to, inner, &mut visit));
    }
}

#[inline(always)]
fn repeat<T>(
    mut from: *const T,
    mut to: *mut T,
    mut level: Strides,
    visit: &mut impl FnMut(*const T, *mut T),
) {
    loop {
        visit(from, to);
        (from, to, level.count) =
            (from.wrapping_add(level.from), to.wrapping_add(level.to), opaque(level.count - 1));
        if level.count == 0 {
            break;
        }
    }
}

/// Hides a loop's count, so that a small core's flash is not spent on unrolling the loop.
#[inline(always)]
#[allow(unused_mut)]
pub fn opaque(mut count: usize) -> usize {
    // SAFETY: there is no instruction.
    #[cfg(not(backend = "portable"))]
    unsafe {
        core::arch::asm!("/* {} */", inout(reg) count, options(nomem, nostack, preserves_flags))
    };
    count
}

/// Copies runs of `len` values, which repeat at an outer and an inner level. Nothing may be empty.
#[inline(always)]
pub fn gather<T: Arithmetic, U: Unit<T>>(from: &[T], to: &mut [T], levels: [Strides; 2], len: usize) {
    let [outer, inner] = levels;
    assert!(outer.count > 0 && inner.count > 0 && len > 0);
    let end =
        |step: fn(Strides) -> usize| (outer.count - 1) * step(outer) + (inner.count - 1) * step(inner) + len;
    let (from, to) = (from[..end(|level| level.from)].as_ptr(), to[..end(|level| level.to)].as_mut_ptr());
    // SAFETY: the last run ends within both slices, so every run does.
    unsafe { U::copy(Runs { from, to, levels }, len) };
}

#[cfg_attr(hosted, inline(always))]
#[cfg_attr(not(hosted), inline)]
pub fn multiply_rows<T: Arithmetic, V: Copy>(
    values: &[V],
    centre: impl Fn(V) -> T::Centred + Copy,
    filter: &Filter<T>,
    output: &mut [T],
) {
    let rows = filter.weights.chunks_exact(values.len()).zip(filter.bias);
    for (channel, ((weights, &bias), output)) in rows.zip(output).enumerate() {
        *output = T::finish(T::dot(bias, values, weights, centre), filter, channel);
    }
}

/// Some `channels` of every pixel, `N` at a time.
#[inline]
pub fn depthwise_channels<T: Arithmetic, const N: usize>(pixels: &mut Pixels<T>, channels: Range<usize>) {
    let (taps, filter) = (pixels.taps(), pixels.filter());
    for (input, output) in pixels.each() {
        for (first, output) in
            channels.clone().step_by(N).zip(output[channels.clone()].as_chunks_mut::<N>().0)
        {
            let bias = &filter.bias[first..][..N];
            let mut sums: [T::Sum; N] = core::array::from_fn(|lane| bias[lane]);
            for &Tap { input: at, weight } in taps {
                let (values, weights) =
                    (&input[at as usize + first..][..N], &filter.weights[weight as usize + first..][..N]);
                let value = |lane: usize| values[lane].centre(filter.input_zero_point);
                sums = core::array::from_fn(|lane| T::multiply_add(sums[lane], value(lane), weights[lane]));
            }
            *output = core::array::from_fn(|lane| T::finish(sums[lane], filter, first + lane));
        }
    }
}
