//! Weights in `.keras` files, whose groups mirror the tree of layers and are named by class and count.

use std::collections::HashMap;

use super::{likeness, miscount, variables};
use crate::import::keras::file::KerasFile;
use crate::import::keras::model::{Layer, Origin};

/// What Keras 2.12 to 2.14 call the group of a model's layers.
const OLD_LAYERS: &str = "_layer_checkpoint_dependencies";

struct Archive<'a> {
    file: &'a KerasFile,
    /// The name of the group of a model's layers.
    layers: &'static str,
    /// Keras 2 on Windows joins paths with backslashes, which leaves all groups side by side. These are those.
    flat: Vec<String>,
    /// Where each layer so far is, or `None` if several are alike. A shared one is only where it is first met.
    seen: HashMap<(String, String), Option<String>>,
}

pub fn locate(model: &mut Layer, file: &KerasFile) {
    let mut flat = Vec::from_iter(file.hdf5.groups("/").map(String::from));
    let layers = if flat.iter().any(|name| name.starts_with(OLD_LAYERS)) { OLD_LAYERS } else { "layers" };
    flat.retain(|name| name.contains('\\'));
    Archive { file, layers, flat, seen: HashMap::new() }.visit(model, "");
}

impl Archive<'_> {
    fn join(&self, path: &str, name: &str) -> String {
        let separator = if self.flat.is_empty() { '/' } else { '\\' };
        if path.is_empty() { name.into() } else { format!("{path}{separator}{name}") }
    }

    fn visit(&mut self, layer: &mut Layer, path: &str) {
        self.find_own(layer, path);
        let mut places = self.places(layer, path);
        for (key, child) in layer.children.iter_mut().filter(|(_, child)| child.origin != Origin::Operations)
        {
            let places = places.entry((key, child.class.clone())).or_default();
            let earlier = self.seen.get(&likeness(child)).cloned().flatten();
            let place = match earlier {
                Some(earlier) if places.skips_next(self.file) => earlier,
                _ => places.next(),
            };
            (self.seen.entry(likeness(child)))
                .and_modify(|other| _ = other.take_if(|other| *other != place))
                .or_insert_with(|| Some(place.clone()));
            self.visit(child, &place);
        }
    }

    fn find_own(&self, layer: &mut Layer, path: &str) {
        let part = |name: &&'static str| name.rsplit_once('/').map_or("", |(part, _)| part);
        for names in variables(layer).chunk_by(|left, right| part(left) == part(right)) {
            let owners = match part(&names[0]) {
                "" => vec![path.into()],
                part => vec![self.join(path, part), self.join(path, &format!("_{part}"))],
            };
            let count = |group: String| Some((self.file.hdf5.count_arrays(&group)?, group));
            let (count, group) =
                owners.iter().find_map(|owner| count(format!("{owner}/vars"))).unwrap_or_default();
            if count != names.len() {
                layer.weights.fault = Some(miscount(&layer.title(), names.len(), count));
            }
            let paths = names.iter().enumerate().map(|(index, &name)| (name, format!("{group}/{index}")));
            layer.weights.paths.extend(paths);
        }
    }

    /// The groups for the children of `layer`, by the option that holds them and their class.
    fn places(&self, layer: &Layer, path: &str) -> HashMap<(&'static str, String), Places> {
        let mut all: HashMap<_, Places> = HashMap::new();
        for (key, child) in layer.children.iter().filter(|(_, child)| child.origin != Origin::Operations) {
            all.entry((*key, child.class.clone())).or_default().layers += 1;
        }
        for ((key, class), places) in &mut all {
            let groups = match *key {
                "layers" => self.numbered(&self.join(path, self.layers), class, places.layers),
                "cells" => self.numbered(&self.join(path, key), class, places.layers),
                "layer" if layer.class == "Bidirectional" => vec![self.join(path, "forward_layer")],
                key => vec![self.join(path, key)],
            };
            places.groups = groups.into_iter();
        }
        all
    }

    /// The groups in `list` for `count` layers of one class. How Keras 2 numbers them varies, but not their order.
    fn numbered(&self, list: &str, class: &str, count: usize) -> Vec<String> {
        let first = self.join(list, &snake_case(class));
        let group = |number: usize| if number == 0 { first.clone() } else { format!("{first}_{number}") };
        if !self.file.is_keras_2 {
            return (0..count).map(group).collect();
        }
        let nested: Vec<_> = self.file.hdf5.groups(list).map(|name| self.join(list, name)).collect();
        let number = |path: &String| match path.strip_prefix(&first)? {
            "" => Some(0),
            rest => rest.strip_prefix('_')?.parse().ok(),
        };
        let mut numbers: Vec<_> = nested.iter().chain(&self.flat).filter_map(number).collect();
        numbers.sort_unstable();
        numbers.into_iter().map(group).collect()
    }
}

/// The groups that are left for some layers.
#[derive(Default)]
struct Places {
    groups: std::vec::IntoIter<String>,
    layers: usize,
}

impl Places {
    fn next(&mut self) -> String {
        self.layers = self.layers.saturating_sub(1);
        self.groups.next().unwrap_or_default()
    }

    /// Passes over the next layer if it has no group.
    fn skips_next(&mut self, file: &KerasFile) -> bool {
        let is_short = self.groups.len() < self.layers;
        let is_gap =
            !is_short && self.groups.as_slice().first().is_none_or(|group| !file.hdf5.has_group(group));
        if is_gap {
            self.groups.next();
        }
        self.layers = self.layers.saturating_sub(usize::from(is_short || is_gap));
        is_short || is_gap
    }
}

/// A class's name as Keras spells it in paths: `Conv2DTranspose` is `conv2d_transpose`, and `PReLU` `p_re_lu`.
pub fn snake_case(class: &str) -> String {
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
