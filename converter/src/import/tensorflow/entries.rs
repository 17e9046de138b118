//! Translates each signature into a graph.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::binding::Binding;
use super::body::{Body, node_of, split};
use super::cuts::{Cut, Cuts};
use super::faults::Fault;
use super::library::Library;
use super::signatures::{Entry, ends, is_placeholder};
use super::walk::Walker;
use super::{Signature, Source};
use crate::error::listed;
use crate::graph::Port;
use crate::import::{invalid, refusal};
use crate::limits::{Budget, Work};
use crate::{Options, Result};

/// A signature, with the part of the graph that it needs.
pub(super) struct Pruned<'m> {
    source: &'m Source,
    entry: &'m Entry,
    body: Body<'m>,
    nodes: HashSet<&'m str>,
}

impl<'m> Pruned<'m> {
    pub fn new(source: &'m Source, entry: &'m Entry, library: &Library, budget: &Budget) -> Result<Self> {
        budget.spend(Work::Items(source.graph.nodes.iter().map(|node| 4 + node.inputs.len()).sum()))?;
        let Signature { name, inputs, outputs, effects } = &entry.signature;
        let nodes: HashSet<_> = source.graph.nodes.iter().map(|node| node.name.as_str()).collect();
        if let Some(name) = effects.iter().find(|name| !nodes.contains(node_of(name))) {
            return Err(invalid(format!("the model has no node '{name}' to run")));
        }
        let mut tensors: Vec<_> = outputs.iter().chain(inputs).map(|(_, tensor)| tensor.as_str()).collect();
        if tensors.iter().any(|tensor| !nodes.contains(split(tensor).0)) {
            // It may be in a function, which only the walk reaches.
            match source.signatures.iter().find(|own| own.name == *name) {
                Some(own) => tensors.extend(own.outputs.iter().map(|(_, tensor)| tensor.as_str())),
                None => tensors.extend(ends(&source.graph)),
            }
        }
        let effects: Vec<_> = effects.iter().map(String::as_str).collect();
        Ok(Self { source, entry, body: Body::of_graph(&source.graph, &tensors, &effects, library), nodes })
    }

    /// The named inputs, any other placeholders that are reached, and the outputs.
    fn cuts(&self) -> Vec<Cut<'m>> {
        let Signature { name, inputs, outputs, .. } = &self.entry.signature;
        let cut = |port: &'m str, tensor: &'m str, is_input| Cut {
            port,
            tensor,
            is_input,
            is_inner: !self.nodes.contains(split(tensor).0),
            found: Vec::new(),
        };
        let own = self.source.signatures.iter().filter(|own| own.name == *name).flat_map(|own| &own.inputs);
        let ports: HashMap<_, _> = own.rev().map(|(port, tensor)| (node_of(tensor), port.as_str())).collect();
        let port_of = |node: &'m str| ports.get(node).copied().unwrap_or(node);
        let named: HashSet<_> = inputs.iter().map(|(_, tensor)| split(tensor).0).collect();
        let nodes = self.body.steps.iter().map(|step| step.node);
        let others = nodes.filter(|node| is_placeholder(node) && !named.contains(&*node.name));
        let inputs = inputs.iter().map(|(port, tensor)| cut(port, tensor, true));
        let others = others.map(|node| cut(port_of(&node.name), &node.name, true));
        inputs.chain(others).chain(outputs.iter().map(|(port, tensor)| cut(port, tensor, false))).collect()
    }

    /// Whether it runs nodes for the sake of what they assign.
    pub fn has_effects(&self) -> bool {
        !self.entry.signature.effects.is_empty()
    }

    /// Whether an option that has `name` means one of its inputs.
    fn has_input(&self, name: &str) -> bool {
        self.cuts().iter().any(|cut| cut.is_input && cut.is_called(name))
    }

    /// Walks it in the walker's current graph, and gives that its outputs. Returns the faults of its ports.
    pub fn walk(&'m self, walker: &mut Walker<'m>) -> Result<Vec<Fault>> {
        walker.scope.graph.name.clone_from(&self.entry.signature.name);
        walker.cuts = Cuts::new(self.cuts(), !self.source.signatures.is_empty());
        walker.run(&self.body, Vec::new())?;
        let (mut inputs, mut faults) = (Vec::new(), Vec::new());
        for (position, cut) in std::mem::take(&mut walker.cuts).all.into_iter().enumerate() {
            let kind = if cut.is_input { "input" } else { "output" };
            let reason = match &cut.found[..] {
                [] => return Err(self.not_found(&cut, kind)),
                [(_, Binding::Tensor(value))] if cut.is_input => {
                    inputs.push(Port { name: cut.port.into(), value: *value });
                    continue;
                }
                [(_, Binding::Tensor(value))] => {
                    walker.scope.graph.add_output(cut.port, *value);
                    continue;
                }
                [(_, Binding::Refused(fault))] => {
                    faults.extend(
                        (!cut.is_input || position < self.entry.signature.inputs.len()).then_some(*fault),
                    );
                    continue;
                }
                [(_, Binding::Dead)] => "it is in a branch that is never taken: choose another".into(),
                [_] => "it is a list or a variable's handle: choose a tensor".into(),
                several => format!(
                    "the name fits several nodes: {}",
                    listed(several.iter().map(|(name, _)| &**name))
                ),
            };
            faults.extend(walker.refuse(format!("the {kind} '{}'", cut.port), refusal(reason)).fault());
        }
        walker.scope.graph.set_inputs(inputs);
        Ok(faults)
    }

    /// Drops the placeholders that were not named and that `graph`, which is finished, does not read.
    pub fn settle_inputs(&self, graph: &mut crate::graph::Graph) -> Result<()> {
        let mut inputs = graph.inputs().to_vec();
        let mut others = inputs.split_off(self.entry.signature.inputs.len());
        others.retain(|port| graph.uses(port.value) > 0);
        if !others.is_empty() && !self.entry.are_inputs_open {
            let names = listed(others.iter().map(|port| &*port.name));
            return Err(invalid(format!("the outputs depend on further inputs: add {names} to --inputs")));
        }
        graph.set_inputs([inputs, others].concat());
        Ok(())
    }

    fn not_found(&self, cut: &Cut, kind: &str) -> crate::Error {
        let own = self.source.signatures.iter().find(|own| own.name == self.entry.signature.name);
        let nodes = &self.source.graph.nodes;
        let candidates = match (own, cut.is_input) {
            (Some(own), is_input) => {
                listed(if is_input { &own.inputs } else { &own.outputs }.iter().map(|(port, _)| &**port))
            }
            (None, true) => listed(nodes.iter().filter(|node| is_placeholder(node)).map(|node| &*node.name)),
            (None, false) => listed(ends(&self.source.graph)),
        };
        invalid(format!(
            "the model has no tensor '{}' outside loops; its {kind}s are: {candidates}",
            cut.tensor
        ))
    }
}

/// Fails if the options give a shape or a type to something that is no input.
pub(super) fn check_names(entries: &[Pruned], options: &Options) -> Result<()> {
    let shaped = options.input_shapes.iter().map(|(name, _)| name);
    let mut names = shaped.chain(options.tensorflow.input_types.iter().map(|(name, _)| name));
    let Some(name) = names.find(|name| !entries.iter().any(|entry| entry.has_input(name))) else {
        return Ok(());
    };
    let inputs = entries.iter().flat_map(Pruned::cuts).filter(|cut| cut.is_input);
    let known = listed(inputs.map(|cut| cut.port).collect::<BTreeSet<_>>());
    Err(invalid(format!("the model has no input '{name}'; its inputs are: {known}")))
}
