//! Protobuf's text format.

use super::*;

/// `y = x + c`, with `tensor` as the fields of the constant.
fn sum(tensor: &str) -> String {
    format!(
        r#"node {{ name: "x" op: "Placeholder" attr {{ key: "shape" value {{ shape {{ dim {{ size: 3 }} }} }} }} }}
           node {{ name: "c" op: "Const" attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }} }}
           node {{ name: "y" op: "AddV2" input: "x" input: "c" }}"#
    )
}

#[test]
fn every_spelling_of_a_constant_is_read() {
    let spellings = [
        "dtype: DT_FLOAT tensor_shape { dim { size: 3 } } float_val: 1 float_val: -2.5 float_val: 8",
        "dtype: 1, tensor_shape: < dim: [{ size: 0x3 }] >; float_val: [1.f, -25e-1, .8E+1F]",
        r#"dtype: DT_FLOAT tensor_shape { dim { size: 03 } } tensor_content: "\000\0\200?" '\x00\x0 \300\0\0\0\u0041'"#,
        "# A comment.\n later { any: [1, -inf, 'a', { b: C }] 7: 0x1 [an.extension] {} } dtype: DT_FLOAT_REF \
         tensor_shape { dim { size: 3 name: \"\\\"}\" } unknown_rank: False } float_val: [1, -2.5] float_val: 8",
    ];
    for spelling in spellings {
        let (found, inputs) = results(read(sum(spelling)).unwrap());
        let expected = inputs.iter().zip([1.0, -2.5, 8.0].iter().cycle()).map(|(x, c)| x + c);
        assert_eq!(found, Vec::from_iter(expected), "{spelling}");
    }
}

#[test]
fn errors_give_the_line_and_the_column() {
    let cases = [
        ("node {\n  name \"x\"\n}", "line 2, column 8: expected ':' or '{', found '\\\"x\\\"'"),
        ("node {\n  name: x\n}", "line 2, column 9: expected a string"),
        ("node { name: \"é\" op: \"Add\n}", "line 1, column 22: this string has no end"),
        ("node { name: \"\\q\" }", "line 1, column 15: this escape is not valid"),
        ("node {}\n\nnode { attr {", "line 3, column 13: this '{' has no end"),
        ("node {}}", "line 1, column 8: expected the name of a field"),
        ("node { attr { value { type: DT_FLAOT } } }", "line 1, column 29: expected a type such as DT_FLOAT"),
        (
            "node { attr { value { i: 9223372036854775808 } } }",
            "line 1, column 26: expected a 64-bit integer",
        ),
        ("node { input: [\"a\" 1] }", "line 1, column 20: expected ',' or ']'"),
    ];
    cases.iter().for_each(|(text, message)| assert_refused(read(text), message));
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| "later { ".repeat(depth) + &"}".repeat(depth);
    let graph = sum("dtype: DT_FLOAT float_val: 1");
    read(graph.clone() + &nested(100)).unwrap();
    assert_refused(read(graph + &nested(100_000)), "nesting deeper than 100 levels");
}
