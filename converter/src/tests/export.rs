//! The bytes of the file.

use crate::Options;
use crate::graph::{Border, Function, Graph, Operator, Shape, Sliding, TensorType, Value};
use flatling_schema::view::Model;

use crate::tests::support::*;

/// Two convolutions with equal weights of an odd size, a dilated depthwise one, and a dense layer.
fn network() -> Graph {
    graph(&[1, 5, 5, 3], |graph, mut x| {
        for _ in 0..2 {
            let weights = Dice(1).constant(graph, &[3, 3, 1, 3], 0.5);
            x = graph.convolution(x, weights, None, &sliding(2, 1, Border::Same))?;
            x = graph.activate(x, Function::Tanh)?;
        }
        let weights = Dice(2).constant(graph, &[2, 2, 3], 0.5);
        x = graph.depthwise(
            x,
            weights,
            None,
            &Sliding { dilations: vec![2, 2], ..sliding(2, 1, Border::Valid) },
        )?;
        let weights = Dice(3).constant(graph, &[2, 3], 0.5);
        graph.dense(x, weights, None)
    })
}

fn files() -> [Vec<u8>; 2] {
    [Options::default(), int8(samples(&network()))].map(|options| convert(network(), &options))
}

#[test]
fn the_same_model_gives_the_same_bytes() {
    assert_eq!(files(), files());
}

#[test]
fn buffers_are_aligned_and_distinct() {
    for file in files() {
        let buffers = Model::read(&file).unwrap().buffers().unwrap();
        let contents: Vec<_> =
            buffers.iter().skip(1).map(|buffer| buffer.unwrap().contents().unwrap()).collect();
        assert!(contents.len() >= 4);
        for (index, data) in contents.iter().enumerate() {
            assert_eq!((data.as_ptr().addr() - file.as_ptr().addr()) % 16, 0);
            assert!(!contents[..index].contains(data));
        }
    }
}

#[test]
fn operator_versions_follow_types_and_features() {
    let versions = |file: Vec<u8>| -> Vec<_> {
        let codes = Model::read(&file).unwrap().operator_codes().unwrap();
        codes
            .iter()
            .flatten()
            .map(|code| format!("{} {}", code.operator().unwrap(), code.version().unwrap()))
            .collect()
    };
    let [float, int8] = files().map(versions);
    assert_eq!(float, ["CONV_2D 1", "TANH 1", "DEPTHWISE_CONV_2D 2", "FULLY_CONNECTED 5"]);
    assert_eq!(int8, ["CONV_2D 3", "TANH 2", "DEPTHWISE_CONV_2D 3", "FULLY_CONNECTED 5"]);
}

#[test]
fn each_output_has_its_own_tensor_and_name() {
    let mut graph = Graph::default();
    let x = input(&mut graph, "x", &[1, 2]);
    let (tanh, constant) =
        (graph.activate(x, Function::Tanh).unwrap(), graph.vector(vec![1f32, 2.0]).unwrap());
    let outputs = [("b", tanh), ("a", tanh), ("same", x), ("constant", constant)];
    outputs.iter().for_each(|&(name, value)| graph.add_output(name, value));
    let (data, file) = (samples(&graph), convert(graph, &Options::default()));
    assert_eq!(
        Vec::from_iter(report(&file).outputs.into_iter().map(|port| port.name)),
        outputs.map(|(name, _)| name)
    );
    let results = run(&file, &data);
    assert_eq!(
        (&results[0], &results[2], &results[3][..2]),
        (&results[1], &reals(&data.arrays[0]), &[1.0, 2.0][..])
    );
}

#[test]
fn operator_versions_are_those_of_tensorflow() {
    use flatling_schema::options::{CastOptions, PackOptions, SubOptions};
    let cases = [
        (Operator::FloorDiv, 2, TensorType::Float32, 2),
        (Operator::FloorDiv, 2, TensorType::Int32, 1),
        (Operator::Sign, 1, TensorType::Int32, 2),
        (Operator::Sqrt, 1, TensorType::Int8, 2),
        (Operator::Equal, 2, TensorType::Int16, 5),
        (Operator::Pack(PackOptions { count: 2, axis: 0 }), 2, TensorType::Int16, 3),
        (
            Operator::Sub(SubOptions { power_of_two_scales: false, ..Default::default() }),
            2,
            TensorType::Int16,
            5,
        ),
        (
            Operator::Cast(CastOptions { from: TensorType::Float32, to: TensorType::Int8 }),
            1,
            TensorType::Float32,
            3,
        ),
    ];
    for (operator, operands, dtype, version) in cases {
        let mut graph = Graph::default();
        let x = graph.add_input("x", Value::new(dtype, Shape::default()));
        let y = graph.add(operator.clone(), &vec![x; operands]).unwrap();
        graph.add_output("y", y);
        let file = unoptimized(&graph);
        let code = Model::read(&file).unwrap().operator_codes().unwrap().get(0).unwrap();
        assert_eq!(code.version(), Ok(version), "{operator:?} of {dtype}");
    }
}

#[test]
fn a_graph_without_a_signature_has_a_name() {
    let model = crate::graph::Model { graphs: vec![network(), Graph::callee()], ..Default::default() };
    let file = crate::export::export(&model).unwrap();
    let file = Model::read(&file).unwrap();
    assert_eq!(file.subgraphs().unwrap().get(1).unwrap().name(), Ok("subgraph_1"));
    assert_eq!(file.signatures().unwrap().len(), 1);
}
