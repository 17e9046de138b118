//! NumPy files, read in place.

use std::io::{Cursor, Write};

use flatling_converter::data::{Array, Dataset, to_npz};
use flatling_converter::graph::TensorType;
use zip::write::SimpleFileOptions;

use crate::support::*;

fn counting(len: usize) -> Vec<f32> {
    (0..len).map(|index| index as f32).collect()
}

#[test]
fn every_real_type_is_read() {
    let halves = [1.0, 2.0].map(|value| half::f16::from_f32(value).to_bits());
    let files: [(_, &[u8]); _] = [
        ("<f2", bytemuck::cast_slice(&halves)),
        ("<f8", bytemuck::cast_slice(&[1f64, 2.0])),
        ("|i1", &[1, 2]),
        (">u2", &[0, 1, 0, 2]),
        ("<u4", bytemuck::cast_slice(&[1u32, 2])),
        ("<i8", bytemuck::cast_slice(&[1i64, 2])),
        (">f4", &[0x3f, 0x80, 0, 0, 0x40, 0, 0, 0]),
    ];
    for (descr, bytes) in files {
        assert_eq!(
            Files::one(npy(descr, false, "2, 1", bytes)).read(&floats(&[1, 1]), options! {}),
            [1.0, 2.0]
        );
    }
}

#[test]
fn column_major_samples_are_gathered_across_tiles() {
    let (rows, height, width) = (300, 20, 15);
    let value = |index: usize| {
        ((index % rows * height + index / rows % height) * width + index / rows / height) as f32
    };
    let values = Vec::from_iter((0..rows * height * width).map(value));
    let file = Files::one(npy("<f4", true, "300, 20, 15", bytemuck::cast_slice(&values)));
    assert_eq!(file.read(&floats(&[1, height, width]), options! {}), counting(values.len()));
}

#[test]
fn a_compressed_archive_is_read_in_any_order_and_its_other_arrays_are_not() {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, file) in [
        ("names", npy("<U1", false, "1,", &[0; 4])),
        ("x", npy("<f4", false, "50000, 2", bytemuck::cast_slice(&counting(100_000)))),
    ] {
        archive
            .start_file(format!("{name}.npy"), SimpleFileOptions::default().compression_level(Some(1)))
            .unwrap();
        archive.write_all(&file).unwrap();
    }
    let samples =
        Files::one(archive.finish().unwrap().into_inner()).samples(&floats(&[1, 2]), options! {}).unwrap();
    assert_eq!(samples.spread(2), [12_500, 37_500]);
    for sample in [49_999, 3, 49_999] {
        assert_eq!(samples.read(sample).unwrap().arrays[0].floats().unwrap()[0], 2.0 * sample as f32);
    }
    assert_says(samples.read(50_000).unwrap_err(), "no sample 50000");
}

#[test]
fn a_changed_bit_in_an_archive_is_noticed() {
    let mut file = to_npz(&[Array::of_floats("x", &[4, 2], &[1.5; 8])]).unwrap();
    let data = file.windows(4).position(|bytes| bytes == 1.5f32.to_le_bytes()).unwrap();
    file[data] ^= 1;
    Files::one(file).refuses(&floats(&[1, 2]), options! {}, "array 'x'");
}

#[test]
fn a_log_is_cut_into_windows() {
    let file = Files::one(npy("<f4", false, "4, 2", bytemuck::cast_slice(&counting(8))));
    let found = file.read(&floats(&[1, 3, 2]), options! { window: steps(3), hop: steps(1) });
    assert_eq!(found, [0, 1, 2, 3, 4, 5, 2, 3, 4, 5, 6, 7].map(|value| value as f32));
}

#[test]
fn a_folder_of_arrays_is_read_in_the_order_of_their_names() {
    let files =
        [("b.npy", npy("|u1", false, "2, 2", &[3, 4, 5, 6])), ("a.npy", npy("|u1", false, "2,", &[1, 2]))];
    assert_eq!(Files::folder(&files).read(&floats(&[1, 2]), options! {}), counting(7)[1..]);
}

#[test]
fn a_sample_that_is_not_finite_is_named() {
    let file = Files::one(npy("<f8", false, "3, 1", bytemuck::cast_slice(&[0.0, 1e300, f64::NAN])));
    let samples = file.samples(&floats(&[1, 1]), options! {}).unwrap();
    let check = |sample| samples.read(sample).unwrap().require_finite();
    check(0).unwrap();
    assert_says(check(1).unwrap_err(), "sample 1: 'input_0' holds 1e300");
    assert_says(check(2).unwrap_err(), "sample 2: 'input_0' holds NaN");
}

#[test]
fn an_option_for_another_format_is_refused() {
    let file = Files::one(npy("|u1", false, "2,", &[1, 2]));
    file.refuses(&floats(&[1, 2]), options! { bgr: true }, "--bgr does not apply to NumPy files");
}

#[test]
fn results_are_written_as_the_file_is_called() {
    let model = passing(&[input(TensorType::Float32, &[1, 2])]);
    let files = Files::folder(&[("a.csv", "0.1,2\n"), ("b.csv", "3,4\n")]);
    let samples = files.samples(&model, options! {}).unwrap();
    let write = |name| {
        let path = files.add(name, "");
        with_interpreter(&model, |interpreter| samples.run(interpreter, false, &mut ())?.write(&path))
            .unwrap();
        path
    };
    for name in ["out.npy", "out.npz"] {
        assert_eq!(Dataset::open(&write(name)).unwrap().arrays[0].floats().unwrap(), [0.1, 2.0, 3.0, 4.0]);
    }
    let table = std::fs::read_to_string(write("out.CSV")).unwrap().replace(files.path.to_str().unwrap(), "");
    assert_eq!(table.replace('\\', "/"), "sample,out0_0,out0_1\n/a.csv,0.1,2\n/b.csv,3,4\n");
}
