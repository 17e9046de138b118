//! How a tensor stores real numbers.

use flatling_runtime::{Affine, Element};

use crate::graph::{TensorType, Value, into_bytes};

/// A type, and the meaning of its integers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Encoding {
    pub dtype: TensorType,
    pub affine: Option<Affine>,
}

impl Encoding {
    pub const FLOAT: Self = Self { dtype: TensorType::Float32, affine: None };

    pub fn int8(affine: Affine) -> Self {
        Self { dtype: TensorType::Int8, affine: Some(affine) }
    }

    /// The int16 kernels have no zero point.
    pub fn int16(scale: f32) -> Self {
        Self { dtype: TensorType::Int16, affine: Some(Affine { scale, zero_point: 0 }) }
    }

    pub fn of(value: &Value) -> Self {
        Self { dtype: value.dtype, affine: value.affine().filter(|_| value.dtype != TensorType::Float32) }
    }

    pub fn scale(self) -> f32 {
        self.affine.map_or(1.0, |affine| affine.scale)
    }

    /// The same steps in bytes of the other sign. Any other encoding stays as it is.
    pub fn with_other_sign(self) -> Self {
        let (dtype, shift) = match self.dtype {
            TensorType::Int8 => (TensorType::Uint8, 128),
            TensorType::Uint8 => (TensorType::Int8, -128),
            _ => return self,
        };
        Self { dtype, affine: self.affine.map(|old| Affine { zero_point: old.zero_point + shift, ..old }) }
    }

    /// A float value in this encoding. Other types stay as they are.
    pub fn apply(self, value: &Value) -> Value {
        fn quantized<T: Element + Send>(reals: &[f32], affine: Affine) -> bytes::Bytes {
            into_bytes(reals.iter().map(|&real| affine.quantize::<T>(real)).collect())
        }
        let Some(affine) = self.affine.filter(|_| value.dtype == TensorType::Float32) else {
            return value.clone();
        };
        let data = value.elements().map(|reals| match self.dtype {
            TensorType::Int16 => quantized::<i16>(reals, affine),
            TensorType::Uint8 => quantized::<u8>(reals, affine),
            _ => quantized::<i8>(reals, affine),
        });
        Value { dtype: self.dtype, scales: affine.into(), data, ..value.clone() }
    }
}
