//! Plain descriptions of tensors, which shape rules and kernels work from.

use bytemuck::{Pod, Zeroable};
use flatling_schema::{F32, I64, TensorType};

use crate::error::{Cause, Result, refuse, require};
use crate::shape::{MAX_SIZE, Shape};

/// Data that any bytes are a valid value of, and that has no padding. A struct derives [`bytemuck::Pod`] for it.
pub trait Plain: Pod {}

impl<T: Pod> Plain for T {}

/// A Rust type that a tensor can hold.
pub trait Element: Plain + PartialOrd + Default {
    /// The tensor type of these elements.
    const TYPE: TensorType;
    /// The least value.
    const LOWEST: Self;
    /// The greatest value.
    const HIGHEST: Self;

    /// Converts as `as` does, saturating.
    fn from_f32(value: f32) -> Self;
    /// Converts as `as` does.
    fn to_f32(self) -> f32;
    /// Converts as `as` does, wrapping.
    fn from_i32(value: i32) -> Self;
    /// Converts as `as` does.
    fn to_i32(self) -> i32;
}

macro_rules! elements {
    ($($element:ty: $dtype:ident, $lowest:ident, $highest:ident;)*) => {$(
        impl Element for $element {
            const TYPE: TensorType = TensorType::$dtype;
            const LOWEST: Self = Self::$lowest;
            const HIGHEST: Self = Self::$highest;

            fn from_f32(value: f32) -> Self {
                value as Self
            }
            fn to_f32(self) -> f32 {
                self as f32
            }
            fn from_i32(value: i32) -> Self {
                value as Self
            }
            fn to_i32(self) -> i32 {
                self as i32
            }
        }
    )*};
}

elements! {
    f32: Float32, NEG_INFINITY, INFINITY;
    i8: Int8, MIN, MAX;
    u8: Uint8, MIN, MAX;
    i16: Int16, MIN, MAX;
    u16: Uint16, MIN, MAX;
    i32: Int32, MIN, MAX;
    u32: Uint32, MIN, MAX;
    i64: Int64, MIN, MAX;
    u64: Uint64, MIN, MAX;
}

/// The bits in one element, or `None` if the type has no fixed size.
pub const fn element_bits(dtype: TensorType) -> Option<usize> {
    use TensorType::*;
    Some(match dtype {
        Int2 => 2,
        Int4 | Uint4 => 4,
        Int8 | Uint8 | Bool | Float8E4m3fn | Float8E5m2 => 8,
        Int16 | Uint16 | Float16 | Bfloat16 => 16,
        Int32 | Uint32 | Float32 => 32,
        Int64 | Uint64 | Float64 | Complex64 => 64,
        Complex128 => 128,
        String | Resource | Variant => return None,
    })
}

/// The meaning of a quantized value: `real = scale * (value - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Affine {
    /// The size of one step.
    pub scale: f32,
    /// The value that stands for zero.
    pub zero_point: i32,
}

impl Affine {
    /// The value nearest to `real`, with ties away from zero, saturating.
    #[inline]
    pub fn quantize<T: Element>(self, real: f32) -> T {
        let steps = real / self.scale;
        let value = match size_of::<T>() {
            // A sum that cannot overflow vectorizes better than one that saturates.
            ..4 => crate::ops::real::round(steps) + self.zero_point.clamp(-1 << 30, 1 << 30),
            _ => (libm::roundf(steps) as i32).saturating_add(self.zero_point),
        };
        T::from_i32(value.max(T::LOWEST.to_i32()).min(T::HIGHEST.to_i32()))
    }

    /// The real number that `value` stands for.
    pub fn dequantize<T: Element>(self, value: T) -> f32 {
        self.scale * value.to_i32().wrapping_sub(self.zero_point) as f32
    }
}

/// A tensor's scales and zero points: none, one, or one for each index along `axis`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quantization<'a> {
    /// The sizes of a step.
    pub scales: &'a [F32],
    /// The values that stand for zero.
    pub zero_points: &'a [I64],
    /// The axis that the scales belong to, if there are several.
    pub axis: i32,
}

/// Everything that is known of a tensor before the model runs.
#[derive(Clone, Copy, Debug)]
pub struct TensorInfo<'a> {
    /// Its position in its subgraph.
    pub index: u32,
    /// The type of its elements.
    pub dtype: TensorType,
    /// Its dimensions.
    pub shape: Shape,
    /// The meaning of its integers.
    pub quantization: Quantization<'a>,
    /// Its bytes, if it is a constant.
    pub data: Option<&'a [u8]>,
    /// Whether it keeps its value from one invocation to the next.
    pub is_variable: bool,
}

