//! Cases whose right answer is worked out here.

use flatling_runtime::TensorType::{self, Float16, Float32, Int4, Int8, Int32, Int64};
use flatling_runtime::{Config, Element, Mode, Plan, kernels};
use flatling_schema::BuiltinOperator::{self, *};
use flatling_schema::options::*;
use flatling_schema::{Activation, owned};

use crate::model::{Model, load, refusal, run};

impl Model {
    fn result(&mut self, code: BuiltinOperator, inputs: &[i32], dtype: TensorType, shape: &[i32]) -> i32 {
        let output = self.tensor(dtype, shape);
        self.operator(code, inputs, &[output]);
        output
    }

    /// Sets the options of the last operator.
    fn options(&mut self, options: impl Into<owned::BuiltinOptions>) {
        self.graph().operators.last_mut().unwrap().options = options.into();
    }

    fn array<T: Element>(&mut self, shape: &[i32], values: &[T]) -> i32 {
        let tensor = self.constant(values);
        self.at(tensor).shape = shape.into();
        tensor
    }

    fn quantized(&mut self, tensor: i32, scales: &[f32], zero_point: i64) -> i32 {
        let (scales, zero_points) = (scales.to_vec(), vec![zero_point; scales.len()]);
        self.at(tensor).quantization =
            Some(owned::Quantization { scales, zero_points, ..Default::default() });
        tensor
    }
}

/// The first output for one input, or the error.
fn outcome<In: Element, Out: Element>(model: &[u8], input: &[In]) -> Result<Vec<Out>, String> {
    let mut interpreter = load(model);
    interpreter.input(0).unwrap().set(input).unwrap();
    interpreter.invoke().map_err(|error| error.to_string())?;
    Ok(interpreter.output(0).unwrap().as_slice().unwrap().to_vec())
}

#[track_caller]
fn assert_fails<In: Element>(model: &[u8], input: &[In], reason: &str) {
    let error = outcome::<In, i32>(model, input).unwrap_err();
    assert!(error.contains(reason), "{error}");
}

#[test]
fn shape_arithmetic_feeds_reshape_and_fill() {
    let file = Model::build(|model| {
        let input = model.input(Float32, &[1, 2, 3]);
        let dims = model.result(Shape, &[input], Int32, &[3]);
        let [zero, one, rest] = [0, 1, -1].map(|value| model.constant(&[value]));
        let batch = model.result(StridedSlice, &[dims, zero, one, one], Int32, &[]);
        model.options(StridedSliceOptions { shrink_axis_mask: 1, ..Default::default() });
        model.at(rest).shape.clear();
        let flat_dims = model.result(Pack, &[batch, rest], Int32, &[2]);
        model.options(PackOptions { count: 2, axis: 0 });
        let half = model.array(&[], &[0.5f32]);
        let halves = model.result(Fill, &[dims, half], Float32, &[1, 2, 3]);
        let sum = model.apply(Add, &[input, halves]);
        vec![model.result(Reshape, &[sum, flat_dims], Float32, &[1, 6])]
    });
    assert_eq!(outcome(&file, &[1f32, 2., 3., 4., 5., 6.]), Ok(vec![1.5f32, 2.5, 3.5, 4.5, 5.5, 6.5]));
}

#[test]
fn a_slice_moves_at_run_time_but_keeps_its_size() {
    let slice = |code, rest: &[i32]| {
        Model::build(|model| {
            let mut inputs = vec![model.constant(&[10, 11, 12, 13, 14]), model.input(Int32, &[1])];
            inputs.extend(rest.iter().map(|&value| model.constant(&[value])));
            vec![model.result(code, &inputs, Int32, &[2])]
        })
    };
    assert_eq!(outcome(&slice(Slice, &[2]), &[3]), Ok(vec![13, 14]));
    assert_fails(&slice(Slice, &[2]), &[4], "out of bounds");
    assert_eq!(outcome(&slice(StridedSlice, &[0, -2]), &[-1]), Ok(vec![14, 12]));
    assert_fails(&slice(StridedSlice, &[0, -2]), &[1], "size changes");
}

