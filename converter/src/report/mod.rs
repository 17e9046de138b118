//! What a `.tflite` file does and costs.

mod cores;
mod page;

use std::collections::HashSet;

pub use cores::Core;
use flatling_runtime::{Backend, Config, Inputs, Mode, ModelGraph, Node, Plan, Sizes, TensorInfo, kernels};
use flatling_schema::{BuiltinOperator, view};
pub use page::Page;
use serde::Serialize;

use crate::Result;

/// A summary of a model.
#[derive(Debug, Serialize)]
pub struct Report {
    /// The size of the file.
    pub file_bytes: usize,
    /// The inputs of the main graph.
    pub inputs: Vec<TensorReport>,
    /// The outputs of the main graph.
    pub outputs: Vec<TensorReport>,
    /// The operators of every subgraph.
    pub operators: Vec<OperatorReport>,
    /// The multiply-accumulates of all operators, each counted once.
    pub macs: u64,
    /// The bytes of all constants, with shared ones counted once.
    pub weight_bytes: usize,
    /// The back end that the memory is for.
    pub backend: &'static str,
    /// What the runtime needs, or `None` if it cannot run the model.
    pub memory: Option<Memory>,
    /// Why the runtime cannot run the model.
    pub problem: Option<String>,
}

/// An input or an output.
#[derive(Debug, Serialize)]
pub struct TensorReport {
    /// Its name in the signature, or else the tensor's.
    pub name: String,
    /// The type of its elements.
    pub dtype: &'static str,
    /// Its dimensions.
    pub shape: Vec<usize>,
    /// Its size, or 0 if its type has none that is fixed.
    pub bytes: usize,
    /// The size of a step, if it is quantized.
    pub scale: Option<f32>,
    /// The value that stands for zero, if it is quantized.
    pub zero_point: Option<i32>,
}

/// One operator.
#[derive(Debug, Serialize)]
pub struct OperatorReport {
    /// The subgraph that it is in.
    pub subgraph: usize,
    /// Its position there.
    pub index: usize,
    /// Its kind.
    pub operator: String,
    /// Its operands that are not constants.
    pub inputs: Vec<TensorReport>,
    /// Its results.
    pub outputs: Vec<TensorReport>,
    /// Its multiply-accumulates.
    pub macs: u64,
    /// The bytes of its constants.
    pub weight_bytes: usize,
}

/// The exact memory for each way of embedding a model, in bytes.
#[derive(Debug, Serialize)]
pub struct Memory {
    /// The arena for a model that `include_model!` builds in.
    pub arena: usize,
    /// The flash that its plan and weights take then.
    pub built_in_bytes: usize,
    /// The arena for a model that is loaded on the device.
    pub loaded_arena: usize,
    /// The kernels that loading it needs.
    pub kernels: Vec<&'static str>,
}

impl Report {
    /// Describes the file `bytes`, with the memory that it needs on `backend`.
    pub fn new(bytes: &[u8], backend: Backend) -> Result<Self> {
        let model = view::Model::read(bytes)?;
        let (mut operators, mut constants) = (Vec::new(), HashSet::new());
        for subgraph in 0..model.subgraphs()?.len() {
            let graph = ModelGraph::new(model, subgraph)?;
            for index in 0..graph.node_count()? {
                operators.push(OperatorReport::new(&graph.node(index)?, &mut constants)?);
            }
        }
        let main = ModelGraph::new(model, 0)?;
        let signature = model.signatures()?.iter().flatten().find(|signature| signature.subgraph() == Ok(0));
        let memory = Memory::new(bytes, backend);
        Ok(Self {
            file_bytes: bytes.len(),
            inputs: ports(
                &main,
                main.view().inputs()?,
                signature.map(|signature| signature.inputs()).transpose()?,
            )?,
            outputs: ports(
                &main,
                main.view().outputs()?,
                signature.map(|signature| signature.outputs()).transpose()?,
            )?,
            macs: operators.iter().map(|operator| operator.macs).fold(0, u64::saturating_add),
            weight_bytes: constants.iter().map(|(_, len)| len).sum(),
            operators,
            backend: backend.name(),
            problem: memory.as_ref().err().map(ToString::to_string),
            memory: memory.ok(),
        })
    }
}

