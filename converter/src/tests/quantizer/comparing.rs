//! Holding one model against another.

use crate::compare::{Comparison, Depth, compare};
use crate::data::{Array, Dataset};
use crate::graph::{Function, Graph, TensorType};
use crate::quantize::{PortType, Quantization};
use crate::{Result, convert_model};

use super::{drawn, layer, with};
use crate::tests::support::*;

fn compared(reference: &Graph, other: &[u8], data: Dataset) -> Result<Comparison> {
    compare(&unoptimized(reference), other, &data.into(), Depth::Layers, &mut ())
}

/// Three layers and a softmax. The weights of the second are multiplied by `fault`.
fn network(names: [&str; 3], fault: f32) -> Graph {
    graph(&[1, 8], |graph, x| {
        let x = layer(graph, names[0], x, 12, |output, _| 1.0 + output as f32)?;
        let x = graph.activate(x, Function::Relu)?;
        let x = layer(graph, names[1], x, 12, |_, input| fault / (1.0 + input as f32))?;
        let x = layer(graph, names[2], x, 5, |_, _| 1.0)?;
        graph.softmax(x, 1)
    })
}

#[test]
fn the_layer_where_models_part_is_found_whatever_it_is_called() {
    let reference = network(["a", "b", "c"], 1.0);
    for names in [["a", "b", "c"], ["x", "y", "z"]] {
        let comparison =
            compared(&reference, &unoptimized(&network(names, 1.1)), samples(&reference)).unwrap();
        let ratio =
            |index| comparison.layers.iter().find(|layer| layer.index == index).unwrap().deviation.sqnr_db();
        assert_eq!([ratio(0), ratio(1), ratio(2).round()], [f64::INFINITY, f64::INFINITY, 20.0]);
        assert!(comparison.layers.is_sorted_by_key(|layer| layer.deviation.sqnr_db()));
    }
}

#[test]
fn a_conversion_reports_the_error_that_its_file_has() {
    let graph = network(["a", "b", "c"], 1.0);
    let data = drawn(&graph, 50, 1, |dice| dice.reals(8, 2.0));
    let converted = convert_model(graph.clone().into(), &int8(data.clone()), &mut ()).unwrap();
    let db = closeness(&run(&unoptimized(&graph), &data), &run(&converted.bytes, &data));
    let output = &converted.comparison.unwrap().outputs[0];
    assert!((output.deviation.sqnr_db() - db).abs() < 0.01 && output.agreement.unwrap() > 0.9);

    // Channels that were rescaled on purpose do not count as wrong.
    assert_eq!(converted.rewrites["layer's channels equalized"], 2);
    let layers = compared(&graph, &converted.bytes, data).unwrap().layers;
    assert_eq!(layers.len(), 4);
    assert!(layers.iter().all(|layer| layer.deviation.sqnr_db() > 28.0), "{layers:?}");
}

#[test]
fn agreement_and_accuracy_count_decisions() {
    let scaled = |factors: [f32; 2]| {
        graph(&[1, 3], |graph, x| {
            let weights = graph.constant(&[2, 3], vec![factors[0], 0.0, 0.0, 0.0, factors[1], 0.0])?;
            graph.dense(x, weights, None)
        })
    };
    let (reference, other) = (scaled([1.0, 1.0]), unoptimized(&scaled([1.0, 3.0])));
    let mut rows = [[4.0, 1.0, 0.0], [2.0, 1.0, 0.0], [1.0, 2.0, 0.0], [1.0, 4.0, 0.0]].into_iter();
    let mut data = drawn(&reference, 4, 0, |_| rows.next().unwrap().to_vec());
    data.arrays.push(Array {
        name: "labels".into(),
        dtype: TensorType::Uint8,
        shape: vec![4],
        bytes: vec![0, 0, 1, 0],
    });
    let output = compared(&reference, &other, data).unwrap().outputs.remove(0);
    assert_eq!((output.agreement, output.accuracy), (Some(0.75), Some([0.75, 0.5])));
    assert_eq!(output.deviation.largest, Some(8.0));
}

#[test]
fn integer_samples_are_not_mistaken_for_the_steps_of_an_input() {
    let graph = graph(&[1, 8], |graph, x| layer(graph, "only", x, 4, |_, _| 1.0));
    let bytes = (0..96).map(|at| at * 7 % 13).map(|count: u32| count as u8).collect();
    let mut data = samples(&graph);
    data.arrays[0] = Array { dtype: TensorType::Uint8, bytes, ..data.arrays[0].clone() };
    let quantization = Quantization { input_type: Some(PortType::Uint8), ..Quantization::int8(data) };
    let converted = convert_model(graph.into(), &with(quantization), &mut ()).unwrap();
    assert!(converted.comparison.unwrap().outputs[0].deviation.sqnr_db() > 35.0);
}

#[test]
fn models_with_other_ports_are_refused() {
    let (reference, other) = (network(["a", "b", "c"], 1.0), graph(&[1, 8], |graph, x| graph.softmax(x, 1)));
    let error = compared(&reference, &unoptimized(&other), samples(&reference)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the models have different outputs: one has 'y' [1, 5], and the other 'y' [1, 8]"
    );
}
