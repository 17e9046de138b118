//! The supported operators, in one table for each family. The manual's page is made from the tables.

mod activations;
mod arrays;
mod attention;
mod constants;
mod control;
mod indexing;
mod layers;
#[cfg(test)]
mod manual;
mod math;
mod quantized;
mod recurrent;
mod reductions;
mod resize;
mod windows;

use super::node::{Attributes, Node};
use super::walk::{Binding, Walker};
use super::{proto, refusal};
use crate::Result;
use crate::graph::{Graph, ValueId};

/// What the files of this folder use throughout.
mod prelude {
    pub(super) use super::super::node::{self, Node};
    pub(super) use super::super::{invalid, refusal, require};
    pub(super) use super::{CUT_IT_OFF, Family, many, one};
    pub(super) use crate::Result;
    pub(super) use crate::graph::{Graph, Operator, Shape, TensorType, ValueId, tabulate};
}

/// The names of the domain of standard operators.
pub(super) const STANDARD: [&str; 2] = ["", "ai.onnx"];

/// The way out of most refusals.
pub(super) const CUT_IT_OFF: &str =
    "change the source model, or leave the node out with --inputs or --outputs";

const FAMILIES: [(&str, Family); 12] = [
    ("Convolution and pooling", windows::OPERATORS),
    ("Products and normalization", layers::OPERATORS),
    ("Attention", attention::OPERATORS),
    ("Recurrent layers", recurrent::OPERATORS),
    ("Activations", activations::OPERATORS),
    ("Arithmetic and logic", math::OPERATORS),
    ("Reductions", reductions::OPERATORS),
    ("Shapes and arrays", arrays::OPERATORS),
    ("Indexing", indexing::OPERATORS),
    ("Constants", constants::OPERATORS),
    ("Control flow and sequences", control::OPERATORS),
    ("Quantization", quantized::OPERATORS),
];

type Family = &'static [Supported];

/// An operator that can be converted.
pub(super) struct Supported {
    /// With its domain in front, unless that is the standard one.
    name: &'static str,
    /// The attributes that the translation honours, between spaces. A node with any other is refused.
    attributes: &'static str,
    /// What the manual says it cannot do.
    #[cfg_attr(not(test), expect(dead_code))]
    limits: &'static str,
    on_quantized: OnQuantized,
    translate: Translate,
}

/// What an operator does with integers that came from a quantization.
#[derive(Clone, Copy)]
enum OnQuantized {
    /// It would compute with the integers themselves, which the format's quantized operators do not.
    Refuses,
    /// It only moves or compares them, so it may as well work on the numbers that they stand for.
    Moves,
    Accepts,
}

type Results<'m> = Result<Vec<Binding<'m>>>;

enum Translate {
    One(fn(&mut Graph, &Node) -> Result<ValueId>),
    Many(fn(&mut Graph, &Node) -> Result<Vec<ValueId>>),
    /// It deals with subgraphs, sequences or the file's constants.
    Walking(for<'m> fn(&mut Walker<'m>, &Node<'m>) -> Results<'m>),
}

const fn one(
    name: &'static str,
    attributes: &'static str,
    translate: fn(&mut Graph, &Node) -> Result<ValueId>,
) -> Supported {
    Supported::new(name, attributes, Translate::One(translate))
}

const fn many(
    name: &'static str,
    attributes: &'static str,
    translate: fn(&mut Graph, &Node) -> Result<Vec<ValueId>>,
) -> Supported {
    Supported::new(name, attributes, Translate::Many(translate))
}

const fn walking(
    name: &'static str,
    attributes: &'static str,
    translate: for<'m> fn(&mut Walker<'m>, &Node<'m>) -> Results<'m>,
) -> Supported {
    Supported::new(name, attributes, Translate::Walking(translate)).accepting_quantized()
}

impl Supported {
    const fn new(name: &'static str, attributes: &'static str, translate: Translate) -> Self {
        Self { name, attributes, limits: "", on_quantized: OnQuantized::Refuses, translate }
    }

    const fn limits(self, limits: &'static str) -> Self {
        Self { limits, ..self }
    }

    const fn moving(self) -> Self {
        Self { on_quantized: OnQuantized::Moves, ..self }
    }

    const fn accepting_quantized(self) -> Self {
        Self { on_quantized: OnQuantized::Accepts, ..self }
    }

    pub fn apply<'m>(&self, walker: &mut Walker<'m>, node: &Node<'m>) -> Results<'m> {
        let is_quantized = node.tensors().any(|value| value.affine().is_some());
        let translate = |graph: &mut Graph, node: &Node| match self.translate {
            Translate::One(translate) => translate(graph, node).map(|result| vec![result]),
            Translate::Many(translate) => translate(graph, node),
            Translate::Walking(_) => Ok(Vec::new()),
        };
        let results = match (&self.translate, self.on_quantized) {
            (Translate::Walking(translate), _) => return translate(walker, node),
            (_, OnQuantized::Moves) if is_quantized => {
                quantized::on_reals(&mut walker.graph, node, translate)
            }
            (_, OnQuantized::Refuses) if is_quantized => {
                Err(refusal("it computes with quantized integers: put a DequantizeLinear before it"))
            }
            _ => translate(&mut walker.graph, node),
        };
        Ok(results?.into_iter().map(Binding::Tensor).collect())
    }
}

/// The entry for a node, if its operator and all its attributes are supported.
pub(super) fn find(node: &proto::Node, attributes: &Attributes) -> Result<&'static Supported> {
    let is_standard = STANDARD.contains(&node.domain.as_str());
    let name = if is_standard { node.operator.clone() } else { format!("{}.{}", node.domain, node.operator) };
    let Some(entry) = FAMILIES.iter().flat_map(|(_, family)| *family).find(|entry| entry.name == name) else {
        let way_out = match node.operator.as_str() {
            "DynamicQuantizeLinear" | "MatMulInteger" | "ConvInteger" => {
                "convert the float model, and use --quantize"
            }
            _ if !is_standard => "export with standard operators, before any optimization for a runtime",
            _ => CUT_IT_OFF,
        };
        return Err(refusal(format!("the operator {name} is not supported: {way_out}")));
    };
    match attributes.keys().find(|name| !entry.attributes.split(' ').any(|known| known == **name)) {
        Some(name) => Err(refusal(format!("the attribute '{name}' is not supported: export without it"))),
        None => Ok(entry),
    }
}
