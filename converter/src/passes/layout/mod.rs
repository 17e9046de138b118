//! Moves transposes through the graph until they cancel.
//!
//! Importers wrap each channels-first operator in transposes. One walk backwards finds the orders of axes that
//! each value is wished in. One walk forwards then runs every flexible operator in the order that costs the
//! fewest transposes, and leaves a transpose after it for the next one to see through.

mod dense;
mod flexible;
mod order;
mod ports;

use std::collections::{HashMap, HashSet};

use flexible::Flexible;
use order::Order;
pub(crate) use ports::ports_channels_last;

use super::{Counts, TIDYING, affine, apply, rule, shapes};
use crate::Result;
use crate::graph::{Graph, Node, Operator, ValueId};

/// What it costs to have a value in another order.
const RESHAPE_COST: usize = 1;
const TRANSPOSE_COST: usize = 8;

pub(crate) fn propagate(graph: &mut Graph, counts: &mut Counts) -> Result<()> {
    let before = count_transposes(graph);
    if before == 0 {
        return Ok(());
    }
    // One reshape may keep the channels together where the two that it is made of do not.
    let tidying = [
        rule(TIDYING, affine::drop_neutral),
        rule(TIDYING, shapes::merge_reshapes),
        rule(TIDYING, shapes::drop_unflatten),
    ];
    apply(graph, &[&tidying], counts)?;
    let mut mover = Mover { wishes: wishes(graph), transposes: HashMap::new(), needed: HashSet::new() };
    graph.sweep(|graph, node| mover.visit(graph, node))?;
    graph.sweep(|graph, node| {
        let replacement = match transposition(graph, node) {
            Some(order) if order.moves_nothing(&graph[node.input(0)].shape) => {
                let shape = graph[node.outputs[0]].shape;
                Some(graph.reshape(node.input(0), &shape)?)
            }
            Some(order) => dense::reorder_outputs(graph, node, &order)?,
            None => dense::reorder_inputs(graph, node)?,
        };
        Ok(replacement.map(|value| vec![value]))
    })?;
    if let removed @ 1.. = before.saturating_sub(count_transposes(graph)) {
        *counts.entry("transposes removed").or_default() += removed;
    }
    Ok(())
}

pub(crate) fn count_transposes(graph: &Graph) -> usize {
    graph.nodes().filter(|node| node.builtin() == Some(&Operator::Transpose)).count()
}

/// The permutation of `node`, if it is a TRANSPOSE that can be moved.
fn transposition(graph: &Graph, node: &Node) -> Option<Order> {
    if node.builtin() != Some(&Operator::Transpose) || !flexible::is_plain(graph, node) {
        return None;
    }
    let input = &graph[node.input(0)];
    let axes = graph[node.input(1)].integers().filter(|_| input.scales == graph[node.outputs[0]].scales)?;
    axes.into_iter().map(|axis| input.shape.axis(axis).ok()).collect()
}

/// The orders that each value's users would like it in, and how many of them would.
type Wishes = HashMap<ValueId, Vec<(Order, usize)>>;

fn wishes(graph: &Graph) -> Wishes {
    fn wish(wishes: &mut Wishes, value: ValueId, order: Order) {
        let known = wishes.entry(value).or_default();
        match known.iter_mut().find(|(other, _)| *other == order) {
            Some((_, count)) => *count += 1,
            None => known.push((order, 1)),
        }
    }
    let mut wishes = Wishes::new();
    let as_it_is = |value: ValueId| Order::identity(graph[value].shape.len());
    graph.outputs().iter().for_each(|port| wish(&mut wishes, port.value, as_it_is(port.value)));
    for node in graph.nodes().rev() {
        let of_results = node.outputs.iter().filter_map(|output| wishes.get(output)).flatten();
        if let Some(permutation) = transposition(graph, node) {
            let orders: Vec<_> = of_results.map(|(order, _)| permutation.then(order)).collect();
            orders.into_iter().for_each(|order| wish(&mut wishes, node.input(0), order));
        } else if let Some(flexible) = Flexible::of(graph, node) {
            let long_axes = |&value: &ValueId| graph[value].shape.iter().filter(|&&dim| dim > 1).count();
            let matters = flexible.is_reshape() || node.outputs.iter().map(long_axes).any(|count| count > 1);
            let Some((favourite, _)) = of_results.max_by_key(|(_, count)| count).filter(|_| matters) else {
                continue;
            };
            let order = flexible.backward(favourite).unwrap_or_else(|| Order::identity(flexible.rank));
            for input in flexible.data.iter().map(|&position| node.input(position)) {
                if graph[input].shape.len() == flexible.rank {
                    wish(&mut wishes, input, order.clone());
                }
            }
        } else if !dense::takes_any_order(graph, node) {
            node.operands().for_each(|input| wish(&mut wishes, input, as_it_is(input)));
        }
    }
    wishes
}

/// The walk forwards.
struct Mover {
    wishes: Wishes,
    /// The transposes that were added, so that each is there once.
    transposes: HashMap<(ValueId, Order), ValueId>,
    /// Those that some operator reads, so that another can read them for free.
    needed: HashSet<(ValueId, Order)>,
}

/// `value` as a transpose of something that is not one.
fn view(graph: &Graph, value: ValueId) -> (ValueId, Order) {
    let transposed =
        graph.producer(value).and_then(|node| Some((node.optional(0)?, transposition(graph, node)?)));
    transposed.unwrap_or_else(|| (value, Order::identity(graph[value].shape.len())))
}

