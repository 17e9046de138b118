//! A source node as its translation sees it: checked access to its inputs and attributes.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::proto::{self, kind};
use super::walk::Binding;
use super::{invalid, refusal, require};
use crate::graph::{Graph, Shape, TensorType, Value, ValueId};
use crate::{Error, Result};

pub(super) type Attributes<'m> = BTreeMap<&'m str, &'m proto::Attribute>;

#[derive(Clone)]
pub(super) struct Operand<'m> {
    pub binding: Binding<'m>,
    pub tensor: Option<(ValueId, Value)>,
}

pub(super) struct Node<'m> {
    pub operator: &'m str,
    /// Each with whether the translation has looked at it.
    operands: Vec<(Operand<'m>, Cell<bool>)>,
    attributes: Attributes<'m>,
    /// The version of the standard operators.
    pub opset: i64,
    /// For each output, whether anything reads it.
    wanted: Vec<bool>,
}

impl<'m> Node<'m> {
    pub fn new(
        operator: &'m str,
        operands: Vec<Operand<'m>>,
        attributes: Attributes<'m>,
        opset: i64,
        wanted: Vec<bool>,
    ) -> Self {
        let operands = operands.into_iter().map(|operand| (operand, Cell::new(false))).collect();
        Self { operator, operands, attributes, opset, wanted }
    }

    /// This node with other inputs.
    pub fn with_inputs(&self, graph: &Graph, inputs: &[Option<ValueId>]) -> Self {
        let operand = |input: &Option<ValueId>| Operand {
            binding: input.map_or(Binding::Absent, Binding::Tensor),
            tensor: input.map(|id| (id, graph[id].clone())),
        };
        Self::new(
            self.operator,
            inputs.iter().map(operand).collect(),
            self.attributes.clone(),
            self.opset,
            self.wanted.clone(),
        )
    }

    /// Refuses an input that the translation did not look at, or a needed output beyond its `results`.
    pub fn check_nothing_is_ignored(&self, results: usize) -> Result<()> {
        let is_ignored = |(operand, is_read): &(Operand, Cell<bool>)| {
            !is_read.get() && !matches!(operand.binding, Binding::Absent)
        };
        if let Some(index) = self.operands.iter().position(is_ignored) {
            return Err(refusal(format!("its input {index} is not supported: export without it")));
        }
        match (results..self.wanted.len()).find(|&index| self.wanted[index]) {
            Some(index) => {
                Err(refusal(format!("its output {index} is not supported: export without using it")))
            }
            None => Ok(()),
        }
    }

    pub fn input_count(&self) -> usize {
        self.operands.len()
    }

    pub fn output_count(&self) -> usize {
        self.wanted.len()
    }

    pub fn wants(&self, output: usize) -> bool {
        self.wanted.get(output) == Some(&true)
    }

    /// The inputs that are tensors. They do not count as looked at.
    pub fn tensors(&self) -> impl Iterator<Item = &Value> {
        self.operands.iter().filter_map(|(operand, _)| Some(&operand.tensor.as_ref()?.1))
    }

