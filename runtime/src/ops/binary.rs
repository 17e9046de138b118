//! Functions of two elements, with broadcasting.

use super::prelude::*;
use super::strided::Strided;
use super::walk::{Axis, Walk, for_each_run};
use crate::backend::Backend;
#[cfg(hosted)]
use crate::backend::host::Pairwise;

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
    fn apply_all(
        params: &Self::Params,
        backend: Backend,
        inputs: [&[Self::In]; 2],
        output: &mut [Self::Out],
    ) {
        backend.vectorized_for::<Self::In>(
            #[inline(always)]
            |_| apply_each::<Self>(params, inputs, output),
        );
    }

    /// The function in the form that a host's vectors compute, if it has one.
    #[cfg(hosted)]
    fn pairwise(_params: &Self::Params) -> Option<Pairwise> {
        None
    }
}

/// Applies `F` to slices of one length, an element at a time.
#[inline(always)]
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
    lower_on::<F>(options, None, node, plan)
}

/// Like [`lower`], but there may be `values` in place of the node's inputs.
pub fn lower_on<F: Function>(
    options: &F::Options,
    values: Option<[Value; 2]>,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let store: Store = &|inputs, output, plan| plan.list(&[F::prepare(options, inputs, output)?]);
    let (params, spec) = arrange(store, F::COST, values, node, plan)?;
    plan.emit::<Binary<F>>(params, spec)
}

/// Stores a function's parameters, given its inputs and its output.
type Store<'a> = &'a dyn Fn([&TensorInfo; 2], &TensorInfo, &mut PlanBuilder) -> Result<Span>;

#[inline(never)]
fn arrange(
    store: Store,
    cost: usize,
    values: Option<[Value; 2]>,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<(BinaryParams, StepSpec)> {
    let operands = [node.input(0)?, node.input(1)?];
    let values = match values {
        Some(values) => values,
        None => [plan.value(&operands[0])?, plan.value(&operands[1])?],
    };
    let function = store(operands.each_ref(), &node.output(0)?, plan)?;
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
        run(params, piece, size_of::<F::In>(), |function, backend, inputs, output| {
            let function = bytemuck::try_from_bytes::<F::Params>(function).ok()?;
            #[cfg(hosted)]
            if let Some((pairwise, vectors)) = F::pairwise(function).zip(backend.vectors()) {
                pairwise.apply(vectors, inputs, output);
                return Some(());
            }
            let [left, right] = inputs.map(|bytes| bytemuck::try_cast_slice::<_, F::In>(bytes).ok());
            let output = bytemuck::try_cast_slice_mut::<_, F::Out>(output).ok()?;
            F::apply_all(function, backend, [left?, right?], output);
            Some(())
        })
    }
}

/// [`Function::apply_all`] on bytes. It fails if they are not aligned.
type Apply = fn(&[u8], Backend, [&[u8]; 2], &mut [u8]) -> Option<()>;

/// An operand that repeats is spelled out this many words at a time, so that a function needs just one loop.
const BLOCK_WORDS: usize = if cfg!(hosted) {
    512
} else if Backend::HAS_VECTORS {
    128
} else {
    16
};
/// From this many bytes on, runs along which both operands advance are used where they lie.
const LEAST_RUN_BYTES: usize = if Backend::HAS_VECTORS { 4 * BLOCK_WORDS } else { 32 };

/// All of [`Binary`] that does not depend on the function, given the `size` of an input element.
#[inline(never)]
fn run(params: &BinaryParams, piece: &mut Piece, size: usize, apply: Apply) -> Result<()> {
    let (rows, backend) = (piece.rows.clone(), piece.backend);
    piece.open::<u8, u8>(|Operands { input, input_start, output, reader, .. }| {
        let (function, axes) = (reader.get(params.function)?, reader.get::<Axis>(params.axes)?);
        let (input, other) = ((input, input_start), (reader.get(params.other)?, 0));
        let operands = if params.streamed == 0 { [input, other] } else { [other, input] };
        let part = |side: usize, first: usize, len: usize| {
            &operands[side].0[first * size - operands[side].1..][..len * size]
        };
        let (output_size, mut result) = (output.len() / rows.len(), Some(()));
        let mut apply = |inputs: [&[u8]; 2], positions| {
            result =
                result.and(apply(function, backend, inputs, &mut output[scaled(positions, output_size)]));
        };
        match axes {
            [Axis { strides: [1, 1], .. }] => {
                apply([0, 1].map(|side| part(side, rows.start, rows.len())), 0..rows.len())
            }
            [.., Axis { strides: [1, 1], len }] if *len as usize * size >= LEAST_RUN_BYTES => {
                for_each_run(axes, rows, |run| {
                    let inputs =
                        [0, 1].map(|side| part(side, run.starts[side].cast_unsigned(), run.positions.len()));
                    apply(inputs, run.positions);
                })
            }
            _ => {
                let (mut blocks, room) = ([[0u64; BLOCK_WORDS]; 2], BLOCK_WORDS * size_of::<u64>() / size);
                let periods = [0, 1].map(|side| period(axes, side).filter(|&period| period <= room));
                let block_len = room - room % periods[0].max(periods[1]).unwrap_or(1);
                for first in rows.clone().step_by(block_len) {
                    let (len, [left, right]) = (block_len.min(rows.end - first), &mut blocks);
                    let inputs = [(0, left), (1, right)].map(|(side, block)| {
                        if params.is_full != 0 && side == usize::from(params.streamed) {
                            return part(side, first, len);
                        }
                        let (bytes, block) = (operands[side].0, &mut plain::bytes_mut(block)[..len * size]);
                        if first == rows.start || periods[side].is_none() {
                            Strided { bytes, size, axes, side, start: 0 }.copy(
                                backend,
                                first..first + len,
                                block,
                            );
                        }
                        &*block
                    });
                    apply(inputs, first - rows.start..first - rows.start + len);
                }
            }
        }
        result.ok_or(Cause::Invalid("an operand does not hold whole, aligned elements"))
    })
}

/// After how many positions an operand repeats, if it moves along the innermost axis at most, as a bias does.
fn period(axes: &[Axis], side: usize) -> Option<usize> {
    let (inner, outer) = axes.split_last()?;
    let len = if inner.strides[side] == 0 { 1 } else { inner.len as usize };
    outer.iter().all(|axis| axis.strides[side] == 0).then_some(len)
}
