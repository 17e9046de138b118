//! SVDF. Each filter remembers its last few products with the input, and weighs those over time. An output is
//! the sum of `rank` filters, and a row is one output.

use zerocopy::IntoBytes;

use super::float::{FloatActivation, Weight};
use super::{dot_rows, state};
use crate::ops::activation::saturate;
use crate::ops::prelude::*;
use crate::piece::elements;

const FEATURE_WEIGHTS: usize = 1;
const TIME_WEIGHTS: usize = 2;
const BIAS: usize = 3;
const STATE: usize = 4;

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
    fn feature(params: &Self::Params, input: &[Self::Value], weights: &[Self::FeatureWeight]) -> Self::State;
    fn weigh(
        params: &Self::Params,
        sum: Self::Sum,
        memory: &[Self::State],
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
    let rows = Rows::new(batch * units, (features + memory + 12).saturating_mul(rank));
    let (input, output) = (plan.value(&input)?, plan.output(&node.output(0)?)?);
    plan.emit::<Svdf<N>>(params, StepSpec { input, output, scratch: N::scratch_bytes(features), rows })
}

pub struct Svdf<N>(PhantomData<N>);

impl<N: Numbers> Routine for Svdf<N> {
    type Params = SvdfParams;

    fn run(params: &SvdfParams, piece: &mut Piece) -> Result<()> {
        let (rows, [features, memory, rank, units]) =
            (piece.rows.clone(), params.sizes.map(|size| size as usize));
        piece.open_with([params.state], |Operands { input, output, scratch, reader, .. }, [state]| {
            let (feature_weights, time_weights) =
                (reader.get(params.feature_weights)?, reader.get(params.time_weights)?);
            let (bias, numbers) = (reader.get::<N::Sum>(params.bias)?, reader.one(params.numbers)?);
            let state = elements::<N::State>(state)?;
            for sample in rows.start / units..rows.end.div_ceil(units) {
                let input =
                    N::operand(numbers, &input[sample * features..][..features], scratch.as_mut_bytes());
                for row in rows.start.max(sample * units)..rows.end.min((sample + 1) * units) {
                    let unit = row - sample * units;
                    let mut sum = bias.get(unit).copied().unwrap_or_default();
                    let memories = state[row * rank * memory..].chunks_exact_mut(memory);
                    for (filter, remembered) in scaled(unit..unit + 1, rank).zip(memories) {
                        remembered.copy_within(1.., 0);
                        remembered[memory - 1] =
                            N::feature(numbers, input, &feature_weights[filter * features..][..features]);
                        sum = N::weigh(numbers, sum, remembered, &time_weights[filter * memory..][..memory]);
                    }
                    output[row - rows.start] = N::finish(numbers, sum);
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

    fn feature(params: &FloatParams, input: &[f32], weights: &[W]) -> f32 {
        let mut sum = [0.0];
        W::dot_rows(crate::Backend::BUILT, input, weights, params.scales[0], &mut sum);
        sum[0]
    }

    fn weigh(params: &FloatParams, sum: f32, memory: &[f32], weights: &[W]) -> f32 {
        let mut sum = [sum];
        W::dot_rows(crate::Backend::BUILT, memory, weights, params.scales[1], &mut sum);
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

    fn feature(params: &IntegerParams, input: &[i8], weights: &[i8]) -> S {
        let mut sum = [0];
        dot_rows(input, params.input_zero_point, weights, &mut sum);
        // The reference saturates before it adds the zero point, so this can wrap.
        S::from_i32(saturate::<S>(params.to_state.apply(sum[0])).to_i32() + params.state_zero_point)
    }

    fn weigh(params: &IntegerParams, sum: i32, memory: &[S], weights: &[S]) -> i32 {
        memory.iter().zip(weights).fold(sum, |sum, (value, weight)| {
            sum.wrapping_add((value.to_i32() - params.state_zero_point).wrapping_mul(weight.to_i32()))
        })
    }

    fn finish(params: &IntegerParams, sum: i32) -> i8 {
        saturate(params.to_output.apply(sum).wrapping_add(params.output_zero_point))
    }
}
