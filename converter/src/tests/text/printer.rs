//! The `tfl` dialect. `INSTA_UPDATE=always cargo test` renews the snapshots.

use crate::export::{Style, mlir};
use crate::graph::{Border, Function, Graph};
use crate::{Progress, convert_model};
use insta::assert_snapshot;

use super::*;

/// The text after each stage.
struct Stages(Style, Vec<(&'static str, String)>);

impl Progress for Stages {
    fn report(&mut self, _: &'static str, _: usize, _: usize) {}

    fn stage(&mut self, name: &'static str, model: &Model) {
        self.1.push((name, mlir(model, &self.0)));
    }
}

fn stages(model: impl Into<Model>, options: &Options, style: Style) -> Vec<(&'static str, String)> {
    let mut stages = Stages(style, Vec::new());
    convert_model(model.into(), options, &mut stages).unwrap();
    stages.1
}

fn layer() -> Graph {
    graph(&[1, 3, 3, 1], |graph, x| {
        graph.scope = "a \"layer\"\n".into();
        let weights = graph.constant(&[2, 1, 2, 1], vec![1f32, -0.123_456_79, 3e-9, 0.5])?;
        let product = graph.convolution(x, weights, None, &sliding(2, 2, Border::Same))?;
        let shifted = graph.scale_shift(product, 1.0, 0.25)?;
        graph.activate(shifted, Function::Relu)
    })
}

#[test]
fn each_stage_is_printed() {
    let stages = stages(layer(), &Options::default(), Style { locations: true, ..Style::default() });
    assert_snapshot!(String::from_iter(stages.iter().map(|(name, text)| format!("// {name}\n{text}"))));
}

#[test]
fn quantized_types_have_their_scales() {
    let text = r#"func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
      %0 = "tf.FakeQuantWithMinMaxArgs"(%x) {min = -1.0, max = 2.984375} : (tensor<1x2xf32>) -> tensor<1x2xf32>
      %w = arith.constant dense<[[127.0, 1.0], [-3.0, 63.5]]> : tensor<2x2xf32>
      %1 = "tf.MatMul"(%0, %w) : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
      %2 = "tf.FakeQuantWithMinMaxArgs"(%1) {min = -256.0, max = 254.0} : (tensor<1x2xf32>) -> tensor<1x2xf32>
      return %2 : tensor<1x2xf32>
    }"#;
    assert_snapshot!(stages(read(text).unwrap(), &Options::default(), Style::default()).pop().unwrap().1);
}

#[test]
fn loops_and_branches_call_functions() {
    let text = r#"func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %0 = "tf.WhileRegion"(%x) ({
      ^bb0(%y: tensor<f32>):
        %1 = "tf.Less"(%y, %x) : (tensor<f32>, tensor<f32>) -> tensor<i1>
        "tf.Yield"(%1) : (tensor<i1>) -> ()
      }, {
      ^bb0(%y: tensor<f32>):
        %1 = "tf.Exp"(%y) : (tensor<f32>) -> tensor<f32>
        "tf.Yield"(%1) : (tensor<f32>) -> ()
      }) : (tensor<f32>) -> tensor<f32>
      return %0 : tensor<f32>
    }"#;
    let printed = |generic| mlir(&read(text).unwrap(), &Style { generic, ..Style::default() });
    assert_snapshot!(printed(false) + &printed(true));
}

#[test]
fn constants_are_read_back_exactly() {
    let mut numbers = Dice(3).reals(40, 1.0);
    numbers.iter_mut().zip(-20..).for_each(|(number, power)| *number *= 10f32.powi(power));
    numbers.extend([0.0, -0.0, 1.0, 100_000.0, 16_777_216.0, 1e-45, f32::MAX, f32::NEG_INFINITY]);
    let mut graph = Graph::default();
    let constant = graph.constant(&[2, 3, 8], numbers).unwrap();
    graph.add_output("y", constant);
    for most_decimal in [0, 100] {
        let model = read(mlir(&graph.clone().into(), &Style { most_decimal, ..Style::default() })).unwrap();
        assert_eq!(model.graphs[0][model.graphs[0].outputs()[0].value].data, graph[constant].data);
    }
    let elided = mlir(&graph.into(), &Style { most_printed: 47, ..Style::default() });
    assert!(elided.contains("dense_resource<__elided__> : tensor<2x3x8xf32>"), "{elided}");
}
