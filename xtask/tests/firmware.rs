//! What firmware built from the public API and the macros holds, and does.

use std::fs;
use std::path::{Path, PathBuf};

use flatling_tests::random::{self, Network, Sliding};
use tempfile::TempDir;
use xtask::board::{Board, Core, Printed};
use xtask::elf::Image;
use xtask::firmware::{Build, run_checked};

/// A model file in a folder of its own.
struct Project(TempDir);

impl Project {
    fn new(model: &[u8]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::write(project.model(), model).unwrap();
        project
    }

    fn model(&self) -> PathBuf {
        self.0.path().join("model.tflite")
    }

    fn run(&self, core: Core, board: Board, features: &[&str]) -> (Image, Printed) {
        run_checked(&self.model(), core, board, features).unwrap()
    }
}

fn dense_model(seed: u64) -> Vec<u8> {
    let mut network = Network::new(seed, false);
    let input = network.input(&[1, 24]);
    let logits = network.dense(input, 10, 24);
    network.finish(logits)
}

/// Odd sizes everywhere, so that nothing happens to be aligned.
fn odd_model() -> Vec<u8> {
    let mut network = Network::new(1, false);
    let input = network.input(&[1, 9, 7, 3]);
    let mut value = network.conv(input, 7, 1, Sliding::square(3, 1));
    let branch = network.depthwise(value, 1, Sliding::square(3, 1));
    let branch = network.conv(branch, 7, 1, Sliding::square(1, 1));
    value = network.plus(value, branch);
    value = network.pool(value, true, Sliding::square(2, 2));
    value = network.dense(value, 9, 5 * 4 * 7);
    value = network.softmax(value);
    network.finish(value)
}

const OTHER_KERNELS: [&str; 4] = ["conv::Conv<", "depthwise::Depthwise<", "ops::pool::", "softmax::"];

#[test]
fn links_only_the_kernels_that_the_model_uses_and_no_allocator() {
    for features in [&[][..], &["loaded"]] {
        let (small, _) = Project::new(&dense_model(0)).run(Core::M4, Board::of(Core::M4), features);
        let (large, _) = Project::new(&odd_model()).run(Core::M4, Board::of(Core::M4), features);
        assert!(small.mentions("dense::Int8Vector<"));
        for kernel in OTHER_KERNELS {
            assert!(large.mentions(kernel) && !small.mentions(kernel), "{kernel} with {features:?}");
        }
        for image in [small, large] {
            assert!(!image.mentions("<f32>") && !image.mentions("rust_alloc") && !image.mentions("alloc::"));
            for planner in ["prepare::lower::", "prepare::placement::"] {
                assert_eq!(image.mentions(planner), !features.is_empty(), "{planner} with {features:?}");
            }
        }
    }
}

#[test]
fn the_dsp_back_end_is_chosen_without_target_features() {
    fn mentions_a_thumb_feature(path: &Path) -> bool {
        match fs::read_dir(path) {
            Ok(mut entries) => entries.any(|entry| mentions_a_thumb_feature(&entry.unwrap().path())),
            Err(_) => ["\"dsp\"", "\"mve\""]
                .iter()
                .any(|name| fs::read_to_string(path).unwrap().contains(&format!("target_feature = {name}"))),
        }
    }
    assert!(!mentions_a_thumb_feature(&xtask::root().join("runtime/src")));
    let (_, printed) = Project::new(&dense_model(0)).run(Core::M4, Board::of(Core::M4), &[]);
    assert_eq!(printed.text("backend").unwrap(), "arm-dsp");
}

#[test]
fn runs_on_a_core_that_faults_on_unaligned_access() {
    let project = Project::new(&odd_model());
    project.run(Core::M0, Board::MICROBIT, &["microbit"]);
    project.run(Core::M0, Board::MICROBIT, &["microbit", "loaded"]);
}

#[test]
fn a_changed_model_is_built_in_again_and_a_bad_one_is_a_compile_error() {
    let project = Project::new(&dense_model(1));
    let (_, first) = project.run(Core::M4, Board::of(Core::M4), &[]);
    fs::write(project.model(), dense_model(2)).unwrap();
    let (_, second) = project.run(Core::M4, Board::of(Core::M4), &[]);
    assert_ne!(first.text("output_0").unwrap(), second.text("output_0").unwrap());

    fs::write(project.model(), &random::chain(0)[..100]).unwrap();
    let error = Build::measure(Core::M4, &project.model(), &[], &[])
        .write(&project.0.path().join("none.elf"))
        .unwrap_err();
    assert!(error.to_string().contains("model.tflite: the file is truncated"), "{error}");
}

#[test]
fn the_example_classifies_digits_on_every_core() {
    let folder = tempfile::tempdir().unwrap();
    for core in [Core::M0, Core::M4, Core::M55, Core::Rv32] {
        let elf = folder.path().join("digits.elf");
        Build::digits(core).write(&elf).unwrap();
        let printed = Board::of(core).run(&elf).unwrap();
        assert!(printed.number("correct").unwrap() >= 95, "{}", printed.0);
        assert_eq!(printed.text("backend").unwrap(), core.backend().name());
    }
}
