//! Follows the source's nodes, with what their outputs stand for.

use std::collections::{BTreeMap, HashMap, HashSet};

use bytes::Bytes;

use super::binding::{Binding, Slot};
use super::body::{Body, Step, Tap};
use super::calls::{Callee, Frame};
use super::control::switch;
use super::cuts::Cuts;
use super::faults::{Fault, Faults};
use super::library::Library;
use super::noise::Noise;
use super::structure::{self, Takes};
use super::variables::{Variable, Variables};
use super::{Node, Operands, custom, operators};
use crate::error::shortened;
use crate::graph::{Graph, ValueId};
use crate::import::{invalid, refusal};
use crate::limits::{Budget, Work};
use crate::{Error, Options, Result, has_custom_kernel};

/// A graph that is being built.
#[derive(Default)]
pub(super) struct Scope {
    pub graph: Graph,
    /// What the variables that may change hold by now.
    pub contents: BTreeMap<Variable, Binding>,
    /// The constants of the others.
    pub frozen: HashMap<Variable, Binding>,
    /// The values that are only needed on one side of a `Switch`, each with its predicate.
    pub guarded: HashSet<(ValueId, ValueId)>,
    /// How many values were offered for sharing.
    pub shared: usize,
    /// How many loops and branches it lies inside.
    pub depth: usize,
}

impl Scope {
    /// The scope of a signature's graph.
    pub fn new(budget: &Budget) -> Self {
        let mut scope = Self::default();
        scope.graph.budget = budget.clone();
        scope
    }
}

pub(super) struct Walker<'m> {
    pub scope: Scope,
    /// The graphs of loops and branches. Nodes name each by its position here.
    pub callees: Vec<Graph>,
    pub library: &'m Library<'m>,
    pub options: &'m Options,
    pub variables: Variables<'m>,
    pub faults: Faults,
    pub cuts: Cuts<'m>,
    pub budget: &'m Budget,
    /// The refused tensors that are random numbers.
    pub noise: HashMap<Fault, Noise>,
    /// The positions of the given ranges that some node has the name of.
    pub ranges_met: HashSet<usize>,
    /// Inside a loop or a branch, the constants so far: each pass rearranges the same weights again.
    pub repeated: Option<HashSet<Bytes>>,
    pub frame: Frame,
}

impl<'m> Walker<'m> {
    pub fn new(
        library: &'m Library<'m>,
        variables: Variables<'m>,
        budget: &'m Budget,
        options: &'m Options,
    ) -> Self {
        let (scope, callees, faults, cuts, noise, ranges_met, repeated, frame) = Default::default();
        Self {
            scope,
            callees,
            library,
            options,
            variables,
            faults,
            cuts,
            budget,
            noise,
            ranges_met,
            repeated,
            frame,
        }
    }

    /// The results of `body`. What goes wrong with one node is a fault in its outputs, and no error.
    pub fn run(&mut self, body: &Body<'m>, arguments: Vec<Binding>) -> Result<Vec<Binding>> {
        let mut slots: Vec<_> = arguments.into_iter().map(|argument| Slot::new(vec![argument])).collect();
        self.budget.spend(Work::Items(16 + slots.len() + body.results.len()))?;
        for step in &body.steps {
            let name = format!("{}{}", self.frame.prefix, step.node.name);
            self.budget.note(Work::Nodes(1));
            self.budget.spend(Work::Letters(name.len() + step.letters))?;
            self.scope.graph.scope.clone_from(&name);
            let mut slot = self.step(step, &slots, &name);
            self.limit_outputs(&name, &mut slot);
            if self.repeated.is_none() {
                self.cut(step.node, &name, self.frame.depth > 0, &mut slot);
            }
            self.budget.note(Work::Items(slot.listed.len()));
            self.share_constants();
            slots.push(slot);
        }
        self.budget.check()?;
        let result = |tap: &Tap| {
            let binding = self.resolve(tap, &slots);
            self.dereference(binding)
        };
        Ok(body.results.iter().map(result).collect())
    }

    /// Makes the new constants of a pass share the memory of equal ones.
    fn share_constants(&mut self) {
        const LEAST_SHARED_BYTES: usize = 1024;

        let Scope { graph, shared, .. } = &mut self.scope;
        let new = graph.value_ids_from(std::mem::replace(shared, graph.value_ids().len()));
        let Some(known) = &mut self.repeated else { return };
        for value in new {
            let Some(data) = graph[value].data.as_mut().filter(|data| data.len() >= LEAST_SHARED_BYTES)
            else {
                continue;
            };
            self.budget.note(Work::Bytes(data.len()));
            match known.get(data) {
                Some(twin) => *data = twin.clone(),
                None => drop(known.insert(data.clone())),
            }
        }
    }

    fn resolve(&mut self, tap: &Tap, slots: &[Slot]) -> Binding {
        let reason = match tap.place {
            Some((slot, output)) if slot < slots.len() => return slots[slot].output(output).clone(),
            Some(_) => "it depends on itself: the file is damaged",
            None => "no node has this name: the file is damaged",
        };
        self.budget.note(Work::Nodes(1));
        self.refuse(format!("'{}'", shortened(tap.name, 200)), invalid(reason))
    }

