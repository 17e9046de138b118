//! The elements of constants: lists, splats, hexadecimal strings and resources.

use half::{bf16, f16};

use super::super::super::scan::{Place, atom, integer};
use super::super::syntax::{Attribute, Type};
use super::{CURLY, Parser, ROUND, SQUARE};
use crate::import::tensorflow::{proto, tensor};
use crate::{Error, Result};

/// What starts the section of resources at the end of a file.
pub(super) const RESOURCES: &str = "{-#";

const ELIDED: &str = "this constant's elements were left out when the text was printed: print it again \
                      without --mlir-elide-elementsattrs-if-larger";

/// The value of a float of the `DataType` called `dtype`. A hexadecimal one gives its bits.
pub(super) fn real(atom: &str, dtype: &str) -> Option<f64> {
    if !atom.starts_with("0x") {
        return atom.parse().ok();
    }
    let bits = integer(atom)?;
    Some(match dtype {
        "HALF" => f16::from_bits(bits.try_into().ok()?).into(),
        "BFLOAT16" => bf16::from_bits(bits.try_into().ok()?).into(),
        "FLOAT" | "COMPLEX64" => f32::from_bits(bits.try_into().ok()?).into(),
        _ => f64::from_bits(bits.try_into().ok()?),
    })
}

/// The bytes in a number of the `DataType` called `dtype`, and the numbers in an element.
fn layout(dtype: &str) -> Option<(usize, usize)> {
    Some(match dtype.trim_start_matches(['Q', 'U']) {
        "BOOL" | "INT8" => (1, 1),
        "HALF" | "BFLOAT16" | "INT16" => (2, 1),
        "FLOAT" | "INT32" => (4, 1),
        "DOUBLE" | "INT64" => (8, 1),
        "COMPLEX64" => (4, 2),
        _ => return None,
    })
}

/// The bits of a number that is `width` bytes wide.
fn bits(atom: &str, dtype: &str, width: usize) -> Option<u64> {
    Some(match (dtype, atom) {
        ("BOOL", "true" | "1") => 1,
        ("BOOL", "false" | "0") => 0,
        ("BOOL", _) => return None,
        ("HALF", _) => f16::from_f64(real(atom, dtype)?).to_bits().into(),
        ("BFLOAT16", _) => bf16::from_f64(real(atom, dtype)?).to_bits().into(),
        ("FLOAT" | "COMPLEX64", _) => (real(atom, dtype)? as f32).to_bits().into(),
        ("DOUBLE", _) => real(atom, dtype)?.to_bits(),
        // MLIR's integers have no sign, so either reading of the bits may be written.
        _ => {
            integer(atom).filter(|value| (-(1 << (8 * width - 1))..1 << (8 * width)).contains(value))? as u64
        }
    })
}

/// Lists the one number in `bytes`, so that it is repeated only if the constant is needed.
fn list_number(tensor: &mut proto::Tensor, bytes: &[u8]) {
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    match tensor::name(tensor.dtype) {
        "FLOAT" => tensor.floats.push(f32::from_bits(bits as u32)),
        "COMPLEX64" => tensor.complex.push(f32::from_bits(bits as u32)),
        "DOUBLE" => tensor.doubles.push(f64::from_bits(bits)),
        "HALF" | "BFLOAT16" => tensor.halves.push(bits as i32),
        "BOOL" => tensor.flags.push(bits != 0),
        "INT64" => tensor.wide.push(bits as i64),
        "UINT32" => tensor.unsigned.push(bits as u32),
        "UINT64" => tensor.wide_unsigned.push(bits),
        _ => tensor.narrow.push(bits as i32),
    }
}

fn count(stated: &Type) -> usize {
    stated.dims.iter().flatten().fold(1, |count, &dim| count.saturating_mul(dim as usize))
}

impl<'a> Parser<'a> {
    /// What follows `dense`.
    pub(super) fn dense(&mut self) -> Result<Attribute> {
        self.expect("<")?;
        let (start, mut numbers) = (self.place(), Vec::new());
        let hex = self.sees("\"").then(|| self.bytes()).transpose()?;
        let dims = if hex.is_some() || self.sees(">") { Vec::new() } else { self.elements(&mut numbers)? };
        self.expect(">")?;
        let stated = self.constant_type()?;
        let dtype = tensor::name(stated.dtype);
        // The front end refuses such a type by name, if the constant is needed.
        let Some((width, _)) = layout(dtype) else { return self.constant(start, &stated, Vec::new()) };
        if !dims.is_empty() && !stated.dims.iter().flatten().rev().eq(&dims) && !numbers.is_empty() {
            return Err(self.misfit(start));
        }
        let mut bytes = Vec::new();
        if let Some(hex) = hex {
            bytes = self.decode(start, &hex)?;
            // Truth values may be packed, eight to a byte.
            if dtype == "BOOL" && bytes.len() == count(&stated).div_ceil(8) {
                bytes = (0..count(&stated)).map(|index| bytes[index / 8] >> (index % 8) & 1).collect();
            }
        }
        for (place, number) in numbers {
            let bits = bits(number, dtype, width)
                .ok_or_else(|| self.error(place, format!("this is not a number of the type DT_{dtype}")))?;
            bytes.extend_from_slice(&bits.to_le_bytes()[..width]);
        }
        self.constant(start, &stated, bytes)
    }

