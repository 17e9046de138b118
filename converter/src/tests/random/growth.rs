//! Common layers, chosen at random.

use crate::Result;
use crate::graph::{Border, Function, Graph, Pooling, Reduction, ValueId};
use crate::tests::support::*;

/// A constant that broadcasts to `dims`, and stays clear of zero.
pub fn broadcasting(graph: &mut Graph, dice: &mut Dice, dims: &[usize]) -> Result<ValueId> {
    let dims = match dice.below(4) {
        0 => Vec::new(),
        1 => dims.iter().map(|&dim| if dice.below(2) == 0 { dim } else { 1 }).collect(),
        _ => vec![dims[dims.len() - 1]],
    };
    let values = dice.reals(dims.iter().product(), 1.0).iter().map(|x| x + x.signum() * 0.5).collect();
    graph.constant(&dims, values)
}

fn add_window(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let shape = graph[x].shape;
    let (axes, channels) = (shape.len() - 2, shape.innermost());
    let taps: Vec<_> = shape[1..=axes].iter().map(|&dim| 1 + dice.below(dim.min(3))).collect();
    let border = match dice.below(3) {
        0 => Border::Same,
        1 => Border::Valid,
        _ => Border::Explicit(taps.iter().map(|&taps| [dice.below(taps), dice.below(taps)]).collect()),
    };
    let sliding = sliding(axes, 1 + dice.below(2), border);
    let groups = [1, channels, if channels.is_multiple_of(2) { 2 } else { 1 }][dice.below(3)];
    let outputs = groups * (1 + dice.below(if groups > 2 { 1 } else { 3 }));
    let weights = dice.constant(graph, &[&[outputs], &taps[..], &[channels / groups]].concat(), 0.6);
    let bias = (dice.below(2) == 0).then(|| dice.constant(graph, &[outputs], 1.0));
    match dice.below(6) {
        0 => {
            let kind = [Pooling::Max, Pooling::Average, Pooling::AverageWithPadding][dice.below(3)];
            graph.pool(x, kind, &taps, &sliding, dice.below(2) == 0)
        }
        1 if shape.elements() < 200 => {
            graph.transposed_convolution(x, weights, bias, &sliding, &vec![1; axes])
        }
        _ => graph.convolution(x, weights, bias, &sliding),
    }
}

/// Adds one layer that has an int8 form, mostly on the latest value.
pub fn grow(graph: &mut Graph, values: &[ValueId], dice: &mut Dice) -> Result<ValueId> {
    use Function::*;
    let x = values[if dice.below(5) == 0 { dice.below(values.len()) } else { values.len() - 1 }];
    let (shape, rank) = (graph[x].shape, graph[x].shape.len());
    let constant = broadcasting(graph, dice, &shape)?;
    let alike: Vec<_> = values.iter().copied().filter(|&other| graph[other].shape == shape).collect();
    let (other, axis) = (alike[dice.below(alike.len())], 1 + dice.below(rank - 1));
    match dice.below(22) {
        0..=3 if rank > 2 => add_window(graph, dice, x),
        0..=4 => {
            let outputs = 1 + dice.below(4);
            let weights = dice.constant(graph, &[outputs, shape.innermost()], 0.6);
            graph.dense(x, weights, None)
        }
        5 | 6 => graph.plus(x, constant),
        7 | 8 => graph.times(constant, x),
        9 => [Graph::minus, Graph::divide][dice.below(2)](graph, x, constant),
        10 => graph.minus(constant, x),
        11 => [Graph::plus, Graph::minus, Graph::maximum][dice.below(3)](graph, x, other),
        12 | 13 => graph.activate(x, [Relu, Relu6][dice.below(2)]),
        14 => {
            let hard_sigmoid = HardSigmoid { slope: [0.2, 1.0 / 6.0][dice.below(2)], offset: 0.5 };
            let functions =
                [Tanh, Sigmoid, hard_sigmoid, hard_sigmoid, Softsign, Gelu { approximate: false }];
            let gate = graph.activate(x, functions[dice.below(functions.len())])?;
            if dice.below(2) == 0 { Ok(gate) } else { graph.times(gate, other) }
        }
        15 => graph.clip(x, [0.0, -1.0][dice.below(2)], [6.0, 2.0, f32::INFINITY][dice.below(3)]),
        16 => {
            let scaled = graph.times(x, constant)?;
            graph.maximum(scaled, x)
        }
        17 => {
            let (elements, channels) = (shape.elements(), shape.innermost());
            let shapes: [&[usize]; 3] =
                [&[1, elements], &[1, elements / channels, channels], &[1, channels, 1, elements / channels]];
            graph.reshape(x, shapes[dice.below(3)])
        }
        18 => graph.swap_axes(x, axis, rank - 1),
        19 => {
            let amount = |axis: usize| {
                if axis == 0 || axis == rank - 1 { [0; 2] } else { [dice.below(2), dice.below(2)] }
            };
            graph.pad(x, &(0..rank).map(amount).collect::<Vec<_>>())
        }
        20 => {
            let both = graph.concat(&[x, other], axis)?;
            graph.slice(both, axis, 1..shape[axis] + 1)
        }
        _ => graph.reduce([Reduction::Mean, Reduction::Max][dice.below(2)], x, &[axis], true),
    }
}
