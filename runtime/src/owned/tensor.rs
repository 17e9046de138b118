//! The tensors that callers can reach.

use core::ops::{Deref, DerefMut};
use std::collections::BTreeMap;
use std::vec::Vec;

use flatling_schema::{I32, TensorType};

use super::TensorId;
use crate::error::{Cause, Result};
use crate::heap::HeapArena;
use crate::shape::Shape;
use crate::tensor::TensorInfo;

/// The bytes of an input, an output or a preserved tensor. They move only when their number changes.
pub struct TensorBuffer {
    dtype: TensorType,
    shape: Shape,
    bytes: HeapArena,
}

impl TensorBuffer {
    /// The type of its elements.
    pub fn dtype(&self) -> TensorType {
        self.dtype
    }

    /// Its dimensions.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }
}

impl Deref for TensorBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl DerefMut for TensorBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

/// The description of any tensor.
#[derive(Clone, Copy)]
pub struct TensorDetails<'a> {
    /// Its name in the file, which need not be its name in a signature.
    pub name: &'a str,
    /// Its type, its present shape, its quantization, and its bytes if it is a constant.
    pub info: TensorInfo<'a>,
    pub(super) signature: &'a [I32],
}

impl TensorDetails<'_> {
    /// Its dimensions, with -1 for each that the model's author meant to be resized.
    pub fn shape_signature(&self) -> Vec<i32> {
        match self.signature {
            [] => self.info.shape.iter().map(|&dim| dim as i32).collect(),
            signature => signature.iter().map(|dim| dim.get()).collect(),
        }
    }

    /// The scale and zero point as TFLite's APIs give them: both zero unless there is exactly one scale.
    pub fn scale_and_zero_point(&self) -> (f32, i32) {
        match (self.info.quantization.scales, self.info.quantization.zero_points.first()) {
            ([scale], zero_point) => (scale.get(), zero_point.map_or(0, |zero| zero.get() as i32)),
            _ => (0.0, 0),
        }
    }
}

/// Every buffer of an interpreter. A buffer keeps its position, so an invocation looks nothing up.
#[derive(Default)]
pub(super) struct Buffers {
    pub list: Vec<TensorBuffer>,
    positions: BTreeMap<TensorId, usize>,
}

impl Buffers {
    pub fn position(&self, id: TensorId) -> Result<usize> {
        self.positions.get(&id).copied().ok_or(Cause::NoSuch("input, output or preserved tensor"))
    }

    pub fn get(&self, id: TensorId) -> Result<&TensorBuffer> {
        Ok(&self.list[self.position(id)?])
    }

    /// Makes or reshapes the buffer of `id` to fit `tensor`, and returns its position.
    pub fn fit(&mut self, id: TensorId, tensor: &TensorInfo) -> Result<usize> {
        let (TensorInfo { dtype, shape, .. }, len) = (*tensor, tensor.bytes()?);
        let Ok(position) = self.position(id) else {
            self.list.push(TensorBuffer { dtype, shape, bytes: HeapArena::try_new(len)? });
            self.positions.insert(id, self.list.len() - 1);
            return Ok(self.list.len() - 1);
        };
        let buffer = &mut self.list[position];
        if buffer.len() != len {
            buffer.bytes = HeapArena::try_new(len)?;
        }
        buffer.shape = shape;
        Ok(position)
    }
}
