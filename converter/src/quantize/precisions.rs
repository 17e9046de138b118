//! The precision and the role of each node.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use flatling_schema::BuiltinOperator as Code;

use super::roles::{self, Role};
use super::{Precision, exact, lookup, spectrum, variance};
use crate::graph::{Graph, Model, Node, ValueId};
use crate::{Error, Result, Target, tflm};

/// Precisions by the exact names of layers.
pub(super) type Pins = BTreeMap<String, Precision>;

/// The layers that the user's names and patterns stand for.
pub(super) fn resolve(model: &Model, patterns: &[(String, Precision)]) -> Result<Pins> {
    const MOST_LISTED: usize = 40;

    let names =
        BTreeSet::from_iter(model.graphs.iter().flat_map(Graph::nodes).map(|node| node.name.as_str()));
    let mut pins = Pins::new();
    for (pattern, precision) in patterns {
        let fits = |name: &&&str| {
            pattern.strip_suffix('*').map_or(**name == pattern, |start| name.starts_with(start))
        };
        if pattern != "*" && !names.iter().any(|name| fits(&name)) {
            let listed = Vec::from_iter(names.iter().copied().take(MOST_LISTED)).join(", ");
            let rest =
                if names.len() > MOST_LISTED { " and more, which `flatling compare` lists" } else { "" };
            return Err(Error::Source(format!(
                "no layer is called '{pattern}' once the model is fused; its layers are: {listed}{rest}"
            )));
        }
        pins.extend(names.iter().filter(fits).map(|&name| (name.into(), *precision)));
    }
    Ok(pins)
}

/// How the nodes of a model are to be quantized.
pub(super) struct Assignment {
    pub graphs: Vec<Assigned>,
    /// The precision of variables and of what graphs hand each other, on which all of their users must agree.
    pub carried: Precision,
}

/// How the nodes of one graph are to be quantized.
pub(super) struct Assigned {
    pub roles: Vec<Role>,
    pub precisions: Vec<Precision>,
    /// The values around an FFT.
    pub spectral: HashSet<ValueId>,
}

impl Assignment {
    /// Nodes have the `usual` precision, unless they are pinned, near an FFT, or need more than 16 bits.
    pub fn new(model: &Model, usual: Precision, pins: &Pins, target: Target) -> Self {
        let carries = |graph: &Graph, node: &Node| {
            graph.touches_state(node) || matches!(roles::of_node(graph, node), Role::Passing)
        };
        let carrying =
            model.graphs.iter().flat_map(|graph| graph.nodes().filter(move |node| carries(graph, node)));
        let carried =
            carrying.map(|node| pins.get(&node.name).copied().unwrap_or(usual)).max().unwrap_or(usual);
        let of_graph = |graph: &Graph| {
            let (spectral, variances) = (spectrum::values(graph), variance::values(graph));
            let asked = |node: &Node| match pins.get(&node.name) {
                _ if carries(graph, node) => carried,
                Some(&pinned) => pinned,
                None if node.outputs.iter().any(|id| spectral.contains(id)) => Precision::Float32,
                None => usual,
            };
            let precision = |node: &Node| match asked(node) {
                Precision::Int16 if node.outputs.iter().any(|id| variances.contains(id)) => {
                    Precision::Float32
                }
                other => other,
            };
            let precisions = Vec::from_iter(graph.nodes().map(precision));
            let role = |(node, &precision)| role(graph, node, precision, target);
            let mut roles = Vec::from_iter(graph.nodes().zip(&precisions).map(role));
            lookup::assign(graph, &precisions, &mut roles);
            exact::assign(graph, &mut roles);
            Assigned { roles, precisions, spectral }
        };
        Self { graphs: model.graphs.iter().map(of_graph).collect(), carried }
    }
}

fn role(graph: &Graph, node: &Node, precision: Precision, target: Target) -> Role {
    /// The int16 kernel counts each term as at least e^-10 of the greatest, which adds up in a long row.
    const WIDEST_SOFTMAX: usize = 128;

    let role = roles::of_node(graph, node);
    let Some(code) = node.builtin().map(|operator| operator.code()) else { return role };
    let has_kernel = match precision {
        _ if !roles::has_floats(graph, node) || matches!(role, Role::Conversion) => true,
        _ if target == Target::Tflm && node.is_pointwise() && !tflm::has(code) => false,
        Precision::Int8 => true,
        Precision::Int16 if target == Target::Tflm && matches!(code, Code::Gather | Code::GatherNd) => false,
        Precision::Int16 if code == Code::Softmax => graph[node.input(0)].shape.innermost() <= WIDEST_SOFTMAX,
        Precision::Int16 => roles::has_int16(code),
        Precision::Float32 => false,
    };
    if has_kernel { role } else { Role::Float }
}
