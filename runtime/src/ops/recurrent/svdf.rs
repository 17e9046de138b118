//! SVDF. Each filter remembers its last few products with the input, and weighs those over time. An output is
//! the sum of `rank` filters, and a row is one output.

use super::float::{FloatActivation, Weight};
use super::state;
use crate::backend::Backend;
use crate::ops::activation::saturate;
use crate::ops::prelude::*;
use crate::piece::elements;

const FEATURE_WEIGHTS: usize = 1;
const TIME_WEIGHTS: usize = 2;
const BIAS: usize = 3;
const STATE: usize = 4;
/// The filters whose products with the input are computed together.
const AT_ONCE: usize = 16;

pub fn shape(options: &SvdfOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (input, [filters, features]) = (inputs.input(0)?, inputs.input(FEATURE_WEIGHTS)?.shape.dims()?);
    let ([batch, depth], [time_filters, memory]) =
        (input.shape.dims()?, inputs.input(TIME_WEIGHTS)?.shape.dims()?);
    let rank = options.rank as usize;
    require(options.rank > 0 && filters.is_multiple_of(rank), "the rank does not divide the filters")?;
    require(filters * features > 0 && memory > 0, "the weights are empty")?;
    require(
        features == depth && time_filters == filters,
        "the weights do not match the input or each other",
    )?;
    outputs(input.dtype, Shape::new([batch, filters / rank])?)
}

/// The arithmetic of one filter.
pub trait Numbers: 'static {
    /// The type of the input and the output.
    type Value: Element;
    type FeatureWeight: Element;
    type TimeWeight: Element;
    type State: Element;
    /// The bias has this type too.
    type Sum: Element;
    type Params: Plain;

    /// The operands' types and shapes are already checked.
    fn prepare(options: &SvdfOptions, node: &Node) -> Result<Self::Params>;
    fn scratch_bytes(_features: usize) -> usize {
        0
    }
    /// One sample as `feature` takes it.
    fn operand<'a>(_: &Self::Params, input: &'a [Self::Value], _scratch: &'a mut [u8]) -> &'a [Self::Value] {
        input
    }
    /// Sets each of `newest`, of which there are at most [`AT_ONCE`], from the input and its row of `weights`.
    fn features(
        params: &Self::Params,
        backend: Backend,
        input: &[Self::Value],
        weights: &[Self::FeatureWeight],
        newest: &mut [Self::State],
    );
    /// Moves `memory` on to end with the `newest` value, and adds its product with `weights` to `sum`.
    fn weigh(
        params: &Self::Params,
        sum: Self::Sum,
        memory: (&mut [Self::State], Self::State),
        weights: &[Self::TimeWeight],
    ) -> Self::Sum;
    fn finish(params: &Self::Params, sum: Self::Sum) -> Self::Value;
}

plan_data! {
    pub struct SvdfParams {
        feature_weights: Span,
        time_weights: Span,
        /// Empty if there is none.
        bias: Span,
        state: Span,
        /// The [`Numbers::Params`].
        numbers: Span,
        /// The features, the memory of a filter, the rank, and the outputs of a sample.
        sizes: [u32; 4],
    }

    pub struct FloatParams {
        /// Of the feature weights and of the time weights.
        scales: [f32; 2],
        activation: FloatActivation,
        is_asymmetric: u32,
    }

    pub struct IntegerParams {
        to_state: Multiplier,
        to_output: Multiplier,
        input_zero_point: i32,
        state_zero_point: i32,
        output_zero_point: i32,
    }
}

pub fn lower<N: Numbers>(options: &SvdfOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, time_weights, bias) = (node.input(0)?, node.input(TIME_WEIGHTS)?, node.optional(BIAS)?);
    let ([batch, features], [filters, memory]) = (input.shape.dims()?, time_weights.shape.dims()?);
    let rank = options.rank as usize;
    let units = filters / rank;
    let fits = |bias: TensorInfo| bias.dtype == N::Sum::TYPE && bias.elements() == units;
    require(bias.is_none_or(fits), "the bias has the wrong type or size")?;
    let state = state(node, STATE, N::State::TYPE, batch.saturating_mul(time_weights.elements()))?;
    let params = SvdfParams {
        feature_weights: plan.read(&node.input(FEATURE_WEIGHTS)?)?,
        time_weights: plan.read(&time_weights)?,
        bias: bias.map(|bias| plan.read(&bias)).transpose()?.unwrap_or_default(),
        state: plan.read(&state)?,
        numbers: plan.list(&[N::prepare(options, node)?])?,
        sizes: [features, memory, rank, units].map(|size| size as u32),
    };
    let rows =
        Rows { count: batch * units, multiple: 4, cost: (features + memory + 12).saturating_mul(rank) };
    let (input, output) = (plan.value(&input)?, plan.output(&node.output(0)?)?);
    plan.emit::<Svdf<N>>(params, StepSpec { input, output, scratch: N::scratch_bytes(features), rows })
}

pub struct Svdf<N>(PhantomData<N>);

impl<N: Numbers> Routine for Svdf<N> {
    type Params = SvdfParams;

