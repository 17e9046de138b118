//! Writes a model as a `.tflite` file, or as text. The same model gives the same bytes.

mod archive;
mod mlir;
mod version;
pub(crate) mod working_memory;

use std::collections::HashMap;

use flatling_schema::options::{CallOnceOptions, IfOptions, WhileOptions};
use flatling_schema::{BufferPool, FORMAT_VERSION, owned};

pub use self::mlir::{Style, mlir};
use crate::graph::{Control, Graph, Model, Node, Op, Port, Shape, Value, ValueId};
use crate::limits::WEIGHT_BYTES;
use crate::{Error, Result};

/// The bytes of the file.
pub fn export(model: &Model) -> Result<Vec<u8>> {
    let (bytes, _) = export_with_indices(model)?;
    match &model.archive {
        Some(archive) => archive::append(bytes, archive),
        None => Ok(bytes),
    }
}

/// For each value of a graph that is in the file, its tensor's index.
pub(crate) type TensorIndices = HashMap<ValueId, i32>;

/// Like [`export`] without the archive, and says where each graph's values went.
pub(crate) fn export_with_indices(model: &Model) -> Result<(Vec<u8>, Vec<TensorIndices>)> {
    let mut file = FileWriter::default();
    let (mut subgraphs, mut signatures, mut indices) = (Vec::new(), Vec::new(), Vec::new());
    for (graph, subgraph) in model.graphs.iter().zip(0..) {
        let (tensors, indices_of_values, constants) = Default::default();
        let mut writer =
            GraphWriter { file: &mut file, graph, tensors, indices: indices_of_values, constants };
        subgraphs.push(writer.subgraph(subgraph as usize)?);
        let (inputs, outputs) = (writer.named(graph.inputs()), writer.named(graph.outputs()));
        if !graph.name.is_empty() {
            signatures.push(owned::Signature { inputs, outputs, key: graph.name.clone(), subgraph });
        }
        indices.push(writer.indices);
    }
    let layout = working_memory::layout(&subgraphs, &file.operator_codes);
    let layout = layout.map(|layout| (working_memory::NAME.into(), layout));
    let entry = |(name, data): &(String, bytes::Bytes)| owned::Metadata {
        name: name.clone(),
        buffer: file.buffers.add(data.clone()),
    };
    let metadata = model.metadata.iter().chain(&layout).map(entry).collect();
    let FileWriter { buffers, operator_codes } = file;
    let buffers = buffers.finish();
    let weights: usize = buffers.iter().map(|buffer| buffer.data.len()).sum();
    if weights >= WEIGHT_BYTES {
        return Err(Error::Source(format!(
            "the model has {weights} bytes of weights, and the limit is 1 GiB"
        )));
    }
    let description = "Converted by flatling".into();
    let file = owned::Model {
        version: FORMAT_VERSION,
        operator_codes,
        subgraphs,
        description,
        buffers,
        metadata,
        signatures,
    };
    Ok((file.to_bytes(), indices))
}

/// What the graph at `position` is called if it has no signature. TensorFlow's tools crash on a callee with no name.
fn callee_name(position: usize) -> String {
    format!("subgraph_{position}")
}

/// What all subgraphs share.
#[derive(Default)]
struct FileWriter {
    buffers: BufferPool,
    operator_codes: Vec<owned::OperatorCode>,
}

impl FileWriter {
    fn code_index(&mut self, code: owned::OperatorCode) -> u32 {
        let known = self.operator_codes.iter().position(|other| *other == code);
        known.unwrap_or_else(|| {
            self.operator_codes.push(code);
            self.operator_codes.len() - 1
        }) as u32
    }
}

struct GraphWriter<'a> {
    file: &'a mut FileWriter,
    graph: &'a Graph,
    tensors: Vec<owned::Tensor>,
    indices: TensorIndices,
    /// The tensors that each buffer and shape already has, so that equal constants are one tensor.
    constants: HashMap<(u32, Shape), Vec<usize>>,
}

