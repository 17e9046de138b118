//! Whole TensorFlow models: those in `fixtures/tensorflow/models.zip`, and graphs that are written here as text.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::time::Instant;

use flatling_converter::data::{Array, Dataset};
use flatling_converter::graph::Function;
use flatling_converter::tensorflow::Range;
use flatling_converter::{Options, convert, convert_model, import_bytes, plan_for_host};
use flatling_runtime::Interpreter;
use flatling_tests::recorded::Cases;
use flatling_tests::{array, floats, run};

fn cases() -> Cases {
    Cases::open("tensorflow/models.zip", "pb")
}

fn convert_file(path: &Path, options: &Options) -> Result<Vec<u8>, String> {
    convert(path, options, &mut ()).map(|converted| converted.bytes).map_err(|error| error.to_string())
}

fn convert_text(text: &str, options: &Options) -> Result<Vec<u8>, String> {
    let model = import_bytes("graph.pbtxt".as_ref(), text.into(), options);
    let converted = model.and_then(|model| convert_model(model, options, &mut ()));
    converted.map(|converted| converted.bytes).map_err(|error| error.to_string())
}

/// A `NodeDef` without its braces. `inputs` are between spaces.
fn node(name: &str, operator: &str, inputs: &str, attributes: &str) -> String {
    let inputs =
        inputs.split_whitespace().fold(String::new(), |all, input| all + &format!("input: '{input}' "));
    format!("name: '{name}' op: '{operator}' {inputs}{attributes}")
}

/// A graph with the input `x` of shape [1, 2].
fn graph(nodes: impl IntoIterator<Item = String>) -> String {
    let declared = "attr { key: 'dtype' value { type: DT_FLOAT } }
        attr { key: 'shape' value { shape { dim { size: 1 } dim { size: 2 } } } }";
    [node("x", "Placeholder", "", declared)].into_iter().chain(nodes).fold(String::new(), |mut text, node| {
        writeln!(text, "node {{ {node} }}").unwrap();
        text
    })
}

/// A library with one function from `a` to the tensor `result`.
fn library(name: &str, nodes: &[String], result: &str) -> String {
    let nodes = nodes.iter().fold(String::new(), |all, node| all + &format!("node_def {{ {node} }} "));
    let signature =
        format!("signature {{ name: '{name}' input_arg {{ name: 'a' }} output_arg {{ name: 'b' }} }}");
    format!("library {{ function {{ {signature} {nodes} ret {{ key: 'b' value: '{result}' }} }} }}")
}

fn one(array: Array) -> Dataset {
    Dataset { label: String::new(), arrays: vec![array] }
}

fn result(model: &[u8], input: [f32; 2]) -> Vec<f32> {
    floats(&run(model, &one(array("x", &[1, 2], &input)))[0])
}

#[test]
fn every_model_matches_tensorflow_or_is_refused() {
    cases().check_all();
}

#[test]
fn signatures_share_their_variables() {
    let options = Options { input_shapes: vec![("value".into(), vec![2])], ..Options::default() };
    let model = convert_file(&cases().folder.path().join("signatures/source"), &options).unwrap();
    let plan = plan_for_host(&model).unwrap();
    let mut arena = plan.arena();
    let mut interpreter = Interpreter::new(plan.program(), &mut arena).unwrap();
    assert_eq!(Vec::from_iter(interpreter.signatures()), ["serving_default", "add"]);
    let data = one(array("value", &[2], &[10.0, 100.0]));
    let mut call = |name| {
        interpreter.select_signature(name).unwrap();
        floats(&data.run(&mut interpreter, false).unwrap()[0])
    };
    assert_eq!(call("add"), [11.0, 102.0]);
    assert_eq!(call("serving_default"), [110.0, 10200.0]);
}

#[test]
fn any_changed_byte_of_a_variable_is_noticed() {
    let cases = cases();
    let folder = cases.folder.path().join("updated_by_optimizer/source");
    let options = Options { outputs: vec!["plain".into()], ..Options::default() };
    let sound = convert_file(&folder, &options).unwrap();
    assert_eq!(convert_file(&folder.join("saved_model.pb"), &options).unwrap(), sound);
    for name in ["variables.data-00000-of-00001", "variables.index"] {
        let path = folder.join("variables").join(name);
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut bytes = whole.clone();
            bytes[at] ^= 4;
            fs::write(&path, bytes).unwrap();
            // The index has padding, and a block that nothing reads.
            match convert_file(&folder, &options) {
                Ok(model) => assert!(name.ends_with("index") && model == sound, "byte {at} of {name}"),
                Err(message) => assert!(message.contains("the checkpoint is damaged"), "{message}"),
            }
        }
        fs::write(&path, &whole[..whole.len() - 1]).unwrap();
        assert!(convert_file(&folder, &options).unwrap_err().contains("the checkpoint is damaged"));
        fs::remove_file(&path).unwrap();
        assert!(convert_file(&folder, &options).unwrap_err().contains(name));
        fs::write(&path, whole).unwrap();
    }
}

