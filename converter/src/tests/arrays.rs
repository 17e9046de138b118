//! NumPy files, and how their arrays are cut into samples.

use std::io::Write;

use crate::data::{Array, Dataset, to_npz};
use crate::graph::TensorType;
use crate::{Options, Result, plan_for_host};
use flatling_runtime::Interpreter;

use crate::tests::support::*;

fn open(bytes: &[u8]) -> Result<Dataset> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    Dataset::open(file.path())
}

fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn bytes(name: &str, shape: &[usize]) -> Array {
    let bytes = (0..shape.iter().product::<usize>()).map(|index| index as u8).collect();
    Array { name: name.into(), dtype: TensorType::Uint8, shape: shape.to_vec(), bytes }
}

#[test]
fn an_archive_reads_back_in_order() {
    let arrays = [bytes("z", &[2, 3]), bytes("a", &[]), bytes("empty", &[0, 4])];
    assert_eq!(open(&to_npz(&arrays).unwrap()).unwrap().arrays, arrays);
}

#[test]
fn column_major_and_big_endian_arrays_are_turned() {
    let data = open(&npy(">i2", true, "2, 3", &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6])).unwrap();
    assert_eq!((data.arrays[0].dtype, &data.arrays[0].shape[..]), (TensorType::Int16, &[2, 3][..]));
    assert_eq!(data.arrays[0].bytes, [1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0]);
}

#[test]
fn bad_files_say_what_is_wrong() {
    for (file, part) in [
        (npy("<f4", false, "4,", &[0; 15]), "does not match its data"),
        (npy("<f4", false, "1000000000, 1000000", &[0; 16]), "does not match its data"),
        (npy("<U2", false, "1,", &[0; 8]), "not numeric"),
        (b"1,2,3\n".to_vec(), "numpy.save"),
    ] {
        let error = open(&file).unwrap_err().to_string();
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn every_truncation_is_an_error() {
    for file in [to_npz(&[bytes("x", &[2, 3])]).unwrap(), npy("|u1", false, "3,", &[1, 2, 3])] {
        assert!((0..file.len()).all(|len| open(&file[..len]).is_err()));
    }
}

#[test]
fn outputs_are_stacked_as_the_samples_were() {
    let file = convert(graph(&[1, 3], |graph, x| graph.scale_shift(x, 2.0, 0.0)), &Options::default());
    let plan = plan_for_host(&file).unwrap();
    for shape in [&[1, 3][..], &[4, 3], &[4, 1, 3]] {
        let data = Dataset { label: "data".into(), arrays: vec![bytes("anything", shape)] };
        let outputs =
            data.run(&mut Interpreter::new(plan.program(), &mut plan.arena()).unwrap(), false).unwrap();
        assert_eq!(outputs[0].shape, shape);
        assert_eq!(reals(&outputs[0])[..3], [0.0, 2.0, 4.0]);
    }
}
