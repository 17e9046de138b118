//! Oversized texts give errors: no panic, no hang and no huge allocation.

use super::*;

#[test]
fn huge_splats_are_refused_without_being_filled() {
    for dims in ["1000000000", "100000x100000", "9223372036854775807x9223372036854775807"] {
        let stated = format!("tensor<{dims}xf32>");
        let text = format!(
            "func.func @main() -> {stated} {{\n%0 = arith.constant dense<1.0> : {stated}\nreturn %0 : {stated} }}"
        );
        assert_refused(read(text), "'line_2' (Const)");
    }
    let text = r#"node { name: "c" op: "Const" attr { key: "value" value { tensor {
        dtype: DT_FLOAT tensor_shape { dim { size: 1000000000 } } float_val: 1 } } } }"#;
    assert_refused(
        read_with(text, &Options { outputs: vec!["c".into()], ..Options::default() }),
        "'c' (Const)",
    );
}

#[test]
fn deep_nesting_is_refused() {
    let openings =
        ["[", "{a = ", "tensor<", "(!tf_type.variant<", "#tf_type.func<@f, {a = ", "loc(fused[", "dense<["];
    for opening in openings {
        let repeated =
            opening.trim_start_matches("loc(").trim_start_matches("dense<").trim_start_matches('(');
        assert_refused(
            read(format!("#a = {opening}{}", repeated.repeat(100_000))),
            "nesting deeper than 100",
        );
    }
    for opening in ["module {", "\"tf.IfRegion\"() ({", "tf_executor.island wraps "] {
        assert_refused(read(format!("module {{ {}", opening.repeat(100_000))), "nesting deeper than 100");
    }
}

#[test]
fn regions_may_nest_up_to_the_limit() {
    let (open, close) = ("%0 = tf_executor.graph {\n", "tf_executor.fetch %0 : f32 }\n");
    let innermost = "%0 = \"tf.Abs\"(%x) : (f32) -> f32\n";
    let body = [&open.repeat(97), innermost, &close.repeat(97)].concat();
    let (found, inputs) = results(
        read(format!("func.func @main(%x: tensor<f32>) -> f32 {{ {body} return %0 : f32 }}")).unwrap(),
    );
    assert_eq!(found, Vec::from_iter(inputs.into_iter().map(f32::abs)));
}

#[test]
fn aliases_cannot_multiply_the_work() {
    let doubling = (1..64).map(|level| format!("#a{level} = [#a{0}, #a{0}]\n", level - 1));
    assert_refused(
        read(String::from("#a0 = 1\n") + &String::from_iter(doubling)),
        "aliases stand for more than",
    );
    assert_refused(read("#a = 1\n#a = [#a]\n#b = #a"), "nesting deeper than 100");
}
