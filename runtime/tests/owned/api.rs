//! Files, buffers, signatures and state.

use std::sync::atomic::AtomicBool;
use std::{fs, io, thread};

use flatling_runtime::owned::{self, Options, OwnedInterpreter, TensorId};
use flatling_runtime::{Cause, HeapArena, Preserve, Shape, TensorType};
use flatling_schema::BuiltinOperator::{Add, FullyConnected, Mul, Neg};

use crate::model::Model;
use crate::{call, open};

const DIGITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../no_std_example/model/digits.tflite");

/// Computes `-(2 * x)`.
fn two_steps() -> HeapArena {
    Model::build(|model| {
        let [input] = model.floats([2]);
        let doubled = model.apply_with(Mul, input, 2.0);
        vec![model.apply(Neg, &[doubled])]
    })
}

#[test]
fn inputs_and_outputs_keep_their_values_and_addresses() {
    let mut interpreter = open(two_steps());
    let address = interpreter.output(0).unwrap().as_bytes().as_ptr();
    assert_eq!(call(&mut interpreter, &[&[1.0, 2.0]]), [-2.0, -4.0]);
    interpreter.input(0).unwrap().into_slice().unwrap()[0] = 5f32;
    assert_eq!(interpreter.output(0).unwrap().as_slice(), Ok(&[-2f32, -4.0][..]));
    assert_eq!(call(&mut interpreter, &[]), [-10.0, -4.0]);
    assert_eq!(interpreter.output(0).unwrap().as_bytes().as_ptr(), address);
    assert_eq!(address.addr() % 64, 0);
}

#[test]
fn moves_to_another_thread() {
    let mut interpreter = open(two_steps());
    assert_eq!(thread::spawn(move || call(&mut interpreter, &[&[1.0, 2.0]])).join().unwrap(), [-2.0, -4.0]);
}

#[test]
fn threads_change_no_result_and_allocate_nothing() {
    let numbers = |len: i32| Vec::from_iter((0..len).map(|index| (index % 13) as f32));
    let file = Model::build(|model| {
        let input = model.input(TensorType::Float32, &[1024, 128]);
        let (weights, output) = (model.constant(&numbers(128 * 128)), model.like(input));
        model.at(weights).shape = vec![128, 128];
        model.operator(FullyConnected, &[input, weights], &[output]);
        vec![output]
    });
    let mut interpreter = open(file);
    let alone = call(&mut interpreter, &[&numbers(1024 * 128)]);
    interpreter.set_threads(2);
    assert_eq!(allocation_counter::measure(|| interpreter.invoke().unwrap()).count_total, 0);
    assert!(call(&mut interpreter, &[]) == alone);
}

#[test]
#[allow(unsafe_code)]
fn a_mapped_or_unaligned_file_gives_the_same_results() {
    struct Unaligned(HeapArena);
    impl AsRef<[u8]> for Unaligned {
        fn as_ref(&self) -> &[u8] {
            &self.0[1..]
        }
    }
    let shifted = HeapArena::from(&[&[0], &fs::read(DIGITS).unwrap()[..]].concat()[..]);
    // SAFETY: nothing writes to the example's model.
    let mapped = unsafe { owned::Model::map(DIGITS) }.unwrap();
    let models =
        [owned::Model::read(DIGITS).unwrap(), mapped, owned::Model::new(Unaligned(shifted)).unwrap()];
    let [read, mapped, unaligned] = models.map(|model| {
        let mut interpreter = OwnedInterpreter::new(model, Options::default()).unwrap();
        interpreter.input("pixels").unwrap().set_real(&[9.0; 64]).unwrap();
        interpreter.invoke().unwrap();
        interpreter.output(0).unwrap().as_bytes().to_vec()
    });
    assert!(read.iter().any(|&score| score != read[0]));
    assert_eq!((&mapped, &unaligned), (&read, &read));
}

#[test]
fn a_short_or_foreign_file_is_refused_at_once() {
    let bytes = fs::read(DIGITS).unwrap();
    assert!(owned::Model::new(bytes[..bytes.len() - 64].to_vec()).is_err());
    let foreign = owned::Model::read(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"));
    assert_eq!(foreign.err().unwrap().kind(), io::ErrorKind::InvalidData);
}

#[test]
fn preserves_every_tensor_on_request() {
    let doubled = TensorId { subgraph: 0, index: 2 };
    assert!(open(two_steps()).buffer(doubled).is_err());
    let mut options = Options::default();
    options.config.preserve = Preserve::Everything;
    let mut interpreter = OwnedInterpreter::new(owned::Model::new(two_steps()).unwrap(), options).unwrap();
    call(&mut interpreter, &[&[1.0, 2.0]]);
    assert_eq!(**interpreter.buffer(doubled).unwrap(), *[2f32, 4.0].map(f32::to_le_bytes).as_flattened());
}

#[test]
fn signatures_share_variables_that_outlast_a_resize() {
    let mut interpreter = open(Model::build(|model| {
        let scale = model.subgraph(|model| {
            let ([input], total) = (model.floats([1]), model.handle("total"));
            let total = model.read(total, 1);
            vec![model.apply(Mul, &[input, total])]
        });
        model.signature("scale", scale);
        model.signature("add", 0);
        let ([input], total) = (model.floats([1]), model.handle("total"));
        let old = model.read(total, 1);
        let new = model.apply(Add, &[input, old]);
        model.assign(total, new);
        vec![new]
    }));
    assert_eq!(call(&mut interpreter, &[&[3.0]]), [3.0]);
    interpreter.select_signature("scale").unwrap();
    interpreter.resize(interpreter.signature().inputs[0], Shape::new([2]).unwrap()).unwrap();
    assert_eq!(interpreter.invoke().unwrap_err().cause, Cause::NotPrepared);
    interpreter.prepare().unwrap();
    assert_eq!(call(&mut interpreter, &[&[1.0, 2.0]]), [3.0, 6.0]);

    interpreter.select_signature("add").unwrap();
    assert_eq!(call(&mut interpreter, &[]), [6.0]);
    interpreter.reset().unwrap();
    assert_eq!(call(&mut interpreter, &[]), [3.0]);
    assert_eq!(interpreter.select_signature("other").unwrap_err().cause, Cause::NoSuch("signature"));
}

#[test]
fn an_invocation_can_be_cancelled_and_repeated() {
    let mut interpreter = open(two_steps());
    interpreter.input(0).unwrap().set(&[1f32, 2.0]).unwrap();
    let cancelled = interpreter.invoke_signature(0, Some(&AtomicBool::new(true)));
    assert_eq!(cancelled.unwrap_err().cause, Cause::Cancelled);
    interpreter.invoke_signature(0, Some(&AtomicBool::new(false))).unwrap();
    assert_eq!(interpreter.output(0).unwrap().as_slice(), Ok(&[-2f32, -4.0][..]));
}
