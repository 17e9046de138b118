//! Builds firmware and runs it on emulated boards, for the project's tasks and its emulated tests.

pub mod board;
pub mod cost;
pub mod elf;
pub mod firmware;
pub mod setup;
mod toolchain;

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use shared_features as _;

/// The top folder of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the repository")
}

/// A cargo command that runs in `folder` of the repository.
pub fn cargo(folder: &str) -> Command {
    let mut command = Command::new("cargo");
    command.current_dir(root().join(folder));
    command
}

/// Runs `command` to its end, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// Runs `command` and returns what it prints. If it fails, the error has its messages.
pub fn read(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(
        output.status.success(),
        "{:?} failed:\n{}",
        command.get_program(),
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}
