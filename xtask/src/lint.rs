//! rustfmt and clippy, on every crate and for every target.

use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use xtask::board::Core;
use xtask::setup::firmware_cargo;
use xtask::{cargo, run};

/// The crates outside the workspace.
const FIRMWARE: [&str; 2] = ["no_std_example", "tests/on_target"];

pub fn main() -> Result<()> {
    let deny = |command: &mut Command| run(command.args(["--locked", "--quiet", "--", "-D", "warnings"]));
    run(cargo(".").args(["fmt", "--all", "--check"]))?;
    for folder in FIRMWARE {
        run(cargo(folder).args(["fmt", "--check"]))?;
    }
    deny(cargo(".").args(["clippy", "--workspace", "--all-targets"]))?;
    for core in Core::value_variants() {
        for folder in ["runtime"].into_iter().chain(FIRMWARE) {
            deny(&mut firmware_cargo(folder, "clippy", core.target())?)?;
        }
    }
    deny(firmware_cargo("no_std_example", "clippy", Core::M4.target())?.args(["--features", "loaded"]))?;
    // The ESP32-C3 has no atomics.
    deny(&mut firmware_cargo("runtime", "clippy", "riscv32imc-unknown-none-elf")?)
}
