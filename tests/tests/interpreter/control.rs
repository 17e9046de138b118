//! IF and WHILE.

use flatling_runtime::schema::BuiltinOperator::{Add, Custom, Less, Mul, While};
use flatling_runtime::{Cause, Config, HeapArena, kernels};

use crate::model::{Model, call, load, load_with, plan, refusal};

fn scaling(model: &mut Model, factor: f32) -> Vec<i32> {
    let [input] = model.floats([1]);
    vec![model.apply_with(Mul, input, factor)]
}

#[test]
fn if_takes_the_branch_that_the_data_picks() {
    let model = Model::build(|model| {
        let [input] = model.floats([1]);
        let is_negative = model.apply_with(Less, input, 0.0);
        let branches = [-1.0, 10.0].map(|factor| model.subgraph(|model| scaling(model, factor)));
        model.branch(is_negative, branches, &[input])
    });
    let mut interpreter = load(&model);
    for (input, expected) in [(-2.0, 2.0), (3.0, 30.0), (-4.0, 4.0)] {
        assert_eq!(call(&mut interpreter, &[&[input]]), [[expected]]);
    }
}

#[test]
fn a_body_may_hand_one_variable_to_another() {
    for (turns, expected) in [(0.0, [[0.0], [1.0]]), (1.0, [[1.0], [0.0]]), (10.0, [[55.0], [34.0]])] {
        let fibonacci = Model::build(|model| {
            let inputs = model.floats([1, 1]);
            model.repeat(turns, &inputs, |model| {
                let [last, before] = model.floats([1, 1]);
                vec![model.apply(Add, &[last, before]), last]
            })
        });
        assert_eq!(call(&mut load(&fibonacci), &[&[0.0], &[1.0]]), expected);
    }
}

#[test]
fn a_variable_that_passes_through_costs_no_copy() {
    let model = Model::build(|model| {
        let inputs = model.floats([1, 1000]);
        model.repeat(3.0, &inputs, |model| [scaling(model, 2.0), model.floats([1000]).into()].concat())
    });
    assert!(plan(&model).unwrap().sizes().scratch < 4100);
    assert_eq!(call(&mut load(&model), &[&[1.0], &[7.0; 1000]]), [vec![8.0], vec![7.0; 1000]]);
}

/// Loops of `turns` each, one inside the other, around a doubling.
fn nested_loops(depth: usize, turns: f32) -> HeapArena {
    fn level(model: &mut Model, depth: usize, turns: f32) -> Vec<i32> {
        if depth == 0 {
            return scaling(model, 2.0);
        }
        let input = model.floats([1]);
        model.repeat(turns, &input, |model| level(model, depth - 1, turns))
    }
    Model::build(|model| level(model, depth, turns))
}

#[test]
fn the_limit_counts_all_loops_of_one_invocation() {
    let model = nested_loops(2, 3.0);
    let limited = |loop_limit| load_with(&model, Config { loop_limit, ..Config::new(kernels::ALL) });
    let mut interpreter = limited(12);
    for _ in 0..2 {
        assert_eq!(call(&mut interpreter, &[&[1.0]]), [[512.0]]);
    }

    let mut interpreter = limited(10);
    interpreter.input(0).unwrap().set(&[1f32]).unwrap();
    let error = interpreter.invoke().unwrap_err();
    assert_eq!((error.cause, error.subgraph, error.operator.unwrap().code), (Cause::LoopLimit(10), 2, While));
    assert!(interpreter.output(0).is_err());
}

#[test]
fn nesting_is_bounded() {
    assert_eq!(call(&mut load(&nested_loops(8, 1.0)), &[&[1.0]]), [[2.0]]);
    assert!(refusal(&nested_loops(9, 1.0)).contains("nested more than 8 deep"));
}

/// A subgraph that has `calls` IFs, all of whose branches are `callee`.
fn calling(model: &mut Model, callee: i32, calls: usize) -> Vec<i32> {
    let (input, condition) = (model.floats([1]).to_vec(), model.truth(true));
    (0..calls).fold(input, |value, _| model.branch(condition, [callee; 2], &value))
}

#[test]
fn cycles_are_refused() {
    assert!(refusal(&Model::build(|model| calling(model, 0, 1))).contains("calls itself"));
    let mutual = Model::build(|model| {
        let other = model.subgraph(|model| calling(model, 0, 1));
        calling(model, other, 1)
    });
    assert!(refusal(&mutual).contains("calls itself"));
}

#[test]
fn a_small_file_cannot_ask_for_exponential_work() {
    let model = Model::build(|model| {
        let leaf = model.subgraph(|model| scaling(model, 1.0));
        let top = (0..7).fold(leaf, |callee, _| model.subgraph(|model| calling(model, callee, 10)));
        calling(model, top, 1)
    });
    assert!(refusal(&model).contains("reuses its subgraphs"));
}

#[test]
fn a_subgraph_must_fit_its_caller() {
    let refusal_of = |callee: fn(&mut Model) -> Vec<i32>| {
        refusal(&Model::build(|model| {
            let callee = model.subgraph(callee);
            calling(model, callee, 1)
        }))
    };
    assert!(refusal_of(|model| model.floats([2]).into()).contains("changes its size"));
    assert!(refusal_of(|model| model.floats([1, 1]).into()).contains("number of inputs"));
    assert!(refusal_of(|model| model.floats([1]).repeat(2)).contains("number of outputs"));
    assert!(
        refusal_of(|model| model.floats([1]).map(|_| model.truth(true)).into()).contains("tensor's type")
    );
    assert!(refusal(&Model::build(|model| calling(model, -1, 1))).contains("subgraph that it lacks"));
}

#[test]
fn an_error_names_the_subgraph_where_it_arises() {
    let model = Model::build(|model| {
        let input = model.floats([1]);
        model.repeat(1.0, &input, |model| {
            let doubled = scaling(model, 2.0);
            vec![model.apply(Custom, &doubled)]
        })
    });
    assert!(refusal(&model).starts_with("subgraph 2: operator 1 (CUSTOM"), "{}", refusal(&model));
}
