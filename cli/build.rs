//! Bundles the runtime's source, so that `flatling c-library` can build it for a core outside a checkout.
//!
//! Each crate's own build script says where its source is: in a checkout, or wherever cargo unpacked it.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    let variable =
        |name: &str| PathBuf::from(env::var_os(name).unwrap_or_else(|| panic!("{name} is not set")));
    let [schema, runtime, firmware] =
        ["SCHEMA", "RUNTIME", "FIRMWARE"].map(|name| variable(&format!("DEP_FLATLING_{name}_SOURCE")));
    println!("cargo::rustc-env=FIRMWARE_HEADER={}", firmware.join("api.h").display());

    // Packaging leaves that file, and a manifest that needs no workspace.
    let is_package = runtime.join("Cargo.toml.orig").exists();
    let workspace = runtime.with_file_name("Cargo.toml");
    let mut parts = vec![("schema", schema), ("runtime", runtime), ("bindings/firmware", firmware)];
    parts.extend((!is_package).then_some(("Cargo.toml", workspace)));
    let own = variable("CARGO_MANIFEST_DIR");
    let lock = own.ancestors().take(2).map(|folder| folder.join("Cargo.lock")).find(|path| path.exists());
    parts.extend(lock.map(|path| ("Cargo.lock", path)));

    let mut list = String::new();
    for (name, path) in parts {
        println!("cargo::rerun-if-changed={}", path.display());
        add(name, &path, &mut list);
    }
    fs::write(variable("OUT_DIR").join("sources.rs"), format!("&[{list}]")).unwrap();
}

fn add(name: &str, path: &Path, list: &mut String) {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().file_name());
        let mut entries: Vec<_> = entries.filter(|entry| entry != "target").collect();
        entries.sort();
        entries.iter().for_each(|entry| add(&format!("{name}/{}", entry.display()), &path.join(entry), list));
    } else if path.is_file() {
        writeln!(list, "({name:?}, include_bytes!({path:?})),").unwrap();
    }
}
