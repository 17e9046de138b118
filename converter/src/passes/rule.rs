//! What a rule is, and the one driver that applies rules.

use std::collections::BTreeMap;

use crate::graph::{Graph, Node, ValueId};
use crate::{Error, Result};

/// How often each rule applied, by its name.
pub type Counts = BTreeMap<&'static str, usize>;

/// A value to stand for a node's one result, or `None` if the rule does not apply.
pub type Rewritten = Result<Option<ValueId>>;

/// A rewrite of the pattern that ends in a node. It looks back through producers and adds what it needs.
pub struct Rule {
    /// What it does, as the summary of a conversion puts it. Rules that only prepare for others share [`TIDYING`].
    pub name: &'static str,
    /// The rewrite of a node with one result.
    pub apply: fn(&mut Graph, &Node) -> Rewritten,
}

pub const fn rule(name: &'static str, apply: fn(&mut Graph, &Node) -> Rewritten) -> Rule {
    Rule { name, apply }
}

/// The name of the rules that are not worth reporting.
pub const TIDYING: &str = "tidying";

/// Folds constants and applies the lists of `rules` until the graph stops changing, then verifies it.
pub fn apply(graph: &mut Graph, rules: &[&[Rule]], counts: &mut Counts) -> Result<()> {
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
            for rule in rules.iter().copied().flatten() {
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
