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
pub(crate) mod recurrent;
mod rule;
mod shapes;
pub(crate) mod tflm;
pub(crate) mod unfold;
mod upsampling;

use std::collections::HashSet;

pub(crate) use rule::{Counts, Rewritten, Rule, TIDYING, apply, or_decline, rule};

use crate::graph::{Graph, Model, Node, Op, Operator, Port, Value};
use crate::{Options, Result, Target};

/// In the order that they are tried on each node.
pub(crate) const SIMPLIFICATIONS: &[Rule] = &[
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
    rule(TIDYING, arithmetic::drop_select),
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
    rule(TIDYING, affine::hoist_scale),
    rule(TIDYING, padding::sink_past_reshape),
    rule("padding folded into a convolution", padding::fold_into_convolution),
];

/// Tried only once nothing else applies: a scale between two layers is better off in the one before.
pub(crate) const LAST_RESORTS: &[Rule] = &[rule(affine::FOLDED_FORWARD, affine::fold_forward)];

/// What no runtime takes as it is.
pub(crate) const NECESSITIES: &[Rule] = &[
    rule(TIDYING, layer::add_missing_bias),
    rule(TIDYING, arithmetic::spell_integers),
    rule("erf approximated", |graph, node| {
        matches!(node.op, Op::Erf).then(|| graph.expand_erf(node.input(0))).transpose()
    }),
];

/// A step that takes in a whole graph.
pub(crate) type Pass = fn(&mut Graph, &mut Counts) -> Result<()>;

/// What every graph goes through, in order.
pub(crate) const PASSES: &[Pass] = &[
    layout::propagate,
    |graph, counts| apply(graph, &[SIMPLIFICATIONS], counts),
    common::share,
    |graph, counts| apply(graph, &[SIMPLIFICATIONS, LAST_RESORTS], counts),
    affine::fold_into_readers,
    |graph, counts| {
        if !qdq::fuse(graph, counts)? {
            return Ok(());
        }
        common::share(graph, counts)?;
        apply(graph, &[SIMPLIFICATIONS], counts)
    },
    |graph, counts| apply(graph, &[NECESSITIES], counts),
];

/// Lowers the recurrent layers of `model`, and takes each of its graphs through the [`PASSES`].
pub(crate) fn optimize(model: &mut Model, options: &Options, counts: &mut Counts) -> Result<()> {
    recurrent::lower(model, options, counts)?;
    for graph in &mut model.graphs {
        PASSES.iter().try_for_each(|pass| pass(graph, counts))?;
        if options.unfold_batch_matmul {
            apply(graph, &[unfold::RULES, NECESSITIES], counts)?;
        }
        // Quantizing runs the graph in this order too.
        graph.schedule();
    }
    Ok(())
}

/// Readies an optimized and perhaps quantized `model` for its file.
pub(crate) fn finish(model: &mut Model, options: &Options, counts: &mut Counts) -> Result<()> {
    for graph in &mut model.graphs {
        if options.target == Target::Tflm {
            apply(graph, &[tflm::RULES], counts)?;
        }
        separate_outputs(graph)?;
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
