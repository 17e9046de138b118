//! Reductions over any axes.

use super::activation::saturate;
use super::number::Number;
use super::prelude::*;
use super::walk::{Axis, Run, Walk, for_each_run, offset_of};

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

    /// Adds all `values`, in any order if that is faster and changes no more than rounding.
    #[inline(always)]
    fn add_all(params: &Self::Params, total: Self::Total, values: &[Self::Element]) -> Self::Total {
        values.iter().fold(total, |total, &value| Self::add(params, total, value))
    }
}

pub struct MeanFloat;

impl Reduction for MeanFloat {
    type Element = f32;
    type Total = f32;
    type Params = f32;

    fn prepare(_: &TensorInfo, _: &TensorInfo, count: usize) -> Result<f32> {
        Ok(count.max(1) as f32)
    }

    #[inline]
    fn start(_: &f32) -> f32 {
        0.0
    }

    #[inline]
    fn add(_: &f32, total: f32, value: f32) -> f32 {
        total + value
    }

    #[inline(always)]
    fn add_all(_: &f32, total: f32, values: &[f32]) -> f32 {
        total + f32::fold(values, 0.0, |total, value| total + value)
    }

    #[inline]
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

    #[inline]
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

    #[inline]
    fn start(_: &SumParams) -> i32 {
        0
    }

    #[inline]
    fn add(_: &SumParams, total: i32, value: T) -> i32 {
        total.wrapping_add(value.to_i32())
    }

    #[inline]
    fn finish(params: &SumParams, total: i32) -> T {
        params.finish(total)
    }
}

plan_data! {
    pub struct ReduceParams {
        reduction: Span,
        kept: Span,
        reduced: Span,
        /// How often the innermost reduced axis is gone through.
        runs: u32,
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
        runs: reduced.axes().iter().rev().skip(1).map(|axis| axis.len).product(),
    };
    let multiple = if plan.is_hosted() { HOSTED_LANES } else { LANES };
    let rows = Rows { count: output.elements(), multiple, cost: count.saturating_mul(6).saturating_add(30) };
    Ok((params, StepSpec::new(plan.value(&input)?, plan.output(&output)?, rows)))
}

/// Adjacent results that are computed together.
const LANES: usize = 8;
const HOSTED_LANES: usize = 32;

pub struct Reduce<R>(PhantomData<R>);

impl<R: Reduction> Routine for Reduce<R> {
    type Params = ReduceParams;

    fn run(params: &ReduceParams, piece: &mut Piece) -> Result<()> {
        let (rows, backend) = (piece.rows.clone(), piece.backend);
        piece.open::<R::Element, R::Element>(|Operands { input, output, reader, .. }| {
            let Some((&inner, outer)) = reader.get::<Axis>(params.reduced)?.split_last() else {
                return Ok(());
            };
            let reducer = Reducer::<R> {
                params: reader.one(params.reduction)?,
                input,
                outer,
                runs: params.runs as usize,
                inner,
            };
            for_each_run(reader.get(params.kept)?, rows, |run| {
                let output = &mut output[run.positions.clone()];
                backend.vectorized_for::<R::Element>(
                    #[inline(always)]
                    |math| {
                        let mut done = 0;
                        if run.strides[0] == 1 {
                            if math.is_native {
                                done = reducer.fill::<HOSTED_LANES>(&run, done, output);
                            }
                            done = reducer.fill::<LANES>(&run, done, output);
                        }
                        reducer.fill::<1>(&run, done, output);
                    },
                );
            });
            Ok(())
        })
    }
}

/// The elements that go into a result are runs along the `inner` axis.
struct Reducer<'a, R: Reduction> {
    params: &'a R::Params,
    input: &'a [R::Element],
    outer: &'a [Axis],
    runs: usize,
    inner: Axis,
}

impl<R: Reduction> Reducer<'_, R> {
    /// Computes the results of `run` from `first` on, `N` at a time, and returns the first that is left over.
    #[inline(always)]
    fn fill<const N: usize>(&self, run: &Run, mut first: usize, output: &mut [R::Element]) -> usize {
        let (params, len, stride) = (self.params, self.inner.len as usize, self.inner.strides[0] as usize);
        for output in output[first..].as_chunks_mut::<N>().0 {
            let mut totals = [R::start(params); N];
            for index in 0..if len == 0 { 0 } else { self.runs } {
                let offset = if index == 0 { 0 } else { offset_of(self.outer, index) };
                let values = &self.input[(run.offset(0, first) + offset).cast_unsigned()..];
                if N == 1 && stride == 1 {
                    totals[0] = R::add_all(params, totals[0], &values[..len]);
                    continue;
                }
                for step in 0..len {
                    for (total, &value) in totals.iter_mut().zip(&values[step * stride..][..N]) {
                        *total = R::add(params, *total, value);
                    }
                }
            }
            output.iter_mut().zip(totals).for_each(|(output, total)| *output = R::finish(params, total));
            first += N;
        }
        first
    }
}
