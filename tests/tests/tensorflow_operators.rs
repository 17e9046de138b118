//! Converts the graphs in `fixtures/tensorflow/operators.zip`, and compares their results with TensorFlow's.

use flatling_tests::recorded::Cases;

fn cases() -> Cases {
    Cases::open("tensorflow/operators.zip", "pb")
}

#[test]
fn every_case_matches_tensorflow_or_is_refused() {
    cases().check_all();
}

/// The converter's own test keeps the page equal to its tables.
#[test]
fn every_operator_in_the_manual_has_a_case() {
    let (_, tables) =
        include_str!("../../docs/tensorflow-operators.md").split_once("<!-- Generated").unwrap();
    let rows = tables.lines().filter_map(|row| row.strip_prefix("| ")?.split_once(" | "));
    let names =
        rows.flat_map(|(names, _)| names.split(", ")).filter(|name| !["Operator", "---"].contains(name));
    let (names, checks): (Vec<_>, _) = (names.collect(), cases().checks);
    let covered: Vec<_> =
        checks.values().filter_map(|checks| checks["operators"].as_array()).flatten().collect();
    let missing: Vec<_> = names.iter().filter(|&name| covered.iter().all(|other| *other != name)).collect();
    assert!(
        names.len() > 200 && missing.is_empty(),
        "run fixtures/tensorflow/make_operators.py with cases for {missing:?}"
    );
}

#[test]
fn a_graph_that_is_cut_short_is_refused() {
    cases().cut_all();
}