    fn operand(&self, index: usize) -> Option<&Operand<'m>> {
        let (operand, is_read) = self.operands.get(index)?;
        is_read.set(true);
        Some(operand)
    }

    pub fn binding(&self, index: usize) -> Binding<'m> {
        self.operand(index).map_or(Binding::Absent, |operand| operand.binding.clone())
    }

    pub fn optional(&self, index: usize) -> Option<ValueId> {
        Some(self.operand(index)?.tensor.as_ref()?.0)
    }

    fn tensor(&self, index: usize) -> Result<&(ValueId, Value)> {
        let tensor = self.operand(index).and_then(|operand| operand.tensor.as_ref());
        tensor.ok_or_else(|| invalid(format!("its input {index} is missing, or is not a tensor")))
    }

    pub fn input(&self, index: usize) -> Result<ValueId> {
        Ok(self.tensor(index)?.0)
    }

    /// All the inputs, of which there is at least one.
    pub fn inputs(&self) -> Result<Vec<ValueId>> {
        (0..self.operands.len().max(1)).map(|index| self.input(index)).collect()
    }

    pub fn value(&self, index: usize) -> Result<&Value> {
        Ok(&self.tensor(index)?.1)
    }

    pub fn shape(&self, index: usize) -> Result<Shape> {
        Ok(self.value(index)?.shape)
    }

    fn constant(&self, index: usize) -> Result<&Value> {
        Some(self.value(index)?).filter(|value| value.data.is_some()).ok_or_else(|| {
            refusal(format!(
                "its input {index} depends on the data, but must be known when converting: export it as a constant"
            ))
        })
    }

    /// The elements of an input that must be a constant of integers or booleans.
    pub fn integers(&self, index: usize) -> Result<Vec<i64>> {
        let value = self.constant(index)?;
        let bytes = || value.data.iter().flatten().copied();
        let integers = match value.dtype {
            TensorType::Bool | TensorType::Uint8 => Some(bytes().map(i64::from).collect()),
            TensorType::Int8 => Some(bytes().map(|byte| (byte as i8).into()).collect()),
            TensorType::Int16 => {
                value.elements::<i16>().map(|all| all.iter().map(|&one| one.into()).collect())
            }
            _ => value.integers(),
        };
        integers.ok_or_else(|| invalid(format!("its input {index} does not hold integers")))
    }

    /// The elements of an input that must be a constant.
    pub fn reals(&self, index: usize) -> Result<Vec<f32>> {
        match self.constant(index)?.elements() {
            Some(reals) => Ok(reals.to_vec()),
            None => Ok(self.integers(index)?.into_iter().map(|integer| integer as f32).collect()),
        }
    }

    /// The one element of an input that must be a constant.
    pub fn integer_at(&self, index: usize) -> Result<i64> {
        only(self.integers(index)?, index)
    }

    pub fn real_at(&self, index: usize) -> Result<f32> {
        only(self.reals(index)?, index)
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
        let text = self.text(name, choices[0].0)?;
        choices.iter().find(|(known, _)| *known == text).map(|&(_, choice)| choice).ok_or_else(|| {
            let known: Vec<_> = choices.iter().map(|(known, _)| *known).collect();
            refusal(format!("the {name} '{text}' is not supported: use one of {}", known.join(", ")))
        })
    }

    pub fn stored(&self, name: &str) -> Result<Option<&'m proto::Tensor>> {
        Ok(self.attribute(name, kind::TENSOR)?.and_then(|attribute| attribute.tensor.as_deref()))
    }

    pub fn subgraph(&self, name: &str) -> Result<&'m proto::Graph> {
        self.required(name, kind::GRAPH)?.graph.as_deref().ok_or_else(|| missing(name))
    }
}

pub(super) fn missing(name: &str) -> Error {
    invalid(format!("it has no {name}"))
}

fn only<T: Copy>(elements: Vec<T>, index: usize) -> Result<T> {
    match elements[..] {
        [element] => Ok(element),
        _ => Err(invalid(format!("its input {index} should have one element"))),
    }
}

fn utf8(text: &[u8]) -> Result<&str> {
    str::from_utf8(text).map_err(|_| invalid("an attribute is not text"))
}

/// A size or a count, small enough that a product of two cannot overflow.
pub(super) fn size(value: i64) -> Result<usize> {
    require((0..1 << 30).contains(&value), &format!("the size {value} is out of range"))?;
    Ok(value as usize)
}

pub(super) fn sizes(values: &[i64]) -> Result<Vec<usize>> {
    values.iter().copied().map(size).collect()
}

/// `list` as distinct axes of a tensor with `rank` of them.
pub(super) fn axes(list: &[i64], rank: usize) -> Result<Vec<usize>> {
    let shape = Shape::new(std::iter::repeat_n(1, rank))?;
    let mut axes = Vec::new();
    for &axis in list {
        let axis = shape.axis(axis)?;
        require(!axes.contains(&axis), "an axis is named twice")?;
        axes.push(axis);
    }
    Ok(axes)
}
