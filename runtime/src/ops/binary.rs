//! Functions of two elements, with broadcasting.

use super::prelude::*;
use super::walk::{Axis, Walk, for_each_run};
use crate::backend::Backend;
#[cfg(hosted)]
use crate::backend::host::{Operand, Pairwise};

pub fn shape<O>(_: &O, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (left, right) = (inputs.input(0)?, inputs.input(1)?);
    require(left.dtype == right.dtype, "the inputs differ in type")?;
    outputs(left.dtype, left.shape.broadcast(&right.shape)?)
}

/// What [`Binary`] applies.
pub trait Function: 'static {
    type Options;
    type Params: Plain;
    type In: Plain;
    type Out: Plain;
    /// About how many cycles one element takes on a small core.
    const COST: usize = 30;

    fn prepare(
        options: &Self::Options,
        inputs: [&TensorInfo; 2],
        output: &TensorInfo,
    ) -> Result<Self::Params>;
    fn apply(params: &Self::Params, left: Self::In, right: Self::In) -> Self::Out;

    /// Applies the function to slices of one length. A back end may have a faster way.
    #[inline]
    fn apply_all(params: &Self::Params, _: Backend, inputs: [&[Self::In]; 2], output: &mut [Self::Out]) {
        apply_each::<Self>(params, inputs, output);
    }

    /// The same function for a host's vectors, if it is one of int8 values that they have.
    #[cfg(hosted)]
    fn pairwise(_: &Self::Params) -> Option<Pairwise> {
        None
    }
}

/// Applies `F` to slices of one length, an element at a time.
#[inline]
pub fn apply_each<F: Function + ?Sized>(
    params: &F::Params,
    [left, right]: [&[F::In]; 2],
    output: &mut [F::Out],
) {
    for (output, (&left, &right)) in output.iter_mut().zip(left.iter().zip(right)) {
        *output = F::apply(params, left, right);
    }
}

plan_data! {
    pub struct BinaryParams {
        /// The function's parameters.
        function: Span,
        axes: Span,
        /// The operand that is not the step's input.
        other: Span,
        /// Which operand the step's input is.
        streamed: u16,
        /// Not zero if the step's input has an element for each of the output's.
        is_full: u16,
    }
}

pub fn lower<F: Function>(options: &F::Options, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    lower_on::<F>(options, [plan.value(&node.input(0)?)?, plan.value(&node.input(1)?)?], node, plan)
}

/// Like [`lower`], with `values` in place of the node's inputs.
pub fn lower_on<F: Function>(
    options: &F::Options,
    values: [Value; 2],
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let function = F::prepare(options, [&node.input(0)?, &node.input(1)?], &node.output(0)?)?;
    let (params, spec) = arrange(plan.list(&[function])?, F::COST, values, node, plan)?;
    plan.emit::<Binary<F>>(params, spec)
}

fn arrange(
    function: Span,
    cost: usize,
    values: [Value; 2],
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<(BinaryParams, StepSpec)> {
    let operands = [node.input(0)?, node.input(1)?];
    let shape = operands[0].shape.broadcast(&operands[1].shape)?;
    let walk = Walk::broadcast(&shape, [&operands[0].shape, &operands[1].shape])?;
    // The output can overwrite the step's input, so that should be the operand that dies here.
    let is_full = |operand: &TensorInfo| operand.elements() == shape.elements();
    let streamed =
        usize::from(is_full(&operands[1]) && !(is_full(&operands[0]) && plan.is_last_use(&operands[0])));
    let params = BinaryParams {
        function,
        axes: plan.list(walk.axes())?,
        other: plan.span(values[1 - streamed]),
        streamed: streamed as u16,
        is_full: is_full(&operands[streamed]).into(),
    };
    let rows = Rows { count: shape.elements(), multiple: 16, cost };
    Ok((params, StepSpec::new(values[streamed], plan.output(&node.output(0)?)?, rows)))
}

/// Applies `F` to each pair of elements.
pub struct Binary<F>(PhantomData<F>);

impl<F: Function> Routine for Binary<F> {
    type Params = BinaryParams;

    fn reads(params: &BinaryParams, rows: Range<usize>) -> Option<Range<usize>> {
        (params.is_full != 0).then(|| scaled(rows, size_of::<F::In>()))
    }

    fn run(params: &BinaryParams, piece: &mut Piece) -> Result<()> {
        let (rows, backend) = (piece.rows.clone(), piece.backend);
        piece.open::<F::In, F::Out>(|Operands { input, input_start, output, reader, .. }| {
            let function = reader.one(params.function)?;
            let (input, other) = ((input, input_start), (reader.get(params.other)?, 0));
            let operands = if params.streamed == 0 { [input, other] } else { [other, input] };
            #[cfg(hosted)]
            let pairwise = F::pairwise(function).zip(backend.vectors());
            for_each_run(reader.get::<Axis>(params.axes)?, rows, |run| {
                let output = &mut output[run.positions];
                let from =
                    |side: usize| &operands[side].0[run.starts[side].cast_unsigned() - operands[side].1..];
                let (left, right) = (from(0), from(1));
                #[cfg(hosted)]
                if let Some((pairwise, words)) = &pairwise {
                    let operands = [operand(left, run.strides[0]), operand(right, run.strides[1])];
                    return pairwise.apply(
                        *words,
                        operands,
                        zerocopy::transmute_mut!(zerocopy::IntoBytes::as_mut_bytes(output)),
                    );
                }
                // One operand always advances, and the other either advances or repeats.
                match run.strides {
                    [0, _] => map(right, output, |right| F::apply(function, left[0], right)),
                    [_, 0] => map(left, output, |left| F::apply(function, left, right[0])),
                    _ => F::apply_all(
                        function,
                        backend,
                        [&left[..output.len()], &right[..output.len()]],
                        output,
                    ),
                }
            });
            Ok(())
        })
    }
}

#[cfg(hosted)]
fn operand<T: Plain>(values: &[T], stride: isize) -> Operand<'_> {
    let values: &[i8] = zerocopy::transmute_ref!(zerocopy::IntoBytes::as_bytes(values));
    if stride == 0 { Operand::Repeated(values[0]) } else { Operand::Each(values) }
}

#[inline(always)]
fn map<In: Copy, Out>(input: &[In], output: &mut [Out], function: impl Fn(In) -> Out) {
    output.iter_mut().zip(input).for_each(|(output, &input)| *output = function(input));
}
