//! What the int8 default gains over minimum, maximum and rounding to nearest, on samples that it has not seen.

use crate::graph::{Border, Function, Graph, Pooling};
use crate::quantize::{Precision, Quantization};

use super::{drawn, layer, with_float_ports};
use crate::tests::support::*;

/// Checks the accuracy on other samples than the 64 that `graph` is calibrated with.
#[track_caller]
fn check(graph: &Graph, pins: &[(&str, Precision)], least_db: f64, draw: impl Fn(&mut Dice) -> Vec<f32>) {
    let [seen, unseen] = [(64, 1), (200, 2)].map(|(count, seed)| drawn(graph, count, seed, &draw));
    let pins = pins.iter().map(|&(name, precision)| (name.into(), precision)).collect();
    let file = convert(graph.clone(), &with_float_ports(Quantization { pins, ..Quantization::int8(seen) }));
    assert_close(&run(&unoptimized(graph), &unseen), &run(&file, &unseen), least_db);
}

#[test]
fn weak_channels_are_enlarged() {
    // The other channels would have three steps each.
    let size = |channel| if channel == 0 { 80.0 } else { 1.0 };
    let graph = graph(&[1, 16, 8], |graph, x| {
        let hidden = layer(graph, "first", x, 8, |output, _| size(output))?;
        let hidden = graph.activate(hidden, Function::Relu)?;
        layer(graph, "second", hidden, 4, |_, input| 1.0 / size(input))
    });
    check(&graph, &[], 29.0, |dice| dice.reals(128, 1.0));
}

#[test]
fn channels_far_from_zero_are_centred() {
    let graph = graph(&[1, 16, 8], |graph, x| {
        let (hidden, offsets) =
            (layer(graph, "first", x, 8, |_, _| 1.0)?, Dice(3).constant(graph, &[8], 100.0));
        let hidden = graph.plus(hidden, offsets)?;
        let hidden = graph.pool(hidden, Pooling::Max, &[2], &sliding(1, 2, Border::Valid), false)?;
        let centred = graph.minus(hidden, offsets)?;
        layer(graph, "second", centred, 4, |_, _| 1.0)
    });
    check(&graph, &[], 35.0, |dice| dice.reals(128, 1.0));
}

#[test]
fn weights_make_up_for_each_other() {
    // With 16-bit activations only the weights' error is left. Rounding to nearest gives 48 dB.
    let graph = graph(&[1, 8, 32], |graph, x| layer(graph, "only", x, 16, |_, _| 1.0));
    let smooth = |dice: &mut Dice| dice.reals(8 * 4, 1.0).iter().flat_map(|&level| [level; 8]).collect();
    check(&graph, &[("only", Precision::Int16)], 54.0, smooth);
}

#[test]
fn an_input_that_is_always_rounded_the_same_way_is_corrected() {
    // All but one feature stay put, each a different way from a step. Together they would drown the output.
    let graph = graph(&[1, 64], |graph, x| {
        let sums = layer(graph, "only", x, 4, |_, input| if input == 0 { 1.0 } else { 2.0 })?;
        graph.activate(sums, Function::Relu)
    });
    let steady = Dice(9).reals(63, 0.05);
    check(&graph, &[], 35.0, |dice| [dice.reals(1, 3.0), steady.clone()].concat());
}

#[test]
fn whole_numbers_are_stored_exactly() {
    let graph = graph(&[1, 32], |graph, x| graph.reverse(x, &[1]));
    check(&graph, &[], 120.0, |dice| (0..32).map(|_| dice.below(17) as f32 / 16.0).collect());
}

#[test]
fn logits_spend_their_steps_where_classes_compete() {
    // Both logits swing together by far more than they differ.
    let graph = graph(&[1, 2], |graph, x| {
        let weights = graph.constant(&[2, 2], vec![100f32, 10.0, 100.0, -10.0])?;
        let logits = graph.dense(x, weights, None)?;
        graph.softmax(logits, 1)
    });
    check(&graph, &[], 40.0, |dice| dice.reals(2, 1.0));
}

#[test]
fn the_same_samples_give_the_same_file() {
    let graph = graph(&[1, 40, 32], |graph, x| {
        let hidden = layer(graph, "first", x, 40, |_, _| 1.0)?;
        layer(graph, "second", hidden, 4, |_, _| 1.0)
    });
    let [first, second] = [(); 2].map(|()| convert(graph.clone(), &int8(samples(&graph))));
    assert!(first == second);
}
