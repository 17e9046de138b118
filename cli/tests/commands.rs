//! The commands as a user meets them: exit codes, messages and the files left behind.

use std::fs;
use std::io::{Cursor, Read};
use std::process::Command;

use flatling_converter::data::{Array, Dataset, to_npz};
use flatling_converter::export::export;
use flatling_converter::graph::{Function, Graph, Shape, TensorType, Value};
use flatling_runtime::schema::{BufferPool, BuiltinOperator, FORMAT_VERSION, owned};
use zip::ZipArchive;

/// A folder with `model.tflite`, from `image` of `[1, 4]` to `scores`, and five samples in `data.npz`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self::named("scores")
    }

    fn named(output: &str) -> Self {
        let mut graph = Graph::default();
        let x = graph.add_input("image", Value::new(TensorType::Float32, Shape::new([1, 4]).unwrap()));
        let weights = graph.constant(&[2, 4], vec![1f32, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 2.0]).unwrap();
        let y = graph.dense(x, weights, None).and_then(|y| graph.activate(y, Function::Relu)).unwrap();
        graph.add_output(output, y);
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("model.tflite", &export(&graph.into()).unwrap());
        folder.write_samples("data.npz", [5, 4]);
        folder
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn write_samples(&self, name: &str, shape: [usize; 2]) {
        let bytes = (0..(shape[0] * shape[1]) as u8).collect();
        let array = Array { name: "image".into(), dtype: TensorType::Uint8, shape: shape.into(), bytes };
        self.write(name, &to_npz(&[array]).unwrap());
    }

    fn contents(&self) -> Vec<(String, Vec<u8>)> {
        let read =
            |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap());
        let mut files: Vec<_> = fs::read_dir(self.0.path()).unwrap().flatten().map(read).collect();
        files.sort();
        files
    }

    /// The exit code, and the standard output and error.
    fn run(&self, line: &str) -> (Option<i32>, [String; 2]) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flatling"));
        let output = command.args(line.split(' ')).current_dir(self.0.path()).output().unwrap();
        (output.status.code(), [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap()))
    }

    #[track_caller]
    fn succeeds(&self, line: &str) -> String {
        let (code, [result, errors]) = self.run(line);
        assert_eq!((code, &errors[..]), (Some(0), ""));
        result
    }

    /// Checks that a command fails with a message that has all `parts`, and changes no file.
    #[track_caller]
    fn fails(&self, line: &str, expected_code: i32, parts: &[&str]) {
        let before = self.contents();
        let (code, [result, errors]) = self.run(line);
        assert_eq!((code, &result[..]), (Some(expected_code), ""), "{errors}");
        assert!(parts.iter().all(|part| errors.contains(part)), "{errors}");
        assert_eq!(self.contents(), before);
    }
}

#[test]
fn a_model_is_quantized_inspected_run_and_timed() {
    let folder = Folder::new();
    let summary =
        folder.succeeds("convert model.tflite -o int8.tflite --quantize int8 --calibration data.npz");
    for part in ["1 x activation fused", "arena on m4", "runs on flatling, LiteRT and TFLM"] {
        assert!(summary.contains(part), "{summary}");
    }
    let json = |line| serde_json::from_str::<serde_json::Value>(&folder.succeeds(line)).unwrap();
    let report = json("inspect int8.tflite --json");
    assert_eq!((&report["inputs"][0]["dtype"], &report["macs"]), (&"INT8".into(), &8.into()));
    assert!(json("bench int8.tflite --input data.npz --json")["median_us"].is_f64());

    folder.succeeds("run int8.tflite --input data.npz --output out.npz");
    let [scores] = &Dataset::open(&folder.0.path().join("out.npz")).unwrap().arrays[..] else { panic!() };
    assert_eq!((&scores.name[..], &scores.shape[..]), ("scores", &[5, 2][..]));
    let last = f32::from_le_bytes(*scores.bytes.last_chunk().unwrap());
    assert!((last - 38.0).abs() < 0.2, "{last}");
}

