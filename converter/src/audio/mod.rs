//! One audio front end for training, calibration and the device, as a `.tflite` file of signal operators.
//!
//! The model takes the next `hop` samples as `audio`. It gives one frame of `features`, and `ready`, which is
//! false until it has seen a whole window.

mod extract;
mod model;
mod tables;

pub(crate) use extract::Extractor;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The name of the metadata that holds a [`FrontEnd`] as JSON.
const METADATA: &str = "flatling_features";

/// How sound becomes mel features. The default is that of TensorFlow Lite Micro's speech example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrontEnd {
    /// In hertz.
    pub sample_rate: u32,
    /// The samples that one frame is computed from.
    pub window: usize,
    /// The samples from one frame to the next.
    pub hop: usize,
    /// The features in a frame.
    pub bins: usize,
    /// Where the lowest filter starts, in hertz.
    pub low: f32,
    /// Where the highest filter ends, in hertz.
    pub high: f32,
    /// What is done to each filter's amplitude.
    pub compression: Compression,
}

/// How amplitudes get a narrow range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    /// The natural logarithm.
    Log,
    /// Steady noise is subtracted, and sets each channel's gain, before the logarithm.
    Pcan,
}

impl Default for FrontEnd {
    fn default() -> Self {
        let compression = Compression::Pcan;
        Self { sample_rate: 16_000, window: 480, hop: 320, bins: 40, low: 125.0, high: 7500.0, compression }
    }
}

impl FrontEnd {
    /// The front end that the file `model` is, if [`FrontEnd::to_tflite`] wrote it.
    pub fn of_model(model: &[u8]) -> Option<Self> {
        let front_end: Self =
            serde_json::from_slice(flatling_runtime::metadata(model, METADATA).ok()??).ok()?;
        front_end.check().is_ok().then_some(front_end)
    }

    /// The frames that a recording of so many samples gives. Samples after its last whole hop are not used.
    pub fn frames_in(&self, samples: usize) -> usize {
        (samples / self.hop + 1).saturating_sub(self.window.div_ceil(self.hop))
    }

    /// The fewest samples that give so many frames.
    pub fn samples_for(&self, frames: usize) -> usize {
        (frames + self.window.div_ceil(self.hop) - 1) * self.hop
    }

    fn fft_length(&self) -> usize {
        self.window.next_power_of_two()
    }

    fn check(&self) -> Result<()> {
        let Self { sample_rate, window, hop, bins, low, high, .. } = *self;
        let nyquist = sample_rate as f32 / 2.0;
        let problem = if !(64..=16_384).contains(&window) {
            format!("the window has {window} samples, but must have 64 to 16384: give a time such as 30ms")
        } else if !(1..=window).contains(&hop) {
            format!("the hop has {hop} samples, but must have from 1 to the window's {window}")
        } else if !(0.0 <= low && low < high && high <= nyquist) {
            format!("the filters run from {low} to {high} Hz, but must rise within 0 to {nyquist} Hz")
        } else if !(1..=self.fft_length() / 2).contains(&bins) {
            format!("there are {bins} mel bins, but this window allows 1 to {}", self.fft_length() / 2)
        } else {
            return Ok(());
        };
        Err(Error::Data(problem))
    }
}
