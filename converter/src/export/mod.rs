//! Writes a model as a `.tflite` file. The same model gives the same bytes.

mod version;

use std::collections::HashMap;

use flatling_schema::{BufferPool, BuiltinOperator, FORMAT_VERSION, owned};

use crate::graph::{Graph, Model, Node, Op, Port, Value, ValueId};
use crate::{Error, Result};

/// The runtime's limit, which is also half of the format's.
const MOST_BYTES: usize = 1 << 30;

/// The bytes of the file.
pub fn export(model: &Model) -> Result<Vec<u8>> {
    Ok(export_with_indices(model)?.0)
}

/// For each value of a graph that is in the file, its tensor's index.
pub(crate) type TensorIndices = HashMap<ValueId, i32>;

/// Like [`export`], and says where each graph's values went.
pub(crate) fn export_with_indices(model: &Model) -> Result<(Vec<u8>, Vec<TensorIndices>)> {
    let mut file = FileWriter::default();
    let (mut subgraphs, mut signatures, mut indices) = (Vec::new(), Vec::new(), Vec::new());
    for (graph, subgraph) in model.graphs.iter().zip(0..) {
        let mut writer = GraphWriter { file: &mut file, graph, tensors: Vec::new(), indices: HashMap::new() };
        subgraphs.push(writer.subgraph());
        let (inputs, outputs) = (writer.named(graph.inputs()), writer.named(graph.outputs()));
        signatures.push(owned::Signature { inputs, outputs, key: graph.name.clone(), subgraph });
        indices.push(writer.indices);
    }
    let entry = |(name, data): &(String, bytes::Bytes)| owned::Metadata {
        name: name.clone(),
        buffer: file.buffers.add(data.clone()),
    };
    let metadata = model.metadata.iter().map(entry).collect();
    let FileWriter { buffers, operator_codes } = file;
    let buffers = buffers.finish();
    let weights: usize = buffers.iter().map(|buffer| buffer.data.len()).sum();
    if weights >= MOST_BYTES {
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

/// What all subgraphs share.
#[derive(Default)]
struct FileWriter {
    buffers: BufferPool,
    operator_codes: Vec<owned::OperatorCode>,
}

impl FileWriter {
    fn code_index(&mut self, operator: BuiltinOperator, version: i32) -> u32 {
        let code = owned::OperatorCode::new(operator, version);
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
}

impl GraphWriter<'_> {
    fn subgraph(&mut self) -> owned::Subgraph {
        let graph = self.graph;
        let inputs = graph.inputs().iter().map(|port| self.tensor(port.value)).collect();
        let operators = graph.nodes().map(|node| self.operator(node)).collect();
        let outputs: Vec<_> = graph.outputs().iter().map(|port| self.tensor(port.value)).collect();
        // Programs that predate signatures find an output by its tensor's name.
        for (port, &index) in
            graph.outputs().iter().zip(&outputs).filter(|(port, _)| graph.producer(port.value).is_some())
        {
            self.tensors[index as usize].name.clone_from(&port.name);
        }
        owned::Subgraph {
            tensors: std::mem::take(&mut self.tensors),
            inputs,
            outputs,
            operators,
            name: graph.name.clone(),
        }
    }

    fn named(&self, ports: &[Port]) -> Vec<owned::NamedTensor> {
        let named = |port: &Port| owned::NamedTensor {
            name: port.name.clone(),
            tensor: self.indices[&port.value] as u32,
        };
        ports.iter().map(named).collect()
    }

    fn operator(&mut self, node: &Node) -> owned::Operator {
        let Op::Builtin(operator) = &node.op else { unreachable!("passes lower every other node") };
        owned::Operator {
            code_index: self.file.code_index(operator.code(), version::required(operator, node, self.graph)),
            inputs: node.inputs.iter().map(|input| input.map_or(-1, |value| self.tensor(value))).collect(),
            intermediates: node.intermediates.iter().map(|&value| self.tensor(value)).collect(),
            outputs: node.outputs.iter().map(|&value| self.tensor(value)).collect(),
            options: operator.to_options(),
            ..Default::default()
        }
    }

    /// The index of a value's tensor, which is added on first use.
    fn tensor(&mut self, id: ValueId) -> i32 {
        *self.indices.entry(id).or_insert_with(|| {
            self.tensors.push(tensor(&self.graph[id], &mut self.file.buffers));
            self.tensors.len() as i32 - 1
        })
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
