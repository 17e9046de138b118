//! Which channels of which tensors can be scaled or shifted together, with only the layers around them changed.
//!
//! A channel is an index along a tensor's last axis. A layer with weights absorbs any factor on either side,
//! and most operators between layers pass it on. A channel that anything else reads or writes is frozen.

use flatling_schema::{Activation, BuiltinOperator as Code};

use super::forest::Forest;
use crate::graph::{Graph, Node, Operator, ValueId, activation_of};
use crate::passes::layer::Layer;

/// What may be done to a channel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Freedom {
    Frozen,
    Scale,
    ScaleAndShift,
}

/// How a node treats the channels of its operands.
pub(super) enum Flow {
    /// It absorbs what is done to its input, and does what is wanted to its output.
    Layer(Layer),
    /// Its result's channels are those of these operands, whose shifts add up with these signs.
    Along(Vec<(ValueId, f32)>, Freedom),
    /// Its result's channels are those of its operands, one after the other.
    Stacked,
    /// It needs them as they are.
    Opaque,
}

/// The channels of a graph, in classes that have one factor each.
pub(super) struct Classes {
    /// For each value, where its channels start among all.
    starts: Vec<usize>,
    /// For each channel.
    classes: Vec<usize>,
    /// For each class.
    pub freedoms: Vec<Freedom>,
}

impl Classes {
    /// `flows` has one for each node.
    pub fn new(graph: &Graph, flows: &[Flow]) -> Self {
        let width = |id: ValueId| if graph[id].data.is_some() { 0 } else { graph[id].shape.innermost() };
        let mut starts = vec![0];
        graph.value_ids().for_each(|id| starts.push(starts[id.index()] + width(id)));
        let channels = |id: ValueId| starts[id.index()]..starts[id.index() + 1];
        let total = starts[starts.len() - 1];
        let (mut forest, mut own) = (Forest::new(total), vec![Freedom::ScaleAndShift; total]);
        let mut limit =
            |id: ValueId, most: Freedom| own[channels(id)].iter_mut().for_each(|x| *x = most.min(*x));
        graph.inputs().iter().chain(graph.outputs()).for_each(|port| limit(port.value, Freedom::Frozen));
        for (node, flow) in graph.nodes().zip(flows) {
            let mut frozen: Vec<_> = node.operands().collect();
            match flow {
                Flow::Layer(layer) => {
                    let is_padded = !layer.sees_whole_windows(graph);
                    limit(layer.input, if is_padded { Freedom::Scale } else { Freedom::ScaleAndShift });
                    frozen.retain(|&id| id != layer.input);
                }
                Flow::Along(sources, freedom) => {
                    let output = node.outputs[0];
                    limit(output, *freedom);
                    for &(source, _) in sources {
                        frozen.retain(|&id| id != source);
                        // A reshape deals the elements out to its new channels in turn.
                        let turns = graph[output].shape.elements().min(width(source) + width(output));
                        let pairs = channels(source).cycle().zip(channels(output).cycle()).take(turns);
                        pairs.for_each(|(a, b)| _ = forest.unite(a, b));
                        if !width(output).is_multiple_of(width(source)) {
                            limit(output, Freedom::Scale);
                        }
                    }
                }
                Flow::Stacked => {
                    let pairs = frozen.drain(..).flat_map(channels).zip(channels(node.outputs[0]));
                    pairs.for_each(|(a, b)| _ = forest.unite(a, b));
                }
                Flow::Opaque => frozen.extend(&node.outputs),
            }
            frozen.into_iter().for_each(|id| limit(id, Freedom::Frozen));
            if node.builtin().is_some_and(|operator| activation_of(operator) != Activation::None) {
                limit(node.outputs[0], Freedom::Scale);
            }
        }
        let classes = Vec::from_iter((0..total).map(|channel| forest.root(channel)));
        let mut freedoms = vec![Freedom::ScaleAndShift; total];
        classes.iter().zip(own).for_each(|(&class, own)| freedoms[class] = freedoms[class].min(own));
        Self { starts, classes, freedoms }
    }

    /// The class of each channel of a value that is not a constant.
    pub fn of(&self, id: ValueId) -> &[usize] {
        &self.classes[self.starts[id.index()]..self.starts[id.index() + 1]]
    }
}

