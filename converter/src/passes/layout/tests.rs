use flatling_runtime::{Interpreter, TensorType};
use flatling_schema::MirrorMode;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use zerocopy::IntoBytes;

use super::*;
use crate::data::{Array, Dataset};
use crate::export::export;
use crate::graph::{Border, Function, Reduction, Shape, Sliding, Steps, Value};
use crate::plan_for_host;

fn noise(len: usize, seed: usize) -> Vec<f32> {
    (0..len).map(|index| ((index * 7 + seed * 13 + index * index) % 23) as f32 / 11.0 - 1.0).collect()
}

fn weights(graph: &mut Graph, dims: &[usize]) -> Result<ValueId> {
    graph.constant(dims, noise(dims.iter().product(), graph.value_ids().len()))
}

fn input(graph: &mut Graph, dims: &[usize]) -> ValueId {
    let shape = Shape::new(dims.iter().copied()).unwrap();
    graph.add_input(&format!("input_{}", graph.inputs().len()), Value::new(TensorType::Float32, shape))
}

/// A convolution of a channels-first `image`, as importers write it.
fn convolution(graph: &mut Graph, image: ValueId, channels: usize) -> Result<ValueId> {
    let (order, spatial) = (Order::channels_last(graph[image].shape.len()), graph[image].shape.len() - 2);
    let image = graph.transpose(image, &order)?;
    let filter =
        weights(graph, &[&[channels], &[2, 2][..spatial], &[graph[image].shape.innermost()]].concat())?;
    let sliding = Sliding { strides: vec![1; spatial], dilations: vec![1; spatial], border: Border::Same };
    let result = graph.convolution(image, filter, None, &sliding)?;
    graph.transpose(result, &order.inverse())
}

fn flatten_into_dense(graph: &mut Graph, value: ValueId, units: usize) -> Result<ValueId> {
    let shape = graph[value].shape;
    let (rows, matrix) =
        (graph.reshape(value, &[shape[0], shape.stride(0)])?, weights(graph, &[units, shape.stride(0)])?);
    let shift = weights(graph, &[shape.stride(0)])?;
    let rows = graph.plus(rows, shift)?;
    graph.dense(rows, matrix, None)
}

fn run(graph: &Graph) -> Vec<Array> {
    let array = |(index, port): (usize, &crate::graph::Port)| {
        let (name, shape) = (port.name.clone(), graph[port.value].shape);
        let bytes = noise(shape.elements(), index).as_bytes().into();
        Array { name, dtype: TensorType::Float32, shape: shape.to_vec(), bytes }
    };
    let data =
        Dataset { label: String::new(), arrays: graph.inputs().iter().enumerate().map(array).collect() };
    let model = export(&graph.clone().into()).unwrap();
    let plan = plan_for_host(&model).unwrap();
    data.run(&mut Interpreter::new(plan.program(), &mut plan.arena()).unwrap(), false).unwrap()
}

/// How many transposes the pass leaves, once it is checked that the results are the same.
fn transposes_left(mut graph: Graph) -> usize {
    let before = run(&graph);
    propagate(&mut graph, &mut Counts::new()).unwrap();
    graph.verify().unwrap();
    for (before, after) in before.iter().zip(run(&graph)) {
        assert_eq!(before.shape, after.shape);
        let [before, after] = [before, &after].map(|array| {
            array.bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect::<Vec<_>>()
        });
        let tolerance = before.iter().fold(1f32, |peak, value| peak.max(value.abs())) * 1e-3;
        assert!(
            before.iter().zip(&after).all(|(a, b)| (a - b).abs() <= tolerance),
            "{before:?} became {after:?}"
        );
    }
    count_transposes(&graph)
}

