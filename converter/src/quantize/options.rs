//! What the caller can choose about quantization.

use std::fmt;

use crate::data::Data;

/// How to quantize a model.
#[derive(Debug, Default)]
pub struct Quantization {
    /// Which tensors get which types.
    pub scheme: Scheme,
    /// Typical inputs, from which ranges and the resulting error are measured.
    ///
    /// The integer schemes need them, unless the source has a range for each of its tensors.
    pub calibration: Option<Data>,
    /// The type of the float inputs, if not that of the scheme's activations.
    pub input_type: Option<PortType>,
    /// The type of the float outputs, if not that of the scheme's activations.
    pub output_type: Option<PortType>,
    /// The signal to noise ratio, in dB, that every output must reach. Layers move to 16 bits until it does.
    pub least_sqnr_db: Option<f64>,
    /// Precisions for layers, by name. A name that ends in `*` stands for all that start alike, and later ones win.
    pub pins: Vec<(String, Precision)>,
}

impl Quantization {
    /// Everything in int8, with ranges from `calibration`.
    pub fn int8(calibration: impl Into<Data>) -> Self {
        Self { calibration: Some(calibration.into()), ..Self::default() }
    }
}

/// Which tensors get which types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scheme {
    /// int8 weights and activations.
    #[default]
    Int8,
    /// int8 weights and int16 activations.
    Int16x8,
    /// int8 weights and float activations, which each layer rounds as it runs.
    Dynamic,
    /// float16 weights and float activations.
    Float16,
}

/// The type of an input or an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortType {
    /// Real numbers.
    Float32,
    /// 256 steps, from -128.
    Int8,
    /// The same steps, from 0.
    Uint8,
    /// 65,536 steps.
    Int16,
}

/// The type of the activations that a layer reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    /// With int8 weights.
    Int8,
    /// With int8 weights as well.
    Int16,
    /// With float weights.
    Float32,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Int8 => "int8",
            Self::Int16 => "int16",
            Self::Float32 => "float32",
        })
    }
}
