//! Turns the operations of one function into nodes.

use std::collections::HashMap;
use std::rc::Rc;

use super::syntax::{Attribute, Operation, Region, Use};
use super::{Module, settings};
use crate::Result;
use crate::import::tensorflow::{proto, tensor};
use crate::limits::Work;

/// What a value's name stands for.
#[derive(Clone)]
pub enum Bound<'m> {
    /// A node's input, and the constant that it is, if it is one.
    Tensor(String, Option<&'m Operation<'m>>),
    /// An order: the node that must run first, if any.
    Control(Option<String>),
    /// The position of the NextIteration node that this token feeds.
    Token(usize),
}

/// The nodes of a function, or of the entry points.
pub struct Body<'m, 'b> {
    pub module: &'b Module<'m>,
    pub nodes: Vec<proto::Node>,
    /// The nodes that run even if no result needs them.
    pub effects: Vec<String>,
    /// What the nodes that are added now must wait for: the controls of their island.
    pub awaited: Option<String>,
    pub values: HashMap<&'m str, Vec<Bound<'m>>>,
    /// The names that are taken, each with how often it was asked for.
    names: HashMap<String, usize>,
}

pub fn writes_variable(operation: &Operation) -> bool {
    ["tf.Assign", "tf.ResourceScatter", "tf.ResourceApply", "tf.ResourceStridedSliceAssign"]
        .iter()
        .any(|prefix| operation.name.starts_with(prefix))
}

fn is_terminator(operation: &Operation) -> bool {
    matches!(
        &*operation.name,
        "func.return" | "tf.Yield" | "tf_executor.fetch" | "tf_executor.yield" | "tf_device.return"
    )
}

/// The operands of the terminator of `region`.
pub fn yielded<'m>(region: &'m Region<'m>) -> &'m [Use<'m>] {
    region.operations.last().filter(|last| is_terminator(last)).map_or(&[], |last| &last.operands)
}

impl<'m, 'b> Body<'m, 'b> {
    pub fn new(module: &'b Module<'m>) -> Self {
        let (nodes, effects, awaited, values, names) = Default::default();
        Self { module, nodes, effects, awaited, values, names }
    }

    /// `wanted`, or a name like it that no node has yet.
    pub fn unique(&mut self, wanted: &str) -> String {
        /// A name is copied for each use, and one location can give it to any number of nodes.
        const LONGEST: usize = 1024;

        let wanted = &wanted[..wanted.floor_char_boundary(LONGEST)];
        let wanted = wanted.strip_suffix(":0").unwrap_or(wanted).replace([':', '^'], "_");
        let mut name = wanted.clone();
        while self.names.contains_key(&name) {
            let count = self.names.entry(wanted.clone()).or_default();
            *count += 1;
            name = format!("{wanted}_{count}");
        }
        self.names.insert(name.clone(), 0);
        name
    }

    /// Adds a node, and returns its name.
    pub fn push(
        &mut self,
        name: &str,
        operator: &str,
        mut inputs: Vec<String>,
        attributes: proto::Attributes,
    ) -> String {
        let name = self.unique(name);
        inputs.extend(self.awaited.iter().map(|node| format!("^{node}")));
        self.nodes.push(proto::Node { name: name.clone(), operator: operator.into(), inputs, attributes });
        name
    }

    /// What the node for `operation` was called before it was printed, or else its line.
    pub fn name_of(&self, operation: &Operation) -> Rc<str> {
        let located = || self.module.file.locations.resolve(&operation.location);
        let stated = operation.attribute("name").text().filter(|name| !name.is_empty()).map(Rc::from);
        stated
            .or_else(located)
            .unwrap_or_else(|| format!("line_{}", self.module.line(operation.place)).into())
    }

