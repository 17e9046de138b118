//! The options of every command that reads samples.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use flatling_converter::data::{ChannelAxis, Data, DataOptions, Resize, Scaling};

/// How the samples are read.
#[derive(clap::Args)]
pub struct DataArguments {
    /// Subtract this from every value: one number, or one for each channel
    #[arg(long, value_delimiter = ',', value_parser = fraction, allow_hyphen_values = true, help_heading = DATA)]
    mean: Vec<f64>,
    /// Then multiply by this, such as 1/255: one number, or one for each channel
    #[arg(long, value_delimiter = ',', value_parser = fraction, allow_hyphen_values = true, help_heading = DATA)]
    scale: Vec<f64>,
    /// Scale pixels to the range that the model was trained on
    #[arg(
        long, value_name = "RANGE", value_parser = Scaling::PIXEL_RANGES, allow_hyphen_values = true,
        conflicts_with_all = ["mean", "scale"], help_heading = DATA
    )]
    pixels: Option<String>,
    /// How images get the model's size [default: stretch]
    #[arg(
        long, value_name = "HOW", help_heading = DATA,
        value_parser = one_of([("stretch", Resize::Stretch), ("crop", Resize::Crop), ("pad", Resize::Pad)])
    )]
    resize: Option<Resize>,
    /// Give the model blue, green and red in that order
    #[arg(long, help_heading = DATA)]
    bgr: bool,
    /// Where the model's input has its channels, if its shape allows both [default: last]
    #[arg(
        long, value_name = "WHERE", help_heading = DATA,
        value_parser = one_of([("first", ChannelAxis::First), ("last", ChannelAxis::Last)])
    )]
    channel_axis: Option<ChannelAxis>,
    /// Take each row as a time step, and so many rows as one sample
    #[arg(long, value_name = "STEPS", help_heading = DATA)]
    window: Option<NonZeroUsize>,
    /// The rows, audio samples or feature frames from one sample to the next [default: a whole window]
    #[arg(long, value_name = "STEPS", help_heading = DATA)]
    hop: Option<NonZeroUsize>,
    /// The CSV columns to take: names, numbers from 1, or ranges such as 2-4
    #[arg(long, value_delimiter = ',', value_name = "NAMES", help_heading = DATA)]
    columns: Vec<String>,
    /// The lines before a CSV file's first row of data [default: titles and a header are recognized]
    #[arg(long, value_name = "LINES", help_heading = DATA)]
    skip_rows: Option<usize>,
    /// A CSV file's decimal mark, if its numbers leave that open
    #[arg(long, value_name = "MARK", value_parser = one_of([(".", '.'), (",", ',')]), help_heading = DATA)]
    decimal: Option<char>,
    /// Resample WAV files to this rate
    #[arg(long, value_name = "HZ", help_heading = DATA)]
    sample_rate: Option<NonZeroU32>,
    /// Turn WAV files into features with this model from `flatling features`
    #[arg(long, value_name = "MODEL", help_heading = DATA)]
    features: Option<PathBuf>,
}

const DATA: &str = "Data";

impl DataArguments {
    pub fn open(&self, path: &Path) -> Result<Data> {
        Ok(Data::open(path, self.options())?)
    }

    pub fn open_labelled(&self, path: &Path, labels: &LabelArguments) -> Result<Data> {
        let (label_column, classes) = (labels.label_column.clone(), labels.classes.clone());
        Ok(Data::open(
            path,
            DataOptions { labels: labels.labels.clone(), label_column, classes, ..self.options() },
        )?)
    }

    /// The files that these options name, which no output may replace.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.features.iter()
    }

    fn options(&self) -> DataOptions {
        let or = |list: &[f64], neutral| if list.is_empty() { vec![neutral] } else { list.to_vec() };
        let scaling = Scaling { mean: or(&self.mean, 0.0), scale: or(&self.scale, 1.0) };
        let scaling = (!self.mean.is_empty() || !self.scale.is_empty()).then_some(scaling);
        DataOptions {
            scaling: self.pixels.as_deref().and_then(Scaling::of_pixels).or(scaling),
            channel_axis: self.channel_axis,
            resize: self.resize,
            bgr: self.bgr,
            window: self.window,
            hop: self.hop,
            columns: self.columns.clone(),
            skip_rows: self.skip_rows,
            decimal: self.decimal,
            sample_rate: self.sample_rate,
            features: self.features.clone(),
            ..DataOptions::default()
        }
    }
}

/// Where each sample's class is found.
#[derive(clap::Args)]
pub struct LabelArguments {
    /// An .npy or text file with each sample's class [default: a label column or array, or each file's folder]
    #[arg(long, value_name = "FILE", help_heading = DATA)]
    labels: Option<PathBuf>,
    /// The CSV column or .npz array with each sample's class
    #[arg(long, value_name = "NAME", conflicts_with = "labels", help_heading = DATA)]
    label_column: Option<String>,
    /// The names of the classes, in the order of the model's scores [default: alphabetical]
    #[arg(long, value_delimiter = ',', value_name = "NAMES", help_heading = DATA)]
    classes: Vec<String>,
}

impl LabelArguments {
    /// The files that these options name, which no output may replace.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.labels.iter()
    }
}

/// Parses one of the given words into its value.
pub fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    let value = move |word: String| choices.iter().find(|(name, _)| *name == word).map(|&(_, value)| value);
    PossibleValuesParser::new(choices.map(|(name, _)| name))
        .try_map(move |word| value(word).ok_or("no such choice"))
}

fn fraction(text: &str) -> Result<f64, String> {
    let (above, below) = text.split_once('/').unwrap_or((text, "1"));
    let [above, below] = [above, below].map(|part| part.trim().parse().unwrap_or(f64::NAN));
    Some(above / below)
        .filter(|value| value.is_finite())
        .ok_or("expected a number such as 0.5 or 1/255".into())
}
