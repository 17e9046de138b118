//! CAST. One routine serves every pair of types.

use crate::ops::copy;
use crate::ops::number::widen_half;
use crate::ops::operand::store_integer;
use crate::ops::prelude::*;

pub fn shape(options: &CastOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(options.to, inputs.input(0)?.shape)
}

plan_data! {
    pub struct CastParams {
        types: [u8; 2],
        bytes: [u8; 2],
    }
}

pub fn lower(_: &CastOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = (node.input(0)?, node.output(0)?);
    if input.dtype == output.dtype {
        return copy::forward(plan.value(&input)?, &output, plan);
    }
    convert(&input, &output, plan.output(&output)?, plan)
}

/// Fills `output`, which `like` describes, with the elements of `input`.
pub fn convert(input: &TensorInfo, like: &TensorInfo, output: Value, plan: &mut PlanBuilder) -> Result<()> {
    let bytes = [input.element_bytes()? as u8, like.element_bytes()? as u8];
    let spec = StepSpec::new(plan.value(input)?, output, Rows::new(input.elements(), 40));
    plan.emit::<Cast>(CastParams { types: [input.dtype as u8, like.dtype as u8], bytes }, spec)
}

#[derive(Clone, Copy)]
enum Scalar {
    Integer(i64),
    Real(f32),
}

impl Scalar {
    #[inline(always)]
    fn load(dtype: TensorType, bytes: &[u8]) -> Self {
        let bits = match *bytes {
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte)),
        };
        match dtype {
            // A complex number loses its imaginary part.
            TensorType::Float32 | TensorType::Complex64 => Self::Real(f32::from_bits(bits as u32)),
            TensorType::Float16 => Self::Real(widen_half(bits as u16)),
            TensorType::Bool => Self::Integer((bits != 0).into()),
            TensorType::Int8 => Self::Integer((bits as i8).into()),
            TensorType::Int16 => Self::Integer((bits as i16).into()),
            TensorType::Int32 => Self::Integer((bits as i32).into()),
            _ => Self::Integer(bits),
        }
    }

    #[inline(always)]
    fn bits(self, dtype: TensorType) -> i64 {
        match (self, dtype) {
            (Self::Real(real), TensorType::Float32 | TensorType::Complex64) => real.to_bits().into(),
            (Self::Integer(value), TensorType::Float32 | TensorType::Complex64) => {
                (value as f32).to_bits().into()
            }
            (Self::Real(real), TensorType::Bool) => (real != 0.0).into(),
            (Self::Integer(value), TensorType::Bool) => (value != 0).into(),
            (Self::Real(real), TensorType::Int32) => (real as i32).into(),
            (Self::Real(real), _) => real as i64,
            (Self::Integer(value), _) => value,
        }
    }
}

pub struct Cast;

impl Routine for Cast {
    type Params = CastParams;

    fn reads(params: &CastParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, params.bytes[0].into()))
    }

    fn run(params: &CastParams, piece: &mut Piece) -> Result<()> {
        use TensorType::{Bool, Float32, Int8, Int32, Int64, Uint8};
        let types = params.types.map(|code| TensorType::try_from(i32::from(code)).unwrap_or_default());
        piece.open::<u8, u8>(|Operands { input, output, .. }| {
            /// Gives the usual pairs, as constants, a loop of their own.
            macro_rules! cast {
                ($($from:ident -> $to:ident, $bytes:expr;)*) => {
                    match types {
                        $([$from, $to] if cfg!(hosted) => cast_all([$from, $to], $bytes, input, output),)*
                        _ => cast_all(types, params.bytes.map(usize::from), input, output),
                    }
                };
            }
            cast! {
                Bool -> Float32, [1, 4];
                Uint8 -> Float32, [1, 4];
                Int8 -> Float32, [1, 4];
                Int32 -> Float32, [4, 4];
                Float32 -> Int32, [4, 4];
                Int64 -> Int32, [8, 4];
            }
            Ok(())
        })
    }
}

#[inline(always)]
fn cast_all([from, to]: [TensorType; 2], bytes: [usize; 2], input: &[u8], output: &mut [u8]) {
    for (input, output) in input.chunks_exact(bytes[0]).zip(output.chunks_exact_mut(bytes[1])) {
        store_integer(Scalar::load(from, input).bits(to), output);
    }
}
