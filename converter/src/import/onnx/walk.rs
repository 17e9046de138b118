//! Follows the source's nodes, with the values that their names stand for. Functions and subgraphs are inlined.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::ptr;

use flatling_runtime::Cause;

use super::node::{Attributes, Node};
use super::operators::{self, STANDARD};
use super::{invalid, order, proto, refusal, require, tensor};
use crate::graph::{Graph, ValueId};
use crate::import::operands::Operands;
use crate::{Error, Refusals, Result};

/// Older operators broadcast by other rules.
const OLDEST_OPSET: i64 = 7;

/// Bounds on what a small file can unfold into.
const MOST_DEPTH: usize = 32;
const MOST_STEPS: usize = 500_000;
const MOST_COMPUTED_BYTES: usize = 512 << 20;
const COMPUTED_BYTES_PER_STORED_BYTE: usize = 32;

/// What a name stands for.
#[derive(Clone)]
pub(super) enum Binding<'m> {
    Tensor(ValueId),
    /// A constant of the file's, which is read when it is first used.
    Stored(&'m proto::Tensor),
    Sequence(Vec<ValueId>),
    /// An optional input of a function that its caller left out.
    Absent,
    /// The result of a node that cannot be converted.
    Refused,
}

/// The main graph or one call of a function.
struct Frame<'m> {
    /// The names of each open graph, innermost last.
    scopes: Vec<HashMap<&'m str, Binding<'m>>>,
    opsets: &'m [proto::Opset],
    attributes: Attributes<'m>,
    /// What its nodes' names start with.
    prefix: String,
}

pub(super) struct Walker<'m> {
    pub graph: Graph,
    folder: &'m Path,
    functions: HashMap<[&'m str; 3], &'m proto::Function>,
    frame: Frame<'m>,
    /// The constants that were read, with `None` for those that were let go again.
    loaded: HashMap<*const proto::Tensor, Option<ValueId>>,
    refusals: Refusals,
    depth: usize,
    steps: usize,
    /// How many values were counted, and how many more bytes of constants there may be.
    counted: usize,
    allowance: usize,
}

impl<'m> Walker<'m> {
    pub fn new(model: &'m proto::Model, folder: &'m Path) -> Self {
        let key = |function: &'m proto::Function| [&*function.domain, &*function.name, &*function.overload];
        Self {
            graph: Graph::default(),
            folder,
            functions: model.functions.iter().map(|function| (key(function), function)).collect(),
            frame: Frame {
                scopes: vec![HashMap::new()],
                opsets: &model.opsets,
                attributes: Attributes::new(),
                prefix: String::new(),
            },
            loaded: HashMap::new(),
            refusals: Refusals::default(),
            depth: 0,
            steps: 0,
            counted: 0,
            allowance: MOST_COMPUTED_BYTES,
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
    }

    pub fn bind_initializers(&mut self, graph: &'m proto::Graph) -> Result<()> {
        if !graph.sparse_initializers.is_empty() {
            return Err(Error::unsupported(
                "the model",
                "it has sparse initializers: store them as dense ones",
            ));
        }
        graph.initializers.iter().for_each(|tensor| self.bind(&tensor.name, Binding::Stored(tensor)));
        Ok(())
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
                let known = self.loaded.get(&ptr::from_ref(stored)).copied();
                if let Some(Some(value)) = known {
                    return Ok(value);
                }
                let value = tensor::load(stored, self.folder)?;
                let size = value.data.as_ref().filter(|_| known.is_none()).map_or(0, |data| data.len());
                self.allowance =
                    self.allowance.saturating_add(size.saturating_mul(COMPUTED_BYTES_PER_STORED_BYTE));
                let value = self.graph.add_value(value);
                self.loaded.insert(stored, Some(value));
                Ok(value)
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
        // Names are copied into values and messages, so long ones count for more.
        self.spend(1 + source.inputs.len() / 16 + (name.len() + source.operator.len()) / 128, &[])?;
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
        let opset = self.frame.opsets.iter().find(|opset| STANDARD.contains(&opset.domain.as_str()));
        let opset = opset.map_or(i64::MAX, |opset| opset.version);
        if opset < OLDEST_OPSET {
            return Err(invalid(format!("opset {opset} is too old: export with opset 11 or later")));
        }
        self.graph.scope = name.into();
        let first_new = self.graph.value_ids().len();
        let tensors = bindings.iter().map(|binding| self.operand(binding)).collect::<Result<Vec<_>>>()?;
        let inputs = (Operands::new(&self.graph, tensors), bindings.clone());
        let node = Node::new(&source.operator, inputs, attributes, opset, wanted);
        let results = operator.apply(self, &node)?;
        self.spend(0, &results)?;
        node.check_nothing_is_ignored(results.len())?;
        self.release(&bindings, &results, first_new);
        Ok(Some(results))
    }

    /// Lets go of constants that a node read first and only made others of, such as weights in a new order.
    fn release(&mut self, operands: &[Binding], results: &[Binding], first_new: usize) {
        for operand in operands {
            let &Binding::Stored(stored) = operand else { continue };
            let Some(slot) = self.loaded.get_mut(&ptr::from_ref(stored)) else { continue };
            let is_free = |value: &mut ValueId| {
                let is_other = |result: &Binding| matches!(result, Binding::Tensor(other) if other != value);
                value.index() >= first_new && self.graph.uses(*value) == 0 && results.iter().all(is_other)
            };
            if let Some(value) = slot.take_if(is_free) {
                self.graph[value].data = None;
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
        let opsets = if function.opsets.is_empty() { self.frame.opsets } else { &function.opsets };
        let (attributes, prefix) = (defaults.chain(given).collect(), format!("{name}/"));
        let caller =
            std::mem::replace(&mut self.frame, Frame { scopes: Vec::new(), opsets, attributes, prefix });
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
        require(self.depth < MOST_DEPTH, "functions or subgraphs are nested too deeply, or call themselves")?;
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
        self.spend(1 + (nodes.len() + results.len()) / 16, &[])?;
        let (nodes, read) = order::needed(nodes, results.iter().copied(), |_| false);
        self.run(&nodes, &read, &HashSet::new())?;
        results.into_iter().map(|name| self.resolve(name)).collect()
    }

    /// Counts `steps`, the values that were added since the last call, and the constants among `results`.
    fn spend(&mut self, steps: usize, results: &[Binding]) -> Result<()> {
        for result in results {
            if let &Binding::Tensor(value) = result
                && let Some(data) = self.graph[value].data.as_ref().filter(|_| value.index() >= self.counted)
            {
                self.allowance = self.allowance.saturating_sub(data.len());
            } else if let Binding::Sequence(values) = result {
                self.steps += values.len() / 256;
            }
        }
        let count = self.graph.value_ids().len();
        self.steps += steps + (count - std::mem::replace(&mut self.counted, count)) / 4;
        require(self.steps <= MOST_STEPS, "the model unfolds into too many operators: shorten its loops")?;
        require(self.allowance > 0, "the model's constants unfold into far more memory than the file has")
    }
}
