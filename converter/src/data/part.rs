//! What every format is read into, and what it is read for.

use std::io;

use flatling_runtime::{Affine, Port, TensorType};

use super::column::Column;
use super::labels::Names;
use super::{ChannelAxis, DataOptions, bail};
use crate::audio::Extractor;

/// An input of the model.
#[derive(Clone)]
pub(super) struct Slot {
    pub name: String,
    pub dtype: TensorType,
    pub shape: Vec<usize>,
    pub affine: Option<Affine>,
}

impl Slot {
    pub fn new(port: Port) -> Self {
        let (name, shape) = (port.name().into(), port.shape().to_vec());
        Self { name, dtype: port.dtype(), shape, affine: port.quantization() }
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// Its dimensions other than those of 1, which do not change the layout.
    pub fn dims(&self) -> Vec<usize> {
        self.shape.iter().copied().filter(|&dim| dim != 1).collect()
    }

    /// The least and the greatest real number that it can hold, if it is quantized.
    pub fn range(&self) -> Option<(f32, f32)> {
        let (least, most) = match self.dtype {
            TensorType::Int8 => (-128, 127),
            TensorType::Uint8 => (0, 255),
            TensorType::Int16 => (-32768, 32767),
            _ => return None,
        };
        self.affine.map(|affine| (affine.dequantize(least), affine.dequantize(most)))
    }
}

impl std::fmt::Display for Slot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the input '{}' has shape {:?}", self.name, self.shape)
    }
}

/// What a file is read for.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub inputs: &'a [Slot],
    pub options: &'a DataOptions,
    pub extractor: Option<&'a Extractor>,
    pub wants_labels: bool,
}

impl<'a> Request<'a> {
    /// The input of a model that is to be given `what`.
    pub fn only_input(self, what: &str) -> io::Result<&'a Slot> {
        match self.inputs {
            [input] if input.elements() > 0 => Ok(input),
            [input] => bail!("{input}, which leaves no room for {what}"),
            all => bail!("{what} can feed only one input, but the model has {}: use an .npz file", all.len()),
        }
    }
}

/// How the samples' outputs are stacked, which is how an array held its samples.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stacking {
    /// There is one sample.
    Single,
    /// The samples take the place of the batch dimension of 1.
    AsBatch,
    /// A leading axis runs over whole samples.
    Leading,
}

/// The samples of one file.
pub(super) struct Part {
    /// In the order of the model's inputs.
    pub columns: Vec<Column>,
    pub len: usize,
    pub stacking: Stacking,
    /// Whether each sample continues the one before in time.
    pub is_recording: bool,
    /// Each sample's class, if the file has them and they were asked for.
    pub labels: Option<Names>,
    /// What the user should know about how the file was read.
    pub notes: Vec<String>,
    pub form: Option<Form>,
}

/// What was taken from a file for want of an option, and so must be the same in every file of a folder.
pub(super) struct Form {
    pub found: String,
    /// Only files that have this in common are compared.
    pub group: Vec<String>,
    /// What to do if it is not.
    pub way: &'static str,
}

impl Part {
    pub fn new(columns: Vec<Column>, len: usize) -> Self {
        Self {
            columns,
            len,
            stacking: Stacking::AsBatch,
            is_recording: false,
            labels: None,
            notes: Vec::new(),
            form: None,
        }
    }
}

/// How time steps are cut into samples.
#[derive(Clone, Copy)]
pub(super) struct Windows {
    pub steps: usize,
    pub hop: usize,
    channels: usize,
    /// Whether the input has all steps of one channel together.
    is_planar: bool,
}

impl Windows {
    /// The windows that fill `input` with steps of `channels` values.
    pub fn new(input: &Slot, channels: usize, options: &DataOptions) -> io::Result<Self> {
        let (dims, steps) = (input.dims(), input.elements().checked_div(channels).unwrap_or(0));
        if let Some(window) = options.window.filter(|window| window.get() != steps) {
            bail!("{input}, which is not --window {window} steps of {channels} values");
        }
        let starts_with = |size| (0..=dims.len()).any(|end| dims[..end].iter().product::<usize>() == size);
        let is_planar = match (dims.len() < 2 || starts_with(steps), starts_with(channels)) {
            _ if steps * channels != input.elements() => None,
            (true, _) if options.channel_axis == Some(ChannelAxis::First) && dims.len() < 2 => Some(true),
            (true, true) => Some(options.channel_axis == Some(ChannelAxis::First)),
            (true, false) => Some(false),
            (false, true) => Some(true),
            (false, false) => None,
        };
        let Some(is_planar) = is_planar else {
            bail!("{input}, which has no room for steps of {channels} values")
        };
        Ok(Self { steps, hop: options.hop.map_or(steps, Into::into), channels, is_planar })
    }

    /// How many start and end within `steps`. Fewer steps than one window has are taken to be padded.
    pub fn count(self, steps: usize) -> usize {
        1 + steps.saturating_sub(self.steps) / self.hop
    }

    /// Cuts a log whose store has `steps` steps in a row.
    pub fn cut(self, log: Column, steps: usize) -> io::Result<Part> {
        if steps < self.steps {
            bail!("it has {steps} time steps, but one sample needs {}", self.steps);
        }
        let reversed_axes = if self.is_planar { vec![self.channels, self.steps] } else { Vec::new() };
        let (elements, stride) = (self.steps * self.channels, self.hop.min(steps) * self.channels);
        let column = Column { elements, stride, reversed_axes, ..log };
        Ok(Part { is_recording: true, ..Part::new(vec![column], self.count(steps)) })
    }
}
