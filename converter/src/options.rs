//! What the caller can choose.

use crate::quantize::Quantization;

/// How to convert a model.
#[derive(Debug, Default)]
pub struct Options {
    /// The inputs to keep, in this order. Empty means the source's own.
    pub inputs: Vec<String>,
    /// The outputs to keep, in this order. Empty means the source's own.
    pub outputs: Vec<String>,
    /// Shapes for named inputs. Otherwise an unknown batch dimension is 1, and any other is an error.
    pub input_shapes: Vec<(String, Vec<usize>)>,
    /// Whether a channels-first source gets inputs and outputs with their channels last.
    pub channels_last: bool,
    /// How to quantize, if at all.
    pub quantization: Option<Quantization>,
}

/// Hears how far the slow parts of a conversion are. `()` ignores it.
pub trait Progress {
    /// `done` of the `total` items of `task` are finished.
    fn report(&mut self, task: &'static str, done: usize, total: usize);
}

impl Progress for () {
    fn report(&mut self, _: &'static str, _: usize, _: usize) {}
}
