//! The tensors of a call: its inputs, the constants among its arguments, and the layer's weights.

use serde_json::Value as Json;

use super::call::{Call, Key};
use super::{damaged, json, model};
use crate::graph::{TensorType, ValueId};
use crate::{Error, Result};

/// The first argument, under each name that layers give it.
const INPUTS: (usize, &str) = (0, "inputs sequences data x");

impl<'a> Call<'a> {
    fn placed(&self, argument: &Json) -> Option<ValueId> {
        self.tensors.get(model::position(argument)?).copied()
    }

    /// `argument` with numbers in the place of tensors, if those are short lists of constant integers.
    pub fn evaluated(&self, argument: &Json) -> Option<Json> {
        if let Some(tensor) = self.placed(argument) {
            let tensor = &self.graph[tensor];
            return match *tensor.shape {
                [] => Some(tensor.integers()?[0].into()),
                [0..=64] => Some(tensor.integers()?.into()),
                _ => None,
            };
        }
        match argument {
            Json::Array(items) => items.iter().map(|item| self.evaluated(item)).collect(),
            Json::Object(fields) => {
                fields.iter().map(|(key, item)| Some((key.clone(), self.evaluated(item)?))).collect()
            }
            _ => Some(argument.clone()),
        }
    }

    /// The tensor that an argument stands for, or a constant of its numbers.
    pub fn tensor(&mut self, argument: &Json) -> Result<ValueId> {
        if let Some(tensor) = self.placed(argument) {
            return Ok(tensor);
        }
        let (mut dims, mut level) = (Vec::new(), vec![argument]);
        while let Some(Json::Array(first)) = level.first() {
            let rows = level.iter().map(|row| row.as_array().filter(|row| row.len() == first.len()));
            let Some(rows) = rows.collect::<Option<Vec<_>>>() else { break };
            dims.push(first.len());
            level = rows.into_iter().flatten().collect();
        }
        let as_int32 = |json: &Json| i32::try_from(json.as_i64()?).ok();
        if let Some(integers) = level.iter().copied().map(as_int32).collect() {
            self.graph.constant::<i32>(&dims, integers)
        } else if let Some(floats) = level.iter().map(|json| Some(json.as_f64()? as f32)).collect() {
            self.graph.constant::<f32>(&dims, floats)
        } else if let Some(truths) = level.iter().map(|json| json.as_bool().map(i32::from)).collect() {
            let truths = self.graph.constant::<i32>(&dims, truths)?;
            self.graph.cast(truths, TensorType::Bool)
        } else {
            Err(self.refuse(format_args!("the operand {}", json::brief(argument))))
        }
    }

    /// The tensor in an argument, unless that is absent or `None`.
    pub fn optional_operand(&mut self, key: impl Key) -> Result<Option<ValueId>> {
        self.json(key).map(|argument| self.tensor(argument)).transpose()
    }

    pub fn operand(&mut self, key: impl Key) -> Result<ValueId> {
        self.optional_operand(key)?.ok_or_else(|| self.missing(key))
    }

    pub fn float_operand(&mut self, key: impl Key) -> Result<ValueId> {
        let operand = self.operand(key)?;
        self.float(operand)
    }

    /// The tensors in an argument that is one, or lists of them.
    pub fn operands(&mut self, key: impl Key) -> Result<Vec<ValueId>> {
        let mut operands = Vec::new();
        if let Some(argument) = self.json(key) {
            self.flatten(argument, &mut operands)?;
        }
        Ok(operands)
    }

    fn flatten(&mut self, argument: &Json, operands: &mut Vec<ValueId>) -> Result<()> {
        match argument {
            Json::Array(items) if model::has_placeholder(argument) => {
                items.iter().try_for_each(|item| self.flatten(item, operands))
            }
            _ => self.tensor(argument).map(|tensor| operands.push(tensor)),
        }
    }

    /// The tensors that the layer is applied to, of which there is at least one.
    pub fn inputs(&mut self) -> Result<Vec<ValueId>> {
        Some(self.operands(INPUTS)?)
            .filter(|inputs| !inputs.is_empty())
            .ok_or_else(|| self.damaged("has no input"))
    }

