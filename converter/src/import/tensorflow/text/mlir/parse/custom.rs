//! The custom forms of operations: modules, functions and those of `tf_executor`.

use nom::character::complete::i64;

use super::super::syntax::{Attribute, Dictionary, Operation, Region, Use};
use super::operations::value_name;
use super::{Parser, ROUND, SQUARE};
use crate::Result;

impl<'a> Parser<'a> {
    /// Reads what follows the name of `operation`, and gives it the name of its generic form.
    pub(super) fn custom_form(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let generic = match &*operation.name {
            "module" => Some("builtin.module"),
            "func" | "builtin.func" => Some("func.func"),
            "return" => Some("func.return"),
            "call" => Some("func.call"),
            "constant" => Some("arith.constant"),
            _ => None,
        };
        if let Some(generic) = generic {
            operation.name = generic.into();
        }
        match &*operation.name {
            "builtin.module" => {
                self.sees("@").then(|| self.symbol()).transpose()?;
                operation.attributes = self.announced_attributes()?;
                self.region(Vec::new()).map(|region| operation.regions.push(region))
            }
            "func.func" => self.function(operation),
            "func.call" => {
                operation
                    .attributes
                    .insert("callee".into(), Attribute::Symbol(self.symbol()?, Dictionary::new()));
                operation.operands = self.list(ROUND, Self::operand)?;
                operation.attributes.extend(self.dictionary()?);
                self.signature(operation)
            }
            "arith.constant" => {
                operation.attributes = self.dictionary()?;
                operation.attributes.insert("value".into(), self.attribute()?);
                Ok(())
            }
            "tensor.cast" => {
                self.operands_and_types(operation)?;
                self.expect("to")?;
                self.value_type().map(|result| operation.result_types.push(result))
            }
            "tf_executor.graph" | "tf_executor.island" => self.graph_or_island(operation),
            "func.return" | "tf_device.return" => self.operands_and_types(operation),
            name if name.starts_with("tf_executor.") => self.operands_and_types(operation),
            name => Err(self.error(
                operation.place,
                format!("the custom form of {name} is not read: print it with --mlir-print-op-generic"),
            )),
        }
    }

    fn announced_attributes(&mut self) -> Result<Dictionary> {
        if self.keyword("attributes") { self.dictionary() } else { Ok(Dictionary::new()) }
    }

    fn function(&mut self, function: &mut Operation<'a>) -> Result<()> {
        let visibility = ["public", "private", "nested"].into_iter().find(|word| self.keyword(word));
        let name = self.symbol()?;
        let arguments = self.list(ROUND, |parser| {
            let name = parser.take(value_name);
            name.map(|_| parser.expect(":")).transpose()?;
            let (stated, attributes) = (parser.value_type()?, parser.dictionary()?);
            parser.location().map(|_| ((name.unwrap_or_default(), stated), Attribute::Dictionary(attributes)))
        })?;
        let of_results = if !self.eat("->") {
            Vec::new()
        } else if self.sees("(") {
            self.list(ROUND, |parser| {
                parser.value_type().and_then(|_| parser.dictionary()).map(Attribute::Dictionary)
            })?
        } else {
            self.value_type().map(|_| Vec::new())?
        };
        let (arguments, of_arguments) = arguments.into_iter().unzip();
        function.attributes = self.announced_attributes()?;
        let implied = [
            ("sym_name", name.into()),
            ("sym_visibility", visibility.unwrap_or("public").to_owned().into()),
            ("arg_attrs", Attribute::Array(of_arguments)),
            ("res_attrs", Attribute::Array(of_results)),
        ];
        for (key, attribute) in implied {
            function.attributes.entry(key.into()).or_insert(attribute);
        }
        if self.sees("{") && !self.sees(super::dense::RESOURCES) {
            function.regions.push(self.region(arguments)?);
        }
        Ok(())
    }

    fn graph_or_island(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        if self.sees("(") {
            operation.operands = self.list(ROUND, Self::operand)?;
        }
        let region = if self.keyword("wraps") {
            /// No text can spell this name.
            const RESULTS: &str = "wrapped";

            self.descend()?;
            let mut wrapped = self.operation()?;
            self.ascend();
            let (place, count) = (wrapped.place, wrapped.result_types.len());
            let mut end = Operation::new(place, "tf_executor.yield");
            wrapped.results = vec![(RESULTS, count)];
            end.operands = (0..count).map(|index| Use { place, name: RESULTS, index }).collect();
            Region { arguments: Vec::new(), operations: vec![wrapped, end] }
        } else {
            self.region(Vec::new())?
        };
        operation.regions.push(region);
        self.dictionary().map(|attributes| operation.attributes = attributes)
    }

    /// The form that terminators and the nodes of TensorFlow 1's control flow share.
    fn operands_and_types(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        if self.sees("[") {
            operation.operands = self.list(SQUARE, Self::operand)?;
        }
        operation.attributes = self.dictionary()?;
        if self.sees("%") {
            operation.operands.extend(self.separated(Self::operand)?);
        }
        for (keyword, key) in
            [("of", "num_outs"), ("frame", "frame_name"), ("parallel_iterations", "parallel_iterations")]
        {
            if self.keyword(keyword) {
                let setting = match self.take(i64) {
                    Some(number) => Attribute::Integer(number),
                    None => self.name()?.into(),
                };
                operation.attributes.insert(key.into(), setting);
            }
        }
        if operation.name == "tf_executor.Enter" {
            operation.attributes.insert("is_constant".into(), Attribute::Flag(self.keyword("constant")));
        }
        if self.sees("(") {
            operation.operands.extend(self.list(ROUND, Self::operand)?);
        }
        operation.attributes.extend(self.dictionary()?);
        if self.eat(":") {
            if self.sees("(") {
                self.function_type().map(drop)
            } else {
                self.separated(Self::value_type).map(drop)
            }?;
        }
        self.dictionary().map(|attributes| operation.attributes.extend(attributes))
    }
}
