//! Has no code. Cargo builds a crate again for each set of features below it, which takes minutes here.
//!
//! If `cargo xtask test` compiles the converter again after `cargo build -p xtask`, compare the two
//! outputs of `cargo tree -f '{p} {f}'`, and add what differs to this crate's manifest.
