//! The table of layers.

mod basic;

use super::call::Call;
use super::model::{Layer, Origin};
use super::{EXPORT_INSTEAD, json, walk};
use crate::graph::ValueId;
use crate::{Error, Result};

/// Adds the nodes for one call to the graph, and gives its results.
#[derive(Clone, Copy)]
pub enum Translation {
    One(fn(&mut Call) -> Result<ValueId>),
    Several(fn(&mut Call) -> Result<Vec<ValueId>>),
}
use Translation::{One, Several};

const LAYERS: &[(&str, Translation)] = &[
    ("InputLayer", One(|call| call.input())),
    ("Dense", One(basic::dense)),
    ("Conv2D", One(basic::convolution)),
    ("DepthwiseConv2D", One(basic::convolution)),
    ("MaxPooling2D", One(basic::pooling)),
    ("AveragePooling2D", One(basic::pooling)),
    ("GlobalAveragePooling2D", One(basic::global_average)),
    ("BatchNormalization", One(basic::batch_norm)),
    ("Activation", One(basic::activation)),
    ("ReLU", One(basic::relu)),
    ("Rescaling", One(basic::rescaling)),
    ("ZeroPadding2D", One(basic::zero_padding)),
    ("Flatten", One(basic::flatten)),
    ("Reshape", One(basic::reshape)),
    ("Add", One(basic::add)),
    ("Dropout", One(basic::dropout)),
];

/// The translation of `layer`, or the reason that there is none.
pub fn find(layer: &Layer) -> Result<Translation> {
    let refuse = |what: &str| Error::unsupported(layer.title(), format!("{what}; {EXPORT_INSTEAD}"));
    if layer.network.is_some() {
        return Ok(Several(|call| walk::run_network(call.graph, call.context, call.layer, call.tensors)));
    }
    let policy = layer.config.get("dtype").and_then(json::policy_name);
    if policy.is_some_and(|policy| json::tensor_type(policy).is_none()) {
        return Err(refuse("its dtype policy is not supported"));
    }
    let entry = LAYERS.iter().find(|(class, _)| layer.origin == Origin::Layers && *class == layer.class);
    entry.map(|&(_, translation)| translation).ok_or_else(|| refuse("this layer is not supported"))
}
