//! A `.tflite` file as a source, to optimize or to quantize.

use std::collections::HashMap;
use std::io::Cursor;

use bytes::Bytes;
use flatling_runtime::{Cause, ModelGraph};
use flatling_schema::options::{CallOnceOptions, IfOptions, WhileOptions};
use flatling_schema::{BuiltinOperator as Code, Tables, view};

use super::ports::{given_shape, input_shape};
use super::{check_signatures, require};
use crate::export::working_memory;
use crate::graph::{
    Control, DEFAULT_SIGNATURE, Graph, Model, Node, Op, Operator, Scales, TensorType, Value, ValueId,
};
use crate::limits::{Budget, Work};
use crate::{Options, Refusals, Result, has_custom_kernel};

pub(super) fn recognizes(bytes: &[u8]) -> bool {
    view::Model::is_identified(bytes)
}

pub(super) fn import(bytes: &Bytes, budget: &Budget, options: &Options) -> Result<Model> {
    let file = view::Model::read(bytes)?;
    check_signatures(file.signatures()?.len())?;
    // Any number of entries can point to one table, so a file's size does not bound what it lists.
    budget.spend(Work::Nodes(file.subgraphs()?.len() + file.metadata()?.len()))?;
    let sources = (0..file.subgraphs()?.len()).map(|index| ModelGraph::new(file, index));
    let sources = sources.collect::<Result<Vec<_>, _>>()?;
    require(!sources.is_empty(), "the file has no graph")?;
    check_operators(&sources, budget)?;

    let mut model = Model::default();
    let signatures = file.signatures()?.iter().collect::<Result<Vec<_>, _>>()?;
    for &source in &sources {
        let signature = signatures.iter().find(|signature| signature.subgraph() == Ok(source.index() as u32));
        let (mut graph, values) = (Graph::default(), HashMap::new());
        graph.budget = budget.clone();
        let importer = Importer { bytes, source, graphs: sources.len(), options, graph, values };
        model.graphs.push(importer.import(signature)?);
    }
    for entry in file.metadata()?.iter() {
        let entry = entry?;
        // A memory layout places the source's tensors, so it would be wrong for ours.
        if entry.name()? != working_memory::NAME {
            let contents = file.buffers()?.get(entry.buffer()? as usize)?.contents()?;
            budget.spend(Work::Letters(entry.name()?.len() + contents.len() / 8))?;
            model.metadata.push((entry.name()?.into(), bytes.slice_ref(contents)));
        }
    }
    if let Ok(mut files) = zip::ZipArchive::new(Cursor::new(&bytes[..])) {
        let sizes =
            (0..files.len()).map(|index| files.by_index_raw(index).map_or(0, |file| file.compressed_size()));
        let size = sizes.fold(0, u64::saturating_add);
        require(size <= bytes.len() as u64, "the files attached to the model overlap: it is damaged")?;
        model.archive = Some(bytes.clone());
    }
    Ok(model)
}

fn check_operators(sources: &[ModelGraph], budget: &Budget) -> Result<()> {
    let mut refusals = Refusals::default();
    for source in sources {
        for index in 0..source.node_count()? {
            let node = source.node(index)?;
            budget.note(Work::Nodes(1));
            budget.note(Work::Items(node.input_indices().count() + node.view().intermediates()?.len()));
            budget.spend(Work::Letters(node.custom_name().len() + node.view().custom_options()?.len()))?;
            let name = format!("operator {index} of subgraph {} ({})", source.index(), node.code());
            match control(&node)? {
                Some(Control::Handle { container, name }) => {
                    budget.note(Work::Letters(container.len() + name.len()))
                }
                Some(Control::Custom { name: custom, .. }) if !has_custom_kernel(&custom) => {
                    refusals.add(
                        name,
                        format!("flatling has no custom operator '{custom}'; convert the original model"),
                    );
                }
                None if Operator::read(&node) == Err(Cause::NoOperator) => {
                    refusals.add(name, "flatling has no such operator; convert the original model");
                }
                _ => {}
            }
        }
    }
    refusals.finish()
}

fn control(node: &flatling_runtime::Node) -> Result<Option<Control>> {
    Ok(Some(match node.code() {
        Code::While => {
            let WhileOptions { condition_subgraph, body_subgraph } = node.options()?;
            Control::While { condition: condition_subgraph as usize, body: body_subgraph as usize }
        }
        Code::If => {
            let IfOptions { then_subgraph, else_subgraph } = node.options()?;
            Control::If { then: then_subgraph as usize, otherwise: else_subgraph as usize }
        }
        Code::CallOnce => Control::CallOnce(node.options::<CallOnceOptions>()?.subgraph as usize),
        Code::VarHandle => match node.view().options()?.get::<view::VarHandleOptions>()? {
            Some(names) => {
                Control::Handle { container: names.container()?.into(), name: names.name()?.into() }
            }
            None => return Err(Cause::Invalid("a variable has no name").into()),
        },
        Code::ReadVariable => Control::Read,
        Code::AssignVariable => Control::Assign,
        Code::Custom => Control::Custom {
            name: node.custom_name().into(),
            options: Bytes::copy_from_slice(node.view().custom_options()?),
        },
        _ => return Ok(None),
    }))
}

