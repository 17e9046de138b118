//! Loading, arenas, inputs and outputs, and stepping.

use flatling_runtime::schema::BuiltinOperator::{Add, Mul, Quantize};
use flatling_runtime::schema::owned;
use flatling_runtime::*;

use crate::model::{Model, call, load, load_with, plan};

/// `(a + b) * 2` on vectors of `len`.
fn doubled_sum(len: i32) -> HeapArena {
    Model::build(|model| {
        let inputs = model.floats([len, len]);
        let sum = model.apply(Add, &inputs);
        let output = model.apply_with(Mul, sum, 2.0);
        let named = |name: &str, tensor: i32| owned::NamedTensor { name: name.into(), tensor: tensor as u32 };
        model.file.signatures.push(owned::Signature {
            inputs: vec![named("b", inputs[1]), named("a", inputs[0])],
            outputs: vec![named("y", output)],
            key: "serving_default".into(),
            subgraph: 0,
        });
        let buffer = model.buffers.add(b"1.2.0"[..].into());
        model.file.metadata.push(owned::Metadata { name: "version".into(), buffer });
        vec![output]
    })
}

fn cause<T>(result: Result<T, Error>) -> Cause {
    result.map(drop).unwrap_err().cause
}

#[test]
fn ports_are_found_by_position_or_name_and_checked() {
    let model = doubled_sum(2);
    let mut interpreter = load(&model);
    assert_eq!(interpreter.inputs().map(|port| port.name()).collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(cause(interpreter.input("c")), Cause::NoSuch("input"));
    assert_eq!(cause(interpreter.input(2)), Cause::NoSuch("input"));
    assert_eq!(cause(interpreter.input(0).unwrap().set(&[1f32])), Cause::WrongLength { holds: 2, given: 1 });
    assert_eq!(
        cause(interpreter.input(0).unwrap().set(&[1i32, 2])),
        Cause::WrongType { holds: TensorType::Float32, asked: TensorType::Int32 }
    );
    assert_eq!(cause(interpreter.invoke()), Cause::InputNotSet(0), "a failed `set` does not count");

    interpreter.input("b").unwrap().set(&[10f32, 20.0]).unwrap();
    interpreter.input(0).unwrap().into_slice().unwrap().copy_from_slice(&[1f32, 2.0]);
    interpreter.invoke().unwrap();
    let output = interpreter.output("y").unwrap();
    assert_eq!((&*output.shape(), output.as_slice()), (&[2][..], Ok(&[22f32, 44.0][..])));
    assert!(matches!(cause(output.as_slice::<i8>()), Cause::WrongType { .. }));
}

#[test]
fn real_numbers_are_quantized_and_dequantized() {
    let model = Model::build(|model| {
        let (input, output) = (model.input(TensorType::Int8, &[3]), model.tensor(TensorType::Int8, &[3]));
        for (tensor, scale) in [(input, 0.5), (output, 1.0)] {
            let quantization =
                owned::Quantization { scales: vec![scale], zero_points: vec![3], ..Default::default() };
            model.at(tensor).quantization = Some(quantization);
        }
        model.operator(Quantize, &[input], &[output]);
        vec![output]
    });
    let (mut interpreter, mut reals) = (load(&model), [0.0; 3]);
    interpreter.input(0).unwrap().set_real(&[-2.0, 4.1, 1000.0]).unwrap();
    interpreter.invoke().unwrap();
    interpreter.output(0).unwrap().copy_real(&mut reals).unwrap();
    assert_eq!(reals, [-2.0, 4.0, 62.0]);
}

#[test]
fn stale_inputs_and_outputs_are_errors() {
    let model = doubled_sum(1);
    let mut interpreter = load(&model);
    assert_eq!(cause(interpreter.output(0)), Cause::NoOutputs);
    assert_eq!(call(&mut interpreter, &[&[1.0], &[2.0]]), [[6.0]]);
    interpreter.input(0).unwrap().set(&[1f32]).unwrap();
    assert_eq!(cause(interpreter.output(0)), Cause::NoOutputs);
    assert_eq!(cause(interpreter.invoke()), Cause::InputNotSet(1));
}

#[test]
fn preserved_tensors_keep_their_values() {
    let model = doubled_sum(1);
    for preserve in [Preserve::Inputs, Preserve::Everything] {
        let mut interpreter = load_with(&model, Config { preserve, ..Config::new(kernels::ALL) });
        assert_eq!(call(&mut interpreter, &[&[1.0], &[2.0]]), [[6.0]]);
        interpreter.input(0).unwrap().into_slice::<f32>().unwrap()[0] += 10.0;
        assert_eq!(call(&mut interpreter, &[]), [[26.0]]);
        let sum = interpreter.tensor(2).and_then(|sum| sum.as_slice::<f32>()).ok();
        assert_eq!(sum, (preserve == Preserve::Everything).then_some(&[13.0][..]));
    }
}

#[test]
fn a_small_arena_is_told_the_exact_size() {
    // The planner's own tables are the greater need of the first model, and tensors that of the second.
    for len in [1, 500] {
        let model = doubled_sum(len);
        let needed = plan(&model).unwrap().sizes().loaded_arena();
        for size in [0, 40, needed - 1] {
            let error = cause(Interpreter::load(&model, kernels::ALL, &mut HeapArena::new(size)));
            assert_eq!(error, Cause::ArenaTooSmall { arena: ArenaKind::Whole, needed, exact: true });
        }
        let (mut arena, ones) = (HeapArena::new(needed), vec![1.0; len as usize]);
        let mut interpreter = Interpreter::load(&model, kernels::ALL, &mut arena).unwrap();
        assert_eq!(call(&mut interpreter, &[&ones, &ones]), [vec![4.0; len as usize]]);
    }
}

#[test]
fn a_planned_arena_is_exact_and_need_not_be_aligned() {
    let model = doubled_sum(100);
    let plan = plan(&model).unwrap();
    let needed = plan.program().arena_size() + 7;
    let mut arena = HeapArena::new(1 + needed);
    let error = cause(Interpreter::new(plan.program(), &mut arena[1..needed]));
    assert_eq!(error, Cause::ArenaTooSmall { arena: ArenaKind::Whole, needed, exact: true });
    let mut interpreter = Interpreter::new(plan.program(), &mut arena[1..]).unwrap();
    assert_eq!(call(&mut interpreter, &[&[1.0; 100], &[2.0; 100]]), [[6.0; 100]]);
}

#[test]
fn an_unaligned_model_is_refused_but_its_metadata_can_be_read() {
    let model = doubled_sum(1);
    let mut shifted = HeapArena::new(1 + model.len());
    shifted[1..].copy_from_slice(&model);
    assert_eq!(cause(plan(&shifted[1..])), Cause::UnalignedModel);
    assert_eq!(metadata(&shifted[1..], "version"), Ok(Some(&b"1.2.0"[..])));
    assert_eq!(metadata(&model, "author"), Ok(None));
    assert!(metadata(&model[..20], "version").is_err());
}

#[test]
fn models_share_scratch_and_keep_their_state() {
    let running_sum = Model::build(|model| {
        let ([input], handle) = (model.floats([1]), model.handle("sum"));
        let old = model.read(handle, 1);
        let sum = model.apply(Add, &[old, input]);
        model.assign(handle, sum);
        vec![sum]
    });
    let models = [running_sum, doubled_sum(200)];
    let sizes = models.each_ref().map(|model| plan(model).unwrap().sizes());
    let mut scratch = HeapArena::new(sizes[0].loaded_scratch().max(sizes[1].loaded_scratch()));
    let [mut first, mut second] = sizes.map(|sizes| HeapArena::new(sizes.loaded_persistent()));
    let config = Config::new(kernels::ALL);
    let mut first = Resident::load(&models[0], config, &mut first, &mut scratch).unwrap();
    let mut second = Resident::load(&models[1], config, &mut second, &mut scratch).unwrap();
    for expected in [5.0, 10.0, 15.0] {
        assert_eq!(call(&mut first.attach(&mut scratch).unwrap(), &[&[5.0]]), [[expected]]);
        assert_eq!(
            call(&mut second.attach(&mut scratch).unwrap(), &[&[1.0; 200], &[2.0; 200]]),
            [[6.0; 200]]
        );
    }
    let error = cause(second.attach(&mut scratch[..8]));
    assert!(matches!(error, Cause::ArenaTooSmall { arena: ArenaKind::Scratch, .. }));
}

#[test]
fn steps_are_short_and_each_names_its_operator() {
    let (model, ones) = (doubled_sum(20_000), vec![1f32; 20_000]);
    let mut interpreter = load(&model);
    (0..2).for_each(|index| interpreter.input(index).unwrap().set(&ones).unwrap());
    let mut trace = Vec::new();
    loop {
        let step = interpreter.upcoming().unwrap();
        trace.push((step.operator, step.kernel.operator()));
        if interpreter.step().unwrap() == Progress::Done {
            break;
        }
        assert_eq!(cause(interpreter.output(0)), Cause::NoOutputs);
    }
    assert!(trace.len() > 4, "{} steps", trace.len());
    trace.dedup();
    assert_eq!(trace, [(0, Add), (1, Mul)]);
    assert_eq!(interpreter.output(0).unwrap().as_slice(), Ok(&vec![4f32; 20_000][..]));
}

#[test]
fn an_interpreter_moves_to_another_thread_in_mid_invocation() {
    let model = doubled_sum(1);
    let mut interpreter = load(&model);
    (0..2).for_each(|index| interpreter.input(index).unwrap().set(&[3f32]).unwrap());
    assert_eq!(interpreter.step(), Ok(Progress::Running));
    let outputs = std::thread::scope(|scope| scope.spawn(move || call(&mut interpreter, &[])).join());
    assert_eq!(outputs.unwrap(), [[12.0]]);
}
