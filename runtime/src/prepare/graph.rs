//! A subgraph of a file, read as plain tensors and nodes. Whatever is returned has been checked.

use flatling_schema::{BuiltinOperator, I32, Tables, TensorType, UnionMember, view};

use crate::custom_options::CustomOptions;
use crate::error::{Cause, Error, OperatorSite, Result, TensorSite, refuse, require};
use crate::kernel::Types;
use crate::operator::{Inputs, Outputs};
use crate::ops::linear::padded::FusedPad;
use crate::shape::Shape;
use crate::tensor::{Quantization, TensorInfo};

/// One subgraph of a model.
#[derive(Clone, Copy)]
pub struct ModelGraph<'a> {
    model: view::Model<'a>,
    index: u16,
    view: view::Subgraph<'a>,
    tensors: Tables<'a, view::Tensor<'a>>,
    buffers: Tables<'a, view::Buffer<'a>>,
}

impl<'a> ModelGraph<'a> {
    /// The subgraph at `index`; 0 is the main one.
    pub fn new(model: view::Model<'a>, index: usize) -> Result<Self> {
        let view = model.subgraphs()?.get(index)?;
        let index = u16::try_from(index).map_err(|_| Cause::Unsupported("more than 65,536 subgraphs"))?;
        Ok(Self { model, index, view, tensors: view.tensors()?, buffers: model.buffers()? })
    }

    /// The model that this is part of.
    pub fn model(&self) -> view::Model<'a> {
        self.model
    }

    /// Its position among the model's subgraphs.
    pub fn index(&self) -> usize {
        self.index.into()
    }

    /// The subgraph as it is stored.
    pub fn view(&self) -> view::Subgraph<'a> {
        self.view
    }

    /// The number of tensors.
    pub fn tensor_count(&self) -> usize {
        self.tensors.len()
    }

    /// The tensor at `index` as it is stored.
    pub fn tensor_view(&self, index: i32) -> Result<view::Tensor<'a>> {
        Ok(self.tensors.get(index as usize)?)
    }

    /// The tensor at `index`.
    pub fn tensor(&self, index: i32) -> Result<TensorInfo<'a>> {
        let view = self.tensor_view(index)?;
        refuse(view.sparsity()?.is_some(), "a sparse tensor")?;
        refuse(view.external_buffer()? != 0, "a tensor stored in another file")?;
        let mut tensor = TensorInfo {
            index: index.cast_unsigned(),
            dtype: view.dtype()?,
            shape: Shape::from_signed(view.shape()?.iter().map(|dim| dim.get().into()))?,
            quantization: view.quantization()?.map(quantization).transpose()?.unwrap_or_default(),
            data: None,
            is_variable: view.is_variable()?,
        };
        let data = match view.buffer()? {
            0 => &[],
            buffer => self.buffers.get(buffer as usize)?.contents()?,
        };
        if !data.is_empty() && !tensor.is_variable {
            let data = data.get(..tensor.bytes()?);
            tensor.data =
                Some(data.ok_or(Cause::Invalid("a constant has fewer bytes than its shape needs"))?);
        } else if tensor.elements() == 0 {
            tensor.data = Some(&[]);
        }
        Ok(tensor)
    }

    /// What a signature's `names` call the tensor at `index`, or else its own name.
    pub fn port_name(&self, index: i32, names: Tables<'a, view::NamedTensor<'a>>) -> Result<&'a str> {
        for named in names.iter() {
            let named = named?;
            if named.tensor()?.cast_signed() == index {
                return Ok(named.name()?);
            }
        }
        Ok(self.tensor_view(index)?.name()?)
    }

    /// The number of operators.
    pub fn node_count(&self) -> Result<usize> {
        Ok(self.view.operators()?.len())
    }

    /// The operator at `index`.
    pub fn node(&self, index: usize) -> Result<Node<'a>> {
        let view = self.view.operators()?.get(index)?;
        let code = self.model.operator_codes()?.get(view.code_index()? as usize)?;
        let (code, custom_name) = (code.operator()?, code.custom_name()?);
        let (inputs, outputs) = (view.inputs()?, view.outputs()?);
        Ok(Node { graph: *self, index, code, custom_name, view, inputs, outputs, fused_pad: None })
    }

    /// An error that names the tensor at `index`, as far as that can be read.
    pub(crate) fn blame(&self, cause: Cause, index: Option<i32>) -> Error {
        let site = |index: i32| {
            Some(TensorSite {
                index: index.cast_unsigned(),
                dtype: self.tensor_view(index).ok()?.dtype().ok()?,
            })
        };
        Error { cause, subgraph: self.index, operator: None, tensor: index.and_then(site) }
    }
}

