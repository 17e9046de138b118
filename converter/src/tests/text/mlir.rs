//! MLIR as people and older versions of TensorFlow write it.

use super::*;

/// A function that adds `constant`, an attribute of the type `tensor<2x2xELEMENT>`, to its argument.
fn sum(constant: &str, element: &str) -> String {
    format!(
        r#"func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {{
             %c = "tf.Const"() {{value = {constant} : tensor<2x2x{element}>}} : () -> tensor<2x2x{element}>
             %f = "tf.Cast"(%c) : (tensor<2x2x{element}>) -> tensor<2x2xf32>
             %y = "tf.AddV2"(%x, %f) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
             func.return %y : tensor<2x2xf32>
           }}"#
    )
}

#[track_caller]
fn assert_computes(text: &str, function: impl Fn(usize, f32) -> f32) {
    let (found, inputs) = results(read(text).unwrap());
    assert_eq!(
        found,
        Vec::from_iter(inputs.into_iter().enumerate().map(|(index, x)| function(index, x))),
        "{text}"
    );
}

#[test]
fn every_spelling_of_a_constant_is_read() {
    let mangled = hex::encode(
        "tftensor$dtype: DT_INT32 tensor_shape { dim { size: 2 } dim { size: 2 } } int_val: [5, 6]",
    );
    let cases = [
        ("dense<[[1.0, -2.5e+00], [0x40400000, 4.]]>", "f32", [1.0, -2.5, 3.0, 4.0]),
        ("dense<-1.5>", "f32", [-1.5; 4]),
        ("dense<\"0x0000C03F\">", "f32", [1.5; 4]),
        ("dense<\"0x003C004000C20044\">", "f16", [1.0, 2.0, -3.0, 4.0]),
        ("dense<0x3FC0>", "bf16", [1.5; 4]),
        ("dense<0.25>", "f64", [0.25; 4]),
        ("dense<[[-128, 255], [0x10, 0]]>", "i8", [-128.0, -1.0, 16.0, 0.0]),
        ("dense<200>", "ui8", [200.0; 4]),
        ("dense<-7>", "i64", [-7.0; 4]),
        ("dense<[[true, false], [false, true]]>", "i1", [1.0, 0.0, 0.0, 1.0]),
        ("dense<\"0x06\">", "i1", [0.0, 1.0, 1.0, 0.0]),
        ("dense<true>", "i1", [1.0; 4]),
        ("dense_resource<blob>", "i16", [1.0, 2.0, 3.0, -1.0]),
        (&format!("#tf_type<tensor_proto : \"0x{mangled}\">"), "i32", [5.0, 6.0, 6.0, 6.0]),
        (&format!("opaque<\"tf\", \"0x{mangled}\">"), "i32", [5.0, 6.0, 6.0, 6.0]),
    ];
    let resources = "\n{-# dialect_resources: { builtin: { blob: \"0x02000000010002000300FFFF\" } } #-}\n";
    for (constant, element, addends) in cases {
        assert_computes(&(sum(constant, element) + resources), |index, x| x + addends[index % 4]);
    }
}

