//! Regions as functions. What a region reads from outside becomes further arguments.

use std::collections::HashSet;

use super::body::{Body, Bound, yielded};
use super::syntax::{Operation, Region, Use};
use crate::Result;
use crate::import::tensorflow::proto::{self, Setting};
use crate::limits::Work;

/// The values that `regions` read but do not define, each once.
fn free_values<'m>(regions: &'m [Region<'m>]) -> Vec<Use<'m>> {
    let operations = || regions.iter().flat_map(Region::descendants);
    let blocks = operations().flat_map(|operation| &operation.regions).chain(regions);
    // MLIR lets no name hide another, so one that is defined anywhere inside is never free.
    let mut defined: HashSet<_> =
        blocks.flat_map(|region| &region.arguments).map(|argument| argument.0).collect();
    defined.extend(operations().flat_map(|operation| &operation.results).map(|result| result.0));
    let mut seen = HashSet::new();
    let operands = operations().flat_map(|operation| &operation.operands);
    operands
        .filter(|read| !defined.contains(read.name) && seen.insert((read.name, read.index)))
        .copied()
        .collect()
}

/// What the regions of one operation take from outside.
#[derive(Default)]
pub struct Captures<'m> {
    /// These are copied, so that shapes and weights stay constants.
    constants: Vec<(Use<'m>, &'m Operation<'m>)>,
    passed: Vec<Use<'m>>,
}

impl<'m> Body<'m, '_> {
    /// The function that takes the arguments of `region` and then `captures`, and gives `results`.
    pub fn function(
        mut self,
        name: &str,
        region: &'m Region<'m>,
        captures: &Captures<'m>,
        results: &[Use],
    ) -> Result<proto::Function> {
        let mut function = proto::Function::default();
        function.definition.name = name.into();
        let own = region.arguments.iter().map(|(name, stated)| (*name, 0, stated.dtype));
        for (value, index, dtype) in own.chain(captures.passed.iter().map(|read| (read.name, read.index, 0)))
        {
            let name = self.unique("argument");
            self.bind(value, index, Bound::Tensor(name.clone(), None));
            function.definition.inputs.push(proto::Argument { name, dtype, ..Default::default() });
        }
        for &(read, constant) in &captures.constants {
            let copy = self.node(constant, "Const", Vec::new(), Default::default(), 1).remove(0);
            self.bind(read.name, read.index, copy);
        }
        self.region(region)?;
        for (index, tensor) in self.tensors(results)?.into_iter().enumerate() {
            let name = format!("result_{index}");
            function.results.insert(name.clone(), tensor);
            function.definition.outputs.push(proto::Argument { name, ..Default::default() });
        }
        function.effects = self.effects.into_iter().map(|node| (node.clone(), node)).collect();
        Ok(proto::Function { nodes: self.nodes, ..function })
    }

    fn bind(&mut self, name: &'m str, index: usize, value: Bound<'m>) {
        let results = self.values.entry(name).or_default();
        self.module.budget.note(Work::Items(index.saturating_sub(results.len())));
        results.resize(results.len().max(index + 1), Bound::Control(None));
        results[index] = value;
    }

    fn captures(&self, operation: &'m Operation<'m>) -> Result<Captures<'m>> {
        let mut captures = Captures::default();
        for read in free_values(&operation.regions) {
            match self.value(&read)? {
                Bound::Tensor(_, Some(constant)) => captures.constants.push((read, constant)),
                _ => captures.passed.push(read),
            }
        }
        Ok(captures)
    }

    /// Adds `region` to the library.
    fn outline(
        &self,
        operation: &Operation,
        region: &'m Region<'m>,
        captures: &Captures<'m>,
        results: &[Use],
    ) -> Result<proto::Callee> {
        self.module.budget.spend(Work::Nodes(captures.constants.len() + captures.passed.len()))?;
        let mut function = Body::new(self.module).function("", region, captures, results)?;
        let mut library = self.module.library.borrow_mut();
        let name = format!("region {} on line {}", library.len(), self.module.line(operation.place));
        function.definition.name.clone_from(&name);
        library.push(function);
        Ok(proto::Callee { name, attributes: Default::default() })
    }

    pub fn while_region(&mut self, operation: &'m Operation<'m>) -> Result<Vec<Bound<'m>>> {
        let ([condition, body], captures) = (self.regions(operation)?, self.captures(operation)?);
        // A condition may also hand its arguments on to the body.
        let (flag, forwarded) = yielded(condition).split_at_checked(1).unwrap_or_default();
        let arguments = condition.arguments.iter().map(|argument| argument.0);
        if !forwarded.is_empty() && !forwarded.iter().map(|read| read.name).eq(arguments) {
            let message =
                "a condition that changes the loop's values is not supported: change them in the body";
            return Err(self.module.error(forwarded[0].place, message));
        }
        let carried = [yielded(body), &captures.passed].concat();
        let callees = [
            ("cond", self.outline(operation, condition, &captures, flag)?),
            ("body", self.outline(operation, body, &captures, &carried)?),
        ];
        self.call(operation, "While", &captures, callees.map(|(key, callee)| (key, Setting::Callee(callee))))
    }

    pub fn branching_regions(&mut self, operation: &'m Operation<'m>) -> Result<Vec<Bound<'m>>> {
        let captures = self.captures(operation)?;
        let outline = |region| self.outline(operation, region, &captures, yielded(region));
        if operation.name == "tf.IfRegion" {
            let [then, otherwise] = self.regions(operation)?;
            let (then, otherwise) = (Setting::Callee(outline(then)?), Setting::Callee(outline(otherwise)?));
            return self.call(
                operation,
                "If",
                &captures,
                [("then_branch", then), ("else_branch", otherwise)],
            );
        }
        let callees = operation.regions.iter().map(outline).collect::<Result<_>>()?;
        let branches = Setting::List(Box::new(proto::List { callees, ..Default::default() }));
        self.call(operation, "Case", &captures, [("branches", branches)])
    }

    fn call<const N: usize>(
        &mut self,
        operation: &'m Operation<'m>,
        operator: &str,
        captures: &Captures,
        callees: [(&str, Setting); N],
    ) -> Result<Vec<Bound<'m>>> {
        let inputs = [self.tensors(&operation.operands)?, self.tensors(&captures.passed)?].concat();
        let settings = super::settings::named(callees);
        Ok(self.node(operation, operator, inputs, settings, operation.result_types.len()))
    }
}