/// Whether `node` can make an `output` of its first `input`, as far as rewrites rely on that before anything runs.
fn gives_type(node: &Node, input: TensorType, output: TensorType) -> bool {
    use Operator::*;
    match node.builtin() {
        Some(Reshape(_) | Squeeze(_) | ExpandDims | Transpose) => input == output,
        Some(Cast(_)) => true,
        Some(Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual) => output == TensorType::Bool,
        _ => !node.is_pointwise() || input != TensorType::Float32 || output == input,
    }
}

struct Importer<'a> {
    bytes: &'a Bytes,
    source: ModelGraph<'a>,
    /// How many graphs the file has.
    graphs: usize,
    options: &'a Options,
    graph: Graph,
    /// By the tensor's index.
    values: HashMap<i32, ValueId>,
}

impl<'a> Importer<'a> {
    fn import(mut self, signature: Option<&view::Signature<'a>>) -> Result<Graph> {
        let (source, is_entry) = (self.source, signature.is_some() || self.source.index() == 0);
        let key = signature.map(|signature| signature.key()).transpose()?.filter(|key| !key.is_empty());
        self.graph.budget.spend(Work::Letters(key.map_or(0, str::len)))?;
        self.graph.name = key.unwrap_or(if is_entry { DEFAULT_SIGNATURE } else { "" }).into();
        let names = signature.map(|signature| signature.inputs()).transpose()?.unwrap_or_default();
        for index in source.view().inputs()?.iter().map(|index| index.get()) {
            let (name, mut value) = (self.port_name(index, names)?, self.declared(index)?);
            if is_entry {
                let resizable = source.tensor_view(index)?.shape_signature()?;
                let is_known = |axis: usize| resizable.get(axis).is_none_or(|dim| dim.get() >= 0);
                let dims: Vec<_> = value
                    .shape
                    .iter()
                    .enumerate()
                    .map(|(axis, &dim)| is_known(axis).then_some(dim))
                    .collect();
                value.shape = input_shape(name, given_shape(name, self.options), Some(&dims))?;
            }
            let input = self.graph.add_input(name, Value { data: None, ..value.clone() });
            self.graph[input].name = value.name;
            self.values.insert(index, input);
        }
        (0..source.node_count()?).try_for_each(|index| self.add_node(&source.node(index)?))?;
        let names = signature.map(|signature| signature.outputs()).transpose()?.unwrap_or_default();
        for index in source.view().outputs()?.iter().map(|index| index.get()) {
            let (name, output) = (self.port_name(index, names)?, self.operand(index)?);
            self.graph.output_tensor_names.insert(name.into(), self.declared(index)?.name);
            self.graph.add_output(name, output);
        }
        self.graph.verify().map(|()| self.graph)
    }

