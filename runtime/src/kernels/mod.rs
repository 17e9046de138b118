//! The builtin kernels. Pass [`ALL`], or list some to keep the others out of flash.
//!
//! A kernel's name gives its operator, then its class of shapes if it has one, then its types.

/// Declares a family of kernels, grouped by operator.
///
/// Each gives the types of the leading inputs and of the output, the function that lowers a node to steps,
/// and the routines that those steps may use. A kernel for a class of shapes stands before the general one.
macro_rules! kernels {
    ($($operator:ident {
        $($kernel:ident: ($($input:expr),*) -> $output:ident = $lower:path, [$($routine:ty),*];)*
    })*) => {
        $($(
            #[doc = concat!("[`BuiltinOperator::", stringify!($operator), "`] for `", stringify!(($($input),*) -> $output), "`.")]
            pub const $kernel: Kernel = Kernel::builtin(
                stringify!($kernel),
                BuiltinOperator::$operator,
                |node, plan| $lower(&crate::operator::checked::$operator(node, $output)?, node, plan),
                &[$(RoutineRef::of::<$routine>()),*],
            )
            .with_types(&[$($input),*], $output)
            .own();
        )*)*

        pub(super) const FAMILY: &[Kernel] = &[$($($kernel,)*)*];
    };
}

macro_rules! families {
    ($($family:ident),*) => {
        $(#[allow(unused_imports)] pub use $family::*;)*

        const FAMILIES: &[&[Kernel]] = &[$($family::FAMILY),*];
        const COUNT: usize = 0 $(+ $family::FAMILY.len())*;
    };
}

mod arrays;
mod control;
mod custom;
mod elementwise;
mod hosted;
mod linear;
mod pairs;
mod products;
mod recurrent;
mod reductions;

use crate::kernel::Kernel;

families!(hosted, linear, reductions, pairs, elementwise, arrays, products, recurrent, control, custom);

/// Every kernel, the more specialized first.
#[cfg(feature = "alloc")]
pub static ALL: &[Kernel] = LIST;

/// Every kernel, the more specialized first.
// Unlike a static, a constant is compiled only where it is used, which most firmware does not.
#[cfg(not(feature = "alloc"))]
pub const ALL: &[Kernel] = LIST;

const LIST: &[Kernel] = &{
    let mut all = [linear::FAMILY[0]; COUNT];
    let (mut family, mut rest) = (0, all.as_mut_slice());
    while family < FAMILIES.len() {
        let part;
        (part, rest) = rest.split_at_mut(FAMILIES[family].len());
        part.copy_from_slice(FAMILIES[family]);
        family += 1;
    }
    all
};

mod prelude {
    pub use flatling_schema::{BuiltinOperator, TensorType};

    pub use crate::kernel::{Kernel, RoutineRef, Types};
    pub use crate::ops::*;

    pub const ANY: Types = Types::ANY;
    pub const F32: Types = Types::of(&[TensorType::Float32]);
    pub const I8: Types = Types::of(&[TensorType::Int8]);
    pub const U8: Types = Types::of(&[TensorType::Uint8]);
    pub const BOOL: Types = Types::of(&[TensorType::Bool]);
    pub const C64: Types = Types::of(&[TensorType::Complex64]);
    pub const F16: Types = Types::of(&[TensorType::Float16]);
    pub const WEIGHT_BYTES: Types = Types::of(&[TensorType::Int8, TensorType::Uint8, TensorType::Int4]);
    pub const I16: Types = Types::of(&[TensorType::Int16]);
    pub const I32: Types = Types::of(&[TensorType::Int32]);
    pub const I64: Types = Types::of(&[TensorType::Int64]);
    pub const INDEX: Types = Types::of(&[TensorType::Int16, TensorType::Int32, TensorType::Int64]);
    pub const WIDE_INDEX: Types = Types::of(&[TensorType::Int32, TensorType::Int64]);
}