impl Flow {
    pub fn of(graph: &Graph, node: &Node) -> Self {
        let is_plain = |id: ValueId| graph[id].shape.elements() > 0 && !graph[id].shape.is_empty();
        let is_fit = |operator: &&Operator| {
            matches!(activation_of(operator), Activation::None | Activation::Relu | Activation::Relu6)
                && !graph.touches_state(node)
                && matches!(node.outputs[..], [output] if is_plain(output))
        };
        let Some(operator) = node.builtin().filter(is_fit) else { return Self::Opaque };
        let varies = |id: ValueId| graph[id].data.is_none() && is_plain(id);
        let flow = match Layer::of(graph, node) {
            Some(layer) => {
                let [depth, width] = [layer.weights, layer.input].map(|id| graph[id].shape.innermost());
                let is_aligned = layer.sliding().is_some() || depth.is_multiple_of(width);
                (varies(layer.input) && is_aligned && graph.uses(layer.weights) == 1)
                    .then_some(Self::Layer(layer))
            }
            None => Self::between_layers(graph, node, operator, &varies),
        };
        flow.unwrap_or(Self::Opaque)
    }

    fn between_layers(
        graph: &Graph,
        node: &Node,
        operator: &Operator,
        varies: &dyn Fn(ValueId) -> bool,
    ) -> Option<Self> {
        let (input, output) = (node.optional(0)?, node.outputs[0]);
        let keeps_width =
            |id: ValueId| varies(id) && graph[id].shape.innermost() == graph[output].shape.innermost();
        let last = graph[input].shape.len() as i64 - 1;
        let is_last = |axis: i64| axis == last || axis == -1;
        let numbers = |position: usize| graph[node.optional(position)?].integers();
        let all = |sign: f32| {
            let sources = node.operands().zip([1.0, sign].into_iter().cycle()).collect();
            node.operands().all(keeps_width).then_some(Self::Along(sources, Freedom::ScaleAndShift))
        };
        let first_if = |holds: bool, freedom| {
            (holds && keeps_width(input)).then(|| Self::Along(vec![(input, 1.0)], freedom))
        };
        match (operator, operator.code()) {
            (_, Code::Add) => all(1.0),
            (_, Code::Sub) => all(-1.0),
            // The larger operand takes the factor, since the other is usually a gate.
            (_, Code::Mul) if input != node.input(1) => {
                let source = node
                    .operands()
                    .filter(|&id| keeps_width(id))
                    .max_by_key(|&id| graph[id].shape.elements());
                Some(Self::Along(vec![(source?, 1.0)], Freedom::Scale))
            }
            // Nothing measures what these clamp.
            _ if activation_of(operator) != Activation::None => None,
            (Operator::Concatenation(options), _) if options.activation != Activation::None => None,
            (Operator::Concatenation(options), _) if is_last(options.axis.into()) => {
                node.operands().all(varies).then_some(Self::Stacked)
            }
            (_, Code::Reshape | Code::Squeeze | Code::ExpandDims) => {
                varies(input).then(|| Self::Along(vec![(input, 1.0)], Freedom::ScaleAndShift))
            }
            (
                _,
                Code::AveragePool2d | Code::MaxPool2d | Code::ResizeBilinear | Code::ResizeNearestNeighbor,
            )
            | (_, Code::MirrorPad | Code::Tile) => first_if(true, Freedom::ScaleAndShift),
            (_, Code::Slice) => {
                first_if(graph[output].shape.len() == graph[input].shape.len(), Freedom::ScaleAndShift)
            }
            (_, Code::Pad | Code::Relu | Code::LeakyRelu) => first_if(true, Freedom::Scale),
            (_, Code::Prelu) => first_if(graph[node.input(1)].data.is_some(), Freedom::Scale),
            (_, Code::Transpose) => first_if(is_last(*numbers(1)?.last()?), Freedom::ScaleAndShift),
            (_, Code::Sum) => first_if(!numbers(1)?.into_iter().any(is_last), Freedom::Scale),
            (_, Code::Mean | Code::ReduceMax | Code::ReduceMin) => {
                first_if(!numbers(1)?.into_iter().any(is_last), Freedom::ScaleAndShift)
            }
            (Operator::StridedSlice(options), _) => {
                let is_simple =
                    (options.ellipsis_mask | options.new_axis_mask | options.shrink_axis_mask >> last) == 0;
                first_if(
                    is_simple && numbers(3)?.get(last as usize).is_none_or(|&step| step == 1),
                    Freedom::ScaleAndShift,
                )
            }
            _ => None,
        }
    }
}