#[test]
fn data_options_reach_every_command() {
    let folder = Folder::new();
    folder.write("log.csv", b"t;a;b;label\r\n0;10;20;1\r\n1;30;40;1\r\n2;50;60;1\r\n");
    let data = "log.csv --window 2 --hop 1 --mean -10,0 --scale 1/10";
    folder.succeeds(&format!("run model.tflite -o out.csv --input {data}"));
    let expected = "sample,scores_0,scores_1\n\"log.csv, sample 0\",2,8\n\"log.csv, sample 1\",4,12\n";
    assert_eq!(folder.read("out.csv"), expected);
    folder.succeeds(&format!("bench model.tflite --threads 2 --input {data}"));
    folder.succeeds(&format!("convert model.tflite -o int8.tflite --quantize int8 --calibration {data}"));
    let comparison = folder.succeeds(&format!("compare model.tflite int8.tflite --input {data}"));
    assert!(comparison.contains("accuracy 100.0%"), "{comparison}");
    folder.fails("bench model.tflite --window 2", 2, &["--input"]);
    folder.fails("run model.tflite -o out.npz --input log.csv --scale 1/0", 2, &["1/255"]);
}

#[test]
fn a_name_in_a_table_of_outputs_is_no_formula() {
    let folder = Folder::new();
    folder.write("=1+1", b"1,2,3,4");
    folder.succeeds("run model.tflite --input =1+1 -o out.csv");
    assert!(folder.read("out.csv").ends_with("\"'=1+1, sample 0\",1,8\n"));
}

#[test]
fn a_feature_model_is_written() {
    let folder = Folder::new();
    let summary =
        folder.succeeds("features -o mel.tflite --sample-rate 8000 --window 25ms --hop 80 --mel-bins 13");
    assert!(summary.contains("200 samples (25.0 ms)") && summary.contains("98 frames"), "{summary}");
    let ports = folder.succeeds("inspect mel.tflite");
    assert!(ports.contains("audio: INT16 [80]") && ports.contains("features: INT16 [13]"), "{ports}");
    folder.fails("features -o other.tflite --window 30", 1, &["30ms"]);
}

#[test]
fn a_page_shows_costs_arena_and_errors_with_names_as_text() {
    let folder = Folder::named("<script>\"scores\"&");
    folder.succeeds(
        "convert model.tflite -o int8.tflite --quantize int8 --calibration data.npz --report a.html",
    );
    folder.succeeds("inspect int8.tflite --report b.html --reference model.tflite --input data.npz");
    folder.succeeds("inspect int8.tflite --report c.html --core m0");
    for (name, has_errors) in [("a.html", true), ("b.html", true), ("c.html", false)] {
        let page = folder.read(name);
        for part in ["&lt;script&gt;&quot;scores&quot;&amp;", "8 MAC", "input\n4 bytes at", "id=\"layer-0\""]
        {
            assert!(page.contains(part), "{name} lacks {part}");
        }
        assert!(!page.contains("<script") && !page.contains("//"));
        assert_eq!(page.contains("After each layer"), has_errors);
    }
    folder.fails("inspect int8.tflite --report int8.tflite", 1, &["choose another output"]);
    folder.fails("convert model.tflite -o new.tflite --report ./new.tflite", 1, &["the same file"]);
    folder.fails("convert model.tflite -o new.tflite --report absent/d.html", 1, &["absent/d.html"]);
}

#[test]
#[cfg(target_os = "linux")]
fn bash_completes_commands_options_and_choices() {
    // Bash passes the command, the word to complete, and the word before that.
    const SCRIPT: &str = r#"source flatling.bash
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _flatling flatling "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    let folder = Folder::new();
    folder.write("flatling.bash", folder.succeeds("completions bash").as_bytes());
    for (typed, offered) in [
        ("flatling con", "convert"),
        ("flatling convert --calib", "--calibration"),
        ("flatling convert --quantize int", "int8 int16x8"),
        ("flatling c-library --core rv", "rv32 rv32imc"),
        ("flatling run --input da", "data.npz"),
    ] {
        let mut bash = Command::new("bash");
        let output =
            bash.args(["-c", SCRIPT, "-"]).args(typed.split(' ')).current_dir(folder.0.path()).output();
        assert_eq!(String::from_utf8_lossy(&output.unwrap().stdout).trim(), offered);
    }
}

