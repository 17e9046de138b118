//! Compiles the Rust that the manual shows for firmware, for a Cortex-M4.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result};
use flatling_converter::audio::FrontEnd;
use xtask::board::Core;
use xtask::setup::firmware_cargo;
use xtask::{read, root};

use super::page;

const PAGES: [&str; 3] = ["README.md", "docs/embedding.md", "docs/audio.md"];
const FOLDER: &str = "target/snippets";

/// With the example's dependencies and profile, its build of the runtime serves here too.
const MANIFEST: &str = r#"[package]
name = "snippets"
edition = "2024"

[workspace]

[dependencies]
flatling-macros = { path = "../../macros" }
flatling-runtime = { path = "../../runtime" }
no_std_example = { path = "../../no_std_example" }

[profile.release]
lto = true
codegen-units = 1
"#;

/// What the pages leave to their readers.
const CONTEXT: &str = r#"#![no_std]
#![allow(unused)]
use flatling_macros::*;
use flatling_runtime::*;

const WAKE: Program = include_model!("wake.tflite");
const COMMANDS: Program = WAKE;
async fn yield_now() {}
struct Microphone;
impl Microphone {
    fn read(&self) -> [i16; 320] { [0; 320] }
}
"#;
const ARGUMENTS: &str = "mut interpreter: Interpreter<'_>, mut classifier: Interpreter<'_>, pixels: [f32; 64], \
    microphone: Microphone, mut wake_state: [u8; 8], mut commands_state: [u8; 8], mut scratch: [u8; 8]";

pub fn compile() -> Result<()> {
    let (folder, mut source, mut count) = (root().join(FOLDER), String::from(CONTEXT), 0);
    for path in PAGES {
        let text = fs::read_to_string(root().join(path))?;
        for block in page::blocks(&text).iter().filter(|block| block.language == "rust") {
            let (line, body) = (block.line, block.body);
            write!(
                source,
                "\n// {path}:{line}\nasync fn snippet_{count}({ARGUMENTS}) -> Result<(), Error> {{\n{body}Ok(())\n}}\n"
            )?;
            count += 1;
        }
    }
    fs::create_dir_all(folder.join("src"))?;
    fs::write(folder.join("src/lib.rs"), source)?;
    fs::write(folder.join("Cargo.toml"), MANIFEST)?;
    fs::copy(root().join("no_std_example/Cargo.lock"), folder.join("Cargo.lock"))?;
    fs::write(folder.join("features.tflite"), FrontEnd::default().to_tflite()?)?;
    for name in ["digits.tflite", "wake.tflite", "commands.tflite"] {
        fs::copy(root().join("no_std_example/model/digits.tflite"), folder.join(name))?;
    }
    read(firmware_cargo(FOLDER, "build", Core::M4.target())?.args(["--release", "--quiet"]))
        .with_context(|| format!("the snippets in {FOLDER} do not compile"))?;
    println!("{count} snippets of firmware compile");
    Ok(())
}
