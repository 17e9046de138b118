//! Typed access to inputs and outputs.

use core::ops::Deref;

use flatling_schema::{I32, TensorType};

use crate::error::{Cause, Error};
use crate::plan::PortRecord;
use crate::shape::Shape;
use crate::tensor::{Affine, Element};

/// Picks an input or an output: by position, or by its name in the model's signature.
pub trait Key {
    /// Whether this key picks the port at `index`.
    fn picks(&self, index: usize, port: &Port) -> bool;
}

impl Key for usize {
    fn picks(&self, index: usize, _: &Port) -> bool {
        *self == index
    }
}

impl Key for &str {
    fn picks(&self, _: usize, port: &Port) -> bool {
        self.as_bytes() == port.name
    }
}

/// The description of an input or an output.
#[derive(Clone, Copy)]
pub struct Port<'a> {
    pub(crate) record: &'a PortRecord,
    name: &'a [u8],
    shape: &'a [I32],
}

impl<'a> Port<'a> {
    pub(crate) fn new(record: &'a PortRecord, name: &'a [u8], shape: &'a [I32]) -> Self {
        Self { record, name, shape }
    }

    /// Its name in the signature, or the tensor's name if the model has no signature.
    pub fn name(&self) -> &'a str {
        str::from_utf8(self.name).unwrap_or_default()
    }

    /// The type of its elements.
    pub fn dtype(&self) -> TensorType {
        TensorType::try_from(self.record.dtype).unwrap_or_default()
    }

    /// Its dimensions.
    pub fn shape(&self) -> Shape {
        Shape::from_signed(self.shape.iter().map(|dim| dim.get().into())).unwrap_or_default()
    }

    /// Its scale and zero point, if it is quantized.
    pub fn quantization(&self) -> Option<Affine> {
        (self.record.affine.scale.to_bits() != 0).then_some(self.record.affine)
    }

    fn require_type(&self, asked: TensorType) -> Result<(), Cause> {
        if self.record.dtype == asked as i32 {
            Ok(())
        } else {
            Err(Cause::WrongType { holds: self.dtype(), asked })
        }
    }
}

const MISALIGNED: Cause = Cause::Unsupported("typed access to this constant");

fn require_length(holds: usize, given: usize) -> Result<(), Cause> {
    if holds == given { Ok(()) } else { Err(Cause::WrongLength { holds, given }) }
}

/// Evaluates `$quantized` with `T` as the port's element type and `$affine` as its scale, or else `$float`.
macro_rules! as_real {
    ($port:expr, |$affine:ident, $T:ident| $quantized:expr, $float:expr) => {
        match ($port.quantization(), $port.dtype()) {
            (Some($affine), TensorType::Int8) => as_real!(@with $T = i8, $quantized),
            (Some($affine), TensorType::Uint8) => as_real!(@with $T = u8, $quantized),
            (Some($affine), TensorType::Int16) => as_real!(@with $T = i16, $quantized),
            _ => $float,
        }
    };
    (@with $T:ident = $element:ty, $body:expr) => {{
        type $T = $element;
        $body
    }};
}

/// An input, ready to be set.
pub struct Input<'a> {
    pub(crate) port: Port<'a>,
    pub(crate) bytes: &'a mut [u8],
    /// The interpreter's record of the inputs that are still to be set, and this one's bit in it.
    pub(crate) unset: (&'a mut u32, u32),
}

impl<'a> Input<'a> {
    /// Its bytes, to be filled in place. They hold no earlier input unless inputs are preserved.
    pub fn into_bytes(self) -> &'a mut [u8] {
        *self.unset.0 &= !self.unset.1;
        self.bytes
    }

    /// Its elements, to be filled in place. They hold no earlier input unless inputs are preserved.
    pub fn into_slice<T: Element>(self) -> Result<&'a mut [T], Error> {
        self.port.require_type(T::TYPE)?;
        Ok(bytemuck::try_cast_slice_mut(self.into_bytes()).map_err(|_| MISALIGNED)?)
    }

    fn into_exactly<T: Element>(self, len: usize) -> Result<&'a mut [T], Error> {
        self.port.require_type(T::TYPE)?;
        require_length(self.bytes.len() / size_of::<T>(), len)?;
        self.into_slice()
    }

    /// Copies in values of the input's own type.
    pub fn set<T: Element>(self, values: &[T]) -> Result<(), Error> {
        self.into_exactly(values.len()).map(|slice| slice.copy_from_slice(values))
    }

    /// Copies in real numbers, quantizing them if the input is quantized.
    pub fn set_real(self, values: &[f32]) -> Result<(), Error> {
        as_real!(
            self.port,
            |affine, T| {
                let pairs = self.into_exactly::<T>(values.len())?.iter_mut().zip(values);
                pairs.for_each(|(stored, &real)| *stored = affine.quantize(real));
                Ok(())
            },
            self.set(values)
        )
    }
}

impl<'a> Deref for Input<'a> {
    type Target = Port<'a>;

    fn deref(&self) -> &Port<'a> {
        &self.port
    }
}

/// A result of the last invocation.
#[derive(Clone, Copy)]
pub struct Output<'a> {
    pub(crate) port: Port<'a>,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Output<'a> {
    /// Its bytes.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Its elements, in its own type.
    pub fn as_slice<T: Element>(&self) -> Result<&'a [T], Error> {
        self.port.require_type(T::TYPE)?;
        Ok(bytemuck::try_cast_slice(self.bytes).map_err(|_| MISALIGNED)?)
    }

    /// Copies out real numbers, dequantizing them if the output is quantized.
    pub fn copy_real(&self, values: &mut [f32]) -> Result<(), Error> {
        fn copy<T: Element>(from: &[T], to: &mut [f32], real: impl Fn(T) -> f32) -> Result<(), Error> {
            require_length(from.len(), to.len())?;
            to.iter_mut().zip(from).for_each(|(to, &from)| *to = real(from));
            Ok(())
        }
        as_real!(
            self.port,
            |affine, T| copy(self.as_slice::<T>()?, values, |value| affine.dequantize(value)),
            copy(self.as_slice()?, values, |value| value)
        )
    }
}

impl<'a> Deref for Output<'a> {
    type Target = Port<'a>;

    fn deref(&self) -> &Port<'a> {
        &self.port
    }
}
