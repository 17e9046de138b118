//! Builds the quantized graph beside the float one.

use flatling_runtime::{Affine, Element};

use super::lookup::Tables;
use super::roles::{Layout, Role};
use super::scales::Choices;
use super::{Encoding, exact, weights};
use crate::Result;
use crate::graph::{
    Control, Graph, Model, Node, Operator, Port, Shape, TensorType, Value, ValueId, into_bytes, lstm,
};
use crate::passes::Counts;

/// The quantized form of the graph at `index`.
pub(super) fn graph(
    model: &Model,
    index: usize,
    roles: &[Role],
    choices: &Choices,
    float_io: bool,
    counts: &mut Counts,
) -> Result<Graph> {
    let float = &model.graphs[index];
    let forms = vec![Vec::new(); float.value_ids().len()];
    let (graph, tables) = Default::default();
    let mut rewriter =
        Rewriter { model, float, choices, encodings: &choices.values[index], graph, forms, tables };
    let exact = exact::values(float);
    let outside = |id: ValueId| {
        if float_io || exact.contains(&id) { Encoding::FLOAT } else { choices.values[index][id.index()] }
    };
    for Port { name, value } in float.inputs() {
        let input = rewriter.graph.add_input(name, encoded(&float[*value], outside(*value)));
        rewriter.graph[input].name.clone_from(&float[*value].name);
        rewriter.forms[value.index()].push(input);
    }
    float.nodes().zip(roles).try_for_each(|(node, role)| rewriter.add_node(node, role))?;
    for (position, Port { name, value }) in float.outputs().iter().enumerate() {
        let expected = choices.results[index].as_ref().and_then(|results| results.get(position).copied());
        let output = rewriter.operand_as(*value, expected.unwrap_or(outside(*value)))?;
        rewriter.graph.add_output(name, output);
    }
    let mut graph = rewriter.graph;
    (graph.name, graph.output_tensor_names) = (float.name.clone(), float.output_tensor_names.clone());
    crate::passes::common::share(&mut graph, &mut Counts::new())?;
    let is_lookup = |node: &&Node| matches!(node.builtin(), Some(Operator::Cast(options)) if options.from == TensorType::Int8);
    if let lookups @ 1.. = graph.nodes().filter(is_lookup).count() {
        *counts.entry("function made a lookup table").or_default() += lookups;
    }
    graph.verify().map(|()| graph)
}

/// A float value in `encoding`. Other types stay as they are.
fn encoded(value: &Value, encoding: Encoding) -> Value {
    fn quantized<T: Element + Send>(reals: &[f32], affine: Affine) -> bytes::Bytes {
        into_bytes(reals.iter().map(|&real| affine.quantize::<T>(real)).collect())
    }
    let Some(affine) = encoding.affine.filter(|_| value.dtype == TensorType::Float32) else {
        return value.clone();
    };
    let data = value.elements().map(|reals| match encoding.dtype {
        TensorType::Int16 => quantized::<i16>(reals, affine),
        TensorType::Uint8 => quantized::<u8>(reals, affine),
        _ => quantized::<i8>(reals, affine),
    });
    Value { dtype: encoding.dtype, scales: affine.into(), data, ..value.clone() }
}

struct Rewriter<'a> {
    model: &'a Model,
    float: &'a Graph,
    choices: &'a Choices,
    /// The choice for each value of the float graph.
    encodings: &'a [Encoding],
    graph: Graph,
    /// For each value of the float graph, its counterpart as it was computed, then in any other encodings.
    forms: Vec<Vec<ValueId>>,
    tables: Tables,
}

