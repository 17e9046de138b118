//! Follows the source's nodes, with the values that their names stand for. Functions and subgraphs are inlined.

use std::collections::{HashMap, HashSet};
use std::ptr;
use std::rc::Rc;

use flatling_runtime::Cause;

use super::node::{Attributes, Node};
use super::operators::{self, STANDARD};
use super::{invalid, order, proto, refusal, require, tensor};
use crate::graph::{Graph, ValueId};
use crate::import::check_depth;
use crate::import::folder::Folder;
use crate::import::operands::Operands;
use crate::limits::Work;
use crate::{Error, Refusals, Result};

/// Older operators broadcast by other rules.
const OLDEST_OPSET: i64 = 7;

/// What a name stands for.
#[derive(Clone)]
pub(super) enum Binding<'m> {
    Tensor(ValueId),
    /// A constant of the file's, which is read when it is first used.
    Stored(&'m proto::Tensor),
    Sequence(Rc<[ValueId]>),
    /// An optional input of a function that its caller left out.
    Absent,
    /// The result of a node that cannot be converted.
    Refused,
}

/// The main graph or one call of a function.
struct Frame<'m> {
    /// The names of each open graph, innermost last.
    scopes: Vec<HashMap<&'m str, Binding<'m>>>,
    /// The version of the standard operators.
    opset: i64,
    attributes: Attributes<'m>,
    /// What its nodes' names start with.
    prefix: String,
}

pub(super) struct Walker<'m> {
    pub graph: Graph,
    folder: Folder<'m>,
    functions: HashMap<[&'m str; 3], &'m proto::Function>,
    frame: Frame<'m>,
    /// The constants that were read, and not let go again.
    loaded: HashMap<*const proto::Tensor, ValueId>,
    refusals: Refusals,
    depth: usize,
}

impl<'m> Walker<'m> {
    pub fn new(model: &'m proto::Model, folder: Folder<'m>) -> Self {
        let key = |function: &'m proto::Function| [&*function.domain, &*function.name, &*function.overload];
        let mut graph = Graph::default();
        graph.budget = folder.budget.clone();
        Self {
            graph,
            folder,
            functions: model.functions.iter().map(|function| (key(function), function)).collect(),
            frame: Frame {
                scopes: vec![HashMap::new()],
                opset: standard_version(&model.opsets),
                attributes: Attributes::new(),
                prefix: String::new(),
            },
            loaded: HashMap::new(),
            refusals: Refusals::default(),
            depth: 0,
        }
    }

    pub fn finish(mut self) -> Result<Graph> {
        self.refusals.finish()?;
        self.graph.remove_unused();
        Ok(self.graph)
    }

    pub fn bind(&mut self, name: &'m str, binding: Binding<'m>) {
        if let Some(scope) = self.frame.scopes.last_mut() {
            scope.insert(name, binding);
        }
        self.graph.budget.note(Work::Letters(16 + name.len() / 8));
    }

    pub fn bind_initializers(&mut self, graph: &'m proto::Graph) -> Result<()> {
        if !graph.sparse_initializers.is_empty() {
            return Err(Error::unsupported(
                "the model",
                "it has sparse initializers: store them as dense ones",
            ));
        }
        graph.initializers.iter().for_each(|tensor| self.bind(&tensor.name, Binding::Stored(tensor)));
        self.graph.budget.check()
    }

