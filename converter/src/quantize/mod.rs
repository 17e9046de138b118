//! Full-integer quantization: calibrate the float graph, choose scales, then rewrite it.

mod calibrate;
pub(crate) mod roles;
mod scales;
pub(crate) mod weights;

use flatling_runtime::Affine;
use roles::Role;

use crate::data::Dataset;
use crate::graph::{Graph, Model, Node, Operator, Port, TensorType, Value, ValueId};
use crate::{Error, Progress, Result};

/// How to quantize a model to int8.
#[derive(Debug)]
pub struct Quantization {
    /// Typical inputs, from which the range of every tensor is measured.
    pub calibration: Dataset,
    /// Whether inputs and outputs stay float32, at the cost of an operator for each.
    pub float_io: bool,
}

/// Quantizes every float tensor of `model`. Weights get a scale for each output channel.
pub fn quantize(model: &mut Model, quantization: &Quantization, progress: &mut dyn Progress) -> Result<()> {
    let [graph] = &model.graphs[..] else {
        return Err(Error::Source("only a model with one signature can be quantized".into()));
    };
    let roles = roles::of_nodes(graph)?;
    let ranges = calibrate::measure(model, &quantization.calibration, progress)?;
    let affines = scales::choose(graph, &roles, ranges);
    let mut rewriter = Rewriter { float: graph, graph: Graph::default(), affines, quantized: Vec::new() };
    rewriter.rewrite(&roles, quantization.float_io)?;
    model.graphs = vec![rewriter.graph];
    Ok(())
}

/// Builds the quantized graph beside the float one.
struct Rewriter<'a> {
    float: &'a Graph,
    graph: Graph,
    /// For each value of the float graph, its scale and zero point, and its counterpart once it has one.
    affines: Vec<Affine>,
    quantized: Vec<Option<ValueId>>,
}

impl Rewriter<'_> {
    fn rewrite(&mut self, roles: &[Role], float_io: bool) -> Result<()> {
        let float = self.float;
        self.graph.name.clone_from(&float.name);
        self.quantized = vec![None; float.value_ids().len()];
        let stays_float = |value: ValueId| float_io && float[value].dtype == TensorType::Float32;
        for Port { name, value } in float.inputs() {
            self.quantized[value.index()] = Some(if stays_float(*value) {
                let input = self.graph.add_input(name, float[*value].clone());
                self.requantize(input, self.affines[value.index()])?
            } else {
                self.graph.add_input(name, self.tensor(*value, self.affines[value.index()]))
            });
        }
        float.nodes().zip(roles).try_for_each(|(node, role)| self.add_node(node, role))?;
        for Port { name, value } in float.outputs() {
            let mut output = self.operand(*value);
            if stays_float(*value) {
                output = self.graph.add(Operator::Dequantize, &[output])?;
            }
            self.graph.add_output(name, output);
        }
        self.graph.remove_unused();
        self.graph.verify()
    }

    fn add_node(&mut self, node: &Node, role: &Role) -> Result<()> {
        self.graph.scope.clone_from(&node.name);
        let mut inputs = Vec::new();
        for (position, &input) in node.inputs.iter().enumerate() {
            inputs.push(match (input, role) {
                (None, _) => None,
                (_, Role::Weighted(layout)) if layout.replaces(position) => None,
                (Some(input), Role::Preserving) => {
                    Some(self.operand_as(input, self.affines[node.outputs[0].index()])?)
                }
                (Some(input), _) => Some(self.operand(input)),
            });
        }
        if let Role::Weighted(layout) = role {
            let [input, output] =
                [node.input(layout.input), node.outputs[0]].map(|id| self.affines[id.index()].scale);
            let (weights, bias) = weights::quantize(self.float, node, layout, input, output)?;
            inputs.resize(inputs.len().max(layout.bias + 1), None);
            inputs[layout.weights] = Some(self.graph.add_value(weights));
            inputs[layout.bias] = Some(self.graph.add_value(bias));
        }
        let outputs = node.outputs.iter().map(|&output| self.operand(output)).collect();
        self.graph.push(Node { inputs, outputs, ..node.clone() });
        Ok(())
    }

    /// A float value as int8 with `affine`. Other types stay as they are.
    fn tensor(&self, id: ValueId, affine: Affine) -> Value {
        let value = &self.float[id];
        if value.dtype != TensorType::Float32 {
            return value.clone();
        }
        let quantize = |reals: &[f32]| reals.iter().map(|&real| affine.quantize::<i8>(real)).collect();
        let data = value.elements().map(quantize).map(crate::graph::into_bytes);
        Value { dtype: TensorType::Int8, scales: affine.into(), data, ..value.clone() }
    }

    /// The counterpart of a value, which is added on first use.
    fn operand(&mut self, id: ValueId) -> ValueId {
        let known = self.quantized[id.index()];
        let value = known.unwrap_or_else(|| self.graph.add_value(self.tensor(id, self.affines[id.index()])));
        *self.quantized[id.index()].insert(value)
    }

    /// The counterpart of a value, brought to `affine` if it has another scale.
    fn operand_as(&mut self, id: ValueId, affine: Affine) -> Result<ValueId> {
        if self.float[id].dtype != TensorType::Float32 || self.affines[id.index()] == affine {
            Ok(self.operand(id))
        } else if self.float[id].data.is_some() {
            Ok(self.graph.add_value(self.tensor(id, affine)))
        } else {
            let value = self.operand(id);
            self.requantize(value, affine)
        }
    }

    fn requantize(&mut self, value: ValueId, affine: Affine) -> Result<ValueId> {
        Ok(self.graph.add_node_with(Operator::Quantize, vec![Some(value)], |_, output| {
            output.scales = affine.into()
        })?[0])
    }
}
