//! Degenerate ranges, and operators that need more than a scale.

mod accuracy;
mod comparing;
mod schemes;

use crate::data::Dataset;
use crate::graph::{Border, Function, Graph, Operator, Pooling, Reduction, TensorType, ValueId};
use crate::quantize::{PortType, Precision, Quantization};
use crate::{Options, Result, convert_model};
use flatling_schema::options::OneHotOptions;

use crate::tests::support::*;

/// The int8 file, once it is seen to be close to the float graph.
#[track_caller]
fn check(
    dims: &[usize],
    least_db: f64,
    build: impl FnOnce(&mut Graph, ValueId) -> Result<ValueId>,
) -> Vec<u8> {
    let graph = graph(dims, build);
    let (data, float) = (samples(&graph), unoptimized(&graph));
    let file = convert(graph, &int8(data.clone()));
    assert_close(&run(&float, &data), &run(&file, &data), least_db);
    file
}

/// Samples for the one input of `graph`, each from a call of `draw`.
fn drawn(graph: &Graph, count: usize, seed: u64, mut draw: impl FnMut(&mut Dice) -> Vec<f32>) -> Dataset {
    let (mut dice, mut data) = (Dice(seed), samples(graph));
    let reals = Vec::from_iter((0..count).flat_map(|_| draw(&mut dice)));
    (data.arrays[0].shape[0], data.arrays[0].bytes) = (count, bytemuck::cast_slice(&reals).to_vec());
    data
}

/// A dense layer with random weights, under a name of its own.
fn layer(
    graph: &mut Graph,
    name: &str,
    x: ValueId,
    width: usize,
    factor: impl Fn(usize, usize) -> f32,
) -> Result<ValueId> {
    graph.scope = name.into();
    let depth = graph[x].shape.innermost();
    let weights = Dice((width * depth + name.len()) as u64).reals(width * depth, (3.0 / depth as f32).sqrt());
    let weights = weights.iter().enumerate().map(|(at, weight)| weight * factor(at / depth, at % depth));
    let weights = graph.constant(&[width, depth], weights.collect())?;
    graph.dense(x, weights, None)
}

fn with(quantization: Quantization) -> Options {
    Options { quantization: Some(quantization), ..Options::default() }
}

fn strictly_int8(data: Dataset) -> Options {
    with(Quantization { pins: vec![("*".into(), Precision::Int8)], ..Quantization::int8(data) })
}

/// `quantization` with float inputs and outputs, whose rounding then does not hide the rest.
fn with_float_ports(quantization: Quantization) -> Options {
    let float = Some(PortType::Float32);
    with(Quantization { input_type: float, output_type: float, ..quantization })
}

fn dense(graph: &mut Graph, x: ValueId, sizes: [f32; 3], bias: [f32; 3]) -> Result<ValueId> {
    let mut dice = Dice(1);
    let weights = graph.constant(&[3, 8], sizes.iter().flat_map(|&size| dice.reals(8, size)).collect())?;
    let bias = graph.vector(bias.to_vec())?;
    graph.dense(x, weights, Some(bias))
}

#[test]
fn dead_channels_keep_their_bias() {
    check(&[1, 8], 35.0, |graph, x| dense(graph, x, [1.0, 0.0, 1e-30], [0.0, 4.0, -5.0]));
}

#[test]
fn a_huge_bias_does_not_overflow() {
    check(&[1, 8], 40.0, |graph, x| dense(graph, x, [1.0, 1e-6, 1e-3], [1e7, 3e6, -8e6]));
}

#[test]
fn a_tensor_that_is_always_zero_does_no_harm() {
    check(&[1, 8], 40.0, |graph, x| {
        let size = graph.add(Operator::Abs, &[x])?;
        let negative = graph.scale_shift(size, -1.0, 0.0)?;
        let zeros = graph.activate(negative, Function::Relu)?;
        dense(graph, zeros, [1.0; 3], [0.5, 1.0, -2.0])
    });
}

#[test]
fn the_padding_of_a_maximum_does_not_widen_the_range() {
    check(&[1, 6, 6, 2], 40.0, |graph, x| {
        graph.pool(x, Pooling::Max, &[3, 3], &sliding(2, 2, Border::Explicit(vec![[1, 1]; 2])), false)
    });
}

#[test]
fn a_mask_does_not_widen_the_range_of_logits() {
    check(&[1, 4, 4], 25.0, |graph, x| {
        let mask = graph.constant(
            &[4, 4],
            (0..16).map(|at| if at % 4 > at / 4 { f32::NEG_INFINITY } else { 0.0 }).collect(),
        )?;
        let masked = graph.plus(x, mask)?;
        graph.softmax(masked, 2)
    });
}