#[cfg(unix)]
#[test]
fn a_checkpoint_must_be_in_the_folder_that_the_graph_is_in_or_links_to() {
    let (cases, options) = (cases(), Options { outputs: vec!["plain".into()], ..Options::default() });
    let [folder, blobs] = ["updated_by_optimizer/source", "blobs"].map(|name| cases.folder.path().join(name));
    let sound = convert_file(&folder, &options).unwrap();
    fs::create_dir(&blobs).unwrap();
    let link = |name: &str| {
        let blob = blobs.join(name.len().to_string());
        fs::rename(folder.join(name), &blob).unwrap();
        std::os::unix::fs::symlink(blob, folder.join(name)).unwrap();
        convert_file(&folder, &options)
    };
    for name in ["variables.data-00000-of-00001", "variables.index"] {
        let message = link(&format!("variables/{name}")).unwrap_err();
        assert!(message.contains(&format!("{name}' is outside the model's folder")), "{message}");
    }
    assert_eq!(link("saved_model.pb").unwrap(), sound);
}

/// A `Const` with one number, which is an int32 unless it has a point.
fn constant(name: &str, number: &str, shape: &str) -> String {
    let (dtype, list) = if number.contains('.') { ("FLOAT", "float") } else { ("INT32", "int") };
    let tensor = format!("dtype: DT_{dtype} tensor_shape {{ {shape} }} {list}_val: {number}");
    node(name, "Const", "", &format!("attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }}"))
}

#[test]
fn dropout_converts_if_it_keeps_everything() {
    let convert = |number: &str, mask: &[String]| {
        let noise = [
            node("shape", "Shape", "x", ""),
            node("unit", "RandomUniform", "shape", "attr { key: 'dtype' value { type: DT_FLOAT } }"),
            constant("one", "1.0", ""),
            node("noise", "Mul", "unit one", ""),
            constant("number", number, ""),
        ];
        convert_text(&graph([&noise, mask].concat()), &Options::default())
    };
    let by_share = [
        node("sum", "Add", "number noise", ""),
        node("mask", "Floor", "sum", ""),
        node("y", "Mul", "x mask", ""),
    ];
    let by_rate =
        [node("mask", "GreaterEqual", "noise number", ""), node("y", "SelectV2", "mask x number", "")];
    for (mask, keeping, dropping) in [(&by_share[..], "1.0", "0.999"), (&by_rate, "0.0", "0.001")] {
        assert_eq!(result(&convert(keeping, mask).unwrap(), [2.0, -3.0]), [2.0, -3.0]);
        assert!(convert(dropping, mask).unwrap_err().contains("RandomUniform is not supported"));
    }
}

#[test]
fn a_write_beyond_the_end_of_a_list_fails() {
    let source = graph([
        constant("len", "2", ""),
        constant("element", "[1, 2]", "dim { size: 2 }"),
        node("list", "TensorListReserve", "element len", ""),
        constant("first", "0", "dim { size: 2 }"),
        node("number", "GatherNd", "x first", ""),
        node("position", "Cast", "number", "attr { key: 'DstT' value { type: DT_INT32 } }"),
        node("written", "TensorListSetItem", "list position x", ""),
        node("y", "TensorListStack", "written element", ""),
    ]);
    let model = convert_text(&source, &Options::default()).unwrap();
    assert_eq!(result(&model, [1.0, 5.0]), [0.0, 0.0, 1.0, 5.0]);
    let plan = plan_for_host(&model).unwrap();
    for position in [2.0, -1.0] {
        let data = one(array("x", &[1, 2], &[position, 5.0]));
        let error =
            data.run(&mut Interpreter::new(plan.program(), &mut plan.arena()).unwrap(), false).unwrap_err();
        assert!(error.to_string().contains("index"), "{error}");
    }
}

#[test]
fn a_range_must_be_for_some_node() {
    let source = graph([node("y", "Tanh", "x", ""), node("unneeded", "Tanh", "y", "")]);
    let convert = |key: &str| {
        let statistics = format!("entries {{ {key} params {{ min_max {{ min: -1 max: 1 }} }} }}");
        let mut options = Options { outputs: vec!["y".into()], ..Options::default() };
        options.tensorflow.ranges = Range::from_statistics(statistics.as_bytes()).unwrap();
        convert_text(&source, &options)
    };
    for key in ["name: 'x'", "name: 'y:0'", "name: 'unneeded'", "name_regex: 'need'"] {
        convert(key).unwrap();
    }
    assert!(convert("name: 'z'").unwrap_err().contains("ranges are given for 'z', which no node is called"));
    assert!(convert("name_regex: '^need'").unwrap_err().contains("'^need'"));
}

