//! Operations in their generic form, and their regions.

use nom::Parser as _;
use nom::character::complete::{char, usize};
use nom::combinator::{opt, recognize};
use nom::sequence::preceded;

use super::super::super::scan::{Token, word};
use super::super::syntax::{Operation, Region, Type, Use};
use super::{Parser, ROUND, suffix};
use crate::Result;

pub(super) fn value_name(text: &str) -> Token<'_, &str> {
    recognize((char('%'), suffix)).parse(text)
}

/// Why the operation `name` is not read, if its whole dialect is known not to be.
fn refusal(name: &str) -> Option<String> {
    let dialect = match name.split_once('.')?.0 {
        "stablehlo" | "vhlo" | "chlo" => "StableHLO",
        "mhlo" | "xla_hlo" | "lmhlo" => "MHLO",
        "tfl" => {
            return Some(format!(
                "{name} is already converted: give the TensorFlow source or the .tflite file"
            ));
        }
        "tfg" => return Some(format!("{name} is in the tfg dialect, which is not read: give the GraphDef")),
        "tfr" => return Some(format!("{name} is in the tfr dialect, which is not read: write a func.func")),
        _ => return None,
    };
    Some(format!("{name} is {dialect}, which is not supported: export the model with TensorFlow's operators"))
}

impl<'a> Parser<'a> {
    pub(super) fn operation(&mut self) -> Result<Operation<'a>> {
        let mut results = Vec::new();
        if self.sees("%") {
            results = self.separated(|parser| {
                let name = parser.require(value_name, "a result's name")?;
                Ok((name, if parser.eat(":") { parser.require(usize, "a number of results")? } else { 1 }))
            })?;
            self.expect("=")?;
        }
        let (start, is_generic) = (self.place(), self.sees("\""));
        let mut operation = if is_generic {
            Operation::new(start, self.name()?)
        } else {
            Operation::new(start, self.require(word, "an operation")?)
        };
        if let Some(reason) = refusal(&operation.name) {
            return Err(self.error(start, reason));
        }
        operation.results = results;
        if is_generic { self.generic_form(&mut operation) } else { self.custom_form(&mut operation) }?;
        operation.location.extend(self.location()?);
        Ok(operation)
    }

    fn generic_form(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        operation.operands = self.list(ROUND, Self::operand)?;
        if self.sees("[") {
            return Err(self.several_blocks());
        }
        if self.eat("<") {
            operation.attributes = self.dictionary()?;
            self.expect(">")?;
        }
        if self.sees("(") {
            operation.regions = self.list(ROUND, |parser| parser.region(Vec::new()))?;
        }
        operation.attributes.extend(self.dictionary()?);
        self.signature(operation)
    }

    /// Reads `: (operands) -> results`.
    pub(super) fn signature(&mut self, operation: &mut Operation) -> Result<()> {
        self.expect(":")?;
        let (start, (operands, results)) = (self.place(), self.function_type()?);
        if operands != operation.operands.len() {
            return Err(
                self.error(start, format!("expected the types of {} operands", operation.operands.len()))
            );
        }
        if !operation.results.is_empty() && results.len() != operation.result_count() {
            return Err(
                self.error(start, format!("expected the types of {} results", operation.result_count()))
            );
        }
        operation.result_types = results;
        Ok(())
    }

    pub(super) fn operand(&mut self) -> Result<Use<'a>> {
        let place = self.place();
        let (name, index) =
            self.require((value_name, opt(preceded(char('#'), usize))), "a value such as %0")?;
        Ok(Use { place, name, index: index.unwrap_or(0) })
    }

    /// Reads `{...}`. The block has `arguments` unless it lists its own.
    pub(super) fn region(&mut self, arguments: Vec<(&'a str, Type)>) -> Result<Region<'a>> {
        let (start, mut region) = (self.place(), Region { arguments, operations: Vec::new() });
        self.open("{")?;
        if self.take((char('^'), suffix)).is_some() {
            if self.sees("(") {
                region.arguments = self.list(ROUND, |parser| {
                    let name = parser.require(value_name, "an argument's name")?;
                    parser.expect(":")?;
                    let stated = parser.value_type()?;
                    parser.location().map(|_| (name, stated))
                })?;
            }
            self.expect(":")?;
        }
        while !self.closes("}") {
            if self.is_finished() {
                return Err(self.error(start, "this '{' has no end: the text is cut short"));
            }
            if self.sees("^") {
                return Err(self.several_blocks());
            }
            region.operations.push(self.operation()?);
        }
        Ok(region)
    }

    fn several_blocks(&self) -> crate::Error {
        self.error(self.place(), "branches between blocks are not supported: use tf.If and tf.While")
    }
}
