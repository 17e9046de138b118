//! Checked access to the inputs of a source's node.

use std::cell::Cell;

use super::{invalid, refusal, require};
use crate::error::{listed, quoted};
use crate::graph::{Graph, Shape, TensorType, Value, ValueId};
use crate::limits::Work;
use crate::{Error, Result};

/// The inputs of a node that is being translated.
#[derive(Debug)]
pub struct Operands {
    /// `None` for one that is left out or is not a tensor.
    tensors: Vec<Option<(ValueId, Value)>>,
    /// Whether the translation has looked at each.
    is_read: Vec<Cell<bool>>,
}

impl Operands {
    pub(super) fn new(graph: &Graph, inputs: impl IntoIterator<Item = Option<ValueId>>) -> Self {
        let tensors: Vec<_> =
            inputs.into_iter().map(|input| input.map(|id| (id, graph[id].clone()))).collect();
        // Translations copy and search constants freely.
        let constants = tensors.iter().flatten().filter_map(|(_, value)| value.data.as_ref());
        graph.budget.note(Work::Bytes(constants.map(|data| data.len()).sum()));
        Self { is_read: vec![Cell::new(false); tensors.len()], tensors }
    }

    /// How many there are.
    pub fn input_count(&self) -> usize {
        self.tensors.len()
    }

    /// Whether the translation has looked at the input at `index`.
    pub(super) fn is_read(&self, index: usize) -> bool {
        self.is_read.get(index).is_some_and(Cell::get)
    }

    /// The inputs that are tensors. They do not count as looked at.
    pub fn tensors(&self) -> impl Iterator<Item = &Value> {
        self.tensors.iter().flatten().map(|(_, value)| value)
    }

    /// The input at `index`, unless it is left out.
    pub fn optional(&self, index: usize) -> Option<ValueId> {
        self.input(index).ok()
    }

    fn tensor(&self, index: usize) -> Result<&(ValueId, Value)> {
        self.is_read.get(index).inspect(|is_read| is_read.set(true));
        let tensor = self.tensors.get(index).and_then(Option::as_ref);
        tensor.ok_or_else(|| invalid(format!("its input {index} is missing, or is not a tensor")))
    }

    /// The input at `index`.
    pub fn input(&self, index: usize) -> Result<ValueId> {
        Ok(self.tensor(index)?.0)
    }

    /// All the inputs, of which there is at least one.
    pub fn inputs(&self) -> Result<Vec<ValueId>> {
        (0..self.tensors.len().max(1)).map(|index| self.input(index)).collect()
    }

    /// Its type, shape and, if it is a constant, contents.
    pub fn value(&self, index: usize) -> Result<&Value> {
        Ok(&self.tensor(index)?.1)
    }

    /// Its shape.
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

    /// The elements of an input that must be a constant of sizes.
    pub fn sizes_at(&self, index: usize) -> Result<Vec<usize>> {
        sizes(&self.integers(index)?)
    }

    /// Like [`Operands::integer_at`], as a float.
    pub fn real_at(&self, index: usize) -> Result<f32> {
        only(self.reals(index)?, index)
    }
}

fn only<T: Copy>(elements: Vec<T>, index: usize) -> Result<T> {
    match elements[..] {
        [element] => Ok(element),
        _ => Err(invalid(format!("its input {index} should have one element"))),
    }
}

/// The error for a node that lacks the attribute `name`.
pub(super) fn missing(name: &str) -> Error {
    invalid(format!("it has no {name}"))
}

/// The one of `choices` that the attribute `name` picks with its `text`.
pub(super) fn choose<T: Copy>(name: &str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|(known, _)| *known == text).map(|&(_, choice)| choice).ok_or_else(|| {
        let known = listed(choices.iter().map(|(known, _)| *known));
        refusal(format!("the {name} {} is not supported: use one of {known}", quoted(text)))
    })
}

pub(super) fn utf8(text: &[u8]) -> Result<&str> {
    str::from_utf8(text).map_err(|_| invalid("an attribute is not text"))
}

/// A size or a count, small enough that a product of two cannot overflow.
pub(super) fn size(value: i64) -> Result<usize> {
    (0..1 << 30)
        .contains(&value)
        .then_some(value as usize)
        .ok_or_else(|| invalid(format!("the size {value} is out of range")))
}

pub(super) fn sizes(values: &[i64]) -> Result<Vec<usize>> {
    values.iter().copied().map(size).collect()
}

/// `list` as an order of `rank` axes.
pub(super) fn permutation(list: &[i64], rank: usize) -> Result<Vec<usize>> {
    require(list.len() == rank, "its perm does not list every axis").and(axes(list, rank))
}

/// The order that undoes `order`.
pub(super) fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse = Vec::from_iter(0..order.len());
    inverse.sort_by_key(|&position| order[position]);
    inverse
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
