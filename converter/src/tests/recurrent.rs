//! Recurrent layers in each of their forms, against the equations written out.

use crate::data::Dataset;
use crate::graph::{Cell, Function, Graph, Recurrent};
use crate::{Options, Target};

use crate::tests::support::*;

const BATCH: usize = 2;
const TIME: usize = 7;
const FEATURES: usize = 3;
const UNITS: usize = 4;

pub const LSTM: Cell =
    Cell::Lstm { gate: Function::Sigmoid, activation: Function::Tanh, output: Function::Tanh };
const RELU_LSTM: Cell =
    Cell::Lstm { gate: Function::Sigmoid, activation: Function::Tanh, output: Function::Relu };
pub const SIMPLE: Cell = Cell::Simple { activation: Function::Tanh };
const GRUS: [Cell; 2] = [gru(true), gru(false)];

const fn gru(reset_after: bool) -> Cell {
    Cell::Gru { gate: Function::Sigmoid, activation: Function::Tanh, reset_after }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    Zero,
    Given,
    Carried,
}

/// The weights, the recurrent weights and both biases.
fn parameters(cell: Cell) -> [Vec<f32>; 4] {
    let mut dice = Dice(3);
    [FEATURES, UNITS, 1, 1].map(|columns| dice.reals(cell.gates() * UNITS * columns, 0.4))
}

/// A layer whose outputs are its sequence and its last states.
pub fn layer(cell: Cell, start: Start) -> Graph {
    let mut graph = Graph::default();
    let x = input(&mut graph, "x", &[BATCH, TIME, FEATURES]);
    let given = if start == Start::Given { cell.states() } else { 0 };
    let initial_states =
        ["h", "c"][..given].iter().map(|name| Some(input(&mut graph, name, &[BATCH, UNITS]))).collect();
    let ([weights, recurrent, bias, recurrent_bias], rows) = (parameters(cell), cell.gates() * UNITS);
    let layer = Recurrent {
        bias: Some(graph.vector(bias).unwrap()),
        recurrent_bias: Some(graph.vector(recurrent_bias).unwrap()),
        initial_states,
        stateful: start == Start::Carried,
        ..Recurrent::new(
            cell,
            graph.constant(&[rows, FEATURES], weights).unwrap(),
            graph.constant(&[rows, UNITS], recurrent).unwrap(),
        )
    };
    let outputs = graph.recurrent(x, &layer).unwrap();
    graph.add_output("sequence", outputs.sequence);
    ["last_h", "last_c"].iter().zip(outputs.states).for_each(|(name, state)| graph.add_output(name, state));
    graph
}

fn step(cell: Cell, x: &[f32], [h, c]: &mut [Vec<f32>; 2]) {
    let [weights, recurrent, bias, recurrent_bias] = parameters(cell);
    let product = |matrix: &[f32], bias: &[f32], vector: &[f32]| -> Vec<f32> {
        let row =
            |(row, bias): (&[f32], &f32)| bias + row.iter().zip(vector).map(|(a, b)| a * b).sum::<f32>();
        matrix.chunks(vector.len()).zip(bias).map(row).collect()
    };
    let (from_x, from_h) = (product(&weights, &bias, x), product(&recurrent, &recurrent_bias, h));
    let sum = |gate: usize, unit: usize| from_x[gate * UNITS + unit] + from_h[gate * UNITS + unit];
    let gate = |gate, unit| 1.0 / (1.0 + (-sum(gate, unit)).exp());
    let old = h.clone();
    for unit in 0..UNITS {
        h[unit] = match cell {
            Cell::Simple { .. } => sum(0, unit).tanh(),
            Cell::Gru { reset_after, .. } => {
                let reset: Vec<_> = (0..UNITS).map(|unit| gate(1, unit) * old[unit]).collect();
                let row = 2 * UNITS + unit;
                let recalled = if reset_after {
                    gate(1, unit) * from_h[row]
                } else {
                    product(&recurrent, &recurrent_bias, &reset)[row]
                };
                gate(0, unit) * old[unit] + (1.0 - gate(0, unit)) * (from_x[row] + recalled).tanh()
            }
            Cell::Lstm { output, .. } => {
                c[unit] = gate(1, unit) * c[unit] + gate(0, unit) * sum(2, unit).tanh();
                gate(3, unit) * if output == Function::Relu { c[unit].max(0.0) } else { c[unit].tanh() }
            }
        };
    }
}

