//! Functions of each vector along the last axis, and their float32 forms. SOFTMAX has its own module.

use crate::arena::Reader;
use crate::ops::number::{Number, greater};
use crate::ops::prelude::*;
use crate::ops::real::{self, Math};
use crate::ops::softmax::rows_of_last_axis;
use crate::ops::unary::{self, map};

/// What [`Vectors`] applies.
pub trait Function: 'static {
    type Options;
    type Params: Plain;
    type Element: Plain;

    fn prepare(options: &Self::Options, node: &Node, plan: &mut PlanBuilder) -> Result<Self::Params>;
    fn apply(
        params: &Self::Params,
        reader: Reader,
        input: &[Self::Element],
        output: &mut [Self::Element],
    ) -> Result<()>;
}

plan_data! {
    pub struct VectorsParams {
        function: Span,
        depth: u32,
    }
}

pub fn lower<F: Function>(options: &F::Options, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let function = F::prepare(options, node, plan)?;
    let (spec, depth) = rows_of_last_axis(node, 100, plan)?;
    let params = VectorsParams { function: plan.list(&[function])?, depth };
    plan.emit::<Vectors<F>>(params, spec)
}

pub struct Vectors<F>(PhantomData<F>);

impl<F: Function> Routine for Vectors<F> {
    type Params = VectorsParams;

    fn reads(params: &VectorsParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, params.depth as usize * size_of::<F::Element>()))
    }

    fn run(params: &VectorsParams, piece: &mut Piece) -> Result<()> {
        let depth = params.depth as usize;
        piece.open(|Operands { input, output, reader, .. }| {
            let function = reader.one(params.function)?;
            let mut vectors = input.chunks_exact(depth).zip(output.chunks_exact_mut(depth));
            vectors.try_for_each(|(input, output)| F::apply(function, reader, input, output))
        })
    }
}

fn sum_of_squares(values: &[f32]) -> f32 {
    values.iter().map(|value| value * value).sum()
}

pub struct LogSoftmax;

impl Function for LogSoftmax {
    type Options = ();
    type Params = u32;
    type Element = f32;

    fn prepare(_: &(), _: &Node, _: &mut PlanBuilder) -> Result<u32> {
        Ok(0)
    }

    fn apply(_: &u32, reader: Reader, input: &[f32], output: &mut [f32]) -> Result<()> {
        let max = f32::fold(input, f32::MIN, greater);
        map(input, output, |x| x - max)?;
        real::apply_in_place(reader.backend(), output, Math::exp);
        let log_sum = Math::BASELINE.log(f32::fold(output, 0.0, |sum, exp| sum + exp));
        map(input, output, |x| x - max - log_sum)
    }
}

pub fn l2_shape(options: &L2NormalizationOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    refuse(options.activation != Activation::None, "an activation fused into a normalization")?;
    unary::shape(options, inputs, outputs)
}

pub struct L2;

impl Function for L2 {
    type Options = L2NormalizationOptions;
    /// The least norm.
    type Params = f32;
    type Element = f32;

    fn prepare(_: &Self::Options, _: &Node, _: &mut PlanBuilder) -> Result<f32> {
        Ok(1e-6)
    }

    fn apply(&least: &f32, _: Reader, input: &[f32], output: &mut [f32]) -> Result<()> {
        let norm = libm::sqrtf(sum_of_squares(input)).max(least);
        map(input, output, |x| x / norm)
    }
}

plan_data! {
    pub struct LocalResponse {
        radius: u32,
        bias: f32,
        alpha: f32,
        beta: f32,
    }
}

impl Function for LocalResponse {
    type Options = LocalResponseNormalizationOptions;
    type Params = Self;
    type Element = f32;

    fn prepare(options: &Self::Options, _: &Node, _: &mut PlanBuilder) -> Result<Self> {
        let LocalResponseNormalizationOptions { radius, bias, alpha, beta } = *options;
        require(radius >= 0, "the radius is negative")?;
        Ok(Self { radius: radius.cast_unsigned(), bias, alpha, beta })
    }

    fn apply(params: &Self, _: Reader, input: &[f32], output: &mut [f32]) -> Result<()> {
        let radius = params.radius as usize;
        for (at, output) in output.iter_mut().enumerate() {
            let energy = sum_of_squares(&input[at.saturating_sub(radius)..input.len().min(at + radius + 1)]);
            *output = input[at] * libm::powf(params.bias + params.alpha * energy, -params.beta);
        }
        Ok(())
    }
}
