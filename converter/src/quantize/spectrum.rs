//! The part of a model around an FFT. A spectrum spans more decades than integers of 8 or 16 bits do.

use std::collections::{HashMap, HashSet};

use flatling_schema::{Activation, BuiltinOperator as Code};

use super::roles::{self, Role};
use crate::graph::{Control, Graph, Node, TensorType, ValueId, activation_of};

/// The values from the signal, through each FFT, to the magnitudes or else to the logarithm that tames them.
pub(super) fn values(graph: &Graph) -> HashSet<ValueId> {
    let code = |node: &Node| node.builtin().map(|operator| operator.code());
    let is_fft = |node: &Node| match node.control() {
        Some(Control::Custom { name, .. }) => name == "SignalRfft",
        _ => code(node) == Some(Code::Rfft2d),
    };
    let is_layer = |node: &Node| {
        code(node) == Some(Code::BatchMatmul) || matches!(roles::of_node(graph, node), Role::Weighted(_))
    };
    let is_rectified =
        |node: &Node| node.builtin().is_some_and(|operator| activation_of(operator) != Activation::None);

    // For each value that may yet reach a logarithm, whether it has been through a bank of filters.
    let mut spectra: HashMap<ValueId, bool> = HashMap::new();
    let (mut section, mut logarithms) = (HashSet::new(), Vec::new());
    for node in graph.nodes() {
        let is_filtered = node.operands().filter_map(|id| spectra.get(&id).copied()).max();
        if is_fft(node) || node.operands().any(|id| graph[id].dtype == TensorType::Complex64) {
            section.extend(&node.outputs);
        }
        match is_filtered {
            Some(_) if code(node) == Some(Code::Log) => logarithms.push(node.outputs[0]),
            Some(is_filtered) if is_layer(node) && (is_filtered || is_rectified(node)) => {}
            None if !is_fft(node) => {}
            _ => spectra
                .extend(node.outputs.iter().map(|&id| (id, is_filtered == Some(true) || is_layer(node)))),
        }
    }
    section.extend(logarithms);
    for node in graph.nodes().rev() {
        if node.outputs.iter().any(|id| section.contains(id)) {
            // What a network computed before the FFT is no raw signal.
            let is_learned =
                |id: ValueId| !spectra.contains_key(&id) && graph.producer(id).is_some_and(is_layer);
            section.extend(node.operands().filter(|&id| graph[id].data.is_none() && !is_learned(id)));
        }
    }
    section
}
