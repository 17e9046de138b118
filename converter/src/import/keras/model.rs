//! A model's description as a tree of layers. A Sequential model becomes a chain, like any functional one.

use serde_json::{Map, Value as Json};

use super::file::KerasFile;
use super::references::Names;
use super::weights::Located;
use super::{damaged, json, table};
use crate::Result;
use crate::error::shortened;

/// The key of an object that stands for a tensor. Its value is a position among a call's tensors.
const TENSOR: &str = "__source__";

/// The options whose values may be layers, with the attributes that their weights are saved under.
const WRAPPED: [&str; 5] = ["activation", "layer", "backward_layer", "cell", "cells"];

/// Where a class comes from.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Origin {
    #[default]
    Layers,
    /// `keras.ops`, some of whose classes are named like layers, or TensorFlow's functions in Keras 2.
    Operations,
    /// The user's own code.
    Custom,
}

/// A layer, an operation or a model.
#[derive(Clone, Default)]
pub struct Layer {
    pub name: String,
    pub class: String,
    pub origin: Origin,
    pub config: Map<String, Json>,
    /// The layers inside it, each with the option that holds it.
    pub children: Vec<(&'static str, Layer)>,
    /// How its children are connected, if it is a model.
    pub network: Option<Network>,
    pub weights: Located,
}

/// The connections inside a model.
#[derive(Clone, Default)]
pub struct Network {
    /// The calls of each child.
    pub nodes: Vec<Vec<Node>>,
    pub inputs: Vec<(String, Source)>,
    pub outputs: Vec<(String, Source)>,
}

/// The arguments of a call, with placeholders for its tensors.
#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Json>,
    pub named: Map<String, Json>,
}

/// One call of a layer.
#[derive(Clone, Default)]
pub struct Node {
    pub arguments: Arguments,
    /// Where each tensor comes from, in the order that Keras flattens the arguments in.
    pub sources: Vec<Source>,
}

/// One result of one call of one layer.
#[derive(Clone, Default)]
pub struct Source {
    pub layer: usize,
    pub node: usize,
    /// `None` for all of them, which is what a Sequential model passes on.
    pub result: Option<usize>,
    /// Its shape and type, where the file says.
    pub description: Json,
}

/// The placeholder for a call's tensor at `position`.
pub fn placeholder(position: usize) -> Json {
    serde_json::json!({ TENSOR: position })
}

/// The position that `json` is a placeholder for.
pub fn position(json: &Json) -> Option<usize> {
    json.get(TENSOR)?.as_u64().map(|position| position as usize)
}

/// Whether there is a placeholder in `json`, or in the lists inside it.
pub fn has_placeholder(json: &Json) -> bool {
    position(json).is_some() || json.as_array().is_some_and(|items| items.iter().any(has_placeholder))
}

impl Layer {
    pub fn parse(json: Json, file: &KerasFile) -> Result<Self> {
        let Json::Object(mut fields) = json else { return Err(damaged("a layer is not described")) };
        let config = match fields.remove("config") {
            Some(Json::Object(config)) => config,
            // Before Keras 2.2, a Sequential model was just its layers.
            Some(layers @ Json::Array(_)) => Map::from_iter([("layers".into(), layers)]),
            _ => Map::new(),
        };
        let text = |json: Option<&Json>| json.and_then(Json::as_str).map(str::to_owned);
        let class = text(fields.get("class_name")).ok_or_else(|| damaged("a layer has no class"))?;
        let mut layer = Self {
            name: text(fields.get("name")).or(text(config.get("name"))).unwrap_or(class.to_lowercase()),
            origin: origin(&fields, &class, &config, file),
            class,
            config,
            ..Self::default()
        };
        match (layer.origin, layer.class.as_str()) {
            (Origin::Layers, "TFOpLambda" | "SlicingOpLambda") => {
                let function = text(std::mem::take(&mut layer.config).get("function")).unwrap_or_default();
                (layer.origin, layer.class) = (Origin::Operations, format!("tf.{function}"));
            }
            (Origin::Layers, "Sequential" | "Pipeline") => {
                layer.parse_sequence(fields.get("build_config"), file)?
            }
            (Origin::Layers, "Functional" | "Model") if layer.config.contains_key("output_layers") => {
                layer.parse_network(file)?;
            }
            (Origin::Layers, _) => layer.parse_wrapped(file)?,
            _ => {}
        }
        Ok(layer)
    }

    /// Whether it or any layer inside it is of the given `class`.
    fn has_class(&self, class: &str) -> bool {
        self.class == class || self.children.iter().any(|(_, child)| child.has_class(class))
    }

    /// How messages refer to it.
    pub fn title(&self) -> String {
        format!("'{}' ({})", shortened(&self.name, 200), shortened(&self.class, 200))
    }

    /// The first layer that the option `key` holds.
    pub fn child(&self, key: &str) -> Option<&Self> {
        self.children.iter().find(|(other, _)| *other == key).map(|(_, child)| child)
    }

    /// The value of an option that is true or false.
    pub fn flag(&self, key: &str, default: bool) -> bool {
        self.config.get(key).and_then(json::truth).unwrap_or(default)
    }

    fn parse_wrapped(&mut self, file: &KerasFile) -> Result<()> {
        for key in WRAPPED {
            let wrapped = match self.config.get_mut(key) {
                Some(Json::Array(layers)) => std::mem::take(layers),
                Some(layer) if layer["config"].is_object() => vec![layer.take()],
                _ => continue,
            };
            self.config.remove(key);
            for layer in wrapped {
                self.children.push((key, Self::parse(layer, file)?));
            }
        }
        if self.class == "Bidirectional"
            && self.child("backward_layer").is_none()
            && let Some(mut backward) = self.child("layer").cloned()
        {
            // Each would double those inside it.
            if backward.has_class("Bidirectional") {
                return Err(damaged(format!("{} has another of its kind inside it", self.title())));
            }
            backward.config.insert("go_backwards".into(), (!backward.flag("go_backwards", false)).into());
            backward.name.insert_str(0, "backward_");
            self.children.push(("backward_layer", backward));
        }
        Ok(())
    }

