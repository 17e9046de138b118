//! RFFT2D: the Fourier transform over the last two axes, which are first cut or padded to its lengths.

use crate::ops::prelude::*;

type Complex = [f32; 2];

/// The lengths of the transform, and the output's shape.
fn lengths(inputs: &dyn Inputs) -> Result<([usize; 2], Shape)> {
    let input = inputs.input(0)?.shape;
    let [height, width] = Shape::from_signed(inputs.input(1)?.integers()?)?.dims()?;
    refuse(!(height.is_power_of_two() && width.is_power_of_two()), "a length that is not a power of two")?;
    Ok(([height, width], Shape::joined(&[&input[..input.axis(-2)?], &[height, width / 2 + 1]])?))
}

pub fn shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(TensorType::Complex64, lengths(inputs)?.1)
}

plan_data! {
    /// A row is one transform.
    pub struct FourierParams {
        /// Half a turn around the unit circle, clockwise.
        roots: Span,
        input: [u32; 2],
        lengths: [u32; 2],
    }
}

pub fn lower(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, ([height, width], shape)) = (node.input(0)?, lengths(node)?);
    let (longest, outer) = (height.max(width), shape.len() - 2);
    refuse(longest > 1 << 24, "a transform of more than 2^24 points")?;
    let roots = plan.table::<Complex>(longest / 2, |roots| {
        for (index, root) in roots.iter_mut().enumerate() {
            let (sin, cos) = libm::sincosf(-core::f32::consts::TAU * index as f32 / longest as f32);
            *root = [cos, sin];
        }
        Ok(())
    })?;
    let params = FourierParams {
        roots,
        input: [input.shape[outer] as u32, input.shape.innermost() as u32],
        lengths: [height as u32, width as u32],
    };
    let rows = Rows::new(shape.outer(outer), (height * width).saturating_mul(200));
    let spec = StepSpec::new(plan.value(&input)?, plan.output(&node.output(0)?)?, rows);
    plan.emit::<Fourier>(params, StepSpec { scratch: longest * size_of::<Complex>(), ..spec })
}

/// Transforms `sample(0)`, `sample(1)` and so on into `bins`, whose length is a power of two.
fn transform(roots: &[Complex], sample: &dyn Fn(usize) -> Complex, bins: &mut [Complex]) {
    let levels = bins.len().ilog2();
    for (index, bin) in bins.iter_mut().enumerate() {
        *bin = sample(index.reverse_bits().unbounded_shr(usize::BITS - levels));
    }
    for half in (0..levels).map(|level| 1 << level) {
        for group in bins.chunks_exact_mut(2 * half) {
            let (even, odd) = group.split_at_mut(half);
            for ((even, odd), [cos, sin]) in
                even.iter_mut().zip(odd).zip(roots.iter().step_by(roots.len() / half))
            {
                let turned = [odd[0] * cos - odd[1] * sin, odd[0] * sin + odd[1] * cos];
                (*even, *odd) =
                    ([even[0] + turned[0], even[1] + turned[1]], [even[0] - turned[0], even[1] - turned[1]]);
            }
        }
    }
}

pub struct Fourier;

impl Routine for Fourier {
    type Params = FourierParams;

    fn reads(params: &FourierParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(scaled(rows, (params.input[0] * params.input[1]) as usize), size_of::<f32>()))
    }

    fn run(params: &FourierParams, piece: &mut Piece) -> Result<()> {
        let [[lines, columns], [height, width]] =
            [params.input, params.lengths].map(|pair| pair.map(|n| n as usize));
        let kept = width / 2 + 1;
        piece.open::<f32, Complex>(|Operands { input, output, scratch, reader, .. }| {
            let (roots, bins) = (reader.get(params.roots)?, zerocopy::transmute_mut!(scratch));
            let (bins, _) = <[f32]>::as_chunks_mut(bins);
            for (image, output) in output.chunks_exact_mut(height * kept).enumerate() {
                for (y, output) in output.chunks_exact_mut(kept).enumerate() {
                    let line =
                        if y < lines { &input[(image * lines + y) * columns..][..columns] } else { &[] };
                    transform(roots, &|x| [line.get(x).copied().unwrap_or(0.0), 0.0], &mut bins[..width]);
                    output.copy_from_slice(&bins[..kept]);
                }
                for x in 0..if height > 1 { kept } else { 0 } {
                    transform(roots, &|y| output[y * kept + x], &mut bins[..height]);
                    output[x..].iter_mut().step_by(kept).zip(&*bins).for_each(|(output, bin)| *output = *bin);
                }
            }
            Ok(())
        })
    }
}
