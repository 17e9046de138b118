//! `tf_tfl_translate` with the command lines of TensorFlow's tool.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use flatling_converter::report::Report;
use flatling_runtime::Backend;

/// `sum = a + b` and `product = a @ b`, with no shapes, and an operator that nobody knows.
const GRAPH: &str = r#"
node { name: "a" op: "Placeholder" attr { key: "shape" value { shape { unknown_rank: true } } } }
node { name: "b" op: "Placeholder" attr { key: "shape" value { shape { unknown_rank: true } } } }
node { name: "sum" op: "Add" input: "a" input: "b" }
node { name: "product" op: "BatchMatMulV2" input: "a" input: "b" }
node { name: "odd" op: "Unheard" input: "a" attr { key: "level" value { i: 3 } } }
"#;

const SUM: &str = "graph.pbtxt -tf-input-arrays=a,b -tf-input-shapes=4:4 -tf-output-arrays=sum";

/// A folder with `graph.pbtxt` and `graph.stats`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.0.path().join("graph.pbtxt"), GRAPH).unwrap();
        let statistics = r#"entries { name_regex: "^s" params { min_max { min: -32 max: 31.75 } } }"#;
        fs::write(folder.0.path().join("graph.stats"), statistics).unwrap();
        folder
    }

    /// The standard output if the exit code is 0, and the standard error if it is 1. `~` is a space in a word.
    fn run_on(&self, line: &str, stdin: &str) -> Result<Vec<u8>, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tf_tfl_translate"));
        command.args(line.split(' ').map(|word| word.replace('~', " "))).current_dir(self.0.path());
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(1) if output.stdout.is_empty() => Err(String::from_utf8(output.stderr).unwrap()),
            _ => panic!("{line}: {output:?}"),
        }
    }

    #[track_caller]
    fn file(&self, line: &str) -> Vec<u8> {
        self.run_on(line, "").unwrap()
    }

    #[track_caller]
    fn assert_prints(&self, line: &str, expected: &str) {
        let text = String::from_utf8(self.file(&format!("{line} -output-mlir"))).unwrap();
        assert!(text.contains(expected), "{line}: {text}");
    }

    #[track_caller]
    fn assert_fails(&self, line: &str, expected: &str) {
        let message = self.run_on(line, "").expect_err(line);
        assert!(message.contains(expected), "{line}: {message}");
    }
}

#[test]
fn every_spelling_gives_the_same_file() {
    let folder = Folder::new();
    let file = folder.file(SUM);
    assert_eq!(Report::new(&file, Backend::Portable).unwrap().operators[0].operator, "ADD");
    let lines = [
        "--tf-input-arrays a,b -tf-input-shapes 4:4 --tf-output-arrays=sum -o - -- graph.pbtxt",
        "-o=- -tf-output-arrays=odd -tf-output-arrays sum graph.pbtxt -tf-input-arrays=a,b --tf-input-shapes=4:4",
        &format!("{SUM} -output-mlir=false -emit-builtin-tflite-ops=1 -use-splatted-constant=False"),
        &format!(
            "{SUM} -tf-upgrade-legacy=false -lower-tensor-list-ops -tf-debug-info a.debug -emit-select-tf-ops"
        ),
        &format!("{SUM} -tf-input-data-types=,DT_FLOAT -tf-inference-type=DT_FLOAT -tf-input-min-values=0,0"),
    ];
    lines.iter().for_each(|line| assert!(folder.file(line) == file, "{line}"));
    for stdin in ["", "- "] {
        assert!(folder.run_on(&SUM.replace("graph.pbtxt ", stdin), GRAPH).unwrap() == file);
    }
    assert!(folder.file(&format!("{SUM} --o out.tflite")).is_empty());
    assert!(fs::read(folder.0.path().join("out.tflite")).unwrap() == file);
    assert!(String::from_utf8(folder.file("-help")).unwrap().contains("tf-input-arrays"));
}