#[test]
fn an_unknown_operator_takes_a_decomposition_from_anywhere() {
    let source = graph([node("y", "Fourth", "x", "")]);
    assert!(
        convert_text(&source, &Options::default()).unwrap_err().contains("'y' (Fourth of FLOAT32 [1, 2])")
    );

    let nodes = [node("square", "Square", "a", ""), node("fourth", "Square", "square:y:0", "")];
    let own = convert_text(&(source.clone() + &library("Fourth", &nodes, "fourth:y:0")), &Options::default());
    assert_eq!(result(&own.unwrap(), [2.0, -3.0]), [16.0, 81.0]);

    let folder = tempfile::tempdir().unwrap();
    let mut options = Options::default();
    options.tensorflow.composites = vec![folder.path().join("composites.mlir")];
    let text = r#"func.func @Fourth(%a: tensor<*xf32>) -> tensor<*xf32> {
        %0 = "tf.Neg"(%a) : (tensor<*xf32>) -> tensor<*xf32>
        func.return %0 : tensor<*xf32>
    }"#;
    fs::write(&options.tensorflow.composites[0], text).unwrap();
    assert_eq!(result(&convert_text(&source, &options).unwrap(), [2.0, -3.0]), [-2.0, 3.0]);

    options
        .tensorflow
        .lowerings
        .insert("Fourth", |graph, node| Ok(vec![graph.activate(node.input(0)?, Function::Relu)?]));
    assert_eq!(result(&convert_text(&source, &options).unwrap(), [2.0, -3.0]), [2.0, 0.0]);
}

#[test]
fn a_decomposition_gets_its_node_s_attributes_and_is_fused() {
    let slope = "attr { key: 'alpha' value { placeholder: 'slope' } }";
    let nodes = [node("leaky", "LeakyRelu", "a", slope)];
    let source = graph([node("y", "Mine", "x", "attr { key: 'slope' value { f: 0.5 } }")]);
    let model =
        convert_text(&(source + &library("Mine", &nodes, "leaky:activations:0")), &Options::default());
    assert_eq!(result(&model.unwrap(), [2.0, -3.0]), [2.0, -1.5]);

    let source = graph([node("sum", "AddV2", "x x", ""), node("y", "Mine", "sum", "")]);
    let source = source + &library("Mine", &[node("relu", "Relu", "a", "")], "relu:activations:0");
    let model = import_bytes("graph.pbtxt".as_ref(), source.into(), &Options::default()).unwrap();
    assert_eq!(convert_model(model, &Options::default(), &mut ()).unwrap().rewrites["activation fused"], 1);
}

#[test]
fn any_kind_of_space_and_line_end_will_do() {
    let text = String::from("# A remark\n") + &graph([node("y", "Tanh", "x", "")]);
    let pasted = text.replace(' ', "\u{a0}").replace('\n', "\r");
    let [clean, found] = [&text, &pasted].map(|text| convert_text(text, &Options::default()).unwrap());
    assert_eq!(clean, found);
    assert!(convert_text(&(pasted + "}"), &Options::default()).unwrap_err().contains("line 5, column 1"));
}

#[test]
fn graphs_that_make_no_sense_say_why() {
    let error = |text: String| convert_text(&text, &Options::default()).unwrap_err();
    let cycle = [node("a", "AddV2", "x b", ""), node("b", "Tanh", "a", ""), node("y", "Tanh", "b", "")];
    assert!(error(graph(cycle)).contains("it depends on itself"));
    assert!(error(graph([node("y", "AddV2", "x gone", "")])).contains("'gone': no node has this name"));
    assert!(error(graph([node("y", "XlaCallModule", "x", "")])).contains("StableHLO"));
    assert!(error(graph([node("a", "Tanh", "x", ""), node("y", "Tanh", "a:1", "")])).contains("output 1"));
    let scalar = [
        constant("a", "0", ""),
        node("b", "TensorListFromTensor", "a a", ""),
        node("y", "TensorListGetItem", "b x a", ""),
    ];
    assert!(error(graph(scalar)).contains("a scalar cannot be split"));
    let endless = library("Mine", &[node("again", "Mine", "a", "")], "again:b:0");
    assert!(error(graph([node("y", "Mine", "x", "")]) + &endless).contains("call themselves"));
}

/// A graph of about `len` nodes: a chain, and a sum of all its links, which would keep them all alive.
fn long_graph(len: usize) -> String {
    let link = |index: usize| if index == 0 { "x".into() } else { format!("link{index}") };
    let links = 1..=len / 2;
    let chain = links.clone().flat_map(|index| {
        let copy = format!("copy{index}");
        [node(&copy, "Identity", &link(index - 1), ""), node(&link(index), "Abs", &copy, "")]
    });
    graph(chain.chain([node("y", "AddN", &Vec::from_iter(links.map(link)).join(" "), "")]))
}

#[test]
fn time_grows_in_step_with_the_graph() {
    let seconds = |len: usize| {
        let (text, started) = (long_graph(len), Instant::now());
        let model = convert_text(&text, &Options::default()).unwrap();
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(result(&model, [1.0, -2.0]), [len as f32 / 2.0, len as f32]);
        seconds
    };
    // Other tests run meanwhile, so this only tells a tenfold time from a hundredfold one.
    let (short, long) = (seconds(2_000), seconds(20_000));
    assert!(long < 40.0 * short, "2,000 nodes take {short:.2} s, and 20,000 take {long:.2} s");
}