    /// Adds the node for `operation`, and returns its first `outputs` outputs. It has `settings` besides its own.
    pub fn node(
        &mut self,
        operation: &'m Operation<'m>,
        operator: &str,
        inputs: Vec<String>,
        settings: proto::Attributes,
        outputs: usize,
    ) -> Vec<Bound<'m>> {
        let mut attributes = settings::of_node(operation, operator);
        attributes.extend(settings);
        self.module.budget.note(Work::Letters(proto::letters(&attributes)));
        let is_stateless = matches!(operation.attribute("is_stateless"), Attribute::Flag(true));
        let calls = ["f", "body", "then_branch", "branches"].iter().any(|key| attributes.contains_key(*key));
        let name = self.push(&self.name_of(operation), operator, inputs, attributes);
        if writes_variable(operation) || (calls && !is_stateless && self.module.has_state) {
            self.effects.push(name.clone());
        }
        let constant = (operator == "Const").then_some(operation);
        (0..outputs).map(|index| Bound::Tensor(format!("{name}:{index}"), constant)).collect()
    }

    pub fn value(&self, operand: &Use) -> Result<Bound<'m>> {
        let Use { place, name, index } = *operand;
        let results = self
            .values
            .get(name)
            .ok_or_else(|| self.module.error(place, format!("{name} is not defined")))?;
        results
            .get(index)
            .cloned()
            .ok_or_else(|| self.module.error(place, format!("{name} has no result {index}")))
    }

    pub fn tensors(&self, operands: &[Use]) -> Result<Vec<String>> {
        let tensor = |operand: &Use| match self.value(operand)? {
            Bound::Tensor(name, _) => Ok(name),
            _ => Err(self.module.error(operand.place, format!("{} is not a tensor", operand.name))),
        };
        operands.iter().map(tensor).collect()
    }

    /// Adds the nodes of `region`, whose arguments are already bound.
    pub fn region(&mut self, region: &'m Region<'m>) -> Result<()> {
        for operation in region.operations.iter().filter(|operation| !is_terminator(operation)) {
            let results = self.operation(operation)?;
            if !operation.results.is_empty() && results.len() != operation.result_count() {
                let message = format!("{} has {} results", operation.name, results.len());
                return Err(self.module.error(operation.place, message));
            }
            let mut results = results.into_iter();
            for &(name, count) in &operation.results {
                self.values.insert(name, results.by_ref().take(count).collect());
            }
        }
        Ok(())
    }

    /// Adds the nodes of the one region of `operation`, and returns what that yields.
    pub fn inline(&mut self, operation: &'m Operation<'m>) -> Result<Vec<Bound<'m>>> {
        let [region] = self.regions(operation)?;
        self.region(region)?;
        yielded(region).iter().map(|operand| self.value(operand)).collect()
    }

    pub fn regions<const N: usize>(&self, operation: &'m Operation<'m>) -> Result<&'m [Region<'m>; N]> {
        let wrong = |_| self.module.error(operation.place, format!("{} takes {N} regions", operation.name));
        operation.regions[..].try_into().map_err(wrong)
    }

    fn operation(&mut self, operation: &'m Operation<'m>) -> Result<Vec<Bound<'m>>> {
        let (outputs, none) = (operation.result_types.len(), proto::Attributes::new());
        let gives_handle = operation
            .result_types
            .iter()
            .any(|result| matches!(tensor::name(result.dtype), "RESOURCE" | "VARIANT"));
        let operator = match &*operation.name {
            "arith.constant" => return Ok(self.node(operation, "Const", Vec::new(), none, 1)),
            // These change only what is known of a type.
            "tensor.cast" => "Identity",
            "tf.Cast" if gives_handle => "Identity",
            "func.call" | "tf.LegacyCall" => "PartitionedCall",
            "tf_device.cluster" | "tf_device.launch" => return self.inline(operation),
            "tf.WhileRegion" => return self.while_region(operation),
            "tf.IfRegion" | "tf.CaseRegion" => return self.branching_regions(operation),
            name => match name.split_once('.') {
                Some(("tf_executor", operator)) => return self.executor(operation, operator),
                Some(("tf", operator)) if operation.regions.is_empty() => operator,
                _ => {
                    let message = format!("{name} is not supported: use the operators of a GraphDef");
                    return Err(self.module.error(operation.place, message));
                }
            },
        };
        Ok(self.node(operation, operator, self.tensors(&operation.operands)?, none, outputs))
    }
}
