//! The operators that can work on their operands in another order of axes.

use super::order::Order;
use crate::Result;
use crate::graph::{Graph, Node, Operator, Shape, Value, ValueId};

/// How a node is affected by the order of its operands' axes.
pub(super) struct Flexible {
    /// The positions of the operands that take the order.
    pub data: Vec<usize>,
    /// How many axes the order has. An operand with fewer is broadcast.
    pub rank: usize,
    effect: Effect,
    /// The position of an operand that names axes.
    axes: Option<usize>,
    /// The positions of operands that have a row for each axis.
    rows: &'static [usize],
}

/// How the results' order follows from the operands'.
enum Effect {
    Same,
    /// The same, but the last axis has to stay last.
    KeepsLast,
    Drops(Vec<usize>),
    Reshapes(Shape, Shape),
}

/// Whether each element of the result depends only on the operands' elements at the same place.
pub(super) fn is_elementwise(node: &Node) -> bool {
    node.is_pointwise()
        || matches!(node.builtin(), Some(Operator::Quantize | Operator::Dequantize | Operator::AddN))
}

/// Whether the operator changes nothing but its first operand's shape.
pub(super) fn is_reshape(operator: &Operator) -> bool {
    matches!(operator, Operator::Reshape(_) | Operator::Squeeze(_) | Operator::ExpandDims)
}

/// Whether a node's operands and results can be rearranged without regard to state or to per-axis scales.
pub(super) fn is_plain(graph: &Graph, node: &Node) -> bool {
    let is_plain = |id: ValueId| graph[id].scales.scales.len() <= 1 && graph[id].shape.elements() > 0;
    !graph.touches_state(node) && node.operands().chain(node.outputs.iter().copied()).all(is_plain)
}

impl Flexible {
    pub fn of(graph: &Graph, node: &Node) -> Option<Self> {
        use Operator::*;
        let result = *node.outputs.first().filter(|_| is_plain(graph, node))?;
        let (input, output) = (graph[node.optional(0)?].shape, graph[result].shape);
        let first = Self { data: vec![0], rank: input.len(), effect: Effect::Same, axes: None, rows: &[] };
        let all = || Self { data: (0..node.inputs.len()).collect(), rank: output.len(), ..Self::unary() };
        let reducing = |keeps: bool| {
            let effect = if keeps { Effect::Same } else { Effect::Drops(axes(graph, node.input(1), input)?) };
            Some(Self { effect, axes: Some(1), rank: input.len(), ..Self::unary() })
        };
        if is_elementwise(node) {
            return Some(all());
        }
        let flexible = match node.builtin()? {
            operator if is_reshape(operator) => Self { effect: Effect::Reshapes(input, output), ..first },
            Concatenation(_) => all(),
            Unpack(options) => {
                Self { effect: Effect::Drops(vec![input.axis(options.axis.into()).ok()?]), ..first }
            }
            Split(_) => Self { data: vec![1], rank: output.len(), axes: Some(0), ..first },
            SplitV(_) => Self { axes: Some(2), ..first },
            ReverseV2 | Cumsum(_) => Self { axes: Some(1), ..first },
            Pad | Padv2 | MirrorPad(_) | Tile => Self { rows: &[1], ..first },
            Slice => Self { rows: &[1, 2], ..first },
            StridedSlice(options) if options.ellipsis_mask | options.new_axis_mask == 0 => {
                let dropped = (0..input.len()).filter(|axis| options.shrink_axis_mask >> axis & 1 == 1);
                Self { effect: Effect::Drops(dropped.collect()), rows: &[1, 2, 3], ..first }
            }
            Gather(options) if options.batch_dims == 0 => match graph[node.input(1)].shape.len() {
                0 => Self { effect: Effect::Drops(vec![input.axis(options.axis.into()).ok()?]), ..first },
                1 => first,
                _ => return None,
            },
            Mean(options) | Sum(options) | ReduceMax(options) | ReduceMin(options) | ReduceProd(options)
            | ReduceAny(options) | ReduceAll(options) => reducing(options.keep_dims)?,
            ArgMax(_) | ArgMin(_) => reducing(false)?,
            Softmax(_) | LogSoftmax | L2Normalization(_) => Self { effect: Effect::KeepsLast, ..first },
            FullyConnected(options) if options.keep_dims && input.len() > 2 => {
                Self { effect: Effect::KeepsLast, ..first }
            }
            _ => return None,
        };
        let is_constant = |position: usize| graph[node.input(position)].integers().is_some();
        let has_rows = |&position: &usize| {
            is_constant(position) && graph[node.input(position)].shape.first() == Some(&flexible.rank)
        };
        (flexible.axes.is_none_or(is_constant) && flexible.rows.iter().all(has_rows)).then_some(flexible)
    }

