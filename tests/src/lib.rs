//! What the tests across crates share.

pub mod random;
pub mod recorded;

use std::path::{Path, PathBuf};

use flatling_converter::data::{Array, Dataset};
use flatling_converter::plan_for_host;
use flatling_runtime::{Backend, Interpreter};

/// The path of a file under `tests/fixtures`.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// The back ends that run here.
pub fn backends() -> impl Iterator<Item = Backend> {
    Backend::ALL.iter().copied().filter(|backend| backend.is_available())
}

/// A float32 array.
pub fn array(name: &str, shape: &[usize], values: &[f32]) -> Array {
    Array::of_floats(name, shape, values)
}

/// The elements of a float32 array.
pub fn floats(array: &Array) -> Vec<f32> {
    array.floats().expect("float32")
}

/// The dequantized outputs of a `.tflite` file for every sample.
pub fn run(model: &[u8], data: &Dataset) -> Vec<Array> {
    let plan = plan_for_host(model).unwrap();
    data.run(&mut Interpreter::new(plan.program(), &mut plan.arena()).unwrap(), false).unwrap()
}

/// The ratio of signal to error power, in decibels.
pub fn sqnr_db(expected: &[f32], found: &[f32]) -> f64 {
    assert_eq!(expected.len(), found.len());
    let power =
        |values: &mut dyn Iterator<Item = f32>| values.map(|value| f64::from(value).powi(2)).sum::<f64>();
    let error = power(&mut expected.iter().zip(found).map(|(expected, found)| expected - found));
    if error == 0.0 { f64::INFINITY } else { 10.0 * (power(&mut expected.iter().copied()) / error).log10() }
}
