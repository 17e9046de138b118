//! Estimates each channel's noise, subtracts it, and sets the gain by it.

use super::{ends, further_output, option, require_size, spec, state};
use crate::ops::prelude::*;
use crate::piece::elements;

plan_data! {
    pub struct SubtractionParams {
        /// The estimate as it is kept, and as the second output.
        noise: [Span; 2],
        /// For even and odd channels, the weights of the signal and of the old estimate in the new one.
        weights: [[u32; 2]; 2],
        /// The part of the signal that always remains.
        least_remaining: u32,
        /// The fractional bits of the numbers above.
        weight_bits: u32,
        /// The fractional bits of the estimate.
        noise_bits: u32,
        /// Not zero if the estimate never stays above the signal.
        clamps: u32,
    }

    pub struct GainParams {
        noise: Span,
        curve: Span,
        shift: u32,
    }
}

pub fn lower_subtraction(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = ends(node, 1, 2)?;
    let any = |name| option(node, name, ..);
    let channels = any("num_channels")? as usize;
    require_size(&input, &[channels])?;
    require_size(&output, &[channels])?;
    let [_, kept] = state::<u32>(0, &[channels], plan)?;
    let params = SubtractionParams {
        noise: [kept, further_output(node, 1, TensorType::Uint32, channels, plan)?],
        weights: [
            [any("smoothing")?, any("one_minus_smoothing")?],
            [any("alternate_smoothing")?, any("alternate_one_minus_smoothing")?],
        ],
        least_remaining: any("min_signal_remaining")?,
        weight_bits: option(node, "spectral_subtraction_bits", ..64)?,
        noise_bits: option(node, "smoothing_bits", ..32)?,
        clamps: any("clamping")?,
    };
    let spec = spec(node, Rows::new(channels, 60), plan)?;
    plan.emit::<Subtraction>(params, spec)
}

/// Subtracts a running average from each channel.
pub struct Subtraction;

impl Routine for Subtraction {
    type Params = SubtractionParams;

    fn run(params: &SubtractionParams, piece: &mut Piece) -> Result<()> {
        let channels = piece.rows.clone();
        let wide = |a: u32, b: u32| u64::from(a) * u64::from(b);
        piece.open_with::<u32, u32, 2>(params.noise, |Operands { input, output, .. }, [kept, reported]| {
            let (kept, reported) = (elements::<u32>(kept)?, elements::<u32>(reported)?);
            for (output, channel) in output.iter_mut().zip(channels) {
                let (signal, [new, old]) = (input[channel] << params.noise_bits, params.weights[channel % 2]);
                let noise =
                    (wide(signal, new).wrapping_add(wide(kept[channel], old)) >> params.weight_bits) as u32;
                kept[channel] = if params.clamps != 0 { noise.min(signal) } else { noise };
                reported[channel] = kept[channel];
                let least = (wide(input[channel], params.least_remaining) >> params.weight_bits) as u32;
                *output = least.max(signal.saturating_sub(noise) >> params.noise_bits);
            }
            Ok(())
        })
    }
}

/// The gains for noise of 0, 1 and 2, then every fourth entry starts a quadratic for one more octave.
type Curve = [i16; 125];

pub fn lower_gain_control(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let ((input, output), noise) = (ends(node, 3, 1)?, node.input(1)?);
    require_size(&output, &input.shape)?;
    require_size(&noise, &input.shape)?;
    let curve = plan.value(&node.input(2)?)?;
    require(curve.len() >= size_of::<Curve>(), "the table of gains has fewer than 125 entries")?;
    let params = GainParams {
        noise: plan.read(&noise)?,
        curve: plan.span(curve.slice(0..size_of::<Curve>())?),
        shift: option(node, "snr_shift", ..64)?,
    };
    let spec = spec(node, Rows::new(input.elements(), 60), plan)?;
    plan.emit::<GainControl>(params, spec)
}

/// Per-channel amplitude normalization.
pub struct GainControl;

impl Routine for GainControl {
    type Params = GainParams;

    fn run(params: &GainParams, piece: &mut Piece) -> Result<()> {
        let channels = piece.rows.clone();
        piece.open::<u32, u32>(|Operands { input, output, reader, .. }| {
            let (noise, curve) = (reader.get::<u32>(params.noise)?, reader.one(params.curve)?);
            for (output, channel) in output.iter_mut().zip(channels) {
                let gain = i32::from(gain(noise[channel], curve)).cast_unsigned();
                *output = shrink(((u64::from(input[channel]) * u64::from(gain)) >> params.shift) as u32);
            }
            Ok(())
        })
    }
}

fn gain(noise: u32, curve: &Curve) -> i16 {
    if noise <= 2 {
        return curve[noise as usize];
    }
    let [constant, linear, square] =
        [0, 1, 2].map(|term| i32::from(curve[4 * noise.ilog2() as usize - 2 + term]));
    // The ten bits below the leading one.
    let x = (noise << noise.leading_zeros() >> 21 & 0x3ff).cast_signed();
    let slope = ((square * x) >> 5) + (linear << 5);
    ((slope.wrapping_mul(x).wrapping_add(1 << 14) >> 15) + constant) as i16
}

/// `x^2 / 4` below 2, and `x - 1` above. It takes 12 fractional bits and gives 6.
fn shrink(x: u32) -> u32 {
    if x < 2 << 12 { (x * x) >> 20 } else { (x >> 6) - (1 << 6) }
}
