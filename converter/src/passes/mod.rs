//! Rewrites that all formats share. Each keeps the graph's meaning, up to float rounding.

mod activation;
mod affine;
mod arithmetic;
pub(crate) mod common;
mod dilation;
pub(crate) mod layer;
pub(crate) mod layout;
mod matching;
mod normalization;
mod padding;
pub(crate) mod qdq;
mod recurrent;
mod shapes;
mod unfold;
mod upsampling;

use std::collections::{BTreeMap, HashSet};

pub(crate) use activation::GELU_TANH;

use crate::graph::{Graph, Model, Node, Op, Operator, Port, Value, ValueId};
use crate::{Error, Options, Result, Target, tflm};

/// How often each rule applied, by its name.
pub type Counts = BTreeMap<&'static str, usize>;

/// A value to stand for a node's one result, or `None` if the rule does not apply.
pub(crate) type Rewritten = Result<Option<ValueId>>;

/// A rewrite of the pattern that ends in a node. It looks back through producers and adds what it needs.
pub struct Rule {
    /// What it does, as the summary of a conversion puts it. Rules that only prepare for others share [`TIDYING`].
    pub name: &'static str,
    /// The rewrite of a node with one result.
    pub apply: fn(&mut Graph, &Node) -> Rewritten,
}

pub(crate) const fn rule(name: &'static str, apply: fn(&mut Graph, &Node) -> Rewritten) -> Rule {
    Rule { name, apply }
}

/// The name of the rules that are not worth reporting.
pub const TIDYING: &str = "tidying";

/// In the order that they are tried on each node.
const SIMPLIFICATIONS: &[Rule] = &[
    rule(TIDYING, shapes::to_reshape),
    rule("reshapes merged", shapes::merge_reshapes),
    rule("flatten dropped before FULLY_CONNECTED", shapes::drop_flatten),
    rule("reshape dropped after FULLY_CONNECTED", shapes::drop_unflatten),
    rule(TIDYING, shapes::broadcast_last),
    rule(TIDYING, shapes::turn_pool),
    rule("broadcast dropped", shapes::drop_broadcast),
    rule("dilated convolution recognized", dilation::recognize),
    rule("upsampling recognized", upsampling::recognize),
    rule(TIDYING, upsampling::merge),
    rule("SOFTMAX recognized", normalization::softmax),
    rule("LOG_SOFTMAX recognized", normalization::log_softmax),
    rule("L2_NORMALIZATION recognized", normalization::unit_norm),
    rule("layer normalization recognized", normalization::centre_first),
    rule(TIDYING, normalization::scale_last),
    rule(TIDYING, normalization::mean),
    rule(TIDYING, normalization::plain_variance),
    rule(TIDYING, normalization::drop_guard),
    rule(TIDYING, normalization::squared_difference),
    rule(TIDYING, arithmetic::simplify),
    rule(TIDYING, arithmetic::simplify_matmul),
    rule("clip made a rectifier", activation::from_clip),
    rule("HARD_SWISH recognized", activation::hard_swish),
    rule("GELU recognized", activation::gelu),
    rule("LEAKY_RELU or PRELU recognized", activation::leaky),
    rule("neutral scale or shift dropped", affine::drop_neutral),
    rule("scale or shift folded into the layer before", affine::fold_backward),
    rule("scales and shifts merged", affine::merge),
    rule("activation fused", activation::fuse),
    rule(TIDYING, shapes::hoist_over_reshapes),
    rule(TIDYING, shapes::hoist_over_crop),
    rule(TIDYING, padding::sink_past_reshape),
    rule("padding folded into a convolution", padding::fold_into_convolution),
];

/// Tried only once nothing else applies: a scale between two layers is better off in the one before.
const LAST_RESORTS: &[Rule] = &[rule("scale or shift folded into the layer after", affine::fold_forward)];

/// What no runtime takes as it is.
const NECESSITIES: &[Rule] = &[
    rule(TIDYING, layer::add_missing_bias),
    rule(TIDYING, arithmetic::spell_integers),
    rule("erf approximated", |graph, node| {
        matches!(node.op, Op::Erf).then(|| graph.expand_erf(node.input(0))).transpose()
    }),
];

/// Lowers the recurrent layers of `model`, and optimizes each of its graphs.
pub fn optimize_model(model: &mut Model, options: &Options, counts: &mut Counts) -> Result<()> {
    recurrent::lower(model, options, counts)?;
    model.graphs.iter_mut().try_for_each(|graph| optimize(graph, counts))?;
    let mut unfolded = model.graphs.iter_mut().filter(|_| options.unfold_batch_matmul);
    unfolded.try_for_each(|graph| apply(graph, [unfold::BATCH_MATMUL].iter().chain(NECESSITIES), counts))
}

/// Applies every simplification until none is left to apply.
pub fn optimize(graph: &mut Graph, counts: &mut Counts) -> Result<()> {
    layout::propagate(graph, counts)?;
    apply(graph, SIMPLIFICATIONS.iter(), counts)?;
    common::share(graph, counts)?;
    apply(graph, SIMPLIFICATIONS.iter().chain(LAST_RESORTS), counts)?;
    if qdq::fuse(graph, counts)? {
        common::share(graph, counts)?;
        apply(graph, SIMPLIFICATIONS.iter(), counts)?;
    }
    apply(graph, NECESSITIES.iter(), counts)
}

/// Readies an optimized and perhaps quantized `model` for its file.
pub fn finish(model: &mut Model, options: &Options, counts: &mut Counts) -> Result<()> {
    for graph in &mut model.graphs {
        if options.target == Target::Tflm {
            apply(graph, [tflm::LOWERING].iter(), counts)?;
        }
        separate_outputs(graph)?;
        graph.schedule();
    }
    counts.remove(TIDYING);
    Ok(())
}

/// Gives each output a tensor of its own, since signatures and runtimes tell outputs apart by their tensors.
///
/// A called graph may pass an input on in its own place. LiteRT's WHILE goes wrong if two change places.
fn separate_outputs(graph: &mut Graph) -> Result<()> {
    let (mut outputs, mut taken) = (graph.outputs().to_vec(), HashSet::new());
    for (position, Port { name, value }) in outputs.iter_mut().enumerate() {
        let is_passed_on =
            graph.name.is_empty() && graph.inputs().get(position).is_some_and(|it| it.value == *value);
        if graph.producer(*value).is_none() && !is_passed_on || !taken.insert(*value) {
            let original = graph[*value].clone();
            let inputs = [*value, graph.indices(&original.shape)?];
            *value = graph.add_value(Value { data: None, is_variable: false, ..original });
            graph.push(Node::new(name, Operator::Reshape(Default::default()), &inputs, vec![*value]));
        }
    }
    graph.set_ports(graph.inputs().to_vec(), outputs);
    Ok(())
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