fn quantization(view: view::Quantization) -> Result<Quantization> {
    refuse(view.scheme()? != 0, "blockwise or custom quantization")?;
    Ok(Quantization { scales: view.scales()?, zero_points: view.zero_points()?, axis: view.axis()? })
}

/// One operator of a subgraph.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    graph: ModelGraph<'a>,
    index: usize,
    code: BuiltinOperator,
    custom_name: &'a str,
    view: view::Operator<'a>,
    inputs: &'a [I32],
    outputs: &'a [I32],
    /// Set if input 0 is never made, because this operator does the work of the PAD before it.
    pub(crate) fused_pad: Option<FusedPad>,
}

impl<'a> Node<'a> {
    /// The subgraph that it belongs to.
    pub fn graph(&self) -> &ModelGraph<'a> {
        &self.graph
    }

    /// Its position in the subgraph.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The kind of operator.
    pub fn code(&self) -> BuiltinOperator {
        self.code
    }

    /// The name of a custom operator.
    pub fn custom_name(&self) -> &'a str {
        self.custom_name
    }

    /// The operator as it is stored.
    pub fn view(&self) -> view::Operator<'a> {
        self.view
    }

    /// Its options. As in TFLite, missing options have their defaults.
    pub fn options<T: UnionMember<'a> + Default>(&self) -> Result<T> {
        Ok(self.view.options()?.get()?.unwrap_or_default())
    }

    /// The options of a custom operator, if they are the usual FlexBuffers map.
    pub fn custom_options(&self) -> Result<CustomOptions<'a>> {
        CustomOptions::new(self.view.custom_options()?)
    }

    /// What reading this operator takes from the budget, besides its tensors.
    pub(crate) fn reading_cost(&self) -> usize {
        let options = self.view.custom_options().map_or(0, <[u8]>::len);
        4 + (self.inputs.len() + self.custom_name.len() + options) / 16
    }

    /// The tensor index of each input, with -1 for one that is left out.
    pub fn input_indices(&self) -> impl Iterator<Item = i32> + Clone + use<'a> {
        self.inputs.iter().map(|index| index.get())
    }

    /// The tensor index of each output.
    pub fn output_indices(&self) -> impl Iterator<Item = i32> + Clone + use<'a> {
        self.outputs.iter().map(|index| index.get())
    }

    /// The number of outputs.
    pub fn output_count(&self) -> usize {
        self.outputs.len()
    }

    /// Fails unless there are exactly this many inputs and outputs.
    pub fn require_operands(&self, inputs: usize, outputs: usize) -> Result<()> {
        require(
            (self.inputs.len(), self.outputs.len()) == (inputs, outputs),
            "the number of operands is wrong",
        )
    }

    /// The output at `index`.
    pub fn output(&self, index: usize) -> Result<TensorInfo<'a>> {
        self.graph.tensor(self.outputs.get(index).ok_or(Cause::Invalid("an output is missing"))?.get())
    }

    /// Checks the declared outputs against what `rule` gives. The types count if the kernel takes any.
    pub(crate) fn check_outputs(&self, types: Types, rule: &dyn Fn(Outputs) -> Result<()>) -> Result<()> {
        let mut count = 0;
        rule(&mut |dtype: TensorType, shape: Shape| {
            let output = self.output(count)?;
            count += 1;
            require(types != Types::ANY || output.dtype == dtype, "an output has the wrong type")?;
            require(output.shape.has_layout_of(&shape), "an output's shape does not follow from the inputs")
        })?;
        require(count == self.outputs.len(), "there are too many outputs")
    }

    /// An error that names this operator and the tensor at `index`.
    pub(crate) fn blame(&self, cause: Cause, index: Option<i32>) -> Error {
        let site = OperatorSite::new(self.index, self.code, self.custom_name);
        Error { operator: Some(site), ..self.graph.blame(cause, index) }
    }
}

impl Inputs for Node<'_> {
    fn count(&self) -> usize {
        self.inputs.len()
    }

    fn optional(&self, index: usize) -> Result<Option<TensorInfo<'_>>> {
        let index = self.inputs.get(index).map(|index| index.get()).filter(|&index| index != -1);
        index.map(|index| self.graph.tensor(index)).transpose()
    }

    fn declared_output(&self, index: usize) -> Result<Shape> {
        Ok(self.output(index)?.shape)
    }
}
