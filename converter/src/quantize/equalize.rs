//! Centres and enlarges weak channels, so that each uses more of the steps that its tensor has.
//!
//! The layer before does it and the layer after undoes it, so the float model computes what it did.

use flatling_schema::Activation;

use super::Calibration;
use super::channels::{Classes, Flow, Freedom};
use super::extremes::Extremes;
use super::measure::{self, Extent, Measured};
use super::range::Range;
use super::roles::{self, Role};
use crate::graph::{Graph, Model, Node, Operator, Value, ValueId, activation_of, has_activation, into_bytes};
use crate::passes::layer::Layer;
use crate::passes::{self, Counts, Rewritten, Rule, TIDYING, or_decline, rule};
use crate::{Progress, Result};

/// What the name of a tensor ends in if its channels were scaled or shifted.
pub(crate) const RESCALED: &str = "/rescaled";

pub(crate) const RULES: &[Rule] = &[rule(TIDYING, centre_logits)];

pub(super) fn equalize(
    model: &mut Model,
    calibration: &Calibration,
    counts: &mut Counts,
    progress: &mut dyn Progress,
) -> Result<()> {
    for graph in &mut model.graphs {
        passes::apply(graph, &[RULES], &mut Counts::new())?;
    }
    let measurements = measure::measure(model, calibration, Extent::Channels, progress)?;
    for (graph, measured) in model.graphs.iter_mut().zip(&measurements) {
        let flows = Vec::from_iter(graph.nodes().map(|node| Flow::of(graph, node)));
        let classes = Classes::new(graph, &flows);
        let shifts = shifts(graph, &flows, &classes, measured);
        let factors = factors(graph, &classes, measured, &shifts);
        let change = |(id, shifts): (ValueId, Vec<f32>)| Change {
            factors: classes.of(id).iter().map(|&class| factors[class]).collect(),
            shifts,
        };
        let changes = Vec::from_iter(graph.value_ids().zip(shifts).map(change));
        if let layers @ 1.. = apply(graph, flows, &changes)? {
            *counts.entry("layer's channels equalized").or_default() += layers;
        }
    }
    Ok(())
}

/// A softmax ignores what all of its logits share, so the layer before need not spend steps on that.
fn centre_logits(graph: &mut Graph, node: &Node) -> Rewritten {
    let softmax = or_decline!(node.builtin().filter(|operator| matches!(operator, Operator::Softmax(_))));
    let mut layer = or_decline!(graph.sole_producer(node.input(0)).and_then(|node| Layer::of(graph, node)));
    let is_fresh = !graph[node.input(0)].name.ends_with(RESCALED) && graph.uses(layer.weights) == 1;
    let (classes, old) = (layer.channels(graph), &graph[layer.weights]);
    let is_dense = match layer.operator {
        Operator::Conv2d(_) => old.shape.innermost() == graph[layer.input].shape.innermost(),
        _ => matches!(layer.operator, Operator::FullyConnected(_)),
    };
    if !is_fresh || !is_dense || has_activation(&layer.operator) || old.shape.elements() == 0 {
        return Ok(None);
    }
    let centred = |values: &[f32]| {
        let len = values.len() / classes;
        let mean = |at: usize| values[at..].iter().step_by(len).sum::<f32>() / classes as f32;
        let means = Vec::from_iter((0..len).map(mean));
        Vec::from_iter(values.iter().zip(means.iter().cycle()).map(|(value, mean)| value - mean))
    };
    let bias = layer.bias_values(graph);
    // A bias this far out masks its class, and would drag the others with it.
    let bias = if bias.iter().all(|bias| bias.abs() < 1e3) { centred(&bias) } else { bias };
    let data = Some(into_bytes(centred(or_decline!(old.elements()))));
    layer.weights = graph.add_value(Value { data, ..old.clone() });
    layer.set_bias(graph, bias)?;
    let name = graph[node.input(0)].name.clone();
    let logits = layer.add_to(graph)?;
    graph[logits].name = name + RESCALED;
    graph.scope.clone_from(&node.name);
    let result = graph.add(softmax.clone(), &[logits])?;
    graph[result].name = graph[node.outputs[0]].name.clone();
    Ok(Some(result))
}

