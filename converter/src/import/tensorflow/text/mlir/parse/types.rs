//! Types.

use nom::Parser as _;
use nom::branch::alt;
use nom::character::complete::{char, i64};
use nom::combinator::not;
use nom::sequence::preceded;

use super::super::super::scan::{Token, word};
use super::super::syntax::Type;
use super::{Parser, ROUND, sigil_name};
use crate::Result;
use crate::import::tensorflow::tensor;

/// The `DataType` of a type of MLIR's own, or 0.
fn builtin(name: &str) -> i32 {
    let name = match name.strip_prefix('s').unwrap_or(name) {
        "f16" => "HALF",
        "bf16" => "BFLOAT16",
        "f32" => "FLOAT",
        "f64" => "DOUBLE",
        "i1" => "BOOL",
        "index" => "INT64",
        integer => &integer.replacen('i', "int", 1).to_uppercase(),
    };
    code(name)
}

/// The `DataType` of a type of TensorFlow's dialect, such as `qint8` or `f32ref`, or 0.
fn of_dialect(name: &str) -> i32 {
    let name = name.strip_suffix("ref").unwrap_or(name);
    Some(code(&name.to_uppercase())).filter(|&code| code != 0).unwrap_or_else(|| builtin(name))
}

fn code(name: &str) -> i32 {
    tensor::code(&format!("DT_{name}")).unwrap_or(0)
}

fn is_builtin(name: &str) -> bool {
    let digits = name.trim_start_matches(['s', 'u', 'i', 'b', 'f', 't']);
    matches!(name, "index" | "none" | "vector" | "memref" | "tuple")
        || (digits != name && digits.starts_with(|c: char| c.is_ascii_digit()))
}

/// A size, or -1 for `?`.
fn size(text: &str) -> Token<'_, i64> {
    alt((preceded(not(char('-')), i64), char('?').map(|_| -1))).parse(text)
}

impl Parser<'_> {
    pub(super) fn value_type(&mut self) -> Result<Type> {
        let start = self.place();
        if let Some(name) = self.take(sigil_name) {
            if let Some(&alias) = self.aliases.get(name) {
                return self.expand(alias, Self::value_type);
            }
            return match name.split_once('.') {
                Some(("!tf_type" | "!tf", name)) => self.dialect_type(name),
                None if !self.sees("<") => Err(self.error(start, format!("the alias {name} is not defined"))),
                _ => self.skip_parameters().map(|()| Type::default()),
            };
        }
        if self.keyword("tensor") {
            return self.tensor_type();
        }
        let dtype = if self.keyword("complex") {
            code(if self.sees("<f64") { "COMPLEX128" } else { "COMPLEX64" })
        } else {
            builtin(self.require(word.map_opt(|name| is_builtin(name).then_some(name)), "a type")?)
        };
        self.skip_parameters().map(|()| Type { dtype, ..Type::default() })
    }

    fn dialect_type(&mut self, name: &str) -> Result<Type> {
        let contents = if self.sees("<") { self.list(("<", ">"), Self::value_type)? } else { Vec::new() };
        Ok(Type { dtype: of_dialect(name), dims: None, contents: contents.into_iter().next().map(Box::new) })
    }

    fn tensor_type(&mut self) -> Result<Type> {
        self.open("<")?;
        let dims = self.dims();
        let element = self.value_type()?;
        if self.eat(",") {
            self.attribute()?;
        }
        self.close(">").map(|()| Type { dims, ..element })
    }

    /// Sizes, each with the `x` after it if there is one. `*` means that there is no rank.
    pub(super) fn dims(&mut self) -> Option<Vec<i64>> {
        if self.eat("*") {
            self.eat("x");
            return None;
        }
        let mut dims = Vec::new();
        while let Some(size) = self.take(size) {
            dims.push(size);
            if !self.eat("x") {
                break;
            }
        }
        Some(dims)
    }

    /// Reads `(operands) -> results`, and returns how many operands there are, and the results.
    pub(super) fn function_type(&mut self) -> Result<(usize, Vec<Type>)> {
        let operands = self.list(ROUND, Self::value_type)?.len();
        self.expect("->")?;
        Ok((
            operands,
            if self.sees("(") { self.list(ROUND, Self::value_type)? } else { vec![self.value_type()?] },
        ))
    }
}
