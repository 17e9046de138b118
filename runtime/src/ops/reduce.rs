//! Reductions over any axes.

use super::activation::saturate;
use super::prelude::*;
use super::walk::{Axis, Walk, for_each_run};

/// Whether each axis of `input` is listed in input 1.
pub fn listed_axes(input: &Shape, inputs: &dyn Inputs) -> Result<[bool; MAX_RANK]> {
    let mut listed = [false; MAX_RANK];
    // A scalar has no axis to check against, and reduces to itself.
    for axis in inputs.input(1)?.integers()?.filter(|_| !input.is_empty()) {
        listed[input.axis(axis)?] = true;
    }
    Ok(listed)
}

pub fn shape(options: &ReduceOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let input = inputs.input(0)?;
    let dims = input.shape.iter().zip(listed_axes(&input.shape, inputs)?);
    let dims =
        dims.filter_map(|(&dim, reduced)| if reduced { options.keep_dims.then_some(1) } else { Some(dim) });
    outputs(input.dtype, Shape::new(dims)?)
}

/// How elements combine.
pub trait Reduction: 'static {
    type Element: Plain;
    type Total: Copy;
    type Params: Plain;

    /// `count` elements go into each result.
    fn prepare(input: &TensorInfo, output: &TensorInfo, count: usize) -> Result<Self::Params>;
    fn start(params: &Self::Params) -> Self::Total;
    fn add(params: &Self::Params, total: Self::Total, value: Self::Element) -> Self::Total;
    fn finish(params: &Self::Params, total: Self::Total) -> Self::Element;
}

pub struct MeanFloat;

impl Reduction for MeanFloat {
    type Element = f32;
    type Total = f32;
    type Params = f32;

    fn prepare(_: &TensorInfo, _: &TensorInfo, count: usize) -> Result<f32> {
        Ok(count.max(1) as f32)
    }

    fn start(_: &f32) -> f32 {
        0.0
    }

    fn add(_: &f32, total: f32, value: f32) -> f32 {
        total + value
    }

    fn finish(count: &f32, total: f32) -> f32 {
        total / count
    }
}

plan_data! {
    /// Takes a sum of quantized values to the output's scale.
    pub struct SumParams {
        zero_points: i32,
        multiplier: Multiplier,
        output_zero_point: i32,
    }
}

impl SumParams {
    fn new(input: &TensorInfo, output: &TensorInfo, count: usize) -> Result<Self> {
        let (input, output) = (input.affine()?, output.affine()?);
        Ok(Self {
            zero_points: input.zero_point.wrapping_mul(count as i32),
            multiplier: Multiplier::ratio(input.scale, output.scale)?,
            output_zero_point: output.zero_point,
        })
    }

    fn finish<T: Element>(&self, total: i32) -> T {
        saturate(
            self.multiplier.apply(total.wrapping_sub(self.zero_points)).wrapping_add(self.output_zero_point),
        )
    }
}

/// The quantized sum, or the mean if it `DIVIDES`.
pub struct Sum<T, const DIVIDES: bool = false>(PhantomData<T>);

/// The quantized mean.
pub type Mean<T> = Sum<T, true>;

impl<T: Element, const DIVIDES: bool> Reduction for Sum<T, DIVIDES> {
    type Element = T;
    type Total = i32;
    type Params = SumParams;

    fn prepare(input: &TensorInfo, output: &TensorInfo, count: usize) -> Result<SumParams> {
        let mut params = SumParams::new(input, output, count)?;
        if !DIVIDES {
            return Ok(params);
        }
        // The division is folded into the multiplier, truncating as the reference does.
        let Multiplier { mantissa, right_shift } = &mut params.multiplier;
        let shift = count.max(1).ilog2().cast_signed().min(31 - *right_shift).max(0);
        *mantissa = ((i64::from(*mantissa) << shift) / count.max(1) as i64) as i32;
        *right_shift += shift;
        Ok(params)
    }

    fn start(_: &SumParams) -> i32 {
        0
    }

