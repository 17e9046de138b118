//! ADD_N and CUMSUM, which add up many terms in the same way.

use crate::ops::activation::saturate;
use crate::ops::operand::Chain;
use crate::ops::prelude::*;
use crate::ops::reduce::Reduction;

plan_data! {
    /// How int8 terms add up.
    pub struct Int8 {
        input_zero_point: i32,
        multiplier: Multiplier,
        output_zero_point: i32,
    }
}

/// How far int8 terms are shifted left, to keep their precision.
const HEADROOM: u32 = 19;

impl Reduction for Int8 {
    type Element = i8;
    type Total = i32;
    type Params = Self;

    fn prepare(input: &TensorInfo, output: &TensorInfo, _: usize) -> Result<Self> {
        let (input, output) = (input.affine()?, output.affine()?);
        let multiplier =
            Multiplier::new(f64::from(input.scale) / f64::from(output.scale) / f64::from(1 << HEADROOM))?;
        Ok(Self { input_zero_point: input.zero_point, multiplier, output_zero_point: output.zero_point })
    }

    /// The reference starts from a stored 0 and not from a real one, which shifts the sum unless they agree.
    fn start(params: &Self) -> i32 {
        Self::add(params, 0, 0)
    }

    fn add(params: &Self, total: i32, term: i8) -> i32 {
        total.wrapping_add((i32::from(term) - params.input_zero_point) << HEADROOM)
    }

    fn finish(params: &Self, total: i32) -> i8 {
        saturate(params.multiplier.apply(total).saturating_add(params.output_zero_point))
    }
}

pub fn shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let first = inputs.alike()?;
    outputs(first.dtype, first.shape)
}

plan_data! {
    pub struct AddAllParams {
        summation: Span,
        /// The inputs after the first.
        others: Chain,
    }
}

pub fn lower<S: Reduction>(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (first, output) = (node.input(0)?, node.output(0)?);
    let mut others = Chain::default();
    for index in (1..node.count()).rev() {
        let input = node.input(index)?;
        refuse(first.is_quantized() && input.affine() != first.affine(), "adding inputs of several scales")?;
        others.prepend(plan.read(&input)?, Span::default(), plan)?;
    }
    let params =
        AddAllParams { summation: plan.list(&[S::prepare(&first, &output, node.count())?])?, others };
    let rows = Rows { count: output.elements(), multiple: LANES, cost: node.count().saturating_mul(10) };
    let spec = StepSpec::new(plan.value(&first)?, plan.output(&output)?, rows);
    plan.emit::<AddAll<S>>(params, spec)
}

/// Sums that are computed together.
const LANES: usize = 32;

pub struct AddAll<S>(PhantomData<S>);

impl<S: Reduction> Routine for AddAll<S> {
    type Params = AddAllParams;

    fn reads(_: &AddAllParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, size_of::<S::Element>()))
    }

    fn run(params: &AddAllParams, piece: &mut Piece) -> Result<()> {
        piece.open::<S::Element, S::Element>(|Operands { input, input_start, output, reader, .. }| {
            let summation = reader.one(params.summation)?;
            for (start, output) in (0..).step_by(LANES).zip(output.chunks_mut(LANES)) {
                let mut totals = [S::start(summation); LANES];
                let mut add = |terms: &[S::Element]| {
                    totals
                        .iter_mut()
                        .zip(terms)
                        .for_each(|(total, &term)| *total = S::add(summation, *total, term));
                };
                add(&input[start..]);
                params.others.for_each(reader, |data, _| {
                    add(&reader.get(data)?[input_start + start..]);
                    Ok(())
                })?;
                output
                    .iter_mut()
                    .zip(totals)
                    .for_each(|(output, total)| *output = S::finish(summation, total));
            }
            Ok(())
        })
    }
}

plan_data! {
    /// A row is everything from the summed axis inwards.
    pub struct RunningParams {
        summation: Span,
        len: u32,
        inner: u32,
        is_exclusive: u16,
        is_reversed: u16,
    }
}

pub fn lower_running<S: Reduction>(
    options: &CumsumOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let (input, output) = (node.input(0)?, node.output(0)?);
    let axis = input.shape.axis(node.input(1)?.integer()?)?;
    let (len, inner) = (input.shape[axis], input.shape.stride(axis));
    let params = RunningParams {
        summation: plan.list(&[S::prepare(&input, &output, len)?])?,
        len: len as u32,
        inner: inner as u32,
        is_exclusive: options.exclusive.into(),
        is_reversed: options.reverse.into(),
    };
    let rows =
        Rows::new(input.elements().checked_div(len * inner).unwrap_or(0), (len * inner).saturating_mul(20));
    let spec = StepSpec::new(plan.value(&input)?, plan.output(&output)?, rows);
    plan.emit::<Running<S>>(params, spec)
}

pub struct Running<S>(PhantomData<S>);

impl<S: Reduction> Routine for Running<S> {
    type Params = RunningParams;

    fn reads(params: &RunningParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, (params.len * params.inner) as usize * size_of::<S::Element>()))
    }

    fn run(params: &RunningParams, piece: &mut Piece) -> Result<()> {
        let (len, inner) = (params.len as usize, params.inner as usize);
        piece.open::<S::Element, S::Element>(|Operands { input, output, reader, .. }| {
            let summation = reader.one(params.summation)?;
            for first in (0..input.len()).step_by(len * inner).flat_map(|row| row..row + inner) {
                let mut total = S::start(summation);
                for step in 0..len {
                    let at = first + inner * if params.is_reversed == 0 { step } else { len - 1 - step };
                    let before = total;
                    total = S::add(summation, total, input[at]);
                    output[at] = S::finish(summation, if params.is_exclusive == 0 { total } else { before });
                }
            }
            Ok(())
        })
    }
}
