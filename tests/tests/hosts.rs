//! Each back end that runs here, with and without threads, against the portable loops.
//!
//! `FLATLING_RECORD` names a folder to write the cases to instead, for another machine to check.

use std::{env, fs, thread};

use flatling_cases::Case;
use flatling_runtime::schema::options::BatchMatmulOptions;
use flatling_runtime::{Backend, Operator, Threads};
use flatling_tests::backends;
use flatling_tests::random::{Network, Sliding, chain_up_to, reference};

fn check(name: &str, model: &[u8], threads: &mut Threads) {
    let (inputs, outputs) = reference(model, model.len() as u64);
    let name = &format!("{}, {name}", thread::current().name().unwrap_or_default());
    let case = Case { name, model, inputs: &inputs, outputs: &outputs };
    if let Some(folder) = env::var_os("FLATLING_RECORD") {
        let mut bytes = Vec::new();
        case.put(&mut bytes);
        let (_, path) = tempfile::NamedTempFile::new_in(folder).unwrap().keep().unwrap();
        return fs::write(path, bytes).unwrap();
    }
    for backend in backends().filter(|&backend| backend != Backend::BUILT) {
        case.check_hosted(backend, threads)
            .unwrap_or_else(|failure| panic!("{name} on {backend}: {failure}"));
    }
}

/// Checks the network that `build` makes from each seed, in int8 and in float32.
fn check_seeds(count: u64, build: impl Fn(Network) -> Vec<u8>) {
    let factor = env::var("FLATLING_RANDOM_FACTOR").map_or(1, |factor| factor.parse().unwrap());
    let threads = &mut Threads::new(3.try_into().unwrap()).unwrap();
    for seed in 0..count * factor {
        check(&format!("int8 seed {seed}"), &build(Network::new(seed, true)), threads);
        check(&format!("float seed {seed}"), &build(Network::new(seed, true).in_float()), threads);
    }
}

#[test]
fn the_best_back_end_is_chosen() {
    assert_eq!(backends().last(), Some(Backend::native()));
}

#[test]
fn odd_shapes_and_extreme_values() {
    check_seeds(300, |network| chain_up_to(network, 14));
}

#[test]
fn images_of_several_bands() {
    check_seeds(20, |network| chain_up_to(network, 70));
}

#[test]
fn layers_that_threads_share_by_rows_and_by_channels() {
    check_seeds(1, |mut network| {
        let input = network.input(&[1, 37, 29, 24]);
        let wide = network.conv(input, 43, 1, Sliding::square(3, 1));
        let filtered = network.depthwise(wide, 1, Sliding::square(3, 1));
        let small = network.conv(filtered, 150, 1, Sliding::square(3, 8));
        let output = network.dense(small, 301, 20 * 150);
        network.finish(output)
    });
}

#[test]
fn winograd_with_every_remainder_of_rows() {
    for (batch, height, width) in [(1, 8, 3), (2, 11, 7), (1, 14, 1), (3, 29, 1), (2, 17, 5)] {
        check_seeds(4, |mut network| {
            let input = network.input(&[batch, height, width, 35]);
            let output =
                network.conv(input, 27, 1, Sliding { taps: [3, width.min(3)], ..Sliding::square(3, 1) });
            network.finish(output)
        });
    }
}

#[test]
fn functions_of_two_values_with_broadcasting() {
    let operators = [
        Operator::Add(Default::default()),
        Operator::Sub(Default::default()),
        Operator::Mul(Default::default()),
        Operator::SquaredDifference,
        Operator::Prelu,
    ];
    let others = [[1, 30, 20, 77], [1, 1, 1, 77], [1, 30, 20, 1], [1, 1, 1, 1]];
    for (operator, other) in operators.iter().flat_map(|operator| others.map(|other| (operator, other))) {
        check_seeds(2, |mut network| {
            let inputs = [network.input(&others[0]), network.input(&other)];
            let output = network.apply(operator.clone(), &inputs);
            network.finish(output)
        });
    }
}

#[test]
fn products_of_two_computed_matrices() {
    for (rows, depth, columns, transpose_right) in [(7, 3, 2, false), (53, 71, 67, false), (50, 18, 29, true)]
    {
        check_seeds(2, |mut network| {
            let right = if transpose_right { [3, columns, depth] } else { [3, depth, columns] };
            let inputs = [network.input(&[2, 3, rows, depth]), network.input(&right)];
            let options = BatchMatmulOptions { transpose_right, ..Default::default() };
            let output = network.apply(Operator::BatchMatmul(options), &inputs);
            network.finish(output)
        });
    }
}

#[test]
fn transposed_convolutions_with_every_crop() {
    for (taps, stride) in [(2, 2), (3, 1), (3, 2), (4, 2), (5, 3), (7, 2)] {
        check_seeds(1, |mut network| {
            let input = network.input(&[2, 9, 5, 19]);
            let output = network.transposed_conv(input, 11, Sliding::square(taps, stride));
            network.finish(output)
        });
    }
}

#[test]
fn transposes_and_reductions_with_partial_tiles() {
    let (mean, greatest) = (Operator::Mean(Default::default()), Operator::ReduceMax(Default::default()));
    let transposes =
        [[0, 3, 1, 2], [0, 2, 3, 1], [2, 0, 3, 1]].map(|axes| (&Operator::Transpose, axes.to_vec()));
    let reductions = [vec![1, 2], vec![3], vec![0, 2]].map(|axes| [(&mean, axes.clone()), (&greatest, axes)]);
    for (operator, axes) in transposes.iter().chain(reductions.as_flattened()) {
        check_seeds(1, |mut network| {
            let input = network.input(&[2, 17, 21, 75]);
            let output = network.along((*operator).clone(), input, axes);
            network.finish(output)
        });
    }
}

#[test]
fn swish_in_one_step() {
    check_seeds(10, |mut network| {
        let input = network.input(&[3, 333]);
        let output = network.swish(input);
        network.finish(output)
    });
}
