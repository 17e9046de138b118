//! The operators that take and give only tensors, in one table for each family. The manual's page is made from
//! the tables.

mod arrays;
mod blocks;
mod constants;
mod indexing;
mod layers;
#[cfg(test)]
mod manual;
mod math;
mod quantized;
mod reductions;
mod scatters;
mod slices;
mod windows;

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Node;
use crate::Result;
use crate::graph::{Graph, ValueId};
use crate::import::{refusal, require};

/// What the files of this folder use throughout.
mod prelude {
    pub(super) use super::super::Node;
    pub(super) use super::{Family, axis_at, in_format, many, margins_at, one};
    pub(super) use crate::Result;
    pub(super) use crate::graph::{Graph, Operator, Shape, TensorType, ValueId};
    pub(super) use crate::import::operands::{axes, inverse, missing, permutation, size, sizes};
    pub(super) use crate::import::{invalid, refusal, require};
}

const FAMILIES: [(&str, Family); 11] = [
    ("Convolution and pooling", windows::OPERATORS),
    ("Products, normalization and activations", layers::OPERATORS),
    ("Arithmetic and logic", math::OPERATORS),
    ("Reductions and transforms", reductions::OPERATORS),
    ("Shapes and arrays", arrays::OPERATORS),
    ("Images and blocks", blocks::OPERATORS),
    ("Slices", slices::OPERATORS),
    ("Indexing", indexing::OPERATORS),
    ("Scatters and segments", scatters::OPERATORS),
    ("Constants", constants::OPERATORS),
    ("Quantization", quantized::OPERATORS),
];

/// Attributes that only say where or how fast a node runs, and those of older MLIR that TensorFlow ignores too.
const HINTS: &str =
    "device name use_cudnn_on_gpu grad_a grad_b grad_x grad_y a_is_sparse b_is_sparse offset min max";

type Family = &'static [Supported];

/// Operators that can be converted, all in one way.
pub(super) struct Supported {
    /// Between spaces.
    names: &'static str,
    /// The attributes that the lowering honours, between spaces. A node with any other is refused.
    attributes: &'static str,
    /// The names of its outputs in TensorFlow's definition, between spaces, if it has more than one name.
    pub outputs: &'static str,
    /// What the manual says it cannot do.
    #[cfg_attr(not(test), expect(dead_code))]
    limits: &'static str,
    lower: Lower,
}

enum Lower {
    One(fn(&mut Graph, &Node) -> Result<ValueId>),
    Many(fn(&mut Graph, &Node) -> Result<Vec<ValueId>>),
}

const fn one(
    names: &'static str,
    attributes: &'static str,
    lower: fn(&mut Graph, &Node) -> Result<ValueId>,
) -> Supported {
    Supported { names, attributes, outputs: "", limits: "", lower: Lower::One(lower) }
}

const fn many(
    names: &'static str,
    attributes: &'static str,
    lower: fn(&mut Graph, &Node) -> Result<Vec<ValueId>>,
) -> Supported {
    Supported { names, attributes, outputs: "", limits: "", lower: Lower::Many(lower) }
}

impl Supported {
    const fn limits(self, limits: &'static str) -> Self {
        Self { limits, ..self }
    }

    const fn giving(self, outputs: &'static str) -> Self {
        Self { outputs, ..self }
    }

    /// Adds the nodes for `node`, and returns its outputs.
    pub fn apply(&self, graph: &mut Graph, node: &Node) -> Result<Vec<ValueId>> {
        // Capitals start the types and counts that the operands show anyway. The rest are tools' annotations.
        let is_known = |name: &&str| {
            !name.starts_with(|first: char| first.is_ascii_lowercase())
                || name.contains('.')
                || self.attributes.split(' ').chain(HINTS.split(' ')).any(|known| known == *name)
        };
        if let Some(name) = node.attribute_names().filter(|name| !is_known(name)).min() {
            return Err(refusal(format!("the attribute '{name}' is not supported: export without it")));
        }
        match self.lower {
            Lower::One(lower) => lower(graph, node).map(|result| vec![result]),
            Lower::Many(lower) => lower(graph, node),
        }
    }
}

/// The entry for `operator`, if it is supported.
pub(super) fn find(operator: &str) -> Option<&'static Supported> {
    static BY_NAME: LazyLock<HashMap<&str, &Supported>> = LazyLock::new(|| {
        let entries = FAMILIES.iter().flat_map(|(_, family)| *family);
        entries.flat_map(|entry| entry.names.split(' ').map(move |name| (name, entry))).collect()
    });
    BY_NAME.get(operator).copied()
}

/// The axis of the input at `of` that the constant input at `index` names.
fn axis_at(n: &Node, index: usize, of: usize) -> Result<usize> {
    Ok(n.shape(of)?.axis(n.integer_at(index)?)?)
}

/// The constant input at `index`, as what lies before and after each of `rank` axes.
fn margins_at(n: &Node, index: usize, rank: usize) -> Result<Vec<[usize; 2]>> {
    let amounts = n.sizes_at(index)?;
    require(amounts.len() == 2 * rank, "its margins are not two for each axis")?;
    Ok(amounts.as_chunks().0.to_vec())
}

fn has_channels_first(n: &Node) -> Result<bool> {
    let formats = [("NHWC", false), ("NCHW", true), ("NDHWC", false), ("NCDHW", true)];
    let allowed = match n.operator {
        "FusedBatchNormV3" => &formats,
        name if name.contains("3D") => &formats[2..],
        _ => &formats[..2],
    };
    n.choice("data_format", allowed)
}

/// Does `work` on `input` with its channels last, whatever the node's `data_format`.
fn in_format(
    g: &mut Graph,
    n: &Node,
    input: ValueId,
    work: impl FnOnce(&mut Graph, ValueId) -> Result<ValueId>,
) -> Result<ValueId> {
    if has_channels_first(n)? { g.with_channels_last(input, work) } else { work(g, input) }
}
