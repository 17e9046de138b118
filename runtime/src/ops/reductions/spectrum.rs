//! RFFT2D: the Fourier transform over the last two axes, which are first cut or padded to its lengths.

use crate::ops::custom::fft::{self, Direction};
use crate::ops::prelude::*;

type Complex = fft::Complex<f32>;

/// The lengths of the transform, and the output's shape.
fn lengths(inputs: &dyn Inputs) -> Result<([usize; 2], Shape)> {
    let input = inputs.input(0)?.shape;
    let [height, width] = Shape::from_signed(inputs.input(1)?.integers()?)?.dims()?;
    let is_smooth = |len| (1..=1 << 16).contains(&len) && fft::radices(len).is_some();
    refuse(!(is_smooth(height) && is_smooth(width)), "a length above 65,536 or with a prime factor above 5")?;
    Ok(([height, width], Shape::joined(&[&input[..input.axis(-2)?], &[height, width / 2 + 1]])?))
}

pub fn shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(TensorType::Complex64, lengths(inputs)?.1)
}

plan_data! {
    /// A row is one transform.
    pub struct FourierParams {
        /// The roots of unity for each axis, which are as many as its length.
        roots: [Span; 2],
        input: [u32; 2],
    }
}

pub fn lower(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, ([height, width], shape)) = (node.input(0)?, lengths(node)?);
    let outer = shape.len() - 2;
    let mut roots = |len| {
        plan.table::<Complex>(len, |roots| {
            fft::fill_roots(roots, Direction::Forward);
            Ok(())
        })
    };
    let roots = [roots(height)?, roots(width)?];
    let params = FourierParams { roots, input: [input.shape[outer] as u32, input.shape.innermost() as u32] };
    let rows = Rows::new(shape.outer(outer), shape.stride(outer).saturating_mul(height).saturating_mul(400));
    let spec = StepSpec::new(plan.value(&input)?, plan.output(&node.output(0)?)?, rows);
    plan.emit::<Fourier>(params, StepSpec { scratch: height.max(width) * size_of::<Complex>(), ..spec })
}

pub struct Fourier;

impl Routine for Fourier {
    type Params = FourierParams;

    fn reads(params: &FourierParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(scaled(rows, (params.input[0] * params.input[1]) as usize), size_of::<f32>()))
    }

    fn run(params: &FourierParams, piece: &mut Piece) -> Result<()> {
        let [lines, columns] = params.input.map(|n| n as usize);
        piece.open::<f32, Complex>(|Operands { input, output, scratch, reader, .. }| {
            let (down, across) = (reader.get(params.roots[0])?, reader.get(params.roots[1])?);
            let (height, width, kept) = (down.len(), across.len(), across.len() / 2 + 1);
            let bins = bytemuck::try_cast_slice_mut::<_, Complex>(scratch).unwrap_or_default();
            for (image, output) in output.chunks_exact_mut(height * kept).enumerate() {
                for (y, output) in output.chunks_exact_mut(kept).enumerate() {
                    let line =
                        if y < lines { &input[(image * lines + y) * columns..][..columns] } else { &[] };
                    let sample = |x: usize| fft::Complex([line.get(x).copied().unwrap_or(0.0), 0.0]);
                    fft::transform(sample, &mut bins[..width], across, Direction::Forward);
                    output.copy_from_slice(&bins[..kept]);
                }
                for x in 0..if height > 1 { kept } else { 0 } {
                    fft::transform(|y| output[y * kept + x], &mut bins[..height], down, Direction::Forward);
                    output[x..].iter_mut().step_by(kept).zip(&*bins).for_each(|(output, bin)| *output = *bin);
                }
            }
            Ok(())
        })
    }
}