    /// The one tensor that the layer is applied to.
    pub fn input(&mut self) -> Result<ValueId> {
        match self.inputs()?[..] {
            [input] => Ok(input),
            _ => Err(self.refuse("more than one input")),
        }
    }

    pub fn float_input(&mut self) -> Result<ValueId> {
        let input = self.input()?;
        self.float(input)
    }

    pub fn float(&mut self, value: ValueId) -> Result<ValueId> {
        self.graph.cast(value, TensorType::Float32)
    }

    /// `value` as a type that can index.
    pub fn index(&mut self, value: ValueId) -> Result<ValueId> {
        if self.graph[value].dtype == TensorType::Int64 {
            Ok(value)
        } else {
            self.graph.cast(value, TensorType::Int32)
        }
    }

    /// Casts `values` to the widest of their types. A constant integer takes the type of the other integers.
    pub fn promote(&mut self, values: &mut [ValueId]) -> Result<()> {
        let width = |value: &ValueId| match self.graph[*value].dtype {
            TensorType::Bool => 0,
            TensorType::Int32 if self.graph[*value].data.is_some() => 1,
            TensorType::Uint8 | TensorType::Int8 => 2,
            TensorType::Int16 => 3,
            TensorType::Int32 => 4,
            TensorType::Int64 => 5,
            _ => 6,
        };
        let Some(widest) = values.iter().copied().max_by_key(width) else { return Ok(()) };
        for value in values {
            *value = self.graph.cast(*value, self.graph[widest].dtype)?;
        }
        Ok(())
    }

    /// The type that an option names, unless it is absent or `None`.
    pub fn dtype(&self, key: impl Key) -> Result<Option<TensorType>> {
        let Some(name) = self.json(key) else { return Ok(None) };
        let dtype = json::policy_name(name).and_then(json::tensor_type);
        dtype.map(Some).ok_or_else(|| self.refuse(format_args!("the type {}", json::brief(name))))
    }

    /// The layer's array `name`, which must have the dimensions `dims`.
    pub fn weight(&mut self, name: &str, dims: &[usize]) -> Result<ValueId> {
        self.transposed_weight(name, dims, &Vec::from_iter(0..dims.len()))
    }

    /// Like [`Call::weight`], with the axes in the order of `permutation`.
    pub fn transposed_weight(
        &mut self,
        name: &str,
        dims: &[usize],
        permutation: &[usize],
    ) -> Result<ValueId> {
        let key = (self.locate(name, dims)?.to_owned(), permutation.to_vec());
        if let Some(&weight) = self.context.weights.get(&key) {
            return Ok(weight);
        }
        let stored = self.graph.constant(dims, self.context.file.hdf5.floats(&key.0)?)?;
        let weight = self.graph.transpose(stored, permutation)?;
        if weight != stored && self.graph.uses(stored) == 0 {
            self.graph[stored].data = None;
        }
        self.context.weights.insert(key, weight);
        Ok(weight)
    }

    /// Like [`Call::weight`], for an array that the option `switch` can turn off.
    pub fn optional_weight(
        &mut self,
        name: &str,
        switch: &'static str,
        dims: &[usize],
    ) -> Result<Option<ValueId>> {
        if self.flag(switch, true)? { self.weight(name, dims).map(Some) } else { Ok(None) }
    }

    pub fn bias(&mut self, dims: &[usize]) -> Result<Option<ValueId>> {
        self.optional_weight("bias", "use_bias", dims)
    }

    fn locate(&self, name: &str, dims: &[usize]) -> Result<&'a str> {
        let weights = &self.layer.weights;
        if let Some(fault) = &weights.fault {
            return Err(damaged(fault));
        }
        let found = weights.paths.iter().find(|(other, _)| other.trim_start_matches("cell/") == name);
        let (_, path) = found.ok_or_else(|| self.damaged(format_args!("has no {name}")))?;
        match self.context.file.hdf5.dims(path)? {
            stored if stored == dims => Ok(path),
            stored => Err(Error::Source(format!(
                "the {name} of {} has shape {stored:?}, but the layer and its input need {dims:?}",
                self.layer.title()
            ))),
        }
    }
}