impl GraphWriter<'_> {
    fn subgraph(&mut self, position: usize) -> Result<owned::Subgraph> {
        let graph = self.graph;
        let inputs = graph.inputs().iter().map(|port| self.tensor(port.value)).collect();
        let operators = graph.nodes().map(|node| self.operator(node)).collect::<Result<_>>()?;
        let outputs: Vec<_> = graph.outputs().iter().map(|port| self.tensor(port.value)).collect();
        // Programs that predate signatures find an output by its tensor's name.
        let is_named = |port: &Port| !port.name.is_empty() && graph.producer(port.value).is_some();
        for (port, &index) in graph.outputs().iter().zip(&outputs).filter(|(port, _)| is_named(port)) {
            let name = graph.output_tensor_names.get(&port.name).unwrap_or(&port.name);
            self.tensors[index as usize].name.clone_from(name);
        }
        let tensors = std::mem::take(&mut self.tensors);
        let name = if graph.name.is_empty() { callee_name(position) } else { graph.name.clone() };
        Ok(owned::Subgraph { tensors, inputs, outputs, operators, name })
    }

    fn named(&self, ports: &[Port]) -> Vec<owned::NamedTensor> {
        let named = |port: &Port| owned::NamedTensor {
            name: port.name.clone(),
            tensor: self.indices[&port.value] as u32,
        };
        ports.iter().map(named).collect()
    }

    fn operator(&mut self, node: &Node) -> Result<owned::Operator> {
        let (mut code, options) = match &node.op {
            Op::Builtin(operator) => {
                let version = version::required(operator, node, self.graph);
                (owned::OperatorCode::new(operator.code(), version), operator.to_options())
            }
            Op::Control(control, _) => (owned::OperatorCode::new(control.code(), 1), options_of(control)),
            _ => return Err(Error::unsupported(self.graph.describe(node), "only the passes can lower it")),
        };
        let mut custom_options = Default::default();
        if let Some(Control::Custom { name, options }) = node.control() {
            (code.custom_name, custom_options) = (name.clone(), options.clone());
        }
        Ok(owned::Operator {
            code_index: self.file.code_index(code),
            inputs: node.inputs.iter().map(|input| input.map_or(-1, |value| self.tensor(value))).collect(),
            intermediates: node.intermediates.iter().map(|&value| self.tensor(value)).collect(),
            outputs: node.outputs.iter().map(|&value| self.tensor(value)).collect(),
            options,
            custom_options,
        })
    }

    /// The index of a value's tensor, which is added on first use.
    fn tensor(&mut self, id: ValueId) -> i32 {
        *self.indices.entry(id).or_insert_with(|| {
            let (value, tensors) = (&self.graph[id], &mut self.tensors);
            let tensor = tensor(value, &mut self.file.buffers);
            if tensor.buffer != 0 {
                let similar = self.constants.entry((tensor.buffer, value.shape)).or_default();
                let is_equal = |other: &owned::Tensor| {
                    other.dtype == tensor.dtype && other.quantization == tensor.quantization
                };
                // Only the latest are compared, since a scalar can have any number of scales.
                match similar.iter().rev().take(8).find(|&&index| is_equal(&tensors[index])) {
                    Some(&index) => return index as i32,
                    None => similar.push(tensors.len()),
                }
            }
            tensors.push(tensor);
            tensors.len() as i32 - 1
        })
    }
}

fn options_of(control: &Control) -> owned::BuiltinOptions {
    match control.clone() {
        Control::While { condition, body } => {
            WhileOptions { condition_subgraph: condition as i32, body_subgraph: body as i32 }.into()
        }
        Control::If { then, otherwise } => {
            IfOptions { then_subgraph: then as i32, else_subgraph: otherwise as i32 }.into()
        }
        Control::CallOnce(graph) => CallOnceOptions { subgraph: graph as i32 }.into(),
        Control::Handle { container, name } => owned::VarHandleOptions { container, name }.into(),
        Control::Read | Control::Assign | Control::Custom { .. } => Default::default(),
    }
}

fn tensor(value: &Value, buffers: &mut BufferPool) -> owned::Tensor {
    let quantization = (!value.scales.scales.is_empty()).then(|| owned::Quantization {
        scales: value.scales.scales.iter().map(|scale| scale.get()).collect(),
        zero_points: value.scales.zero_points.iter().map(|zero| zero.get()).collect(),
        axis: value.scales.axis,
        ..Default::default()
    });
    owned::Tensor {
        shape: value.shape.iter().map(|&dim| dim as i32).collect(),
        dtype: value.dtype,
        buffer: buffers.add(value.data.clone().unwrap_or_default()),
        name: value.name.clone(),
        quantization,
        is_variable: value.is_variable,
        // Only a scalar needs this, to tell it from a tensor of unknown rank.
        has_rank: value.shape.is_empty(),
        ..Default::default()
    }
}
