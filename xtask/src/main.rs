//! Project tasks. Each installs what it needs, or prints the command that does.

mod aarch64;
mod bench;
mod bindings;
mod demo;
mod guides;
mod install;
mod lint;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Parser;
use xtask::board::{Board, Core};
use xtask::firmware::{Build, Invocation};
use xtask::{cargo, read, root, run};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Convert and quantize the bundled model, then run it on this machine and on an emulated core
    Demo {
        #[arg(long, default_value = "m4")]
        core: Core,
    },
    /// Run every test, the emulated ones included
    Test {
        /// For `cargo test`, such as `--test hosts`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run rustfmt and clippy on every crate, for every target
    Lint,
    /// Build firmware that invokes a model once between two calls of `bench_mark`
    Firmware {
        #[arg(long)]
        core: Core,
        /// A .tflite file
        #[arg(long)]
        model: PathBuf,
        /// Samples as .npy or .npz, of which the first is built in
        #[arg(long)]
        input: Option<PathBuf>,
        /// The ELF file to write
        #[arg(long)]
        out: PathBuf,
        /// Prepare the model on the device instead of at compile time
        #[arg(long)]
        loaded: bool,
    },
    /// Count the instructions, RAM and flash that models take on emulated cores
    Bench(bench::Bench),
    /// Test and measure the AArch64 back ends under emulation
    #[command(subcommand)]
    Aarch64(aarch64::Task),
    /// Build the bindings, and run models from C, Kotlin, Python and C firmware
    Bindings(bindings::Arguments),
    /// Follow the pages in docs/guides, and check the results that they show
    Guides(guides::Arguments),
    /// Install flatling in each of the ways that its users do, and try it outside the checkout
    Install(install::Arguments),
    /// Generate the schema crate's tables from schema/tflite.fbs
    Schema {
        /// Only check that they are up to date
        #[arg(long)]
        check: bool,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo { core } => demo::main(core),
        Task::Test { arguments } => test(&arguments),
        Task::Lint => lint::main(),
        Task::Firmware { core, model, input, out, loaded } => {
            let sample = Invocation::new(&model, input.as_deref())?.sample;
            Build::measure(core, &model, &sample, if loaded { &["loaded"] } else { &[] }).write(&out)
        }
        Task::Bench(options) => bench::main(options),
        Task::Aarch64(task) => aarch64::main(task),
        Task::Bindings(arguments) => bindings::main(&arguments),
        Task::Guides(arguments) => guides::main(&arguments),
        Task::Install(arguments) => install::main(&arguments),
        Task::Schema { check } => schema(check),
    }
}

fn test(arguments: &[String]) -> Result<()> {
    // Whatever needs the user's help should say so before the long part starts.
    for core in Core::ALL {
        xtask::setup::firmware_cargo(".", "build", core.target())?;
        Board::of(core).install()?;
    }
    run(test_cargo().args(arguments))
}

fn test_cargo() -> Command {
    let mut command = cargo(".");
    command.args(["test", "--workspace", "--locked", "--no-fail-fast"]);
    // These have no tests, and many dependencies.
    command.args(["--exclude=schema-gen", "--exclude=flatling-fuzz"]);
    command
}

fn schema(check: bool) -> Result<()> {
    // With the whole workspace's features, the lints have built most of it already.
    run(cargo(".").args(["build", "--quiet", "--workspace", "--bin=schema-gen"]))?;
    let code =
        read(Command::new(root().join("target/debug/schema-gen")).arg(root().join("schema/tflite.fbs")))?;
    let path = root().join("schema/src/generated.rs");
    ensure!(
        !check || fs::read_to_string(&path)? == code,
        "{} is out of date: run `cargo xtask schema`",
        path.display()
    );
    if !check {
        fs::write(path, code)?;
    }
    Ok(())
}