impl Memory {
    fn new(bytes: &[u8], backend: Backend) -> Result<Self> {
        let config = |mode| Config { backend, mode, ..Config::new(kernels::ALL) };
        let (built_in, loaded) =
            (Sizes::of(bytes, config(Mode::BuiltIn))?, Plan::new(bytes, config(Mode::Loaded))?);
        Ok(Self {
            arena: built_in.planned_arena(),
            built_in_bytes: built_in.plan,
            loaded_arena: loaded.sizes().loaded_arena(),
            kernels: loaded.used_kernels().iter().map(|&index| kernels::ALL[index].name()).collect(),
        })
    }
}

fn ports<'a>(
    graph: &ModelGraph<'a>,
    indices: &[flatling_schema::I32],
    names: Option<flatling_schema::Tables<'a, view::NamedTensor<'a>>>,
) -> Result<Vec<TensorReport>> {
    let port = |index: i32| {
        Ok(TensorReport::new(graph.port_name(index, names.unwrap_or_default())?, &graph.tensor(index)?))
    };
    indices.iter().map(|index| port(index.get())).collect()
}

impl TensorReport {
    fn new(name: &str, tensor: &TensorInfo) -> Self {
        let affine = tensor.affine().ok().filter(|_| tensor.is_quantized());
        Self {
            name: name.into(),
            dtype: tensor.dtype.name(),
            shape: tensor.shape.to_vec(),
            bytes: tensor.bytes().unwrap_or(0),
            scale: affine.map(|affine| affine.scale),
            zero_point: affine.map(|affine| affine.zero_point),
        }
    }
}

impl OperatorReport {
    /// Its position, after that of its subgraph unless that is the main one.
    pub fn number(&self) -> String {
        if self.subgraph == 0 { self.index.to_string() } else { format!("{}.{}", self.subgraph, self.index) }
    }

    /// Adds the address and length of each constant to `constants`.
    fn new(node: &Node, constants: &mut HashSet<(usize, usize)>) -> Result<Self> {
        let graph = node.graph();
        let describe =
            |index: i32| Ok(TensorReport::new(graph.tensor_view(index)?.name()?, &graph.tensor(index)?));
        let (mut inputs, mut weight_bytes) = (Vec::new(), 0);
        for index in node.input_indices().filter(|&index| index != -1) {
            match graph.tensor(index)?.data {
                Some(data) => {
                    constants.insert((data.as_ptr().addr(), data.len()));
                    weight_bytes += data.len();
                }
                None => inputs.push(describe(index)?),
            }
        }
        Ok(Self {
            subgraph: graph.index(),
            index: node.index(),
            operator: if node.code() == BuiltinOperator::Custom {
                node.custom_name()
            } else {
                node.code().name()
            }
            .into(),
            inputs,
            outputs: node.output_indices().map(describe).collect::<Result<_>>()?,
            macs: macs(node).unwrap_or(0),
            weight_bytes,
        })
    }
}

/// The multiply-accumulates of a layer with weights, counting those that fall on padding.
fn macs(node: &Node) -> Option<u64> {
    let input = |index| node.input(index).ok();
    let size = |index| input(index).map_or(0, |tensor| tensor.elements() as u64);
    let output = node.output(0).ok()?;
    let rows = |tensor: TensorInfo| (tensor.elements() as u64).checked_div(tensor.shape.innermost() as u64);
    Some(match node.code() {
        BuiltinOperator::Conv2d | BuiltinOperator::DepthwiseConv2d | BuiltinOperator::FullyConnected => {
            rows(output)? * size(1)
        }
        BuiltinOperator::TransposeConv => rows(input(2)?)? * size(1),
        BuiltinOperator::BatchMatmul => {
            let left = input(0)?.shape;
            let [.., height, _] = *output.shape else { return None };
            let [.., a, b] = *left else { return None };
            output.elements() as u64 * (a * b).checked_div(height)? as u64
        }
        BuiltinOperator::UnidirectionalSequenceLstm => rows(input(0)?)? * (1..=8).map(size).sum::<u64>(),
        BuiltinOperator::Svdf => rows(input(0)?)? * (size(1) + size(2)),
        _ => 0,
    })
}
