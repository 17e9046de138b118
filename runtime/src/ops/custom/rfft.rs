//! The FFT of real signals, and its inverse.
//!
//! Pairs of samples go through a complex transform of half the length. The spectra of the even and the odd
//! samples are then told apart by their symmetry, and joined.

use super::fft::{self, Complex, Direction, Sample};
use super::{ends, option, require_size, rows_of, spec};
use crate::ops::prelude::*;

plan_data! {
    pub struct Params {
        /// For the complex transform.
        roots: Span,
        /// For joining bins 1 up to the middle with their mirror images.
        turns: Span,
        /// The samples in a row of the input, before it is padded with zeros.
        input_len: u32,
    }
}

fn prepare<T: Sample>(
    node: &Node,
    direction: Direction,
    plan: &mut PlanBuilder,
) -> Result<(Params, StepSpec)> {
    let (input, output) = ends(node, 1, 1)?;
    let ((rows, input_len), len) = (rows_of(&input)?, option(node, "fft_length", 4..=1 << 16)? as usize);
    let half = len / 2;
    refuse(
        len % 2 == 1 || fft::radices(half).is_none(),
        "an FFT length that is odd or has a prime factor above 5",
    )?;
    let is_forward = direction == Direction::Forward;
    require(
        if is_forward { input_len <= len } else { input_len == len + 2 },
        "the input does not fit the FFT",
    )?;
    require_size(&output, &[rows, if is_forward { len + 2 } else { len }])?;

    let roots = plan.table(half, |roots| {
        fft::fill_roots::<T>(roots, direction);
        Ok(())
    })?;
    let turns = plan.table::<Complex<T>>(half / 2, |turns| {
        let angle =
            |bin: u32| direction.sign() * core::f64::consts::PI * (f64::from(bin) / half as f64 + 0.5);
        turns.iter_mut().zip(1..).for_each(|(turn, bin)| *turn = Complex::unit(angle(bin)));
        Ok(())
    })?;
    let spec = spec(node, Rows::new(rows, 10 * len * len.ilog2() as usize), plan)?;
    Ok((Params { roots, turns, input_len: input_len as u32 }, spec))
}

pub fn lower_forward<T: Sample>(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (params, spec) = prepare::<T>(node, Direction::Forward, plan)?;
    plan.emit::<Forward<T>>(params, spec)
}

pub fn lower_inverse<T: Sample>(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (params, spec) = prepare::<T>(node, Direction::Inverse, plan)?;
    plan.emit::<Inverse<T>>(params, spec)
}

/// The even and the odd part of a bin and its mirror image.
#[inline(always)]
fn split<T: Sample>(bin: Complex<T>, mirror: Complex<T>, turn: Complex<T>) -> (Complex<T>, Complex<T>) {
    let (bin, mirror) = (bin.shrunk(2), mirror.conjugate().shrunk(2));
    (bin + mirror, (bin - mirror) * turn)
}

/// From `n` samples to `n / 2 + 1` bins. Integer results are scaled by `1 / n`.
pub struct Forward<T>(PhantomData<T>);

impl<T: Sample> Routine for Forward<T> {
    type Params = Params;

    fn reads(params: &Params, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, params.input_len as usize * size_of::<T>()))
    }

    fn run(params: &Params, piece: &mut Piece) -> Result<()> {
        piece.open::<T, Complex<T>>(|Operands { input, output, reader, .. }| {
            let (roots, turns) = (reader.get(params.roots)?, reader.get::<Complex<T>>(params.turns)?);
            let (half, zero) = (roots.len(), T::default());
            for (bins, samples) in output.chunks_mut(half + 1).zip(input.chunks(params.input_len as usize)) {
                let sample = |index: usize| samples.get(index).copied().unwrap_or(zero);
                let pair = |index: usize| Complex([sample(2 * index), sample(2 * index + 1)]);
                fft::transform(pair, &mut bins[..half], roots, Direction::Forward);

                let [even, odd] = bins[0].shrunk(2).0;
                (bins[0], bins[half]) = (Complex([even.plus(odd), zero]), Complex([even.minus(odd), zero]));
                for (&turn, bin) in turns.iter().zip(1..) {
                    let (even, odd) = split(bins[bin], bins[half - bin], turn);
                    bins[bin] = even.zip(odd, T::half_sum);
                    bins[half - bin] =
                        Complex([even.0[0].half_difference(odd.0[0]), odd.0[1].half_difference(even.0[1])]);
                }
            }
            Ok(())
        })
    }
}

/// From `n / 2 + 1` bins to `n` samples, scaled by `1 / n`.
pub struct Inverse<T>(PhantomData<T>);

impl<T: Sample> Routine for Inverse<T> {
    type Params = Params;

    fn reads(params: &Params, rows: Range<usize>) -> Option<Range<usize>> {
        Forward::<T>::reads(params, rows)
    }

    fn run(params: &Params, piece: &mut Piece) -> Result<()> {
        piece.open::<Complex<T>, Complex<T>>(|Operands { input, output, reader, .. }| {
            let (roots, turns) = (reader.get(params.roots)?, reader.get::<Complex<T>>(params.turns)?);
            let half = roots.len();
            for (pairs, bins) in output.chunks_mut(half).zip(input.chunks(half + 1)) {
                // Each half of a split is computed when it is wanted, which saves a buffer.
                let joined = |index: usize| {
                    let bin = index.min(half - index);
                    if bin == 0 {
                        let (first, last) = (bins[0].0[0], bins[half].0[0]);
                        return Complex([first.plus(last), first.minus(last)]).shrunk(2);
                    }
                    let (even, odd) = split(bins[bin], bins[half - bin], turns[bin - 1]);
                    if 2 * index < half { even + odd } else { (even - odd).conjugate() }
                };
                fft::transform(joined, pairs, roots, Direction::Inverse);
            }
            if T::TYPE == TensorType::Float32 {
                let samples = output.iter_mut().flat_map(|pair| &mut pair.0);
                samples.for_each(|sample| *sample = T::from_f32(sample.to_f32() / (2 * half) as f32));
            }
            Ok(())
        })
    }
}