#[test]
fn generic_old_and_aliased_forms_mean_the_same() {
    let generic = r#""builtin.module"() ({
      "func.func"() <{function_type = (tensor<3xf32>) -> tensor<3xf32>, sym_name = "main"}> ({
      ^bb0(%x: tensor<3xf32>):
        %0 = "tf_executor.graph"() ({
          %1:2 = "tf_executor.island"() ({
            %2 = "func.call"(%x) <{callee = @twice}> : (tensor<3xf32>) -> tensor<3xf32>
            "tf_executor.yield"(%2) : (tensor<3xf32>) -> ()
          }) : () -> (tensor<3xf32>, !tf_executor.control)
          "tf_executor.fetch"(%1#0, %1#1) : (tensor<3xf32>, !tf_executor.control) -> ()
        }) : () -> tensor<3xf32>
        "func.return"(%0) : (tensor<3xf32>) -> ()
      }) : () -> ()
      "func.func"() <{function_type = (tensor<3xf32>) -> tensor<3xf32>, sym_name = "twice"}> ({
      ^bb0(%x: tensor<3xf32>):
        %0 = "tf.Add"(%x, %x) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
        "func.return"(%0) : (tensor<3xf32>) -> ()
      }) : () -> ()
    }) : () -> ()"#;
    let old = r#"// From 2019.
    func @declared(tensor<*x!tf.resource>) -> tensor<?x!tf.f32ref>
    func @only(tensor<3xf32>) -> tensor<3xf32> {
    ^bb0(%x: tensor<3xf32>):
      %two = constant dense<2.0> : tensor<f32>
      %y = "tf.Mul"(%x, %two) {T = "tfdtype$DT_FLOAT", _output_shapes = ["tfshape$dim { size: 3 }"], name = "y"}
        : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
      return %y : tensor<3xf32>
    }"#;
    let aliased = r#"!row = tensor<3xf32>
    #two = dense<2.0> : !row
    #map = affine_map<(d0) -> (d0)>
    module @named attributes {some.flag, "quoted key" = #other.thing<[a -> "b>"]>, sizes = array<i64: 1, 2>} {
      func.func public @f(%x: !row {mhlo.sharding = ""} loc("a.py":1:2 to :9)) -> (!row {other.map = #map}) {
        %two = arith.constant #two loc(fused<"why">["Const:", #later])
        %y = "tf_device.cluster"() ({
          %z = "tf.Mul"(%x, %two) : (!row, !row) -> tensor<*xf32> loc(callsite("z"("a.py":3:4) at unknown))
          tf_device.return %z : tensor<*xf32>
        }) : () -> tensor<*xf32>
        %cast = tensor.cast %y : tensor<*xf32> to !row
        return %cast : !row
      } loc(#later)
    }
    #later = loc("two@f")"#;
    [generic, old, aliased].iter().for_each(|text| assert_computes(text, |_, x| 2.0 * x));
}

#[test]
fn what_an_island_assigns_is_assigned() {
    let text = r#"!handle = tensor<!tf_type.resource<tensor<f32>>>
    "tf_saved_model.global_tensor"() {is_mutable, sym_name = "last", type = tensor<f32>, value = dense<7.0> : tensor<f32>} : () -> ()
    func.func @main(%x: tensor<f32>, %last: !handle {tf_saved_model.bound_input = @last}) -> tensor<f32> {
      %0 = tf_executor.graph {
        %before, %done = tf_executor.island {
          %1 = "tf.ReadVariableOp"(%last) : (!handle) -> tensor<f32>
          "tf.AssignVariableOp"(%last, %x) : (!handle, tensor<f32>) -> ()
          tf_executor.yield %1 : tensor<f32>
        }
        tf_executor.fetch %before : tensor<f32>
      }
      return %0 : tensor<f32>
    }"#;
    let (found, inputs) = results(read(text).unwrap());
    assert_eq!(found, [&[7.0], &inputs[..inputs.len() - 1]].concat());
}

#[test]
fn state_whose_first_value_is_computed_is_refused() {
    let text = fs::read_to_string(fixture("counter.initializer.mlir")).unwrap();
    let (before, rest) = text.split_once("arith.constant dense<[[1.0").unwrap();
    let after = rest.split_once('\n').unwrap().1;
    assert_refused(
        read(format!("{before}\"tf.Restored\"() : () -> tensor<1x3xf32>\n{after}")),
        "the variable",
    );
}

#[test]
fn ports_and_signatures_keep_their_names() {
    let names = |text: &str| {
        let names =
            |ports: &[crate::graph::Port]| Vec::from_iter(ports.iter().map(|port| &*port.name)).join(",");
        let graphs = read(text).unwrap().graphs.into_iter().filter(|graph| !graph.name.is_empty());
        Vec::from_iter(
            graphs
                .map(|graph| format!("{}({}) {}", graph.name, names(graph.inputs()), names(graph.outputs()))),
        )
    };
    let printed = |name| fs::read_to_string(fixture(name)).unwrap();
    assert_eq!(names(&printed("counter.globals.mlir")), ["serving_default(x) y"]);
    assert_eq!(names(&printed("counter.objects.mlir")), ["step(x) y"]);
    assert_eq!(names(&printed("legacy.executor.mlir")), ["serving_default(x) y"]);
    let twice = printed("counter.objects.mlir").replace(r#"["step"]"#, r#"["step", "serving_default"]"#);
    assert_eq!(names(&twice), ["serving_default(x) y"]);
    assert_eq!(
        names(&sum("dense<1>", "i32").replace("@main", "private @hidden")),
        ["serving_default(input_0) output_0"]
    );
    let two = ["first", "second"].map(|name| sum("dense<1>", "i32").replace("main", name)).concat();
    assert_eq!(names(&two), ["first(input_0) output_0", "second(input_0) output_0"]);
}

#[test]
fn locations_name_the_nodes_to_cut_at() {
    let options = Options { outputs: vec!["cond/Merge".into()], ..Options::default() };
    let model = read_with(fs::read(fixture("legacy.executor.mlir")).unwrap(), &options).unwrap();
    assert_eq!(model.graphs[0].outputs()[0].name, "cond/Merge");
}

#[test]
fn errors_give_the_line_and_the_column() {
    let function = |line: &str| {
        format!(
            "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{\n{line}\nreturn %y : tensor<2xf32>\n}}"
        )
    };
    let cases = [
        ("%y = stablehlo.add %x, %x : tensor<2xf32>", "line 2, column 6: stablehlo.add is StableHLO"),
        (r#"%y = "mhlo.abs"(%x) : (tensor<2xf32>) -> tensor<2xf32>"#, "line 2, column 6: mhlo.abs is MHLO"),
        ("%y = tfl.add %x, %x : tensor<2xf32>", "line 2, column 6: tfl.add is already converted"),
        ("%y = arith.addf %x, %x : tensor<2xf32>", "line 2, column 6: the custom form of arith.addf"),
        (r#"%y = "tf.Abs"(%z) : (tensor<2xf32>) -> tensor<2xf32>"#, "line 2, column 15: %z is not defined"),
        (
            r#"%y = "tf.Abs"(%x#1) : (tensor<2xf32>) -> tensor<2xf32>"#,
            "line 2, column 15: %x has no result 1",
        ),
        (r#"%y = "tf.Abs"(%x) : () -> tensor<2xf32>"#, "line 2, column 21: expected the types of 1 operands"),
        (r#"%y = "tf.Abs"(%x) : (tensor<2xfloat>) -> tensor<2xf32>"#, "line 2, column 31: expected a type"),
        (
            r#"%y = "tf.Abs"(%x) {a = #b} : (tensor<2xf32>) -> tensor<2xf32>"#,
            "column 24: the alias #b is not defined",
        ),
        ("%y = arith.constant dense<[1.0]> : tensor<2xf32>", "line 2, column 27: these elements do not fit"),
        (
            "%y = arith.constant dense<[[1], [2, 3]]> : tensor<3xi8>",
            "line 2, column 27: the rows of this list differ",
        ),
        (
            "%y = arith.constant dense<[1, 256]> : tensor<2xi8>",
            "line 2, column 31: this is not a number of the type",
        ),
        (
            "%y = arith.constant dense<1.0> : tensor<?xf32>",
            "line 2, column 34: a constant must be a tensor of known",
        ),
        (
            "%y = arith.constant dense_resource<__elided__> : tensor<2xf32>",
            "column 36: this constant's elements were left out",
        ),
        (r#"%y = "tf.Unheard"(%x) : (tensor<2xf32>) -> tensor<2xf32>"#, "'line_2' (Unheard of FLOAT32 [2])"),
    ];
    cases.iter().for_each(|(line, message)| assert_refused(read(function(line)), message));
}
