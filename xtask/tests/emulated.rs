//! The recorded cases and random networks, on each emulated core, loaded and built in.

use std::fs;

use flatling_cases::{Case, put_chunk};
use flatling_runtime::{Config, Mode, Plan, kernels};
use flatling_tests::{fixture, random};
use xtask::board::{Board, Core};
use xtask::firmware::Build;

/// The size of the firmware's buffer for the file, less room for one more case.
const FILE_BYTES: usize = 1400 << 10;

/// `FLATLING_RANDOM_CASES` asks for a longer run.
fn random_cases() -> u64 {
    std::env::var("FLATLING_RANDOM_CASES").map_or(400, |count| count.parse().unwrap())
}

fn check_on(core: Core) {
    let folder = tempfile::tempdir().unwrap();
    let elf = folder.path().join("on_target.elf");
    Build { folder: "tests/on_target", program: "on-target", ..Build::digits(core) }.write(&elf).unwrap();

    let mut all = Vec::new();
    for entry in fs::read_dir(fixture("operators")).unwrap() {
        all.extend(fs::read(entry.unwrap().path()).unwrap());
    }
    for seed in 0..random_cases() {
        let model = random::chain(seed);
        let (inputs, outputs) = random::reference(&model, seed);
        Case { name: &format!("random chain {seed}"), model: &model, inputs: &inputs, outputs: &outputs }
            .put(&mut all);
    }

    // A plan refers to kernels by position, and firmware lacks those for hosts.
    let kernels =
        Vec::from_iter(kernels::ALL.iter().copied().filter(|kernel| !kernel.name().contains("HOSTED")));
    let mut cases = flatling_cases::parse(&all).peekable();
    while cases.peek().is_some() {
        let (mut file, mut count) = (Vec::new(), 0);
        while let Some(case) = cases.next_if(|_| file.len() < FILE_BYTES) {
            let plan = |mode| {
                Plan::new(case.model, Config { backend: core.backend(), mode, ..Config::new(&kernels) })
                    .unwrap()
            };
            case.put(&mut file);
            put_chunk(&mut file, &(plan(Mode::Loaded).sizes().loaded_arena() as u32).to_le_bytes());
            put_chunk(&mut file, plan(Mode::BuiltIn).as_bytes());
            count += 1;
        }
        fs::write(elf.with_extension("cases"), file).unwrap();
        let printed = Board::of(core).run(&elf).unwrap();
        assert_eq!(printed.number("passed").unwrap(), count);
        assert_eq!(printed.text("backend").unwrap(), core.backend().name());
    }
}

#[test]
fn cortex_m0() {
    check_on(Core::M0);
}

#[test]
fn cortex_m4() {
    check_on(Core::M4);
}

#[test]
fn cortex_m55() {
    check_on(Core::M55);
}

#[test]
fn risc_v() {
    check_on(Core::Rv32);
}
