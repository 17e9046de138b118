//! Operators that are not TensorFlow's own: written as custom ones, or decomposed.

use crate::convert_model;
use crate::graph::{Control, TensorType};
use flexbuffers::{FlexBufferType, Reader};

use super::*;

fn allowing_custom() -> Options {
    let mut options = Options::default();
    options.tensorflow.custom_operators = true;
    options
}

fn custom_options(model: &Model) -> Vec<u8> {
    let options = model.graphs[0].nodes().find_map(|node| match node.control()? {
        Control::Custom { options, .. } => Some(options.to_vec()),
        _ => None,
    });
    options.unwrap()
}

const SCALED: &str = r#"func.func @main(%x: tensor<1x2xf32>) -> tensor<1x3xf32> {
  %w = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %y = "tf.Layer"(%x, %w) {T = i16, _note = 1, count = -3, device = "", flip = false, names = ["a", "bc"], rate = 0.1 : f32,
    rates = [0.5 : f32, 2.0 : f32], sizes = [1, 300, 3], text = "same"} : (tensor<1x2xf32>, tensor<2x3xf32>) -> tensor<?x3xf32>
  %z = "tf.Tanh"(%y) : (tensor<?x3xf32>) -> tensor<1x3xf32>
  return %z : tensor<1x3xf32>
}"#;

#[test]
fn attributes_become_a_flexbuffer_with_typed_vectors() {
    assert_refused(read(SCALED), "the operator Layer is not supported");
    let model = read_with(SCALED, &allowing_custom()).unwrap();
    let bytes = custom_options(&model);
    let root = Reader::get_root(&bytes[..]).unwrap();
    let map = root.as_map();
    assert_eq!(
        Vec::from_iter(map.iter_keys()),
        ["T", "count", "flip", "names", "rate", "rates", "sizes", "text"]
    );
    assert_eq!([map.idx("T").as_i64(), map.idx("count").as_i64()], [TensorType::Int16 as i64, -3]);
    assert_eq!(
        (map.idx("flip").get_bool(), map.idx("rate").as_f32(), map.idx("text").as_str()),
        (Ok(false), 0.1, "same")
    );
    assert_eq!(
        ["rates", "sizes"].map(|key| map.idx(key).flexbuffer_type()),
        [FlexBufferType::VectorFloat, FlexBufferType::VectorInt]
    );
    assert_eq!(Vec::from_iter(map.idx("sizes").as_vector().iter().map(|size| size.as_i64())), [1, 300, 3]);
    assert_eq!(map.idx("rates").as_vector().idx(1).as_f32(), 2.0);
    assert_eq!(map.idx("names").as_vector().idx(1).as_str(), "bc");
    let converted = convert_model(model, &Options::default(), &mut ()).unwrap();
    assert_eq!(Vec::from_iter(converted.foreign_operators), ["Layer"]);
}

#[test]
fn a_definition_gives_types_and_defaults() {
    let graph = |reader: &str| {
        format!(
            r#"node {{ name: "x" op: "Placeholder" attr {{ key: "shape" value {{ shape {{}} }} }} }}
               node {{ name: "y" op: "Count" input: "x" }} node {{ name: "z" op: "{reader}" input: "y" }}"#
        )
    };
    let mut options = Options::default();
    options.tensorflow.operator_definitions = vec![
        "name: 'Count' output_arg { name: 'n' type: DT_INT32 } attr { name: 'from' default_value { i: 4 } }"
            .into(),
    ];
    let model = read_with(graph("Identity"), &options).unwrap();
    assert_eq!(Reader::get_root(&custom_options(&model)[..]).unwrap().as_map().idx("from").as_i64(), 4);
    assert_eq!(model.graphs[0][model.graphs[0].outputs()[0].value].dtype, TensorType::Int32);
    assert_refused(read_with(graph("Shape"), &options), "the shape of its output 0 is unknown");
}

#[test]
fn a_detector_runs_with_the_options_that_are_written() {
    let text = r#"func.func @main(%scores: tensor<1x2x2xf32>) -> tensor<*xf32> {
      %boxes = arith.constant dense<0.0> : tensor<1x2x4xf32>
      %anchors = arith.constant dense<[[0.5, 0.5, 1.0, 1.0], [5.0, 5.0, 1.0, 1.0]]> : tensor<2x4xf32>
      %found:4 = "tf.TFLite_Detection_PostProcess"(%boxes, %scores, %anchors) {max_detections = 1,
        max_classes_per_detection = 1, num_classes = 1, nms_iou_threshold = 0.5, nms_score_threshold = -9.0,
        y_scale = 10.0, x_scale = 10.0, h_scale = 5.0, w_scale = 5.0}
        : (tensor<1x2x4xf32>, tensor<1x2x2xf32>, tensor<2x4xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>)
      return %found#2 : tensor<*xf32>
    }"#;
    let (best, scores) = results(read(text).unwrap());
    assert_eq!(best, Vec::from_iter(scores.chunks(4).map(|scores| scores[1].max(scores[3]))));
}

#[test]
fn a_decomposition_in_mlir_is_fused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let layer = r#"func.func private @Layer(%x: tensor<*xf32>, %w: tensor<*xf32>) -> tensor<*xf32> {
      %0 = "tf.MatMul"(%x, %w) {transpose_b = #tf_type.placeholder<"flip">} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
      %1 = "tf.Relu"(%0) : (tensor<*xf32>) -> tensor<*xf32>
      return %1 : tensor<*xf32>
    }"#;
    fs::write(&file, layer).unwrap();
    let mut options = Options::default();
    options.tensorflow.composites = vec![file.path().into()];
    assert_eq!(
        operators(&convert(read_with(SCALED, &options).unwrap(), &options)),
        ["FULLY_CONNECTED", "TANH"]
    );
}
