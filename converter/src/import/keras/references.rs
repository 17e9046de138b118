//! How each version of Keras refers to the result of a layer.

use std::collections::HashMap;

use serde_json::{Map, Value as Json};

use super::damaged;
use super::model::{Arguments, Node, Source, placeholder};
use crate::Result;
use crate::limits::{Budget, Work};

/// The names of a model's layers.
pub struct Names<'a> {
    pub positions: HashMap<&'a str, usize>,
    pub budget: &'a Budget,
}

/// The layer, call and result in a reference, which may have more after them.
fn reference(json: &Json) -> Option<(&str, usize, usize)> {
    Some((json[0].as_str()?, json[1].as_u64()? as usize, json[2].as_u64()? as usize))
}

impl Names<'_> {
    fn source(&self, json: &Json) -> Result<Source> {
        let (name, node, result) = reference(json).ok_or_else(|| damaged("a tensor has no source"))?;
        let &layer =
            self.positions.get(name).ok_or_else(|| damaged(format!("the layer '{name}' is missing")))?;
        Ok(Source { layer, node, result: Some(result), description: Json::Null })
    }

    /// Flattens inputs or outputs as Keras does: lists in order, and dictionaries by key.
    pub fn ports(&self, json: &Json, key: Option<&str>, ports: &mut Vec<(String, Source)>) -> Result<()> {
        match (json, reference(json)) {
            (_, Some((layer, ..))) => {
                let name = key.unwrap_or(layer);
                self.budget.spend(Work::Letters(name.len()))?;
                ports.push((name.into(), self.source(json)?));
            }
            (Json::Array(items), _) if !items.is_empty() => {
                items.iter().try_for_each(|item| self.ports(item, key, ports))?;
            }
            (Json::Object(fields), _) if !fields.is_empty() => {
                let mut fields: Vec<_> = fields.iter().collect();
                fields.sort_by_key(|(key, _)| *key);
                fields.into_iter().try_for_each(|(key, item)| self.ports(item, Some(key), ports))?;
            }
            _ => return Err(damaged("a model has no inputs or no outputs")),
        }
        Ok(())
    }

    pub fn node(&self, mut call: Json) -> Result<Node> {
        let mut node = Node::default();
        let Arguments { positional, named } = &mut node.arguments;
        let is_keras_2 = !call["args"].is_array();
        if is_keras_2 {
            // The first argument holds references, and each of those repeats the other arguments.
            if let Some([only]) = call.as_array_mut().map(Vec::as_mut_slice) {
                call = only.take();
            }
            take_named(&mut call, named);
            positional.push(call);
        } else {
            *positional = call["args"].as_array_mut().map(std::mem::take).unwrap_or_default();
            *named = call["kwargs"].as_object_mut().map(std::mem::take).unwrap_or_default();
        }
        for argument in positional.iter_mut().chain(named.values_mut()) {
            self.take_sources(argument, is_keras_2, &mut node.sources)?;
        }
        Ok(node)
    }

    /// Puts placeholders in the place of references.
    fn take_sources(&self, json: &mut Json, is_keras_2: bool, sources: &mut Vec<Source>) -> Result<()> {
        let source = match json {
            _ if is_keras_2 && reference(json).is_some() => self.source(json)?,
            Json::Object(_) if json["class_name"] == "__keras_tensor__" => {
                let description = json["config"].take();
                Source { description: description.clone(), ..self.source(&description["keras_history"])? }
            }
            Json::Array(items) => {
                return items.iter_mut().try_for_each(|item| self.take_sources(item, is_keras_2, sources));
            }
            Json::Object(fields) => {
                fields.sort_keys();
                return fields.values_mut().try_for_each(|item| self.take_sources(item, is_keras_2, sources));
            }
            _ => return Ok(()),
        };
        *json = placeholder(sources.len());
        sources.push(source);
        Ok(())
    }
}

/// Moves the named arguments out of Keras 2's references, and unwraps the constants among those.
fn take_named(json: &mut Json, named: &mut Map<String, Json>) {
    match json {
        Json::Array(items) if items.len() >= 3 && items[0].is_string() => {
            if let Some(Json::Object(fields)) = items.get_mut(3) {
                *named = std::mem::take(fields);
            }
            if items[0] == "_CONSTANT_VALUE" {
                *json = items[2].take();
            }
        }
        Json::Array(items) => items.iter_mut().for_each(|item| take_named(item, named)),
        Json::Object(fields) => fields.values_mut().for_each(|item| take_named(item, named)),
        _ => {}
    }
}