    fn add(_: &SumParams, total: i32, value: T) -> i32 {
        total.wrapping_add(value.to_i32())
    }

    fn finish(params: &SumParams, total: i32) -> T {
        params.finish(total)
    }
}

plan_data! {
    pub struct ReduceParams {
        reduction: Span,
        kept: Span,
        reduced: Span,
        count: u32,
    }
}

pub fn lower<R: Reduction>(_: &ReduceOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (params, spec) =
        arrange(&|input, output, count, plan| plan.list(&[R::prepare(input, output, count)?]), node, plan)?;
    plan.emit::<Reduce<R>>(params, spec)
}

/// Stores a reduction's parameters, given what [`Reduction::prepare`] takes.
type Store<'a> = &'a dyn Fn(&TensorInfo, &TensorInfo, usize, &mut PlanBuilder) -> Result<Span>;

#[inline(never)]
fn arrange(store: Store, node: &Node, plan: &mut PlanBuilder) -> Result<(ReduceParams, StepSpec)> {
    let (input, output) = (node.input(0)?, node.output(0)?);
    let (mut kept, mut reduced) = (Walk::default(), Walk::default());
    for (axis, (&len, is_reduced)) in input.shape.iter().zip(listed_axes(&input.shape, node)?).enumerate() {
        if is_reduced { &mut reduced } else { &mut kept }
            .push(len, input.shape.stride(axis).cast_signed())?;
    }
    let count = reduced.elements();
    let params = ReduceParams {
        reduction: store(&input, &output, count, plan)?,
        kept: plan.list(kept.axes())?,
        reduced: plan.list(reduced.axes())?,
        count: count as u32,
    };
    let rows =
        Rows { count: output.elements(), multiple: LANES, cost: count.saturating_mul(6).saturating_add(30) };
    Ok((params, StepSpec::new(plan.value(&input)?, plan.output(&output)?, rows)))
}

/// Adjacent results that are computed together.
const LANES: usize = 8;

pub struct Reduce<R>(PhantomData<R>);

impl<R: Reduction> Routine for Reduce<R> {
    type Params = ReduceParams;

    fn run(params: &ReduceParams, piece: &mut Piece) -> Result<()> {
        let rows = piece.rows.clone();
        piece.open::<R::Element, R::Element>(|Operands { input, output, reader, .. }| {
            let reduction = reader.one(params.reduction)?;
            let reduced = (reader.get(params.reduced)?, params.count as usize);
            for_each_run(reader.get(params.kept)?, rows, |run| {
                let mut output = &mut output[run.positions.clone()];
                while !output.is_empty() {
                    let start = run.offset(0, run.positions.len() - output.len());
                    if run.strides[0] == 1 && output.len() >= LANES {
                        output[..LANES]
                            .copy_from_slice(&reduce::<R, LANES>(reduction, input, start, reduced));
                        output = &mut output[LANES..];
                    } else {
                        [output[0]] = reduce::<R, 1>(reduction, input, start, reduced);
                        output = &mut output[1..];
                    }
                }
            });
            Ok(())
        })
    }
}

/// The `N` results whose first elements lie side by side from `start`.
fn reduce<R: Reduction, const N: usize>(
    params: &R::Params,
    input: &[R::Element],
    start: isize,
    (axes, count): (&[Axis], usize),
) -> [R::Element; N] {
    let mut totals = [R::start(params); N];
    for_each_run(axes, 0..count, |run| {
        let mut own = totals;
        if N == 1 && run.strides[0] == 1 {
            let values = &input[(start + run.starts[0]).cast_unsigned()..][..run.positions.len()];
            own[0] = values.iter().fold(own[0], |total, &value| R::add(params, total, value));
        } else {
            for index in 0..run.positions.len() {
                let values = &input[(start + run.offset(0, index)).cast_unsigned()..][..N];
                own = core::array::from_fn(|lane| R::add(params, own[lane], values[lane]));
            }
        }
        totals = own;
    });
    totals.map(|total| R::finish(params, total))
}
