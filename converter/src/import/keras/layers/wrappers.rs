//! Layers that call another layer.

use super::recurrent::sequence_and_states;
use crate::Result;
use crate::graph::ValueId;
use crate::import::keras::call::Call;

#[derive(Clone, Copy)]
enum Merge {
    Concatenate,
    Sum,
    Average,
    Product,
}

pub fn bidirectional(call: &mut Call) -> Result<Vec<ValueId>> {
    let (sequence, states) = sequence_and_states(call)?;
    let (first, second) = states.split_at(states.len() / 2);
    let mut run = |key, states: &[ValueId]| {
        let mut results = call.apply(call.child(key)?, &[&[sequence], states].concat())?.into_iter();
        let output = results.next().ok_or_else(|| call.damaged("has a layer with no result"))?;
        Ok::<_, crate::Error>((output, results))
    };
    let ((forward, forward_states), (mut backward, backward_states)) =
        (run("layer", first)?, run("backward_layer", second)?);
    let layer = call.child("layer")?;
    if layer.flag("return_sequences", false) {
        backward = call.graph.reverse(backward, &[usize::from(!layer.flag("time_major", false))])?;
    }
    let modes = [
        ("concat", Merge::Concatenate),
        ("sum", Merge::Sum),
        ("ave", Merge::Average),
        ("mul", Merge::Product),
    ];
    let mode = call.json("merge_mode").map(|_| call.choice("merge_mode", &modes)).transpose()?;
    let outputs = match mode {
        None => vec![forward, backward],
        Some(Merge::Concatenate) => {
            vec![call.graph.concat(&[forward, backward], call.shape(forward).len().saturating_sub(1))?]
        }
        Some(Merge::Sum) => vec![call.graph.plus(forward, backward)?],
        Some(Merge::Product) => vec![call.graph.times(forward, backward)?],
        Some(Merge::Average) => {
            let sum = call.graph.plus(forward, backward)?;
            vec![call.graph.scale_shift(sum, 0.5, 0.0)?]
        }
    };
    Ok(outputs.into_iter().chain(forward_states).chain(backward_states).collect())
}

/// The steps become part of the batch.
pub fn time_distributed(call: &mut Call) -> Result<Vec<ValueId>> {
    let (layer, inputs) = (call.child("layer")?, call.inputs()?);
    let [batch, steps, ..] = *call.shape(inputs[0]) else {
        return Err(call.damaged("has an input with no steps"));
    };
    // It treats all but the last axis alike anyway.
    if layer.class == "Dense" && layer.children.is_empty() {
        return call.apply(layer, &inputs);
    }
    let merge = |input: &ValueId| {
        let shape = call.shape(*input);
        call.graph.reshape(*input, &[&[batch * steps], shape.get(2..).unwrap_or_default()].concat())
    };
    let merged = inputs.iter().map(merge).collect::<Result<Vec<_>>>()?;
    let stateful_before = call.context.stateful.len();
    let outputs = call.apply(layer, &merged)?;
    if call.context.stateful.len() != stateful_before {
        return Err(call.refuse("distributing a stateful layer"));
    }
    let separate = |output: ValueId| {
        let shape = call.shape(output);
        call.graph.reshape(output, &[&[batch, steps], shape.get(1..).unwrap_or_default()].concat())
    };
    outputs.into_iter().map(separate).collect()
}

/// Training leaves the normalized weights in the inner layer.
pub fn spectral_normalization(call: &mut Call) -> Result<Vec<ValueId>> {
    call.ignore("power_iterations");
    let inputs = call.inputs()?;
    call.apply(call.child("layer")?, &inputs)
}
