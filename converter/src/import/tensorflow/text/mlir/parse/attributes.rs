//! Attributes, except the elements of constants.

use bytes::Bytes;
use nom::character::complete::one_of;
use nom::combinator::peek;
use nom::sequence::preceded;

use super::super::super::protobuf;
use super::super::super::scan::{Place, atom, integer, word};
use super::super::syntax::{Attribute, Dictionary, Type};
use super::{CURLY, Parser, SQUARE, dense, sigil_name};
use crate::import::tensorflow::tensor;
use crate::{Error, Result};

impl Parser<'_> {
    /// Reads `{key = value, ...}` if it is next.
    pub(super) fn dictionary(&mut self) -> Result<Dictionary> {
        if !self.sees("{") || self.sees(dense::RESOURCES) {
            return Ok(Dictionary::new());
        }
        let entry = |parser: &mut Self| {
            Ok((parser.name()?, if parser.eat("=") { parser.attribute()? } else { Attribute::Flag(true) }))
        };
        Ok(self.list(CURLY, entry)?.into_iter().collect())
    }

    pub(super) fn attribute(&mut self) -> Result<Attribute> {
        let start = self.place();
        if self.sees("\"") {
            let text = self.bytes()?;
            self.annotation()?;
            self.text_attribute(start, text.into())
        } else if self.sees("[") {
            self.list(SQUARE, Self::attribute).map(Attribute::Array)
        } else if self.sees("{") {
            self.dictionary().map(Attribute::Dictionary)
        } else if self.sees("(") {
            self.function_type().map(|_| Attribute::Unread)
        } else if self.sees("@") {
            let mut name = self.symbol()?;
            while self.eat("::") {
                name = self.symbol()?;
            }
            Ok(Attribute::Symbol(name, Dictionary::new()))
        } else if self.sees("#") {
            self.dialect_attribute()
        } else if let Some(number) = self.take(preceded(peek(one_of("+-0123456789")), atom)) {
            let dtype = self.annotation()?.map(|annotation| annotation.dtype);
            self.number(start, number, dtype)
        } else {
            self.named_attribute()
        }
    }

    /// The type after a value, if it has one.
    fn annotation(&mut self) -> Result<Option<Type>> {
        self.eat(":").then(|| self.value_type()).transpose()
    }

    fn number(&self, start: Place, atom: &str, dtype: Option<i32>) -> Result<Attribute> {
        let attribute = match (dtype.map(tensor::name), integer(atom)) {
            (Some("BOOL"), Some(flag)) => Some(Attribute::Flag(flag != 0)),
            (Some("FLOAT" | "DOUBLE" | "HALF" | "BFLOAT16"), _) | (None, None) => {
                dense::real(atom, dtype.map_or("DOUBLE", tensor::name))
                    .map(|real| Attribute::Real(real as f32))
            }
            // Unsigned ones, such as hashes, keep their bits.
            (_, Some(integer)) => Some(Attribute::Integer(integer as i64)),
            (Some("INVALID"), None) => Some(Attribute::Unread),
            _ => None,
        };
        attribute.ok_or_else(|| self.error(start, "this is not a number of its type"))
    }

    /// A string. Old versions of TensorFlow wrote types, shapes and tensors as strings.
    pub(super) fn text_attribute(&self, start: Place, text: Bytes) -> Result<Attribute> {
        let within = |error: Error| self.error(start, format!("inside this string, {error}"));
        if let Some(dtype) = text.strip_prefix(b"tfdtype$") {
            let dtype = str::from_utf8(dtype).ok().and_then(tensor::code).unwrap_or(0);
            Ok(Attribute::Type(Type { dtype, ..Type::default() }))
        } else if let Some(shape) = text.strip_prefix(b"tfshape$") {
            // The types of the results say the same, so one that cannot be read is no loss.
            Ok(protobuf::read(shape).map_or(Attribute::Unread, Attribute::Shape))
        } else if let Some(tensor) = text.strip_prefix(b"tftensor$") {
            protobuf::read(tensor).map(|tensor| Attribute::Tensor(Box::new(tensor))).map_err(within)
        } else {
            Ok(Attribute::Text(text))
        }
    }

    /// One that starts with a word, or a type.
    fn named_attribute(&mut self) -> Result<Attribute> {
        let start = self.place();
        match self.take(word) {
            Some("true" | "unit") => Ok(Attribute::Flag(true)),
            Some("false") => Ok(Attribute::Flag(false)),
            Some("dense") => self.dense(),
            Some("dense_resource") => self.dense_resource(),
            Some("opaque") => {
                self.list(("<", ">"), Self::bytes).and_then(|parts| self.opaque(start, parts.last()))
            }
            Some("array") => self.array(),
            Some("sparse") => {
                Err(self.error(start, "sparse constants are not read: write this one as dense"))
            }
            Some("affine_map" | "affine_set" | "strided") => {
                self.skip_parameters().map(|()| Attribute::Unread)
            }
            Some("loc") => {
                self.seek(start);
                self.location().map(|_| Attribute::Unread)
            }
            _ => {
                self.seek(start);
                let parsed = self.value_type();
                if self.place() == start {
                    Err(self.expected("an attribute"))
                } else {
                    parsed.map(Attribute::Type)
                }
            }
        }
    }

    /// `array<i64: 1, 2>`.
    fn array(&mut self) -> Result<Attribute> {
        self.expect("<")?;
        let dtype = self.value_type()?.dtype;
        let item = |parser: &mut Self| match (parser.place(), parser.require(atom, "a number")?) {
            (_, flag @ ("true" | "false")) => Ok(Attribute::Flag(flag == "true")),
            (start, number) => parser.number(start, number, Some(dtype)),
        };
        let items = if self.eat(":") { self.separated(item)? } else { Vec::new() };
        self.expect(">").map(|()| Attribute::Array(items))
    }

    fn dialect_attribute(&mut self) -> Result<Attribute> {
        let start = self.place();
        let name = self.require(sigil_name, "an attribute")?;
        if let Some(&alias) = self.aliases.get(name) {
            return self.expand(alias, Self::attribute);
        }
        let kind = match name.split_once('.') {
            Some(("#tf_type" | "#tf", kind)) if self.sees("<") => kind,
            None if name == "#tf_type" && self.eat("<") => {
                if self.keyword("tensor_proto") {
                    self.expect(":")?;
                    let hex = self.bytes()?;
                    self.expect(">")?;
                    return self.opaque(start, Some(&hex));
                }
                return self.skip_to_end_of_parameters().map(|()| Attribute::Unread);
            }
            None if !self.sees("<") && !name.starts_with("#loc") => {
                return Err(self.error(start, format!("the alias {name} is not defined")));
            }
            _ => "",
        };
        if !matches!(kind, "shape" | "func" | "placeholder") {
            self.skip_parameters()?;
            return self.annotation().map(|_| Attribute::Unread);
        }
        self.open("<")?;
        let attribute = match kind {
            "shape" => Attribute::Shape(Type { dims: self.dims(), ..Type::default() }.shape()),
            "placeholder" => Attribute::Placeholder(self.name()?),
            _ => {
                let name = if self.sees("@") { self.symbol()? } else { self.name()? };
                self.eat(",");
                Attribute::Symbol(name, self.dictionary()?)
            }
        };
        self.close(">").map(|()| attribute)
    }
}
