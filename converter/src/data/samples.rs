//! Data that fits a model, read one sample at a time.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use flatling_runtime::Interpreter;

use super::labels::{Labels, Names};
use super::numpy::Archive;
use super::part::{Form, Part, Request, Slot, Stacking};
use super::source::Format;
use super::{Array, Data, DataOptions, Origin, Sample, arrays, blame, doubts};
use crate::audio::Extractor;
use crate::{Error, Result};

/// Data that fits a model. Samples can be read in any order and any number of times, and are not kept in memory.
pub struct Samples {
    data: Data,
    inputs: Vec<Slot>,
    extractor: Option<Extractor>,
    /// For each file, the samples up to its end.
    ends: Vec<usize>,
    stacking: Stacking,
    /// The file that was read last.
    current: Mutex<Option<(usize, Arc<Part>)>>,
}

impl Samples {
    pub(super) fn new(data: Data, inputs: Vec<Slot>) -> Result<Self> {
        let options = &data.options;
        let extractor = options.features.as_deref().map(Extractor::open).transpose()?;
        let wanted = extractor.as_ref().map(|extractor| extractor.front_end.sample_rate);
        if let Some((wanted, stated)) =
            wanted.zip(options.sample_rate).filter(|(wanted, stated)| *wanted != stated.get())
        {
            return Err(Error::Data(format!(
                "--sample-rate is {stated} Hz, but the features are for {wanted} Hz"
            )));
        }
        let (ends, current) = Default::default();
        let mut samples = Self { data, inputs, extractor, ends, stacking: Stacking::AsBatch, current };
        if let Origin::Folder(folder, listing) = &*samples.data.origin {
            let mut firsts = HashMap::new();
            for path in listing.files.iter().map(|file| folder.join(file)) {
                let (count, form) =
                    listing.format.count(&path, samples.request()).map_err(blame(path.display()))?;
                samples.ends.push(samples.len() + count);
                let Some(Form { found, group, way }) = form else { continue };
                let (example, usual) = firsts.entry(group).or_insert_with(|| (path.clone(), found.clone()));
                if found != *usual {
                    let (example, path) = (example.display(), path.display());
                    return Err(Error::Data(format!("{example} has {usual}, but {path} has {found}: {way}")));
                }
            }
        } else {
            let part = samples.part(0)?;
            (samples.ends, samples.stacking) = (vec![part.len], part.stacking);
        }
        if samples.len() == 0 {
            return Err(Error::Data(format!("{}: there are no samples", samples.data.label)));
        }
        Ok(samples)
    }

    /// The number of samples, at least 1.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// At most `count` samples, in order and at even distances, and so from all classes of sorted data.
    pub fn spread(&self, count: usize) -> Vec<usize> {
        let count = count.min(self.len());
        (0..count).map(|index| (2 * index + 1) * self.len() / (2 * count)).collect()
    }

    /// The shape of an output of every sample, stacked as the inputs are.
    pub fn stacked(&self, shape: &[usize]) -> Vec<usize> {
        match (self.stacking, shape) {
            (Stacking::Single, _) => shape.to_vec(),
            (Stacking::AsBatch, [1, rest @ ..]) | (_, rest) => [&[self.len()], rest].concat(),
        }
    }

    /// Where a sample comes from: its file, and its position there unless it is the only one.
    pub fn describe(&self, sample: usize) -> String {
        let (file, within) = self.locate(sample);
        let is_alone = within == 0 && self.ends.get(file) == Some(&(sample + 1)) && self.ends.len() > 1;
        if is_alone { self.name(file).into() } else { format!("{}, sample {within}", self.name(file)) }
    }

    /// Decodes and scales one sample.
    pub fn read(&self, sample: usize) -> Result<Sample> {
        let (label, (file, within)) = (self.describe(sample), self.locate(sample));
        if sample >= self.len() {
            return Err(Error::Data(format!("{}: there is no sample {sample}", self.data.label)));
        }
        let part = self.part(file)?;
        let arrays = part.columns.iter().zip(&self.inputs).map(|(column, input)| {
            let (name, shape) = (column.name.clone(), input.shape.clone());
            let array = Array { name, dtype: column.dtype, shape, bytes: column.read(within)? };
            match &self.data.options.scaling {
                Some(scaling) => scaling.apply(array, self.data.options.channel_axis),
                None => Ok(array),
            }
        });
        let arrays = arrays.collect::<io::Result<_>>().map_err(blame(&label))?;
        Ok(Sample {
            label,
            arrays,
            starts_recording: part.is_recording && within == 0 && self.ends.len() > 1,
        })
    }

    /// Reads one sample and [feeds](Sample::feed) it to the interpreter.
    pub fn feed(&self, sample: usize, interpreter: &mut Interpreter) -> Result<()> {
        self.read(sample)?.feed(interpreter)
    }

