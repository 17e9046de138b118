//! The other schemes, the types of ports, and mixed precision.

use std::process::Command;

use crate::compare::{Depth, compare};
use crate::data::{Dataset, to_npz};
use crate::graph::{Function, Graph, Operator, TensorType};
use crate::quantize::{PortType, Precision, Quantization, Scheme};
use crate::{Converted, convert_model};
use flatling_runtime::Affine;

use super::{drawn, layer, strictly_int8, with};
use crate::tests::support::*;

const SCHEMES: [Scheme; 4] = [Scheme::Int8, Scheme::Int16x8, Scheme::Dynamic, Scheme::Float16];

/// Four layers. Two channels of `spiky` are `size` times the others, and an ABS keeps them from being equalized.
fn network(size: f32) -> Graph {
    graph(&[1, 16], |graph, x| {
        let x = layer(graph, "front", x, 16, |_, _| 1.0)?;
        let x = graph.activate(x, Function::Relu)?;
        let x = layer(graph, "spiky", x, 32, |output, _| if output < 2 { size } else { 1.0 })?;
        let x = graph.add(Operator::Abs, &[x])?;
        let x = layer(graph, "reader", x, 16, |_, input| if input < 2 { 0.0 } else { 1.0 })?;
        let x = graph.activate(x, Function::Relu)?;
        layer(graph, "head", x, 10, |_, _| 1.0)
    })
}

fn data(graph: &Graph, seed: u64) -> Dataset {
    drawn(graph, 64, seed, |dice| dice.reals(16, 2.0))
}

fn int8_of(graph: &Graph) -> Quantization {
    Quantization::int8(data(graph, 1))
}

fn quantized(graph: &Graph, quantization: Quantization) -> Converted {
    convert_model(graph.clone().into(), &with(quantization), &mut ()).unwrap()
}

fn refusal(graph: &Graph, quantization: Quantization) -> String {
    convert_model(graph.clone().into(), &with(quantization), &mut ()).unwrap_err().to_string()
}

/// On samples that calibration has not seen.
fn accuracy(graph: &Graph, file: &[u8]) -> f64 {
    closeness(&run(&unoptimized(graph), &data(graph, 2)), &run(file, &data(graph, 2)))
}

/// The type of the result of each dense layer.
fn layer_types(file: &[u8]) -> Vec<&'static str> {
    let layers = report(file).operators.into_iter().filter(|operator| operator.operator == "FULLY_CONNECTED");
    layers.map(|layer| layer.outputs[0].dtype).collect()
}

#[test]
fn each_scheme_has_its_types_size_and_accuracy() {
    let graph = network(1.0);
    let float_bytes = report(&unoptimized(&graph)).weight_bytes as f64;
    let expected =
        [("INT8", 0.33, 27.0), ("INT16", 0.38, 40.0), ("FLOAT32", 0.25, 34.0), ("FLOAT32", 0.5, 62.0)];
    for (scheme, (dtype, share, least_db)) in SCHEMES.into_iter().zip(expected) {
        let file = quantized(&graph, Quantization { scheme, ..int8_of(&graph) }).bytes;
        assert_eq!((layer_types(&file), report(&file).inputs[0].dtype), (vec![dtype; 4], dtype));
        assert!(report(&file).weight_bytes as f64 <= share * float_bytes, "{scheme:?}");
        assert!(accuracy(&graph, &file) > least_db, "{scheme:?}: {} dB", accuracy(&graph, &file));
    }
}

#[test]
fn schemes_for_weights_alone_need_no_samples_and_take_no_other_types() {
    let graph = network(1.0);
    for scheme in [Scheme::Dynamic, Scheme::Float16] {
        let comparison = quantized(&graph, Quantization { scheme, ..Default::default() }).comparison.unwrap();
        assert!((25.0..90.0).contains(&comparison.outputs[0].deviation.sqnr_db()));
        let input_type = Some(PortType::Int8);
        assert!(
            refusal(&graph, Quantization { scheme, input_type, ..Default::default() })
                .contains("stay float32")
        );
    }
}

#[test]
fn float16_leaves_out_what_it_cannot_hold() {
    for size in [1e7, 1e-9] {
        let graph = graph(&[1, 16], |graph, x| layer(graph, "only", x, 16, |_, _| size));
        let file = quantized(&graph, Quantization { scheme: Scheme::Float16, ..Default::default() }).bytes;
        assert_eq!(operators(&file), ["FULLY_CONNECTED"]);
    }
}

#[test]
fn ports_take_any_type() {
    use PortType::*;
    let (graph, types) =
        (network(1.0), [(Float32, "FLOAT32"), (Int8, "INT8"), (Uint8, "UINT8"), (Int16, "INT16")]);
    for scheme in [Scheme::Int8, Scheme::Int16x8] {
        for (&(input, input_name), &(output, output_name)) in types.iter().zip(types.iter().rev()) {
            let (input_type, output_type) = (Some(input), Some(output));
            let file =
                quantized(&graph, Quantization { scheme, input_type, output_type, ..int8_of(&graph) }).bytes;
            assert_eq!(
                [report(&file).inputs[0].dtype, report(&file).outputs[0].dtype],
                [input_name, output_name]
            );
            assert!(accuracy(&graph, &file) > 27.0, "{scheme:?} from {input:?} to {output:?}");
        }
    }
}

