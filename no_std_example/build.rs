//! Gives the linker the board's memory map, and the code the paths of its model and data.

use std::path::PathBuf;
use std::{env, fs};

fn main() {
    let target = env::var("TARGET").unwrap();
    let board = match target.split('-').next().unwrap() {
        _ if env::var_os("CARGO_FEATURE_MICROBIT").is_some() => "microbit",
        "thumbv8m.main" => "mps3",
        arch if arch.starts_with("riscv") => "virt",
        _ => "mps2",
    };
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    fs::copy(format!("memory/{board}.x"), out.join("memory.x")).unwrap();
    println!("cargo::rerun-if-changed=memory");
    println!("cargo::rustc-link-search={}", out.display());

    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap());
    for (name, default) in
        [("FLATLING_MODEL", "model/digits.tflite"), ("FLATLING_SAMPLES", "model/samples.bin")]
    {
        let path = root.join(env::var_os(name).unwrap_or(default.into()));
        println!("cargo::rerun-if-env-changed={name}");
        println!("cargo::rustc-env={name}={}", path.display());
    }
}