impl<'a> TensorInfo<'a> {
    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.shape.elements()
    }

    /// The bytes in one element. Types that pack several into a byte are refused.
    pub fn element_bytes(&self) -> Result<usize> {
        let bits = element_bits(self.dtype).filter(|bits| bits % 8 == 0);
        bits.map(|bits| bits / 8).ok_or(Cause::Unsupported("this tensor type"))
    }

    /// The size in bytes.
    pub fn bytes(&self) -> Result<usize> {
        let bits = element_bits(self.dtype).ok_or(Cause::Unsupported("this tensor type"))?;
        let bytes = (self.elements() as u64 * bits as u64).div_ceil(8);
        refuse(bytes > MAX_SIZE as u64, "a tensor of 1 GiB or more")?;
        Ok(bytes as usize)
    }

    /// Whether the tensor has a scale.
    pub fn is_quantized(&self) -> bool {
        !self.quantization.scales.is_empty() && self.dtype != TensorType::Float32
    }

    /// The one scale and zero point, checked against the type.
    pub fn affine(&self) -> Result<Affine> {
        refuse(self.quantization.scales.len() > 1, "per-channel quantization of this tensor")?;
        self.channel_affine(0)
    }

    /// The scale and zero point at `channel` along the quantized axis. Channels may share a zero point.
    pub(crate) fn channel_affine(&self, channel: usize) -> Result<Affine> {
        let Quantization { scales, zero_points, .. } = self.quantization;
        let scale = scales.get(channel).ok_or(Cause::Invalid("a quantized tensor has no scale"))?.get();
        require(scale.is_finite() && scale > 0.0, "a scale is not a positive number")?;
        let zero_point = zero_points.get(channel).or(zero_points.first()).map_or(0, |zero| zero.get());
        let range = match self.dtype {
            TensorType::Int8 => -128..=127,
            TensorType::Uint8 => 0..=255,
            _ => -32768..=32767,
        };
        require(range.contains(&zero_point), "a zero point is outside its type's range")?;
        Ok(Affine { scale, zero_point: zero_point as i32 })
    }

    /// The one scale of a tensor whose zero point must be 0, as that of int16 values must.
    pub(crate) fn symmetric_scale(&self) -> Result<f32> {
        let Affine { scale, zero_point } = self.affine()?;
        require(zero_point == 0, "a zero point that must be 0 is not").map(|()| scale)
    }

    /// The value that stands for zero: the zero point, or 0 if the tensor is not quantized.
    pub fn zero_point(&self) -> Result<i32> {
        if self.is_quantized() { Ok(self.affine()?.zero_point) } else { Ok(0) }
    }

    /// The bytes of a constant.
    pub fn constant(&self) -> Result<&'a [u8]> {
        self.data.ok_or(Cause::Unsupported("computing this operand at run time"))
    }

    /// The elements of a constant.
    pub fn values<T: Element>(&self) -> Result<&'a [T]> {
        require(self.dtype == T::TYPE, "an operand has the wrong type")?;
        bytemuck::try_cast_slice(self.constant()?).map_err(|_| Cause::UnalignedModel)
    }

    /// The elements of a constant of integers, such as a list of axes.
    pub fn integers(&self) -> Result<impl Iterator<Item = i64> + Clone + use<'a>> {
        Ok(Integers::of(self)?.iter())
    }

    /// The one element of a constant of integers, such as an axis.
    pub fn integer(&self) -> Result<i64> {
        require(self.elements() == 1, "an axis is not a single number")?;
        Ok(Integers::of(self)?.get(0))
    }
}

/// Sizes, axes or indices, in whichever type the model has them.
#[derive(Clone, Copy, Default)]
pub struct Integers<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl<'a> Integers<'a> {
    /// Signed integers of `width` bytes each.
    pub(crate) fn new(bytes: &'a [u8], width: usize) -> Self {
        Self { bytes, width }
    }

    /// The elements of a constant.
    pub(crate) fn of(tensor: &TensorInfo<'a>) -> Result<Self> {
        Ok(Self::new(tensor.constant()?, Self::width_of(tensor.dtype)?))
    }

    pub(crate) fn width_of(dtype: TensorType) -> Result<usize> {
        match dtype {
            TensorType::Int16 => Ok(2),
            TensorType::Int32 => Ok(4),
            TensorType::Int64 => Ok(8),
            _ => Err(Cause::Invalid("sizes, axes and indices must be int16, int32 or int64")),
        }
    }

    pub(crate) fn len(self) -> usize {
        self.bytes.len().checked_div(self.width).unwrap_or(0)
    }

    /// The element at `position`, or 0 if there is none.
    pub(crate) fn get(self, position: usize) -> i64 {
        let bytes = self.bytes.get(position * self.width..).unwrap_or_default();
        match self.width {
            2 => bytes.first_chunk().map_or(0, |&bytes| i16::from_le_bytes(bytes).into()),
            4 => bytes.first_chunk().map_or(0, |&bytes| i32::from_le_bytes(bytes).into()),
            _ => bytes.first_chunk().map_or(0, |&bytes| i64::from_le_bytes(bytes)),
        }
    }

    /// The element at `position`, checked as an index into `len` things.
    pub(crate) fn index(self, position: usize, len: usize) -> Result<usize> {
        let index = self.get(position);
        require((0..len as i64).contains(&index), "an index is out of range").map(|()| index as usize)
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = i64> + Clone + use<'a> {
        (0..self.len()).map(move |position| self.get(position))
    }
}
