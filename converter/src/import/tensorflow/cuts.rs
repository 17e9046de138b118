//! Inputs and outputs, which may be at any named tensor, even inside a function.

use std::collections::HashMap;

use super::binding::{Binding, Slot};
use super::body::split;
use super::proto::{self, Setting};
use super::tensor;
use super::walk::Walker;
use crate::graph::{TensorType, Value};
use crate::import::invalid;
use crate::import::ports::input_shape;
use crate::limits::Work;
use crate::{Options, Result};

/// A tensor that is replaced with an input, or is taken for an output.
pub(super) struct Cut<'m> {
    /// Its name in the signature.
    pub port: &'m str,
    pub tensor: &'m str,
    pub is_input: bool,
    /// Whether the main graph has no such node, so that the name is how that of one in a function ends.
    pub is_inner: bool,
    /// The name of each node that it was found at, and the input or the output.
    pub found: Vec<(String, Binding)>,
}

impl Cut<'_> {
    /// Whether an option that has `name` means this cut.
    pub fn is_called(&self, name: &str) -> bool {
        name == self.port || split(name) == split(self.tensor)
    }
}

#[derive(Default)]
pub(super) struct Cuts<'m> {
    /// The inputs come first.
    pub all: Vec<Cut<'m>>,
    /// Their positions, by the last part of their nodes' names.
    by_name: HashMap<&'m str, Vec<usize>>,
    /// Whether a given shape must fit the declared one. In a GraphDef it replaces that, as it does for TensorFlow.
    checks_shapes: bool,
}

fn last_part(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(_, part)| part)
}

impl<'m> Cuts<'m> {
    pub fn new(all: Vec<Cut<'m>>, checks_shapes: bool) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (position, cut) in all.iter().enumerate() {
            by_name.entry(last_part(split(cut.tensor).0)).or_default().push(position);
        }
        Self { all, by_name, checks_shapes }
    }
}

impl Walker<'_> {
    /// Applies the cuts at `node`, whose whole name is `name`, to its outputs.
    pub fn cut(&mut self, node: &proto::Node, name: &str, is_inner: bool, slot: &mut Slot) {
        for position in self.cuts.by_name.get(last_part(name)).cloned().unwrap_or_default() {
            if self.budget.spend(Work::Letters(1)).is_err() {
                return;
            }
            let cut = &self.cuts.all[position];
            let (wanted, output) = split(cut.tensor);
            let fits = name
                .strip_suffix(wanted)
                .is_some_and(|start| start.is_empty() || is_inner && start.ends_with('/'));
            if !fits || cut.is_inner != is_inner {
                continue;
            }
            let (port, tensor, is_input) = (cut.port, cut.tensor, cut.is_input);
            let mut binding = self.dereference(slot.output(output).clone());
            if is_input {
                let computed = binding.tensor().map(|value| &self.scope.graph[value]);
                binding = match input(
                    &self.cuts.all[position],
                    node,
                    computed,
                    self.cuts.checks_shapes,
                    self.options,
                ) {
                    Ok(value) => Binding::Tensor(self.scope.graph.add_input(port, value)),
                    Err(error) => self.refuse(self.describe(name, &node.operator, &[]), error),
                };
                self.budget.note(Work::Items(output));
                slot.listed.resize(slot.listed.len().max(output + 1), slot.rest.clone());
                slot.listed[output] = binding.clone();
                self.limit_input(port, tensor, &mut slot.listed[output]);
            }
            self.budget.note(Work::Letters(64 + name.len()));
            self.cuts.all[position].found.push((name.into(), binding));
        }
    }
}

/// The type and shape of the input at `cut`: from the options, from its node, or as that node is `computed`.
fn input(
    cut: &Cut,
    node: &proto::Node,
    computed: Option<&Value>,
    checks_shape: bool,
    options: &Options,
) -> Result<Value> {
    let (output, is_placeholder) = (split(cut.tensor).1, node.operator.starts_with("Placeholder"));
    if is_placeholder && output > 0 {
        return Err(invalid(format!("its node has no output {output}")));
    }
    let setting = |name| node.setting(name);
    let given = options.tensorflow.input_types.iter().find(|(name, _)| cut.is_called(name));
    let dtype = match given.map(|&(_, dtype)| dtype).or(computed.map(|value| value.dtype)) {
        Some(dtype) => dtype,
        None => match ["dtype", "DstT", "out_type", "output_type", "T"].into_iter().find_map(setting) {
            Some(&Setting::Type(code)) if is_placeholder || tensor::dtype(code).is_ok() => {
                tensor::dtype(code)?
            }
            _ => TensorType::Float32,
        },
    };
    let own = match setting("shape") {
        Some(Setting::Shape(shape)) if is_placeholder => shape.sizes(),
        _ => None,
    };
    let noted = || match setting("_output_shapes")? {
        Setting::List(list) => list.shapes.get(output)?.sizes(),
        _ => None,
    };
    let declared = own.or_else(|| Some(computed?.shape.iter().copied().map(Some).collect())).or_else(noted);
    let given = options.input_shapes.iter().find(|(name, _)| cut.is_called(name)).map(|(_, dims)| &dims[..]);
    let declared = declared.filter(|_| given.is_none() || checks_shape && is_placeholder);
    Ok(Value::new(dtype, input_shape(cut.port, given, declared.as_deref())?))
}