#[test]
fn a_computed_mask_neither_overflows_nor_cancels() {
    for (scale, shift, is_moved) in [(-1e9, 0.0, true), (1e9, -1e9, false)] {
        check(&[1, 4, 8], 25.0, |graph, x| {
            let odd = graph.vector((0..8).map(|key| (key % 2 * 1000 - 500) as f32).collect())?;
            let is_even = graph.add(Operator::Greater, &[x, odd])?;
            let mask = graph.cast(is_even, TensorType::Float32)?;
            let mask = if is_moved { graph.reverse(mask, &[1])? } else { mask };
            let mask = graph.scale_shift(mask, scale, shift)?;
            let masked = graph.plus(x, mask)?;
            graph.softmax(masked, 2)
        });
    }
}

#[test]
fn tokens_in_a_float_input_are_not_rounded() {
    let file = check(&[1, 8], 38.0, |graph, x| {
        let (tokens, features) = (graph.slice(x, 1, 0..4)?, graph.slice(x, 1, 4..8)?);
        let tokens = graph.scale_shift(tokens, 100.0, 300.0)?;
        let (tokens, table) = (graph.cast(tokens, TensorType::Int32)?, Dice(1).constant(graph, &[600], 3.0));
        let embedded = graph.gather(table, tokens, 0)?;
        graph.plus(embedded, features)
    });
    let report = report(&file);
    assert_eq!([report.inputs[0].dtype, report.outputs[0].dtype], ["FLOAT32", "INT8"]);
}

#[test]
fn a_one_hot_encoding_is_integer() {
    let file = check(&[1, 3, 4], 40.0, |graph, x| {
        let (limit, depth) = (graph.vector(vec![-9f32, 9.0, 9.0, -9.0])?, graph.scalar(2i32));
        let is_above = graph.add(Operator::Greater, &[x, limit])?;
        let inputs =
            [graph.cast(is_above, TensorType::Int32)?, depth, graph.scalar(1f32), graph.scalar(-0.5f32)];
        graph.add(Operator::OneHot(OneHotOptions { axis: -1 }), &inputs)
    });
    assert!(!has_floats(&file));
}

#[test]
fn a_fixed_scale_is_converted_where_it_cannot_hold_its_neighbour() {
    let file = check(&[1, 8], 40.0, |graph, x| {
        let tanh = graph.activate(x, Function::Tanh)?;
        graph.concat(&[tanh, x], 1)
    });
    assert_eq!(operators(&file), ["TANH", "QUANTIZE", "CONCATENATION"]);
}

#[test]
fn a_function_without_a_kernel_is_one_table() {
    for function in [Function::Softplus, Function::Mish, Function::Softsign, Function::Exp] {
        let file = check(&[1, 50], 38.0, |graph, x| graph.activate(x, function));
        assert_eq!(operators(&file), ["CAST", "ADD", "GATHER"], "{function:?}");
    }
}

#[test]
fn an_operator_without_an_integer_form_stays_in_float_and_is_reported() {
    let graph = graph(&[1, 8], |graph, x| {
        let axis = graph.scalar(1i32);
        graph.add(Operator::Cumsum(Default::default()), &[x, axis])
    });
    let converted = convert_model(graph.clone().into(), &int8(samples(&graph)), &mut ()).unwrap();
    assert_eq!(operators(&converted.bytes), ["DEQUANTIZE", "CUMSUM", "QUANTIZE"]);
    assert_eq!(Vec::from_iter(converted.left_in_float), ["CUMSUM"]);
}

#[test]
fn inputs_and_outputs_can_stay_float() {
    let graph = graph(&[1, 8], |graph, x| dense(graph, x, [1.0; 3], [0.0; 3]));
    let file = convert(graph.clone(), &with_float_ports(Quantization::int8(samples(&graph))));
    assert_eq!(operators(&file), ["QUANTIZE", "FULLY_CONNECTED", "DEQUANTIZE"]);
    assert_eq!(report(&file).inputs[0].dtype, TensorType::Float32.name());
}

#[test]
fn a_sample_that_is_not_finite_is_named() {
    let graph = graph(&[1, 8], |graph, x| dense(graph, x, [1.0; 3], [0.0; 3]));
    let mut data = samples(&graph);
    data.arrays[0].bytes[5 * 8 * 4..][..4].copy_from_slice(&f32::NAN.to_le_bytes());
    let error = convert_model(graph.into(), &int8(data), &mut ()).unwrap_err();
    assert_eq!(error.to_string(), "samples, sample 5: 'x' holds NaN: remove or repair that sample");
}

