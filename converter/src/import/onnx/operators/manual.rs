//! Keeps the list in the manual equal to the tables.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use super::FAMILIES;

/// Everything on the page after this line is generated.
const MARKER: &str =
    "<!-- Generated from the importer's tables. FLATLING_BLESS=1 cargo test rewrites it. -->\n";

#[test]
fn the_manual_lists_the_supported_operators() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/onnx.md");
    let page = fs::read_to_string(&path).unwrap();
    let mut expected = format!("{}{MARKER}", page.split_once(MARKER).unwrap().0);
    for (title, family) in FAMILIES {
        write!(expected, "\n### {title}\n\n| Operator | Attributes | Limits |\n| --- | --- | --- |\n")
            .unwrap();
        for entry in family {
            writeln!(
                expected,
                "| {} | {} | {} |",
                entry.name,
                entry.attributes.replace(' ', ", "),
                entry.limits
            )
            .unwrap();
        }
    }
    if env::var_os("FLATLING_BLESS").is_some() {
        fs::write(&path, expected).unwrap();
    } else {
        assert!(page == expected, "docs/onnx.md is out of date: run this test with FLATLING_BLESS=1");
    }
}
