//! Bundles the runtime's source, so that `flatling c-library` can build it for a core outside a checkout.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

const BUNDLED: [&str; 5] = ["Cargo.toml", "Cargo.lock", "schema", "runtime", "bindings/firmware"];

fn main() {
    let root = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("..");
    let mut list = String::new();
    for name in BUNDLED {
        println!("cargo::rerun-if-changed=../{name}");
        add(&root, name, &mut list);
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("sources.rs"), format!("&[{list}]")).unwrap();
}

fn add(root: &Path, name: &str, list: &mut String) {
    let path = root.join(name);
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().file_name());
        let mut entries: Vec<_> = entries.filter(|entry| entry != "target").collect();
        entries.sort();
        entries.iter().for_each(|entry| add(root, &format!("{name}/{}", entry.display()), list));
    } else if path.is_file() {
        writeln!(list, "({name:?}, include_bytes!({path:?})),").unwrap();
    }
}
