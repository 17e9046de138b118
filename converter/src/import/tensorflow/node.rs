//! A source node as its lowering sees it: checked access to its inputs and attributes.

use std::borrow::Cow;
use std::ops::Deref;

use super::proto::{self, Attributes, Setting};
use super::tensor;
use crate::Result;
use crate::graph::{Graph, TensorType, Value, ValueId};
use crate::import::invalid;
pub(super) use crate::import::operands::missing;
use crate::import::operands::{Operands, choose, utf8};

/// A TensorFlow node that is being lowered. It dereferences to its inputs.
///
/// Files leave out attributes that have their default value, so most getters take one. Errors need not name the
/// node: its name, its operator and its inputs' shapes are added to them.
#[derive(Debug)]
pub struct Node<'m> {
    /// Its operator, such as `Conv2D`.
    pub operator: &'m str,
    operands: Operands,
    attributes: Cow<'m, Attributes>,
    /// The outputs that something reads, in order.
    wanted: &'m [usize],
}

impl Deref for Node<'_> {
    type Target = Operands;

    fn deref(&self) -> &Operands {
        &self.operands
    }
}

/// The attribute `$name` if there is one, which must be the variant `$kind`.
macro_rules! setting {
    ($node:ident, $name:ident, $kind:ident) => {
        match $node.setting($name) {
            Some(Setting::$kind(value)) => Some(value),
            Some(_) => return Err(invalid(format!("its {} has the wrong type", $name))),
            None => None,
        }
    };
}

impl<'m> Node<'m> {
    pub(super) fn new(
        operator: &'m str,
        operands: Operands,
        attributes: Cow<'m, Attributes>,
        wanted: &'m [usize],
    ) -> Self {
        Self { operator, operands, attributes, wanted }
    }

    /// This node with other inputs.
    pub fn with_inputs(&self, graph: &Graph, inputs: &[ValueId]) -> Node<'_> {
        let operands = Operands::new(graph, inputs.iter().copied().map(Some));
        Node::new(self.operator, operands, Cow::Borrowed(&*self.attributes), self.wanted)
    }

    /// Whether anything reads the output at `index`. A lowering may leave out the last ones if nothing does.
    pub fn wants(&self, index: usize) -> bool {
        self.wanted.binary_search(&index).is_ok()
    }

    /// The names of its attributes.
    pub fn attribute_names(&self) -> impl Iterator<Item = &str> {
        self.attributes.keys().map(String::as_str)
    }

    /// Whether it has the attribute `name`.
    pub fn has(&self, name: &str) -> bool {
        self.setting(name).is_some()
    }

    pub(super) fn setting(&self, name: &str) -> Option<&Setting> {
        self.attributes.get(name)?.setting.as_ref()
    }

    /// An integer attribute.
    pub fn integer(&self, name: &str, default: i64) -> Result<i64> {
        Ok(*setting!(self, name, Integer).unwrap_or(&default))
    }

    /// An integer attribute that has no default.
    pub fn required_integer(&self, name: &str) -> Result<i64> {
        setting!(self, name, Integer).copied().ok_or_else(|| missing(name))
    }

    /// A float attribute.
    pub fn real(&self, name: &str, default: f32) -> Result<f32> {
        Ok(*setting!(self, name, Real).unwrap_or(&default))
    }

    /// A boolean attribute.
    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(*setting!(self, name, Flag).unwrap_or(&default))
    }

    /// A string attribute.
    pub fn text<'a>(&'a self, name: &str, default: &'a str) -> Result<&'a str> {
        setting!(self, name, Text).map_or(Ok(default), |text| utf8(text))
    }

    /// What the string attribute `name` picks from `choices`. The first is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&'static str, T)]) -> Result<T> {
        choose(name, self.text(name, choices[0].0)?, choices)
    }

    /// The `DataType` of a type attribute.
    pub(super) fn type_code(&self, name: &str) -> Result<Option<i32>> {
        Ok(setting!(self, name, Type).copied())
    }

    /// A type attribute, as the type that the converted model computes it in. All floats are float32.
    pub fn dtype(&self, name: &str, default: TensorType) -> Result<TensorType> {
        self.type_code(name)?.map_or(Ok(default), tensor::dtype)
    }

    /// A shape attribute, with `None` for an unknown size. There is none if even its rank is unknown.
    pub fn declared_shape(&self, name: &str) -> Result<Option<Vec<Option<usize>>>> {
        Ok(setting!(self, name, Shape).and_then(proto::Shape::sizes))
    }

    /// A tensor attribute, as a constant.
    pub fn stored(&self, name: &str) -> Result<Value> {
        tensor::load(setting!(self, name, Tensor).ok_or_else(|| missing(name))?)
    }

    pub(super) fn list(&self, name: &str) -> Result<Option<&proto::List>> {
        Ok(setting!(self, name, List).map(|list| &**list))
    }

    /// A list of integers, which is empty if it is left out.
    pub fn integer_list(&self, name: &str) -> Result<&[i64]> {
        Ok(self.list(name)?.map_or(&[], |list| &list.integers))
    }

    /// A list of floats, which is empty if it is left out.
    pub fn real_list(&self, name: &str) -> Result<&[f32]> {
        Ok(self.list(name)?.map_or(&[], |list| &list.reals))
    }

    /// A list of strings, which is empty if it is left out.
    pub fn texts(&self, name: &str) -> Result<Vec<&str>> {
        self.list(name)?.iter().flat_map(|list| &list.texts).map(|text| utf8(text)).collect()
    }

    pub(super) fn callee(&self, name: &str) -> Result<&proto::Callee> {
        setting!(self, name, Callee).ok_or_else(|| missing(name))
    }
}
