//! What random valid models do not show about the recurrent layers and the other products.

#[allow(dead_code)]
#[path = "interpreter/model.rs"]
mod model;

use flatling_runtime::{Config, Element, HeapArena, Interpreter, Mode, Plan, TensorType, kernels};
use flatling_schema::options::{SequenceLstmOptions, SvdfOptions, TransposeConvOptions};
use flatling_schema::{Activation, BuiltinOperator, Padding, owned};
use model::{Model, load, refusal, run};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn shaped<T: Element>(m: &mut Model, values: &[T], shape: &[i32]) -> i32 {
    let tensor = m.constant(values);
    m.at(tensor).shape = shape.into();
    tensor
}

fn with_scale(m: &mut Model, tensor: i32, scale: f32) -> i32 {
    let quantization =
        owned::Quantization { scales: vec![scale], zero_points: vec![0], ..Default::default() };
    m.at(tensor).quantization = Some(quantization);
    tensor
}

fn variable(m: &mut Model, dtype: TensorType, shape: &[i32]) -> i32 {
    let tensor = m.tensor(dtype, shape);
    m.at(tensor).is_variable = true;
    tensor
}

/// A float LSTM of two units, after `change` has had its way with the operands.
fn lstm(change: impl FnOnce(&mut Model, &mut [i32; 24])) -> HeapArena {
    Model::build(|m| {
        let mut inputs = [-1; 24];
        inputs[0] = m.input(TensorType::Float32, &[1, 3, 2]);
        inputs[1..9].fill(shaped(m, &[0.5f32; 4], &[2, 2]));
        inputs[12..16].fill(m.constant(&[0.0f32; 2]));
        inputs[18..20].fill_with(|| variable(m, TensorType::Float32, &[1, 2]));
        change(m, &mut inputs);
        let output = m.like(inputs[0]);
        m.operator(BuiltinOperator::UnidirectionalSequenceLstm, &inputs, &[output]).options =
            SequenceLstmOptions { activation: Activation::Tanh, ..Default::default() }.into();
        vec![output]
    })
}

#[test]
fn an_lstm_keeps_its_state_until_a_reset() {
    let model = lstm(|_, _| {});
    let mut interpreter = load(&model);
    let first = model::call(&mut interpreter, &[&[1.0; 6]]);
    // Every gate's sum is 1 at the first step.
    let gate = 1.0 / (1.0 + (-1.0f32).exp());
    assert!((first[0][0] - gate * (gate * 1.0f32.tanh()).tanh()).abs() < 1e-6);
    assert_ne!(model::call(&mut interpreter, &[&[1.0; 6]]), first);
    interpreter.reset().unwrap();
    assert_eq!(model::call(&mut interpreter, &[&[1.0; 6]]), first);
}

