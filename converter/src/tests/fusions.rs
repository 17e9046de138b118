//! Each spelling of a pattern ends as the operators that it should, and still means the same.

use crate::graph::{Border, Function, Graph, Operator, Pooling, ValueId};
use crate::{Error, Options, Result, Target, convert_model};

use crate::tests::support::*;

#[track_caller]
fn check(dims: &[usize], expected: &[&str], build: impl FnOnce(&mut Graph, ValueId) -> Result<ValueId>) {
    let graph = graph(dims, build);
    let (data, before) = (samples(&graph), unoptimized(&graph));
    let after = convert(graph, &Options::default());
    assert_eq!(operators(&after), expected);
    assert_close(&run(&before, &data), &run(&after, &data), 100.0);
}

fn convolve(graph: &mut Graph, x: ValueId, stride: usize, border: Border) -> Result<ValueId> {
    let shape = graph[x].shape;
    let axes = shape.len() - 2;
    let weights = Dice(1).constant(graph, &[&[4][..], &vec![3; axes], &[shape.innermost()]].concat(), 0.5);
    graph.convolution(x, weights, None, &sliding(axes, stride, border))
}

/// What batch normalization and a clip to 6 come down to.
fn normalize_and_clip(graph: &mut Graph, x: ValueId) -> Result<ValueId> {
    let [mean, deviation] = [2, 3].map(|seed| Dice(seed).constant(graph, &[4], 1.0));
    let (zero, six) = (graph.scalar(0f32), graph.scalar(6f32));
    let centred = graph.minus(x, mean)?;
    let scaled = graph.divide(centred, deviation)?;
    let capped = graph.minimum(scaled, six)?;
    graph.maximum(zero, capped)
}

#[test]
fn a_convolution_takes_in_padding_scales_and_a_clip() {
    check(&[1, 6, 6, 2], &["CONV_2D"], |graph, x| {
        let x = graph.scale_shift(x, 0.5, 0.0)?;
        let x = graph.pad(x, &[[0, 0], [0, 1], [0, 1], [0, 0]])?;
        let x = convolve(graph, x, 2, Border::Valid)?;
        normalize_and_clip(graph, x)
    });
}

#[test]
fn padding_that_is_not_same_stays() {
    check(&[1, 6, 6, 2], &["PAD", "CONV_2D"], |graph, x| {
        convolve(graph, x, 2, Border::Explicit(vec![[1, 1]; 2]))
    });
}

#[test]
fn a_shift_stays_before_padding_and_its_scale_does_not() {
    check(&[1, 6, 6, 2], &["ADD", "CONV_2D"], |graph, x| {
        let x = graph.scale_shift(x, 2.0, -1.0)?;
        convolve(graph, x, 1, Border::Same)
    });
}

#[test]
fn a_scale_passes_through_padding_that_stays() {
    check(&[1, 6, 6, 2], &["ADD", "PAD", "CONV_2D"], |graph, x| {
        let x = graph.scale_shift(x, 2.0, -1.0)?;
        convolve(graph, x, 2, Border::Explicit(vec![[1, 1]; 2]))
    });
}

#[test]
fn queries_and_keys_take_in_the_scales_around_them() {
    check(&[1, 5, 4], &["FULLY_CONNECTED", "FULLY_CONNECTED", "BATCH_MATMUL"], |graph, x| {
        let x = graph.scale_shift(x, 2.0, -1.0)?;
        let [first, second] = [1, 2].map(|seed| Dice(seed).constant(graph, &[3, 4], 0.5));
        let both = [graph.dense(x, first, None)?, graph.dense(x, second, None)?];
        let scores = graph.matmul_transposed(both, [false, true])?;
        graph.scale_shift(scores, 0.3, 0.0)
    });
}

#[test]
fn one_dimensional_layers_share_their_reshapes() {
    check(&[1, 8, 4], &["RESHAPE", "CONV_2D", "TANH", "ADD", "MAX_POOL_2D", "RESHAPE"], |graph, x| {
        let padded = graph.pad(x, &[[0, 0], [1, 1], [0, 0]])?;
        let y = convolve(graph, padded, 1, Border::Valid)?;
        let y = normalize_and_clip(graph, y)?;
        let tanh = graph.activate(y, Function::Tanh)?;
        let y = graph.plus(y, tanh)?;
        graph.pool(y, Pooling::Max, &[2], &sliding(1, 2, Border::Valid), false)
    });
}

#[test]
fn a_cropped_transposed_convolution_takes_in_what_follows() {
    check(&[1, 3, 3, 2], &["TRANSPOSE_CONV", "SLICE"], |graph, x| {
        let weights = Dice(1).constant(graph, &[4, 3, 3, 2], 0.5);
        let x = graph.transposed_convolution(
            x,
            weights,
            None,
            &sliding(2, 2, Border::Explicit(vec![[1, 1]; 2])),
            &[1, 1],
        )?;
        normalize_and_clip(graph, x)
    });
}

#[test]
fn a_projection_to_heads_takes_in_its_bias() {
    check(&[1, 5, 6], &["FULLY_CONNECTED", "RESHAPE"], |graph, x| {
        let [weights, bias] = [&[6, 2, 3][..], &[2, 3]].map(|dims| Dice(1).constant(graph, dims, 0.5));
        let heads = graph.einsum("abc,cde->abde", &[x, weights])?;
        let heads = graph.plus(heads, bias)?;
        graph.scale_shift(heads, 0.3, 0.0)
    });
}

