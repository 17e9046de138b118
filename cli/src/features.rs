//! `flatling features`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::Result;
use flatling_converter::audio::{Compression, FrontEnd};
use flatling_converter::report::{Core, Report};
use flatling_converter::write_atomically;

use crate::data::one_of;
use crate::describe::totals;

/// Write a model that turns sound into mel features, for training, calibration and firmware alike
#[derive(clap::Args)]
pub struct Arguments {
    /// The .tflite file to write
    #[arg(short, long)]
    output: PathBuf,
    /// The microphone's sample rate
    #[arg(long, default_value = "16000", value_name = "HZ")]
    sample_rate: NonZeroU32,
    /// The sound that one frame is computed from, as a time or a number of samples
    #[arg(long, default_value = "30ms", value_parser = length, value_name = "LENGTH")]
    window: Length,
    /// The sound from one frame to the next, as a time or a number of samples
    #[arg(long, default_value = "20ms", value_parser = length, value_name = "LENGTH")]
    hop: Length,
    /// The features in a frame
    #[arg(long, default_value_t = FrontEnd::default().bins, value_name = "COUNT")]
    mel_bins: usize,
    /// Where the lowest filter starts
    #[arg(long, default_value_t = FrontEnd::default().low, value_name = "HZ")]
    low: f32,
    /// Where the highest filter ends [default: 15/32 of the sample rate]
    #[arg(long, value_name = "HZ")]
    high: Option<f32>,
    /// The plain logarithm, or noise subtraction and automatic gain before it
    #[arg(
        long, default_value = "pcan", value_name = "KIND",
        value_parser = one_of([("log", Compression::Log), ("pcan", Compression::Pcan)])
    )]
    compression: Compression,
}

#[derive(Clone, Copy)]
enum Length {
    Samples(usize),
    Milliseconds(f64),
}

fn length(text: &str) -> Result<Length, &'static str> {
    let length = match text.strip_suffix("ms") {
        Some(time) => time.trim().parse().ok().map(Length::Milliseconds),
        None => text.parse().ok().map(Length::Samples),
    };
    length.ok_or("expected a time such as 30ms, or a number of samples")
}

pub fn main(arguments: &Arguments) -> Result<String> {
    let sample_rate = arguments.sample_rate.get();
    let per_millisecond = f64::from(sample_rate) / 1000.0;
    let [window, hop] = [arguments.window, arguments.hop].map(|length| match length {
        Length::Samples(count) => count,
        Length::Milliseconds(time) => (time * per_millisecond).round() as usize,
    });
    let Arguments { mel_bins: bins, low, compression, .. } = *arguments;
    let high = arguments.high.unwrap_or(sample_rate as f32 * 15.0 / 32.0);
    let front_end = FrontEnd { sample_rate, window, hop, bins, low, high, compression };
    let model = front_end.to_tflite()?;
    let report = Report::new(&model, Core::M4.backend())?;
    write_atomically(&arguments.output, &model)?;
    let time = |samples: usize| format!("{samples} samples ({:.1} ms)", samples as f64 / per_millisecond);
    Ok(format!(
        "wrote {}\nevery {} it gives {bins} features from {low} to {high} Hz, over a window of {}\n\
         one second at {sample_rate} Hz gives {} frames\n{}\nruns on flatling and TFLM",
        arguments.output.display(),
        time(hop),
        time(window),
        front_end.frames_in(sample_rate as usize),
        totals(&report, Core::M4),
    ))
}
