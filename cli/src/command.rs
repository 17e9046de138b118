//! The subcommands of `flatling`.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::output::Warn;
use crate::{bench, c, compare, convert, features, inspect, run, samples};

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
    Samples(samples::Arguments),
    /// Print the script that makes a shell complete these commands
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn run(self, warn: Warn) -> Result<String> {
        match self {
            Self::Convert(arguments) => convert::main(arguments, warn),
            Self::Compare(arguments) => compare::main(arguments, warn),
            Self::Run(arguments) => run::main(&arguments, warn),
            Self::Inspect(arguments) => inspect::main(&arguments, warn),
            Self::CLibrary(arguments) => c::library::main(&arguments),
            Self::CArray(arguments) => c::array::main(&arguments),
            Self::Bench(arguments) => bench::main(&arguments),
            Self::Features(arguments) => features::main(&arguments),
            Self::Samples(arguments) => samples::main(&arguments, warn),
            Self::Completions { shell } => completions(shell),
        }
    }
}

/// Runs a command line, which starts with the program's name, and prints its result. Bad usage ends the process.
pub fn main(words: impl IntoIterator<Item = OsString>) -> ExitCode {
    let mut warn = |warnings: &[String]| warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    crate::exit(
        Command::parse_from(words).run(&mut warn).and_then(|text| crate::print((text + "\n").as_bytes())),
    )
}

/// Like [`main`], but returns the result and the warnings that that would print.
pub fn call(words: impl IntoIterator<Item = OsString>) -> Result<(String, Vec<String>)> {
    let mut warnings = Vec::new();
    let result = Command::try_parse_from(words)?.run(&mut |more| warnings.extend_from_slice(more))?;
    Ok((result, warnings))
}

fn completions(shell: clap_complete::Shell) -> Result<String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "flatling", &mut script);
    Ok(String::from_utf8(script)?)
}
