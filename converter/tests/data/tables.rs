//! CSV files.

use flatling_converter::data::{ChannelAxis, DataOptions};
use flatling_converter::graph::TensorType;

use crate::support::*;

fn columns(keys: &[&str]) -> DataOptions {
    options! { columns: Vec::from_iter(keys.iter().map(ToString::to_string)) }
}

#[test]
fn however_a_table_is_saved_it_gives_the_same_samples() {
    let utf16 =
        "\u{feff}a\tb\tc\r\n1.5\t-2\t1200\r\n4\t5.25\t6\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    let texts = [
        "1.5,-2,1200\n4,5.25,6",
        "\u{feff}a,b,c\r\n1.5,-2,1200\r\n\r\n,,\r\n4,5.25,6\r\n",
        "a,b,c\r1.5,-2,1200\r4,5.25,6\r",
        "sep=;\nDrop test 7;;\n;;\na;b;c;\n1,5;−2;1.200;\n4;5,25;6;\n",
        "Exported,2024\n\na,b,c\ng,g,-\n\"1.5\", -2 ,\"1,200\"\n4,+5.25,6\n",
        "# a b c\n1.5e+00  -2.0e+00  1.2e+03\n# paused for 3 s\n4 5.25 6\n",
        ",0,1,2\n0,1.5,-2,1200\n1,4,5.25,6\n",
        "Time (ms)|a|b|c|Label\n10|1.5|-2|1200|3\nTime (ms)|a|b|c|Label\n20|4|5.25|6|1\n",
        ",,\n,a,b,c\n,1.5,-2,1200\n,4,5.25,6\n",
    ];
    let latin = b"\xb5a;b;c\n1.5;-2;1200\n4;5.25;6\n".to_vec();
    for bytes in texts.map(Vec::from).into_iter().chain([utf16.collect(), latin]) {
        let (file, model) = (Files::one(&bytes), floats(&[1, 3]));
        let found = (file.read(&model, options! {}), file.warnings(&model, options! {}));
        assert_eq!(
            found,
            (vec![1.5, -2.0, 1200.0, 4.0, 5.25, 6.0], String::new()),
            "{}",
            bytes.escape_ascii()
        );
    }
}

#[test]
fn what_is_no_sample_is_named_with_its_line() {
    for (text, part) in [
        ("a,b,c\r\n\r\n1,2,3\r\n4,,6\r\n", "line 4, column 'b': the cell is empty"),
        ("1,n/a,3\n4,5,6\n7,8,9", "line 1, column 2: 'n/a' is not a number"),
        ("#DIV/0!,2,3\n4,5,6\n7,8,9", "line 1, column 1: '#DIV/0!' is not a number"),
        ("a,b,c\n1,fault,fault\n4,5,6\n7,8,9", "line 2, column 'b': 'fault'"),
        ("1,2,3\n4,NaN,6\n", "line 2, column 2: 'NaN'"),
        ("a,b,c\n(1),2,3\n(4),5,6\n7,8,9\n", "line 2, column 'a': '(1)'"),
        ("1,2,3\n4,5,6\n7,8", "line 3 has 2 cells"),
        ("1,2,3\n4,5,6\n7,8,9,10", "line 3 has 4 cells"),
        ("id,a,b,c\n1,1,2,3\n2,4,5,6\nTotal,5,7,9", "line 4 is a summary"),
        ("1;2;3.100\n4;5;6\n", "'3.100' may have decimals or thousands"),
        ("1;2,5;3\n4;5.5;6\n", "'5.5' does not have the file's decimal mark ','"),
        ("id,a,b\n1,2,3\n", "2 columns of values ('a', 'b') besides 'id'"),
        ("a,b,c\n", "no rows of numbers"),
        ("", "no rows of numbers"),
        ("BM\0\0", "not an .npy, .npz, PNG, JPEG, WAV or CSV file"),
    ] {
        Files::one(text).refuses(&floats(&[1, 3]), options! {}, part);
    }
}

#[test]
fn options_settle_what_is_ambiguous() {
    let (model, grouped) = (floats(&[1, 2]), Files::one("1;3.100\n"));
    assert_eq!(grouped.read(&model, options! { decimal: ',' }), [1.0, 3100.0]);
    assert_eq!(grouped.read(&model, options! { decimal: '.' }), [1.0, 3.1]);
    assert_eq!(Files::one("x\n1,5\n2,5\n").read(&floats(&[1, 1]), options! { decimal: ',' }), [1.5, 2.5]);

    let numbered = Files::one("0,1\n7,8\n");
    assert_eq!(numbered.read(&model, options! {}), [0.0, 1.0, 7.0, 8.0]);
    assert_says(numbered.warnings(&model, options! {}), "--skip-rows 1");
    assert_eq!(numbered.read(&model, options! { skip_rows: 1 }), [7.0, 8.0]);
    assert_eq!(Files::one("0,1\n0.5,1.5\n").read(&model, options! {}), [0.5, 1.5]);
}

