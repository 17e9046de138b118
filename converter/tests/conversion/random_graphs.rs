//! Any graph means the same before and after the passes, and has a fully integer form.

use flatling_converter::graph::{Border, Function, Graph, Pooling, Reduction, ValueId};
use flatling_converter::quantize::{PortType, Precision, Quantization};
use flatling_converter::{Options, Result, Target};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

/// A constant that broadcasts to `dims`, and stays clear of zero.
fn broadcasting(graph: &mut Graph, dice: &mut Dice, dims: &[usize]) -> Result<ValueId> {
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

/// Adds one node or pattern, mostly on the latest value.
fn grow(graph: &mut Graph, values: &[ValueId], dice: &mut Dice) -> Result<ValueId> {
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

fn random_graph(seeds: &[u64]) -> Graph {
    let mut graph = Graph::default();
    let dims: &[usize] = if seeds[0].is_multiple_of(3) { &[1, 7, 4] } else { &[1, 5, 4, 2] };
    let mut values = vec![input(&mut graph, "x", dims)];
    for &seed in seeds {
        values.push(grow(&mut graph, &values, &mut Dice(seed)).unwrap());
    }
    graph.add_output("y", values[values.len() - 1]);
    if seeds[0].is_multiple_of(4) {
        graph.add_output("z", values[values.len() / 2]);
    }
    graph
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn the_passes_keep_the_meaning(seeds in prop::collection::vec(any::<u64>(), 1..14), for_tflm: bool) {
        let graph = random_graph(&seeds);
        let (data, before) = (samples(&graph), unoptimized(&graph));
        let target = if for_tflm { Target::Tflm } else { Target::LiteRt };
        let after = convert(graph, &Options { target, ..Options::default() });
        let db = closeness(&run(&before, &data), &run(&after, &data));
        prop_assert!(db > 80.0, "{db} dB: {:?} became {:?}", operators(&before), operators(&after));
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn the_quantizer_keeps_the_meaning(seeds in prop::collection::vec(any::<u64>(), 1..8)) {
        let graph = random_graph(&seeds);
        let (data, before) = (samples(&graph), unoptimized(&graph));
        let after = convert(graph, &Options { target: Target::Tflm, ..int8(data.clone()) });
        let db = closeness(&run(&before, &data), &run(&after, &data));
        prop_assert!(db > 18.0, "{db} dB: {:?} became {:?}", operators(&before), operators(&after));
        prop_assert!(!has_floats(&after));
    }

    #[test]
    fn equalizing_and_mixing_precisions_keep_the_meaning(
        seeds in prop::collection::vec(any::<u64>(), 1..10),
        is_float: bool,
    ) {
        let graph = random_graph(&seeds);
        let (data, before) = (samples(&graph), unoptimized(&graph));
        let (precision, least_db) = if is_float { (Precision::Float32, 80.0) } else { (Precision::Int16, 30.0) };
        let (pins, port) = (vec![("*".into(), precision)], Some(PortType::Float32));
        let quantization = Quantization { pins, input_type: port, output_type: port, ..Quantization::int8(data.clone()) };
        let after = convert(graph, &Options { quantization: Some(quantization), ..Options::default() });
        let db = closeness(&run(&before, &data), &run(&after, &data));
        prop_assert!(db > least_db, "{db} dB: {:?} became {:?}", operators(&before), operators(&after));
    }
}