#[test]
fn a_sample_that_overflows_is_named_with_the_layer() {
    let graph = graph(&[1, 8], |graph, x| {
        graph.scope = "growth".into();
        graph.activate(x, Function::Exp)
    });
    let mut data = samples(&graph);
    data.arrays[0].bytes[7 * 8 * 4..][..4].copy_from_slice(&100f32.to_le_bytes());
    let error = convert_model(graph.into(), &int8(data), &mut ()).unwrap_err();
    assert_eq!(error.to_string(), "samples, sample 7: it makes 'growth' NaN or infinite");
}

#[test]
fn samples_that_are_all_alike_give_a_working_model() {
    let graph = graph(&[1, 8], |graph, x| {
        let hidden = layer(graph, "first", x, 8, |_, _| 1.0)?;
        let logits = layer(graph, "second", hidden, 4, |_, _| 1.0)?;
        graph.softmax(logits, 1)
    });
    for (count, value) in [(1, 0.0), (1, 2.0), (40, 0.0), (40, -1.5), (40, 1e-30)] {
        let data = drawn(&graph, count, 0, |_| vec![value; 8]);
        let file = convert(graph.clone(), &int8(data.clone()));
        assert_close(&run(&unoptimized(&graph), &data), &run(&file, &data), 30.0);
    }
}

#[test]
fn a_small_tensor_has_room_for_samples_that_calibration_missed() {
    let graph = graph(&[1, 8], |graph, x| dense(graph, x, [1.0; 3], [0.0; 3]));
    let [seen, unseen] =
        [(30, 1), (500, 2)].map(|(count, seed)| drawn(&graph, count, seed, |dice| dice.reals(8, 3.0)));
    let float = unoptimized(&graph);
    let (min, max) = run(&float, &seen)[0].iter().fold((0.0, 0.0), |(min, max), &y| (y.min(min), y.max(max)));
    let expected = run(&float, &unseen);
    let clipped = [expected[0].iter().map(|y| y.clamp(min, max)).collect()];
    let file = convert(graph.clone(), &int8(seen));
    assert_close(&expected, &run(&file, &unseen), closeness(&expected, &clipped) + 3.0);
}

#[test]
fn a_mask_that_differs_between_samples_leaves_logits_their_steps() {
    let graph = graph(&[1, 2, 8], |graph, x| {
        let (logits, keys) = (graph.slice(x, 1, 0..1)?, graph.slice(x, 1, 1..2)?);
        let lowest = graph.reduce(Reduction::Min, keys, &[2], true)?;
        let is_masked = graph.add(Operator::LessEqual, &[keys, lowest])?;
        let mask = graph.cast(is_masked, TensorType::Float32)?;
        let mask = graph.scale_shift(mask, f32::MIN, 0.0)?;
        let masked = graph.plus(logits, mask)?;
        graph.softmax(masked, 2)
    });
    let one_masked = |dice: &mut Dice| {
        let key = dice.below(8);
        [dice.reals(8, 3.0), (0..8).map(|other| f32::from(other != key)).collect()].concat()
    };
    let data = drawn(&graph, 40, 1, one_masked);
    let file = convert(graph.clone(), &strictly_int8(data.clone()));
    assert_close(&run(&unoptimized(&graph), &data), &run(&file, &data), 28.0);
}

#[test]
fn a_wide_graph_is_calibrated_in_an_order_that_frees_its_tensors() {
    struct Arena(usize);
    impl crate::Progress for Arena {
        fn report(&mut self, _: &'static str, _: usize, _: usize) {}

        fn stage(&mut self, name: &'static str, model: &crate::Model) {
            if name == "optimize" {
                self.0 = crate::plan_for_host(&unoptimized(&model.graphs[0])).unwrap().sizes().scratch;
            }
        }
    }
    const BRANCHES: usize = 200;
    let graph = graph(&[1, 64], |graph, x| {
        let branches = (0..BRANCHES).map(|index| layer(graph, "", x, 64, |_, _| 1.0 + index as f32));
        let branches = branches.collect::<Result<Vec<_>>>()?;
        branches.into_iter().try_fold(x, |sum, branch| graph.plus(sum, branch))
    });
    let mut arena = Arena(usize::MAX);
    convert_model(graph.into(), &Options::default(), &mut arena).unwrap();
    assert!(arena.0 < BRANCHES * 64 * size_of::<f32>() / 10, "{}", arena.0);
}
