//! Samples, for calibration and for running a model.
//!
//! ```no_run
//! use flatling_converter::data::{Data, DataOptions, Scaling};
//!
//! # fn classify(interpreter: &mut flatling_runtime::Interpreter) -> flatling_converter::Result<()> {
//! let options = DataOptions { scaling: Scaling::of_pixels("0..1"), ..DataOptions::default() };
//! let samples = Data::open("photos".as_ref(), options)?.samples_for(interpreter.inputs())?;
//! for sample in 0..samples.len() {
//!     samples.feed(sample, interpreter)?;
//!     interpreter.invoke()?;
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Every format is read into columns of equally spaced samples, which stay in their file or go to a temporary one.

mod arrays;
mod column;
mod doubts;
mod images;
mod labels;
mod numpy;
mod options;
mod part;
mod results;
mod sample;
mod samples;
mod scaling;
mod sound;
mod source;
mod table;
mod wav;

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use column::decode;
use flatling_runtime::{Interpreter, Port, TensorType};
pub use labels::Labels;
use numpy::Archive;
pub use numpy::to_npz;
pub use options::{ChannelAxis, DataOptions, Resize};
pub use results::Results;
pub use sample::Sample;
pub use samples::Samples;
pub use scaling::Scaling;
use source::{Format, Listing};
use tempfile::{NamedTempFile, TempPath};

use crate::{Error, Result, files};

/// Returns what is wrong with a file. [`blame`] adds which file that is.
macro_rules! bail {
    ($($message:tt)*) => {
        return Err(std::io::Error::other(format!($($message)*)))
    };
}
use bail;

fn blame(file: impl Display) -> impl FnOnce(io::Error) -> Error {
    move |reason| Error::Data(format!("{file}: {reason}"))
}

/// A named n-dimensional array in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// Its key in an `.npz` file.
    pub name: String,
    /// The type of its elements.
    pub dtype: TensorType,
    /// Its dimensions.
    pub shape: Vec<usize>,
    /// Its little-endian elements.
    pub bytes: Vec<u8>,
}

impl Array {
    /// An array of float32.
    pub fn of_floats(name: &str, shape: &[usize], values: &[f32]) -> Self {
        Self {
            name: name.into(),
            dtype: TensorType::Float32,
            shape: shape.into(),
            bytes: bytemuck::cast_slice(values).to_vec(),
        }
    }

    /// The elements, if they are float32.
    pub fn floats(&self) -> Option<Vec<f32>> {
        let values = self.bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes);
        (self.dtype == TensorType::Float32).then(|| values.collect())
    }
}

/// Samples in any format, which are read when they are needed.
#[derive(Clone, Debug)]
pub struct Data {
    label: String,
    origin: Arc<Origin>,
    options: DataOptions,
}

#[derive(Debug)]
enum Origin {
    Memory(Vec<Array>),
    File {
        path: PathBuf,
        format: Format,
        /// Deletes the file at `path`, if that is a copy.
        _copy: Option<TempPath>,
    },
    Folder(PathBuf, Listing),
}

impl Data {
    /// Opens an `.npy`, `.npz`, PNG, JPEG, WAV or CSV file, or a folder of such files.
    pub fn open(path: &Path, options: DataOptions) -> Result<Self> {
        let label = path.display().to_string();
        let (origin, format) = if path.is_dir() {
            let listing = Listing::new(path).map_err(blame(&label))?;
            let format = listing.format;
            (Origin::Folder(path.into(), listing), format)
        } else {
            let copy = copy_if_pipe(path).map_err(Error::io("read", path))?;
            let path = copy.as_deref().unwrap_or(path).to_owned();
            let format = Format::of_file(&path).map_err(blame(&label))?;
            (Origin::File { path, format, _copy: copy }, format)
        };
        format.check(&options).map_err(blame(&label))?;
        Ok(Self { label, origin: Arc::new(origin), options })
    }

    /// What it is called in messages.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The files that are read from its folder, if it is one.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let folder =
            if let Origin::Folder(folder, listing) = &*self.origin { Some((folder, listing)) } else { None };
        folder.into_iter().flat_map(|(folder, listing)| listing.files.iter().map(|file| folder.join(file)))
    }

    /// Takes recordings at `rate`, unless the options name another.
    pub fn or_sample_rate(mut self, rate: u32) -> Self {
        self.options.sample_rate = self.options.sample_rate.or(rate.try_into().ok());
        self
    }

    /// Fits the data to a model's inputs.
    pub fn samples_for<'p>(&self, inputs: impl Iterator<Item = Port<'p>>) -> Result<Samples> {
        Samples::new(self.clone(), inputs.map(part::Slot::new).collect())
    }
}

/// A pipe can be read only once.
fn copy_if_pipe(path: &Path) -> io::Result<Option<TempPath>> {
    let mut source = files::open(path)?;
    if source.metadata()?.is_file() {
        return Ok(None);
    }
    let mut copy = NamedTempFile::new()?;
    io::copy(&mut source, &mut copy)?;
    Ok(Some(copy.into_temp_path()))
}

/// Arrays of samples that are in memory.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// What to call it in messages.
    pub label: String,
    /// One array for each input, named after it or `input_0`, `input_1` and so on.
    pub arrays: Vec<Array>,
}

impl From<Dataset> for Data {
    fn from(Dataset { label, arrays }: Dataset) -> Self {
        Self { label, origin: Arc::new(Origin::Memory(arrays)), options: DataOptions::default() }
    }
}

impl Dataset {
    /// Reads all of an `.npy` or `.npz` file.
    pub fn open(path: &Path) -> Result<Self> {
        let (label, copy) =
            (path.display().to_string(), copy_if_pipe(path).map_err(Error::io("read", path))?);
        let arrays = Archive::open(copy.as_deref().unwrap_or(path)).and_then(|mut archive| {
            (0..archive.names.len()).map(|index| archive.array(index)?.into_array()).collect()
        });
        Ok(Self { arrays: arrays.map_err(blame(&label))?, label })
    }

    /// Matches the arrays to a model's inputs.
    pub fn samples_for<'p>(&self, inputs: impl Iterator<Item = Port<'p>>) -> Result<Samples> {
        Data::from(self.clone()).samples_for(inputs)
    }

    /// Runs the samples in order, and returns each output of all of them. Unless `raw`, those are dequantized.
    pub fn run(&self, interpreter: &mut Interpreter, raw: bool) -> Result<Vec<Array>> {
        self.samples_for(interpreter.inputs())?.run(interpreter, raw, &mut ())?.into_arrays()
    }
}
