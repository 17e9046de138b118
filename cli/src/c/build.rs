//! Has cargo build the bundled runtime and the models' plans as one static library.

use std::env;
use std::fmt::Write;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flatling_converter::{read_file, write_atomically};
use flatling_firmware as _; // Only its source is used, which cargo cannot see.

use super::library::BuiltIn;
use super::processor::Target;

/// The path and the bytes of each file of the runtime and of the C functions.
static SOURCES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

const MANIFEST: &str = r#"[package]
name = "flatling_models"
edition = "2024"

[workspace]

[lib]
path = "lib.rs"
crate-type = ["staticlib"]

[dependencies]
flatling-firmware = { path = "../flatling/bindings/firmware" }
flatling-runtime = { path = "../flatling/runtime" }

[profile.release]
lto = true
codegen-units = 1
"#;

/// Packaged crates, which come without a workspace, ask the registry for each other.
const PATCH: &str = r#"
[patch.crates-io]
flatling-runtime = { path = "../flatling/runtime" }
flatling-schema = { path = "../flatling/schema" }
"#;

/// The bytes of the library. What is left in `folder` makes the next build quick.
pub fn library(models: &[BuiltIn], target: &Target, folder: &Path) -> Result<Vec<u8>> {
    require_target(&target.triple)?;
    // Builds that share the folder take turns, since all of them have the same files in it.
    create_folder(folder)?;
    let turn = File::create(folder.join("turn.lock")).and_then(|file| file.lock().map(|()| file));
    let _turn = turn.with_context(|| format!("cannot lock {}", folder.display()))?;
    let (package, built) = (folder.join("models"), folder.join("target"));
    for (path, bytes) in SOURCES {
        // The lock file gives the library the versions that the runtime was tested with.
        let home = if *path == "Cargo.lock" { &package } else { &folder.join("flatling") };
        update(&home.join(path), bytes)?;
    }
    update(&folder.join(".gitignore"), b"*\n")?;
    let has_workspace = SOURCES.iter().any(|(path, _)| *path == "Cargo.toml");
    update(
        &package.join("Cargo.toml"),
        [MANIFEST, if has_workspace { "" } else { PATCH }].concat().as_bytes(),
    )?;
    update(&package.join("lib.rs"), source(models, target)?.as_bytes())?;
    for model in models {
        update(&package.join(format!("{}.plan", model.name)), &model.plan)?;
    }

    eprintln!("building for {}", target.triple);
    let output = tool("CARGO", "cargo")
        .args(["build", "--release", "--quiet", "--target", &target.triple, "--manifest-path"])
        .arg(package.join("Cargo.toml"))
        .arg("--target-dir")
        .arg(&built)
        .env("CARGO_ENCODED_RUSTFLAGS", target.rust_flags.join("\x1f"))
        .output()
        .context(NO_RUST)?;
    ensure!(output.status.success(), "cargo failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(read_file(&built.join(&target.triple).join("release/libflatling_models.a"))?)
}

const NO_RUST: &str = "this command builds with Rust's tools: install them from https://rustup.rs";

fn tool(variable: &str, name: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or(name.into()))
}

fn require_target(triple: &str) -> Result<()> {
    let output = tool("RUSTC", "rustc")
        .args(["--print", "target-libdir", "--target", triple])
        .output()
        .context(NO_RUST)?;
    let is_installed = Path::new(String::from_utf8_lossy(&output.stdout).trim()).exists();
    ensure!(
        is_installed || env::var_os("CARGO_UNSTABLE_BUILD_STD").is_some(),
        "Rust's library for this processor is missing. Install it with:\n\n    rustup target add {triple}\n"
    );
    Ok(())
}

/// Writes a file unless it has these bytes already, which would make cargo build again.
fn update(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), create_folder)?;
    Ok(write_atomically(path, bytes)?)
}

pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}

fn source(models: &[BuiltIn], target: &Target) -> Result<String> {
    let mut text = format!(
        "#![no_std]\n#![allow(non_upper_case_globals)]\nuse flatling_firmware as _;\nuse flatling_runtime::*;\n\n\
         const _: () = assert!(matches!(Backend::BUILT, Backend::{:?}), \"the plans are for another back end\");\n",
        target.backend
    );
    for BuiltIn { name, kernels, plan, .. } in models {
        let kernels: Vec<_> =
            kernels.iter().map(|kernel| format!("kernels::{}.run_only()", kernel.name())).collect();
        writeln!(
            text,
            "\nstatic {name}_plan: Aligned<[u8; {}]> = Aligned(*include_bytes!(\"{name}.plan\"));\n#[unsafe(no_mangle)]\n\
             static {name}_model: Program = Program::from_parts(&[], &{name}_plan.0, &[{}]);",
            plan.len(),
            kernels.join(", ")
        )?;
    }
    Ok(text)
}
