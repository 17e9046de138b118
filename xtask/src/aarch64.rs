//! The AArch64 back ends, under user-mode emulation.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use flatling_converter::report::Report;
use flatling_runtime::Backend;
use xtask::setup::{Packages, provide_target};
use xtask::{cargo, read, root, run};

use crate::test_cargo;

const TARGET: &str = "aarch64-unknown-linux-gnu";
const LINKER: &str = "aarch64-linux-gnu-gcc";
const EMULATOR: &str = "qemu-aarch64";
/// Where the cross compiler's packages put the C library.
const LIBRARIES: &str = "/usr/aarch64-linux-gnu";
/// An emulated core for which each back end is the best.
const CORES: [(&str, Backend); 3] =
    [("cortex-a53", Backend::Neon), ("cortex-a76", Backend::NeonDot), ("max", Backend::NeonI8mm)];

#[derive(clap::Subcommand)]
pub enum Task {
    /// Check recorded cases and random networks on a core without extensions, one with dotprod, and one with i8mm too
    Test,
    /// Build the command line, and write a script for each core that runs it
    Cli,
    /// Count the instructions of one invocation
    Bench {
        /// .tflite files
        models: Vec<PathBuf>,
    },
}

pub fn main(task: Task) -> Result<()> {
    Packages::AARCH64.provide(LINKER)?;
    Packages::AARCH64.provide(EMULATOR)?;
    match task {
        Task::Test => test(),
        Task::Cli => write_scripts(),
        Task::Bench { models } => bench(&models),
    }
}

/// A cargo `subcommand` for AArch64 Linux.
pub fn cross_cargo(subcommand: &str) -> Result<Command> {
    let mut command = cargo(".");
    command.args([subcommand, "--target", TARGET]).env("QEMU_LD_PREFIX", LIBRARIES);
    let prefix = format!("CARGO_TARGET_{}", TARGET.to_uppercase().replace('-', "_"));
    command.env(format!("{prefix}_LINKER"), LINKER).env(format!("{prefix}_RUNNER"), EMULATOR);
    provide_target(&mut command, TARGET)?;
    Ok(command)
}

fn built(path: &str) -> PathBuf {
    root().join("target").join(TARGET).join(path)
}

/// This machine makes the random networks and their results, so that only the runtime is built for the other.
fn test() -> Result<()> {
    let random = tempfile::tempdir()?;
    read(test_cargo().args(["--test", "hosts"]).env("FLATLING_RECORD", random.path()))?;
    CORES.into_iter().try_for_each(|(core, backend)| {
        let mut command = cross_cargo("run")?;
        command.args([
            "--locked",
            "--quiet",
            "--package=flatling-cases",
            "--features=std",
            "--",
            backend.name(),
        ]);
        run(command.arg("tests/fixtures/operators").arg(random.path()).env("QEMU_CPU", core))
    })
}

fn write_scripts() -> Result<()> {
    run(cross_cargo("build")?.args(["--locked", "--package=flatling", "--bin=flatling"]))?;
    for (core, backend) in CORES {
        let script = built(&format!("debug/flatling-{backend}"));
        fs::write(
            &script,
            format!(
                "#!/bin/sh\nexec {EMULATOR} -L {LIBRARIES} -cpu {core} \"$(dirname \"$0\")/flatling\" \"$@\"\n"
            ),
        )?;
        run(Command::new("chmod").arg("+x").arg(&script))?;
        println!("{}", script.display());
    }
    Ok(())
}

fn bench(models: &[PathBuf]) -> Result<()> {
    run(cross_cargo("build")?.args([
        "--release",
        "-p",
        "flatling-runtime",
        "--features",
        "std",
        "--example",
        "invoke",
    ]))?;
    println!("back end      emulated instructions  per MAC  model");
    for model in models {
        let macs = Report::new(&fs::read(model)?, Backend::Portable)?.macs;
        for (core, backend) in CORES {
            // The difference leaves out loading.
            let count = instructions(core, model, 2)? - instructions(core, model, 1)?;
            println!("{backend:12}  {count:21}  {:7.3}  {}", count as f64 / macs as f64, model.display());
        }
    }
    Ok(())
}

/// The instructions of a program that invokes `model` so many times. The emulator logs a line for each.
fn instructions(core: &str, model: &Path, invocations: u32) -> Result<usize> {
    let mut emulator = Command::new(EMULATOR);
    emulator.args(["-L", LIBRARIES, "-cpu", core, "-d", "exec,nochain"]);
    // Versions of the emulator differ in which of these they read.
    emulator.env("QEMU_SINGLESTEP", "1").env("QEMU_ONE_INSN_PER_TB", "1");
    emulator.arg(built("release/examples/invoke")).arg(model).arg(invocations.to_string());
    let mut child = emulator.stderr(Stdio::piped()).spawn()?;
    let log = BufReader::new(child.stderr.take().context("the emulator has no log")?);
    let count = log
        .split(b'\n')
        .try_fold(0, |count, line| Ok::<_, io::Error>(count + usize::from(line?.starts_with(b"Trace"))))?;
    ensure!(child.wait()?.success(), "{} does not run", model.display());
    Ok(count)
}
