//! Provides Rust's standard library for other targets.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::read;
use crate::setup::turn;

/// Lets `command`, which is cargo or runs it, build for `target`.
pub fn provide_target(command: &mut Command, target: &str) -> Result<()> {
    let _alone = turn(&cache()?, "install")?;
    let sysroot = PathBuf::from(read(Command::new("rustc").args(["--print", "sysroot"]))?.trim());
    let version = read(Command::new("rustc").arg("--version"))?;
    let private = cache()?.join(version.split(' ').nth(1).unwrap_or_default());
    let has_target = |toolchain: &Path| toolchain.join("lib/rustlib").join(target).exists();
    if has_target(&sysroot) {
        return Ok(());
    }
    if !has_target(&private) {
        eprintln!("installing the {target} target");
        if read(Command::new("rustup").args(["target", "add", target])).is_ok() {
            return Ok(());
        }
        // Some mirrors have only the source.
        add_from_source(&sysroot, &private, target).with_context(|| {
            format!("the {target} target is missing. Install it with:\n\n    rustup target add {target}\n")
        })?;
    }
    let path = env::var_os("PATH").unwrap_or_default();
    command.env("PATH", env::join_paths([private.join("bin")].into_iter().chain(env::split_paths(&path)))?);
    // The compiler looks for targets beside the library that it was loaded from.
    command.env("RUSTC", private.join("bin/rustc")).env("LD_LIBRARY_PATH", private.join("lib"));
    Ok(())
}

/// Where private toolchains are. Like rustup's, they serve every checkout.
fn cache() -> Result<PathBuf> {
    Ok(env::home_dir().context("there is no home folder")?.join(".cache/flatling/toolchains"))
}

/// Builds the library for `target`, and puts it in a `private` copy of the toolchain.
///
/// Only this step needs unstable features, so the project's own crates are built as its users build them.
fn add_from_source(sysroot: &Path, private: &Path, target: &str) -> Result<()> {
    if !sysroot.join("lib/rustlib/src").exists() {
        read(Command::new("rustup").args(["component", "add", "rust-src"]))?;
    }
    let scratch = tempfile::tempdir_in(cache()?)?;
    let scratch = scratch.path();
    if !private.exists() {
        read(Command::new("cp").arg("-a").args([sysroot, &scratch.join("copy")]))?;
        fs::rename(scratch.join("copy"), private)?;
    }

    let manifest = "[package]\nname = 'empty'\nedition = '2024'\n[lib]\npath = 'empty.rs'\n[workspace]\n";
    fs::write(scratch.join("Cargo.toml"), manifest)?;
    fs::write(scratch.join("empty.rs"), "#![no_std]")?;
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--target-dir", "built", "--target", target]).current_dir(scratch);
    cargo.arg(if target.contains("-none-") { "-Zbuild-std=core" } else { "-Zbuild-std" });
    // Firmware is linked with LTO.
    cargo.env("RUSTC_BOOTSTRAP", "1").env("CARGO_ENCODED_RUSTFLAGS", "-Cembed-bitcode=yes");
    read(cargo.env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1"))?;

    let libraries = scratch.join("libraries/lib");
    fs::create_dir_all(&libraries)?;
    for entry in WalkDir::new(scratch.join("built").join(target)) {
        let path = entry?.into_path();
        if let Some(name) =
            path.file_name().filter(|_| path.extension().is_some_and(|end| end == "rlib" || end == "rmeta"))
        {
            fs::copy(&path, libraries.join(name))?;
        }
    }
    Ok(fs::rename(scratch.join("libraries"), private.join("lib/rustlib").join(target))?)
}
