//! Protobuf's text format. Unknown fields are skipped, since newer TensorFlows write more.

use std::collections::BTreeMap;
use std::str::FromStr;

use bytes::Bytes;
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::take_till1;
use nom::character::complete::{anychar, char, one_of};
use nom::sequence::{delimited, preceded};

use super::scan::{Escape, Scanner, Token, atom, digits, integer, word};
use crate::Result;

pub(super) const COMMENT: &str = "#";

/// Reads a whole text as a message.
pub(in super::super) fn read<M: Message>(bytes: &[u8]) -> Result<M> {
    let (mut scanner, mut message) = (Scanner::new(bytes, COMMENT)?, M::default());
    while !scanner.is_finished() {
        field(&mut scanner, &mut message)?;
    }
    Ok(message)
}

/// A message, some of whose fields have names that it knows.
pub(in super::super) trait Message: Default {
    /// Reads the value of the field `name`.
    fn read_field(&mut self, name: &str, value: Value) -> Result<()>;
}

/// The place where a field's value comes next.
pub(in super::super) struct Value<'s, 'a>(&'s mut Scanner<'a>);

impl Value<'_, '_> {
    /// Merges the value into `field`: a list grows, and a number is replaced.
    pub fn merge<F: Field>(self, field: &mut F) -> Result<()> {
        field.read(self)
    }

    pub fn get<F: Field>(self) -> Result<F> {
        let mut field = F::default();
        field.read(self).map(|()| field)
    }

    pub fn skip(self) -> Result<()> {
        self.get::<Vec<Unknown>>().map(drop)
    }

    /// Reads a number or a word, which `parse` must accept. `what` describes it.
    pub fn scalar<T>(self, what: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
        self.0.require(atom.map_opt(parse), what)
    }
}

/// The type of a field.
pub(in super::super) trait Field: Default {
    fn read(&mut self, value: Value) -> Result<()>;
}

fn field(scanner: &mut Scanner, message: &mut impl Message) -> Result<()> {
    let extension = delimited(char('['), take_till1(|c| c == ']' || c == '\n'), char(']'));
    // Printers write the number of a field that they do not know.
    let name = scanner.require(alt((word, atom, extension)), "the name of a field")?;
    if !scanner.eat(":") && !["{", "<", "["].iter().any(|open| scanner.sees(open)) {
        return Err(scanner.expected("':' or '{'"));
    }
    message.read_field(name, Value(scanner))?;
    scanner.take(one_of(",;"));
    Ok(())
}

impl<M: Message> Field for M {
    fn read(&mut self, Value(scanner): Value) -> Result<()> {
        let (start, (open, close)) =
            (scanner.place(), if scanner.sees("<") { ("<", ">") } else { ("{", "}") });
        scanner.open(open)?;
        while !scanner.closes(close) {
            if scanner.is_finished() {
                return Err(scanner.error(start, format!("this '{open}' has no end: the text is cut short")));
            }
            field(scanner, self)?;
        }
        Ok(())
    }
}

impl<F: Field> Field for Vec<F> {
    fn read(&mut self, Value(scanner): Value) -> Result<()> {
        if !scanner.eat("[") {
            return Value(scanner).get().map(|item| self.push(item));
        }
        while !scanner.eat("]") {
            self.push(Value(scanner).get()?);
            if !scanner.eat(",") && !scanner.sees("]") {
                return Err(scanner.expected("',' or ']'"));
            }
        }
        Ok(())
    }
}

impl<F: Field> Field for Option<F> {
    fn read(&mut self, value: Value) -> Result<()> {
        self.get_or_insert_default().read(value)
    }
}

/// An entry of a map.
#[derive(Default)]
struct Entry<F> {
    key: String,
    value: F,
}

impl<F: Field> Message for Entry<F> {
    fn read_field(&mut self, name: &str, value: Value) -> Result<()> {
        match name {
            "key" => value.merge(&mut self.key),
            "value" => value.merge(&mut self.value),
            _ => value.skip(),
        }
    }
}

impl<F: Field> Field for BTreeMap<String, F> {
    fn read(&mut self, value: Value) -> Result<()> {
        self.extend(value.get::<Vec<Entry<F>>>()?.into_iter().map(|entry| (entry.key, entry.value)));
        Ok(())
    }
}

/// A value of any type.
#[derive(Default)]
struct Unknown;

