//! Builds the quantized graph beside the float one.

use std::collections::HashMap;

use super::encoding::Encoding;
use super::lookup::Tables;
use super::precisions::Assignment;
use super::roles::{Layout, Role};
use super::scales::Choices;
use super::weights::{Rounder, Sums, Weights};
use super::{PortType, Precision, exact};
use crate::graph::{
    Control, Graph, Model, Node, Op, Operator, Port, Shape, TensorType, Value, ValueId, lstm,
};
use crate::{Error, Result};

/// The types of a model's inputs and outputs.
#[derive(Clone, Copy)]
pub(super) struct Ports {
    /// That of the scheme, for those that have no other.
    pub usual: Precision,
    pub inputs: Option<PortType>,
    pub outputs: Option<PortType>,
}

/// The quantized form of the graph at `index`, and the counterpart there of each value that is computed.
pub(super) fn graph(
    model: &Model,
    index: usize,
    assignment: &Assignment,
    choices: &Choices,
    ports: Ports,
    rounder: &mut Rounder,
) -> Result<(Graph, HashMap<ValueId, ValueId>)> {
    let (float, assigned, carried) = (&model.graphs[index], &assignment.graphs[index], assignment.carried);
    let (graph, forms, tables) = Default::default();
    let mut rewriter =
        Rewriter { model, index, float, choices, rounder, precision: carried, graph, forms, tables };
    let (is_main, exact) = (!float.name.is_empty(), exact::values(float));
    let outside = |rewriter: &Rewriter, port: &Port, asked: Option<PortType>| match asked {
        _ if !is_main => rewriter.chosen(index, port.value, carried),
        Some(asked) => rewriter.port(port, asked, exact.contains(&port.value)),
        None if exact.contains(&port.value) || assigned.spectral.contains(&port.value) => Ok(Encoding::FLOAT),
        None => rewriter.chosen(index, port.value, ports.usual),
    };
    for port in float.inputs() {
        let (value, encoding) = (&float[port.value], outside(&rewriter, port, ports.inputs)?);
        let input = rewriter.graph.add_input(&port.name, encoding.apply(value));
        rewriter.graph[input].name.clone_from(&value.name);
        rewriter.forms.insert(port.value, vec![input]);
    }
    for ((node, role), &precision) in float.nodes().zip(&assigned.roles).zip(&assigned.precisions) {
        rewriter.precision = precision;
        rewriter.add_node(node, role)?;
    }
    rewriter.precision = carried;
    for (position, port) in float.outputs().iter().enumerate() {
        let encoding = match choices.result(index, position) {
            Some((caller, result)) => rewriter.chosen(caller, result, carried)?,
            None if ports.outputs.is_none() && choices.get(index, port.value, ports.usual).is_none() => {
                Encoding::FLOAT
            }
            None => outside(&rewriter, port, ports.outputs)?,
        };
        let output = rewriter.operand_as(port.value, encoding)?;
        rewriter.graph.add_output(&port.name, output);
    }
    let mut graph = rewriter.graph;
    (graph.name, graph.output_tensor_names) = (float.name.clone(), float.output_tensor_names.clone());
    graph.remove_unused();
    Ok((graph, rewriter.forms.into_iter().map(|(id, forms)| (id, forms[0])).collect()))
}

struct Rewriter<'a> {
    model: &'a Model,
    /// The position of `float` in the model.
    index: usize,
    float: &'a Graph,
    choices: &'a Choices,
    rounder: &'a mut Rounder,
    /// That of the node that is being added.
    precision: Precision,
    graph: Graph,
    /// For a value of the float graph, its counterpart as it was computed, then in any other encodings.
    forms: HashMap<ValueId, Vec<ValueId>>,
    tables: Tables,
}