/// Adds the operator that `dice` choose, on `value`. A choice that does not fit is an error.
fn random_operator(
    graph: &mut Graph,
    value: ValueId,
    other: ValueId,
    dice: [usize; 4],
) -> Result<Vec<ValueId>> {
    let shape = graph[value].shape;
    let (rank, is_odd) = (shape.len(), dice[3] % 2 == 1);
    let (axis, second) = (dice[1] % rank, dice[2] % rank);
    let mut amounts = vec![[0, 0]; rank];
    amounts[axis] = [1, dice[3] % 2];
    let mut dims = shape.to_vec();
    Ok(vec![match dice[0] % 22 {
        0 | 1 => graph.swap_axes(value, axis, second)?,
        2..=4 if rank > 2 && rank < 5 => convolution(graph, value, 1 + dice[1] % 4)?,
        5 => graph.activate(value, Function::Tanh)?,
        6 => graph.plus(value, other)?,
        7 => {
            dims[second] = 1;
            weights(graph, &dims[axis..]).and_then(|factors| graph.times(factors, value))?
        }
        8 => graph.concat(&[value, if is_odd { value } else { other }], axis)?,
        9 => return graph.split(value, axis, &[1, shape[axis].max(2) - 1]),
        10 => {
            let mut steps: Vec<Steps> = shape.iter().map(|&dim| (0..dim).into()).collect();
            steps[axis] = Steps { start: shape[axis] - 1, len: shape[axis].div_ceil(2), step: -2 };
            graph.strided_slice(value, &steps)?
        }
        11 if is_odd => graph.pick(value, axis, dice[2] % shape[axis])?,
        11 => graph.slice(value, axis, shape[axis] / 2..shape[axis])?,
        12 if shape[axis] > 1 && is_odd => graph.mirror_pad(value, &amounts, MirrorMode::Reflect)?,
        12 => graph.pad_with(value, &amounts, (dice[2] % 2) as f32)?,
        13 => graph.reduce([Reduction::Mean, Reduction::Max][dice[2] % 2], value, &[axis], is_odd)?,
        14 => graph.softmax(value, axis)?,
        15 if axis > 0 => {
            dims[axis - 1] *= shape[axis];
            dims.remove(axis);
            graph.reshape(value, &dims)?
        }
        15 | 16 => {
            let factor = if shape[axis].is_multiple_of(2) && is_odd { 2 } else { 1 };
            dims[axis] /= factor;
            dims.insert(axis + dice[2] % 2, factor);
            graph.reshape(value, &dims)?
        }
        17 => {
            flatten_into_dense(graph, value, 12).and_then(|rows| graph.reshape(rows, &[shape[0], 3, 2, 2]))?
        }
        18 => {
            graph.indices(&[shape[axis] - 1, 0, 0]).and_then(|indices| graph.gather(value, indices, axis))?
        }
        19 if is_odd && rank > 1 => return graph.unstack(value, axis),
        19 => graph.reverse(value, &[axis])?,
        20 => weights(graph, &[3, shape.innermost()]).and_then(|matrix| graph.dense(value, matrix, None))?,
        _ => graph.mean(value, &[axis], true).and_then(|mean| graph.minus(value, mean))?,
    }])
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_random_graph_keeps_its_meaning(
        dims in prop::collection::vec(1usize..5, 3..5),
        steps in prop::collection::vec((any::<[u8; 4]>(), 0usize..8, 0usize..6), 1..20),
    ) {
        let mut graph = Graph::default();
        let mut values = vec![input(&mut graph, &dims)];
        values.push(convolution(&mut graph, values[0], dims[1]).unwrap());
        for (dice, back, other) in steps {
            let [value, other] = [back.saturating_sub(5), other].map(|back| values[values.len() - 1 - back % values.len()]);
            let results = random_operator(&mut graph, value, other, dice.map(usize::from)).unwrap_or_default();
            let is_usable = |&value: &ValueId| !graph[value].shape.is_empty() && graph[value].shape.elements() < 600;
            values.extend(results.into_iter().filter(is_usable));
        }
        values.dedup();
        let ends: Vec<_> = values.iter().copied().filter(|&value| graph.uses(value) == 0).collect();
        for (index, value) in ends.into_iter().chain([values[1]]).enumerate() {
            graph.add_output(&format!("output_{index}"), value);
        }
        graph.remove_unused();
        transposes_left(graph);
    }
}

fn graph_of(dims: &[usize], build: impl FnOnce(&mut Graph, ValueId) -> Result<ValueId>) -> Graph {
    let mut graph = Graph::default();
    let image = input(&mut graph, dims);
    let output = build(&mut graph, image).unwrap();
    graph.add_output("output", output);
    graph
}

#[test]
fn a_classifier_keeps_only_the_transpose_of_its_input() {
    let classifier = |graph: &mut Graph, image| {
        let first = convolution(graph, image, 4)?;
        let halves = graph.split(first, 1, &[2, 2])?;
        let branch = convolution(graph, halves[0], 2)?;
        let joined = graph.concat(&[branch, halves[1]], 1)?;
        let squeezed = graph.mean(joined, &[2], true)?;
        let gated = graph.times(joined, squeezed)?;
        let residual = graph.plus(gated, first)?;
        let features = graph.activate(residual, Function::Silu)?;
        flatten_into_dense(graph, features, 5)
    };
    assert_eq!(transposes_left(graph_of(&[2, 3, 5, 6], classifier)), 1);
    assert_eq!(transposes_left(graph_of(&[1, 3, 5], classifier)), 1);
    assert_eq!(transposes_left(graph_of(&[1, 1, 5, 6], classifier)), 0);
}

#[test]
fn patches_become_tokens_and_a_code_becomes_an_image_for_free() {
    let tokens = graph_of(&[1, 1, 4, 5], |graph, image| {
        let patches = convolution(graph, image, 3)?;
        let flat = graph.reshape(patches, &[1, 3, 20])?;
        graph.swap_axes(flat, 1, 2)
    });
    assert_eq!(transposes_left(tokens), 0);
    let decoder = graph_of(&[1, 4], |graph, code| {
        let features = flatten_into_dense(graph, code, 24)?;
        let features = graph.activate(features, Function::Relu)?;
        let image = graph.reshape(features, &[1, 4, 2, 3])?;
        convolution(graph, image, 1)
    });
    assert_eq!(transposes_left(decoder), 0);
}

#[test]
fn ports_with_their_channels_last_need_no_transpose() {
    let mut graph = graph_of(&[1, 3, 4, 5], |graph, image| {
        let scaled = graph.scale_shift(image, 2.0, 1.0)?;
        let features = convolution(graph, scaled, 3)?;
        graph.plus(features, image)
    });
    ports_channels_last(&mut graph, false).unwrap();
    assert_eq!(
        [graph.inputs(), graph.outputs()].map(|ports| graph[ports[0].value].shape.to_vec()),
        [[1, 4, 5, 3]; 2]
    );
    assert_eq!(transposes_left(graph), 0);
}