    fn unary() -> Self {
        Self { data: vec![0], rank: 0, effect: Effect::Same, axes: None, rows: &[] }
    }

    pub fn is_reshape(&self) -> bool {
        matches!(self.effect, Effect::Reshapes(..))
    }

    /// The order of the results if the operands are in `order`, unless the node cannot work in that.
    pub fn forward(&self, order: &Order) -> Option<Order> {
        match &self.effect {
            Effect::Same => Some(order.clone()),
            Effect::KeepsLast => order.last().is_none_or(|last| last + 1 == self.rank).then(|| order.clone()),
            Effect::Drops(axes) => Some(order.without(axes)),
            Effect::Reshapes(from, to) => order.reshaped(from, to),
        }
    }

    /// An order of the operands that gives the results in `order`.
    pub fn backward(&self, order: &Order) -> Option<Order> {
        match &self.effect {
            Effect::Same | Effect::KeepsLast => self.forward(order),
            Effect::Drops(axes) => Some(order.around(axes, self.rank)),
            Effect::Reshapes(from, to) => order.reshaped(to, from),
        }
    }

    /// Adds `node` again, on `inputs` whose data is in `order`. Its results are then in `results`.
    pub fn add(
        &self,
        graph: &mut Graph,
        node: &Node,
        mut inputs: Vec<Option<ValueId>>,
        [order, results]: [&Order; 2],
    ) -> Result<Vec<ValueId>> {
        let shape = Shape::new(order.iter().map(|_| 1))?;
        let moved = |axis: i64| Ok::<_, crate::Error>(order.position(shape.axis(axis)?) as i32);
        if let (true, Some(input)) = (self.is_reshape(), inputs[0]) {
            let dims = results.apply(&graph[node.outputs[0]].shape);
            return Ok(vec![graph.reshape(input, &dims)?]);
        }
        if let Some(position) = self.axes {
            let old = &graph[node.input(position)];
            let axes = old.integers().into_iter().flatten().map(moved).collect::<Result<_>>()?;
            inputs[position] = Some(graph.add_value(Value::constant(old.shape, axes)));
        }
        for &position in self.rows {
            let old = &graph[node.input(position)];
            let narrow = |value: i64| value.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
            let values: Vec<_> = old.integers().into_iter().flatten().map(narrow).collect();
            let rows: Vec<_> = values.chunks(values.len() / self.rank).collect();
            inputs[position] = Some(graph.add_value(Value::constant(old.shape, order.apply(&rows).concat())));
        }
        let mut op = node.op.clone();
        if let Some(mut operator) = node.builtin().cloned() {
            match &mut operator {
                Operator::Concatenation(options) => options.axis = moved(options.axis.into())?,
                Operator::Gather(options) => options.axis = moved(options.axis.into())?,
                Operator::Unpack(options) => options.axis = moved(options.axis.into())?,
                Operator::StridedSlice(options) => {
                    for mask in
                        [&mut options.begin_mask, &mut options.end_mask, &mut options.shrink_axis_mask]
                    {
                        *mask = order.iter().zip(0..).map(|(axis, bit)| (*mask >> axis & 1) << bit).sum();
                    }
                }
                _ => {}
            }
            op = operator.into();
        }
        graph.add_like(&Node { op, ..node.clone() }, inputs)
    }
}

/// The axes of `shape` that the constant `list` names.
fn axes(graph: &Graph, list: ValueId, shape: Shape) -> Option<Vec<usize>> {
    graph[list].integers()?.into_iter().map(|axis| shape.axis(axis).ok()).collect()
}
