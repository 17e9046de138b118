//! ONNX models, which are written here field by field.

use std::os::unix::fs::symlink;

use super::*;

fn varint(value: u64) -> Vec<u8> {
    match value {
        ..0x80 => vec![value as u8],
        _ => [vec![value as u8 | 0x80], varint(value >> 7)].concat(),
    }
}

fn integer(number: u64, value: u64) -> Vec<u8> {
    [varint(number << 3), varint(value)].concat()
}

fn field(number: u64, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&varint(number << 3 | 2), &varint(bytes.as_ref().len() as u64), bytes.as_ref()].concat()
}

fn node(operator: &str, inputs: &[&str], output: &str) -> Vec<u8> {
    let inputs = inputs.iter().map(|input| field(1, input));
    inputs.chain([field(2, output), field(4, operator)]).flatten().collect()
}

/// A model from the scalar `x` to `y`. `graph` has the other fields of its graph.
fn model(graph: Vec<u8>) -> Vec<u8> {
    let scalar = field(2, field(1, [integer(1, 1), field(2, [])].concat()));
    let ports = [field(11, [field(1, "x"), scalar].concat()), field(12, field(1, "y"))].concat();
    [integer(1, 9), field(8, integer(2, 18)), field(7, [graph, ports].concat())].concat()
}

/// A model that adds to `x` each of `count` constants, which are all the first `len` floats at `location`.
fn with_external(location: &str, count: usize, len: u64) -> Vec<u8> {
    let names = Vec::from_iter((0..count).map(|index| format!("w{index}")));
    let place = [field(13, [field(1, "location"), field(2, location)].concat()), integer(14, 1)].concat();
    let constant = |name| field(5, [integer(1, len), integer(2, 1), field(8, name), place.clone()].concat());
    let inputs = Vec::from_iter(["x"].into_iter().chain(names.iter().map(String::as_str)));
    model(names.iter().flat_map(constant).chain(field(1, node("Sum", &inputs, "y"))).collect())
}

#[test]
fn functions_that_double_are_refused() {
    let function = |level: usize| {
        let next = if level == 40 { "Tanh".into() } else { format!("f{}", level + 1) };
        let nodes = [node(&next, &["x"], &long("z")[..200]), node(&next, &[&long("z")[..200]], "y")]
            .map(|it| field(7, it));
        field(25, [field(1, format!("f{level}")), field(4, "x"), field(5, "y"), nodes.concat()].concat())
    };
    let functions = Vec::from_iter((0..=40).flat_map(function));
    assert_refused([model(field(1, node("f0", &["x"], "y"))), functions].concat(), TOO_MANY_OPERATORS);
}

#[test]
fn a_loop_without_end_is_refused() {
    let ports = [(11, "pass"), (11, "goes_on"), (11, "a"), (12, "goes_on"), (12, "a")];
    let body = Vec::from_iter(ports.into_iter().flat_map(|(number, name)| field(number, field(1, name))));
    let body = field(5, [field(1, "body"), field(6, body), integer(20, 5)].concat());
    assert_refused(
        model(field(1, [node("Loop", &["", "", "x"], "y"), body].concat())),
        "more than 4096 times",
    );
}

#[test]
fn one_file_of_weights_cannot_be_read_again_and_again() {
    let folder = Folder::with("model.onnx", with_external("weights", 1000, 1 << 20));
    folder.write("weights", vec![0; 4 << 20]);
    folder.assert_refused("convert model.onnx -o out.tflite", TOO_MANY_CONSTANTS);
}

#[test]
fn weights_must_be_in_the_folder_that_the_model_is_in_or_links_to() {
    const CONVERT: &str = "convert model/model.onnx -o out.tflite";
    const OUTSIDE: &str = "outside the model's folder";

    let folder = Folder::with("private/weights", [0; 4]);
    for location in ["../private/weights", "../nothing", folder.path("private/weights").to_str().unwrap()] {
        folder.write("model/model.onnx", with_external(location, 1, 1));
        folder.assert_refused(CONVERT, OUTSIDE);
    }
    symlink("../private", folder.path("model/linked")).unwrap();
    folder.write("model/model.onnx", with_external("linked/weights", 1, 1));
    folder.assert_refused(CONVERT, OUTSIDE);
    folder.write("model/model.onnx", with_external("pipe", 1, 1));
    assert!(Command::new("mkfifo").arg(folder.path("model/pipe")).status().unwrap().success());
    folder.assert_refused(CONVERT, "not a regular file");

    // A cache keeps each file under its hash, and links to it under its name.
    fs::remove_file(folder.path("model/model.onnx")).unwrap();
    folder.write("blobs/1", with_external("weights", 1, 1));
    folder.write("blobs/2", [0; 4]);
    symlink("../blobs/1", folder.path("model/model.onnx")).unwrap();
    symlink("../blobs/2", folder.path("model/weights")).unwrap();
    assert!(folder.run(CAPS, &format!("flatling {CONVERT}")).status.success());
    folder.write("blobs/1", with_external("linked/weights", 1, 1));
    folder.assert_refused(CONVERT, OUTSIDE);
}
