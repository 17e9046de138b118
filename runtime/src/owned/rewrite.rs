//! Writes what was inferred as a new file. Prepare then checks it like any other, and firmware links none of this.

use std::collections::BTreeMap;
use std::vec::Vec;

use bytes::Bytes;
use flatling_schema::options::{CallOnceOptions, IfOptions, WhileOptions};
use flatling_schema::{BuiltinOperator, F32, FORMAT_VERSION, I32, I64, Tables, owned, view};

use super::budget::Budget;
use super::infer::{Fact, Inference, Inferred};
use super::model::aligned;
use crate::error::{Result, refuse};
use crate::operator::Operator;
use crate::prepare::Node;
use crate::shape::MAX_SIZE;
use crate::tensor::{Quantization, TensorInfo};

/// `original` with the inferred shapes. Subgraphs, operators and tensors keep their positions.
pub(super) fn whole_model(original: &Bytes, inference: &Inference) -> Result<Bytes> {
    let budget = &mut Budget::of(original);
    let mut writer = Writer::new(original.clone(), budget);
    for index in 0..inference.model.subgraphs()?.len() {
        let subgraph = inference.graphs.get(&index).map(|known| writer.subgraph(known)).transpose()?;
        writer.file.subgraphs.push(subgraph.unwrap_or_default());
    }
    for signature in inference.model.signatures()?.iter() {
        let signature = signature?;
        let (inputs, outputs) = (writer.names(signature.inputs()?)?, writer.names(signature.outputs()?)?);
        let (key, subgraph) = (writer.budget.text(signature.key()?)?, signature.subgraph()?);
        writer.file.signatures.push(owned::Signature { inputs, outputs, key, subgraph });
    }
    writer.finish()
}

/// A model of `node` alone, whose inputs are all constants.
pub(super) fn one_operator(
    node: &Node,
    known: &Inferred,
    results: &[Fact],
    budget: &mut Budget,
) -> Result<Bytes> {
    let mut writer = Writer::new(Bytes::new(), budget);
    let (mut operator, mut tensors) = (writer.operator(node)?, Vec::new());
    for index in operator.inputs.iter_mut().filter(|index| **index != -1) {
        tensors.push(writer.tensor(&known.tensor(*index)?)?);
        *index = tensors.len() as i32 - 1;
    }
    for (index, result) in operator.outputs.iter_mut().zip(results) {
        tensors.push(writer.tensor(&TensorInfo {
            shape: result.shape,
            data: None,
            ..known.tensor(*index)?
        })?);
        *index = tensors.len() as i32 - 1;
    }
    let outputs = operator.outputs.clone();
    let subgraph = owned::Subgraph { tensors, outputs, operators: [operator].into(), ..Default::default() };
    writer.file.subgraphs.push(subgraph);
    writer.finish()
}

struct Writer<'b> {
    file: owned::Model,
    original: Bytes,
    /// The buffer of each constant in the original, by its address and size.
    buffers: BTreeMap<(usize, usize), u32>,
    budget: &'b mut Budget,
}

impl<'b> Writer<'b> {
    fn new(original: Bytes, budget: &'b mut Budget) -> Self {
        let buffers = [owned::Buffer::default()].into();
        let file = owned::Model { version: FORMAT_VERSION, buffers, ..Default::default() };
        Self { file, original, buffers: BTreeMap::new(), budget }
    }

    fn finish(self) -> Result<Bytes> {
        let weights = self.file.buffers.iter().map(|buffer| buffer.data.len() as u64).sum::<u64>();
        refuse(weights > MAX_SIZE as u64, "a model of 1 GiB or more")?;
        aligned(self.file.to_bytes().into())
    }

