//! The owning interpreter. NumPy reads and writes its buffers in place.

use std::fmt::Display;

use flatling_runtime::owned::{Model, Options, OwnedInterpreter, TensorId};
use flatling_runtime::{Preserve, Shape};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

pub fn value_error(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

fn runtime_error(error: impl Display) -> PyErr {
    PyRuntimeError::new_err(error.to_string())
}

#[pyclass(get_all, frozen)]
struct Signature {
    key: Option<String>,
    subgraph: usize,
    inputs: Vec<i32>,
    outputs: Vec<i32>,
    named_inputs: Vec<(String, i32)>,
    named_outputs: Vec<(String, i32)>,
}

#[pyclass(get_all, frozen)]
struct Details {
    name: String,
    dtype: &'static str,
    shape: Vec<usize>,
    shape_signature: Vec<i32>,
    quantization: (f32, i32),
    scales: Vec<f32>,
    zero_points: Vec<i64>,
    axis: i32,
}

#[pyclass]
pub struct Runtime(OwnedInterpreter);

#[pymethods]
impl Runtime {
    #[new]
    fn new(file: PyBackedBytes, threads: usize, preserves_all: bool) -> PyResult<Self> {
        let mut options = Options { threads, ..Options::default() };
        if preserves_all {
            options.config.preserve = Preserve::Everything;
        }
        let model = Model::new(file).map_err(value_error)?;
        OwnedInterpreter::unprepared(model, options).map(Self).map_err(value_error)
    }

    fn signatures(&self) -> Vec<Signature> {
        let indices = |ids: &[TensorId]| ids.iter().map(|id| id.index).collect();
        let named =
            |list: &[(String, TensorId)]| list.iter().map(|(name, id)| (name.clone(), id.index)).collect();
        let signatures = self.0.model().signatures().iter().map(|signature| Signature {
            key: signature.key.clone(),
            subgraph: signature.subgraph,
            inputs: indices(&signature.inputs),
            outputs: indices(&signature.outputs),
            named_inputs: named(&signature.named_inputs),
            named_outputs: named(&signature.named_outputs),
        });
        signatures.collect()
    }

    fn tensor_count(&self, subgraph: usize) -> PyResult<usize> {
        Ok(self.0.model().graph(subgraph).map_err(value_error)?.tensor_count())
    }

    fn details(&self, subgraph: usize, index: i32) -> PyResult<Details> {
        let details = self.0.details(TensorId { subgraph, index }).map_err(value_error)?;
        let quantization = details.info.quantization;
        Ok(Details {
            name: details.name.into(),
            dtype: details.info.dtype.name(),
            shape: details.info.shape.to_vec(),
            shape_signature: details.shape_signature(),
            quantization: details.scale_and_zero_point(),
            scales: quantization.scales.iter().map(|scale| scale.get()).collect(),
            zero_points: quantization.zero_points.iter().map(|zero_point| zero_point.get()).collect(),
            axis: quantization.axis,
        })
    }

    /// The address of a tensor's bytes, and whether they are constant. It holds until the shapes change.
    fn locate(&mut self, subgraph: usize, index: i32) -> PyResult<(usize, bool)> {
        let id = TensorId { subgraph, index };
        if let Ok(buffer) = self.0.buffer_mut(id) {
            return Ok((buffer.as_mut_ptr().expose_provenance(), false));
        }
        let constant = self.0.details(id).map_err(value_error)?.info.data.ok_or_else(|| {
            value_error(format!(
                "tensor {index} is not kept: pass experimental_preserve_all_tensors=True, and allocate"
            ))
        })?;
        Ok((constant.as_ptr().expose_provenance(), true))
    }

    fn resize(&mut self, subgraph: usize, index: i32, dims: Vec<i64>, strict: bool) -> PyResult<()> {
        let (id, shape) = (TensorId { subgraph, index }, Shape::from_signed(dims).map_err(value_error)?);
        if strict { self.0.resize_strictly(id, shape) } else { self.0.resize(id, shape) }
            .map_err(runtime_error)
    }

    fn is_prepared(&self) -> bool {
        self.0.is_prepared()
    }

    fn prepare(&mut self, python: Python) -> PyResult<()> {
        python.detach(|| self.0.prepare()).map_err(runtime_error)
    }

    fn invoke(&mut self, python: Python, signature: usize) -> PyResult<()> {
        python.detach(|| self.0.invoke_signature(signature, None)).map_err(runtime_error)
    }

    fn reset(&mut self) -> PyResult<()> {
        self.0.reset().map_err(runtime_error)
    }
}
