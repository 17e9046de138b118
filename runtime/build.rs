//! Chooses the back end of a microcontroller build.
//!
//! Stable Rust shows no `target_feature` for Thumb targets, so the choice is derived from the target
//! triple and `-C target-cpu`, and reaches the code as `cfg(backend = "...")`. Where the back ends of phones
//! and desktops are compiled in, `cfg(hosted)` is set too.

use std::env;

#[path = "build/select.rs"]
mod select;

fn main() {
    // `flatling c-library` bundles this source. Watching it by its whole path notices a checkout that moves.
    let source = env::var("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR");
    println!("cargo::metadata=source={source}\ncargo::rerun-if-changed={source}/build");
    let names = select::BACKENDS.map(|name| format!("{name:?}")).join(", ");
    println!("cargo::rustc-check-cfg=cfg(backend, values({names}))");

    let target = env::var("TARGET").expect("cargo sets TARGET");
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let has_feature =
        |name: &str| env::var_os(format!("CARGO_FEATURE_BACKEND_{}", name.to_uppercase())).is_some();
    let forced = select::BACKENDS.into_iter().find(|name| has_feature(name));
    println!("cargo::rustc-cfg=backend={:?}", select::backend(&target, &flags, forced));

    println!("cargo::rustc-check-cfg=cfg(hosted)");
    let has_vectors =
        env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "x86_64" || arch == "aarch64");
    if has_vectors && env::var_os("CARGO_FEATURE_STD").is_some() && forced != Some("portable") {
        println!("cargo::rustc-cfg=hosted");
    }
}
