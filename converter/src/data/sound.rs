//! Recordings: mixed, resampled, turned into features and cut into samples.

use std::io::{self, Write};
use std::path::Path;

use flatling_runtime::TensorType;
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, FixedAsync, Resampler, SincInterpolationParameters, WindowFunction};

use super::bail;
use super::column::{Column, Store, spool};
use super::part::{Form, Part, Request, Slot, Windows};
use super::wav::Wav;

/// The frames that are worked on at once.
const BLOCK: usize = 1024;

/// A recording, and what the model wants of it.
struct Sound<'a> {
    wav: Wav,
    input: &'a Slot,
    rate: u32,
    /// The file's own, or 1 if they are mixed.
    channels: usize,
    windows: Windows,
    /// The frames at `rate`, with the silence that fills one window.
    frames: usize,
    /// The frames or features that windows are cut from.
    steps: usize,
}

impl<'a> Sound<'a> {
    fn open(path: &Path, request: Request<'a>) -> io::Result<Self> {
        /// More than lies between a telephone and a bat detector.
        const WIDEST_RATIO: u32 = 256;
        let (wav, input) = (Wav::open(path)?, request.only_input("a recording")?);
        let front_end = request.extractor.map(|extractor| &extractor.front_end);
        let stated =
            front_end.map(|front_end| front_end.sample_rate).or(request.options.sample_rate.map(Into::into));
        let rate = stated.unwrap_or(wav.rate);
        if rate.max(wav.rate) / rate.min(wav.rate) >= WIDEST_RATIO {
            bail!("its sample rate of {} Hz is too far from {rate} Hz", wav.rate);
        }
        // A short axis beside that of time is for channels.
        let channels = match input.dims()[..] {
            _ if front_end.is_some() => 1,
            [a, b] if a.min(b) == wav.channels => wav.channels,
            [_, _, ..] => bail!(
                "{input}, which is not for {}-channel sound: if it takes features, name their model with --features",
                wav.channels
            ),
            _ => 1,
        };
        let windows =
            Windows::new(input, front_end.map_or(channels, |front_end| front_end.bins), request.options)?;
        let frames = (wav.frames as u64 * u64::from(rate)).div_ceil(wav.rate.into()) as usize;
        let frames =
            frames.max(front_end.map_or(windows.steps, |front_end| front_end.samples_for(windows.steps)));
        let steps = front_end.map_or(frames, |front_end| front_end.frames_in(frames));
        Ok(Self { wav, input, rate, channels, windows, frames, steps })
    }

    /// The next `count` frames at the file's rate, with silence after its end.
    fn mixed(&mut self, count: usize) -> io::Result<Vec<f32>> {
        let mut values = self.wav.read(count)?;
        if values.iter().any(|value| !value.is_finite()) {
            bail!("the recording holds NaN or infinity");
        }
        if self.channels != self.wav.channels {
            let frames = values.chunks(self.wav.channels);
            values = frames.map(|frame| frame.iter().sum::<f32>() / frame.len() as f32).collect();
        }
        values.resize(count * self.channels, 0.0);
        Ok(values)
    }

    /// Gives `sink` all frames, some at a time.
    fn play(&mut self, sink: &mut dyn FnMut(&[f32]) -> io::Result<()>) -> io::Result<()> {
        let (channels, ratio) = (self.channels, f64::from(self.rate) / f64::from(self.wav.rate));
        // The filter spans 64 periods of the lower rate.
        let filter = SincInterpolationParameters::new(
            (64.0 / ratio.min(1.0)) as usize,
            WindowFunction::BlackmanHarris,
        );
        let resampler = (self.rate != self.wav.rate)
            .then(|| Async::<f32>::new_sinc(ratio, 1.0, &filter, BLOCK, channels, FixedAsync::Input));
        let mut resampler = resampler.transpose().map_err(io::Error::other)?;
        let mut delay = resampler.as_ref().map_or(0, Resampler::output_delay) * channels;
        let mut left = self.frames * channels;
        while left > 0 {
            let mut block = self.mixed(BLOCK)?;
            if let Some(resampler) = &mut resampler {
                let frames = InterleavedSlice::new(&block[..], channels, BLOCK).map_err(io::Error::other)?;
                block = resampler.process(&frames, None).map_err(io::Error::other)?.take_data();
            }
            let skipped = delay.min(block.len());
            let taken = left.min(block.len() - skipped);
            sink(&block[skipped..][..taken])?;
            (delay, left) = (delay - skipped, left - taken);
        }
        Ok(())
    }
}

pub(super) fn count(path: &Path, request: Request) -> io::Result<(usize, Option<Form>)> {
    let sound = Sound::open(path, request)?;
    let form = Form {
        found: format!("{} Hz", sound.rate),
        group: Vec::new(),
        way: "give the model's rate with --sample-rate",
    };
    Ok((sound.windows.count(sound.steps), Some(form)))
}

pub(super) fn read(path: &Path, request: Request) -> io::Result<Part> {
    let (mut sound, mut copy) = (Sound::open(path, request)?, spool());
    let to_pcm = |values: &[f32]| Vec::from_iter(values.iter().map(|value| (value * 32768.0).round() as i16));
    let mut dtype = TensorType::Float32;
    if let Some(extractor) = request.extractor {
        let mut keep = |features: &[f32]| copy.write_all(bytemuck::cast_slice(features));
        extractor.run(&mut keep, |push| sound.play(&mut |values| push(&to_pcm(values))))?;
    } else if sound.input.dtype == TensorType::Int16 && sound.input.affine.is_none() {
        dtype = TensorType::Int16;
        sound.play(&mut |values| copy.write_all(bytemuck::cast_slice(&to_pcm(values))))?;
    } else {
        sound.play(&mut |values| copy.write_all(bytemuck::cast_slice(values)))?;
    }
    let log = Column::new(&sound.input.name, dtype, Store::of_spool(copy)?, 0);
    let mut part = sound.windows.cut(log, sound.steps)?;
    part.notes.extend(sound.wav.is_cut_short.then(|| "the file is cut short, and is read to its end".into()));
    Ok(part)
}
