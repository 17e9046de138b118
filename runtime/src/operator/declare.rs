//! What the table of operators expands to.

macro_rules! operators {
    ($(
        $operator:ident $(($options:ident))? => $shape:path;
    )*) => {
        /// A builtin operator that the runtime implements, with its options.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Operator {
            $(#[doc = concat!("See [`BuiltinOperator::", stringify!($operator), "`].")] $operator $(($options))?,)*
        }

        impl Operator {
            /// Its code in a file.
            pub const fn code(&self) -> BuiltinOperator {
                match self {
                    $(Self::$operator { .. } => BuiltinOperator::$operator,)*
                }
            }

            /// The operator of a node in a file.
            pub fn read(node: &Node) -> Result<Self> {
                match node.code() {
                    $(BuiltinOperator::$operator => Ok(Self::$operator $((node.options::<$options>()?))?),)*
                    _ => Err(Cause::NoOperator),
                }
            }

            /// Checks the inputs' shapes, and gives each output's type and shape to `outputs`.
            pub fn infer(&self, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
                match self {$(
                    Self::$operator $((operators!(@first options, $options)))? => {
                        $shape(operators!(@first $(operators!(@first options, $options),)? &()), inputs, outputs)
                    }
                )*}
            }

            /// Its options, for writing.
            #[cfg(feature = "write")]
            pub fn to_options(&self) -> flatling_schema::owned::BuiltinOptions {
                match self {$(
                    Self::$operator $((operators!(@first options, $options)))? => {
                        operators!(@first $($options::clone(options).into(),)? Default::default())
                    }
                )*}
            }
        }

        /// Each operator's checked options. Kernels call these, so none can skip the shape rule.
        #[allow(non_snake_case, unused_parens, dead_code, clippy::let_unit_value, clippy::double_parens, clippy::unused_unit)]
        pub(crate) mod checked {
            use super::*;

            $(pub fn $operator(node: &Node, output: Types) -> Result<($($options)?)> {
                let options = ($(node.options::<$options>()?)?);
                node.check_outputs(output, &|outputs| $shape(&options, node, outputs))?;
                Ok(options)
            })*
        }
    };
    (@first $first:ident, $($rest:tt)*) => { $first };
    (@first $first:expr $(, $rest:expr)?) => { $first };
}
