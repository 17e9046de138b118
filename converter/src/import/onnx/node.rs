//! A source node as its translation sees it: checked access to its inputs and attributes.

use std::collections::BTreeMap;
use std::ops::Deref;

use super::proto::{self, kind};
use super::walk::Binding;
use super::{invalid, refusal, require};
use crate::Result;
use crate::graph::{Graph, ValueId};
use crate::import::operands::{Operands, choose, utf8};
pub(super) use crate::import::operands::{axes, inverse, missing, permutation, size, sizes};

pub(super) type Attributes<'m> = BTreeMap<&'m str, &'m proto::Attribute>;

pub(super) struct Node<'m> {
    pub operator: &'m str,
    operands: Operands,
    bindings: Vec<Binding<'m>>,
    attributes: Attributes<'m>,
    /// The version of the standard operators.
    pub opset: i64,
    /// For each output, whether anything reads it.
    wanted: Vec<bool>,
}

impl Deref for Node<'_> {
    type Target = Operands;

    fn deref(&self) -> &Operands {
        &self.operands
    }
}

impl<'m> Node<'m> {
    pub fn new(
        operator: &'m str,
        (operands, bindings): (Operands, Vec<Binding<'m>>),
        attributes: Attributes<'m>,
        opset: i64,
        wanted: Vec<bool>,
    ) -> Self {
        Self { operator, operands, bindings, attributes, opset, wanted }
    }

    /// This node with other inputs.
    pub fn with_inputs(&self, graph: &Graph, inputs: &[Option<ValueId>]) -> Self {
        let bindings = inputs.iter().map(|input| input.map_or(Binding::Absent, Binding::Tensor)).collect();
        let inputs = (Operands::new(graph, inputs.iter().copied()), bindings);
        Self::new(self.operator, inputs, self.attributes.clone(), self.opset, self.wanted.clone())
    }

    /// Refuses an input that the translation did not look at, or a needed output beyond its `results`.
    pub fn check_nothing_is_ignored(&self, results: usize) -> Result<()> {
        let is_ignored =
            |&index: &usize| !self.is_read(index) && !matches!(self.bindings[index], Binding::Absent);
        if let Some(index) = (0..self.bindings.len()).find(is_ignored) {
            return Err(refusal(format!("its input {index} is not supported: export without it")));
        }
        match (results..self.wanted.len()).find(|&index| self.wanted[index]) {
            Some(index) => {
                Err(refusal(format!("its output {index} is not supported: export without using it")))
            }
            None => Ok(()),
        }
    }

    pub fn output_count(&self) -> usize {
        self.wanted.len()
    }

    pub fn wants(&self, output: usize) -> bool {
        self.wanted.get(output) == Some(&true)
    }

    pub fn binding(&self, index: usize) -> Binding<'m> {
        // Asking for the tensor marks the input as looked at.
        self.optional(index);
        self.bindings.get(index).cloned().unwrap_or(Binding::Absent)
    }

    /// A list that older opsets have as the attribute `name`, and newer ones as the input at `index`.
    pub fn list(&self, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        match self.optional(index) {
            Some(_) => self.integers(index).map(Some),
            None => Ok(self.integer_list(name)?.map(<[i64]>::to_vec)),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.attributes.contains_key(name)
    }

    fn attribute(&self, name: &str, kind: i32) -> Result<Option<&'m proto::Attribute>> {
        match self.attributes.get(name) {
            Some(attribute) if attribute.kind != kind => {
                Err(invalid(format!("its {name} has the wrong type")))
            }
            attribute => Ok(attribute.copied()),
        }
    }

    fn required(&self, name: &str, kind: i32) -> Result<&'m proto::Attribute> {
        self.attribute(name, kind)?.ok_or_else(|| missing(name))
    }

    pub fn integer(&self, name: &str, default: i64) -> Result<i64> {
        Ok(self.attribute(name, kind::INTEGER)?.map_or(default, |attribute| attribute.integer))
    }

    pub fn required_integer(&self, name: &str) -> Result<i64> {
        Ok(self.required(name, kind::INTEGER)?.integer)
    }

    /// A required attribute that counts something.
    pub fn count(&self, name: &str) -> Result<usize> {
        let count = size(self.required_integer(name)?)?;
        require(count > 0, &format!("its {name} is zero")).map(|()| count)
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.integer(name, default.into())? != 0)
    }

    /// The attribute `axis`, as an axis of the first input.
    pub fn axis(&self, default: i64) -> Result<usize> {
        Ok(self.shape(0)?.axis(self.integer("axis", default)?)?)
    }

    pub fn real(&self, name: &str, default: f32) -> Result<f32> {
        Ok(self.attribute(name, kind::FLOAT)?.map_or(default, |attribute| attribute.float))
    }

    pub fn integer_list(&self, name: &str) -> Result<Option<&'m [i64]>> {
        Ok(self.attribute(name, kind::INTEGERS)?.map(|attribute| &attribute.integers[..]))
    }

    pub fn real_list(&self, name: &str) -> Result<&'m [f32]> {
        Ok(self.attribute(name, kind::FLOATS)?.map_or(&[], |attribute| &attribute.floats))
    }

    /// An attribute that lists `len` sizes.
    pub fn sizes(&self, name: &str, len: usize, default: usize) -> Result<Vec<usize>> {
        let Some(list) = self.integer_list(name)? else { return Ok(vec![default; len]) };
        require(list.len() == len, &format!("its {name} should have {len} entries"))?;
        sizes(list)
    }

    pub fn text(&self, name: &str, default: &'m str) -> Result<&'m str> {
        self.attribute(name, kind::TEXT)?.map_or(Ok(default), |attribute| utf8(&attribute.text))
    }

    pub fn texts(&self, name: &str) -> Result<Vec<&'m str>> {
        let attribute = self.attribute(name, kind::TEXTS)?;
        attribute.iter().flat_map(|attribute| &attribute.texts).map(|text| utf8(text)).collect()
    }

    /// What the attribute `name` picks from `choices`. The first is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&'static str, T)]) -> Result<T> {
        choose(name, self.text(name, choices[0].0)?, choices)
    }

    pub fn stored(&self, name: &str) -> Result<Option<&'m proto::Tensor>> {
        Ok(self.attribute(name, kind::TENSOR)?.and_then(|attribute| attribute.tensor.as_deref()))
    }

    pub fn subgraph(&self, name: &str) -> Result<&'m proto::Graph> {
        self.required(name, kind::GRAPH)?.graph.as_deref().ok_or_else(|| missing(name))
    }
}
