//! One call of a layer, as its translation sees it: tensors, options and weights.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::layers::Translation;
use super::model::{self, Arguments, Layer};
use super::walk::Context;
use super::{EXPORT_INSTEAD, damaged, json};
use crate::graph::{Graph, ValueId};
use crate::{Error, Result};

/// Options that only matter to training, to Keras's own execution, or to finding the layer and its input.
const WITHOUT_EFFECT: &[&str] = &[
    "name",
    "trainable",
    "dtype",
    "autocast",
    "batch_input_shape",
    "build_input_shape",
    "input_layers",
    "output_layers",
    "seed",
    "dropout",
    "recurrent_dropout",
];
const WITHOUT_EFFECT_ENDINGS: [&str; 3] = ["_initializer", "_regularizer", "_constraint"];

pub struct Call<'a> {
    pub graph: &'a mut Graph,
    pub context: &'a mut Context,
    pub layer: &'a Layer,
    pub arguments: &'a Arguments,
    /// What the placeholders in the arguments stand for.
    pub tensors: &'a [ValueId],
    /// The options that the translation looked at. Any other must be one that does nothing.
    read: RefCell<HashSet<&'a str>>,
}

impl<'a> Call<'a> {
    pub fn new(
        graph: &'a mut Graph,
        context: &'a mut Context,
        layer: &'a Layer,
        arguments: &'a Arguments,
        tensors: &'a [ValueId],
    ) -> Self {
        Self { graph, context, layer, arguments, tensors, read: RefCell::default() }
    }

    /// Runs `translation`, and makes sure that it overlooked no option.
    pub fn translate(mut self, translation: Translation) -> Result<Vec<ValueId>> {
        let results = match translation {
            Translation::One(translate) => vec![translate(&mut self)?],
            Translation::Several(translate) => translate(&mut self)?,
        };
        self.check_options()?;
        Ok(results)
    }

    fn check_options(&self) -> Result<()> {
        let read = self.read.borrow();
        let matters = |(key, value): &(&String, &Json)| {
            !matches!(value, Json::Null | Json::Bool(false))
                && !value.as_array().is_some_and(|items| items.iter().all(Json::is_null))
                && !read.contains(key.as_str())
                && !WITHOUT_EFFECT.contains(&key.as_str())
                && !WITHOUT_EFFECT_ENDINGS.iter().any(|ending| key.ends_with(ending))
        };
        match self.layer.config.iter().chain(&self.arguments.named).find(matters) {
            Some((key, value)) => Err(self.refuse_option(key, value)),
            None => Ok(()),
        }
    }

    /// The error for something that Keras can do and this importer cannot.
    pub fn refuse(&self, what: impl Display) -> Error {
        Error::unsupported(self.layer.title(), format!("{what} is not supported; {EXPORT_INSTEAD}"))
    }

    fn refuse_option(&self, key: &str, value: &Json) -> Error {
        self.refuse(format_args!("the option {key}={}", json::brief(value)))
    }

    /// The error for something that Keras itself would not have saved.
    pub fn damaged(&self, what: impl Display) -> Error {
        damaged(format!("{} {what}", self.layer.title()))
    }

    /// An argument of the call, or else of the layer, unless it is absent or `None`.
    pub fn json(&self, key: &str) -> Option<&'a Json> {
        let find = |options: &'a serde_json::Map<_, _>| options.iter().find(|(other, _)| *other == key);
        let found = [&self.arguments.named, &self.layer.config].into_iter().filter_map(find);
        let (key, value) = found.into_iter().find(|(_, value)| !value.is_null())?;
        self.read.borrow_mut().insert(key);
        Some(value)
    }

    /// Accepts options whatever their values.
    pub fn ignore(&self, keys: &[&str]) {
        keys.iter().for_each(|key| _ = self.json(key));
    }

    /// An option, unless it is absent or `None`.
    pub fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let parse = |value| T::deserialize(value).map_err(|_| self.refuse_option(key, value));
        self.json(key).map(parse).transpose()
    }

    pub fn or<T: DeserializeOwned>(&self, key: &str, default: T) -> Result<T> {
        Ok(self.optional(key)?.unwrap_or(default))
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.optional(key)?.ok_or_else(|| self.damaged(format_args!("has no '{key}'")))
    }

    /// An option that is true or false.
    pub fn flag(&self, key: &str, default: bool) -> Result<bool> {
        self.json(key)
            .map_or(Ok(default), |value| json::truth(value).ok_or_else(|| self.refuse_option(key, value)))
    }

    /// An option that is a list or a single item.
    pub fn list<T: DeserializeOwned>(&self, key: &str) -> Result<Option<Vec<T>>> {
        match self.json(key) {
            Some(Json::Array(_)) => self.optional(key),
            _ => Ok(self.optional(key)?.map(|item| vec![item])),
        }
    }

    /// The tensor that an argument stands for.
    pub fn tensor(&mut self, argument: &Json) -> Result<ValueId> {
        let tensor = model::position(argument).and_then(|position| self.tensors.get(position));
        tensor.copied().ok_or_else(|| self.refuse(format_args!("the operand {}", json::brief(argument))))
    }

    /// The first argument, as a list of tensors.
    pub fn inputs(&mut self) -> Result<Vec<ValueId>> {
        match self.arguments.positional.first().or_else(|| self.json("inputs")) {
            Some(Json::Array(items)) => items.iter().map(|item| self.tensor(item)).collect(),
            Some(argument) => Ok(vec![self.tensor(argument)?]),
            None => Err(self.damaged("has no input")),
        }
    }

    /// The one tensor that the layer is applied to.
    pub fn input(&mut self) -> Result<ValueId> {
        match self.inputs()?[..] {
            [input] => Ok(input),
            _ => Err(self.damaged("takes one input")),
        }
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
        let stored = self.graph.constant(dims, self.context.file.floats(&key.0)?)?;
        let weight = self.graph.transpose(stored, permutation)?;
        if weight != stored && self.graph.uses(stored) == 0 {
            self.graph[stored].data = None;
        }
        self.context.weights.insert(key, weight);
        Ok(weight)
    }

    /// Like [`Call::weight`], for an array that the layer may do without.
    pub fn optional_weight(&mut self, name: &str, switch: &str, dims: &[usize]) -> Result<Option<ValueId>> {
        if self.flag(switch, true)? { self.weight(name, dims).map(Some) } else { Ok(None) }
    }

    fn locate(&self, name: &str, dims: &[usize]) -> Result<&'a str> {
        let weights = &self.layer.weights;
        if let Some(fault) = &weights.fault {
            return Err(damaged(fault));
        }
        let found = weights.paths.iter().find(|(other, _)| *other == name);
        let (_, path) = found.ok_or_else(|| self.damaged(format_args!("has no {name}")))?;
        match self.context.file.dims(path)? {
            stored if stored == dims => Ok(path),
            stored => Err(Error::Source(format!(
                "the {name} of {} has shape {stored:?}, but the layer and its input need {dims:?}",
                self.layer.title()
            ))),
        }
    }
}