    /// Parses the layers of a model, and returns the calls that each lists.
    fn parse_layers(&mut self, file: &KerasFile) -> Result<Vec<Json>> {
        let layers = match self.config.remove("layers") {
            Some(Json::Array(layers)) if !layers.is_empty() => layers,
            _ => return Err(damaged(format!("the model '{}' has no layers", self.name))),
        };
        let parse = |mut json: Json| {
            let calls = json.get_mut("inbound_nodes").map(Json::take).unwrap_or_default();
            self.children.push(("layers", Self::parse(json, file)?));
            Ok(calls)
        };
        layers.into_iter().map(parse).collect()
    }

    /// Older files have no input layer. There the first layer has the shape of the input, and may be inside a nested model.
    fn first_with_input_shape(&self) -> Option<&Self> {
        match &self.network {
            Some(network) => self.children[network.inputs.first()?.1.layer].1.first_with_input_shape(),
            None => self.config.contains_key("batch_input_shape").then_some(self),
        }
    }

    fn parse_sequence(&mut self, built: Option<&Json>, file: &KerasFile) -> Result<()> {
        self.parse_layers(file)?;
        let first = &self.children[0].1;
        if first.class != "InputLayer" {
            let stated = first.first_with_input_shape().map(|layer| &layer.config);
            let shape = (stated.and_then(|config| config.get("batch_input_shape")))
                .or(self.config.get("build_input_shape"))
                .or(built.and_then(|built| built.get("input_shape")));
            let dtype = stated.and_then(|config| config.get("dtype"));
            let config = [("batch_input_shape", shape), ("dtype", dtype)];
            let config =
                config.iter().filter_map(|&(key, value)| Some((key.into(), value?.clone()))).collect();
            let (name, class) = (format!("{}_input", first.name), "InputLayer".into());
            self.children.insert(0, ("layers", Self { name, class, config, ..Self::default() }));
        }
        let source = |layer| Source { layer, ..Source::default() };
        let port = |layer: usize| vec![(self.children[layer].1.name.clone(), source(layer))];
        let arguments = Arguments { positional: vec![placeholder(0)], ..Arguments::default() };
        let call = |before| vec![Node { arguments: arguments.clone(), sources: vec![source(before)] }];
        let last = self.children.len() - 1;
        let nodes = [Vec::new()].into_iter().chain((0..last).map(call)).collect();
        self.network = Some(Network { nodes, inputs: port(0), outputs: port(last) });
        Ok(())
    }

    fn parse_network(&mut self, file: &KerasFile) -> Result<()> {
        let calls = self.parse_layers(file)?;
        let names = self.children.iter().enumerate().map(|(index, (_, layer))| (layer.name.as_str(), index));
        let names = Names { positions: names.collect(), budget: &file.budget };
        let nodes = |calls: Json| match calls {
            Json::Array(calls) => calls.into_iter().map(|call| names.node(call)).collect(),
            _ => Ok(Vec::new()),
        };
        let mut network =
            Network { nodes: calls.into_iter().map(nodes).collect::<Result<_>>()?, ..Network::default() };
        for (key, ports) in [("input_layers", &mut network.inputs), ("output_layers", &mut network.outputs)] {
            names.ports(self.config.get(key).unwrap_or(&Json::Null), None, ports)?;
        }
        self.renumber(&mut network, file);
        self.network = Some(network);
        Ok(())
    }

    /// A nested model's own construction may count as its first call, which is not listed.
    fn renumber(&self, network: &mut Network, file: &KerasFile) {
        let outputs = network.outputs.iter_mut().map(|(_, source)| source);
        if !file.is_keras_2 {
            outputs
                .filter(|source| self.children[source.layer].1.class == "Functional")
                .for_each(|source| source.node = source.node.saturating_sub(1));
            return;
        }
        // In Keras 2 that depends on how the model was built, but each listed call is needed somewhere.
        let inner = network.nodes.iter_mut().flatten().flat_map(|node| &mut node.sources);
        let mut sources: Vec<_> = inner.chain(outputs).collect();
        let mut first: Vec<_> =
            self.children.iter().map(|(_, layer)| usize::from(layer.network.is_some())).collect();
        sources.iter().for_each(|source| first[source.layer] = first[source.layer].min(source.node));
        sources.iter_mut().for_each(|source| source.node -= first[source.layer]);
    }
}

fn origin(fields: &Map<String, Json>, class: &str, config: &Map<String, Json>, file: &KerasFile) -> Origin {
    let Some(module) = fields.get("module") else {
        // `.h5` files name no modules, but there only a layer says whether it is trainable.
        let is_layer = config.contains_key("trainable") || config.contains_key("layers");
        let is_operation = !file.is_keras_2 && !is_layer && !table::is_only_layer(class);
        return if is_operation { Origin::Operations } else { Origin::Layers };
    };
    let path: Vec<_> = module.as_str().unwrap_or_default().split('.').collect();
    let registered = fields.get("registered_name").and_then(Json::as_str).unwrap_or(class);
    match path[..] {
        _ if registered != class => Origin::Custom,
        ["keras", "src", "ops" | "activations", ..] => Origin::Operations,
        ["keras" | "tf_keras", ..] => Origin::Layers,
        _ => Origin::Custom,
    }
}