#[test]
fn a_comparison_has_each_layer_and_output() {
    let folder = Folder::new();
    folder.succeeds("convert model.tflite -o int8.tflite --quantize int8 --calibration data.npz");
    assert!(
        folder.succeeds("compare model.tflite model.tflite --input data.npz").contains("scores: no error")
    );

    // The second score is the higher for all five samples.
    folder.write("labels.txt", b"1\n1\n1\n1\n0\n");
    let line = "compare model.tflite int8.tflite --input data.npz --labels labels.txt";
    let text = folder.succeeds(line);
    for part in
        ["lost here", "FULLY_CONNECTED", "on 5 samples", "accuracy 80.0% against the reference's 80.0%"]
    {
        assert!(text.contains(part), "{text}");
    }
    let json: serde_json::Value = serde_json::from_str(&folder.succeeds(&format!("{line} --json"))).unwrap();
    assert_eq!((&json["samples"], &json["outputs"][0]["name"]), (&5.into(), &"scores".into()));

    folder.write("other.tflite", &without_output_shape(3));
    folder.succeeds("convert other.tflite -o narrow.tflite");
    folder.fails("compare model.tflite narrow.tflite --input data.npz", 1, &["input"]);
    folder.fails("compare model.tflite absent.tflite --input data.npz", 1, &["absent.tflite"]);
    folder.fails("compare model.tflite int8.tflite", 2, &["--input"]);
}

/// A RELU of `[1, len]` whose result has no shape, as in some files of TensorFlow's.
fn without_output_shape(len: i32) -> Vec<u8> {
    let tensor = |name: &str, shape| owned::Tensor {
        name: name.into(),
        dtype: TensorType::Float32,
        shape,
        ..Default::default()
    };
    let (inputs, outputs) = (vec![0], vec![1]);
    let main = owned::Subgraph {
        tensors: vec![tensor("image", vec![1, len]), tensor("result", Vec::new())],
        operators: vec![owned::Operator {
            inputs: inputs.clone(),
            outputs: outputs.clone(),
            ..Default::default()
        }],
        inputs,
        outputs,
        ..Default::default()
    };
    let model = owned::Model {
        version: FORMAT_VERSION,
        operator_codes: vec![owned::OperatorCode::new(BuiltinOperator::Relu, 1)],
        subgraphs: vec![main],
        buffers: BufferPool::default().finish(),
        ..Default::default()
    };
    model.to_bytes()
}

#[test]
fn a_file_that_lacks_shapes_runs() {
    let folder = Folder::new();
    folder.write("old.tflite", &without_output_shape(4));
    folder.succeeds("run old.tflite --input data.npz -o out.csv --threads 2");
    assert!(folder.read("out.csv").ends_with(",16,17,18,19\n"));
    assert!(folder.succeeds("bench old.tflite").contains("loading took"));
    assert!(folder.succeeds("inspect old.tflite").contains("`flatling convert` repairs"));
    folder.fails("c-library old.tflite --core m4 -o models", 1, &["`flatling convert` repairs"]);
    assert!(folder.succeeds("compare old.tflite old.tflite --input data.npz").contains("no error"));
}

#[test]
fn samples_are_written_with_their_classes() {
    let folder = Folder::new();
    folder.write("log.csv", b"time,a,b,label\n0,1,2,1\n1,3,4,1\n2,5,6,0\n3,7,8,0\n");
    folder.succeeds("samples log.csv --shape 2,2 --scale 10 -o train.npz");
    let [samples, labels] = &Dataset::open(&folder.0.path().join("train.npz")).unwrap().arrays[..] else {
        panic!()
    };
    assert_eq!(samples.shape, [2, 2, 2]);
    assert_eq!(samples.bytes, Vec::from_iter((1..=8).flat_map(|value| (10.0 * value as f32).to_le_bytes())));
    assert_eq!(labels.bytes, [1i64, 0].map(i64::to_le_bytes).concat());
    folder.fails("samples log.csv --shape 2,2 -o log.csv", 1, &["choose another output"]);
    folder.fails("samples log.csv --shape 2,2 -o train.csv", 1, &[".npz"]);
    folder.fails("samples log.csv --shape 2,0 -o other.npz", 2, &["--shape"]);
    folder.fails("samples log.csv --shape 100000,100000 -o other.npz", 1, &["--shape"]);
}