#[test]
fn two_slices_of_changing_size_set_an_item_of_a_list() {
    let file = Model::build(|model| {
        let (list, index) = (model.constant(&[10, 11, 12, 13]), model.input(Int32, &[1]));
        let [zero, one, rest, item] = [0, 1, -1, 99].map(|value| model.constant(&[value]));
        let head = model.result(Slice, &[list, zero, index], Int32, &[1]);
        let next = model.apply(Add, &[index, one]);
        let tail = model.result(Slice, &[list, next, rest], Int32, &[1]);
        vec![model.result(Concatenation, &[head, item, tail], Int32, &[4])]
    });
    assert_eq!(outcome(&file, &[0]), Ok(vec![99, 11, 12, 13]));
    assert_eq!(outcome(&file, &[2]), Ok(vec![10, 11, 99, 13]));
    assert_eq!(outcome(&file, &[3]), Ok(vec![10, 11, 12, 99]));
    assert_fails(&file, &[4], "out of bounds");
    assert_fails(&file, &[-1], "length changes");
}

#[test]
fn indices_and_lengths_are_checked_at_each_invocation() {
    let file = |code, dtype, shape: &[i32]| {
        Model::build(|model| {
            let inputs = [model.array(&[1, 3], &[7, 8, 9]), model.input(dtype, &[1])];
            let output = model.result(code, &inputs, Int32, shape);
            match code {
                Gather => model.options(GatherOptions { axis: 1, batch_dims: 0 }),
                _ => model.options(ReverseSequenceOptions { sequence_axis: 1, batch_axis: 0 }),
            }
            vec![output]
        })
    };
    let (gather, reverse) = (file(Gather, Int64, &[1, 1]), file(ReverseSequence, Int32, &[1, 3]));
    assert_eq!(outcome(&gather, &[2i64]), Ok(vec![9]));
    [-1i64, 3, 1 << 32, i64::MIN].iter().for_each(|&index| assert_fails(&gather, &[index], "out of range"));
    assert_eq!(outcome(&reverse, &[2]), Ok(vec![8, 7, 9]));
    [-1, 4].iter().for_each(|&length| assert_fails(&reverse, &[length], "length is out of range"));
}

#[test]
fn integer_arithmetic_checks_its_domain() {
    let file = |code| {
        Model::build(|model| {
            let inputs = [model.constant(&[i32::MIN, -7]), model.input(Int32, &[1])];
            vec![model.apply(code, &inputs)]
        })
    };
    assert_eq!(outcome(&file(Div), &[-1]), Ok(vec![i32::MIN, 7]));
    [Div, FloorDiv, FloorMod].iter().for_each(|&code| assert_fails(&file(code), &[0], "divided by zero"));
    assert_fails(&file(Pow), &[-1], "negative");
}

#[test]
fn an_int32_sum_applies_its_activation() {
    let file = Model::build(|model| {
        let input = model.input(Int32, &[3]);
        let output = model.apply(Add, &[input, input]);
        model.options(AddOptions { activation: Activation::Relu6, ..Default::default() });
        vec![output]
    });
    assert_eq!(outcome(&file, &[-1, 2, 4]), Ok(vec![0, 4, 6]));
}

#[test]
fn space_to_batch_pads_with_the_zero_point() {
    let file = Model::build(|model| {
        let inputs = [model.input(Int8, &[1, 3, 1]), model.constant(&[2]), model.array(&[1, 2], &[1, 0])];
        let output = model.result(SpaceToBatchNd, &inputs, Int8, &[2, 2, 1]);
        model.quantized(inputs[0], &[1.0], -9);
        vec![model.quantized(output, &[1.0], -9)]
    });
    assert_eq!(outcome(&file, &[1i8, 2, 3]), Ok(vec![-9i8, 2, 1, 3]));
}

