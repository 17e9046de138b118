//! Files of samples.

use super::*;

pub fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x02\x00", &(header.len() as u32).to_le_bytes()[..], header.as_bytes(), data].concat()
}

pub fn header(fortran_order: &str, shape: &str) -> String {
    format!("{{'descr': '|u1', 'fortran_order': {fortran_order}, 'shape': {shape}}}")
}

#[track_caller]
fn assert_data_refused(data: &[u8], options: &str, part: &str) {
    let folder = Folder::with("source", tensorflow::sound_source());
    folder.write("data", data);
    folder.assert_refused(
        &format!("convert source -o out.tflite --quantize int8 --calibration data {options}"),
        part,
    );
}

#[test]
fn an_archive_cannot_unpack_to_any_size() {
    let archive = zipped(&[("x.npy", &npy(&header("False", "(4,)"), &[0; 4]))]);
    assert_data_refused(&inflated(archive), "", "far more than the file has");
}

#[test]
fn the_header_of_an_array_is_not_trusted() {
    assert_data_refused(&npy(&header("False", &"(".repeat(5000)), &[]), "", "not numeric");
    assert_data_refused(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "", "data: ");
    assert_data_refused(&npy(&header("True", "(1000000000000000, 0)"), &[]), "--window 4", "damaged");
    assert_data_refused(&npy(&header("False", "(4294967296, 4294967296)"), &[]), "", "damaged");
}

#[test]
fn an_image_cannot_unpack_to_any_size() {
    // The frame and the scan of a grey JPEG, of 65,000 or 30,000 pixels a side.
    for side in [65_000u16, 30_000].map(u16::to_be_bytes) {
        let frame = [b"\xff\xd8\xff\xc0\x00\x0b\x08", &side[..], &side, b"\x01\x01\x11\x00"].concat();
        let file = [&frame[..], b"\xff\xda\x00\x08\x01\x01\x00\x00\x3f\x00\x00\xff\xd9"].concat();
        assert_data_refused(&file, "", "scale it down");
    }
}
