//! Kernels: what turns an operator into steps, and the routines that run those steps.

use core::any::TypeId;
use core::ops::Range;

use flatling_schema::{BuiltinOperator, TensorType};

use crate::error::{Cause, Result};
use crate::operator::Inputs;
use crate::piece::Piece;
use crate::plain;
use crate::prepare::{Node, PlanBuilder};
use crate::tensor::Plain;

/// Arithmetic on some rows of a step's output. Everything else was decided and checked in prepare.
pub trait Routine: 'static {
    /// What prepare stores in the plan for each step. Its alignment is at most 4.
    type Params: Plain;

    /// Whether the pieces must run first to last, as when state carries over from row to row.
    const IS_ORDERED: bool = false;

    /// The bytes of the input that `rows` of the output depend on, or `None` for all of them.
    ///
    /// With an answer, the planner lets the output overwrite input that later rows do not need.
    fn reads(_params: &Self::Params, _rows: Range<usize>) -> Option<Range<usize>> {
        None
    }

    /// Computes the piece's rows. A step's pieces run first to last or, if `reads` answers and the routine is
    /// not ordered, maybe last to first.
    fn run(params: &Self::Params, piece: &mut Piece) -> Result<()>;
}

/// A [`Routine`] with its type erased.
#[derive(Clone, Copy)]
pub struct RoutineRef {
    pub(crate) id: TypeId,
    pub(crate) params_bytes: usize,
    pub(crate) run: fn(&[u8], &mut Piece) -> Result<()>,
}

impl RoutineRef {
    /// Refers to `R`.
    pub const fn of<R: Routine>() -> Self {
        assert!(align_of::<R::Params>() <= 4);
        Self {
            id: TypeId::of::<R>(),
            params_bytes: size_of::<R::Params>().next_multiple_of(4),
            run: |bytes, piece| {
                let Some((params, _)) = plain::split_first::<R::Params>(bytes) else {
                    return Err(Cause::Invalid("the plan belongs to other kernels"));
                };
                if let Some(window) = R::reads(params, piece.rows.clone()) {
                    piece.window = window;
                }
                R::run(params, piece)
            },
        }
    }
}

/// A set of tensor types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u32);

impl Types {
    /// Every type. As a kernel's output, it means the type that the operator's shape rule gives.
    pub const ANY: Self = Self(u32::MAX);

    /// The given types.
    pub const fn of(types: &[TensorType]) -> Self {
        match types {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32 | Self::of(rest).0),
        }
    }

    /// Whether `dtype` is in the set.
    pub const fn contains(self, dtype: TensorType) -> bool {
        self.0 >> dtype as u32 & 1 != 0
    }
}

/// Checks a node and adds its steps to the plan.
///
/// It runs twice, to measure and to write, and must do the same both times. Before it changes the plan, it may
/// return [`Cause::Declined`] to leave the node to the next kernel.
pub type Lower = fn(&Node, &mut PlanBuilder) -> Result<()>;

/// One operator for some types and shapes. Firmware links the code of only the kernels that it names.
///
/// For each operator, prepare takes the first kernel in the list that applies.
#[derive(Clone, Copy)]
pub struct Kernel {
    pub(crate) name: &'static str,
    pub(crate) operator: BuiltinOperator,
    /// Empty for a builtin operator.
    pub(crate) custom_name: &'static str,
    pub(crate) inputs: &'static [Types],
    pub(crate) output: Types,
    pub(crate) lower: Lower,
    pub(crate) routines: &'static [RoutineRef],
    /// Whether it is one of this crate's, which know what prepare may have fused into a node.
    pub(crate) is_own: bool,
}

impl Kernel {
    /// A kernel for a builtin operator, in any types. `routines` lists every routine that `lower` emits.
    pub const fn builtin(
        name: &'static str,
        operator: BuiltinOperator,
        lower: Lower,
        routines: &'static [RoutineRef],
    ) -> Self {
        Self {
            name,
            operator,
            custom_name: "",
            inputs: &[],
            output: Types::ANY,
            lower,
            routines,
            is_own: false,
        }
    }

    /// Like [`Kernel::builtin`], for the custom operator that files call `custom_name`.
    pub const fn custom(
        name: &'static str,
        custom_name: &'static str,
        lower: Lower,
        routines: &'static [RoutineRef],
    ) -> Self {
        Self { custom_name, ..Self::builtin(name, BuiltinOperator::Custom, lower, routines) }
    }

    /// This kernel for only the given types of the leading inputs and of the first output.
    pub const fn with_types(self, inputs: &'static [Types], output: Types) -> Self {
        Self { inputs, output, ..self }
    }

    pub(crate) const fn own(self) -> Self {
        Self { is_own: true, ..self }
    }

    /// Its name in [`kernels`](crate::kernels).
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The operator that it implements.
    pub const fn operator(&self) -> BuiltinOperator {
        self.operator
    }

    /// What files call its operator, if that is a custom one.
    pub const fn custom_name(&self) -> Option<&'static str> {
        if self.custom_name.is_empty() { None } else { Some(self.custom_name) }
    }

    /// The types that it takes for the leading inputs.
    pub const fn input_types(&self) -> &'static [Types] {
        self.inputs
    }

    /// The types that it gives for the first output.
    pub const fn output_types(&self) -> Types {
        self.output
    }

    /// This kernel without its prepare code, for a plan that is already made.
    #[doc(hidden)]
    pub const fn run_only(self) -> Self {
        Self { lower: |_, _| Err(Cause::Declined), inputs: &[], ..self }
    }

    pub(crate) fn implements(&self, node: &Node) -> bool {
        self.operator == node.code()
            && (self.operator != BuiltinOperator::Custom || self.custom_name == node.custom_name())
    }

    pub(crate) fn takes_types_of(&self, node: &Node) -> Result<bool> {
        for (index, types) in self.inputs.iter().enumerate() {
            if node.optional(index)?.is_some_and(|input| !types.contains(input.dtype)) {
                return Ok(false);
            }
        }
        Ok(node.output_count() == 0 || self.output.contains(node.output(0)?.dtype))
    }
}

impl core::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(self.name)
    }
}