/// Each channel of a tensor has its shift taken away, and is then multiplied by its factor.
struct Change {
    shifts: Vec<f32>,
    factors: Vec<f32>,
}

impl Change {
    fn is_shift(&self) -> bool {
        self.shifts.iter().any(|&shift| shift != 0.0)
    }

    fn is_any(&self) -> bool {
        self.is_shift() || self.factors.iter().any(|&factor| factor != 1.0)
    }
}

/// For each channel of each value, its shift. A layer takes away its output's mean, and the rest follows.
fn shifts(graph: &Graph, flows: &[Flow], classes: &Classes, measured: &Measured) -> Vec<Vec<f32>> {
    let mut shifts = Vec::from_iter(graph.value_ids().map(|id| vec![0.0; classes.of(id).len()]));
    for (node, flow) in graph.nodes().zip(flows).filter(|(_, flow)| !matches!(flow, Flow::Opaque)) {
        let output = node.outputs[0];
        let extremes = measured.values[output.index()].extremes.as_ref();
        let stacked = Vec::from_iter(node.operands().flat_map(|id| &shifts[id.index()]).copied());
        let shift = |(channel, &class): (usize, &usize)| match flow {
            _ if classes.freedoms[class] != Freedom::ScaleAndShift => 0.0,
            Flow::Along(sources, _) => {
                let of = |id: ValueId| shifts[id.index()][channel % shifts[id.index()].len()];
                sources.iter().map(|&(id, sign)| sign * of(id)).sum()
            }
            Flow::Stacked => stacked[channel],
            // Very few samples would look constant, and leave no range at all.
            _ => extremes
                .map_or(0.0, |seen| seen.mean(channel) * (1.0 - (seen.samples.max(1) as f32).powf(-1.5))),
        };
        shifts[output.index()] = classes.of(output).iter().enumerate().map(shift).collect();
    }
    shifts
}

/// How far below and above its shift each channel of a value may go in samples that calibration lacks.
struct Reach {
    channels: Vec<[f32; 2]>,
    /// The range that the channels should fill.
    room: Range,
}

impl Reach {
    fn new(extremes: &Extremes, shifts: &[f32], activation: Activation) -> Self {
        let (mut seen, mut likely) = ([0f32; 2], [0f32; 2]);
        let mut channels = vec![[0f32; 2]; shifts.len()];
        for side in usize::from(activation != Activation::None)..2 {
            for ((sides, &shift), reach) in extremes.channels.iter().zip(shifts).zip(&mut channels) {
                let (origin, (mean, deviation)) = ([-shift, shift][side], extremes.spread(&sides[side]));
                let furthest = (sides[side].greatest + 1.25 * deviation).max(mean + 4.0 * deviation);
                reach[side] = (furthest - origin).max(0.0);
                seen[side] = seen[side].max(sides[side].greatest - origin);
                likely[side] = likely[side].max(reach[side]);
            }
            // A side that no channel ever entered is closed to them all.
            if seen[side] == 0.0 {
                channels.iter_mut().for_each(|reach| reach[side] = 0.0);
            }
        }
        let [below, above] = [0, 1].map(|side| seen[side].sqrt() * likely[side].sqrt());
        Self { channels, room: Range { min: -below, max: above } }
    }
}

