//! A file that interpreters share, and its entry points.

use std::fs::File;
use std::io;
use std::path::Path;
use std::string::String;
use std::sync::Arc;
use std::vec::Vec;

use bytes::Bytes;
use flatling_schema::{I32, Tables, view};

use super::budget::Budget;
use crate::error::{Cause, Error, Result};
use crate::heap::HeapArena;
use crate::prepare::ModelGraph;

/// A tensor of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TensorId {
    /// Its subgraph; 0 is the main one.
    pub subgraph: usize,
    /// Its position in that subgraph.
    pub index: i32,
}

/// A subgraph that can be invoked.
#[derive(Debug)]
pub struct Signature {
    /// Its name. Only the main graph can be without one.
    pub key: Option<String>,
    /// The subgraph that it runs.
    pub subgraph: usize,
    /// The subgraph's inputs, in order.
    pub inputs: Vec<TensorId>,
    /// The subgraph's outputs, in order.
    pub outputs: Vec<TensorId>,
    /// What the signature calls its inputs, sorted by name.
    pub named_inputs: Vec<(String, TensorId)>,
    /// What the signature calls its outputs, sorted by name.
    pub named_outputs: Vec<(String, TensorId)>,
}

/// A `.tflite` file in memory. A clone shares the bytes.
#[derive(Clone)]
pub struct Model {
    pub(super) bytes: Bytes,
    signatures: Arc<[Signature]>,
}

impl Model {
    /// Keeps `bytes` for as long as the model is used, or a copy if they are not aligned.
    pub fn new(bytes: impl AsRef<[u8]> + Send + 'static) -> Result<Self, Error> {
        let bytes = aligned(Bytes::from_owner(bytes))?;
        let model = view::Model::read(&bytes)?;
        // Writers put one of these last, so a file that was cut short fails here.
        for code in model.operator_codes()?.iter() {
            code?.narrow_code()?;
        }
        for buffer in model.buffers()?.iter() {
            buffer?.contents()?;
        }
        let signatures = signatures(model, &mut Budget::of(&bytes))?.into();
        Ok(Self { bytes, signatures })
    }

    /// Reads the file at `path` into memory.
    pub fn read(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::new(std::fs::read(path)?).map_err(invalid_data)
    }

    /// Maps the file at `path`, so that the system reads its pages when they are needed and can drop them again.
    ///
    /// # Safety
    /// Nothing may write to the file or shorten it while the model is in use. It may be renamed or deleted.
    #[allow(unsafe_code, reason = "no library can keep other programs from changing a mapped file")]
    pub unsafe fn map(path: impl AsRef<Path>) -> io::Result<Self> {
        // SAFETY: the caller keeps the file as it is.
        Self::new(unsafe { memmap2::Mmap::map(&File::open(path)?) }?).map_err(invalid_data)
    }

    /// The file.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The main graph, and then the other signatures.
    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    /// The position among [`Model::signatures`] of the one called `key`.
    pub(crate) fn find_signature(&self, key: &str) -> Result<usize, Error> {
        let position = self.signatures.iter().position(|signature| signature.key.as_deref() == Some(key));
        Ok(position.ok_or(Cause::NoSuch("signature"))?)
    }

    /// The subgraph at `index`, as the file has it.
    pub fn graph(&self, index: usize) -> Result<ModelGraph<'_>, Error> {
        Ok(graph(&self.bytes, index)?)
    }
}

pub(super) fn graph(file: &[u8], index: usize) -> Result<ModelGraph<'_>> {
    ModelGraph::new(view::Model::read(file)?, index)
}

/// `bytes`, at an address where constants of every type can be read in place.
pub(super) fn aligned(bytes: Bytes) -> Result<Bytes> {
    if bytes.as_ptr().addr().is_multiple_of(align_of::<u64>()) {
        return Ok(bytes);
    }
    let mut copy = HeapArena::try_new(bytes.len())?;
    copy.copy_from_slice(&bytes);
    Ok(Bytes::from_owner(copy))
}

fn invalid_data(error: Error) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error)
}

/// In the order of a plan's entries.
fn signatures(model: view::Model, budget: &mut Budget) -> Result<Vec<Signature>> {
    let mut all = Vec::new();
    for signature in model.signatures()?.iter() {
        all.push(read_signature(model, Some(signature?), budget)?);
    }
    let main = match all.iter().position(|signature| signature.subgraph == 0) {
        Some(position) => all.remove(position),
        None => read_signature(model, None, budget)?,
    };
    all.insert(0, main);
    Ok(all)
}

fn read_signature(
    model: view::Model,
    view: Option<view::Signature>,
    budget: &mut Budget,
) -> Result<Signature> {
    let (subgraph, key, inputs, outputs) = match view {
        Some(view) => {
            (view.subgraph()? as usize, Some(budget.text(view.key()?)?), view.inputs()?, view.outputs()?)
        }
        None => Default::default(),
    };
    let graph = ModelGraph::new(model, subgraph)?.view();
    let mut ids = |list: &[I32]| -> Result<Vec<TensorId>> {
        Ok(budget.list(list, I32::get)?.into_iter().map(|index| TensorId { subgraph, index }).collect())
    };
    Ok(Signature {
        key,
        subgraph,
        inputs: ids(graph.inputs()?)?,
        outputs: ids(graph.outputs()?)?,
        named_inputs: named(inputs, subgraph, budget)?,
        named_outputs: named(outputs, subgraph, budget)?,
    })
}

fn named(
    list: Tables<view::NamedTensor>,
    subgraph: usize,
    budget: &mut Budget,
) -> Result<Vec<(String, TensorId)>> {
    let mut named = Vec::new();
    for item in list.iter() {
        let item = item?;
        named.push((budget.text(item.name()?)?, TensorId { subgraph, index: item.tensor()?.cast_signed() }));
    }
    named.sort();
    Ok(named)
}
