//! The `flatling` command. It exits with 0 on success, 1 for bad input and 2 for bad usage.

mod bench;
mod c;
mod convert;
mod inspect;
mod run;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

/// Converts trained models to TFLite files, and runs those exactly as a microcontroller does.
#[derive(Parser)]
#[command(version)]
enum Command {
    Convert(convert::Arguments),
    Run(run::Arguments),
    Inspect(inspect::Arguments),
    CLibrary(c::library::Arguments),
    CArray(c::array::Arguments),
    Bench(bench::Arguments),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Convert(arguments) => convert::main(arguments),
        Command::Run(arguments) => run::main(&arguments),
        Command::Inspect(arguments) => inspect::main(&arguments),
        Command::CLibrary(arguments) => c::library::main(&arguments),
        Command::CArray(arguments) => c::array::main(&arguments),
        Command::Bench(arguments) => bench::main(&arguments),
    };
    match result.and_then(|text| print(&text)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Prints a command's result. A reader that stops early, as `head` does, is no error.
fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