    /// Each sample's class: from the file of labels, or else from the data, or else from the folder that it is in.
    ///
    /// Labels that no option asked for are never an error: a `target` column may be that of a regression.
    pub fn labels(&self) -> Result<Labels> {
        let DataOptions { labels, label_column, classes, .. } = &self.data.options;
        match self.find_labels() {
            Err(reason) if labels.is_none() && label_column.is_none() && classes.is_empty() => {
                Ok(Labels { indices: None, note: Some(format!("no accuracy: {reason}")) })
            }
            found => found,
        }
    }

    fn find_labels(&self) -> Result<Labels> {
        let options = &self.data.options;
        let counts = self.ends.iter().scan(0, |start, &end| Some(end - std::mem::replace(start, end)));
        let (files, format) = match &*self.data.origin {
            Origin::Folder(_, listing) => {
                (listing.files.iter().map(|file| &**file).zip(counts).collect(), listing.format)
            }
            Origin::File { format, .. } => (Vec::new(), *format),
            Origin::Memory(_) => (Vec::new(), Format::Arrays),
        };
        if let Some(path) = &options.labels {
            let labels = Names::of_file(path, self.len(), &files)
                .and_then(|names| names.resolve(self.len(), &options.classes));
            return labels.map_err(blame(path.display()));
        }
        let mut names = Names::default();
        for file in 0..self.ends.len() {
            let request = Request { wants_labels: true, ..self.request() };
            let can_have_labels = matches!(format, Format::Table | Format::Arrays);
            let own = if can_have_labels { self.load(file, request)?.labels } else { None };
            let folder =
                files.get(file).and_then(|(path, count)| Some((path.parent()?.iter().next()?, *count)));
            match (own, folder) {
                (Some(own), _) => names.append(&own),
                (None, Some((folder, count))) => {
                    names.are_folders = true;
                    (0..count).for_each(|_| names.push(&folder.to_string_lossy()));
                }
                _ if options.classes.is_empty()
                    && names.is_empty()
                    && !files.iter().any(|(path, _)| has_folder(path)) =>
                {
                    return Ok(Labels::default());
                }
                _ => {
                    let way =
                        "put it in its class's folder, or name the labels with --labels or --label-column";
                    return Err(Error::Data(format!("{}: it has no class: {way}", self.name(file))));
                }
            }
        }
        names.resolve(self.len(), &options.classes).map_err(blame(&self.data.label))
    }

    /// What the user should know: files and columns that were left out, and values that look wrongly scaled.
    ///
    /// `model` is a `.tflite` file with the inputs that the samples are for. It is run on a few of them.
    pub fn warnings(&self, model: &[u8]) -> Result<Vec<String>> {
        const PROBED: usize = 4;
        let (mut warnings, mut probed, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        if let Origin::Folder(_, listing) = &*self.data.origin {
            warnings.extend(listing.note.iter().map(|note| format!("{}: {note}", self.data.label)));
        }
        for sample in self.spread(PROBED) {
            let file = self.locate(sample).0;
            let part = self.part(file)?;
            let notes = part.notes.iter().filter(|&note| seen.insert(note.clone()));
            warnings.extend(notes.map(|note| format!("{}: {note}", self.name(file))));
            probed.push(self.read(sample)?);
        }
        let doubt = doubts::about(model, &self.inputs, &probed);
        warnings.extend(doubt.map(|doubt| format!("{}: {doubt}", self.data.label)));
        Ok(warnings)
    }

    /// A sample's file, and its position there.
    fn locate(&self, sample: usize) -> (usize, usize) {
        let file = self.ends.partition_point(|&end| end <= sample).min(self.ends.len() - 1);
        (file, sample - file.checked_sub(1).map_or(0, |before| self.ends[before]))
    }

    fn name(&self, file: usize) -> Cow<'_, str> {
        match &*self.data.origin {
            Origin::Folder(folder, listing) => folder.join(&listing.files[file]).display().to_string().into(),
            _ => self.data.label.as_str().into(),
        }
    }

    fn request(&self) -> Request<'_> {
        let (inputs, options, extractor) = (&self.inputs[..], &self.data.options, self.extractor.as_ref());
        Request { inputs, options, extractor, wants_labels: false }
    }

    fn load(&self, file: usize, request: Request) -> Result<Part> {
        let part = match &*self.data.origin {
            Origin::Memory(arrays) => arrays::read(Archive::of(arrays), request),
            Origin::File { path, format, .. } => format.read(path, request),
            Origin::Folder(folder, listing) => {
                listing.format.read(&folder.join(&listing.files[file]), request)
            }
        };
        part.map_err(blame(self.name(file)))
    }

    /// The lock is not held while a file is decoded, so threads can decode several.
    fn part(&self, file: usize) -> Result<Arc<Part>> {
        let current = || self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, part)) = current().as_ref().filter(|(current, _)| *current == file) {
            return Ok(part.clone());
        }
        let part = Arc::new(self.load(file, self.request())?);
        *current() = Some((file, part.clone()));
        Ok(part)
    }
}

fn has_folder(path: &Path) -> bool {
    path.iter().count() > 1
}