#[test]
fn an_error_budget_recovers_a_model_with_outlier_channels() {
    let graph = network(100.0);
    assert!(accuracy(&graph, &convert(graph.clone(), &strictly_int8(data(&graph, 1)))) < 14.0);

    let mut mixed = quantized(&graph, Quantization { least_sqnr_db: Some(28.0), ..int8_of(&graph) });
    mixed.widened.sort();
    assert_eq!(mixed.widened, ["reader", "spiky"]);
    assert_eq!(layer_types(&mixed.bytes), ["INT8", "INT16", "INT16", "INT8"]);
    assert!(mixed.comparison.unwrap().outputs[0].deviation.sqnr_db() >= 28.0);
    assert!(accuracy(&graph, &mixed.bytes) > 27.0 && !has_floats(&mixed.bytes));
}

#[test]
fn a_budget_finds_the_kind_of_layer_that_a_long_model_needs_wide() {
    // Each sum rounds the whole signal again, and each branch only a small part of it.
    let graph = graph(&[1, 16], |graph, x| {
        (0..25).try_fold(x, |x, block| {
            graph.scope = format!("branch {block}");
            let branch =
                graph.activate(x, Function::LeakyRelu(0.5)).and_then(|x| graph.scale_shift(x, 0.02, 0.0))?;
            graph.scope = format!("sum {block}");
            graph.plus(x, branch)
        })
    });
    let quantization = Quantization { least_sqnr_db: Some(38.0), ..Quantization::int8(few_samples(&graph)) };
    let widened = quantized(&graph, quantization).widened;
    let sums = widened.iter().filter(|name| name.starts_with("sum")).count();
    assert!(sums > 10 && widened.len() <= sums + 1, "{widened:?}");
}

#[test]
fn a_model_that_int8_loses_gets_16_bits_unless_it_is_pinned() {
    let graph = network(1000.0);
    let strict = convert(graph.clone(), &strictly_int8(data(&graph, 1)));
    assert!(accuracy(&graph, &strict) < 6.0 && layer_types(&strict) == ["INT8"; 4]);

    let rescued = quantized(&graph, int8_of(&graph));
    assert_eq!((layer_types(&rescued.bytes), rescued.report.outputs[0].dtype), (vec!["INT16"; 4], "INT8"));
    assert!(accuracy(&graph, &rescued.bytes) > 20.0 && rescued.warnings[0].contains("they have 16 bits"));
}

#[test]
fn a_normalization_in_16_bits_keeps_its_weak_rows() {
    let graph = graph(&[1, 2, 32], |graph, x| graph.normalize(x, &[2], 1e-6));
    let data = drawn(&graph, 20, 1, |dice| [dice.reals(32, 100.0), dice.reals(32, 1.0)].concat());
    let file =
        quantized(&graph, Quantization { scheme: Scheme::Int16x8, ..Quantization::int8(data.clone()) }).bytes;
    assert_close(&run(&unoptimized(&graph), &data), &run(&file, &data), 40.0);
    let layers = compare(&unoptimized(&graph), &file, &data.into(), Depth::Layers, &mut ()).unwrap().layers;
    assert!(layers.iter().all(|layer| layer.deviation.sqnr_db() > 40.0), "{layers:?}");
}

#[test]
fn a_long_softmax_in_16_bits_keeps_its_peak() {
    let graph = graph(&[1, 2000], |graph, x| graph.softmax(x, 1));
    let data = drawn(&graph, 4, 1, |dice| [vec![15.0], dice.reals(1999, 1.0)].concat());
    let quantization = Quantization { scheme: Scheme::Int16x8, ..Quantization::int8(data.clone()) };
    assert_close(
        &run(&unoptimized(&graph), &data),
        &run(&quantized(&graph, quantization).bytes, &data),
        50.0,
    );
}

#[test]
fn each_row_of_a_dynamic_embedding_has_its_own_scale() {
    let graph = graph(&[1, 8], |graph, x| {
        let rows = [Dice(1).reals(9 * 16, 1.0), Dice(2).reals(16, 100.0)].concat();
        let (table, positive) = (graph.constant(&[10, 16], rows)?, graph.scale_shift(x, 1.0, 4.0)?);
        let tokens = graph.cast(positive, TensorType::Int32)?;
        graph.gather(table, tokens, 0)
    });
    let (file, data) = (
        quantized(&graph, Quantization { scheme: Scheme::Dynamic, ..Default::default() }).bytes,
        samples(&graph),
    );
    assert_close(&run(&unoptimized(&graph), &data), &run(&file, &data), 45.0);
    assert!(report(&file).weight_bytes < 250);
}

