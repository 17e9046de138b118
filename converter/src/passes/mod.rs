//! Rewrites that all formats share. Each keeps the graph's meaning, up to float rounding.

mod activation;
mod affine;
mod layer;
pub(crate) mod layout;
mod padding;
mod shapes;

use std::collections::BTreeMap;

use crate::graph::{Graph, Node, ValueId};
use crate::{Error, Result};

/// How often each rule applied, by its name.
pub type Counts = BTreeMap<&'static str, usize>;

/// A value to stand for a node's one result, or `None` if the rule does not apply.
type Rewritten = Result<Option<ValueId>>;

/// A rewrite of the pattern that ends in a node. It looks back through producers and adds what it needs.
pub struct Rule {
    /// What it does, as the summary of a conversion puts it.
    pub name: &'static str,
    /// The rewrite of a node with one result.
    pub apply: fn(&mut Graph, &Node) -> Rewritten,
}

const fn rule(name: &'static str, apply: fn(&mut Graph, &Node) -> Rewritten) -> Rule {
    Rule { name, apply }
}

/// In the order that they are tried on each node.
const SIMPLIFICATIONS: &[Rule] = &[
    rule("reshapes merged", shapes::merge_reshapes),
    rule("flatten dropped before FULLY_CONNECTED", shapes::drop_flatten),
    rule("neutral scale or shift dropped", affine::drop_neutral),
    rule("scale or shift folded into the layer before", affine::fold_backward),
    rule("scales and shifts merged", affine::merge),
    rule("activation fused", activation::fuse),
    rule("padding folded into a convolution", padding::fold_into_convolution),
];

/// Tried only once nothing else applies: a scale between two layers is better off in the one before.
const LAST_RESORTS: &[Rule] = &[rule("scale or shift folded into the layer after", affine::fold_forward)];

/// Applies every simplification until none is left to apply.
pub fn optimize(graph: &mut Graph, counts: &mut Counts) -> Result<()> {
    layout::propagate(graph, counts)?;
    apply(graph, SIMPLIFICATIONS.iter(), counts)?;
    apply(graph, SIMPLIFICATIONS.iter().chain(LAST_RESORTS), counts)?;
    layer::add_missing_biases(graph)
}

/// Folds constants and applies `rules` until the graph stops changing, then verifies it.
pub fn apply<'a>(
    graph: &mut Graph,
    rules: impl Iterator<Item = &'a Rule> + Clone,
    counts: &mut Counts,
) -> Result<()> {
    /// Most patterns take one sweep. Only rules that undo each other get anywhere near this.
    const MOST_SWEEPS: usize = 200;

    let mut last_rule = "";
    for _ in 0..MOST_SWEEPS {
        let changed = graph.sweep(|graph, node| {
            if let Some(constants) = graph.fold(node)? {
                return Ok(Some(constants));
            }
            let [output] = node.outputs[..] else { return Ok(None) };
            if graph.touches_state(node) {
                return Ok(None);
            }
            for rule in rules.clone() {
                let Some(new) = (rule.apply)(graph, node)? else { continue };
                if (graph[new].dtype, graph[new].shape) != (graph[output].dtype, graph[output].shape) {
                    return Err(fault(
                        rule.name,
                        &format!("changed the type or shape of {}", graph.describe(node)),
                    ));
                }
                *counts.entry(rule.name).or_default() += 1;
                last_rule = rule.name;
                return Ok(Some(vec![new]));
            }
            Ok(None)
        })?;
        if !changed {
            return graph.verify();
        }
    }
    Err(fault(last_rule, "never stops applying"))
}

fn fault(rule: &str, what: &str) -> Error {
    Error::Source(format!("the rewrite '{rule}' {what}; this is a fault in flatling"))
}

/// Unwraps an `Option`, or ends a rule as one that does not apply.
macro_rules! or_decline {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => return Ok(None),
        }
    };
}
pub(crate) use or_decline;