#[test]
fn a_model_is_checked_against_a_firmware() {
    let folder = Folder::new();
    let report: serde_json::Value =
        serde_json::from_str(&folder.succeeds("inspect model.tflite --json")).unwrap();
    let names = report["memory"]["kernels"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
    let (kernels, arena) = (Vec::from_iter(names), report["memory"]["loaded_arena"].as_u64().unwrap());
    let line = |kernels: &[&str], arena| {
        format!("inspect model.tflite --kernels {} --arena {arena}", kernels.join(","))
    };
    assert!(folder.succeeds(&line(&kernels, arena)).contains("it loads"));
    folder.fails(&line(&kernels, arena - 1), 1, &[&format!("needs an arena of {arena} bytes")]);
    folder.fails(&line(&kernels[1..], arena), 1, &["FULLY_CONNECTED", kernels[0]]);
    folder.fails(&line(&["CONV_9D"], arena), 1, &["no kernel 'CONV_9D'"]);
}

#[test]
fn a_missing_file_is_named() {
    let folder = Folder::new();
    folder.fails("convert absent.keras -o out.tflite", 1, &["cannot read absent.keras"]);
    folder.fails("convert . -o out.tflite", 1, &["not a SavedModel"]);
    folder.fails(
        "convert model.tflite -o out.tflite --quantize int8 --calibration absent.npy",
        1,
        &["absent.npy"],
    );
    folder.fails("convert model.tflite -o absent/out.tflite", 1, &["cannot write absent/out.tflite"]);
    folder.fails("inspect absent.tflite", 1, &["cannot read absent.tflite"]);
}

#[test]
fn a_file_of_another_kind_is_named() {
    let folder = Folder::new();
    folder.write("notes.txt", b"no model here");
    folder.fails("convert notes.txt -o out.tflite", 1, &["notes.txt", "Keras", "ONNX", "TFLite"]);
    folder.fails("run notes.txt --input data.npz -o out.npz", 1, &["notes.txt"]);
}

#[test]
fn unknown_layers_are_all_named_with_the_way_out() {
    let folder = Folder::new();
    let fixtures = include_bytes!("../../tests/fixtures/keras/keras3.zip");
    let mut model = Vec::new();
    ZipArchive::new(Cursor::new(fixtures))
        .unwrap()
        .by_name("unsupported.keras")
        .unwrap()
        .read_to_end(&mut model)
        .unwrap();
    folder.write("unsupported.keras", &model);
    folder.fails(
        "convert unsupported.keras -o out.tflite",
        1,
        &["'bad_lambda' (Lambda)", "'bad_custom'", "ONNX"],
    );
}

#[test]
fn calibration_data_of_the_wrong_shape_leaves_the_old_output() {
    let folder = Folder::new();
    folder.write_samples("wrong.npz", [5, 3]);
    folder.write("out.tflite", b"older");
    let line = "convert model.tflite -o out.tflite --quantize int8 --calibration wrong.npz";
    folder.fails(line, 1, &["wrong.npz", "[5, 3]", "'image'", "save N samples as [N, 4]"]);
}

#[test]
fn names_that_the_model_lacks_list_those_that_it_has() {
    let folder = Folder::new();
    folder.fails("convert model.tflite -o out.tflite --outputs logits", 1, &["'logits'", "scores"]);
    folder.fails("convert model.tflite -o out.tflite --input-shape x=1,4", 1, &["'x'", "image"]);
}

#[test]
fn a_source_is_never_overwritten() {
    let folder = Folder::new();
    folder.fails("convert model.tflite -o ./model.tflite", 1, &["choose another output"]);
    folder.fails("run model.tflite --input . -o data.npz", 1, &["choose another output"]);
}

#[test]
fn bad_usage_exits_with_2() {
    let folder = Folder::new();
    folder.fails("convert model.tflite -o out.tflite --quantize int8", 1, &["--calibration"]);
    folder.fails("convert model.tflite -o out.tflite --input-shape image=1,x", 2, &["'x' is not a size"]);
    folder.fails("convert model.tflite", 2, &["--output"]);
}