impl Rewriter<'_> {
    fn chosen(&self, id: ValueId) -> Encoding {
        self.encodings[id.index()]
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
        self.forms[node.outputs[0].index()].push(result);
        Ok(())
    }

    fn add_counterpart(&mut self, node: &Node, role: &Role) -> Result<()> {
        let mut new =
            Node { inputs: Vec::new(), outputs: Vec::new(), intermediates: Vec::new(), ..node.clone() };
        for (position, &input) in node.inputs.iter().enumerate() {
            let wanted = input.and_then(|input| Some((input, self.wanted(node, role, position)?)));
            new.inputs.push(wanted.map(|(input, encoding)| self.operand_as(input, encoding)).transpose()?);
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
                Role::Preserving => self.chosen(node.outputs[0]),
                _ => self.chosen(output),
            };
            new.outputs.push(self.result(output, encoding));
        }
        self.graph.push(new);
        Ok(())
    }

    /// The encoding that `node` takes an operand in, unless that is quantized along with the node.
    fn wanted(&self, node: &Node, role: &Role, position: usize) -> Option<Encoding> {
        Some(match (role, node.control()) {
            (Role::Weighted(layout), _) if layout.replaces(position) => return None,
            (Role::Lstm, _) if (1..lstm::HIDDEN).contains(&position) => return None,
            (Role::Float, _) => Encoding::FLOAT,
            (Role::Preserving, _) => self.chosen(node.outputs[0]),
            (Role::Passing, Some(Control::Read | Control::Assign)) => self.chosen(node.input(0)),
            (Role::Passing, Some(control)) if position >= control.own_operands() => {
                let callee = *control.callees().first()?;
                let port = self.model.graphs[callee].inputs().get(position - control.own_operands())?;
                self.choices.values[callee][port.value.index()]
            }
            _ => self.chosen(node.input(position)),
        })
    }

    fn add_weights(&mut self, node: &Node, layout: &Layout, new: &mut Node) -> Result<()> {
        let [input, output] = [node.input(layout.input), node.outputs[0]].map(|id| self.chosen(id).scale());
        let (weights, bias) = weights::quantize(self.float, node, layout, input, output, None)?;
        new.inputs[layout.weights] = Some(self.graph.add_value(weights));
        if node.optional(layout.bias).is_some() {
            new.inputs[layout.bias] = Some(self.graph.add_value(bias));
        }
        Ok(())
    }

    fn add_lstm_weights(&mut self, node: &Node, new: &mut Node) -> Result<()> {
        /// The scale of what goes into each gate's activation.
        const GATE: Affine = Affine { scale: 1.0 / 4096.0, zero_point: 0 };

        let (input, hidden) = (self.chosen(node.input(0)), self.chosen(node.outputs[0]));
        let operand = |position| &self.float[node.input(position)];
        for ((first, second), third) in lstm::WEIGHTS.zip(lstm::RECURRENT_WEIGHTS).zip(lstm::BIASES) {
            let (weights, bias) =
                weights::quantize_whole(operand(first), Some(operand(third)), input.scale(), GATE.scale)?;
            let (recurrent, _) = weights::quantize_whole(operand(second), None, hidden.scale(), GATE.scale)?;
            for (position, value) in [(first, weights), (second, recurrent), (third, bias)] {
                new.inputs[position] = Some(self.graph.add_value(value));
            }
        }
        // LiteRT wants five, and reads the hidden state's scale from the last.
        let empty = Value::new(TensorType::Float32, Shape::new([0])?);
        let gate = Encoding { dtype: TensorType::Int16, affine: Some(GATE) };
        let inside = [gate, gate, gate, gate, hidden];
        new.intermediates = inside.map(|encoding| self.graph.add_value(encoded(&empty, encoding))).into();
        Ok(())
    }

    fn look_up(&mut self, output: ValueId, source: ValueId) -> Result<ValueId> {
        let (from, to) = (self.chosen(source), self.chosen(output));
        let affine = from.affine.ok_or_else(|| self.graph.refuse("its input has no int8 form"))?;
        let reals = self.tables.of(self.float, output, source, affine)?.to_vec();
        let table = self.graph.add_value(encoded(&Value::constant(Shape::new([reals.len()])?, reals), to));
        let input = self.operand_as(source, from)?;
        let (steps, offset) = (self.graph.cast(input, TensorType::Int32)?, self.graph.scalar(128i32));
        let positions = self.graph.plus(steps, offset)?;
        self.graph.gather(table, positions, 0)
    }

    /// The counterpart of a node's result. That of a variable may be there already.
    fn result(&mut self, id: ValueId, encoding: Encoding) -> ValueId {
        if self.forms[id.index()].is_empty() {
            self.forms[id.index()].push(self.graph.add_value(encoded(&self.float[id], encoding)));
        }
        self.forms[id.index()][0]
    }

    /// The counterpart of a value. A float one is converted if it is not yet there in `encoding`.
    fn operand_as(&mut self, id: ValueId, encoding: Encoding) -> Result<ValueId> {
        let value = &self.float[id];
        if value.dtype != TensorType::Float32 {
            return Ok(self.result(id, encoding));
        }
        if let Some(&form) =
            self.forms[id.index()].iter().find(|&&form| Encoding::of(&self.graph[form]) == encoding)
        {
            return Ok(form);
        }
        let form = if value.data.is_some() {
            self.graph.add_value(encoded(value, encoding))
        } else {
            let computed = self.result(id, self.chosen(id));
            if Encoding::of(&self.graph[computed]) == encoding {
                return Ok(computed);
            }
            let operator =
                if encoding == Encoding::FLOAT { Operator::Dequantize } else { Operator::Quantize };
            let converted = Value { is_variable: false, ..encoded(value, encoding) };
            self.graph
                .add_node_with(operator, vec![Some(computed)], |_, output| output.clone_from(&converted))?[0]
        };
        self.forms[id.index()].push(form);
        Ok(form)
    }
}
