//! A step that only checks its input, for integer functions that lack a value somewhere.

use crate::ops::number::Integer;
use crate::ops::prelude::*;

/// The values that a function takes.
#[derive(Clone, Copy)]
pub enum Domain {
    NotZero,
    NotNegative,
}

plan_data! {
    pub struct CheckParams {
        zero_point: i32,
        is_divisor: u32,
    }
}

/// Makes an invocation fail if an element of `tensor` is outside `domain`.
pub fn check<T: Integer>(domain: Domain, tensor: &TensorInfo, plan: &mut PlanBuilder) -> Result<()> {
    let params = CheckParams {
        zero_point: tensor.zero_point()?,
        is_divisor: matches!(domain, Domain::NotZero).into(),
    };
    let spec = StepSpec::new(plan.value(tensor)?, Value::EMPTY, Rows::new(tensor.elements(), 6));
    plan.emit::<Check<T>>(params, spec)
}

pub struct Check<T>(PhantomData<T>);

impl<T: Integer> Routine for Check<T> {
    type Params = CheckParams;

    fn reads(_: &CheckParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, size_of::<T>()))
    }

    fn run(params: &CheckParams, piece: &mut Piece) -> Result<()> {
        let zero = T::wrap(params.zero_point.into());
        piece.open::<T, u8>(|Operands { input, .. }| match params.is_divisor {
            0 => require(input.iter().all(|&value| value >= zero), "an operand that must not be negative is"),
            _ => require(!input.contains(&zero), "an integer is divided by zero"),
        })
    }
}
