//! Resource variables, CALL_ONCE, signatures and `reset`.

use flatling_runtime::schema::BuiltinOperator::{Add, CallOnce, Concatenation, ReadVariable, StridedSlice};
use flatling_runtime::schema::options::CallOnceOptions;
use flatling_runtime::schema::owned;
use flatling_runtime::{Progress, TensorType};

use crate::model::{Model, call, load, plan, refusal, run};

/// Adds its input to the variable "total", which `start` sets once.
fn accumulating(model: &mut Model, start: i32) -> Vec<i32> {
    model.operator(CallOnce, &[], &[]).options = CallOnceOptions { subgraph: start }.into();
    let ([input], handle) = (model.floats([1]), model.handle("total"));
    let old = model.read(handle, 1);
    let total = model.apply(Add, &[old, input]);
    model.assign(handle, total);
    vec![old, total]
}

#[test]
fn signatures_share_variables_and_initialize_them_once() {
    let model = Model::build(|model| {
        let start = model.subgraph(|model| {
            let (handle, hundred) = (model.handle("total"), model.constant(&[100f32]));
            model.assign(handle, hundred);
            vec![]
        });
        let other = model.subgraph(|model| accumulating(model, start));
        model.signature("other", other);
        model.signature("main", 0);
        accumulating(model, start)
    });
    let mut interpreter = load(&model);
    assert_eq!(interpreter.signatures().collect::<Vec<_>>(), ["main", "other"]);
    for order in [["main", "other", "main"], ["other", "other", "main"]] {
        for (signature, old) in order.into_iter().zip([100.0, 101.0, 102.0]) {
            interpreter.select_signature(signature).unwrap();
            assert_eq!(call(&mut interpreter, &[&[1.0]]), [[old], [old + 1.0]]);
        }
        interpreter.reset().unwrap();
    }

    // An invocation that is given up before the initializer has run does not count as its one call.
    interpreter.input(0).unwrap().set(&[1f32]).unwrap();
    assert_eq!(interpreter.step(), Ok(Progress::Running));
    assert_eq!(call(&mut interpreter, &[&[1.0]]), [[100.0], [101.0]]);
}

#[test]
fn a_streaming_window_is_copied_only_to_be_joined_and_stored() {
    let model = Model::build(|model| {
        let ([input], handle) = (model.floats([1]), model.handle("past"));
        let (past, window) = (model.read(handle, 2), model.tensor(TensorType::Float32, &[3]));
        model.operator(Concatenation, &[past, input], &[window]);
        let [begin, end, stride] = [1, 3, 1].map(|value| model.constant(&[value]));
        let kept = model.like(past);
        model.operator(StridedSlice, &[window, begin, end, stride], &[kept]);
        model.assign(handle, kept);
        vec![window]
    });
    let plan = plan(&model).unwrap();
    let mut copiers: Vec<_> = plan.program().steps().map(|step| step.kernel.name()).collect();
    copiers.dedup();
    assert_eq!(copiers, ["CONCATENATION", "ASSIGN_VARIABLE"]);
    let mut interpreter = load(&model);
    for expected in [[0.0, 0.0, 1.0], [0.0, 1.0, 2.0], [1.0, 2.0, 3.0], [2.0, 3.0, 4.0]] {
        assert_eq!(call(&mut interpreter, &[&expected[2..]]), [expected]);
    }
}

#[test]
fn a_handle_passes_through_a_loop() {
    let model = Model::build(|model| {
        let handle = model.handle("count");
        let handle = model.repeat(3.0, &[handle], |model| {
            let handle = model.input(TensorType::Resource, &[]);
            let old = model.read(handle, 1);
            let new = model.apply_with(Add, old, 1.0);
            model.assign(handle, new);
            vec![handle]
        });
        vec![model.read(handle[0], 1)]
    });
    let mut interpreter = load(&model);
    assert_eq!([call(&mut interpreter, &[]), call(&mut interpreter, &[])], [[[3.0]], [[6.0]]]);
}

#[test]
fn a_quantized_variable_starts_at_its_zero_point() {
    let model = Model::build(|model| {
        let (handle, output) = (model.handle("state"), model.tensor(TensorType::Int8, &[2]));
        let quantization =
            owned::Quantization { scales: vec![1.0], zero_points: vec![-7], ..Default::default() };
        model.at(output).quantization = Some(quantization);
        model.operator(ReadVariable, &[handle], &[output]);
        vec![output]
    });
    assert_eq!(run::<i8, i8>(&mut load(&model), &[]), [[-7, -7]]);
}

#[test]
fn misused_handles_are_refused() {
    let resized = Model::build(|model| {
        let handle = model.handle("state");
        vec![model.read(handle, 1), model.read(handle, 2)]
    });
    assert!(refusal(&resized).contains("changes its size"));
    let forged = Model::build(|model| {
        let handle = model.constant(&[0]);
        vec![model.read(handle, 1)]
    });
    assert!(refusal(&forged).contains("does not come from VAR_HANDLE"));
    assert!(refusal(&Model::build(|model| vec![model.handle("state")])).contains("used as data"));
}
