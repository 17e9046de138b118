//! Which tensor of the checkpoint each variable holds. Only the graph's restoring nodes say so.

use std::collections::HashSet;

use bytes::Bytes;

use super::super::body::Body;
use super::super::library::Library;
use super::super::proto::{self, Setting};
use super::super::variables;
use crate::Result;
use crate::limits::{Budget, CALL_DEPTH, Work};

/// A variable, and what is restored to it.
pub struct Restored {
    pub variable: String,
    /// The node that declares it.
    pub node: String,
    pub key: Bytes,
    /// Empty for the whole tensor.
    pub part: Bytes,
}

/// What a tensor of the restoring nodes is.
#[derive(Clone)]
enum Role<'m> {
    Variable(&'m proto::Node),
    Texts(&'m [Bytes]),
    Saved(Bytes, Bytes),
    Other,
}

struct Tracer<'m> {
    library: &'m Library<'m>,
    budget: &'m Budget,
    called: HashSet<&'m str>,
    restored: Vec<Restored>,
}

/// What the node called `restore` assigns.
pub fn trace(graph: &proto::Graph, restore: &str, budget: &Budget) -> Result<Vec<Restored>> {
    let library = Library::new([graph], Vec::new());
    let mut tracer = Tracer { library: &library, budget, called: HashSet::new(), restored: Vec::new() };
    tracer.run(&Body::of_graph(graph, &[], &[restore], &library), Vec::new(), 0);
    budget.check().map(|()| tracer.restored)
}

impl<'m> Tracer<'m> {
    fn run(&mut self, body: &Body<'m>, arguments: Vec<Role<'m>>, depth: usize) {
        let mut slots: Vec<_> = arguments.into_iter().map(|argument| vec![argument]).collect();
        slots.resize(body.arguments, Vec::new());
        for step in &body.steps {
            let role = |(slot, output): (usize, usize)| slots.get(slot)?.get(output).cloned();
            let inputs = step.inputs.iter().map(|tap| tap.place.and_then(role).unwrap_or(Role::Other));
            let outputs = self.step(step.node, inputs.collect(), depth);
            if self.budget.spend(Work::Items(outputs.len())).is_err() {
                return;
            }
            slots.push(outputs);
        }
    }

    fn step(&mut self, node: &'m proto::Node, inputs: Vec<Role<'m>>, depth: usize) -> Vec<Role<'m>> {
        match (node.operator.as_str(), &inputs[..], node.setting("value"), node.setting("f")) {
            ("Identity" | "IdentityN", ..) => return inputs,
            ("Const", _, Some(Setting::Tensor(tensor)), _) => return vec![Role::Texts(&tensor.texts)],
            ("RestoreV2", [_, Role::Texts(keys), Role::Texts(parts)], ..) => {
                let part = |index: usize| parts.get(index).or(parts.last()).cloned().unwrap_or_default();
                return keys
                    .iter()
                    .enumerate()
                    .map(|(index, key)| Role::Saved(key.clone(), part(index)))
                    .collect();
            }
            ("Assign" | "AssignVariableOp", [Role::Variable(variable), Role::Saved(key, part)], ..) => {
                let (node, variable) = (variable.name.clone(), variables::name_of(variable).to_owned());
                self.budget.note(Work::Letters(node.len() + variable.len() + key.len() + part.len()));
                self.restored.push(Restored { variable, node, key: key.clone(), part: part.clone() });
            }
            (_, _, _, Some(Setting::Callee(callee)))
                if depth < CALL_DEPTH && self.called.insert(&callee.name) =>
            {
                if let Some(function) = self.library.function(0, &callee.name) {
                    self.run(self.library.body(function), inputs, depth + 1);
                }
            }
            _ if variables::is_variable(node) => return vec![Role::Variable(node)],
            _ => {}
        }
        Vec::new()
    }
}
