//! The table in docs/operators.md. `FLATLING_BLESS=1` rewrites it.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use flatling_runtime::{Kernel, TensorType, Types, kernels};

const START: &str = "| Operator | Types |\n| --- | --- |\n";

fn names(types: Types) -> String {
    if types == Types::ANY {
        return "any".into();
    }
    let members =
        (0..32).filter_map(|code| TensorType::try_from(code).ok()).filter(|&dtype| types.contains(dtype));
    members.map(|dtype| dtype.name().to_lowercase()).collect::<Vec<_>>().join("/")
}

fn signature(kernel: &Kernel) -> String {
    let (inputs, output) = (kernel.input_types(), kernel.output_types());
    let mut operands: Vec<_> = inputs.iter().map(|&types| names(types)).collect();
    if operands.iter().all(|name| *name == operands[0]) {
        operands.truncate(1);
    }
    match inputs.iter().all(|&types| types == output) {
        true => names(output),
        false => format!("{} → {}", operands.join(" × "), names(output)),
    }
}

fn table() -> String {
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    // The hosts' own kernels add no types, and not every machine has them.
    for kernel in kernels::ALL.iter().filter(|kernel| !kernel.name().contains("HOSTED")) {
        let name = kernel.custom_name().map_or(kernel.operator().to_string(), |name| format!("`{name}`"));
        let (row, signature) = (rows.entry(name).or_default(), signature(kernel));
        if !row.contains(&signature) {
            row.push(signature);
        }
    }
    rows.iter().map(|(name, signatures)| format!("| {name} | {} |\n", signatures.join(", "))).collect()
}

#[test]
fn the_manual_lists_every_kernel() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/operators.md");
    let text = fs::read_to_string(&path).unwrap();
    let (prose, rows) = text.split_once(START).unwrap();
    if env::var_os("FLATLING_BLESS").is_some() {
        fs::write(path, [prose, START, &table()].concat()).unwrap();
    } else {
        assert!(rows == table(), "docs/operators.md is out of date: run this test with FLATLING_BLESS=1");
    }
}