#[test]
fn hard_swish_is_found_in_any_spelling() {
    check(&[1, 9], &["HARD_SWISH"], |graph, x| {
        let gate = graph.activate(x, Function::HardSigmoid { slope: 1.0 / 6.0, offset: 0.5 })?;
        graph.times(gate, x)
    });
    check(&[1, 9], &["HARD_SWISH"], |graph, x| {
        let (shifted, six) = (graph.scale_shift(x, 1.0, 3.0)?, graph.scalar(6f32));
        let gate = graph.clip(shifted, 0.0, 6.0)?;
        let product = graph.times(x, gate)?;
        graph.divide(product, six)
    });
    check(&[1, 9], &["HARD_SWISH"], |graph, x| {
        let line = graph.scale_shift(x, 1.0 / 6.0, 0.5)?;
        let gate = graph.clip(line, 0.0, 1.0)?;
        graph.times(x, gate)
    });
    check(&[1, 9], &["MUL", "ADD", "MUL", "MUL"], |graph, x| {
        let gate = graph.activate(x, Function::HardSigmoid { slope: 0.2, offset: 0.5 })?;
        graph.times(gate, x)
    });
}

#[test]
fn gelu_is_found_with_tanh() {
    check(&[1, 9], &["GELU"], |graph, x| {
        let three = graph.scalar(3f32);
        let cube = graph.power(x, three)?;
        let cube = graph.scale_shift(cube, 0.044715, 0.0)?;
        let sum = graph.plus(x, cube)?;
        let sum = graph.scale_shift(sum, 0.797_884_6, 0.0)?;
        let tanh = graph.activate(sum, Function::Tanh)?;
        let (half, gate) = (graph.scale_shift(x, 0.5, 0.0)?, graph.scale_shift(tanh, 1.0, 1.0)?);
        graph.times(half, gate)
    });
}

#[test]
fn gelu_is_found_with_erf_and_is_lowered_for_tflm() {
    let spelled = graph(&[1, 40], |graph, x| {
        let root = graph.scalar(std::f32::consts::SQRT_2);
        let scaled = graph.divide(x, root)?;
        let erf = graph.activate(scaled, Function::Erf)?;
        let gate = graph.scale_shift(erf, 1.0, 1.0)?;
        let product = graph.times(x, gate)?;
        graph.scale_shift(product, 0.5, 0.0)
    });
    let data = samples(&spelled);
    let fused = convert_model(spelled.clone().into(), &Options::default(), &mut ()).unwrap();
    assert_eq!(operators(&fused.bytes), ["GELU"]);
    assert_eq!(fused.tflm_obstacles[0].reason, "TFLM has no GELU");
    let lowered = convert(spelled, &Options { target: Target::Tflm, ..Options::default() });
    assert_eq!(count(&lowered, "GELU"), 0);
    assert_close(&run(&fused.bytes, &data), &run(&lowered, &data), 100.0);
}

#[test]
fn the_tflm_target_lists_all_that_it_cannot_lower() {
    let graph = graph(&[1, 4], |graph, x| {
        let sign = graph.add(Operator::Sign, &[x])?;
        graph.power(x, sign)
    });
    let result =
        convert_model(graph.into(), &Options { target: Target::Tflm, ..Options::default() }, &mut ());
    let Err(error @ Error::Unsupported(_)) = result else { panic!("it was converted") };
    assert!(
        ["TFLM has no SIGN", "TFLM has no POW"].iter().all(|part| error.to_string().contains(part)),
        "{error}"
    );
}

#[test]
fn leaky_rectifiers_are_found_in_any_spelling() {
    check(&[1, 9], &["LEAKY_RELU"], |graph, x| {
        let scaled = graph.scale_shift(x, 0.1, 0.0)?;
        graph.maximum(scaled, x)
    });
    check(&[1, 9], &["MUL", "MAXIMUM"], |graph, x| {
        let scaled = graph.scale_shift(x, 1.5, 0.0)?;
        graph.maximum(scaled, x)
    });
    check(&[1, 3, 4], &["PRELU"], |graph, x| {
        let (slopes, negated) = (Dice(1).constant(graph, &[4], 2.0), graph.add(Operator::Neg, &[x])?);
        let (positive, negative) =
            (graph.activate(x, Function::Relu)?, graph.activate(negated, Function::Relu)?);
        let negative = graph.times(slopes, negative)?;
        graph.minus(positive, negative)
    });
    check(&[1, 9], &["LEAKY_RELU"], |graph, x| {
        let (zero, scaled) = (graph.scalar(0f32), graph.scale_shift(x, 2.0, 0.0)?);
        let is_positive = graph.add(Operator::Greater, &[x, zero])?;
        graph.add(Operator::SelectV2, &[is_positive, x, scaled])
    });
}

#[test]
fn what_is_computed_twice_is_computed_once() {
    check(&[1, 3, 4], &["MEAN", "TANH", "MUL"], |graph, x| {
        let mut branch = || graph.mean(x, &[1], true).and_then(|mean| graph.activate(mean, Function::Tanh));
        let (first, second) = (branch()?, branch()?);
        graph.times(first, second)
    });
}