#[test]
fn shapes_and_types_are_paired_with_the_inputs() {
    let folder = Folder::new();
    let cases = [
        ("-tf-input-shapes=:", "(%arg0: tensor<f32>, %arg1: tensor<f32>)"),
        ("-tf-input-shapes -1,3:", "(%arg0: tensor<1x3xf32>, %arg1: tensor<f32>)"),
        ("-tf-input-shapes=?,3:2,1", "-> tensor<2x3xf32>"),
        (
            "-tf-input-data-types=DT_INT32,DT_INT32",
            "tfl.add %arg0, %arg1 {fused_activation_function = \"NONE\"} : tensor<4xi32>",
        ),
        ("-mlir-print-debuginfo", "tensor<4xf32> loc(\"sum\")"),
        ("-mlir-print-debuginfo -mlir-pretty-debuginfo", "tensor<4xf32> \"sum\""),
    ];
    cases.iter().for_each(|(flags, expected)| folder.assert_prints(&format!("{SUM} {flags}"), expected));
}

#[test]
fn ranges_give_an_integer_model() {
    let folder = Folder::new();
    let line = format!(
        "{SUM} -tf-input-min-values -16,0 -tf-input-max-values=15.875,15.9375 -quant-stats=graph.stats"
    );
    let cases = [
        (
            "DT_QINT8",
            "%arg1: tensor<4x!quant.uniform<i8:f32, 6.250000e-02:-128>>) -> tensor<4x!quant.uniform<i8:f32, 2.500000e-01>>",
        ),
        (
            "DT_QUINT8",
            "%arg1: tensor<4x!quant.uniform<u8:f32, 6.250000e-02>>) -> tensor<4x!quant.uniform<u8:f32, 2.500000e-01:128>>",
        ),
        ("DT_QINT8 -emit-quant-adaptor-ops", "%arg1: tensor<4xf32>) -> tensor<4xf32>"),
        (
            "DT_QUINT8 -tf-input-min-values=-2,1 -tf-input-max-values=2,15.9375",
            ":128>>, %arg1: tensor<4x!quant.uniform<u8:f32, 6.250000e-02>>",
        ),
        ("DT_QINT8 -emit-quant-adaptor-ops", "tfl.dequantize"),
    ];
    cases.iter().for_each(|(flags, expected)| {
        folder.assert_prints(&format!("{line} -tf-inference-type={flags}"), expected)
    });
}

#[test]
fn weights_are_quantized() {
    let source = r#"func.func @main(%x: tensor<1x64xf32>) -> tensor<1x64xf32> {
      %w = arith.constant dense<0.5> : tensor<64x64xf32>
      %y = "tf.MatMul"(%x, %w) : (tensor<1x64xf32>, tensor<64x64xf32>) -> tensor<1x64xf32>
      return %y : tensor<1x64xf32>
    }"#;
    for (scheme, weights) in [("NONE", "64x64xf32"), ("INT8", "64x64xi8"), ("FLOAT16", "64x64xf16")] {
        let text =
            Folder::new().run_on(&format!("-input-mlir -output-mlir -weight_quantization={scheme}"), source);
        let text = String::from_utf8(text.unwrap()).unwrap();
        assert!(text.contains(&format!("> : tensor<{weights}>")), "{text}");
    }
}

#[test]
fn operators_are_chosen_by_the_flags() {
    let folder = Folder::new();
    let product = format!("{SUM} -tf-output-arrays=product -tf-input-shapes=2,5,3:3,7");
    folder.assert_prints(&product, "tfl.batch_matmul");
    folder.assert_prints(&format!("{product} -unfold_batchmatmul=true"), "tfl.fully_connected");

    let odd = "graph.pbtxt -tf-input-arrays=a -tf-input-shapes=4 -tf-output-arrays=odd";
    folder.assert_fails(odd, "note: --custom-operators is -emit-custom-ops");
    folder.assert_fails(&format!("{odd} -emit-select-tf-ops"), "'odd' (Unheard of FLOAT32 [4])");
    folder.assert_fails(&format!("{odd} -emit-select-tf-ops -emit-custom-ops"), "these operators: Unheard");
    folder.assert_prints(&format!("{odd} -emit-custom-ops"), "custom_code = \"Unheard\"");
    let definition = "-tf-custom-opdefs=name:~'Unheard'~output_arg:~{~name:~'y'~type:~DT_INT64~}";
    folder
        .assert_prints(&format!("{odd} -emit-select-tf-ops -emit-custom-ops {definition}"), "-> tensor<i64>");
}

