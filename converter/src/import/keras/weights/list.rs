//! Weights in `.h5` files, which list them for each outermost layer: all that is being trained, then the rest.

use std::collections::{HashMap, HashSet};

use super::{Located, likeness, miscount, variables};
use crate::import::keras::file::KerasFile;
use crate::import::keras::model::Layer;
use crate::import::keras::table::lists;
use crate::limits::Work;

/// The arrays that training does not change.
const UNTRAINED: &str =
    "moving_mean moving_variance moving_stddev renorm_mean renorm_stddev mean variance count vector_u";

/// An array of a layer inside the one that an `.h5` file lists them for.
#[derive(Clone, Copy)]
struct Slot {
    /// The layer's number in a depth-first walk. A shared layer has that of its first mention.
    owner: usize,
    name: &'static str,
    is_trained: bool,
}

pub fn locate(layer: &mut Layer, file: &KerasFile) {
    let group = format!("model_weights/{}", layer.name);
    let names = listed_names(&group, file);
    if file.budget.spend(Work::Letters(names.iter().map(|name| 16 + group.len() + name.len()).sum())).is_err()
    {
        return;
    }
    let (mut slots, mut owners) = Owners::default().list(layer, file);
    if slots.len() > names.len() {
        (slots, owners) = Owners { alike: Some(HashMap::new()), ..Owners::default() }.list(layer, file);
    }
    let fault = (names.len() != slots.len()).then(|| miscount(&layer.title(), slots.len(), names.len()));
    let mut located = vec![Located { paths: Vec::new(), fault }; owners.len()];
    for (slot, name) in slots.iter().zip(names) {
        located[slot.owner].paths.push((slot.name, format!("{group}/{name}")));
    }
    assign(layer, &mut owners.iter().map(|&owner| located[owner].clone()));
}

#[derive(Default)]
struct Owners {
    of_layer: Vec<usize>,
    /// The layers so far, if those that are alike are taken to be one.
    alike: Option<HashMap<(String, String), usize>>,
}

impl Owners {
    /// The arrays in the file's order, and the owner of those of each layer.
    fn list(mut self, layer: &Layer, file: &KerasFile) -> (Vec<Slot>, Vec<usize>) {
        let mut slots = self.slots(layer, file);
        if layer.flag("trainable", true) {
            slots.sort_by_key(|slot| !slot.is_trained);
        }
        let mut seen = HashSet::new();
        slots.retain(|slot| seen.insert((slot.owner, slot.name)));
        (slots, self.of_layer)
    }

    fn slots(&mut self, layer: &Layer, file: &KerasFile) -> Vec<Slot> {
        let next = self.of_layer.len();
        let owner = self.alike.as_mut().map_or(next, |alike| *alike.entry(likeness(layer)).or_insert(next));
        self.of_layer.push(owner);
        let is_trainable = layer.flag("trainable", true);
        let slot = |name| Slot { owner, name, is_trained: is_trainable && !lists(UNTRAINED, name) };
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
    let attributes = file.hdf5.attributes(group).unwrap_or_default();
    let parts = (0..).map_while(|part| attributes.get(&format!("weight_names{part}")));
    let parts = attributes.get("weight_names").into_iter().chain(parts);
    parts.filter_map(|names| names.as_strings()).flatten().cloned().collect()
}
