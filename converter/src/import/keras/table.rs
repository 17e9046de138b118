//! Finds the translation of a layer or an operation.

use super::call::Call;
use super::model::{Layer, Origin};
use super::{EXPORT_INSTEAD, activations, json, layers, operations, walk};
use crate::graph::ValueId;
use crate::{Error, Result};

/// Adds the nodes for one call to the graph, and gives its results.
#[derive(Clone, Copy)]
pub enum Translation {
    One(fn(&mut Call) -> Result<ValueId>),
    Several(fn(&mut Call) -> Result<Vec<ValueId>>),
    /// A function of one float tensor.
    Map(Mapping),
}

pub type Mapping = fn(&mut Call, ValueId) -> Result<ValueId>;

/// Headings for the manual, each with translations and the names that they go by, separated by spaces.
pub type Table = &'static [(&'static str, &'static [(&'static str, Translation)])];

/// The translation of `layer`, or the reason that there is none.
pub fn find(layer: &Layer) -> Result<Translation> {
    if layer.network.is_some() {
        return Ok(Translation::Several(|call| {
            walk::run_network(call.graph, call.context, call.layer, call.tensors)
        }));
    }
    let refuse = |what: &str| Error::unsupported(layer.title(), format!("{what}; {EXPORT_INSTEAD}"));
    match layer.origin {
        Origin::Custom => Err(refuse("a custom layer is Python code, which is never run")),
        Origin::Operations => {
            operation(&layer.class).ok_or_else(|| refuse("this operation is not supported"))
        }
        Origin::Layers => {
            let policy = layer.config.get("dtype").and_then(json::policy_name).unwrap_or("float32");
            match (layer.class.as_str(), look_up(layers::TABLE, &layer.class)) {
                ("Lambda", _) => Err(refuse("a Lambda layer is Python code, which is never run")),
                ("Masking", _) => Err(refuse("masking is not supported")),
                (_, None) => Err(refuse("this is a custom layer, or a built-in one that is not supported")),
                _ if layer.flag("lora_rank", false) => {
                    Err(refuse("LoRA (the option lora_rank) is not supported"))
                }
                (_, Some(translation)) if json::tensor_type(policy).is_some() => Ok(translation),
                _ => Err(Error::unsupported(
                    layer.title(),
                    format!(
                        "its dtype policy '{policy}' is not supported; convert the float model with --quantize"
                    ),
                )),
            }
        }
    }
}

fn look_up(table: Table, class: &str) -> Option<Translation> {
    let mut entries = table.iter().flat_map(|(_, entries)| *entries);
    entries.find(|(names, _)| lists(names, class)).map(|&(_, translation)| translation)
}

fn operation(class: &str) -> Option<Translation> {
    look_up(operations::TABLE, class).or(activations::of_operation(class).map(Translation::Map))
}

/// Whether `class` names a layer, and no operation.
pub fn is_only_layer(class: &str) -> bool {
    look_up(layers::TABLE, class).is_some() && operation(class).is_none()
}

/// Whether `name` is one of `names`.
pub fn lists(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|other| other == name)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn quoted<'a>(names: impl Iterator<Item = &'a str>) -> String {
        names.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
    }

    fn names(entries: &'static [(&str, Translation)]) -> impl Iterator<Item = &'static str> + Clone {
        entries.iter().flat_map(|(names, _)| names.split_whitespace())
    }

    fn reference() -> String {
        let mut text = String::from("## Layers\n\n| Kind | Layers |\n| --- | --- |\n");
        for (heading, entries) in layers::TABLE {
            text += &format!("| {heading} | {} |\n", quoted(names(entries)));
        }
        let functions = quoted(activations::TABLE.iter().flat_map(|(names, _)| names.split_whitespace()));
        text += &format!("\n## Activations\n\n{functions}.\n\nEach may also be called as an operation.\n");
        text += "\n## Operations\n\n| Kind | `keras.ops` in Keras 3, by class | TensorFlow functions in Keras 2 |\n";
        text += "| --- | --- | --- |\n";
        for (heading, entries) in operations::TABLE {
            let of_version = |tf| quoted(names(entries).filter(|name| name.starts_with("tf.") == tf));
            text += &format!("| {heading} | {} | {} |\n", of_version(false), of_version(true));
        }
        text
    }

    #[test]
    fn the_manual_lists_the_tables() {
        const MARK: &str =
            "<!-- The rest is generated: FLATLING_BLESS=1 cargo test -p flatling-converter -->\n\n";
        crate::import::manual::check_page("keras.md", MARK, &reference());
    }

    #[test]
    fn no_name_has_two_translations() {
        for table in [layers::TABLE, operations::TABLE] {
            let mut seen = HashSet::new();
            for name in table.iter().flat_map(|(_, entries)| names(entries)) {
                assert!(seen.insert(name), "{name} is listed twice");
            }
        }
    }
}
