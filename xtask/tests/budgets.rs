//! Emulated counts repeat exactly, so a change that costs time or memory shows here.

use std::fs;

use flatling_tests::random::{Network, Sliding};
use xtask::board::Core;
use xtask::cost::Cost;

/// A small network with the layers of the usual ones.
fn network() -> Vec<u8> {
    let mut network = Network::new(0, false);
    let input = network.input(&[1, 24, 24, 3]);
    let mut value = network.conv(input, 16, 1, Sliding::square(3, 2));
    let branch = network.depthwise(value, 1, Sliding::square(3, 1));
    let branch = network.conv(branch, 16, 1, Sliding::square(1, 1));
    value = network.plus(value, branch);
    value = network.conv(value, 32, 1, Sliding::square(3, 1));
    value = network.pool(value, true, Sliding::square(2, 2));
    value = network.dense(value, 64, 6 * 6 * 32);
    value = network.softmax(value);
    network.finish(value)
}

/// `budget` is the instructions and the arena when they were last recorded. Compilers differ a little.
fn check(core: Core, is_loaded: bool, budget: (usize, usize)) {
    let model = tempfile::NamedTempFile::new().unwrap();
    fs::write(&model, network()).unwrap();
    let cost = Cost::measure(model.path(), core, is_loaded).unwrap();
    assert!(cost.instructions <= budget.0 + budget.0 / 25 && cost.arena <= budget.1, "{cost:?}");
    assert!(cost.stack <= 2048 && cost.load_stack <= 5120, "{cost:?}");
}

#[test]
fn cortex_m0() {
    check(Core::M0, false, (2_801_160, 11_232));
}

#[test]
fn cortex_m4() {
    check(Core::M4, false, (1_231_880, 7552));
}

#[test]
fn cortex_m4_loaded() {
    check(Core::M4, true, (1_344_240, 8856));
}

#[test]
fn cortex_m55() {
    check(Core::M55, false, (245_156, 6912));
}

#[test]
fn risc_v() {
    check(Core::Rv32, false, (2_158_416, 11_232));
}
