//! GraphDefs and MLIR.

use super::*;

/// A function from `%x` to `%y`, which are four floats.
fn function(name: &str, body: &str) -> String {
    format!(
        "func.func @{name}(%x: tensor<4xf32>) -> tensor<4xf32> {{\n{body}\nreturn %y : tensor<4xf32>\n}}\n"
    )
}

/// An operation on `operands`, whose types play no part.
fn operation(result: &str, operator: &str, operands: &[&str], attributes: &str) -> String {
    let (types, operands) = (vec!["f32"; operands.len()].join(", "), operands.join(", "));
    format!("{result} = \"tf.{operator}\"({operands}) {{{attributes}}} : ({types}) -> f32\n")
}

fn constant(result: &str, elements: &str, of: &str) -> String {
    operation(result, "Const", &[], &format!("value = dense<{elements}> : tensor<{of}>"))
}

pub fn sound_source() -> String {
    function("main", &operation("%y", "Tanh", &["%x"], ""))
}

/// The functions `main`, then `f1` to `f{depth}`, of which the last is plain. `body` is given the next one's name.
fn nested(depth: usize, body: impl Fn(&str) -> String) -> String {
    let name = |level| if level == 0 { "main".into() } else { format!("f{level}") };
    let outer = (0..depth).map(|level| function(&name(level), &body(&name(level + 1))));
    String::from_iter(outer) + &function(&name(depth), &operation("%y", "Tanh", &["%x"], ""))
}

#[test]
fn functions_that_double_are_refused() {
    let call = |result, operand, next: &str| {
        operation(
            result,
            "PartitionedCall",
            &[operand],
            &format!("f = @{next}, name = \"{:.20}/a\"", long("n")),
        )
    };
    assert_refused(nested(40, |next| call("%z", "%x", next) + &call("%y", "%z", next)), TOO_MANY_OPERATORS);
    assert_refused(nested(49, |next| call("%y", "%x", next)), "nest more than 48 deep");
}

#[test]
fn branches_cannot_exhaust_the_stack() {
    let case = |next: &str| {
        let branches = format!("branches = [{}@{next}]", "@f40, ".repeat(40));
        constant("%axis", "0", "i32")
            + &operation("%index", "ArgMax", &["%x", "%axis"], "output_type = i32")
            + &operation("%y", "Case", &["%index", "%x"], &branches)
    };
    assert_refused(nested(40, case), "nest more than 48 deep");
}

#[test]
fn constants_that_are_each_small_enough_add_up() {
    let names = Vec::from_iter((0..100).map(|index| format!("%c{index}")));
    let constants = String::from_iter(names.iter().map(|name| constant(name, "1.0", "50000000xf32")));
    let operands = Vec::from_iter(names.iter().map(String::as_str));
    assert_refused(
        function("main", &(constants + &operation("%y", "AddN", &operands, ""))),
        TOO_MANY_CONSTANTS,
    );
}

#[test]
fn arithmetic_on_constants_is_bounded() {
    let product = constant("%c", "1.0", "4000x4000xf32")
        + &operation("%y", "MatMul", &["%c", "%c"], "transpose_b = true");
    assert_refused(function("main", &product), "too much arithmetic on constants");
}

#[test]
fn tensors_are_bounded() {
    assert_refused(sound_source().replace("<4x", "<65536x65536x"), "2^30 elements");
    let long_rows = function("main", &operation("%y", "LRN", &["%x"], "")).replace("<4x", "<268435456x");
    assert_refused(long_rows, "it needs a table of 268435456 entries");
    assert_refused(function("main", &constant("%y", "1.0", "1000000000xf32")), "repeats one number");
}

#[test]
fn signatures_are_bounded() {
    let functions = (0..257).map(|index| sound_source().replace("main", &format!("f{index}")));
    assert_refused(String::from_iter(functions), "257 signatures, and the limit is 256");
}

#[test]
fn brackets_are_bounded() {
    assert_refused("node { ".repeat(100_000), "nesting deeper than 100");
}