#[test]
fn a_budget_that_is_met_changes_nothing_and_one_out_of_reach_is_an_error() {
    let graph = network(1.0);
    let budget = |db| Quantization { least_sqnr_db: Some(db), ..int8_of(&graph) };
    assert!(quantized(&graph, budget(20.0)).bytes == quantized(&graph, int8_of(&graph)).bytes);
    assert!(refusal(&graph, budget(70.0)).contains("even with every layer in 16 bits"));
}

#[test]
fn layers_are_pinned_by_name() {
    let graph = network(1.0);
    let pinned = |pins: &[(&str, Precision)]| Quantization {
        pins: pins.iter().map(|&(name, precision)| (name.into(), precision)).collect(),
        ..int8_of(&graph)
    };
    let pins = [("*", Precision::Int16), ("sp*", Precision::Float32), ("head", Precision::Int8)];
    assert_eq!(layer_types(&quantized(&graph, pinned(&pins)).bytes), ["INT16", "FLOAT32", "INT16", "INT8"]);
    assert!(
        refusal(&graph, pinned(&[("tail", Precision::Int16)])).ends_with("are: front, head, reader, spiky")
    );
}

#[test]
fn a_spectrum_stays_in_float_up_to_its_logarithm() {
    let graph = graph(&[1, 1, 16], |graph, x| {
        let (window, lengths) = (Dice(1).constant(graph, &[16], 1.0), graph.vector(vec![1, 16])?);
        let frame = graph.times(x, window)?;
        let lines = graph.add(Operator::Rfft2d, &[frame, lengths])?;
        let magnitudes = graph.add(Operator::ComplexAbs, &[lines])?;
        let powers = graph.times(magnitudes, magnitudes)?;
        let bank = graph.constant(&[4, 9], (0..36).map(|at| (at % 5) as f32).collect())?;
        let bands = graph.dense(powers, bank, None)?;
        let levels = graph.add(Operator::Log, &[bands])?;
        layer(graph, "head", levels, 3, |_, _| 1.0)
    });
    let loud_and_quiet = |dice: &mut Dice| {
        let volume = 0.1f32.powi(dice.below(5) as i32);
        dice.reals(16, volume)
    };
    let data = drawn(&graph, 40, 1, loud_and_quiet);
    let file = convert(graph.clone(), &int8(data.clone()));
    assert_eq!((layer_types(&file), report(&file).inputs[0].dtype), (vec!["FLOAT32", "INT8"], "FLOAT32"));
    assert_close(&run(&unoptimized(&graph), &data), &run(&file, &data), 35.0);
}

#[test]
fn a_source_with_its_own_ranges_needs_no_samples() {
    let rounded = |graph: &mut Graph, x| {
        let steps = graph.quantize(x, TensorType::Int8, Affine { scale: 1.0 / 32.0, zero_point: 3 })?;
        graph.add(Operator::Dequantize, &[steps])
    };
    let graph = graph(&[1, 16], |graph, x| {
        let x = rounded(graph, x)?;
        let x = layer(graph, "only", x, 4, |_, _| 1.0)?;
        rounded(graph, x)
    });
    let file =
        quantized(&graph, Quantization { input_type: Some(PortType::Uint8), ..Default::default() }).bytes;
    assert_eq!(operators(&file), ["QUANTIZE", "FULLY_CONNECTED"]);
    assert_eq!(report(&file).inputs[0].zero_point, Some(131));
    assert!(accuracy(&graph, &file) > 35.0);
    assert!(refusal(&network(1.0), Quantization::default()).contains("no range for 'x'"));
}

#[test]
#[ignore = "needs a Python with ai-edge-litert, which PYTHON may name"]
fn litert_runs_every_scheme_and_the_mixed_model() {
    let (plain, spiky, folder) = (network(1.0), network(100.0), tempfile::tempdir().unwrap());
    let cases = SCHEMES.map(|scheme| (&plain, Quantization { scheme, ..int8_of(&plain) }));
    let mixed = (&spiky, Quantization { least_sqnr_db: Some(28.0), ..int8_of(&spiky) });
    let [model, inputs, outputs] = ["model.tflite", "in.npz", "out.npz"].map(|name| folder.path().join(name));
    for (graph, quantization) in cases.into_iter().chain([mixed]) {
        std::fs::write(&model, quantized(graph, quantization).bytes).unwrap();
        std::fs::write(&inputs, to_npz(&data(graph, 2).arrays).unwrap()).unwrap();
        let mut python = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()));
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/litert/run.py");
        assert!(python.arg(script).args([&model, &inputs, &outputs]).status().unwrap().success());
        let expected = run(&unoptimized(graph), &data(graph, 2));
        let results = Dataset::open(&outputs).unwrap().arrays;
        assert_eq!(results.len(), 2);
        results.iter().for_each(|found| assert_close(&expected, &[reals(found)], 27.0));
    }
}