    /// What the tensor at `index` is called among the `names` of a signature's ports.
    fn port_name(&self, index: i32, names: Tables<'a, view::NamedTensor<'a>>) -> Result<&'a str> {
        let name = self.source.port_name(index, names)?;
        self.graph.budget.spend(Work::Letters(name.len() + names.len())).map(|()| name)
    }

    /// A tensor as the file states it.
    fn declared(&self, index: i32) -> Result<Value> {
        let (info, name) = (self.source.tensor(index)?, self.source.tensor_view(index)?.name()?);
        self.graph.budget.note(Work::Values(1));
        self.graph.budget.note(Work::Bytes(info.data.map_or(0, <[u8]>::len)));
        self.graph.budget.spend(Work::Letters(
            name.len() + 8 * info.quantization.zero_points.len().max(info.quantization.scales.len()),
        ))?;
        let quantization = if info.is_quantized() { info.quantization } else { Default::default() };
        let (scales, zero_points) = (quantization.scales.to_vec(), quantization.zero_points.to_vec());
        Ok(Value {
            name: name.into(),
            dtype: info.dtype,
            shape: info.shape,
            scales: Scales { scales, zero_points, axis: quantization.axis },
            data: info.data.map(|data| self.bytes.slice_ref(data)),
            is_variable: info.is_variable,
        })
    }

    fn operand(&mut self, index: i32) -> Result<ValueId> {
        if let Some(&known) = self.values.get(&index) {
            return Ok(known);
        }
        let value = self.graph.add_value(self.declared(index)?);
        self.values.insert(index, value);
        Ok(value)
    }

    fn add_node(&mut self, node: &flatling_runtime::Node) -> Result<()> {
        let declared = node.output_indices().map(|index| self.declared(index)).collect::<Result<Vec<_>>>()?;
        self.graph.scope =
            declared.first().map_or_else(|| node.code().to_string(), |output| output.name.clone());
        let inputs = node.input_indices().map(|index| (index != -1).then(|| self.operand(index)).transpose());
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let op = match control(node)? {
            Some(control) => self.checked(control, &inputs, &declared)?,
            None => Operator::read(node)?.into(),
        };
        let intermediates = node.view().intermediates()?.iter().map(|index| self.operand(index.get()));
        let intermediates = intermediates.collect::<Result<Vec<_>>>()?;
        if self.options.stateless {
            self.clear_states(&inputs)?;
        }
        let name = self.graph.scope.clone();
        let mut new = Node { name, op, inputs, outputs: Vec::new(), intermediates };
        if declared.iter().any(|output| output.is_variable) || !new.intermediates.is_empty() {
            new.outputs = node.output_indices().map(|index| self.operand(index)).collect::<Result<_>>()?;
            self.graph.push(new);
            return Ok(());
        }
        let outputs = self.infer(new, &declared)?;
        if outputs.len() != declared.len() {
            return Err(self.graph.invalid("it has the wrong number of outputs"));
        }
        self.values.extend(node.output_indices().zip(outputs));
        Ok(())
    }

    /// Adds a node whose results take their shapes from its operands, and the rest from the file.
    fn infer(&mut self, mut node: Node, declared: &[Value]) -> Result<Vec<ValueId>> {
        // Old converters wrote shape operands that runtimes ignore.
        if let (Some(Operator::Reshape(_)), Some(input), [output]) =
            (node.builtin(), node.optional(0), declared)
            && self.graph[input].shape.elements() == output.shape.elements()
        {
            node.inputs = vec![Some(input), Some(self.graph.indices(&output.shape)?)];
        }
        if let (Some(input), Some(output)) = (node.optional(0), declared.first())
            && !gives_type(&node, self.graph[input].dtype, output.dtype)
        {
            return Err(self.graph.invalid("its result has the wrong type: the file is damaged"));
        }
        let outputs = self.graph.add_node_with(node.op, node.inputs, |position, output| {
            if let Some(stated) = declared.get(position) {
                *output = Value { shape: output.shape, data: None, ..stated.clone() };
            }
        })?;
        // Compressed weights are expanded, so that they can be quantized like any others.
        if let Some(producer) = outputs.first().and_then(|&output| self.graph.producer(output))
            && producer.builtin() == Some(&Operator::Dequantize)
            && self.graph[producer.input(0)].data.is_some()
            && self.options.quantization.is_some()
        {
            let data = self.graph.evaluate(producer)?.pop();
            return Ok(vec![self.graph.add_value(Value { data, ..self.graph[outputs[0]].clone() })]);
        }
        Ok(outputs)
    }

    fn checked(&self, control: Control, inputs: &[Option<ValueId>], outputs: &[Value]) -> Result<Op> {
        let arity = (inputs.len(), outputs.len());
        let (callees, fits) = match control {
            Control::Read => (Vec::new(), arity == (1, 1)),
            Control::Assign => (Vec::new(), arity == (2, 0)),
            Control::Handle { .. } => (Vec::new(), arity == (0, 1)),
            Control::CallOnce(graph) => (vec![graph], true),
            _ => (control.callees(), inputs.len() >= control.own_operands()),
        };
        if !fits || !callees.iter().all(|callee| (1..self.graphs).contains(callee)) {
            return Err(self.graph.invalid("its operands or subgraphs do not fit it: the file is damaged"));
        }
        if self.options.stateless && control == Control::Read {
            return Err(self
                .graph
                .refuse("--stateless only clears fused recurrent layers, and this is a variable"));
        }
        Ok(Op::Control(control, outputs.iter().map(|output| (output.dtype, output.shape)).collect()))
    }

    fn clear_states(&mut self, inputs: &[Option<ValueId>]) -> Result<()> {
        for &state in inputs.iter().flatten() {
            let value = &self.graph[state];
            if value.is_variable
                && value.dtype != TensorType::Resource
                && self.graph.producer(state).is_none()
            {
                self.graph.set_variable(state, None)?;
            }
        }
        Ok(())
    }
}
