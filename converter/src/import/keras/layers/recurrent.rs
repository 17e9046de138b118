//! Recurrent layers and their cells. Keras's gates are in the order that the graph takes.

use crate::Result;
use crate::graph::{Cell, Recurrent, RecurrentOutputs, ValueId};
use crate::import::keras::activations::function;
use crate::import::keras::call::Call;

/// How to run a cell over a sequence.
struct Run<'a> {
    /// The initial states that no cell has taken yet, unless all start from zero.
    states: Option<&'a [ValueId]>,
    backwards: bool,
    stateful: bool,
}

/// The sequence, and the initial states: Keras 2 lists those after it, and Keras 3 in an argument.
pub fn sequence_and_states(call: &mut Call) -> Result<(ValueId, Vec<ValueId>)> {
    let mut inputs = call.inputs()?;
    let stated = call.operands((1, "initial_state states"))?;
    let listed = inputs.split_off(1);
    Ok((call.float(inputs[0])?, if stated.is_empty() { listed } else { stated }))
}

pub fn layer(call: &mut Call) -> Result<Vec<ValueId>> {
    call.ignore("unroll zero_output_for_mask");
    let (mut sequence, states) = sequence_and_states(call)?;
    let stateful = call.flag("stateful", false)?;
    if stateful && !states.is_empty() {
        return Err(call.refuse("an initial state for a stateful layer"));
    }
    let is_time_major = call.flag("time_major", false)?;
    if is_time_major {
        sequence = call.graph.swap_axes(sequence, 0, 1)?;
    }
    let states = Some(&states[..]).filter(|states| !states.is_empty());
    let mut run = Run { states, backwards: call.flag("go_backwards", false)?, stateful };
    let (outputs, last) = match call.layer.child("cell") {
        Some(cell) => call.inside(cell, |call| run_cells(call, sequence, &mut run))?,
        None => run_cells(call, sequence, &mut run)?,
    };
    let output = match (call.flag("return_sequences", false)?, is_time_major) {
        (false, _) => last,
        (true, false) => outputs.sequence,
        (true, true) => call.graph.swap_axes(outputs.sequence, 0, 1)?,
    };
    let states = if call.flag("return_state", false)? { outputs.states } else { Vec::new() };
    Ok([vec![output], states].concat())
}

/// A cell that is called by itself takes one step, and gives its states too.
pub fn step(call: &mut Call) -> Result<Vec<ValueId>> {
    let (input, states) = sequence_and_states(call)?;
    let sequence = call.graph.expand_dims(input, 1)?;
    let mut run = Run { states: Some(&states), backwards: false, stateful: false };
    let (outputs, last) = run_cells(call, sequence, &mut run)?;
    Ok([vec![last], outputs.states].concat())
}

/// The results of a cell or a stack of them, and the last step's output.
fn run_cells(call: &mut Call, sequence: ValueId, run: &mut Run) -> Result<(RecurrentOutputs, ValueId)> {
    if call.layer.class != "StackedRNNCells" {
        let outputs = run_cell(call, sequence, run)?;
        let last = outputs.states[0];
        return Ok((outputs, last));
    }
    // No cell looks at a later one, so each can take the whole sequence in turn.
    let (mut all, mut last) = (RecurrentOutputs { sequence, states: Vec::new() }, None);
    for (_, cell) in &call.layer.children {
        let (outputs, output) = call.inside(cell, |call| run_cells(call, all.sequence, run))?;
        (all.sequence, last, run.backwards) = (outputs.sequence, Some(output), false);
        all.states.extend(outputs.states);
    }
    Ok((all, last.ok_or_else(|| call.missing("cells"))?))
}

fn run_cell(call: &mut Call, sequence: ValueId, run: &mut Run) -> Result<RecurrentOutputs> {
    call.ignore("unit_forget_bias implementation");
    let (activation, gate) = (function(call, "activation")?, function(call, "recurrent_activation")?);
    let reset_after = call.flag("reset_after", false)?;
    let (cell, gates, state_count) = match call.layer.class.trim_end_matches("Cell") {
        "LSTM" => (Cell::Lstm { gate, activation, output: activation }, 4, 2),
        "GRU" => (Cell::Gru { gate, activation, reset_after }, 3, 1),
        "SimpleRNN" => (Cell::Simple { activation }, 1, 1),
        _ => return Err(call.refuse("this layer as a cell")),
    };
    let units = call.get::<u32>("units")? as usize;
    let (features, width) = (call.shape(sequence).innermost(), gates * units);
    let weights = call.transposed_weight("kernel", &[features, width], &[1, 0])?;
    let recurrent_weights = call.transposed_weight("recurrent_kernel", &[units, width], &[1, 0])?;
    let mut recurrent = Recurrent::new(cell, weights, recurrent_weights);
    (recurrent.backwards, recurrent.stateful) = (run.backwards, run.stateful);
    if !reset_after {
        recurrent.bias = call.bias(&[width])?;
    } else if let Some(biases) = call.bias(&[2, width])? {
        recurrent.bias = Some(call.graph.pick(biases, 0, 0)?);
        recurrent.recurrent_bias = Some(call.graph.pick(biases, 0, 1)?);
    }
    if let Some(states) = &mut run.states {
        let own =
            states.split_off(..state_count).ok_or_else(|| call.damaged("has too few initial states"))?;
        recurrent.initial_states = own.iter().copied().map(Some).collect();
    }
    // The calls of a shared layer have the same weights, and would have to pass one state along.
    if run.stateful && !call.context.stateful.insert(weights) {
        return Err(call.refuse("calling a stateful layer more than once"));
    }
    call.graph.recurrent(sequence, &recurrent)
}
