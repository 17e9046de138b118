//! Keeps the list in the manual equal to the tables.

use std::collections::HashSet;

use super::FAMILIES;
use crate::import::manual::check_tables;

#[test]
fn the_manual_lists_the_supported_operators() {
    let rows = |family: super::Family| {
        family.iter().map(|entry| [entry.names, entry.attributes, entry.limits]).collect()
    };
    check_tables("tensorflow-operators.md", FAMILIES.map(|(title, family)| (title, rows(family))));
}

#[test]
fn no_operator_has_two_lowerings() {
    let mut seen = HashSet::new();
    for name in FAMILIES.iter().flat_map(|(_, family)| *family).flat_map(|entry| entry.names.split(' ')) {
        assert!(seen.insert(name), "{name} is listed twice");
    }
}