    fn subgraph(&mut self, known: &Inferred) -> Result<owned::Subgraph> {
        let graph = &known.graph;
        let mut tensors = Vec::new();
        for index in 0..graph.tensor_count() as i32 {
            // A tensor that cannot be read is unused, or inference would have failed.
            self.budget.spend(0)?;
            let Ok(stated) = graph.tensor(index) else {
                tensors.push(Default::default());
                continue;
            };
            let view = graph.tensor_view(index)?;
            let shape = known.facts.get(&index).map_or(stated.shape, |fact| fact.shape);
            tensors.push(owned::Tensor {
                name: self.budget.text(view.name()?)?,
                shape_signature: self.budget.list(view.shape_signature()?, I32::get)?,
                ..self.tensor(&TensorInfo { shape, ..stated })?
            });
        }
        // Some kernels take an operand only as a constant, so readers get one in place of a known result.
        let mut constants = BTreeMap::new();
        for (&index, _) in known.facts.iter().filter(|(_, fact)| fact.data.is_some()) {
            constants.insert(index, tensors.len() as i32);
            tensors.push(self.tensor(&known.tensor(index)?)?);
        }
        let mut operators = Vec::new();
        for position in 0..graph.node_count()? {
            let mut operator = self.operator(&graph.node(position)?)?;
            operator.inputs.iter_mut().for_each(|index| *index = *constants.get(index).unwrap_or(index));
            operators.push(operator);
        }
        let inputs = self.budget.list(graph.view().inputs()?, I32::get)?;
        let outputs = self.budget.list(graph.view().outputs()?, I32::get)?;
        Ok(owned::Subgraph { tensors, inputs, outputs, operators, ..Default::default() })
    }

    fn tensor(&mut self, tensor: &TensorInfo) -> Result<owned::Tensor> {
        let Quantization { scales, zero_points, axis } = tensor.quantization;
        let quantization = owned::Quantization {
            scales: self.budget.list(scales, F32::get)?,
            zero_points: self.budget.list(zero_points, I64::get)?,
            axis,
            ..Default::default()
        };
        Ok(owned::Tensor {
            shape: tensor.shape.iter().map(|&dim| dim as i32).collect(),
            dtype: tensor.dtype,
            buffer: self.buffer(tensor.data.unwrap_or_default())?,
            quantization: (!scales.is_empty()).then_some(quantization),
            is_variable: tensor.is_variable,
            ..Default::default()
        })
    }

    fn buffer(&mut self, data: &[u8]) -> Result<u32> {
        let key = (data.as_ptr().addr(), data.len());
        if let Some(&index) = if data.is_empty() { Some(&0) } else { self.buffers.get(&key) } {
            return Ok(index);
        }
        let index = self.file.buffers.len() as u32;
        self.buffers.insert(key, index);
        self.budget.spend(data.len())?;
        let is_original = self.original.as_ptr_range().contains(&data.as_ptr());
        let data = if is_original { self.original.slice_ref(data) } else { Bytes::copy_from_slice(data) };
        self.file.buffers.push(owned::Buffer { data, ..Default::default() });
        Ok(index)
    }

    fn operator(&mut self, node: &Node) -> Result<owned::Operator> {
        let view = node.view();
        let options = match node.code() {
            BuiltinOperator::If => node.options::<IfOptions>()?.into(),
            BuiltinOperator::While => node.options::<WhileOptions>()?.into(),
            BuiltinOperator::CallOnce => node.options::<CallOnceOptions>()?.into(),
            BuiltinOperator::VarHandle => match view.options()?.get::<view::VarHandleOptions>()? {
                Some(options) => owned::VarHandleOptions {
                    container: self.budget.text(options.container()?)?,
                    name: self.budget.text(options.name()?)?,
                }
                .into(),
                None => Default::default(),
            },
            BuiltinOperator::Custom | BuiltinOperator::ReadVariable | BuiltinOperator::AssignVariable => {
                Default::default()
            }
            _ => Operator::read(node)?.to_options(),
        };
        let custom_name = self.budget.text(node.custom_name())?;
        self.file
            .operator_codes
            .push(owned::OperatorCode { custom_name, ..owned::OperatorCode::new(node.code(), 1) });
        Ok(owned::Operator {
            code_index: self.file.operator_codes.len() as u32 - 1,
            inputs: self.budget.list(view.inputs()?, I32::get)?,
            outputs: self.budget.list(view.outputs()?, I32::get)?,
            options,
            custom_options: self.budget.list(view.custom_options()?, |byte| byte)?.into(),
            intermediates: self.budget.list(view.intermediates()?, I32::get)?,
        })
    }

    fn names(&mut self, names: Tables<view::NamedTensor>) -> Result<Vec<owned::NamedTensor>> {
        let copy = |named: view::NamedTensor| {
            Ok(owned::NamedTensor { name: self.budget.text(named.name()?)?, tensor: named.tensor()? })
        };
        names.iter().collect::<Result<Vec<_>, _>>()?.into_iter().map(copy).collect()
    }
}