    pub fn refuse(&mut self, subject: String, error: Error) -> Binding {
        Binding::Refused(self.faults.add(subject, error, Vec::new()))
    }

    fn step(&mut self, step: &Step<'m>, slots: &[Slot], name: &str) -> Slot {
        let inputs: Vec<_> = step.inputs.iter().map(|tap| self.resolve(tap, slots)).collect();
        let slot = switch::guarded(self, step, slots, &inputs, |walker| walker.translate(step, &inputs));
        let (mut slot, error) = match slot {
            Ok(slot) => match check_outputs(step, &slot) {
                Ok(()) => return slot,
                Err(error) if step.guessed.is_some() => (Slot { listed: Vec::new(), ..slot }, error),
                Err(error) => (slot, error),
            },
            Err(error) => (Slot::new(Vec::new()), error),
        };
        let subject = self.describe(name, &step.node.operator, &inputs);
        let fault = self.faults.add(subject, error, inputs.iter().filter_map(Binding::fault).collect());
        slot.rest = Binding::Refused(fault);
        self.note_noise(&step.node.operator, &inputs, &slot.rest);
        if slot.listed.is_empty() {
            self.spoil(&step.node.operator, &inputs, fault);
        }
        slot
    }

    /// A node's name, its operator and its inputs' shapes, for messages.
    pub fn describe(&self, name: &str, operator: &str, inputs: &[Binding]) -> String {
        let describe = |input: &Binding| match *input {
            Binding::Tensor(id) => format!("{} {}", self.scope.graph[id].dtype, self.scope.graph[id].shape),
            Binding::List(_) => "a list".into(),
            Binding::Resource(_) | Binding::Reference(_) => "a variable".into(),
            Binding::Refused(_) | Binding::Dead => "?".into(),
        };
        let inputs: Vec<_> = inputs.iter().map(describe).collect();
        format!("'{name}' ({operator}{}{})", if inputs.is_empty() { "" } else { " of " }, inputs.join(", "))
    }

    fn translate(&mut self, step: &Step<'m>, inputs: &[Binding]) -> Result<Slot> {
        let (operator, options) = (step.node.operator.as_str(), &self.options.tensorflow);
        let (attributes, lowering) =
            (self.substituted(&step.node.attributes), options.lowerings.0.get(operator));
        if let Some(function) =
            self.library.decomposition(self.frame.file, operator).filter(|_| lowering.is_none())
        {
            let callee = Callee { function, attributes: attributes.into_owned() };
            let arguments = inputs.iter().map(|input| self.dereference(input.clone())).collect();
            return self.call(&callee, arguments, &format!("{}/", step.node.name)).map(Slot::new);
        }
        let own = structure::find(operator).filter(|_| lowering.is_none());
        let takes = own.as_ref().map_or(Takes::Values, |own| own.takes);
        let inputs: Vec<_> = match takes {
            Takes::Anything => inputs.to_vec(),
            Takes::Values => inputs.iter().map(|input| self.dereference(input.clone())).collect(),
        };
        let (supported, definition) = (operators::find(operator), self.library.definition(operator));
        let is_custom = || options.custom_operators || definition.is_some() || has_custom_kernel(operator);
        if lowering.is_none() && own.is_none() && supported.is_none() && !is_custom() {
            return Err(structure::unknown(operator));
        }
        if takes == Takes::Values
            && let Some(fault) = self.faults.join(inputs.iter().filter_map(Binding::fault).collect())
        {
            self.spoil(operator, &inputs, fault);
            let known = if lowering.is_none() { self.follow_noise(operator, &inputs)? } else { None };
            return Ok(Slot::all(known.unwrap_or(Binding::Refused(fault))));
        }
        let operands = Operands::new(&self.scope.graph, inputs.iter().map(Binding::tensor));
        let node = Node::new(operator, operands, attributes, &step.wanted);
        if let Some(own) = own {
            return (own.translate)(self, &node, step.node, inputs);
        }
        if inputs.iter().any(|input| input.tensor().is_none()) {
            return Err(refusal("it takes a list or a variable's handle, where only tensors are supported"));
        }
        let graph = &mut self.scope.graph;
        let outputs = match (lowering, supported) {
            (Some(lowering), _) => lowering(graph, &node),
            (None, Some(supported)) => supported.apply(graph, &node),
            (None, None) => custom::lower(graph, &node, definition),
        };
        Ok(Slot::new(outputs?.into_iter().map(Binding::Tensor).collect()))
    }
}

/// Fails if an output is read that `slot` does not have, or that cannot be told from the others.
fn check_outputs(step: &Step, slot: &Slot) -> Result<()> {
    if let Some(name) = step.guessed.filter(|_| slot.listed.len() > 1) {
        return Err(refusal(format!(
            "it is not known which of its outputs is '{name}': give its definition, or name a function's result so"
        )));
    }
    match step.wanted.last() {
        Some(&last) if *slot.output(last) == Binding::Refused(Fault::UNREAD) => {
            Err(refusal(format!("its output {last} is not supported: export without using it")))
        }
        _ => Ok(()),
    }
}
