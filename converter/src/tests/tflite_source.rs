//! A `.tflite` file as the source.

use std::io::{Cursor, Read, Write};

use crate::Options;
use crate::graph::{Function, Graph, Model};
use crate::quantize::PortType;
use flatling_schema::view;

use crate::tests::recurrent::{LSTM, SIMPLE, Start, layer};
use crate::tests::support::*;

fn reconvert(file: &[u8], options: &Options) -> crate::Result<Vec<u8>> {
    let mut source = tempfile::NamedTempFile::new().unwrap();
    source.write_all(file).unwrap();
    crate::convert(source.path(), options, &mut ()).map(|converted| converted.bytes)
}

fn network() -> Graph {
    graph(&[1, 6], |graph, x| {
        let weights = Dice(1).constant(graph, &[4, 6], 0.5);
        let y = graph.dense(x, weights, None)?;
        let y = graph.scale_shift(y, 2.0, 1.0)?;
        graph.activate(y, Function::Relu)
    })
}

#[test]
fn metadata_signatures_and_labels_survive() {
    let mut graph = network();
    graph.name = "classify".into();
    graph.output_tensor_names.insert("y".into(), "Identity:0".into());
    let metadata =
        vec![("notes".into(), "kept".into()), ("OfflineMemoryAllocation".into(), vec![0; 12].into())];
    let data = samples(&graph);
    let plain = crate::export::export(&Model { metadata, ..graph.into() }).unwrap();
    let mut labels = zip::ZipWriter::new(Cursor::new(Vec::new()));
    labels.start_file("labels.txt", zip::write::SimpleFileOptions::default()).unwrap();
    labels.write_all(b"cat\ndog\n").unwrap();
    let source = [plain, labels.finish().unwrap().into_inner()].concat();

    let file = reconvert(&source, &int8(data.clone())).unwrap();
    assert_eq!(operators(&file), ["FULLY_CONNECTED"]);
    assert_close(&run(&source, &data), &run(&file, &data), 35.0);
    let model = view::Model::read(&file).unwrap();
    assert_eq!(model.find_metadata("notes"), Ok(Some(&b"kept"[..])));
    assert_eq!(model.find_metadata("OfflineMemoryAllocation"), Ok(None));
    assert_eq!(model.signatures().unwrap().get(0).unwrap().key(), Ok("classify"));
    let report = report(&file);
    assert_eq!([&report.outputs[0].name, &report.operators[0].outputs[0].name], ["y", "Identity:0"]);
    let mut text = String::new();
    zip::ZipArchive::new(Cursor::new(&file))
        .unwrap()
        .by_name("labels.txt")
        .unwrap()
        .read_to_string(&mut text)
        .unwrap();
    assert_eq!(text, "cat\ndog\n");
}

#[test]
fn an_lstm_keeps_its_state_unless_told_otherwise() {
    let data = samples(&layer(LSTM, Start::Zero));
    let [stateful, stateless] =
        [Start::Carried, Start::Zero].map(|start| convert(layer(LSTM, start), &Options::default()));
    let clear = || Options { stateless: true, ..Options::default() };
    let quantized = reconvert(&stateful, &int8(data.clone())).unwrap();
    for (source, options, expected, least_db) in [
        (&stateful, Options::default(), &stateful, 120.0),
        (&stateless, Options::default(), &stateless, 120.0),
        (&stateful, clear(), &stateless, 120.0),
        (&quantized, Options::default(), &stateful, 25.0),
        (&quantized, clear(), &stateless, 25.0),
    ] {
        assert_close(&run(expected, &data), &run(&reconvert(source, &options).unwrap(), &data), least_db);
    }
}

#[test]
fn loops_and_variables_are_read_and_quantized() {
    let graph = layer(SIMPLE, Start::Carried);
    let (data, source) =
        (samples(&graph), convert(graph, &Options { unroll: Some(1), ..Options::default() }));
    assert_close(&run(&source, &data), &run(&reconvert(&source, &int8(data.clone())).unwrap(), &data), 25.0);
    let error = reconvert(&source, &Options { stateless: true, ..Options::default() }).unwrap_err();
    assert!(error.to_string().contains("--stateless"), "{error}");
}

#[test]
fn quantizing_an_integer_model_only_drops_its_float_ends() {
    let (data, mut options) = (samples(&network()), int8(samples(&network())));
    options.quantization.iter_mut().for_each(|quantization| {
        (quantization.input_type, quantization.output_type) =
            (Some(PortType::Float32), Some(PortType::Float32))
    });
    let source = convert(network(), &options);
    let file = reconvert(&source, &int8(data.clone())).unwrap();
    assert_eq!(operators(&file), ["FULLY_CONNECTED"]);
    assert_eq!(run(&source, &data), run(&file, &data));
}

#[test]
fn a_damaged_file_is_an_error_or_a_model() {
    let graph = layer(SIMPLE, Start::Carried);
    let source = convert(graph, &Options { unroll: Some(1), ..Options::default() });
    let (mut dice, mut refused) = (Dice(5), 0);
    for _ in 0..400 {
        let mut damaged = source.clone();
        damaged[dice.below(source.len() / 4) * 4] = [0, 1, 2, 3, 7, 255][dice.below(6)];
        match reconvert(&damaged, &Options::default()) {
            Ok(file) => assert!(report(&file).memory.is_some()),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 50);
}
