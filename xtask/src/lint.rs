//! rustfmt and clippy, on every crate and for every target.

use std::process::Command;

use anyhow::Result;
use xtask::board::Core;
use xtask::setup::firmware_cargo;
use xtask::{cargo, run};

/// The crates that are built for every core.
const FIRMWARE: [&str; 2] = ["no_std_example", "tests/on_target"];

pub fn main() -> Result<()> {
    let deny = |command: &mut Command| run(command.args(["--locked", "--quiet", "--", "-D", "warnings"]));
    // In this profile the macros are the ones that firmware is built with, so they are compiled once.
    let for_core = |folder, target| {
        let mut clippy = firmware_cargo(folder, "clippy", target)?;
        clippy.arg("--release");
        anyhow::Ok(clippy)
    };
    run(cargo(".").args(["fmt", "--all", "--check"]))?;
    for folder in FIRMWARE.into_iter().chain(["examples/embassy"]) {
        run(cargo(folder).args(["fmt", "--check"]))?;
    }
    deny(cargo(".").args(["clippy", "--workspace", "--all-targets"]))?;
    for core in Core::ALL {
        deny(&mut for_core("runtime", core.target())?)?;
    }
    // The rest differs only between the two architectures.
    for core in [Core::M4, Core::Rv32] {
        for folder in FIRMWARE.into_iter().chain(["bindings/firmware"]) {
            deny(&mut for_core(folder, core.target())?)?;
        }
    }
    for (folder, features) in
        [("no_std_example", "loaded,profile"), ("runtime", "defmt"), ("examples/embassy", "")]
    {
        deny(for_core(folder, Core::M4.target())?.args(["--features", features]))?;
    }
    deny(crate::aarch64::cross_cargo("clippy")?.args(["-p", "flatling-runtime", "--features", "std"]))?;
    // The ESP32-C3 has no atomics.
    deny(&mut for_core("runtime", "riscv32imc-unknown-none-elf")?)
}