/// A message with no known field.
#[derive(Default)]
struct Opaque;

impl Message for Opaque {
    fn read_field(&mut self, _: &str, value: Value) -> Result<()> {
        value.skip()
    }
}

impl Field for Unknown {
    fn read(&mut self, value: Value) -> Result<()> {
        if value.0.sees("{") || value.0.sees("<") {
            Opaque.read(value)
        } else if quote(value.0).is_some() {
            Bytes::new().read(value)
        } else {
            value.scalar("a value", |_| Some(()))
        }
    }
}

fn quote(scanner: &Scanner) -> Option<char> {
    [("\"", '"'), ("'", '\'')].into_iter().find(|(symbol, _)| scanner.sees(symbol)).map(|(_, quote)| quote)
}

fn escape(text: &str) -> Token<'_, Escape> {
    let byte = alt((digits(1, 3, 8), preceded(one_of("xX"), digits(1, 2, 16)))).map_res(u8::try_from);
    let point = alt((preceded(char('u'), digits(4, 4, 16)), preceded(char('U'), digits(8, 8, 16))));
    let named = anychar.map_opt(|c| Some(b"\x07\x08\x0c\n\r\t\x0b\\'\"?"["abfnrtv\\'\"?".find(c)?]));
    alt((alt((byte, named)).map(Escape::Byte), point.map_opt(char::from_u32).map(Escape::Character)))
        .parse(text)
}

impl Field for Bytes {
    fn read(&mut self, Value(scanner): Value) -> Result<()> {
        quote(scanner).ok_or_else(|| scanner.expected("a string"))?;
        let mut bytes = Vec::new();
        while let Some(quote) = quote(scanner) {
            scanner.string(quote, escape, &mut bytes)?;
        }
        *self = bytes.into();
        Ok(())
    }
}

impl Field for String {
    fn read(&mut self, Value(scanner): Value) -> Result<()> {
        let (start, bytes) = (scanner.place(), Value(scanner).get::<Bytes>()?);
        scanner.utf8(start, bytes.into()).map(|text| *self = text)
    }
}

/// An integer, which is octal if it starts with a zero.
pub(super) fn whole<T: TryFrom<i128>>(atom: &str) -> Option<T> {
    let is_octal = atom.trim_start_matches('-').starts_with('0') && !atom.contains(['x', 'X']);
    if is_octal { i128::from_str_radix(atom, 8).ok() } else { integer(atom) }?.try_into().ok()
}

fn real<T: FromStr>(atom: &str) -> Option<T> {
    atom.parse().ok().or_else(|| atom.strip_suffix(['f', 'F'])?.parse().ok())
}

fn flag(atom: &str) -> Option<bool> {
    match atom {
        "true" | "True" | "t" | "1" => Some(true),
        "false" | "False" | "f" | "0" => Some(false),
        _ => None,
    }
}

macro_rules! scalars {
    ($($type:ty: $what:literal, $parse:expr;)*) => {$(
        impl Field for $type {
            fn read(&mut self, value: Value) -> Result<()> {
                value.scalar($what, $parse).map(|scalar| *self = scalar)
            }
        }
    )*};
}

scalars! {
    i32: "a 32-bit integer", whole;
    i64: "a 64-bit integer", whole;
    u32: "an unsigned 32-bit integer", whole;
    u64: "an unsigned 64-bit integer", whole;
    f32: "a number", real;
    f64: "a number", real;
    bool: "true or false", flag;
}

/// Says which field of a struct each name in the text stands for. `as` reads a value as another type first.
macro_rules! messages {
    ($($message:ty { $($name:literal => $field:ident $(as $spelled:ty)?),* $(,)? })*) => {$(
        impl $crate::import::tensorflow::text::Message for $message {
            fn read_field(
                &mut self,
                name: &str,
                value: $crate::import::tensorflow::text::Value,
            ) -> $crate::Result<()> {
                match name {
                    $($name => messages!(@read value, self.$field $(, $spelled)?),)*
                    _ => value.skip(),
                }
            }
        }
    )*};
    (@read $value:ident, $field:expr) => { $value.merge(&mut $field) };
    (@read $value:ident, $field:expr, $spelled:ty) => { $value.get::<$spelled>().map(|read| $field = read.into()) };
}
pub(in super::super) use messages;
