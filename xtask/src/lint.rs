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
    let for_core = |folder, target| {
        let mut clippy = firmware_cargo(folder, "clippy", target)?;
        // In the example's profile, all crates share one check of the runtime and one build of the macros.
        for (key, value) in
            [("OPT_LEVEL", "3"), ("LTO", "true"), ("CODEGEN_UNITS", "1"), ("OVERFLOW_CHECKS", "false")]
        {
            clippy.env(format!("CARGO_PROFILE_RELEASE_{key}"), value);
        }
        clippy.arg("--release");
        anyhow::Ok(clippy)
    };
    run(cargo(".").args(["fmt", "--all", "--check"]))?;
    for folder in FIRMWARE.into_iter().chain(["examples/embassy"]) {
        run(cargo(folder).args(["fmt", "--check"]))?;
    }
    // Nothing is linked, so any file can stand for libFuzzer, which then need not be built.
    deny(
        cargo(".")
            .args(["clippy", "--workspace", "--all-targets"])
            .env("CUSTOM_LIBFUZZER_PATH", "./Cargo.toml"),
    )?;
    deny(crate::aarch64::cross_cargo("clippy")?.args(["-p", "flatling-runtime", "--features", "std"]))?;
    for core in Core::ALL {
        let features = if core == Core::M4 { "flatling-runtime/defmt" } else { "" };
        let packages = ["--package=flatling-runtime", "--package=flatling-firmware"];
        deny(for_core(".", core.target())?.args(packages).args(["--features", features]))?;
    }
    // The rest differs only between the two architectures.
    for core in [Core::M4, Core::Rv32] {
        for folder in FIRMWARE {
            deny(&mut for_core(folder, core.target())?)?;
        }
    }
    deny(for_core("no_std_example", Core::M4.target())?.args(["--features", "loaded,profile"]))?;
    deny(&mut for_core("examples/embassy", Core::M4.target())?)
}
