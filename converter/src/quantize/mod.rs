//! Full-integer quantization: calibrate the float graphs, choose scales, then rewrite the graphs.

mod calibrate;
mod exact;
mod lookup;
mod prepare;
mod range;
mod rewrite;
pub(crate) mod roles;
mod scales;
mod tails;
pub(crate) mod weights;
mod windows;

use std::collections::BTreeSet;

use flatling_runtime::Affine;
use roles::Role;

use crate::data::Dataset;
use crate::graph::{Model, TensorType, Value};
use crate::passes::Counts;
use crate::{Error, Progress, Result, Target};

/// How to quantize a model to int8.
#[derive(Debug)]
pub struct Quantization {
    /// Typical inputs, from which the range of every tensor is measured.
    pub calibration: Dataset,
    /// Whether inputs and outputs stay float32, at the cost of an operator for each.
    pub float_io: bool,
}

/// How a tensor stores real numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Encoding {
    dtype: TensorType,
    affine: Option<Affine>,
}

impl Encoding {
    const FLOAT: Self = Self { dtype: TensorType::Float32, affine: None };

    fn int8(affine: Affine) -> Self {
        Self { dtype: TensorType::Int8, affine: Some(affine) }
    }

    fn of(value: &Value) -> Self {
        Self { dtype: value.dtype, affine: value.affine().filter(|_| value.dtype != TensorType::Float32) }
    }

    fn scale(self) -> f32 {
        self.affine.map_or(1.0, |affine| affine.scale)
    }
}

/// Quantizes every float tensor of `model`. Weights get a scale for each output channel.
///
/// An operator that has no integer form stays in float, between conversions. Those are returned.
pub fn quantize(
    model: &mut Model,
    quantization: &Quantization,
    target: Target,
    counts: &mut Counts,
    progress: &mut dyn Progress,
) -> Result<BTreeSet<String>> {
    if model.graphs.iter().filter(|graph| !graph.name.is_empty()).count() != 1 {
        return Err(Error::Source("only a model with one signature can be quantized".into()));
    }
    model.graphs.iter_mut().try_for_each(prepare::prepare)?;
    let roles: Vec<_> = model.graphs.iter().map(|graph| roles::of_nodes(graph, target)).collect();
    let mut measurements = calibrate::measure(model, &quantization.calibration, progress)?;
    for ((graph, roles), measured) in model.graphs.iter().zip(&roles).zip(&mut measurements) {
        windows::widen(graph, roles, measured);
        windows::narrow(graph, roles, measured);
    }
    let choices = scales::choose(model, &roles, measurements);
    let rewrite = |index: usize| {
        let float_io = index == 0 && quantization.float_io;
        rewrite::graph(model, index, &roles[index], &choices, float_io, counts)
    };
    let graphs = (0..model.graphs.len()).map(rewrite).collect::<Result<_>>()?;
    let nodes = model.graphs.iter().flat_map(|graph| graph.nodes()).zip(roles.iter().flatten());
    let left =
        nodes.filter(|(_, role)| matches!(role, Role::Float)).map(|(node, _)| node.op.to_string()).collect();
    model.graphs = graphs;
    Ok(left)
}
