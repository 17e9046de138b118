//! Where classes come from, and how they are numbered.

use flatling_converter::Result;
use flatling_converter::data::{Array, DataOptions, Labels, to_npz};

use crate::images::grey;
use crate::support::*;

fn labels(files: &Files, dims: &[usize], options: DataOptions) -> Result<Labels> {
    files.samples(&floats(dims), options)?.labels()
}

#[track_caller]
fn indices(files: &Files, dims: &[usize], options: DataOptions) -> Vec<usize> {
    labels(files, dims, options).unwrap().indices.unwrap()
}

fn photos(names: &[&str]) -> Files {
    Files::folder(&Vec::from_iter(names.iter().map(|&name| (name, grey(0)))))
}

const IMAGE: &[usize] = &[1, 2, 2, 1];

#[test]
fn folders_are_classes() {
    let pets = photos(&["dog/1.png", "cat/old/2.png", "cat/1.png"]);
    let found = labels(&pets, IMAGE, options! {}).unwrap();
    assert_eq!(found.indices.unwrap(), [0, 0, 1]);
    assert_says(found.note.unwrap(), "from 'cat' as 0 to 'dog' as 1");
    let classes =
        |names: &[&str]| options! { classes: Vec::from_iter(names.iter().map(ToString::to_string)) };
    assert_eq!(indices(&pets, IMAGE, classes(&["dog", "fish", "cat"])), [2, 2, 0]);
    assert_says(labels(&pets, IMAGE, classes(&["dog"])).unwrap_err(), "'cat' is not among --classes");

    let numbers = labels(&photos(&["2/1.png", "10/1.png"]), IMAGE, options! {}).unwrap();
    assert_eq!((numbers.indices, numbers.note.is_some()), (Some(vec![10, 2]), true));
    assert_eq!(labels(&photos(&["1.png"]), IMAGE, options! {}).unwrap(), Labels::default());
}

#[test]
fn a_file_gives_classes_in_order_or_by_name() {
    let files = photos(&["a.png", "b.png"]);
    let from = |bytes: &[u8]| options! { labels: files.add(".labels", bytes) };
    let (plain, one_hot) = (npy("|u1", false, "2,", &[2, 0]), npy("|u1", false, "2, 3", &[0, 0, 1, 1, 0, 0]));
    let texts = [
        "2\n0",
        "\u{feff}digit\r\n2\r\n0\r\n",
        "2.0e+00\n0.0e+00\n",
        "file;label\nb.png;0\na.png;2",
        "b 0\na 2\n",
    ];
    for bytes in texts.map(Vec::from).into_iter().chain([plain, one_hot]) {
        assert_eq!(indices(&files, IMAGE, from(&bytes)), [2, 0]);
    }
    for (text, part) in
        [("1\n2\n3", "3 labels for 2 samples"), ("a.png,1", "no line starts with b.png"), ("-1\n1", "'-1'")]
    {
        assert_says(labels(&files, IMAGE, from(text.as_bytes())).unwrap_err(), part);
    }
}

#[test]
fn a_column_or_an_array_gives_classes() {
    assert_eq!(indices(&Files::one("label,a\n1,0.5\n0,0.5\n"), &[1, 1], options! {}), [1, 0]);
    assert_eq!(
        indices(&Files::one("0.5,3\n0.5,1\n"), &[1, 1], options! { label_column: "2".to_owned() }),
        [3, 1]
    );
    let archive = to_npz(&[
        Array::of_floats("y", &[2], &[1.0, 0.0]),
        Array::of_floats("pictures", &[2, 1], &[0.5, 0.5]),
    ])
    .unwrap();
    assert_eq!(indices(&Files::one(archive), &[1, 1], options! {}), [1, 0]);
}

#[test]
fn a_window_has_the_class_of_most_of_its_steps() {
    let log = Files::one("x,class\n1,run\n2,run\n3,walk\n4,walk\n5,run\n");
    assert_eq!(indices(&log, &[1, 3, 1], options! { hop: steps(1) }), [0, 1, 1]);
}

#[test]
fn what_only_looks_like_labels_is_no_error() {
    let regression = Files::one("a,target\n1,0.37\n");
    let echo = Files::one(
        to_npz(&[Array::of_floats("x", &[1, 1], &[1.0]), Array::of_floats("y", &[1, 2], &[3.0, 4.0])])
            .unwrap(),
    );
    for (files, part) in [(&regression, "'0.37' is no class number"), (&echo, "nor one-hot rows")] {
        let found = labels(files, &[1, 1], options! {}).unwrap();
        assert_eq!(found.indices, None);
        assert_says(found.note.unwrap(), part);
    }
    assert!(labels(&regression, &[1, 1], options! { label_column: "target".to_owned() }).is_err());
}
