//! Installs what a task needs, the first time that it needs it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use anyhow::{Context, Result, bail};

use crate::{cargo, read, root, run};

/// Tests ask from several threads, and installers do not like company.
static INSTALLING: Mutex<()> = Mutex::new(());

/// Makes sure that the QEMU program `name` is there.
pub fn emulator(name: &str) -> Result<()> {
    const PACKAGES: [&str; 2] = ["qemu-system-arm", "qemu-system-misc"];
    let _alone = INSTALLING.lock();
    let runs = |program: &str| read(Command::new(program).arg("--version")).is_ok();
    if runs(name) {
        return Ok(());
    }
    let is_root = read(Command::new("id").arg("-u")).is_ok_and(|id| id.trim() == "0");
    if !(is_root && runs("apt-get")) {
        let command = match () {
            () if runs("apt-get") => {
                format!("sudo apt-get install --no-install-recommends {}", PACKAGES.join(" "))
            }
            () if runs("dnf") => "sudo dnf install qemu-system-arm qemu-system-riscv".into(),
            () if runs("pacman") => "sudo pacman -S qemu-system-arm qemu-system-riscv".into(),
            () if cfg!(windows) => "winget install SoftwareFreedomConservancy.QEMU".into(),
            () => "brew install qemu".into(),
        };
        bail!("{name} is missing. Install it with:\n\n    {command}\n");
    }
    eprintln!("installing QEMU");
    read(Command::new("apt-get").arg("update"))?;
    let mut install = Command::new("apt-get");
    read(
        install
            .args(["install", "-y", "--no-install-recommends"])
            .args(PACKAGES)
            .env("DEBIAN_FRONTEND", "noninteractive"),
    )?;
    Ok(())
}

/// A cargo `subcommand` for the crate in `folder` and for `target`, whose standard library is installed first.
pub fn firmware_cargo(folder: &str, subcommand: &str, target: &str) -> Result<Command> {
    let _alone = INSTALLING.lock();
    let sysroot = PathBuf::from(read(Command::new("rustc").args(["--print", "sysroot"]))?.trim());
    let is_installed = || sysroot.join("lib/rustlib").join(target).exists();
    let private = root().join("target/toolchain");
    if !is_installed() && !private.exists() {
        eprintln!("installing the {target} target");
        // Some machines reach no toolchain server. They build `core` from source, below.
        let _ = read(Command::new("rustup").args(["target", "add", target]));
    }
    // The example's folder has the flags that each core needs.
    let mut command = cargo("no_std_example");
    command.args([subcommand, "--target", target, "--target-dir"]).arg(root().join("target/firmware"));
    command.arg("--manifest-path").arg(root().join(folder).join("Cargo.toml"));
    // Flags meant for the host would replace the firmware's own.
    command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
    if !is_installed() || private.exists() {
        let advice = || {
            format!("the {target} target is missing. Install it with:\n\n    rustup target add {target}\n")
        };
        toolchain_with_source(&sysroot, &private).with_context(advice)?;
        let path = env::var_os("PATH").unwrap_or_default();
        command
            .env("PATH", env::join_paths([private.join("bin")].into_iter().chain(env::split_paths(&path)))?);
        command.env("RUSTC", private.join("bin/rustc")).env("RUSTC_BOOTSTRAP", "1").arg("-Zbuild-std=core");
    }
    Ok(command)
}

/// Makes `private` a copy of the toolchain that has the standard library's source, from conda-forge.
fn toolchain_with_source(sysroot: &Path, private: &Path) -> Result<()> {
    if private.exists() {
        return Ok(());
    }
    let version = read(Command::new("rustc").arg("--version"))?;
    let package = format!("rust-src={}", version.split(' ').nth(1).unwrap_or_default());
    let scratch = tempfile::tempdir_in(root().join("target"))?;
    let (source, copy) = (scratch.path().join("source"), scratch.path().join("toolchain"));
    read(
        Command::new("micromamba")
            .args(["create", "-y", "-c", "conda-forge", "--no-deps", &package, "-p"])
            .arg(&source),
    )?;
    run(Command::new("cp").arg("-a").args([sysroot, &copy]))?;
    if !copy.join("lib/rustlib/src").exists() {
        fs::rename(source.join("lib/rustlib/src"), copy.join("lib/rustlib/src"))?;
    }
    Ok(fs::rename(copy, private)?)
}
