//! A long sequence as a WHILE loop, which carries a counter, the projections, the states and the outputs.

use super::{Callees, Layer, Stepper};
use crate::Result;
use crate::graph::{Control, Graph, Operator, Value, ValueId};

pub(super) fn run(
    graph: &mut Graph,
    layer: &Layer,
    projections: &[ValueId],
    states: Vec<ValueId>,
    callees: &mut Callees,
) -> Result<Vec<ValueId>> {
    // Zeros that are computed take no room in the file. Every step overwrites its part of them.
    let room = graph.slice(projections[projections.len() - 1], 2, 0..layer.units)?;
    let sequence = graph.scale_shift(room, 0.0, 0.0)?;
    let mut carried = [&[graph.vector(vec![0i32])?], projections, &states].concat();
    carried.extend(layer.is_used[0].then_some(sequence));

    let (mut condition, inputs) = callee(graph, &carried);
    let time = condition.indices(&[layer.time])?;
    let goes_on = condition.add(Operator::Less, &[inputs[0], time])?;
    condition.add_output("", goes_on);
    let body = body(graph, layer, &carried, projections.len())?;

    let control = Control::While { condition: callees.add(condition), body: callees.add(body) };
    let types = carried.iter().map(|&value| (graph[value].dtype, graph[value].shape)).collect();
    let mut results = graph.control(control, &carried, types)?.split_off(1 + projections.len());
    let sequence = results.split_off(states.len()).pop().unwrap_or(sequence);
    Ok([vec![sequence], results].concat())
}

/// A graph with an input for each of `carried`.
fn callee(caller: &Graph, carried: &[ValueId]) -> (Graph, Vec<ValueId>) {
    let mut graph = Graph::callee();
    graph.budget = caller.budget.clone();
    graph.scope.clone_from(&caller.scope);
    let input = |&value: &ValueId| graph.add_input("", Value::new(caller[value].dtype, caller[value].shape));
    let inputs = carried.iter().map(input).collect();
    (graph, inputs)
}

fn body(caller: &Graph, layer: &Layer, carried: &[ValueId], projection_count: usize) -> Result<Graph> {
    let (mut graph, inputs) = callee(caller, carried);
    let mut copy = |constant: ValueId| graph.add_value(caller[constant].clone());
    let own_layer = Layer {
        recurrent_weights: copy(layer.recurrent_weights),
        recurrent_bias: layer.recurrent_bias.map(&mut copy),
        peepholes: layer.peepholes.map(&mut copy),
        ..layer.clone()
    };
    let (counter, (projections, rest)) = (inputs[0], inputs[1..].split_at(projection_count));
    let (states, sequence) = rest.split_at(layer.initial_states.len());

    let mut projected = Vec::new();
    for &projection in projections {
        let step = graph.gather(projection, counter, 1)?;
        projected.push(graph.pick(step, 1, 0)?);
    }
    let states = Stepper::new(&mut graph, &own_layer)?.step(&mut graph, &projected, states)?;
    let one = graph.indices(&[1])?;
    let mut outputs = [&[graph.plus(counter, one)?], projections, &states].concat();
    if let [sequence] = *sequence {
        let time_axis = graph.indices(&[0, 1, 0])?;
        let (start, step) = (graph.times(time_axis, counter)?, graph.expand_dims(states[0], 1)?);
        outputs.push(graph.add(Operator::DynamicUpdateSlice, &[sequence, step, start])?);
    }
    outputs.into_iter().for_each(|output| graph.add_output("", output));
    Ok(graph)
}
