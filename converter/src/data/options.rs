//! How files become samples.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use super::Scaling;

/// How to read data. Whatever is left out follows from the files and from the model's inputs.
#[derive(Clone, Debug, Default)]
pub struct DataOptions {
    /// What is done to every value.
    pub scaling: Option<Scaling>,
    /// Where the model's input has its channels, if its shape allows both.
    pub channel_axis: Option<ChannelAxis>,
    /// How an image gets the model's size, if not by [`Resize::Stretch`].
    pub resize: Option<Resize>,
    /// Whether the model takes blue first.
    pub bgr: bool,
    /// The time steps in one sample of a log.
    pub window: Option<NonZeroUsize>,
    /// The time steps from one sample of a log or a recording to the next, if not a whole window.
    pub hop: Option<NonZeroUsize>,
    /// The columns of a table to take, in this order: names, numbers from 1, or ranges such as `2-4`.
    pub columns: Vec<String>,
    /// The lines before a table's first row of data.
    pub skip_rows: Option<usize>,
    /// A table's decimal mark.
    pub decimal: Option<char>,
    /// The rate that recordings are resampled to.
    pub sample_rate: Option<NonZeroU32>,
    /// A [front end](crate::audio) that turns recordings into features.
    pub features: Option<PathBuf>,
    /// A file with each sample's class.
    pub labels: Option<PathBuf>,
    /// The column of a table, or the array of an archive, with each sample's class.
    pub label_column: Option<String>,
    /// The names of the classes, in the order of the model's scores.
    pub classes: Vec<String>,
}

/// Where an input has its channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelAxis {
    /// Right after the batch, as in PyTorch.
    First,
    /// Innermost, as in Keras.
    Last,
}

/// How an image gets another size. Each way filters bilinearly, without aliasing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Resize {
    /// Width and height change independently.
    #[default]
    Stretch,
    /// The largest centred part with the right proportions is taken.
    Crop,
    /// The whole image is centred between black bars.
    Pad,
}
