//! Functions of one element.

use super::prelude::*;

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

            #[inline]
            fn apply(_: &(), value: $input) -> $output {
                const FUNCTION: fn($input) -> $output = $function;
                FUNCTION(value)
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
pub fn spec(node: &Node, cost: usize, plan: &mut PlanBuilder) -> Result<StepSpec> {
    let input = node.input(0)?;
    let rows = Rows { count: input.elements(), multiple: 16, cost };
    Ok(StepSpec::new(plan.value(&input)?, plan.output(&node.output(0)?)?, rows))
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
        piece.open(|Operands { input, output, .. }| {
            output.iter_mut().zip(input).for_each(|(output, &input)| *output = F::apply(params, input));
            Ok(())
        })
    }
}

/// Lowers any function between one-byte types to a [`Lookup`].
pub fn lower_as_table<In: Element, Out: Element>(
    function: impl Fn(In) -> Out,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    const { assert!(size_of::<In>() == 1 && size_of::<Out>() == 1) };
    let table = plan.table(256, |table| {
        table.iter_mut().zip(0..).for_each(|(entry, byte)| *entry = function(In::from_i32(byte)));
        Ok(())
    })?;
    let spec = spec(node, 16, plan)?;
    plan.emit::<Lookup>(table, spec)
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
            output.iter_mut().zip(input).for_each(|(output, &input)| *output = table[usize::from(input)]);
            Ok(())
        })
    }
}