    /// Appends the numbers of an element or of nested lists, and returns their sizes, innermost first.
    fn elements(&mut self, numbers: &mut Vec<(Place, &'a str)>) -> Result<Vec<i64>> {
        let start = self.place();
        if self.sees("[") {
            let mut inner = None;
            let rows = self.list(SQUARE, |parser| {
                let dims = parser.elements(numbers)?;
                if *inner.get_or_insert_with(|| dims.clone()) != dims {
                    return Err(parser.error(start, "the rows of this list differ in size"));
                }
                Ok(())
            })?;
            return Ok([inner.unwrap_or_default(), vec![rows.len() as i64]].concat());
        }
        let mut number = |parser: &mut Self| {
            let place = parser.place();
            parser.require(atom, "a number").map(|number| numbers.push((place, number)))
        };
        if self.sees("(") {
            self.list(ROUND, number)?;
        } else if self.sees("\"") {
            self.bytes()?;
        } else {
            number(self)?;
        }
        Ok(Vec::new())
    }

    fn constant_type(&mut self) -> Result<Type> {
        self.expect(":")?;
        let (start, stated) = (self.place(), self.value_type()?);
        if stated.dims.as_ref().is_none_or(|dims| dims.iter().any(|&dim| dim < 0)) {
            return Err(self.error(start, "a constant must be a tensor of known shape"));
        }
        Ok(stated)
    }

    /// The constant whose elements, or whose one repeated element, are `bytes`.
    fn constant(&self, start: Place, stated: &Type, bytes: Vec<u8>) -> Result<Attribute> {
        let mut tensor = proto::Tensor { dtype: stated.dtype, shape: stated.shape(), ..Default::default() };
        if let Some((width, parts)) = layout(tensor::name(stated.dtype)) {
            if bytes.len() == count(stated).saturating_mul(width * parts) {
                tensor.raw = bytes.into();
            } else if bytes.len() == width * parts {
                bytes.chunks(width).for_each(|number| list_number(&mut tensor, number));
            } else {
                return Err(self.misfit(start));
            }
        }
        Ok(Attribute::Tensor(Box::new(tensor)))
    }

    fn misfit(&self, start: Place) -> Error {
        self.error(start, "these elements do not fit the shape of their type")
    }

    fn decode(&self, start: Place, hex: &[u8]) -> Result<Vec<u8>> {
        let bytes = hex.strip_prefix(b"0x").and_then(|digits| hex::decode(digits).ok());
        bytes.ok_or_else(|| self.error(start, "expected 0x and pairs of hexadecimal digits in this string"))
    }

    /// A `TensorProto` as the hexadecimal digits of its text, with the type that follows it.
    pub(super) fn opaque(&mut self, start: Place, hex: Option<&Vec<u8>>) -> Result<Attribute> {
        self.constant_type()?;
        match self.text_attribute(start, self.decode(start, hex.map_or(&[], Vec::as_slice))?.into())? {
            tensor @ Attribute::Tensor(_) => Ok(tensor),
            _ => Err(self.error(start, ELIDED)),
        }
    }

    /// What follows `dense_resource`.
    pub(super) fn dense_resource(&mut self) -> Result<Attribute> {
        /// A resource starts with its alignment.
        const HEADER: usize = 4;

        self.expect("<")?;
        let (start, name) = (self.place(), self.name()?);
        self.expect(">")?;
        let stated = self.constant_type()?;
        let resource = *self.resources.get(&name).ok_or_else(|| self.error(start, ELIDED))?;
        let hex = self.expand(resource, Self::bytes)?;
        self.constant(start, &stated, self.decode(resource.0, &hex)?.into_iter().skip(HEADER).collect())
    }

    /// Notes where each resource is, since they come after their uses.
    pub(super) fn find_resources(&mut self) -> Result<()> {
        let resume = self.place();
        if self.text().trim_end().ends_with("#-}") && self.seek_last(RESOURCES) {
            self.expect(RESOURCES)?;
            self.separated(Self::resource)?;
            self.seek(resume);
        }
        Ok(())
    }

    /// `name: "data"`, or `name: {more of them}`.
    fn resource(&mut self) -> Result<()> {
        let name = self.name()?;
        self.expect(":")?;
        if self.sees("{") {
            return self.list(CURLY, Self::resource).map(drop);
        }
        let data = self.span(Self::name)?;
        self.resources.insert(name, data);
        Ok(())
    }
}
