//! LSTM, GRU and RNN.

use super::prelude::*;
use crate::graph::{Cell, Function, Recurrent};

const LIMITS: &str = "Every sequence has the full length. No `Affine` or `ScaledTanh` activation.";

pub(super) const OPERATORS: Family = &[
    many(
        "GRU",
        "activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset",
        |g, n| layer(g, n, &GRU),
    )
    .limits(LIMITS),
    many(
        "LSTM",
        "activation_alpha activation_beta activations clip direction hidden_size input_forget layout",
        |g, n| layer(g, n, &LSTM),
    )
    .limits("As GRU, and no `input_forget`."),
    many("RNN", "activation_alpha activation_beta activations clip direction hidden_size layout", |g, n| {
        layer(g, n, &RNN)
    })
    .limits("As GRU."),
];

struct Kind {
    /// For each gate of the graph's cell, its position in ONNX's weights.
    gates: &'static [usize],
    activations: &'static [&'static str],
    states: usize,
    cell: fn(&Node, &[Function]) -> Result<Cell>,
}

const RNN: Kind = Kind {
    gates: &[0],
    activations: &["Tanh"],
    states: 1,
    cell: |_, f| Ok(Cell::Simple { activation: f[0] }),
};

const GRU: Kind = Kind {
    gates: &[0, 1, 2],
    activations: &["Sigmoid", "Tanh"],
    states: 1,
    cell: |n, f| {
        Ok(Cell::Gru { gate: f[0], activation: f[1], reset_after: n.flag("linear_before_reset", false)? })
    },
};

/// ONNX's order is input, output, forget, cell.
const LSTM: Kind = Kind {
    gates: &[0, 2, 3, 1],
    activations: &["Sigmoid", "Tanh", "Tanh"],
    states: 2,
    cell: |n, f| match n.flag("input_forget", false)? {
        true => Err(refusal("input_forget is not supported: train with a forget gate of its own")),
        false => Ok(Cell::Lstm { gate: f[0], activation: f[1], output: f[2] }),
    },
};

/// The results are the whole sequence, then each last state.
fn layer(g: &mut Graph, n: &Node, kind: &Kind) -> Result<Vec<ValueId>> {
    let choices: [(_, &[bool]); 3] =
        [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let (directions, is_batch_first) = (n.choice("direction", &choices)?, n.flag("layout", false)?);
    let ([count, _, units], _) = (n.shape(2)?.dims()?, n.shape(0)?.dims::<3>()?);
    require(count == directions.len(), "its weights do not fit its direction")?;
    require(
        n.integer("hidden_size", units as i64)? == units as i64,
        "its weights do not fit its hidden_size",
    )?;
    let input = if is_batch_first { n.input(0)? } else { g.swap_axes(n.input(0)?, 0, 1)? };
    let steps = g[input].shape[1] as i64;
    if n.optional(4).is_some() && !n.integers(4).is_ok_and(|lengths| lengths.iter().all(|&len| len == steps))
    {
        return Err(refusal("sequences of different lengths are not supported: export without packing them"));
    }
    let (functions, direction_axis) = (activations(n, kind, count)?, usize::from(is_batch_first));

    let mut results = vec![Vec::new(); 1 + kind.states];
    for (direction, &backwards) in directions.iter().enumerate() {
        let own = |g: &mut Graph, value, gates: &[usize]| {
            let value = g.pick(value, 0, direction)?;
            regrouped(g, value, gates, units)
        };
        let cell = (kind.cell)(n, &functions[direction * kind.activations.len()..])?;
        let (weights, recurrent_weights) =
            (own(g, n.input(1)?, kind.gates)?, own(g, n.input(2)?, kind.gates)?);
        let mut layer = Recurrent { backwards, ..Recurrent::new(cell, weights, recurrent_weights) };
        if let Some(biases) = n.optional(3) {
            let second: Vec<_> = kind.gates.iter().map(|gate| gate + kind.gates.len()).collect();
            (layer.bias, layer.recurrent_bias) =
                (Some(own(g, biases, kind.gates)?), Some(own(g, biases, &second)?));
        }
        if kind.states == 2 {
            let peepholes = n.optional(7).filter(|&peepholes| !is_zero(g, peepholes));
            layer.peepholes = peepholes.map(|peepholes| own(g, peepholes, &[0, 2, 1])).transpose()?;
        }
        for state in 0..kind.states {
            let given = n.optional(5 + state).filter(|&state| !is_zero(g, state));
            layer
                .initial_states
                .push(given.map(|state| g.pick(state, direction_axis, direction)).transpose()?);
        }
        layer.clip = n.has("clip").then(|| n.real("clip", 0.0)).transpose()?;
        let outputs = g.recurrent(input, &layer)?;
        results[0].push(if backwards { g.reverse(outputs.sequence, &[1])? } else { outputs.sequence });
        results[1..].iter_mut().zip(outputs.states).for_each(|(states, state)| states.push(state));
    }
    // Exporters join the directions' features straight away, which this form makes free.
    let (sequences, steps) = (g.concat(&results[0], 2)?, steps as usize);
    let mut sequence = g.reshape(sequences, &[g[input].shape[0], steps, count, units])?;
    if !is_batch_first {
        sequence = g.transpose(sequence, &[1, 2, 0, 3])?;
    }
    [Ok(sequence)]
        .into_iter()
        .chain(results[1..].iter().map(|states| g.stack(states, direction_axis)))
        .collect()
}

fn is_zero(g: &Graph, value: ValueId) -> bool {
    g[value].elements::<f32>().is_some_and(|elements| elements.iter().all(|&element| element == 0.0))
}

/// The blocks of `units` rows that `gates` lists.
fn regrouped(g: &mut Graph, value: ValueId, gates: &[usize], units: usize) -> Result<ValueId> {
    let blocks = gates.iter().map(|gate| g.slice(value, 0, gate * units..(gate + 1) * units));
    let blocks = blocks.collect::<Result<Vec<_>>>()?;
    g.concat(&blocks, 0)
}

/// The functions of all directions. Those with parameters take them from the two lists in turn.
fn activations(n: &Node, kind: &Kind, directions: usize) -> Result<Vec<Function>> {
    let given = n.texts("activations")?;
    let names = if given.is_empty() { kind.activations.repeat(directions) } else { given };
    require(names.len() >= kind.activations.len() * directions, "it has too few activations")?;
    let (mut alphas, mut betas) =
        (n.real_list("activation_alpha")?.iter(), n.real_list("activation_beta")?.iter());
    let mut alpha = |default: f32| alphas.next().copied().unwrap_or(default);
    let function = |name: &str| {
        Ok(match name.to_ascii_lowercase().as_str() {
            "sigmoid" => Function::Sigmoid,
            "tanh" => Function::Tanh,
            "relu" => Function::Relu,
            "softsign" => Function::Softsign,
            "softplus" => Function::Softplus,
            "elu" => Function::Elu(alpha(1.0)),
            "leakyrelu" => Function::LeakyRelu(alpha(0.01)),
            "thresholdedrelu" => Function::Threshold { threshold: alpha(1.0), value: 0.0 },
            "hardsigmoid" => {
                Function::HardSigmoid { slope: alpha(0.2), offset: *betas.next().unwrap_or(&0.5) }
            }
            _ => return Err(refusal(format!("the activation {name} is not supported: train with Tanh"))),
        })
    };
    names.into_iter().map(function).collect()
}
