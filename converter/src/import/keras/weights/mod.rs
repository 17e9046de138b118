//! Which arrays a layer has, and where each container keeps them.
//!
//! Names of weights are not reliable, so both are read by position, as Keras reads them.

mod archive;
mod list;

pub use archive::snake_case;

use super::file::KerasFile;
use super::model::{Layer, Origin};

/// The path of each of a layer's own arrays, by its name.
#[derive(Clone, Default)]
pub struct Located {
    pub paths: Vec<(&'static str, String)>,
    /// Why they cannot be trusted. It only matters if the layer is needed, and is not a custom one.
    pub fault: Option<String>,
}

/// The names of a layer's own arrays in Keras's order. A prefix names the part of the layer that has them.
fn variables(layer: &Layer) -> Vec<&'static str> {
    let on = |key| layer.flag(key, true);
    let is_set = |key| layer.config.get(key).is_some_and(|value| !value.is_null() && *value != false);
    let (bias, is_rms, has_gate) = (on("use_bias"), is_set("rms_scaling"), is_set("use_gate"));
    let all: &[(&str, bool)] = match layer.class.as_str() {
        _ if layer.origin != Origin::Layers => &[],
        "Dense" | "Conv1D" | "Conv2D" | "Conv1DTranspose" | "Conv2DTranspose" | "DepthwiseConv1D"
        | "DepthwiseConv2D" => &[("kernel", true), ("bias", bias)],
        "SeparableConv1D" | "SeparableConv2D" => &[("depthwise_kernel kernel", true), ("bias", bias)],
        "EinsumDense" => &[("kernel", true), ("bias", is_set("bias_axes"))],
        "Embedding" => &[("embeddings", true)],
        "PReLU" => &[("alpha", true)],
        "BatchNormalization" | "SyncBatchNormalization" => &[
            ("gamma", on("scale")),
            ("beta", on("center")),
            ("moving_mean moving_variance", true),
            ("moving_stddev renorm_mean renorm_stddev", is_set("renorm")),
        ],
        "LayerNormalization" | "GroupNormalization" => {
            &[("gamma", on("scale") || is_rms), ("beta", on("center") && !is_rms)]
        }
        "RMSNormalization" => &[("scale", true)],
        "Normalization" => &[("mean variance count", !is_set("mean"))],
        "SpectralNormalization" => &[("vector_u", true)],
        "LSTM" | "GRU" | "SimpleRNN" => &[("cell/kernel cell/recurrent_kernel", true), ("cell/bias", bias)],
        "LSTMCell" | "GRUCell" | "SimpleRNNCell" => &[("kernel recurrent_kernel", true), ("bias", bias)],
        "Attention" | "AdditiveAttention" => &[
            ("scale", on("use_scale")),
            ("concat_score_weight", layer.config.get("score_mode").is_some_and(|mode| mode == "concat")),
        ],
        "MultiHeadAttention" | "GroupQueryAttention" | "GroupedQueryAttention" => &[
            ("query_dense/kernel", true),
            ("query_dense/bias", bias),
            ("key_dense/kernel", true),
            ("key_dense/bias", bias),
            ("gate_dense/kernel", has_gate),
            ("gate_dense/bias", has_gate && bias),
            ("value_dense/kernel", true),
            ("value_dense/bias", bias),
            ("output_dense/kernel", true),
            ("output_dense/bias", bias),
        ],
        _ => &[],
    };
    all.iter().filter(|(_, is_present)| *is_present).flat_map(|(names, _)| names.split(' ')).collect()
}

/// Fills in the weights of every layer of `model`.
pub fn locate(model: &mut Layer, file: &KerasFile) {
    if file.is_archive {
        archive::locate(model, file);
    } else {
        model.children.iter_mut().for_each(|(_, layer)| list::locate(layer, file));
    }
}

/// Files do not say which layers several models share. One may be shared if it has this in common with another.
fn likeness(layer: &Layer) -> (String, String) {
    (layer.class.clone(), layer.name.clone())
}

fn miscount(title: &str, expected: usize, found: usize) -> String {
    format!("{title} needs {expected} arrays of weights, but the file has {found} for it")
}