    pub fn resolve(&self, name: &str) -> Result<Binding<'m>> {
        let known = self.frame.scopes.iter().rev().find_map(|scope| scope.get(name)).cloned();
        let known = if name.is_empty() { Some(Binding::Absent) } else { known };
        known.ok_or_else(|| invalid(format!("nothing computes '{name}': the file is damaged")))
    }

    /// The tensor that `binding` stands for.
    pub fn tensor(&mut self, binding: &Binding) -> Result<ValueId> {
        match *binding {
            Binding::Tensor(value) => Ok(value),
            Binding::Stored(stored) => {
                if let Some(&value) = self.loaded.get(&ptr::from_ref(stored)) {
                    return Ok(value);
                }
                let value = self.graph.add_value(tensor::load(stored, &mut self.folder)?);
                self.loaded.insert(stored, value);
                self.graph.budget.check().map(|()| value)
            }
            Binding::Sequence(_) => {
                Err(refusal("it has a sequence where only a tensor is supported: stack it"))
            }
            Binding::Absent | Binding::Refused => Err(invalid("a required input is missing")),
        }
    }

    /// The value of `result`, or `None` if it is a refusal, which is kept. Errors are put down to `subject`.
    pub fn attempt<T>(&mut self, subject: &str, result: Result<T>) -> Result<Option<T>> {
        let reason = match result {
            Ok(value) => return Ok(Some(value)),
            Err(Error::Unsupported(nodes)) => nodes.into_iter().map(|node| node.reason).collect(),
            Err(Error::Node { cause, .. } | Error::Runtime(flatling_runtime::Error { cause, .. }))
                if matches!(cause, Cause::Unsupported(_)) =>
            {
                format!("{cause}: {}", operators::CUT_IT_OFF)
            }
            Err(Error::Runtime(error)) => return Err(invalid(format!("{subject}: {}", error.cause))),
            Err(Error::Source(reason)) if !reason.starts_with(subject) => {
                return Err(invalid(format!("{subject}: {reason}")));
            }
            Err(other) => return Err(other),
        };
        self.refusals.add(subject, reason);
        Ok(None)
    }

    /// Translates `nodes`, of whose results those in `read` are needed and those in `given` are not taken.
    pub fn run(
        &mut self,
        nodes: &[&'m proto::Node],
        read: &HashSet<&str>,
        given: &HashSet<&str>,
    ) -> Result<()> {
        for node in nodes {
            let own = [&node.name].into_iter().chain(&node.outputs).find(|name| !name.is_empty());
            let name = format!("{}{}", self.frame.prefix, own.map_or("", String::as_str));
            let wanted = node.outputs.iter().map(|name| read.contains(name.as_str())).collect();
            let results = self.translate(node, &name, wanted);
            let results = self.attempt(&format!("'{name}' ({})", node.operator), results)?.flatten();
            let mut results = results.into_iter().flatten();
            for name in &node.outputs {
                let binding = results.next().unwrap_or(Binding::Refused);
                if !given.contains(name.as_str()) {
                    self.bind(name, binding);
                }
            }
        }
        Ok(())
    }

    /// The results of `source`, or `None` if it follows a node that was refused.
    fn translate(
        &mut self,
        source: &'m proto::Node,
        name: &str,
        wanted: Vec<bool>,
    ) -> Result<Option<Vec<Binding<'m>>>> {
        self.graph.budget.note(Work::Nodes(1));
        self.graph.budget.spend(Work::Letters(name.len() + source.operator.len() + source.domain.len()))?;
        let bindings = source.inputs.iter().map(|name| self.resolve(name)).collect::<Result<Vec<_>>>()?;
        let mut attributes = Attributes::new();
        for attribute in &source.attributes {
            let value = match attribute.reference.as_str() {
                "" => Some(attribute),
                reference => self.frame.attributes.get(reference).copied(),
            };
            attributes.extend(value.map(|value| (attribute.name.as_str(), value)));
        }
        if let Some(function) = self.functions.get(&[&*source.domain, &*source.operator, &*source.overload]) {
            return self.call(function, name, bindings, attributes).map(Some);
        }
        let operator = operators::find(source, &attributes)?;
        if bindings.iter().any(|binding| matches!(binding, Binding::Refused)) {
            return Ok(None);
        }
        let opset = self.frame.opset;
        if opset < OLDEST_OPSET {
            return Err(invalid(format!("opset {opset} is too old: export with opset 11 or later")));
        }
        self.graph.scope = name.into();
        let first_new = self.graph.value_ids().len();
        let tensors = bindings.iter().map(|binding| self.operand(binding)).collect::<Result<Vec<_>>>()?;
        self.graph.budget.spend(Work::Items(attributes.values().map(|attribute| attribute.items()).sum()))?;
        let inputs = (Operands::new(&self.graph, tensors), bindings.clone());
        let node = Node::new(&source.operator, inputs, attributes, opset, wanted);
        let results = operator.apply(self, &node)?;
        node.check_nothing_is_ignored(results.len())?;
        self.release(&bindings, &results, first_new);
        Ok(Some(results))
    }

    /// Lets go of constants that a node read first and only made others of, such as weights in a new order.
    fn release(&mut self, operands: &[Binding], results: &[Binding], first_new: usize) {
        let tensor = |result: &Binding| if let Binding::Tensor(value) = *result { Some(value) } else { None };
        let Some(results) = results.iter().map(tensor).collect::<Option<HashSet<_>>>() else { return };
        for operand in operands {
            if let &Binding::Stored(stored) = operand
                && let Some(&value) = self.loaded.get(&ptr::from_ref(stored))
                && value.index() >= first_new
                && self.graph.uses(value) == 0
                && !results.contains(&value)
            {
                self.graph[value].data = None;
                self.loaded.remove(&ptr::from_ref(stored));
            }
        }
    }

    fn operand(&mut self, binding: &Binding<'m>) -> Result<Option<ValueId>> {
        matches!(binding, Binding::Tensor(_) | Binding::Stored(_)).then(|| self.tensor(binding)).transpose()
    }

    fn call(
        &mut self,
        function: &'m proto::Function,
        name: &str,
        arguments: Vec<Binding<'m>>,
        given: Attributes<'m>,
    ) -> Result<Vec<Binding<'m>>> {
        let defaults = function.defaults.iter().map(|attribute| (attribute.name.as_str(), attribute));
        self.graph.budget.spend(Work::Items(function.defaults.len() + function.opsets.len()))?;
        let opset =
            if function.opsets.is_empty() { self.frame.opset } else { standard_version(&function.opsets) };
        let (attributes, prefix) = (defaults.chain(given).collect(), format!("{name}/"));
        let caller =
            std::mem::replace(&mut self.frame, Frame { scopes: Vec::new(), opset, attributes, prefix });
        let results = self.nested(|walker| {
            require(arguments.len() <= function.inputs.len(), "it has more inputs than its function")?;
            let arguments = arguments.into_iter().chain(std::iter::repeat(Binding::Absent));
            function.inputs.iter().zip(arguments).for_each(|(name, argument)| walker.bind(name, argument));
            walker.body(&function.nodes, function.outputs.iter().map(String::as_str).collect())
        });
        self.frame = caller;
        results
    }

    /// The results of a subgraph, which also sees the names around it.
    pub fn inline(
        &mut self,
        graph: &'m proto::Graph,
        arguments: Vec<Binding<'m>>,
    ) -> Result<Vec<Binding<'m>>> {
        self.nested(|walker| {
            require(arguments.len() == graph.inputs.len(), "its subgraph has the wrong number of inputs")?;
            walker.bind_initializers(graph)?;
            graph
                .inputs
                .iter()
                .zip(arguments)
                .for_each(|(input, argument)| walker.bind(&input.name, argument));
            walker.body(&graph.nodes, graph.outputs.iter().map(|output| output.name.as_str()).collect())
        })
    }

    fn nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        check_depth(self.depth + 1)?;
        let scope = self.graph.scope.clone();
        self.depth += 1;
        self.frame.scopes.push(HashMap::new());
        let result = walk(self);
        self.frame.scopes.pop();
        self.depth -= 1;
        self.graph.scope = scope;
        result
    }

    fn body(&mut self, nodes: &'m [proto::Node], results: Vec<&'m str>) -> Result<Vec<Binding<'m>>> {
        let named = results.iter().map(|name| proto::items_of_name(name));
        self.graph.budget.spend(Work::Items(nodes.iter().map(proto::Node::items).chain(named).sum()))?;
        let (nodes, read) = order::needed(nodes, results.iter().copied(), |_| false);
        self.run(&nodes, &read, &HashSet::new())?;
        results.into_iter().map(|name| self.resolve(name)).collect()
    }
}

fn standard_version(opsets: &[proto::Opset]) -> i64 {
    opsets
        .iter()
        .find(|opset| STANDARD.contains(&opset.domain.as_str()))
        .map_or(i64::MAX, |opset| opset.version)
}