#[test]
fn failures_exit_with_one_and_leave_no_file() {
    let folder = Folder::new();
    let cases = [
        ("-no-such-flag", "--no-such-flag"),
        ("-output-mlir=maybe", "'maybe'"),
        ("-tf-output-arrays", "a value is required"),
        ("-import-hlo", "-import-hlo is not supported"),
        ("-mlir-print-ir-after=inline", "-mlir-print-ir-after is not supported"),
        ("-emit-builtin-tflite-ops=false", "-emit-builtin-tflite-ops=false is not supported"),
        ("-select-user-tf-ops=Mine", "needs -emit-select-tf-ops"),
        ("-input-mlir", "graph.pbtxt: line 2, column 1"),
        ("-input-mlir -savedmodel-objectgraph-to-mlir", "does not go with"),
        ("-savedmodel-signaturedefs-to-mlir", "a SavedModel is a folder"),
        ("-tf-input-shapes=4", "-tf-input-shapes lists 1, but -tf-input-arrays lists 2"),
        ("-tf-input-shapes=4:1,?", "for 'b': only the batch may be unknown"),
        ("-tf-input-data-types=FLOAT,", "'FLOAT' is not a type"),
        ("-tf-inference-type=DT_QINT32", "-tf-inference-type=DT_QINT32 is not supported"),
        ("-tf-inference-type=DT_QINT8 -quant-stats=graph.pbtxt", "graph.pbtxt: it has no entries"),
        ("-weight_quantization=INT4", "-weight_quantization=INT4 is not known"),
        ("-tf-custom-opdefs=name", "operator definition 1: line 1, column 5"),
        ("-o graph.pbtxt", "is an input of this command"),
        (
            "-tf-inference-type=DT_QINT8 -quant-stats=graph.stats -o graph.stats",
            "is an input of this command",
        ),
    ];
    cases
        .iter()
        .for_each(|(flags, message)| folder.assert_fails(&format!("{SUM} -o out.tflite {flags}"), message));
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
}

#[test]
fn a_saved_model_in_text_is_read_and_not_overwritten() {
    let folder = Folder::new();
    let port = |side, key, name| format!("{side} {{ key: '{key}' value {{ name: '{name}:0' }} }}");
    let ports =
        [port("inputs", "left", "a"), port("inputs", "right", "b"), port("outputs", "total", "sum")].concat();
    let graph = GRAPH.replace("unknown_rank: true", "dim { size: -1 }");
    let model = format!(
        "saved_model_schema_version: 1 meta_graphs {{ meta_info_def {{ tags: 'serve' }} graph_def {{ {graph} }}
         signature_def {{ key: 'add' value {{ {ports} }} }} }}"
    );
    fs::write(folder.0.path().join("saved_model.pbtxt"), model).unwrap();
    let line = ". -savedmodel-signaturedefs-to-mlir -tf-savedmodel-exported-names=add";
    folder.assert_prints(line, r#"inputs = "left,right", outputs = "total""#);
    folder.assert_fails(&format!("{line} -tf-savedmodel-tags=train"), "no graph has the tags train");
    folder.assert_fails(&format!("{line} -o saved_model.pbtxt"), "is an input of this command");
    (0..2).for_each(|_| assert!(folder.file(&format!("{line} -o out.tflite")).is_empty()));
}
