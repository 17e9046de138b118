//! The options of custom operators: a FlexBuffers map, read in place with every access checked.

use crate::error::{Cause, Result};

/// A number or a truth value in a map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// An integer, or a boolean as 0 or 1.
    Integer(i64),
    /// A floating-point number, rounded to 32 bits.
    Float(f32),
}

/// A type that an option can be read as.
pub trait OptionValue: Sized {
    /// `None` if `scalar` does not fit.
    fn from_scalar(scalar: Scalar) -> Option<Self>;
}

macro_rules! integer_options {
    ($($integer:ty),*) => {$(
        impl OptionValue for $integer {
            fn from_scalar(scalar: Scalar) -> Option<Self> {
                i64::from_scalar(scalar)?.try_into().ok()
            }
        }
    )*};
}
integer_options!(i32, u32);

impl OptionValue for i64 {
    fn from_scalar(scalar: Scalar) -> Option<Self> {
        if let Scalar::Integer(value) = scalar { Some(value) } else { None }
    }
}

impl OptionValue for bool {
    fn from_scalar(scalar: Scalar) -> Option<Self> {
        i64::from_scalar(scalar).map(|value| value != 0)
    }
}

impl OptionValue for f32 {
    fn from_scalar(scalar: Scalar) -> Option<Self> {
        Some(match scalar {
            Scalar::Integer(value) => value as f32,
            Scalar::Float(value) => value,
        })
    }
}

/// The kinds of value, which are the top six bits of a type byte. The low two give a width.
mod kind {
    pub const INTEGER: u8 = 1;
    pub const UNSIGNED: u8 = 2;
    pub const FLOAT: u8 = 3;
    pub const MAP: u8 = 9;
    pub const BOOLEAN: u8 = 26;
}

/// Little-endian numbers of one width, side by side.
#[derive(Clone, Copy, Default)]
struct Fields<'a> {
    bytes: &'a [u8],
    start: usize,
    width: usize,
}

impl<'a> Fields<'a> {
    fn new(bytes: &'a [u8], start: usize, width: u64) -> Option<Self> {
        matches!(width, 1 | 2 | 4 | 8).then_some(Self { bytes, start, width: width as usize })
    }

    fn position(self, index: isize) -> Option<usize> {
        self.start.checked_add_signed(index.checked_mul(self.width.cast_signed())?)
    }

    fn number(self, index: isize) -> Option<u64> {
        let field = self.bytes.get(self.position(index)?..)?.get(..self.width)?;
        Some(field.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Offsets count backwards from where they are stored.
    fn target(self, index: isize) -> Option<usize> {
        self.position(index)?.checked_sub(self.number(index)?.try_into().ok()?)
    }
}

/// The options of a custom operator, by name.
#[derive(Clone, Copy, Default)]
pub struct CustomOptions<'a> {
    keys: Fields<'a>,
    values: Fields<'a>,
    /// A byte for each value.
    types: &'a [u8],
}

impl<'a> CustomOptions<'a> {
    /// Opens a map. No bytes at all are an empty one.
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        Self::open(bytes).ok_or(Cause::Invalid("the custom options are not a FlexBuffers map"))
    }

    fn open(bytes: &'a [u8]) -> Option<Self> {
        let (body, &[root_type, root_width]) = bytes.split_last_chunk()?;
        let root =
            Fields::new(body, body.len(), root_width.into()).filter(|_| root_type >> 2 == kind::MAP)?;
        // Before the values stand the offset of the keys, the keys' width, and the count.
        let values = Fields::new(body, root.target(-1)?, 1 << (root_type & 3))?;
        let keys = Fields::new(body, values.target(-3)?, values.number(-2)?)?;
        let count = isize::try_from(values.number(-1)?).ok()?;
        Some(Self { keys, values, types: body.get(values.position(count)?..)?.get(..count as usize)? })
    }

    /// The option `name`, which must be present.
    pub fn get<T: OptionValue>(&self, name: &'static str) -> Result<T> {
        self.optional(name)?.ok_or(Cause::BadOption(name))
    }

    /// The option `name`, if it is present.
    pub fn optional<T: OptionValue>(&self, name: &'static str) -> Result<Option<T>> {
        let read = |index| self.scalar(index).and_then(T::from_scalar).ok_or(Cause::BadOption(name));
        self.find(name).map(read).transpose()
    }

    fn find(&self, name: &str) -> Option<usize> {
        (0..self.types.len()).find(|&index| {
            let key = self.keys.target(index.cast_signed()).and_then(|start| self.keys.bytes.get(start..));
            matches!(key.and_then(|key| key.strip_prefix(name.as_bytes())), Some([0, ..]))
        })
    }

    fn scalar(&self, index: usize) -> Option<Scalar> {
        let (bits, width) = (self.values.number(index.cast_signed())?, self.values.width);
        let unused = 64 - 8 * width;
        Some(match (self.types.get(index)? >> 2, width) {
            (kind::INTEGER, _) => Scalar::Integer((bits << unused).cast_signed() >> unused),
            (kind::UNSIGNED | kind::BOOLEAN, _) => Scalar::Integer(bits.try_into().ok()?),
            (kind::FLOAT, 4) => Scalar::Float(f32::from_bits(bits as u32)),
            (kind::FLOAT, 8) => Scalar::Float(f64::from_bits(bits) as f32),
            _ => return None,
        })
    }
}
