//! The constants of a front end. Their rounding is that of TensorFlow Lite Micro's, whose features they repeat.

use std::f64::consts::TAU;

use super::FrontEnd;
use crate::{Error, Result};

/// The fractional bits of the window's and the filters' weights.
pub(super) const WEIGHT_BITS: i32 = 12;
const ONE: f32 = (1 << WEIGHT_BITS) as f32;

/// A Hann window that is sampled at the middle of each step.
pub(super) fn window(len: usize) -> Vec<i16> {
    let weight = |index: usize| 0.5 - 0.5 * (TAU * (index as f64 + 0.5) / len as f64).cos();
    (0..len).map(|index| (weight(index) * f64::from(ONE)).round() as i16).collect()
}

/// Triangular filters at equal distances on the mel scale. Each rises over one band and falls over the next.
#[derive(Default)]
pub(super) struct Filters {
    pub falling: Vec<i16>,
    pub rising: Vec<i16>,
    /// For each band.
    pub first_bins: Vec<i16>,
    pub first_weights: Vec<i16>,
    pub widths: Vec<i16>,
}

impl Filters {
    pub fn new(front_end: &FrontEnd) -> Result<Self> {
        let FrontEnd { sample_rate, bins, low, high, .. } = *front_end;
        let mel = |hertz: f32| 1127.0 * libm::log1pf(hertz / 700.0);
        let (spacing, last) =
            (sample_rate as f32 / front_end.fft_length() as f32, front_end.fft_length() / 2);
        let edge = |index: usize| mel(low) + (mel(high) - mel(low)) / (bins + 1) as f32 * index as f32;
        let (mut filters, mut bin) = (Self::default(), (low / spacing + 1.5) as usize);
        for band in 0..=bins {
            let (start, end, first) = (edge(band), edge(band + 1), bin);
            filters.first_bins.push(first.min(last) as i16);
            filters.first_weights.push(filters.falling.len() as i16);
            while bin <= last && mel(bin as f32 * spacing) <= end {
                let weight = (end - mel(bin as f32 * spacing)) / (end - start);
                filters.falling.push((weight * ONE) as i16);
                filters.rising.push(((1.0 - weight) * ONE) as i16);
                bin += 1;
            }
            filters.widths.push((bin - first) as i16);
        }
        if let Some(empty) = filters.widths.windows(2).position(|bands| bands == [0, 0]) {
            return Err(Error::Data(format!(
                "mel bin {empty} falls between the spectrum's lines, which are {spacing} Hz apart: use fewer mel bins or a longer window"
            )));
        }
        Ok(filters)
    }
}

/// PCAN's gain as a function of noise with `noise_bits` fractional bits: three values, then a parabola an octave.
pub(super) fn gains(noise_bits: i32) -> Vec<i16> {
    const STRENGTH: f64 = 0.95;
    const OFFSET: f64 = 80.0;
    const GAIN_BITS: i32 = 21;
    let gain = |noise: f64| {
        (2f64.powi(GAIN_BITS) * (noise / 2f64.powi(noise_bits) + OFFSET).powf(-STRENGTH)).round() as i32
    };
    let mut table = vec![gain(0.0), gain(1.0)];
    for octave in 1..32 {
        let [start, middle, end] = [1.0, 1.5, 2.0].map(|factor| gain(factor * 2f64.powi(octave)));
        let linear = 4 * (middle - start) - (end - start);
        table.extend([start, linear, end - start - linear, 0]);
    }
    table.pop();
    table.into_iter().map(|entry| entry as i16).collect()
}
