//! Transposes move through a graph without changing its meaning, and most of them cancel.

use flatling_schema::MirrorMode;

use crate::Result;
use crate::graph::{Border, Function, Graph, Reduction, Steps, ValueId};
use crate::passes::Counts;
use crate::passes::layout::{count_transposes, ports_channels_last, propagate};
use crate::tests::support::*;

fn weights(graph: &mut Graph, dims: &[usize]) -> Result<ValueId> {
    Ok(Dice(graph.value_ids().len() as u64).constant(graph, dims, 1.0))
}

/// A convolution of a channels-first `image`, as importers write it.
fn convolution(graph: &mut Graph, image: ValueId, channels: usize) -> Result<ValueId> {
    graph.with_channels_last(image, |graph, image| {
        let (spatial, depth) = (graph[image].shape.len() - 2, graph[image].shape.innermost());
        let filter = weights(graph, &[&[channels], &[2, 2][..spatial], &[depth]].concat())?;
        graph.convolution(image, filter, None, &sliding(spatial, 1, Border::Same))
    })
}

fn flatten_into_dense(graph: &mut Graph, value: ValueId, units: usize) -> Result<ValueId> {
    let shape = graph[value].shape;
    let (rows, matrix) =
        (graph.reshape(value, &[shape[0], shape.stride(0)])?, weights(graph, &[units, shape.stride(0)])?);
    let shift = weights(graph, &[shape.stride(0)])?;
    let rows = graph.plus(rows, shift)?;
    graph.dense(rows, matrix, None)
}

/// How many transposes the pass leaves, once it is checked that the results are the same.
fn transposes_left(mut graph: Graph) -> usize {
    let (data, before) = (few_samples(&graph), unoptimized(&graph));
    propagate(&mut graph, &mut Counts::new()).unwrap();
    graph.verify().unwrap();
    let after = unoptimized(&graph);
    let shapes = |file| Vec::from_iter(report(file).outputs.into_iter().map(|output| output.shape));
    assert_eq!(shapes(&before), shapes(&after));
    assert_close(&[run(&before, &data).concat()], &[run(&after, &data).concat()], 80.0);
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

#[test]
fn a_random_graph_keeps_its_meaning() {
    for_seeds(200, |seed| {
        let (mut graph, mut dice) = (Graph::default(), Dice(seed));
        let dims = Vec::from_iter((0..3 + seed % 2).map(|_| 1 + dice.below(4)));
        let mut values = vec![input(&mut graph, "x", &dims)];
        values.push(convolution(&mut graph, values[0], dims[1]).unwrap());
        for _ in 0..=dice.below(19) {
            let backs = [dice.below(8).saturating_sub(5), dice.below(6)];
            let [value, other] = backs.map(|back| values[values.len() - 1 - back % values.len()]);
            let results = random_operator(&mut graph, value, other, [(); 4].map(|()| dice.below(256)))
                .unwrap_or_default();
            let is_usable =
                |&value: &ValueId| !graph[value].shape.is_empty() && graph[value].shape.elements() < 600;
            values.extend(results.into_iter().filter(is_usable));
        }
        values.dedup();
        let ends: Vec<_> = values.iter().copied().filter(|&value| graph.uses(value) == 0).collect();
        for (index, value) in ends.into_iter().chain([values[1]]).enumerate() {
            graph.add_output(&format!("output_{index}"), value);
        }
        graph.remove_unused();
        transposes_left(graph);
    });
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
    assert_eq!(transposes_left(graph(&[2, 3, 5, 6], classifier)), 1);
    assert_eq!(transposes_left(graph(&[1, 3, 5], classifier)), 1);
    assert_eq!(transposes_left(graph(&[1, 1, 5, 6], classifier)), 0);
}

#[test]
fn patches_become_tokens_and_a_code_becomes_an_image_for_free() {
    let tokens = graph(&[1, 1, 4, 5], |graph, image| {
        let patches = convolution(graph, image, 3)?;
        let flat = graph.reshape(patches, &[1, 3, 20])?;
        graph.swap_axes(flat, 1, 2)
    });
    assert_eq!(transposes_left(tokens), 0);
    let decoder = graph(&[1, 4], |graph, code| {
        let features = flatten_into_dense(graph, code, 24)?;
        let features = graph.activate(features, Function::Relu)?;
        let image = graph.reshape(features, &[1, 4, 2, 3])?;
        convolution(graph, image, 1)
    });
    assert_eq!(transposes_left(decoder), 0);
}

#[test]
fn ports_with_their_channels_last_need_no_transpose() {
    let mut graph = graph(&[1, 3, 4, 5], |graph, image| {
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