fn expected(cell: Cell, start: Start, data: &Dataset) -> Vec<Vec<f32>> {
    let arrays: Vec<_> = data.arrays.iter().map(reals).collect();
    let zeros = [vec![0.0; UNITS], vec![0.0; UNITS]];
    let (mut states, mut outputs) = (vec![zeros.clone(); BATCH], vec![Vec::new(); 1 + cell.states()]);
    for (row, sequence) in arrays[0].chunks(TIME * FEATURES).enumerate() {
        let state = &mut states[row % BATCH];
        if start != Start::Carried {
            state.clone_from(&zeros);
        }
        state
            .iter_mut()
            .zip(&arrays[1..])
            .for_each(|(state, given)| *state = given[row * UNITS..][..UNITS].to_vec());
        for x in sequence.chunks(FEATURES) {
            step(cell, x, state);
            outputs[0].extend(&state[0]);
        }
        outputs[1..].iter_mut().zip(state).for_each(|(output, state)| output.extend(&*state));
    }
    outputs
}

/// Converts each way of starting to float and to int8, and hands the files to `inspect`.
fn check(cell: Cell, unroll: Option<usize>, inspect: impl Fn(&[u8])) {
    // Outside the fused operator, an LSTM's cell has only 8 bits.
    let int8_db = if cell == RELU_LSTM { 20.0 } else { 25.0 };
    for start in [Start::Zero, Start::Given, Start::Carried] {
        let graph = layer(cell, start);
        let data = samples(&graph);
        for (options, least_db) in [(Options::default(), 100.0), (int8(data.clone()), int8_db)] {
            let file = convert(graph.clone(), &Options { unroll, ..options });
            let db = closeness(&expected(cell, start, &data), &run(&file, &data));
            assert!(db > least_db, "{cell:?} from {start:?}: {db} dB, below {least_db}");
            assert_eq!(has_floats(&file), least_db == 100.0);
            inspect(&file);
        }
    }
}

#[test]
fn an_lstm_is_fused() {
    check(LSTM, Some(1), |file| {
        assert_eq!((count(file, "UNIDIRECTIONAL_SEQUENCE_LSTM"), count(file, "LOGISTIC")), (1, 0));
    });
}

#[test]
fn other_cells_are_unrolled() {
    for cell in [SIMPLE, GRUS[0], GRUS[1], RELU_LSTM] {
        check(cell, None, |file| {
            assert_eq!(count(file, "WHILE") + count(file, "UNIDIRECTIONAL_SEQUENCE_LSTM"), 0)
        });
    }
}

#[test]
fn long_sequences_are_loops() {
    for cell in [SIMPLE, GRUS[0], GRUS[1], RELU_LSTM] {
        check(cell, Some(TIME - 1), |file| assert_eq!(count(file, "WHILE"), 1));
    }
}

#[test]
fn the_tflm_target_has_no_loops() {
    let file = convert(
        layer(GRUS[0], Start::Zero),
        &Options { unroll: Some(1), target: Target::Tflm, ..Options::default() },
    );
    assert_eq!(count(&file, "WHILE"), 0);
}

#[test]
fn unrolled_steps_share_their_weights() {
    let graph = layer(GRUS[0], Start::Given);
    let file = convert(graph.clone(), &int8(samples(&graph)));
    let (weights, biases, axes) =
        (3 * UNITS * (FEATURES + UNITS), 4 * UNITS * size_of::<i32>(), size_of::<i32>());
    assert_eq!(report(&file).weight_bytes, weights + biases + axes);
}

#[test]
fn a_stateful_layer_can_be_made_stateless() {
    for cell in [LSTM, GRUS[0]] {
        let graph = layer(cell, Start::Carried);
        let data = samples(&graph);
        let file = convert(graph, &Options { stateless: true, ..Options::default() });
        assert_close(&expected(cell, Start::Zero, &data), &run(&file, &data), 100.0);
    }
}
