//! Control flow and variables.

use super::prelude::*;
use crate::control::{flow, variable};

macro_rules! control_kernels {
    ($($kernel:ident: $operator:ident = $lower:path, [$($routine:ty),*];)*) => {
        $(
            #[doc = concat!("[`BuiltinOperator::", stringify!($operator), "`] for any types.")]
            pub const $kernel: Kernel = Kernel::builtin(
                stringify!($kernel),
                BuiltinOperator::$operator,
                $lower,
                &[$(RoutineRef::of::<$routine>()),*],
            );
        )*

        pub(super) const FAMILY: &[Kernel] = &[$($kernel),*];
    };
}

control_kernels! {
    IF: If = flow::lower_if, [flow::Skip, copy::Contiguous];
    WHILE: While = flow::lower_while, [flow::Skip, flow::Repeat, copy::Contiguous];
    CALL_ONCE: CallOnce = flow::lower_call_once, [flow::Skip, copy::Contiguous];
    VAR_HANDLE: VarHandle = variable::lower_handle, [];
    READ_VARIABLE: ReadVariable = variable::lower_read, [copy::Contiguous];
    ASSIGN_VARIABLE: AssignVariable = variable::lower_assign, [copy::Contiguous];
}
