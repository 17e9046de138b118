//! The six comparisons, which share one routine for each type.

use flatling_schema::BuiltinOperator as Code;

use crate::ops::binary::{self, Function};
use crate::ops::number::{Bool, Number};
use crate::ops::prelude::*;

pub fn shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    binary::shape(&(), inputs, &mut |_, shape| outputs(TensorType::Bool, shape))
}

plan_data! {
    /// The result if the left operand is less, equal, greater or not comparable.
    pub struct Outcomes {
        results: [u8; 4],
    }
}

impl Outcomes {
    fn of(code: Code) -> Self {
        let results = [
            matches!(code, Code::Less | Code::LessEqual | Code::NotEqual),
            matches!(code, Code::Equal | Code::LessEqual | Code::GreaterEqual),
            matches!(code, Code::Greater | Code::GreaterEqual | Code::NotEqual),
            code == Code::NotEqual,
        ];
        Self { results: results.map(u8::from) }
    }

    #[inline(always)]
    fn compare<T: PartialOrd>(&self, left: T, right: T) -> Bool {
        // Without branches or an index, loops over this vectorize.
        let [less, equal, greater] = [left < right, left == right, left > right].map(u8::from);
        let [if_less, if_equal, if_greater, otherwise] = self.results;
        let unordered = (less | equal | greater) ^ 1;
        Bool::new((less & if_less | equal & if_equal | greater & if_greater | unordered & otherwise) != 0)
    }
}

/// Compares elements as they are stored.
pub struct Stored<T>(PhantomData<T>);

impl<T: Number> Function for Stored<T> {
    type Options = Code;
    type Params = Outcomes;
    type In = T;
    type Out = Bool;

    fn prepare(code: &Code, _: [&TensorInfo; 2], _: &TensorInfo) -> Result<Outcomes> {
        Ok(Outcomes::of(*code))
    }

    #[inline]
    fn apply(outcomes: &Outcomes, left: T, right: T) -> Bool {
        outcomes.compare(left, right)
    }
}

plan_data! {
    pub struct ScaledParams {
        outcomes: Outcomes,
        zero_points: [i32; 2],
        scales: [Multiplier; 2],
    }
}

/// Compares quantized values by their real numbers, in steps of 1/256.
pub struct Scaled<T>(PhantomData<T>);

impl<T: Element> Function for Scaled<T> {
    type Options = Code;
    type Params = ScaledParams;
    type In = T;
    type Out = Bool;

    fn prepare(code: &Code, inputs: [&TensorInfo; 2], _: &TensorInfo) -> Result<ScaledParams> {
        let [left, right] = inputs.map(|input| match input.is_quantized() {
            true => input.affine(),
            false => Ok(Affine { scale: 1.0, zero_point: 0 }),
        });
        let (left, right) = (left?, right?);
        Ok(ScaledParams {
            outcomes: Outcomes::of(*code),
            zero_points: [left.zero_point, right.zero_point],
            scales: [Multiplier::new(left.scale.into())?, Multiplier::new(right.scale.into())?],
        })
    }

    #[inline]
    fn apply(params: &ScaledParams, left: T, right: T) -> Bool {
        let real = |side: usize, value: T| {
            params.scales[side].apply((value.to_i32() - params.zero_points[side]) << 8)
        };
        params.outcomes.compare(real(0, left), real(1, right))
    }
}

pub fn lower<F: Function<Options = Code>>(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    binary::lower::<F>(&node.code(), node, plan)
}