impl Mover {
    fn visit(&mut self, graph: &mut Graph, node: &Node) -> Result<Option<Vec<ValueId>>> {
        let results = if let Some(permutation) = transposition(graph, node) {
            vec![self.in_order(graph, node.input(0), &permutation)?]
        } else if let Some(flexible) = Flexible::of(graph, node)
            && let Some([order, results]) = self.cheapest(graph, node, &flexible)
            && !order.is_identity()
        {
            let mut inputs = node.inputs.clone();
            for &position in &flexible.data {
                inputs[position] = Some(self.operand(graph, node.input(position), &order)?);
            }
            let outputs = flexible.add(graph, node, inputs, [&order, &results])?;
            let restore = |output| self.in_order(graph, output, &results.inverse());
            outputs.into_iter().map(restore).collect::<Result<_>>()?
        } else {
            self.needed.extend(node.operands().map(|input| view(graph, input)));
            return Ok(None);
        };
        for (old, &new) in node.outputs.iter().zip(&results) {
            if let Some(wishes) = self.wishes.remove(old) {
                self.wishes.entry(new).or_insert(wishes);
            }
        }
        Ok(Some(results))
    }

    /// The best order for the operands of `node`, and the order of its results then.
    fn cheapest(&self, graph: &Graph, node: &Node, flexible: &Flexible) -> Option<[Order; 2]> {
        let mut inputs: Vec<_> = flexible.data.iter().map(|&position| node.input(position)).collect();
        let mut seen = HashSet::new();
        inputs.retain(|&input| graph[input].data.is_none() && seen.insert(input));
        let wished = |value: &ValueId| self.wishes.get(value).into_iter().flatten().map(|(order, _)| order);
        let present = inputs.iter().map(|&input| view(graph, input).1.inverse());
        let present = present.filter(|order| order.len() == flexible.rank);
        let ahead = node.outputs.iter().flat_map(wished).filter_map(|order| flexible.backward(order));
        // The first of equals wins. Operators fuse with the layer before them, so a transpose goes as late as it
        // can. Padding and the scaling of an input fuse with the layer after them instead.
        let is_input = |&input: &ValueId| graph.producer(view(graph, input).0).is_none();
        let fuses_ahead = match node.builtin() {
            Some(Operator::Pad) => true,
            Some(Operator::Quantize) => false,
            _ => !flexible.is_reshape() && inputs.iter().all(is_input),
        };
        let mut candidates: Vec<_> =
            if fuses_ahead { ahead.chain(present).collect() } else { present.chain(ahead).collect() };
        candidates.push(Order::identity(flexible.rank));
        let mut tried = HashSet::new();
        candidates.retain(|order| tried.insert(order.clone()));

        let cost = |[order, results]: &[Order; 2]| {
            let before = inputs.iter().map(|&input| self.cost_of_operand(graph, input, order));
            let after = node.outputs.iter().flat_map(|output| {
                wished(output).map(|wish| cost_between(results, wish, &graph[*output].shape))
            });
            before.chain(after).sum::<usize>()
        };
        candidates
            .into_iter()
            .filter_map(|order| Some([order.clone(), flexible.forward(&order)?]))
            .min_by_key(cost)
    }

    fn cost_of_operand(&self, graph: &Graph, value: ValueId, order: &Order) -> usize {
        let shape = graph[value].shape;
        if shape.len() < order.len() {
            let dims: Vec<_> = (0..order.len()).map(|axis| shape.aligned(order.len(), axis)).collect();
            let cost = cost_between(&Order::identity(order.len()), order, &dims);
            return if shape.elements() == 1 { 0 } else { cost };
        }
        let (source, permutation) = view(graph, value);
        if self.needed.contains(&(source, permutation.then(order))) {
            return 0;
        }
        let wishes = self.wishes.get(&value).into_iter().flatten();
        let is_shared = wishes.into_iter().any(|(wish, count)| wish == order && *count > 1);
        cost_between(&permutation.inverse(), order, &shape).div_ceil(if is_shared { 2 } else { 1 })
    }

    /// `value` in `order`, for an operator to read. One of a lower rank is broadcast.
    fn operand(&mut self, graph: &mut Graph, value: ValueId, order: &Order) -> Result<ValueId> {
        let shape = graph[value].shape;
        if shape.len() < order.len() && shape.elements() == 1 {
            return Ok(value);
        }
        let dims: Vec<_> = (0..order.len()).map(|axis| shape.aligned(order.len(), axis)).collect();
        let value = graph.reshape(value, &dims)?;
        let operand = self.in_order(graph, value, order)?;
        self.needed.insert(view(graph, operand));
        Ok(operand)
    }

    fn in_order(&mut self, graph: &mut Graph, value: ValueId, order: &Order) -> Result<ValueId> {
        let (source, permutation) = view(graph, value);
        let key = (source, permutation.then(order));
        if let Some(&known) = self.transposes.get(&key).filter(|&&known| graph.producer(known).is_some()) {
            return Ok(known);
        }
        let transposed = graph.transpose(source, &key.1)?;
        self.transposes.insert(key, transposed);
        Ok(transposed)
    }
}

fn cost_between(from: &Order, to: &Order, dims: &[usize]) -> usize {
    if !from.agrees_with(to, dims) {
        TRANSPOSE_COST
    } else if from.apply(dims) != to.apply(dims) {
        RESHAPE_COST
    } else {
        0
    }
}
