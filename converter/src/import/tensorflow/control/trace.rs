//! Translates a function into a graph of its own, for IF and WHILE.
//!
//! Only tensors pass between graphs. A list passes as a stack, and the variables that may change pass as their contents.

use std::rc::Rc;

use super::super::binding::Binding;
use super::super::variables::Variable;
use super::super::walk::{Scope, Walker};
use crate::Result;
use crate::graph::{Graph, Port, Value, ValueId};
use crate::import::check_depth;
use crate::limits::Work;

/// Something that passes into or out of a graph.
#[derive(Clone)]
pub struct Passed {
    pub binding: Binding,
    /// The tensor that carries it, if it needs one.
    pub value: Option<ValueId>,
}

pub struct Traced {
    /// It has no ports yet.
    pub graph: Graph,
    /// For each argument, the value that stands for it, unless it needs none or is a constant that was copied.
    pub inputs: Vec<Option<ValueId>>,
    pub results: Vec<Passed>,
    /// What the tracked variables hold at the end, in their order.
    pub contents: Vec<Passed>,
    /// The variables that it assigns and that were not tracked. If there are any, it must be traced again.
    pub untracked: Vec<Variable>,
}

/// The one tensor that holds all of `binding`, if there is one.
pub fn flatten(graph: &mut Graph, binding: &Binding) -> Result<Option<ValueId>> {
    match binding {
        Binding::List(list) if list.has_shape(graph) => list.stack(graph).map(Some),
        _ => Ok(binding.tensor()),
    }
}

/// A list or a tensor, as `model` is, with the contents of `value`.
pub fn like(graph: &Graph, model: &Binding, value: ValueId) -> Result<Binding> {
    Ok(match model {
        Binding::List(list) => Binding::List(Rc::new(list.holding(graph, value)?)),
        _ => Binding::Tensor(value),
    })
}

/// A tensor with the type and shape of `value`, but not its contents.
pub fn blank(value: &Value) -> Value {
    Value { name: value.name.clone(), ..Value::new(value.dtype, value.shape) }
}

impl Traced {
    /// The finished graph, with the inputs for the arguments at `positions`.
    pub fn finish(mut self, positions: &[usize], outputs: &[ValueId]) -> Graph {
        let port = |value| Port { name: String::new(), value };
        let inputs = positions.iter().filter_map(|&position| self.inputs[position]).map(port).collect();
        self.graph.set_ports(inputs, outputs.iter().copied().map(port).collect());
        self.graph
    }

    /// Drops what `outputs` do not need, so that [`Traced::reads`] is exact.
    pub fn prune(&mut self, outputs: impl IntoIterator<Item = ValueId>) {
        let outputs = outputs.into_iter().map(|value| Port { name: String::new(), value }).collect();
        self.graph.set_ports(Vec::new(), outputs);
    }

    /// Whether it needs the argument at `position` to be passed.
    pub fn reads(&self, position: usize) -> bool {
        self.inputs[position].is_some_and(|input| self.graph.uses(input) > 0)
    }
}

impl Walker<'_> {
    /// `binding`, ready to pass to another graph.
    pub fn pass(&mut self, binding: Binding) -> Passed {
        match flatten(&mut self.scope.graph, &binding) {
            Ok(value) => Passed { binding, value },
            Err(error) => {
                Passed { binding: self.refuse(format!("'{}'", self.scope.graph.scope), error), value: None }
            }
        }
    }

    /// `arguments`, and then the contents of the tracked variables.
    pub fn pass_all(&mut self, arguments: &[Binding]) -> Vec<Passed> {
        let bindings: Vec<_> = arguments.iter().chain(self.scope.contents.values()).cloned().collect();
        bindings.into_iter().map(|binding| self.pass(binding)).collect()
    }

    /// Runs `walk` where nodes may run any number of times, so that none can be an input or an output.
    pub fn repeatedly<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let is_outermost = self.repeated.is_none();
        self.repeated.get_or_insert_default();
        let result = walk(self);
        self.repeated.take_if(|_| is_outermost);
        result
    }

    /// Runs `walk` in a new graph, on what [`Walker::pass_all`] gave. Constants are copied unless they vary.
    pub fn trace(
        &mut self,
        passed: &[Passed],
        varies: impl Fn(usize) -> bool,
        walk: impl FnOnce(&mut Self, Vec<Binding>) -> Result<Vec<Binding>>,
    ) -> Result<Traced> {
        let depth = self.scope.depth + 1;
        check_depth(depth)?;
        self.budget.spend(Work::Values(passed.len()))?;
        let mut graph = Graph::callee();
        (graph.scope, graph.has_pure_calls) = (self.scope.graph.scope.clone(), true);
        graph.budget = self.budget.clone();
        let (mut inputs, mut arguments) = (Vec::new(), Vec::new());
        for (position, Passed { binding, value }) in passed.iter().enumerate() {
            let outer = value.map(|value| &self.scope.graph[value]);
            let inner = outer
                .map(|outer| graph.add_value(if varies(position) { blank(outer) } else { outer.clone() }));
            inputs.push(inner.filter(|&inner| graph[inner].data.is_none()));
            arguments.push(inner.map_or_else(|| Ok(binding.clone()), |inner| like(&graph, binding, inner))?);
        }
        let tracked: Vec<_> = self.scope.contents.keys().copied().collect();
        let contents =
            tracked.iter().copied().zip(arguments.split_off(passed.len() - tracked.len())).collect();
        let shared = graph.value_ids().len();
        let outer =
            std::mem::replace(&mut self.scope, Scope { graph, contents, shared, depth, ..Scope::default() });
        let results = self.repeatedly(|walker| walk(walker, arguments));
        let results: Result<Vec<_>> =
            results.map(|results| results.into_iter().map(|it| self.pass(it)).collect());
        let contents: Vec<_> =
            tracked.iter().filter_map(|variable| self.scope.contents.remove(variable)).collect();
        let contents = contents.into_iter().map(|contents| self.pass(contents)).collect();
        let Scope { graph, contents: untracked, .. } = std::mem::replace(&mut self.scope, outer);
        Ok(Traced { graph, inputs, results: results?, contents, untracked: untracked.into_keys().collect() })
    }

    /// Takes the last of `results` for the contents of the tracked variables, and returns the others.
    pub fn settle(&mut self, mut results: Vec<Binding>) -> Vec<Binding> {
        let contents = results.split_off(results.len() - self.scope.contents.len());
        self.scope.contents.values_mut().zip(contents).for_each(|(old, new)| *old = new);
        results
    }

    /// The position by which nodes name `graph`.
    pub fn add_callee(&mut self, graph: Graph) -> usize {
        self.callees.push(graph);
        self.callees.len() - 1
    }
}