    fn run(params: &SvdfParams, piece: &mut Piece) -> Result<()> {
        let (rows, [features, memory, rank, units]) =
            (piece.rows.clone(), params.sizes.map(|size| size as usize));
        let backend = piece.backend;
        piece.open_with([params.state], |Operands { input, output, scratch, reader, .. }, [state]| {
            let (feature_weights, time_weights) =
                (reader.get(params.feature_weights)?, reader.get(params.time_weights)?);
            let (bias, numbers) = (reader.get::<N::Sum>(params.bias)?, reader.one(params.numbers)?);
            let (state, mut results) = (elements::<N::State>(state)?, output.iter_mut());
            for sample in rows.start / units..rows.end.div_ceil(units) {
                let input =
                    N::operand(numbers, &input[sample * features..][..features], plain::bytes_mut(scratch));
                let own =
                    rows.start.max(sample * units) - sample * units..units.min(rows.end - sample * units);
                let (filters, mut unit, mut left) = (scaled(own.clone(), rank), own.start, rank);
                let start = |unit: usize| bias.get(unit).copied().unwrap_or_default();
                let mut memories =
                    state[(sample * units * rank + filters.start) * memory..].chunks_exact_mut(memory);
                let (mut sum, mut weights) =
                    (start(unit), time_weights[filters.start * memory..].chunks_exact(memory));
                for first in filters.clone().step_by(AT_ONCE) {
                    let newest = &mut [N::State::default(); AT_ONCE][..AT_ONCE.min(filters.end - first)];
                    let rows = &feature_weights[scaled(first..first + newest.len(), features)];
                    N::features(numbers, backend, input, rows, newest);
                    for ((&newest, remembered), weights) in newest.iter().zip(&mut memories).zip(&mut weights)
                    {
                        (sum, left) = (N::weigh(numbers, sum, (remembered, newest), weights), left - 1);
                        if left == 0 {
                            results.next().into_iter().for_each(|result| *result = N::finish(numbers, sum));
                            (sum, unit, left) = (start(unit + 1), unit + 1, rank);
                        }
                    }
                }
            }
            Ok(())
        })
    }
}

/// float32, with weights of `W`.
pub struct Float<W>(PhantomData<W>);

impl<W: Weight> Numbers for Float<W> {
    type Value = f32;
    type FeatureWeight = W;
    type TimeWeight = W;
    type State = f32;
    type Sum = f32;
    type Params = FloatParams;

    fn prepare(options: &SvdfOptions, node: &Node) -> Result<FloatParams> {
        Ok(FloatParams {
            scales: [W::scale(&node.input(FEATURE_WEIGHTS)?)?, W::scale(&node.input(TIME_WEIGHTS)?)?],
            activation: FloatActivation::new(options.activation)?,
            is_asymmetric: options.asymmetric_inputs.into(),
        })
    }

    fn scratch_bytes(features: usize) -> usize {
        W::scratch_bytes(features)
    }

    fn operand<'a>(params: &FloatParams, input: &'a [f32], scratch: &'a mut [u8]) -> &'a [f32] {
        W::operand(input, params.is_asymmetric != 0, scratch)
    }

    fn features(params: &FloatParams, backend: Backend, input: &[f32], weights: &[W], newest: &mut [f32]) {
        newest.fill(0.0);
        W::dot_rows(backend, input, weights, params.scales[0], newest);
    }

    fn weigh(params: &FloatParams, sum: f32, (memory, newest): (&mut [f32], f32), weights: &[W]) -> f32 {
        memory.copy_within(1.., 0);
        memory[memory.len() - 1] = newest;
        let mut sum = [sum];
        W::dot_rows(Backend::BUILT, memory, weights, params.scales[1], &mut sum);
        sum[0]
    }

    fn finish(params: &FloatParams, sum: f32) -> f32 {
        params.activation.apply(sum)
    }
}

/// int8, with a state and time weights of `S`.
pub struct Integer<S>(PhantomData<S>);

impl<S: Element> Numbers for Integer<S> {
    type Value = i8;
    type FeatureWeight = i8;
    type TimeWeight = S;
    type State = S;
    type Sum = i32;
    type Params = IntegerParams;

    fn prepare(options: &SvdfOptions, node: &Node) -> Result<IntegerParams> {
        // Neither reference applies the RELU: the converter leaves it to the output's range.
        let is_implied = matches!(options.activation, Activation::None | Activation::Relu);
        refuse(!is_implied, "a quantized SVDF with an activation other than RELU")?;
        let (input, state, output) =
            (node.input(0)?.affine()?, node.input(STATE)?.affine()?, node.output(0)?.affine()?);
        let multiplier = |from: Affine, weights, to: Affine| {
            let weights = node.input(weights)?.symmetric_scale()?;
            Multiplier::new(f64::from(from.scale) * f64::from(weights) / f64::from(to.scale))
        };
        Ok(IntegerParams {
            to_state: multiplier(input, FEATURE_WEIGHTS, state)?,
            to_output: multiplier(state, TIME_WEIGHTS, output)?,
            input_zero_point: input.zero_point,
            state_zero_point: state.zero_point,
            output_zero_point: output.zero_point,
        })
    }

    fn features(params: &IntegerParams, backend: Backend, input: &[i8], weights: &[i8], newest: &mut [S]) {
        let sums = &mut [0; AT_ONCE][..newest.len()];
        backend.dot_rows(input, params.input_zero_point, weights, &[0; AT_ONCE][..sums.len()], sums);
        for (newest, &sum) in newest.iter_mut().zip(&*sums) {
            // The reference saturates before it adds the zero point, so this can wrap.
            *newest =
                S::from_i32(saturate::<S>(params.to_state.apply(sum)).to_i32() + params.state_zero_point);
        }
    }

    #[inline]
    fn weigh(params: &IntegerParams, mut sum: i32, (memory, mut value): (&mut [S], S), weights: &[S]) -> i32 {
        for (slot, weight) in memory.iter_mut().zip(weights).rev() {
            sum = sum.wrapping_add((value.to_i32() - params.state_zero_point).wrapping_mul(weight.to_i32()));
            value = core::mem::replace(slot, value);
        }
        sum
    }

    fn finish(params: &IntegerParams, sum: i32) -> i8 {
        saturate(params.to_output.apply(sum).wrapping_add(params.output_zero_point))
    }
}
