//! The mean and the scale that bring values into a model's range.

use std::io;

use super::column::decode;
use super::{Array, ChannelAxis, bail};

/// `(value - mean) * scale`. Each list has one number, or one for each channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    /// What is subtracted.
    pub mean: Vec<f64>,
    /// What the difference is multiplied by.
    pub scale: Vec<f64>,
}

impl Scaling {
    /// The names that [`Scaling::of_pixels`] knows.
    pub const PIXEL_RANGES: [&str; 4] = ["0..255", "0..1", "-1..1", "imagenet"];

    /// What brings pixels from 0 to 255 into one of [`Scaling::PIXEL_RANGES`].
    pub fn of_pixels(range: &str) -> Option<Self> {
        let (mean, deviation): (&[f64], &[f64]) = match range {
            "0..255" => (&[0.0], &[1.0]),
            "0..1" => (&[0.0], &[255.0]),
            "-1..1" => (&[127.5], &[127.5]),
            "imagenet" => (&[123.675, 116.28, 103.53], &[58.395, 57.12, 57.375]),
            _ => return None,
        };
        Some(Self { mean: mean.into(), scale: deviation.iter().map(|deviation| deviation.recip()).collect() })
    }

    pub(super) fn apply(&self, array: Array, axis: Option<ChannelAxis>) -> io::Result<Array> {
        let Some(values) = decode(array.dtype, &array.bytes) else {
            bail!("{} cannot be scaled", array.dtype)
        };
        let (channels, shape) = (self.mean.len().max(self.scale.len()), &array.shape);
        if [&self.mean, &self.scale]
            .iter()
            .any(|list| list.is_empty() || ![1, channels].contains(&list.len()))
        {
            bail!("--mean has {} numbers, but --scale has {}", self.mean.len(), self.scale.len());
        }
        let is_first = axis == Some(ChannelAxis::First);
        let mut axes = (0..shape.len()).filter(|&axis| shape[axis] == channels);
        // The elements from one channel to the next.
        let run =
            match if is_first { axes.next() } else { axes.next_back() } {
                _ if channels == 1 => 1,
                Some(axis) => shape[axis + 1..].iter().product(),
                None if shape.contains(&values.len()) && values.len().is_multiple_of(channels) => {
                    if is_first { values.len() / channels } else { 1 }
                }
                None => {
                    bail!("--mean and --scale are for {channels} channels, but the input has shape {shape:?}")
                }
            };
        let scaled = values.iter().enumerate().map(|(index, value)| {
            let of_channel = |list: &[f64]| list[index / run % list.len()];
            ((value - of_channel(&self.mean)) * of_channel(&self.scale)) as f32
        });
        Ok(Array::of_floats(&array.name, shape, &Vec::from_iter(scaled)))
    }
}
