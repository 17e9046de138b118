//! UNIDIRECTIONAL_SEQUENCE_LSTM.

use flatling_schema::Activation;
use flatling_schema::options::SequenceLstmOptions;

use super::Layer;
use crate::Result;
use crate::graph::{Cell, Function, Graph, Operator, Shape, TensorType, Value, ValueId, lstm};

/// Whether the operator computes `layer` on every runtime, in float and in int8.
pub(super) fn can_express(graph: &Graph, layer: &Layer) -> bool {
    const USUAL: Cell =
        Cell::Lstm { gate: Function::Sigmoid, activation: Function::Tanh, output: Function::Tanh };
    layer.recurrence.cell == USUAL
        && layer.recurrence.clip.is_none()
        && layer.peepholes.is_none()
        && layer.has_constant_weights(graph)
}

pub(super) fn lower(graph: &mut Graph, layer: &Layer) -> Result<Vec<ValueId>> {
    let Layer { batch, time, units, .. } = *layer;
    let bias = layer.whole_bias(graph)?.map_or_else(|| graph.zeros(&[4 * units]), Ok)?;
    let mut inputs = vec![None; lstm::OPERANDS];
    inputs[0] = Some(layer.input);
    let parameters = [
        (lstm::WEIGHTS, layer.weights),
        (lstm::RECURRENT_WEIGHTS, layer.recurrent_weights),
        (lstm::BIASES, bias),
    ];
    for (positions, whole) in parameters {
        let gates = graph.split(whole, 0, &[units; 4])?;
        positions.zip(gates).for_each(|(position, gate)| inputs[position] = Some(gate));
    }
    let state = Value { is_variable: true, ..Value::new(TensorType::Float32, Shape::new([batch, units])?) };
    let states = [graph.add_value(state.clone()), graph.add_value(state)];
    for ((position, state), &initial) in
        [lstm::HIDDEN, lstm::CELL].into_iter().zip(states).zip(&layer.initial_states)
    {
        inputs[position] = Some(state);
        if !layer.recurrence.stateful {
            graph.set_variable(state, initial)?;
        }
    }
    let options = SequenceLstmOptions { activation: Activation::Tanh, ..Default::default() };
    let sequence = graph.add_node(Operator::UnidirectionalSequenceLstm(options), inputs)?[0];
    let hidden = graph.pick(sequence, 1, time - 1)?;
    // A runtime may move a node that only reads the variable before the LSTM, so this one reads a result too.
    let both = graph.concat(&[hidden, states[1]], 0)?;
    Ok(vec![sequence, hidden, graph.slice(both, 0, batch..2 * batch)?])
}