#[test]
fn an_lstm_names_what_is_wrong_with_it() {
    type Change = fn(&mut Model, &mut [i32; 24]);
    let cases: [(Change, &str); 9] = [
        (|_, inputs| inputs[1] = -1, "CIFG"),
        (|_, inputs| inputs[10] = inputs[12], "peephole"),
        (|_, inputs| inputs[16] = inputs[1], "projection"),
        (|_, inputs| inputs[23] = inputs[12], "layer normalization"),
        (|_, inputs| inputs[3] = inputs[12], "wrong shape"),
        (|m, inputs| inputs[13] = m.constant(&[0i32; 2]), "wrong type"),
        (|_, inputs| inputs[19] = inputs[18], "another operand"),
        (|m, inputs| m.at(inputs[18]).is_variable = false, "not a variable"),
        (|m, inputs| m.at(inputs[19]).shape = vec![1, 1], "wrong size"),
    ];
    for (change, expected) in cases {
        let found = refusal(&lstm(change));
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn svdf_multiplies_its_scales_in_double_precision() {
    // With these scales, TensorFlow Lite Micro's result steps up between these two biases.
    let biases = [1_763_867_623, 1_763_867_624];
    let model = Model::build(|m| {
        let operands = [
            (m.input(TensorType::Int8, &[1, 1]), 1.0),
            (shaped(m, &[0i8; 2], &[2, 1]), 1.0),
            (shaped(m, &[0i16; 2], &[2, 1]), 9.464_486e-4),
            (m.constant(&biases), 1.0),
            (variable(m, TensorType::Int16, &[1, 2]), 7.218_119e-5),
            (m.tensor(TensorType::Int8, &[1, 2]), 1.0),
        ];
        let [inputs @ .., output] = operands.map(|(tensor, scale)| with_scale(m, tensor, scale));
        m.operator(BuiltinOperator::Svdf, &inputs, &[output]).options =
            SvdfOptions { rank: 1, ..Default::default() }.into();
        vec![output]
    });
    assert_eq!(run::<i8, i8>(&mut load(&model), &[&[0]]), [[120, 121]]);
}

#[test]
fn one_weight_scale_is_multiplied_in_double_precision() {
    let model = Model::build(|m| {
        let operands = [
            (m.input(TensorType::Int16, &[1, 1]), 7.218_119e-5),
            (shaped(m, &[127i8], &[1, 1]), 9.464_486e-4),
            (m.tensor(TensorType::Int16, &[1, 1]), 1.0 / 131_072.0),
        ];
        let [inputs @ .., output] = operands.map(|(tensor, scale)| with_scale(m, tensor, scale));
        m.operator(BuiltinOperator::FullyConnected, &inputs, &[output]);
        vec![output]
    });
    assert_eq!(run::<i16, i16>(&mut load(&model), &[&[28_000]]), [[31_841]]);
}

/// One axis of a transposed convolution. The output's length need not suit the input's.
#[derive(Clone, Copy, Debug)]
struct Axis {
    input: i32,
    output: i32,
    taps: i32,
    stride: i32,
}

impl Axis {
    fn any() -> impl Strategy<Value = Self> {
        (1..6, 1..14, 1..6, prop_oneof![4 => 1..7, 1 => Just(65_535)])
            .prop_map(|(input, output, taps, stride)| Self { input, output, taps, stride })
    }

    /// Each input position, tap and output position that belong together.
    fn links(self, padding: Padding) -> impl Iterator<Item = [i32; 3]> {
        let Self { input, output, taps, stride } = self;
        let excess = (output - 1) / stride * stride + taps - output;
        let crop = if padding == Padding::Same { excess.max(0) / 2 } else { 0 };
        (0..input * taps)
            .map(move |index| [index / taps, index % taps, index / taps * stride + index % taps - crop])
            .filter(move |link| (0..output).contains(&link[2]))
    }
}

fn check_transpose_conv([y, x]: [Axis; 2], padding: Padding, filters: i32) {
    const CHANNELS: i32 = 3;
    let numbers = |len: i32| Vec::from_iter((0..len).map(|index| (index * index % 11 - 5) as f32));
    let (input, weights) =
        (numbers(y.input * x.input * CHANNELS), numbers(filters * y.taps * x.taps * CHANNELS));
    let mut expected = numbers(filters).repeat((y.output * x.output) as usize);
    for [from_y, tap_y, to_y] in y.links(padding) {
        for [from_x, tap_x, to_x] in x.links(padding) {
            for (filter, channel) in (0..filters * CHANNELS).map(|index| (index / CHANNELS, index % CHANNELS))
            {
                expected[((to_y * x.output + to_x) * filters + filter) as usize] += input
                    [((from_y * x.input + from_x) * CHANNELS + channel) as usize]
                    * weights[(((filter * y.taps + tap_y) * x.taps + tap_x) * CHANNELS + channel) as usize];
            }
        }
    }

    let model = Model::build(|m| {
        let shape = [1, y.output, x.output, filters];
        let inputs = [
            m.constant(&shape),
            shaped(m, &weights, &[filters, y.taps, x.taps, CHANNELS]),
            m.input(TensorType::Float32, &[1, y.input, x.input, CHANNELS]),
            m.constant(&numbers(filters)),
        ];
        let output = m.tensor(TensorType::Float32, &shape);
        m.operator(BuiltinOperator::TransposeConv, &inputs, &[output]).options =
            TransposeConvOptions { padding, stride_y: y.stride, stride_x: x.stride, ..Default::default() }
                .into();
        vec![output]
    });
    for mode in [Mode::Loaded, Mode::Hosted] {
        let plan = Plan::new(&model, Config { mode, ..Config::new(kernels::ALL) }).unwrap();
        let found = model::call(&mut Interpreter::new(plan.program(), &mut plan.arena()).unwrap(), &[&input]);
        assert_eq!(found[0], expected, "{mode:?}");
    }
}

#[test]
fn transpose_conv_equals_scattering() {
    let config =
        ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let paddings = prop_oneof![Just(Padding::Same), Just(Padding::Valid)];
    // With many filters, a piece ends within a row of the output.
    let filters = prop_oneof![1..4, Just(200)];
    proptest!(config, |(axes in [Axis::any(), Axis::any()], padding in paddings, filters in filters)| {
        check_transpose_conv(axes, padding, filters);
    });
}
