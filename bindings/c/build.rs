//! Android 15 loads only libraries whose segments suit pages of 16 KB, and older NDKs align them to 4 KB.

fn main() {
    if matches!(std::env::var("CARGO_CFG_TARGET_OS").as_deref(), Ok("android" | "linux")) {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,max-page-size=16384");
    }
}