#[test]
fn columns_are_chosen_by_name_or_number() {
    let (file, model) = (Files::one("t,a,B,c,note\n1,2,3,4,x\n"), floats(&[1, 2]));
    assert_eq!(file.read(&model, columns(&["b", "t"])), [3.0, 1.0]);
    assert_eq!(file.read(&model, columns(&["3-4"])), [3.0, 4.0]);
    file.refuses(&model, columns(&["d"]), "no column 'd': the columns are 't', 'a', 'B', 'c', 'note'");
    assert_says(file.warnings(&floats(&[1, 3]), options! {}), "column 'note' holds text");
}

#[test]
fn a_row_feeds_several_inputs_in_turn() {
    let model = passing(&[input(TensorType::Float32, &[1, 2]), input(TensorType::Int8, &[1])]);
    let outputs = Files::one("0.5,1,7\n2,3,8\n").run(&model, options! {}, false).unwrap();
    assert_eq!(
        (outputs[0].floats().unwrap(), &outputs[1].bytes[..]),
        (vec![0.5, 1.0, 2.0, 3.0], &[7, 8][..])
    );
}

#[test]
fn a_log_is_cut_into_windows() {
    let file = Files::one("timestamp,x,y\n10:00,1,-1\n10:01,2,-2\n10:02,3,-3\n10:03,4,-4\n10:04,5,-5\n");
    let (last, first) = ([1.0, -1.0, 2.0, -2.0, 3.0, -3.0], [1.0, 2.0, 3.0, -1.0, -2.0, -3.0]);
    assert_eq!(file.read(&floats(&[1, 3, 2]), options! {}), last);
    assert_eq!(file.read(&floats(&[1, 2, 3]), options! {}), first);
    assert_eq!(file.read(&floats(&[1, 6]), options! { window: steps(3) }), last);
    assert_eq!(
        file.read(&floats(&[1, 6]), options! { window: steps(3), channel_axis: ChannelAxis::First }),
        first
    );
    let overlapping = file.read(&floats(&[1, 3, 2]), options! { window: steps(3), hop: steps(2) });
    assert_eq!(overlapping, [last, [3.0, -3.0, 4.0, -4.0, 5.0, -5.0]].as_flattened());
    file.refuses(&floats(&[1, 6]), options! {}, "give --window");
    file.refuses(&floats(&[1, 3, 2]), options! { window: steps(4) }, "a window of 4 rows");
    file.refuses(&floats(&[1, 9, 2]), options! {}, "5 time steps, but one sample needs 9");
}

#[test]
fn the_files_of_a_folder_must_agree_in_their_columns() {
    let (files, model) =
        (Files::folder(&[("1.csv", "a,b\n1,2\n"), ("2.csv", "b,a\n4,3\n")]), floats(&[1, 2]));
    files.refuses(&model, options! {}, r#"2.csv has the columns ["b", "a"]"#);
    assert_eq!(files.read(&model, columns(&["a", "b"])), [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn columns_that_are_chosen_by_number_may_be_renamed_but_not_moved() {
    let (files, model) =
        (Files::folder(&[("1.csv", "a,b\n1,2\n"), ("2.csv", "c,d\n3,4\n")]), floats(&[1, 2]));
    assert_eq!(files.read(&model, columns(&["1-2"])), [1.0, 2.0, 3.0, 4.0]);
    files.add("3.csv", "b,a\n6,5\n");
    files.refuses(&model, columns(&["1-2"]), r#"3.csv has the columns ["b", "a"]"#);
}

#[test]
fn columns_go_to_the_inputs_that_they_are_named_after() {
    let model = passing(&[input(TensorType::Float32, &[1, 2]), input(TensorType::Float32, &[1])]);
    let outputs = Files::one("Z,x_0,x_1\n3,1,2\n").run(&model, options! {}, false).unwrap();
    assert_eq!([&outputs[0], &outputs[1]].map(|it| it.floats().unwrap()), [vec![1.0, 2.0], vec![3.0]]);
}

#[test]
fn names_that_are_out_of_order_are_pointed_out() {
    let warnings =
        |header: &str| Files::one(format!("{header}\n1,2,3\n")).warnings(&floats(&[1, 3]), options! {});
    assert_says(warnings("accZ,accY,accX"), "with 'accZ' before 'accY'");
    assert_says(warnings("f1,f10,f2"), "with 'f10' before 'f2'");
    assert_eq!(["ax,ay,gx", "f1,f2,f10", "humidity,max,flux"].map(warnings), [""; 3]);
}
