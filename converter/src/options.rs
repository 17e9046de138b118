//! What the caller can choose.

use crate::quantize::Quantization;
use crate::tensorflow::TensorFlowOptions;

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
    /// Whether the error of a quantized model is measured at each layer, and not only at its outputs.
    pub compare_layers: bool,
    /// Whether recurrent layers start from zero on each invocation, even if the source's carry their state.
    pub stateless: bool,
    /// Which runtimes must be able to run the file.
    pub target: Target,
    /// The most steps of a recurrent layer to unroll, if not [`Options::LONGEST_UNROLLED`].
    pub unroll: Option<usize>,
    /// Whether a BATCH_MATMUL becomes a FULLY_CONNECTED for each of its matrices, for runtimes that lack it.
    pub unfold_batch_matmul: bool,
    /// What only concerns TensorFlow sources.
    pub tensorflow: TensorFlowOptions,
}

impl Options {
    /// A longer sequence becomes a loop, unless `unroll` or `target` says otherwise.
    pub const LONGEST_UNROLLED: usize = 64;

    pub(crate) fn longest_unrolled(&self) -> usize {
        self.unroll.unwrap_or(Self::LONGEST_UNROLLED)
    }
}

/// Which runtimes must be able to run a file, besides flatling's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// LiteRT. Forms that TensorFlow Lite Micro runs too are still preferred.
    #[default]
    LiteRt,
    /// LiteRT and TensorFlow Lite Micro.
    Tflm,
}

/// Hears how far the slow parts of a conversion are. `()` ignores it.
pub trait Progress {
    /// `done` of the `total` items of `task` are finished.
    fn report(&mut self, task: &'static str, done: usize, total: usize);

    /// `model` is what the stage `name` left: `import`, `optimize`, `quantize` or `finish`.
    fn stage(&mut self, _name: &'static str, _model: &crate::Model) {}
}

impl Progress for () {
    fn report(&mut self, _: &'static str, _: usize, _: usize) {}
}
