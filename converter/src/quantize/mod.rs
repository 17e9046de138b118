//! Quantization: of weights alone, or of everything, with ranges from the float model's runs on samples.

mod budget;
mod calibrate;
mod calibration;
mod channels;
mod compress;
mod correct;
mod encoding;
pub(crate) mod equalize;
mod exact;
mod extremes;
mod forest;
mod integer;
mod lattice;
mod lookup;
mod measure;
mod moments;
mod options;
mod precisions;
pub(crate) mod prepare;
mod range;
mod readers;
mod rewrite;
pub(crate) mod roles;
mod rounding;
mod scales;
mod spectrum;
mod stages;
mod tails;
mod variance;
pub(crate) mod weights;
mod windows;

use std::collections::BTreeSet;

pub(crate) use calibration::Calibration;
pub use options::{PortType, Precision, Quantization, Scheme};

use crate::graph::Model;
use crate::passes::Counts;
use crate::{Error, Progress, Result, Target};

/// What did not get the scheme's types.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// The operators that stay in float, between conversions.
    pub left_in_float: BTreeSet<String>,
    /// The layers that moved to 16 bits.
    pub widened: Vec<String>,
    /// Why they did, unless the caller asked for it.
    pub warning: Option<String>,
}

/// Quantizes the float tensors of `model`.
pub(crate) fn quantize(
    model: &mut Model,
    quantization: &Quantization,
    calibration: Option<&Calibration>,
    target: Target,
    counts: &mut Counts,
    progress: &mut dyn Progress,
) -> Result<Outcome> {
    if quantization.least_sqnr_db.is_some() && (quantization.scheme != Scheme::Int8 || calibration.is_none())
    {
        return Err(Error::Source("an error budget needs --quantize int8 and --calibration".into()));
    }
    if calibration.is_none()
        && (quantization.scheme == Scheme::Int16x8
            || quantization.scheme == Scheme::Int8 && !quantization.pins.is_empty())
    {
        return Err(Error::Source(
            "16-bit and pinned layers need typical inputs: give --calibration DATA".into(),
        ));
    }
    match quantization.scheme {
        Scheme::Int8 | Scheme::Int16x8 => {
            integer::quantize(model, quantization, calibration, target, counts, progress)
        }
        Scheme::Dynamic | Scheme::Float16 => {
            compress::weights(model, quantization, counts).map(|()| Outcome::default())
        }
    }
}

/// Adds the way out to the runtime's refusal of a quantized node.
pub(crate) fn advise(error: Error) -> Error {
    match error {
        Error::Node { node, cause } => Error::unsupported(
            node,
            format!("{cause}; keep it in float with --pin NAME=float32, or convert without --quantize"),
        ),
        other => other,
    }
}
