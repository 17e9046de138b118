//! The `flatling` command. It exits with 0 on success, 1 for bad input and 2 for bad usage.

fn main() -> std::process::ExitCode {
    flatling::command::main(std::env::args_os())
}