impl Rewriter<'_> {
    /// The encoding of a value of any graph. One that holds no floats, and is no variable's handle, needs none.
    fn chosen(&self, graph: usize, id: ValueId, precision: Precision) -> Result<Encoding> {
        let value = &self.model.graphs[graph][id];
        let is_needless = !matches!(value.dtype, TensorType::Float32 | TensorType::Resource);
        self.choices.get(graph, id, precision).or(is_needless.then_some(Encoding::FLOAT)).ok_or_else(|| {
            Error::Source(format!(
                "the source gives no range for '{}': give typical inputs with --calibration DATA, or use \
                 --quantize dynamic or float16, which need none",
                value.name
            ))
        })
    }

    /// The encoding of a value in the current node's precision.
    fn own(&self, id: ValueId) -> Result<Encoding> {
        self.chosen(self.index, id, self.precision)
    }

    /// The encoding of an input or an output for which a type was asked.
    fn port(&self, Port { name, value }: &Port, asked: PortType, is_exact: bool) -> Result<Encoding> {
        let (precision, dtype) = match asked {
            PortType::Float32 => (Precision::Float32, TensorType::Float32),
            PortType::Int8 => (Precision::Int8, TensorType::Int8),
            PortType::Uint8 => (Precision::Int8, TensorType::Uint8),
            PortType::Int16 => (Precision::Int16, TensorType::Int16),
        };
        let own = Encoding::of(&self.float[*value]);
        let refuse = |why: String| Err(Error::Source(format!("'{name}' cannot be {dtype}, because {why}")));
        if own.affine.is_some() && own.dtype != dtype {
            return refuse(format!("the source already has it quantized as {}", own.dtype));
        }
        if is_exact && asked != PortType::Float32 {
            return refuse("it holds whole numbers, such as tokens, that rounding would change".into());
        }
        let encoding = self.chosen(self.index, *value, precision)?;
        Ok(if asked == PortType::Uint8 { encoding.with_other_sign() } else { encoding })
    }

    fn add_node(&mut self, node: &Node, role: &Role) -> Result<()> {
        self.graph.scope.clone_from(&node.name);
        let result = match *role {
            Role::Lookup(source) => self.look_up(node.outputs[0], source)?,
            Role::Conversion if self.float[node.input(0)].dtype == TensorType::Float32 => {
                self.operand_as(node.input(0), Encoding::of(&self.float[node.outputs[0]]))?
            }
            Role::Conversion => self.operand_as(node.input(0), Encoding::FLOAT)?,
            _ => return self.add_counterpart(node, role),
        };
        self.forms.entry(node.outputs[0]).or_default().push(result);
        Ok(())
    }

    fn add_counterpart(&mut self, node: &Node, role: &Role) -> Result<()> {
        let mut new =
            Node { inputs: Vec::new(), outputs: Vec::new(), intermediates: Vec::new(), ..node.clone() };
        for (position, &input) in node.inputs.iter().enumerate() {
            let wanted = input.map(|_| self.wanted(node, role, position)).transpose()?.flatten();
            new.inputs
                .push(input.zip(wanted).map(|(id, encoding)| self.operand_as(id, encoding)).transpose()?);
        }
        match role {
            Role::Weighted(layout) => self.add_weights(node, layout, &mut new)?,
            Role::Lstm => self.add_lstm_weights(node, &mut new)?,
            _ => {
                new.intermediates =
                    node.intermediates.iter().map(|&id| self.result(id, Encoding::FLOAT)).collect()
            }
        }
        for &output in &node.outputs {
            let encoding = match role {
                Role::Float => Encoding::FLOAT,
                Role::Preserving => self.own(node.outputs[0])?,
                _ if self.float[output].dtype != TensorType::Float32 => Encoding::FLOAT,
                _ => self.own(output)?,
            };
            new.outputs.push(self.result(output, encoding));
        }
        // These would pick another kernel, with other demands, if all scales happened to be powers of two.
        match &mut new.op {
            _ if self.precision != Precision::Int16 || !matches!(role, Role::Free) => {}
            Op::Builtin(Operator::Add(options)) => options.power_of_two_scales = false,
            Op::Builtin(Operator::Sub(options)) => options.power_of_two_scales = false,
            _ => {}
        }
        self.graph.push(new);
        Ok(())
    }

    /// The encoding that `node` takes an operand in, unless that is quantized along with the node.
    fn wanted(&self, node: &Node, role: &Role, position: usize) -> Result<Option<Encoding>> {
        match (role, node.control()) {
            (Role::Weighted(layout), _) if layout.replaces(position) => return Ok(None),
            (Role::Lstm, _) if (1..lstm::HIDDEN).contains(&position) => return Ok(None),
            (Role::Float, _) => Ok(Encoding::FLOAT),
            _ if self.float[node.input(position)].dtype != TensorType::Float32 => Ok(Encoding::FLOAT),
            (Role::Preserving, _) => self.own(node.outputs[0]),
            (Role::Passing, Some(Control::Read | Control::Assign)) => self.own(node.input(0)),
            (Role::Passing, Some(control)) if position >= control.own_operands() => {
                let port = control.callees().first().and_then(|&callee| {
                    Some((callee, self.model.graphs[callee].inputs().get(position - control.own_operands())?))
                });
                return port
                    .map(|(callee, port)| self.chosen(callee, port.value, self.precision))
                    .transpose();
            }
            _ => self.own(node.input(position)),
        }
        .map(Some)
    }

    fn add_weights(&mut self, node: &Node, layout: &Layout, new: &mut Node) -> Result<()> {
        let (input, output) = (self.own(node.input(layout.input))?, self.own(node.outputs[0])?);
        let dtype = if input.dtype == TensorType::Int16 { TensorType::Int64 } else { TensorType::Int32 };
        let weights = Weights::new(self.float, node.input(layout.weights), Some(layout.channel_axis));
        let sums = Sums::new(self.float, node.optional(layout.bias), dtype, input.scale(), output.scale());
        let stored = self.rounder.round(&weights, &sums);
        new.inputs[layout.weights] = Some(self.graph.add_value(weights.value(&stored)));
        if node.optional(layout.bias).is_some() || stored.drifts.iter().any(|&drift| drift != 0.0) {
            new.inputs.resize(new.inputs.len().max(layout.bias + 1), None);
            new.inputs[layout.bias] =
                Some(self.graph.add_value(sums.bias(&weights, &stored, &stored.drifts)?));
        }
        Ok(())
    }

    fn add_lstm_weights(&mut self, node: &Node, new: &mut Node) -> Result<()> {
        // What goes into each gate's activation.
        let gate = Encoding::int16(1.0 / 4096.0);
        let (input, hidden) = (self.own(node.input(0))?, self.own(node.outputs[0])?);
        for ((first, second), third) in lstm::WEIGHTS.zip(lstm::RECURRENT_WEIGHTS).zip(lstm::BIASES) {
            let [forward, recurrent] = [(first, input, Some(node.input(third))), (second, hidden, None)].map(
                |(position, operand, bias)| {
                    let weights = Weights::new(self.float, node.input(position), None);
                    let sums = Sums::new(self.float, bias, TensorType::Int32, operand.scale(), gate.scale());
                    let stored = self.rounder.round(&weights, &sums);
                    new.inputs[position] = Some(self.graph.add_value(weights.value(&stored)));
                    (weights, sums, stored)
                },
            );
            let ((weights, sums, stored), (.., other)) = (forward, recurrent);
            let drifts = Vec::from_iter(stored.drifts.iter().zip(&other.drifts).map(|(a, b)| a + b));
            new.inputs[third] = Some(self.graph.add_value(sums.bias(&weights, &stored, &drifts)?));
        }
        // LiteRT wants five, and reads the hidden state's scale from the last.
        let empty = Value::new(TensorType::Float32, Shape::new([0])?);
        let inside = [gate, gate, gate, gate, hidden];
        new.intermediates = inside.map(|encoding| self.graph.add_value(encoding.apply(&empty))).into();
        Ok(())
    }

    fn look_up(&mut self, output: ValueId, source: ValueId) -> Result<ValueId> {
        let (from, to) = (self.own(source)?, self.own(output)?);
        let affine = from.affine.ok_or_else(|| self.graph.refuse("its input has no int8 form"))?;
        let reals = self.tables.of(self.float, output, source, affine)?.to_vec();
        let table = self.graph.add_value(to.apply(&Value::constant(Shape::new([reals.len()])?, reals)));
        let input = self.operand_as(source, from)?;
        let (steps, offset) = (self.graph.cast(input, TensorType::Int32)?, self.graph.scalar(128i32));
        let positions = self.graph.plus(steps, offset)?;
        self.graph.gather(table, positions, 0)
    }

    /// The counterpart of a node's result. That of a variable may be there already.
    fn result(&mut self, id: ValueId, encoding: Encoding) -> ValueId {
        self.forms.entry(id).or_insert_with(|| vec![self.graph.add_value(encoding.apply(&self.float[id]))])[0]
    }

    /// The counterpart of a value. A float one is converted if it is not yet there in `encoding`.
    fn operand_as(&mut self, id: ValueId, encoding: Encoding) -> Result<ValueId> {
        let value = &self.float[id];
        if value.dtype != TensorType::Float32 {
            return Ok(self.result(id, encoding));
        }
        if value.is_variable && !self.forms.contains_key(&id) {
            self.result(id, self.own(id)?);
        }
        let forms = self.forms.get(&id).map_or(&[][..], |forms| forms);
        if let Some(&form) = forms.iter().find(|&&form| Encoding::of(&self.graph[form]) == encoding) {
            return Ok(form);
        }
        let form = match forms.first().filter(|_| value.data.is_none()) {
            Some(&computed) => self.convert(id, computed, encoding)?,
            None => self.graph.add_value(encoding.apply(value)),
        };
        self.forms.entry(id).or_default().push(form);
        Ok(form)
    }

    /// Adds what takes `computed`, which is the counterpart of `id`, to `encoding`.
    fn convert(&mut self, id: ValueId, mut computed: ValueId, encoding: Encoding) -> Result<ValueId> {
        // Runtimes convert uint8 only from and to int8.
        let from = Encoding::of(&self.graph[computed]);
        for (one, other) in [(from, encoding), (encoding, from)] {
            if one.dtype == TensorType::Uint8 && ![TensorType::Int8, TensorType::Uint8].contains(&other.dtype)
            {
                computed = self.operand_as(id, one.with_other_sign())?;
            }
        }
        let operator = if encoding == Encoding::FLOAT { Operator::Dequantize } else { Operator::Quantize };
        let converted = Value { is_variable: false, ..encoding.apply(&self.float[id]) };
        Ok(self
            .graph
            .add_node_with(operator, vec![Some(computed)], |_, output| output.clone_from(&converted))?[0])
    }
}
