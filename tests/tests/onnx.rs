//! Converts the models in `fixtures/onnx`, and compares their results with ONNX Runtime's.

use std::fs;

use flatling_converter::data::Dataset;
use flatling_converter::{Options, convert};
use flatling_tests::recorded::Cases;
use flatling_tests::{array, floats, run};

fn cases() -> Cases {
    Cases::open("onnx/cases.zip", "onnx")
}

#[test]
fn every_case_matches_its_source_or_is_refused() {
    cases().check_all();
}

#[test]
fn external_data_must_be_there_and_whole() {
    let outer = cases().folder;
    let (inner, data) = (outer.path().join("inner"), [9f32, 1.0, 2.0]);
    fs::create_dir(&inner).unwrap();
    let convert = |name: &str| {
        fs::copy(outer.path().join(name), inner.join(name)).unwrap();
        convert(&inner.join(name), &Options::default(), &mut ()).map_err(|error| error.to_string())
    };
    assert!(convert("above.onnx").unwrap_err().contains("outside the model's folder"));
    assert!(convert("beside.onnx").unwrap_err().contains("put it beside the model"));
    fs::write(inner.join("weights.bin"), bytemuck::cast_slice(&data[..2])).unwrap();
    assert!(convert("beside.onnx").unwrap_err().contains("needs 8 bytes"));
    fs::write(inner.join("weights.bin"), bytemuck::cast_slice(&data)).unwrap();
    let input = Dataset { label: String::new(), arrays: vec![array("in0", &[2], &[10.0, 20.0])] };
    assert_eq!(floats(&run(&convert("beside.onnx").unwrap().bytes, &input)[0]), [11.0, 22.0]);
}

#[test]
fn a_model_that_is_cut_short_is_refused() {
    cases().cut_all();
}