#[test]
fn compressed_weights_widen_alike_in_tables_and_in_steps() {
    let file = Model::build(|model| {
        let halves = model.array(&[2, 2], &[0x3c00u16, 0xc000, 0x3800, 0]);
        let bytes = model.array(&[2, 2], &[1i8, 2, 3, -4]);
        let nibbles = model.array(&[2, 2], &[0xf7u8, 0x18]);
        (model.at(halves).dtype, model.at(nibbles).dtype) = (Float16, Int4);
        let weights =
            [halves, model.quantized(bytes, &[0.5, 2.0], 1), model.quantized(nibbles, &[1.0, 0.5], 0)];
        weights.map(|weights| model.result(Dequantize, &[weights], Float32, &[2, 2])).into()
    });
    for mode in [Mode::Loaded, Mode::BuiltIn, Mode::Hosted] {
        let plan = Plan::new(&file, Config { mode, ..Config::new(kernels::ALL) }).unwrap();
        let mut arena = plan.arena();
        let found = run::<f32, f32>(
            &mut flatling_runtime::Interpreter::new(plan.program(), &mut arena).unwrap(),
            &[],
        );
        assert_eq!(found, [[1.0, -2.0, 0.5, 0.0], [0.0, 0.5, 4.0, -10.0], [7.0, -1.0, -4.0, 0.5]]);
    }
}

#[test]
fn a_concatenation_grows_over_its_input() {
    let file = Model::build(|model| {
        let inputs = [model.input(Int8, &[4000, 1]), model.input(Int8, &[4000, 15])];
        let output = model.result(Concatenation, &inputs, Int8, &[4000, 16]);
        model.options(ConcatenationOptions { axis: 1, ..Default::default() });
        vec![output]
    });
    assert!(crate::model::plan(&file).unwrap().sizes().loaded_arena() < 72_000);
    let whole: Vec<i8> = (0..64_000).map(|index| (index % 251) as i8).collect();
    let part = |columns: std::ops::Range<usize>| -> Vec<i8> {
        whole.chunks(16).flat_map(|row| row[columns.clone()].to_vec()).collect()
    };
    assert!(run::<i8, i8>(&mut load(&file), &[&part(0..1), &part(1..16)])[0] == whole);
}

#[test]
fn bad_operands_are_refused_at_load() {
    let refused = |code, operands: &[&[i32]]| {
        refusal(&Model::build(|model| {
            let mut inputs = vec![model.input(Float32, &[2, 2])];
            inputs.extend(operands.iter().map(|values| model.constant(values)));
            vec![model.apply(code, &inputs)]
        }))
    };
    for (error, reason) in [
        (refused(StridedSlice, &[&[0], &[2], &[0]]), "a stride is zero"),
        (refused(Slice, &[&[1, 0], &[i32::MAX, 2]]), "out of bounds"),
        (refused(Concatenation, &[&[1], &[2]]), "differ in type"),
        (refused(ReverseV2, &[&[2]]), "an axis is out of range"),
        (refused(ReverseSequence, &[&[1, 1]]), "also the batch axis"),
        (refused(Tile, &[&[i32::MAX, i32::MAX]]), "2^30 elements"),
        (refused(Cumsum, &[&[i32::MIN]]), "an axis is out of range"),
    ] {
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn sines_are_right_at_any_size() {
    let input = [0.0, 1.0, -8000.0, 1e6, 3e30f32];
    let file = Model::build(|model| {
        let input = model.input(Float32, &[5]);
        vec![model.apply(Sin, &[input])]
    });
    for (found, x) in outcome::<f32, f32>(&file, &input).unwrap().into_iter().zip(input) {
        assert!((f64::from(found) - f64::from(x).sin()).abs() < 3e-7, "{found} at {x}");
    }
}
