//! Shapes that follow from other input shapes than the file's.

use flatling_runtime::owned::{self, Options, OwnedInterpreter};
use flatling_runtime::{Error, Shape, TensorType};
use flatling_schema::BuiltinOperator as Code;
use flatling_schema::options::{PackOptions, StridedSliceOptions};

use crate::model::Model;
use crate::{call, open};

fn shape(dims: &[usize]) -> Shape {
    Shape::new(dims.iter().copied()).unwrap()
}

fn resize(interpreter: &mut OwnedInterpreter, dims: &[usize]) -> Result<Shape, Error> {
    interpreter.resize(interpreter.signature().inputs[0], shape(dims))?;
    interpreter.prepare()?;
    Ok(interpreter.output(0)?.shape())
}

/// Computes `[dimension 0 of input, other]`, as TensorFlow's converter writes that.
fn batch_and(model: &mut Model, input: i32, other: i32) -> i32 {
    let rank = model.at(input).shape.len() as i32;
    let [dims, batch, packed] = [&[rank][..], &[], &[2]].map(|shape| model.tensor(TensorType::Int32, shape));
    let [zero, one, other] = [0, 1, other].map(|number| model.constant(&[number]));
    model.at(other).shape.clear();
    model.operator(Code::Shape, &[input], &[dims]);
    model.operator(Code::StridedSlice, &[dims, zero, one, one], &[batch]).options =
        StridedSliceOptions { shrink_axis_mask: 1, ..Default::default() }.into();
    model.operator(Code::Pack, &[batch, other], &[packed]).options = PackOptions { count: 2, axis: 0 }.into();
    packed
}

#[test]
fn a_reshape_follows_a_computed_shape() {
    let mut interpreter = open(Model::build(|model| {
        let input = model.input(TensorType::Float32, &[1, 2, 1]);
        let (dims, flat) = (batch_and(model, input, -1), model.tensor(TensorType::Float32, &[1, 2]));
        model.operator(Code::Reshape, &[input, dims], &[flat]);
        vec![model.apply(Code::Neg, &[flat])]
    }));
    assert_eq!(resize(&mut interpreter, &[3, 1, 2]), Ok(shape(&[3, 2])));
    assert_eq!(
        call(&mut interpreter, &[&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]]),
        [-1.0, -2.0, -3.0, -4.0, -5.0, -6.0]
    );
    assert_eq!(resize(&mut interpreter, &[1, 2, 1]), Ok(shape(&[1, 2])));
}

#[test]
fn a_computed_operand_reaches_a_kernel_that_needs_a_constant() {
    let mut interpreter = open(Model::build(|model| {
        let [input] = model.floats([1]);
        let (amounts, pairs) = (batch_and(model, input, 0), model.tensor(TensorType::Int32, &[1, 2]));
        let (dims, padded) = (model.constant(&[1, 2]), model.like(input));
        model.operator(Code::Reshape, &[amounts, dims], &[pairs]);
        model.operator(Code::Pad, &[input, pairs], &[padded]);
        vec![padded]
    }));
    assert_eq!(call(&mut interpreter, &[&[7.0]]), [0.0, 7.0]);
    resize(&mut interpreter, &[2]).unwrap();
    assert_eq!(call(&mut interpreter, &[&[7.0, 8.0]]), [0.0, 0.0, 7.0, 8.0]);
}

#[test]
fn shapes_reach_into_loops_and_branches() {
    let mut interpreter = open(Model::build(|model| {
        let step = |code| {
            move |model: &mut Model| {
                let [input] = model.floats([1]);
                vec![model.apply_with(code, input, 2.0)]
            }
        };
        let ([input], condition) = (model.floats([1]), model.truth(false));
        let branches = [model.subgraph(step(Code::Mul)), model.subgraph(step(Code::Add))];
        let chosen = model.branch(condition, branches, &[input]);
        model.repeat(3.0, &chosen, step(Code::Mul))
    }));
    resize(&mut interpreter, &[3]).unwrap();
    assert_eq!(call(&mut interpreter, &[&[0.0, 1.0, 2.0]]), [16.0, 24.0, 32.0]);
}

#[test]
fn shapes_that_do_not_fit_name_the_operator_and_can_be_mended() {
    let file = Model::build(|model| {
        let inputs = model.floats([3, 2]);
        vec![model.apply(Code::Add, &inputs)]
    });
    let mut interpreter =
        OwnedInterpreter::unprepared(owned::Model::new(file).unwrap(), Options::default()).unwrap();
    let error = resize(&mut interpreter, &[5]).unwrap_err().to_string();
    assert_eq!(error, "operator 0 (ADD): tensor 2 (FLOAT32): the shapes do not broadcast");
    assert!(interpreter.invoke().is_err());
    resize(&mut interpreter, &[1]).unwrap();
    assert_eq!(call(&mut interpreter, &[&[1.0], &[2.0, 3.0]]), [3.0, 4.0]);
}

#[test]
fn a_strict_resize_changes_only_unknown_dimensions() {
    let mut interpreter = open(Model::build(|model| {
        let input = model.input(TensorType::Float32, &[1, 2]);
        model.at(input).shape_signature = vec![-1, 2];
        vec![model.apply(Code::Neg, &[input])]
    }));
    let input = interpreter.signature().inputs[0];
    for (dims, is_allowed) in [(&[4, 2][..], true), (&[4, 3], false), (&[4], false), (&[5, 2], true)] {
        assert_eq!(interpreter.resize_strictly(input, shape(dims)).is_ok(), is_allowed, "{dims:?}");
    }
    assert!(interpreter.resize(interpreter.signature().outputs[0], shape(&[1])).is_err());
}
