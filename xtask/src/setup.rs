//! Installs what a task needs, the first time that it needs it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

pub use crate::toolchain::provide_target;
use crate::{cargo, read, root};

/// Waits for a turn at the job of that `name` in `folder`, which lasts as long as the file. Several threads and
/// tasks may want one.
pub(crate) fn turn(folder: &Path, name: &str) -> Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join(format!("{name}.lock")))?;
    file.lock()?;
    Ok(file)
}

/// Programs that come from the system's package manager.
#[derive(Clone, Copy)]
pub struct Packages {
    debian: &'static str,
    fedora: &'static str,
    arch: &'static str,
    /// The command for other systems.
    elsewhere: &'static str,
}

impl Packages {
    /// Emulators for every core.
    pub const QEMU: Self = Self {
        debian: "qemu-system-arm qemu-system-misc",
        fedora: "qemu-system-arm qemu-system-riscv",
        arch: "qemu-system-arm qemu-system-riscv",
        elsewhere: if cfg!(windows) {
            "winget install SoftwareFreedomConservancy.QEMU"
        } else {
            "brew install qemu"
        },
    };
    /// What links and runs programs for AArch64 Linux.
    pub const AARCH64: Self = Self {
        debian: "gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user",
        fedora: "gcc-aarch64-linux-gnu qemu-user",
        arch: "aarch64-linux-gnu-gcc qemu-user",
        elsewhere: "(it runs only on Linux)",
    };
    /// What builds C firmware.
    pub const ARM_GCC: Self = Self {
        debian: "gcc-arm-none-eabi libnewlib-arm-none-eabi cmake make",
        fedora: "arm-none-eabi-gcc-cs arm-none-eabi-newlib cmake make",
        arch: "arm-none-eabi-gcc arm-none-eabi-newlib cmake make",
        elsewhere: "brew install cmake gcc-arm-embedded",
    };
    /// The memory checker.
    pub const VALGRIND: Self = Self {
        debian: "valgrind",
        fedora: "valgrind",
        arch: "valgrind",
        elsewhere: "(it runs only on Linux)",
    };
    /// A JVM.
    pub const JAVA: Self = Self {
        debian: "default-jre-headless",
        fedora: "java-latest-openjdk-headless",
        arch: "jre-openjdk-headless",
        elsewhere: "brew install openjdk",
    };

    /// Makes sure that `program`, which is among these packages, is there.
    pub fn provide(self, program: &str) -> Result<()> {
        let _alone = turn(&root().join("target"), "packages")?;
        if runs(program) {
            return Ok(());
        }
        let is_root = read(Command::new("id").arg("-u")).is_ok_and(|id| id.trim() == "0");
        if !(is_root && runs("apt-get")) {
            let command = match () {
                () if runs("apt-get") => {
                    format!("sudo apt-get install --no-install-recommends {}", self.debian)
                }
                () if runs("dnf") => format!("sudo dnf install {}", self.fedora),
                () if runs("pacman") => format!("sudo pacman -S {}", self.arch),
                () => self.elsewhere.into(),
            };
            bail!("{program} is missing. Install it with:\n\n    {command}\n");
        }
        eprintln!("installing {}", self.debian);
        read(Command::new("apt-get").arg("update"))?;
        let mut install = Command::new("apt-get");
        install.args(["install", "-y", "--no-install-recommends"]).args(self.debian.split(' '));
        read(install.env("DEBIAN_FRONTEND", "noninteractive")).map(drop)
    }
}

fn runs(program: &str) -> bool {
    read(Command::new(program).arg("--version")).is_ok()
}

/// Makes sure that the QEMU program `name` is there.
pub fn emulator(name: &str) -> Result<()> {
    Packages::QEMU.provide(name)
}

/// Kotlin's compiler: the system's, or else one from conda-forge.
pub fn kotlin_compiler() -> Result<Command> {
    Packages::JAVA.provide("java")?;
    let private = root().join("target/kotlin");
    if !private.join("bin/kotlinc").exists() {
        if read(Command::new("kotlinc").arg("-version")).is_ok() {
            return Ok(Command::new("kotlinc"));
        }
        from_conda("kotlin", &private)
            .context("kotlinc is missing: see https://kotlinlang.org/docs/command-line.html")?;
    }
    let mut command = Command::new(private.join("bin/kotlinc"));
    command.env("CONDA_PREFIX", private);
    Ok(command)
}

fn from_conda(package: &str, folder: &Path) -> Result<()> {
    let mut micromamba = Command::new("micromamba");
    read(micromamba.args(["create", "-y", "-c", "conda-forge", "--no-deps", package, "-p"]).arg(folder))
        .map(drop)
}

/// The interpreter of the repository's own Python environment, with `packages` installed.
pub fn python(packages: &[&str]) -> Result<PathBuf> {
    let (folder, python) = (root().join("target/py"), root().join("target/py/bin/python"));
    if !python.exists() {
        read(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
    }
    read(Command::new(&python).args(["-m", "pip", "install", "--quiet", "--no-compile"]).args(packages))?;
    Ok(python)
}

/// A cargo `subcommand` for the crate in `folder` and for `target`, whose standard library is installed first.
pub fn firmware_cargo(folder: &str, subcommand: &str, target: &str) -> Result<Command> {
    // The example's folder has the flags that each core needs.
    let mut command = cargo("no_std_example");
    command.args([subcommand, "--target", target, "--target-dir"]).arg(root().join("target/firmware"));
    command.arg("--manifest-path").arg(root().join(folder).join("Cargo.toml"));
    // Flags meant for the host would replace the firmware's own.
    command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
    provide_target(&mut command, target)?;
    Ok(command)
}
