//! What comes right before and after the FFT of an audio front end.

use super::{ends, further_output, option, require_size, rows_of, spec};
use crate::ops::prelude::*;
use crate::piece::elements;

plan_data! {
    pub struct WindowParams {
        weights: Span,
        shift: u32,
    }

    /// The bins to compute.
    pub struct EnergyParams {
        start: u32,
        end: u32,
    }
}

pub fn lower_window(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let ((input, output), weights) = (ends(node, 2, 1)?, node.input(1)?);
    require_size(&output, &input.shape)?;
    let (_, len) = rows_of(&weights)?;
    require_size(&weights, &[len])?;
    require(input.elements().is_multiple_of(len), "the input does not divide into windows")?;
    let params = WindowParams { weights: plan.read(&weights)?, shift: option(node, "shift", ..32)? };
    let spec = spec(node, Rows::new(input.elements() / len, len.saturating_mul(10)), plan)?;
    plan.emit::<Window>(params, spec)
}

/// Multiplies each frame by the weights.
pub struct Window;

impl Routine for Window {
    type Params = WindowParams;

    fn reads(params: &WindowParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, params.weights.len()))
    }

    fn run(params: &WindowParams, piece: &mut Piece) -> Result<()> {
        piece.open::<i16, i16>(|Operands { input, output, reader, .. }| {
            let weights = reader.get::<i16>(params.weights)?;
            for (output, input) in output.chunks_mut(weights.len()).zip(input.chunks(weights.len())) {
                for ((output, &sample), &weight) in output.iter_mut().zip(input).zip(weights) {
                    let product = (i32::from(sample) * i32::from(weight)) >> params.shift;
                    *output = product.clamp(i16::MIN.into(), i16::MAX.into()) as i16;
                }
            }
            Ok(())
        })
    }
}

pub fn lower_auto_scale(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = ends(node, 1, 2)?;
    require_size(&output, &input.shape)?;
    let shift = further_output(node, 1, TensorType::Int32, 1, plan)?;
    let spec = spec(node, Rows::WHOLE, plan)?;
    plan.emit::<AutoScale>(shift, spec)
}

/// Shifts a frame left as far as it goes, so that the FFT loses few bits. The second output is the shift.
pub struct AutoScale;

impl Routine for AutoScale {
    type Params = Span;

    fn run(shift: &Span, piece: &mut Piece) -> Result<()> {
        piece.open_with::<i16, i16, 1>([*shift], |Operands { input, output, .. }, [shift]| {
            // As in TFLM, the magnitude of -32768 wraps, and the search then starts afresh.
            let peak = input.iter().fold(0, |peak: i16, &sample| match sample {
                _ if sample > peak => sample,
                _ if -i32::from(sample) > peak.into() => sample.wrapping_neg(),
                _ => peak,
            });
            let bits = if peak > 0 { peak.leading_zeros() - 1 } else { 0 };
            output.iter_mut().zip(input).for_each(|(output, sample)| *output = sample << bits);
            elements(shift)?.fill(bits);
            Ok(())
        })
    }
}

pub fn lower_energy(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = ends(node, 1, 1)?;
    require(input.elements().is_multiple_of(2), "the input does not hold complex numbers")?;
    let end = option(node, "end_index", ..=output.elements().min(input.elements() / 2) as u32)?;
    let params = EnergyParams { start: option(node, "start_index", ..)?, end };
    let spec = spec(node, Rows::new(output.elements(), 10), plan)?;
    plan.emit::<Energy>(params, spec)
}

/// The squared magnitude of each bin.
pub struct Energy;

impl Routine for Energy {
    type Params = EnergyParams;

    fn run(params: &EnergyParams, piece: &mut Piece) -> Result<()> {
        let (bins, wanted) = (piece.rows.clone(), params.start as usize..params.end as usize);
        let square = |part: i16| i32::from(part).pow(2).cast_unsigned();
        piece.open::<[i16; 2], u32>(|Operands { input, output, .. }| {
            for (output, bin) in output.iter_mut().zip(bins) {
                *output = if wanted.contains(&bin) { input[bin].map(square).iter().sum() } else { 0 };
            }
            Ok(())
        })
    }
}
