//! Keeps the list in the manual equal to the tables.

use super::FAMILIES;
use crate::import::manual::check_tables;

#[test]
fn the_manual_lists_the_supported_operators() {
    let rows = |family: super::Family| {
        family.iter().map(|entry| [entry.name, entry.attributes, entry.limits]).collect()
    };
    check_tables("onnx.md", FAMILIES.map(|(title, family)| (title, rows(family))));
}
