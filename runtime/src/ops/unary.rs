//! Functions of one element.

use super::prelude::*;
use super::real::Math;

pub fn shape<O>(_: &O, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let input = inputs.input(0)?;
    outputs(input.dtype, input.shape)
}

pub fn float_shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(TensorType::Float32, inputs.input(0)?.shape)
}

/// What [`Map`] applies.
pub trait Function: 'static {
    type Options;
    type Params: Plain;
    type In: Plain;
    type Out: Plain;
    /// About how many cycles one element takes on a small core.
    const COST: usize = 50;

    fn prepare(options: &Self::Options, input: &TensorInfo, output: &TensorInfo) -> Result<Self::Params>;
    fn apply(params: &Self::Params, value: Self::In) -> Self::Out;

    /// The same, for a function that gains from the instructions at hand.
    #[inline(always)]
    fn apply_with(_: Math, params: &Self::Params, value: Self::In) -> Self::Out {
        Self::apply(params, value)
    }

    /// Whether only [`Function::apply`] is right for `value`.
    #[inline(always)]
    fn needs_care(_value: Self::In) -> bool {
        false
    }
}

/// Declares functions that have no options.
macro_rules! functions {
    ($($name:ident: $input:ty => $output:ty = $function:expr;)*) => {$(
        pub struct $name;

        impl $crate::ops::unary::Function for $name {
            type Options = ();
            type Params = ();
            type In = $input;
            type Out = $output;

            fn prepare(_: &(), _: &TensorInfo, _: &TensorInfo) -> Result<()> {
                Ok(())
            }

            #[inline(always)]
            fn apply(_: &(), value: $input) -> $output {
                Self::apply_with($crate::ops::real::Math::BASELINE, &(), value)
            }

            #[inline(always)]
            fn apply_with(math: $crate::ops::real::Math, _: &(), value: $input) -> $output {
                const FUNCTION: fn($crate::ops::real::Math, $input) -> $output = $function;
                FUNCTION(math, value)
            }
        }
    )*};
}

/// Declares such functions from float32 to float32.
macro_rules! float_functions {
    ($($name:ident: $function:expr;)*) => {
        $crate::ops::unary::functions! { $($name: f32 => f32 = $function;)* }
    };
}
pub(super) use {float_functions, functions};

/// A step with one row for each element.
#[inline(never)]
pub fn spec(node: &Node, cost: usize, plan: &mut PlanBuilder) -> Result<StepSpec> {
    spec_between([&node.input(0)?, &node.output(0)?], cost, plan)
}

/// The same from any input to any output.
pub fn spec_between(
    [input, output]: [&TensorInfo; 2],
    cost: usize,
    plan: &mut PlanBuilder,
) -> Result<StepSpec> {
    let rows = Rows { count: input.elements(), multiple: 16, cost };
    Ok(StepSpec::new(plan.value(input)?, plan.output(output)?, rows))
}

pub fn lower<F: Function>(options: &F::Options, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let params = F::prepare(options, &node.input(0)?, &node.output(0)?)?;
    let spec = spec(node, F::COST, plan)?;
    plan.emit::<Map<F>>(params, spec)
}

/// Applies `F` to each element.
pub struct Map<F>(PhantomData<F>);

impl<F: Function> Routine for Map<F> {
    type Params = F::Params;

    fn reads(_: &F::Params, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, size_of::<F::In>()))
    }

    fn run(params: &F::Params, piece: &mut Piece) -> Result<()> {
        let backend = piece.backend;
        piece.open(|Operands { input, output, .. }| {
            backend.vectorized_for::<F::In>(
                #[inline(always)]
                |math| {
                    for (output, &input) in output.iter_mut().zip(input) {
                        *output = F::apply_with(math, params, input);
                    }
                    if input.iter().fold(false, |any, &value| any | F::needs_care(value)) {
                        let pairs = output.iter_mut().zip(input).filter(|pair| F::needs_care(*pair.1));
                        pairs.for_each(|(output, &input)| *output = F::apply(params, input));
                    }
                },
            );
            Ok(())
        })
    }
}

/// Sets each element of `output` to a function of the same one in `input`. Never fails.
#[inline(always)]
pub fn map<In: Copy, Out>(input: &[In], output: &mut [Out], function: impl Fn(In) -> Out) -> Result<()> {
    output.iter_mut().zip(input).for_each(|(output, &input)| *output = function(input));
    Ok(())
}

/// Lowers `F` to a [`Lookup`] if both its types are one byte, and else to a [`Map`].
pub fn lower_quantized<F>(options: &F::Options, node: &Node, plan: &mut PlanBuilder) -> Result<()>
where
    F: Function<In: Element, Out: Element>,
{
    lower_prepared::<F>(F::prepare(options, &node.input(0)?, &node.output(0)?)?, node, plan)
}

/// Like [`lower_quantized`], with parameters that are already made.
pub fn lower_prepared<F>(params: F::Params, node: &Node, plan: &mut PlanBuilder) -> Result<()>
where
    F: Function<In: Element, Out: Element>,
{
    if const { size_of::<F::In>() == 1 && size_of::<F::Out>() == 1 } {
        return lower_as_table(|value| F::apply(&params, value), node, plan);
    }
    let spec = spec(node, F::COST, plan)?;
    plan.emit::<Map<F>>(params, spec)
}

/// Lowers any function between one-byte types to a [`Lookup`].
pub fn lower_as_table<In: Element, Out: Element>(
    function: impl Fn(In) -> Out,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let table = byte_table(&|byte| function(In::from_i32(byte.into())).to_i32() as u8, plan)?;
    let spec = spec(node, 16, plan)?;
    plan.emit::<Lookup>(table, spec)
}

/// Stores the result of `function` for each byte.
#[inline(never)]
pub fn byte_table(function: &dyn Fn(u8) -> u8, plan: &mut PlanBuilder) -> Result<Span> {
    plan.table(256, |table| {
        table.iter_mut().zip(0..=u8::MAX).for_each(|(entry, byte)| *entry = function(byte));
        Ok(())
    })
}

/// Replaces each byte with its entry in a table.
pub struct Lookup;

impl Routine for Lookup {
    type Params = Span;

    fn reads(_: &Span, rows: Range<usize>) -> Option<Range<usize>> {
        Some(rows)
    }

    fn run(table: &Span, piece: &mut Piece) -> Result<()> {
        piece.open::<u8, u8>(|Operands { input, output, reader, .. }| {
            let table: &[u8; 256] = reader.one(*table)?;
            #[cfg(hosted)]
            if let Some(vectors) = reader.backend.vectors() {
                vectors.look_up_all(table, input, output);
                return Ok(());
            }
            map(input, output, |byte| table[usize::from(byte)])
        })
    }
}
