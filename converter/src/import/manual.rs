//! Keeps the generated ends of the manual's pages equal to the importers' tables.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

/// Checks that `expected` is all that follows `marker` on a page, or with `FLATLING_BLESS` makes it so.
pub(super) fn check_page(name: &str, marker: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
    let page = fs::read_to_string(&path).unwrap();
    let (prose, listed) = page.split_once(marker).unwrap();
    if env::var_os("FLATLING_BLESS").is_some() {
        fs::write(&path, format!("{prose}{marker}{expected}")).unwrap();
    } else {
        assert!(listed == expected, "docs/{name} is out of date: run this test with FLATLING_BLESS=1");
    }
}

/// [`check_page`] for a table for each family, whose rows are operators, their attributes and their limits.
pub(super) fn check_tables<const N: usize>(name: &str, families: [(&str, Vec<[&str; 3]>); N]) {
    let mut text = String::new();
    for (title, rows) in families {
        write!(text, "\n### {title}\n\n| Operator | Attributes | Limits |\n| --- | --- | --- |\n").unwrap();
        for [operators, attributes, limits] in rows {
            let [operators, attributes] = [operators, attributes].map(|list| list.replace(' ', ", "));
            writeln!(text, "| {operators} | {attributes} | {limits} |").unwrap();
        }
    }
    check_page(
        name,
        "<!-- Generated from the importer's tables. FLATLING_BLESS=1 cargo test rewrites it. -->\n",
        &text,
    );
}
