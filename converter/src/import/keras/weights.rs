//! Which arrays a layer has, and where each container keeps them.
//!
//! Names of weights are not reliable, so both are read by position, as Keras reads them.

use std::collections::{HashMap, HashSet};

use super::file::KerasFile;
use super::model::{Layer, Origin};

/// The path of each of a layer's own arrays, by its name.
#[derive(Clone, Default)]
pub struct Located {
    pub paths: Vec<(&'static str, String)>,
    /// Why they cannot be trusted. It only matters if the layer is needed, and is not a custom one.
    pub fault: Option<String>,
}

/// The arrays that training does not change.
const UNTRAINED: [&str; 5] = ["moving_mean", "moving_variance", "mean", "variance", "count"];

/// The names of a layer's own arrays in Keras's order. A prefix names the part of the layer that has them.
fn variables(layer: &Layer) -> Vec<&'static str> {
    let (bias, scale, center) =
        (layer.flag("use_bias", true), layer.flag("scale", true), layer.flag("center", true));
    let all: &[(&str, bool)] = match layer.class.as_str() {
        _ if layer.origin != Origin::Layers => &[],
        "Dense" | "Conv2D" | "DepthwiseConv2D" => &[("kernel", true), ("bias", bias)],
        "BatchNormalization" => {
            &[("gamma", scale), ("beta", center), ("moving_mean", true), ("moving_variance", true)]
        }
        _ => &[],
    };
    all.iter().filter(|(_, is_present)| *is_present).map(|&(name, _)| name).collect()
}

/// Fills in the weights of every layer of `model`.
pub fn locate(model: &mut Layer, file: &KerasFile) {
    if file.is_archive {
        locate_in_archive(model, "", file, &mut HashMap::new());
    } else {
        model.children.iter_mut().for_each(|(_, layer)| locate_in_list(layer, file));
    }
}

/// `.keras` files mirror the tree of layers. A shared layer is saved where it is first met.
fn locate_in_archive(layer: &mut Layer, path: &str, file: &KerasFile, shared: &mut HashMap<u64, String>) {
    let path = match layer.identity {
        Some(identity) => shared.entry(identity).or_insert_with(|| path.into()).clone(),
        None => path.into(),
    };
    let names = variables(layer);
    let part = |name: &&'static str| name.rsplit_once('/').map_or("", |(part, _)| part);
    for names in names.chunk_by(|left, right| part(left) == part(right)) {
        let groups = match part(&names[0]) {
            "" => vec![format!("{path}/vars")],
            part => vec![format!("{path}/{part}/vars"), format!("{path}/_{part}/vars")],
        };
        let found = groups.iter().find_map(|group| Some((group, file.group(group)?.datasets().ok()?.len())));
        let (group, count) = found.unwrap_or((&groups[0], 0));
        if count != names.len() {
            layer.weights.fault = Some(miscount(&layer.title(), names.len(), count));
        }
        let paths = names.iter().enumerate().map(|(index, &name)| (name, format!("{group}/{index}")));
        layer.weights.paths.extend(paths);
    }
    let mut counts = HashMap::new();
    let is_bidirectional = layer.class == "Bidirectional";
    for (key, child) in layer.children.iter_mut().filter(|(_, child)| child.origin != Origin::Operations) {
        let place = match *key {
            "layer" if is_bidirectional => "forward_layer".into(),
            "layers" | "cells" => {
                let class = snake_case(&child.class);
                let count = counts.entry(class.clone()).or_insert(0);
                let place =
                    if *count == 0 { format!("{key}/{class}") } else { format!("{key}/{class}_{count}") };
                let is_repeat = child.identity.is_some_and(|identity| shared.contains_key(&identity));
                *count += usize::from(!(is_repeat && file.is_keras_2));
                place
            }
            key => key.into(),
        };
        locate_in_archive(child, &format!("{path}/{place}"), file, shared);
    }
}

/// A class's name as Keras spells it in paths: `Conv2DTranspose` is `conv2d_transpose`, and `PReLU` `p_re_lu`.
fn snake_case(class: &str) -> String {
    let letters: Vec<_> = class.chars().collect();
    let mut name = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let is_lower = |index: usize| letters.get(index).is_some_and(char::is_ascii_lowercase);
        if index > 0 && letter.is_ascii_uppercase() && (is_lower(index - 1) || is_lower(index + 1)) {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

/// An array of a layer inside the one that an `.h5` file lists them for.
#[derive(Clone, Copy)]
struct Slot {
    /// The layer's number in a depth-first walk. A shared layer has that of its first mention.
    owner: usize,
    name: &'static str,
    is_trained: bool,
}

/// `.h5` files have one list for each outermost layer: all that is being trained in it, and then the rest.
fn locate_in_list(layer: &mut Layer, file: &KerasFile) {
    let mut owners = Owners::default();
    let mut slots = owners.slots(layer, file);
    if layer.flag("trainable", true) {
        slots.sort_by_key(|slot| !slot.is_trained);
    }
    let mut seen = HashSet::new();
    slots.retain(|slot| seen.insert((slot.owner, slot.name)));

    let group = format!("model_weights/{}", layer.name);
    let names = listed_names(&group, file);
    let fault = (names.len() != slots.len()).then(|| miscount(&layer.title(), slots.len(), names.len()));
    let mut located = vec![Located { paths: Vec::new(), fault }; owners.of_layer.len()];
    for (slot, name) in slots.iter().zip(names) {
        located[slot.owner].paths.push((slot.name, format!("{group}/{name}")));
    }
    assign(layer, &mut owners.of_layer.iter().map(|&owner| located[owner].clone()));
}

#[derive(Default)]
struct Owners {
    of_layer: Vec<usize>,
    of_identity: HashMap<u64, usize>,
}

impl Owners {
    fn slots(&mut self, layer: &Layer, file: &KerasFile) -> Vec<Slot> {
        let next = self.of_layer.len();
        let owner = layer.identity.map_or(next, |identity| *self.of_identity.entry(identity).or_insert(next));
        self.of_layer.push(owner);
        let is_trainable = layer.flag("trainable", true);
        let slot = |name| Slot { owner, name, is_trained: is_trainable && !UNTRAINED.contains(&name) };
        let mut slots: Vec<_> = variables(layer).into_iter().map(slot).collect();
        slots.extend(layer.children.iter().flat_map(|(_, child)| self.slots(child, file)));
        if file.is_keras_2 && !is_trainable {
            // Freezing a model moves even the layers that were unfrozen later to the second part.
            slots.sort_by_key(|slot| !slot.is_trained);
            slots.iter_mut().for_each(|slot| slot.is_trained = false);
        }
        slots
    }
}

fn assign(layer: &mut Layer, located: &mut dyn Iterator<Item = Located>) {
    layer.weights = located.next().unwrap_or_default();
    layer.children.iter_mut().for_each(|(_, child)| assign(child, located));
}

/// A list that is too long for one attribute is in several numbered ones.
fn listed_names(group: &str, file: &KerasFile) -> Vec<String> {
    let attributes = file.group(group).and_then(|group| group.attrs().ok()).unwrap_or_default();
    let parts = (0..).map_while(|part| attributes.get(&format!("weight_names{part}")));
    let parts = attributes.get("weight_names").into_iter().chain(parts);
    parts.filter_map(|names| names.as_strings()).flatten().cloned().collect()
}

fn miscount(title: &str, expected: usize, found: usize) -> String {
    format!("{title} needs {expected} arrays of weights, but the file has {found} for it")
}
