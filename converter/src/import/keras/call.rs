//! One call of a layer, as its translation sees it: options, tensors and weights.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::model::{self, Arguments, Layer, Origin};
use super::table::{self, Translation};
use super::walk::Context;
use super::{EXPORT_INSTEAD, damaged, json};
use crate::graph::{Graph, Shape, ValueId};
use crate::limits::Work;
use crate::{Error, Result};

/// Options that only matter to training, to Keras's own execution, or to finding the layer and its input.
const WITHOUT_EFFECT: &str = "name trainable autocast batch_input_shape build_input_shape input_layers \
                              output_layers seed dropout recurrent_dropout";
const WITHOUT_EFFECT_ENDINGS: [&str; 3] = ["_initializer", "_regularizer", "_constraint"];

/// Where an option is: by name in the call or the layer, or at a position in the call.
///
/// The name may be several, separated by spaces, since Keras 2, Keras 3 and TensorFlow differ in them.
pub trait Key: Copy {
    fn parts(self) -> (Option<usize>, &'static str);
}

impl Key for &'static str {
    fn parts(self) -> (Option<usize>, &'static str) {
        (None, self)
    }
}

impl Key for (usize, &'static str) {
    fn parts(self) -> (Option<usize>, &'static str) {
        (Some(self.0), self.1)
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Read<'a> {
    Named(&'a str),
    Positional(usize),
}

pub struct Call<'a> {
    pub graph: &'a mut Graph,
    pub context: &'a mut Context,
    pub layer: &'a Layer,
    pub arguments: &'a Arguments,
    /// What the placeholders in the arguments stand for.
    pub tensors: &'a [ValueId],
    /// The options that the translation looked at. Any other must be one that does nothing.
    read: RefCell<HashSet<Read<'a>>>,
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

    /// Adds the call's nodes to the graph.
    pub fn translate(self) -> Result<Vec<ValueId>> {
        let translation = table::find(self.layer)?;
        self.checked(|call| match translation {
            Translation::One(translate) => Ok(vec![translate(call)?]),
            Translation::Several(translate) => translate(call),
            Translation::Map(translate) => {
                let input = call.float_input()?;
                Ok(vec![translate(call, input)?])
            }
        })
    }

    /// Does `work`, and makes sure that it overlooked no option.
    fn checked<T>(mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let Arguments { positional, named } = self.arguments;
        let letters = json::letters(self.layer.config.iter().chain(named))
            + positional.iter().map(json::letters_of).sum::<usize>();
        self.graph.budget.note(Work::Nodes(1));
        self.graph.budget.spend(Work::Letters(letters + self.layer.class.len()))?;
        let result = work(&mut self)?;
        let read = self.read.borrow();
        let is_off = |value: &Json| match value {
            Json::Array(items) => items.iter().all(Json::is_null),
            _ => matches!(value, Json::Null | Json::Bool(false)),
        };
        for (key, value) in self.layer.config.iter().chain(&self.arguments.named) {
            let is_harmless = table::lists(WITHOUT_EFFECT, key)
                || WITHOUT_EFFECT_ENDINGS.iter().any(|ending| key.ends_with(ending))
                || key == "dtype" && self.layer.origin == Origin::Layers;
            if !is_harmless && !is_off(value) && !read.contains(&Read::Named(key)) {
                return Err(self.refuse_option(key, value));
            }
        }
        let mut extra = self.arguments.positional.iter().enumerate().skip(1);
        match extra.find(|&(position, value)| !is_off(value) && !read.contains(&Read::Positional(position))) {
            Some((position, _)) => Err(self.refuse(format_args!("its argument number {}", position + 1))),
            None => Ok(result),
        }
    }

    /// Calls a layer that this one wraps on `tensors`, as a list.
    pub fn apply(&mut self, child: &Layer, tensors: &[ValueId]) -> Result<Vec<ValueId>> {
        let list = (0..tensors.len()).map(model::placeholder).collect();
        let arguments = Arguments { positional: vec![list], ..Arguments::default() };
        Call::new(self.graph, self.context, child, &arguments, tensors).translate()
    }

    /// Does `work` with the options and weights of a layer that this one wraps.
    pub fn inside<T>(&mut self, child: &Layer, work: impl FnOnce(&mut Call) -> Result<T>) -> Result<T> {
        table::find(child)?;
        Call::new(self.graph, self.context, child, &Arguments::default(), &[]).checked(|call| work(call))
    }

    /// The layer that the option `key` holds.
    pub fn child(&self, key: &str) -> Result<&'a Layer> {
        self.layer.child(key).ok_or_else(|| self.damaged(format_args!("has no {key}")))
    }

    pub fn is_keras_2(&self) -> bool {
        self.context.file.is_keras_2
    }

    /// The error for something that Keras can do and this importer cannot.
    pub fn refuse(&self, what: impl Display) -> Error {
        Error::unsupported(self.layer.title(), format!("{what} is not supported; {EXPORT_INSTEAD}"))
    }

    fn refuse_option(&self, key: &str, value: &Json) -> Error {
        match model::position(value) {
            Some(_) => self.refuse(format_args!("a tensor as its {key}")),
            None => self.refuse(format_args!("the option {key}={}", json::brief(value))),
        }
    }

    /// The error for something that Keras itself would not have saved.
    pub fn damaged(&self, what: impl Display) -> Error {
        damaged(format!("{} {what}", self.layer.title()))
    }

    /// An option with the name that it has here, unless it is absent or `None`.
    fn entry(&self, key: impl Key) -> Option<(&'a str, &'a Json)> {
        let (position, names) = key.parts();
        if let Some(position) = position
            && let Some(value) = self.arguments.positional.get(position).filter(|value| !value.is_null())
        {
            self.read.borrow_mut().insert(Read::Positional(position));
            return Some((names.split(' ').next().unwrap_or(names), value));
        }
        let mut options = self.arguments.named.iter().chain(&self.layer.config);
        let (name, value) = options.find(|(name, value)| !value.is_null() && table::lists(names, name))?;
        self.read.borrow_mut().insert(Read::Named(name));
        Some((name, value))
    }

    /// An option as it was written, unless it is absent or `None`.
    pub fn json(&self, key: impl Key) -> Option<&'a Json> {
        self.entry(key).map(|(_, value)| value)
    }

    /// The error for an option that must be there.
    pub fn missing(&self, key: impl Key) -> Error {
        self.damaged(format_args!("has no {}", key.parts().1.replace(' ', " or ")))
    }

    /// Accepts options whatever their values.
    pub fn ignore(&self, names: &'static str) {
        self.read.borrow_mut().extend(names.split_whitespace().map(Read::Named));
    }

    /// Accepts all options of the layer, though not those of the call.
    pub fn ignore_all(&self) {
        self.read.borrow_mut().extend(self.layer.config.keys().map(|key| Read::Named(key)));
    }

    /// An option, unless it is absent or `None`. Tensors in it must be constant, as shapes are.
    pub fn optional<T: DeserializeOwned>(&self, key: impl Key) -> Result<Option<T>> {
        self.convert(key, |value| T::deserialize(value).ok())
    }

    fn convert<T>(&self, key: impl Key, convert: impl FnOnce(Json) -> Option<T>) -> Result<Option<T>> {
        let Some((name, value)) = self.entry(key) else { return Ok(None) };
        self.evaluated(value).and_then(convert).map(Some).ok_or_else(|| self.refuse_option(name, value))
    }

    pub fn or<T: DeserializeOwned>(&self, key: impl Key, default: T) -> Result<T> {
        Ok(self.optional(key)?.unwrap_or(default))
    }

    pub fn get<T: DeserializeOwned>(&self, key: impl Key) -> Result<T> {
        self.optional(key)?.ok_or_else(|| self.missing(key))
    }

    /// An option that is true or false.
    pub fn flag(&self, key: impl Key, default: bool) -> Result<bool> {
        Ok(self.convert(key, |value| json::truth(&value))?.unwrap_or(default))
    }

    /// What an option that is one of several words stands for. The first is the default.
    pub fn choice<T: Copy>(&self, key: impl Key, choices: &[(&str, T)]) -> Result<T> {
        let choose = |value: Json| {
            let word = value.as_str()?;
            choices.iter().find(|(other, _)| other.eq_ignore_ascii_case(word))
        };
        Ok(self.convert(key, choose)?.unwrap_or(&choices[0]).1)
    }

    /// An option that is a list or a single item.
    pub fn list<T: DeserializeOwned>(&self, key: impl Key) -> Result<Option<Vec<T>>> {
        let listed = |value: Json| if value.is_array() { value } else { vec![value].into() };
        self.convert(key, |value| serde_json::from_value(listed(value)).ok())
    }

    /// An option with a size for each of `rank` axes, or one for all.
    pub fn sizes(&self, key: impl Key, rank: usize) -> Result<Option<Vec<usize>>> {
        let Some(sizes) = self.list::<u32>(key)? else { return Ok(None) };
        if sizes.len() != rank && sizes.len() != 1 {
            return Err(self.damaged(format_args!("has {} sizes for {rank} axes", sizes.len())));
        }
        Ok(Some(sizes.iter().cycle().take(rank).map(|&size| size as usize).collect()))
    }

    pub fn shape(&self, value: ValueId) -> Shape {
        self.graph[value].shape
    }

    /// One of `rank` axes as an index, counting a negative one from the end.
    pub fn axis_among(&self, rank: usize, axis: i64) -> Result<usize> {
        let index = if axis < 0 { axis + rank as i64 } else { axis };
        (usize::try_from(index).ok().filter(|&index| index < rank))
            .ok_or_else(|| self.damaged(format_args!("names the axis {axis} of {rank}")))
    }

    /// The axis of `value` that the option `axis` names.
    pub fn axis(&self, value: ValueId, default: i64) -> Result<usize> {
        match self.axes(value, "axis")?.as_deref() {
            None => self.axis_among(self.shape(value).len(), default),
            Some(&[axis]) => Ok(axis),
            Some(_) => Err(self.refuse("more than one axis")),
        }
    }

    /// The distinct axes of `value` that an option names.
    pub fn axes(&self, value: ValueId, key: impl Key) -> Result<Option<Vec<usize>>> {
        let Some(named) = self.list(key)? else { return Ok(None) };
        let mut axes = Vec::new();
        for axis in named {
            let axis = self.axis_among(self.shape(value).len(), axis)?;
            if axes.contains(&axis) {
                return Err(self.damaged("names an axis twice"));
            }
            axes.push(axis);
        }
        Ok(Some(axes))
    }
}
