//! Says where this crate's source is, for `flatling c-library` to bundle.

fn main() {
    let source = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR");
    println!("cargo::metadata=source={source}\ncargo::rerun-if-changed={source}/build.rs");
}
