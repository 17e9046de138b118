//! The `flatling` command. It exits with 0 on success, 1 for bad input and 2 for bad usage.

mod bench;
mod c;
mod compare;
mod convert;
mod data;
mod features;
mod inspect;
mod quantization;
mod run;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Converts trained models to TFLite files, and runs those exactly as a microcontroller does.
#[derive(Parser)]
#[command(version)]
enum Command {
    Convert(convert::Arguments),
    Compare(compare::Arguments),
    Run(run::Arguments),
    Inspect(inspect::Arguments),
    CLibrary(c::library::Arguments),
    CArray(c::array::Arguments),
    Bench(bench::Arguments),
    Features(features::Arguments),
    /// Print the script that makes a shell complete these commands
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Convert(arguments) => convert::main(arguments),
        Command::Compare(arguments) => compare::main(arguments),
        Command::Run(arguments) => run::main(&arguments),
        Command::Inspect(arguments) => inspect::main(&arguments),
        Command::CLibrary(arguments) => c::library::main(&arguments),
        Command::CArray(arguments) => c::array::main(&arguments),
        Command::Bench(arguments) => bench::main(&arguments),
        Command::Features(arguments) => features::main(&arguments),
        Command::Completions { shell } => completions(shell),
    };
    flatling::exit(result.and_then(|text| flatling::print((text + "\n").as_bytes())))
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "flatling", &mut script);
    Ok(String::from_utf8(script)?)
}
