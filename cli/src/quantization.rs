//! The flags of `flatling convert` that say how to quantize, and what it prints about the result.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use flatling_converter::Converted;
use flatling_converter::quantize::{PortType, Precision, Quantization, Scheme};

use crate::compare::summary;
use crate::data::{DataArguments, one_of};

const HEADING: &str = "Quantization";

const SCHEMES: [(&str, Scheme); 4] = [
    ("int8", Scheme::Int8),
    ("int16x8", Scheme::Int16x8),
    ("dynamic", Scheme::Dynamic),
    ("float16", Scheme::Float16),
];

const PORT_TYPES: [(&str, PortType); 4] = [
    ("float32", PortType::Float32),
    ("int8", PortType::Int8),
    ("uint8", PortType::Uint8),
    ("int16", PortType::Int16),
];

#[derive(clap::Args)]
pub struct QuantizationArguments {
    /// Quantize: int8 and int16x8 make all arithmetic integer, dynamic and float16 only shrink the weights
    #[arg(long, value_parser = one_of(SCHEMES), value_name = "TYPE", help_heading = HEADING)]
    quantize: Option<Scheme>,
    /// Typical inputs: arrays, images, recordings or a table. A hundred samples are usually enough
    #[arg(long, requires = "quantize", required_if_eq("quantize", "int16x8"), value_name = "DATA", help_heading = HEADING)]
    calibration: Option<PathBuf>,
    /// The type of the inputs [default: that of the activations]
    #[arg(long, requires = "quantize", value_parser = one_of(PORT_TYPES), value_name = "TYPE", help_heading = HEADING)]
    input_type: Option<PortType>,
    /// The type of the outputs [default: that of the activations]
    #[arg(long, requires = "quantize", value_parser = one_of(PORT_TYPES), value_name = "TYPE", help_heading = HEADING)]
    output_type: Option<PortType>,
    /// Keep the inputs and outputs float32
    #[arg(long, requires = "quantize", conflicts_with_all = ["input_type", "output_type"], help_heading = HEADING)]
    float_io: bool,
    /// The most error at any output, such as 1% or 40dB. As few int8 layers as it takes move to 16 bits
    #[arg(long, requires = "calibration", value_parser = decibels, value_name = "ERROR", help_heading = HEADING)]
    error_budget: Option<f64>,
    /// Give a layer int8, int16 or float32 activations. A name that ends in * stands for all that start alike
    #[arg(long, requires = "quantize", value_parser = pin, value_name = "NAME=TYPE", help_heading = HEADING)]
    pin: Vec<(String, Precision)>,
    #[command(flatten)]
    data: DataArguments,
}

/// The signal to noise ratio that an error budget stands for.
fn decibels(text: &str) -> Result<f64, &'static str> {
    let number = |unit| text.to_lowercase().strip_suffix(unit)?.trim().parse::<f64>().ok();
    let ratio = number("db").or(number("%").map(|percent| -20.0 * (percent / 100.0).log10()));
    ratio
        .filter(|db| db.is_finite() && *db > 0.0)
        .ok_or("expected a share such as 1%, or a ratio such as 40dB")
}

fn pin(text: &str) -> Result<(String, Precision), &'static str> {
    let named = text.rsplit_once('=').and_then(|(name, word)| {
        let precisions = [Precision::Int8, Precision::Int16, Precision::Float32];
        Some((name.into(), precisions.into_iter().find(|precision| precision.to_string() == word)?))
    });
    named.ok_or("expected NAME=int8, NAME=int16 or NAME=float32")
}

impl QuantizationArguments {
    /// The files that these flags name, which no output may replace.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.calibration.iter().chain(self.data.files())
    }

    /// What the flags ask for, if anything.
    pub fn open(&self) -> Result<Option<Quantization>> {
        let Some(scheme) = self.quantize else { return Ok(None) };
        let both = self.float_io.then_some(PortType::Float32);
        Ok(Some(Quantization {
            scheme,
            calibration: self.calibration.as_ref().map(|path| self.data.open(path)).transpose()?,
            input_type: self.input_type.or(both),
            output_type: self.output_type.or(both),
            least_sqnr_db: self.error_budget,
            pins: self.pin.clone(),
        }))
    }

    /// The last lines of the summary: what quantization cost.
    pub fn outcome(&self, converted: &Converted) -> Result<String> {
        /// Below this, an output is more than a tenth off.
        const POOR_DB: f64 = 20.0;
        const MOST_NAMED: usize = 12;

        let mut text = String::new();
        if !converted.widened.is_empty() {
            let (named, others) = converted.widened.split_at(converted.widened.len().min(MOST_NAMED));
            write!(text, "\nmoved to 16 bits: {}", named.join(", ").escape_debug())?;
            if !others.is_empty() {
                write!(text, " and {} more", others.len())?;
            }
        }
        let Some(comparison) = &converted.comparison else {
            let unmeasured = self.quantize.map(|_| "\nerror not measured: give --calibration DATA");
            return Ok(text + unmeasured.unwrap_or_default());
        };
        let samples = if self.calibration.is_some() { "calibration samples" } else { "random inputs" };
        write!(
            text,
            "\nagainst the float model, on {} {samples}:{}",
            comparison.samples,
            summary(comparison)
        )?;
        let is_poor = comparison.outputs.iter().any(|output| output.deviation.sqnr_db() < POOR_DB);
        if is_poor && self.quantize == Some(Scheme::Int8) && self.error_budget.is_none() {
            text += "\nthat is a large error: `flatling compare` shows where it arises, --error-budget bounds it, \
                and --quantize int16x8 is finer throughout";
        }
        Ok(text)
    }
}
