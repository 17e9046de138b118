//! What comparisons with TFLM do not show of its custom operators: early ends, resets and refusals.

use std::f32::consts::TAU;

use flatling_runtime::TensorType::{Bool, Float32, Int8, Int16};
use flatling_runtime::schema::BuiltinOperator::Reshape;
use flatling_runtime::{Cause, HeapArena, TensorType};

use crate::model::{Model, call, load, refusal, run};

fn unary(name: &str, options: &[(&str, f64)], dtype: TensorType, [input, output]: [i32; 2]) -> HeapArena {
    Model::build(|model| {
        let (input, output) = (model.input(dtype, &[input]), model.tensor(dtype, &[output]));
        model.custom(name, options, &[input], &[output]);
        vec![output]
    })
}

#[test]
fn a_circular_buffer_ends_invocations_until_its_period_is_over() {
    let model = Model::build(|model| {
        let (input, buffer) = (model.input(Int8, &[1, 1, 1, 1]), model.tensor(Int8, &[1, 3, 1, 1]));
        model.at(buffer).is_variable = true;
        model.custom("CIRCULAR_BUFFER", &[("cycles_max", 2.0)], &[input], &[buffer]);
        vec![model.apply(Reshape, &[buffer]), buffer]
    });
    let mut interpreter = load(&model);
    for _ in 0..2 {
        for (window, waits) in [([0i8, 0, 1], true), ([0, 1, 2], false), ([1, 2, 3], true)] {
            interpreter.input(0).unwrap().set(&window[2..]).unwrap();
            interpreter.invoke().unwrap();
            assert_eq!(interpreter.ended_early(), waits);
            let output = |index| interpreter.output(index).map(|output| output.as_slice::<i8>().unwrap());
            assert_eq!(output(0), if waits { Err(Cause::EndedEarly.into()) } else { Ok(&window[..]) });
            assert_eq!(output(1), Ok(&window[..]));
        }
        interpreter.reset().unwrap();
    }
}

#[test]
fn a_framer_gives_zeros_until_it_has_a_frame() {
    let model = Model::build(|model| {
        let (input, outputs) =
            (model.input(Int16, &[2]), [model.tensor(Int16, &[1, 3]), model.tensor(Bool, &[])]);
        let options = [("frame_size", 3.0), ("frame_step", 2.0), ("prefill", 0.0)];
        model.custom("SignalFramer", &options, &[input], &outputs);
        outputs.into()
    });
    let mut interpreter = load(&model);
    for _ in 0..2 {
        for (input, frame, valid) in
            [([1i16, 2], [0i16; 3], 0), ([3, 4], [1, 2, 3], 1), ([5, 6], [3, 4, 5], 1)]
        {
            interpreter.input(0).unwrap().set(&input).unwrap();
            interpreter.invoke().unwrap();
            assert_eq!(interpreter.output(0).unwrap().as_slice(), Ok(&frame[..]));
            assert_eq!(interpreter.output(1).unwrap().as_bytes(), [valid]);
        }
        interpreter.reset().unwrap();
    }
}

#[test]
fn a_delay_may_be_longer_than_its_input() {
    let model = unary("SignalDelay", &[("delay_length", 3.0)], Int16, [2, 2]);
    let mut interpreter = load(&model);
    let outputs = [[1i16, 2], [3, 4], [5, 6]].map(|input| run::<_, i16>(&mut interpreter, &[&input]));
    assert_eq!(outputs, [[[0, 0]], [[0, 1]], [[2, 3]]]);
}

#[test]
fn the_fft_follows_its_definition_and_has_an_inverse() {
    let mut rng = fastrand::Rng::with_seed(1);
    for len in [4, 6, 10, 16, 36, 50, 64, 240] {
        let signal: Vec<_> = (0..len).map(|_| rng.f32() - 0.5).collect();
        let term = |bin: i32, time: i32| -TAU * (bin * time % len) as f32 / len as f32;
        let sum = |bin, wave: fn(f32) -> f32| {
            signal.iter().zip(0..).map(|(x, time)| x * wave(term(bin, time))).sum()
        };
        let expected: Vec<f32> =
            (0..=len / 2).flat_map(|bin| [sum(bin, f32::cos), sum(bin, f32::sin)]).collect();

        let options = [("fft_length", len.into())];
        let spectrum = call(&mut load(&unary("SignalRfft", &options, Float32, [len, len + 2])), &[&signal]);
        assert!(flatling_tests::sqnr_db(&expected, &spectrum[0]) > 100.0, "length {len}");
        let back = call(&mut load(&unary("SignalIrfft", &options, Float32, [len + 2, len])), &[&spectrum[0]]);
        assert!(flatling_tests::sqnr_db(&signal, &back[0]) > 100.0, "length {len}");
    }
}

#[test]
fn options_must_agree_with_the_shapes() {
    let fft = |len, sizes| refusal(&unary("SignalRfft", &[("fft_length", len)], Int16, sizes));
    assert!(fft(14.0, [14, 16]).contains("prime factor above 5"));
    assert!(fft(16.0, [20, 18]).contains("does not fit the FFT"));
    assert!(fft(16.0, [16, 16]).contains("size does not follow"));
    assert!(fft(-16.0, [16, 18]).contains("`fft_length`"));
    assert!(refusal(&unary("SignalDelay", &[("delay_length", 1e9)], Int16, [2, 2])).contains("1 GiB"));
}

#[test]
fn detection_keeps_the_best_of_overlapping_boxes() {
    let detect = |by_class: f64| {
        let model = Model::build(|model| {
            let inputs = [model.input(Float32, &[1, 3, 4]), model.input(Float32, &[1, 3, 2])];
            let anchors = model.constant(&[1f32, 1.0, 2.0, 2.0, 1.0, 1.25, 2.0, 2.0, 9.0, 9.0, 2.0, 2.0]);
            let outputs = [&[1, 3, 4][..], &[1, 3], &[1, 3], &[1]].map(|shape| model.tensor(Float32, shape));
            let mut options =
                vec![("max_detections", 3.0), ("num_classes", 2.0), ("use_regular_nms", by_class)];
            options.extend([("nms_score_threshold", 0.3), ("nms_iou_threshold", 0.5)]);
            options.extend(
                ["y_scale", "x_scale", "h_scale", "w_scale", "max_classes_per_detection"]
                    .map(|key| (key, 1.0)),
            );
            model.custom(
                "TFLite_Detection_PostProcess",
                &options,
                &[inputs[0], inputs[1], anchors],
                &outputs,
            );
            outputs.into()
        });
        call(&mut load(&model), &[&[0.0; 12], &[0.8, 0.1, 0.1, 0.9, 0.5, 0.2]])
    };
    let (left, right, far) = ([0.0, 0.0, 2.0, 2.0], [0.0, 0.25, 2.0, 2.25], [8.0, 8.0, 10.0, 10.0]);
    assert_eq!(
        detect(0.0),
        [[right, far, [0.0; 4]].concat(), vec![1.0, 0.0, 0.0], vec![0.9, 0.5, 0.0], vec![2.0]]
    );
    assert_eq!(
        detect(1.0),
        [[right, left, far].concat(), vec![1.0, 0.0, 0.0], vec![0.9, 0.8, 0.5], vec![3.0]]
    );
}