/// The factor of each class: as large as the fullest of its channels allows, less a part for safety.
fn factors(graph: &Graph, classes: &Classes, measured: &Measured, shifts: &[Vec<f32>]) -> Vec<f32> {
    let activation =
        |id: ValueId| graph.producer(id).and_then(Node::builtin).map_or(Activation::None, activation_of);
    let extremes =
        |id: ValueId| measured.values[id.index()].extremes.as_ref().filter(|seen| seen.samples > 0);
    let reach = |id: ValueId| Some(Reach::new(extremes(id)?, &shifts[id.index()], activation(id)));
    let reaches = Vec::from_iter(graph.value_ids().map(reach));
    let rooms = rooms(graph, measured, &reaches);

    let mut factors = vec![f32::INFINITY; classes.freedoms.len()];
    for id in graph.value_ids() {
        let Some((reach, extremes)) = reaches[id.index()].as_ref().zip(extremes(id)) else { continue };
        // A channel that saturates must go on doing so where it did.
        let (room, cap) =
            (rooms[id.index()], if activation(id) == Activation::Relu6 { 6.0 } else { f32::MAX });
        let room = [-room.min, room.max].map(|side| side.max(0.1 * room.span()).min(cap));
        // Few samples, or few values in each, say little about a channel's rare events.
        let doubt = 2.0 / (extremes.samples + 1) as f32;
        let trust = 1.0 - 0.5 / ((graph[id].shape.elements() / reach.channels.len()) as f32).sqrt();
        for (&class, reach) in classes.of(id).iter().zip(&reach.channels) {
            let fill = (reach[0] / room[0]).max(reach[1] / room[1]).hypot(doubt);
            factors[class] = factors[class].min(fill.powf(-trust).max(1.0));
        }
    }
    let allowed = |(factor, &freedom): (f32, _)| {
        if freedom > Freedom::Frozen && factor.is_finite() { factor } else { 1.0 }
    };
    factors.into_iter().zip(&classes.freedoms).map(allowed).collect()
}

/// For each value, its own room or that of the tensors that it will share a scale with.
fn rooms(graph: &Graph, measured: &Measured, reaches: &[Option<Reach>]) -> Vec<Range> {
    let own = |(reach, seen): (&Option<Reach>, &measure::Seen)| {
        reach.as_ref().map_or(seen.range, |reach| reach.room)
    };
    let mut rooms = Vec::from_iter(reaches.iter().zip(&measured.values).map(own));
    let sharing = || graph.nodes().filter(|node| matches!(roles::of_node(graph, node), Role::Preserving));
    let varying = |node: &Node| Vec::from_iter(node.operands().filter(|&id| graph[id].data.is_none()));
    for node in sharing() {
        let room = varying(node).iter().map(|id| rooms[id.index()]).fold(Range::default(), Range::union);
        node.outputs.iter().for_each(|id| rooms[id.index()] = room);
    }
    for node in sharing().rev() {
        let room = rooms[node.outputs[0].index()];
        varying(node).iter().for_each(|id| rooms[id.index()] = rooms[id.index()].union(room));
    }
    rooms
}

/// Rewrites the layers, and returns how many of them have a changed output.
fn apply(graph: &mut Graph, flows: Vec<Flow>, changes: &[Change]) -> Result<usize> {
    let (mut flows, mut count) = (flows.into_iter(), 0);
    graph.sweep(|graph, node| {
        let flow = flows.next();
        let Some(after) = node.outputs.first().map(|id| &changes[id.index()]) else { return Ok(None) };
        if after.is_any() {
            graph[node.outputs[0]].name += RESCALED;
        }
        let Some(Flow::Layer(mut layer)) = flow else { return Ok(None) };
        let before = &changes[layer.input.index()];
        if !before.is_any() && !after.is_any() {
            return Ok(None);
        }
        count += usize::from(after.is_any());
        if layer.bias.is_some() || before.is_shift() || after.is_shift() {
            let mut bias = Vec::from_iter(layer.bias_values(graph).into_iter().map(f64::from));
            layer.for_each_weight(graph, |weight, output, input| {
                bias[output] += f64::from(weight) * f64::from(before.shifts[input])
            });
            let changed =
                |(at, bias): (usize, f64)| (bias - f64::from(after.shifts[at])) as f32 * after.factors[at];
            layer.set_bias(graph, bias.into_iter().enumerate().map(changed).collect())?;
        }
        layer.scale_weights(graph, |output, input| after.factors[output] / before.factors[input]);
        // The result keeps its id, so that `changes` stays valid for the layers that read it.
        let layout = or_decline!(roles::Layout::of(&layer.operator));
        let mut new = node.clone();
        new.inputs.resize(new.inputs.len().max(layout.bias + 1), None);
        (new.inputs[layout.weights], new.inputs[layout.bias]) = (Some(layer.weights), layer.bias);
        graph.push(new);
        Ok(Some(node.outputs.clone()))
    })?;
    Ok(count)
}
