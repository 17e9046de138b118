//! Data that look scaled wrongly are pointed out, and others are not.

use flatling_converter::data::{Array, to_npz};
use flatling_converter::export::export;
use flatling_converter::graph::{Graph, TensorType};

use crate::support::*;

/// What is said of eight samples of values from `low` to `high`.
fn warnings(model: &[u8], low: f32, high: f32) -> String {
    let values =
        Vec::from_iter((0..8 * 256).map(|index| low + (high - low) * (index * index % 251) as f32 / 250.0));
    Files::one(to_npz(&[Array::of_floats("x", &[8, 256], &values)]).unwrap()).warnings(model, options! {})
}

/// A layer that gives values near 1 for inputs up to `size`.
fn trained_on(size: f32) -> Vec<u8> {
    let mut graph = Graph::default();
    let x = graph.add_input("x", input(TensorType::Float32, &[1, 256]));
    let weights = (0..4 * 256).map(|index| ((index * 37 % 11) as f32 - 5.0) / 20.0 / size);
    let (weights, bias) =
        (graph.constant(&[4, 256], weights.collect()).unwrap(), graph.vector(vec![0.5f32; 4]).ok());
    let y = graph.dense(x, weights, bias).unwrap();
    graph.add_output("y", y);
    export(&graph.into()).unwrap()
}

#[test]
fn a_float_model_shows_it_in_its_layers() {
    assert_eq!([warnings(&trained_on(1.0), 0.0, 1.0), warnings(&trained_on(255.0), 0.0, 255.0)], ["", ""]);
    assert_says(warnings(&trained_on(1.0), 0.0, 255.0), "look too large");
    assert_says(warnings(&trained_on(255.0), 0.0, 1.0), "look too small");
}

#[test]
fn a_quantized_model_shows_it_in_the_range_of_its_input() {
    let model = quantized(TensorType::Int8, &[1, 256], 1.0 / 128.0, 0);
    assert_eq!(warnings(&model, -1.1, 0.7), "");
    assert_says(warnings(&model, 0.0, 255.0), "of them are clipped");
    assert_says(warnings(&model, -0.004, 0.004), "almost none");
    assert_says(warnings(&model, 0.0, 1.0), "only its upper half");
}
