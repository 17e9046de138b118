//! Fused activations, which all come down to bounds on the result.

use super::prelude::*;

plan_data! {
    /// The least and the greatest result.
    pub struct Bounds {
        min: u32,
        max: u32,
    }
}

impl Bounds {
    /// The bounds that `activation` puts on `output`, whose elements are `T`s of at most 32 bits.
    pub fn new<T: Element>(activation: Activation, output: &TensorInfo) -> Result<Self> {
        let (min, max) = real_bounds(activation)?;
        let bits = |real: f32| {
            Ok::<_, Cause>(match T::TYPE {
                TensorType::Float32 => real.to_bits(),
                TensorType::Int32 => (real as i32).cast_unsigned(),
                _ => output.affine()?.quantize::<T>(real).to_i32().cast_unsigned(),
            })
        };
        Ok(Self { min: bits(min)?, max: bits(max)? })
    }

    /// The least and the greatest result.
    #[inline]
    pub fn get<T: Element>(self) -> (T, T) {
        let value = |bits: u32| match T::TYPE {
            TensorType::Float32 => T::from_f32(f32::from_bits(bits)),
            _ => T::from_i32(bits.cast_signed()),
        };
        (value(self.min), value(self.max))
    }

    /// The same bounds for integers that are `amount` less.
    #[cfg(hosted)]
    pub fn lowered(self, amount: i32) -> Self {
        Self { min: self.min.wrapping_sub_signed(amount), max: self.max.wrapping_sub_signed(amount) }
    }

    /// The nearest value within the bounds.
    #[inline]
    pub fn apply<T: Element>(self, value: T) -> T {
        let (min, max) = self.get();
        clamp(value, min, max)
    }

    /// The nearest value within the bounds to a wider integer.
    #[inline]
    pub fn narrow<T: Element>(self, value: i32) -> T {
        T::from_i32(self.apply(value))
    }
}

/// The range of real numbers that `activation` lets through.
pub fn real_bounds(activation: Activation) -> Result<(f32, f32)> {
    match activation {
        Activation::None => Ok((f32::NEG_INFINITY, f32::INFINITY)),
        Activation::Relu => Ok((0.0, f32::INFINITY)),
        Activation::ReluN1To1 => Ok((-1.0, 1.0)),
        Activation::Relu6 => Ok((0.0, 6.0)),
        // LiteRT refuses these, and TensorFlow Lite Micro silently leaves them out.
        Activation::Tanh | Activation::SignBit => {
            Err(Cause::Unsupported("a fused TANH or SIGN_BIT activation"))
        }
    }
}

/// Unlike `Ord::clamp`, takes floats too and never panics. NaN stays NaN.
#[inline]
pub fn clamp<T: PartialOrd>(value: T, min: T, max: T) -> T {
    let value = if value < min { min } else { value };
    if value > max { max } else { value }
}

/// The nearest value of `T` to a wider integer.
#[inline]
pub fn saturate<T: Element>(value: i32) -> T {
    T::from_i32(clamp(value, T::LOWEST.to_i32(), T::HIGHEST.to_i32()))
}
