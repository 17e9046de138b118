//! An interpreter for apps, which owns its model and its memory.
//!
//! ```no_run
//! use flatling_runtime::owned::{Model, Options, OwnedInterpreter};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut interpreter = OwnedInterpreter::new(Model::read("digits.tflite")?, Options::default())?;
//! interpreter.input("pixels")?.set_real(&[0.0; 64])?;
//! interpreter.invoke()?;
//! let scores = interpreter.output(0)?.as_slice::<i8>()?;
//! # Ok(())
//! # }
//! ```

mod budget;
mod infer;
mod model;
mod prepared;
mod rewrite;
mod tensor;

use core::num::NonZeroUsize;
use core::sync::atomic::AtomicBool;
use std::sync::Mutex;

pub use model::{Model, Signature, TensorId};
use prepared::Prepared;
use tensor::Buffers;
pub use tensor::{TensorBuffer, TensorDetails};

use crate::Threads;
use crate::error::{Cause, Error, Result, require};
use crate::kernels;
use crate::port::{Input, Key, Output, Port};
use crate::prepare::{Config, Mode};
use crate::program::Program;
use crate::shape::Shape;
use crate::tensor::TensorInfo;

/// How to run a model.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How to prepare it. The default has every kernel, and the fastest back end that runs here.
    pub config: Config<'static>,
    /// The most threads that work on one invocation, counting the caller's. The default is 1.
    pub threads: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { config: Config { mode: Mode::Hosted, ..Config::new(kernels::ALL) }, threads: 1 }
    }
}

/// A model that is ready to run, and that can move to another thread.
///
/// Every input and output has memory of its own, so it keeps its value until it is written again. Only
/// preparing and resizing allocate.
pub struct OwnedInterpreter {
    model: Model,
    config: Config<'static>,
    /// Never locked. The mutex only keeps the interpreter `Sync`.
    threads: Option<Mutex<Threads>>,
    buffers: Buffers,
    /// After a resize it is kept for its state, until the next one is made.
    prepared: Option<Prepared>,
    is_prepared: bool,
    signature: usize,
    ended_early: bool,
    /// What an [`Input`] marks as set. Here every input always has a value.
    unset_inputs: u32,
}

impl OwnedInterpreter {
    /// Prepares `model` for the input shapes in its file.
    pub fn new(model: Model, options: Options) -> Result<Self, Error> {
        let mut interpreter = Self::unprepared(model, options)?;
        interpreter.prepare()?;
        Ok(interpreter)
    }

    /// Leaves [`prepare`](Self::prepare) to the caller, who can resize inputs first.
    pub fn unprepared(model: Model, options: Options) -> Result<Self, Error> {
        let mut buffers = Buffers::default();
        for signature in model.signatures() {
            let graph = model.graph(signature.subgraph)?;
            for &id in signature.inputs.iter().chain(&signature.outputs) {
                let position = graph.tensor(id.index).and_then(|tensor| buffers.fit(id, &tensor));
                position.map_err(|cause| graph.blame(cause, Some(id.index)))?;
            }
        }
        Ok(Self {
            model,
            config: options.config,
            threads: start(options.threads),
            buffers,
            prepared: None,
            is_prepared: false,
            signature: 0,
            ended_early: false,
            unset_inputs: 0,
        })
    }

    /// The model that it runs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Changes [`Options::threads`].
    pub fn set_threads(&mut self, threads: usize) {
        self.threads = start(threads);
    }

    /// Plans for the inputs' present shapes, unless that is done.
    ///
    /// As in LiteRT, a new plan resets a model that has variable tensors, such as an LSTM's. Resource variables
    /// keep their values.
    pub fn prepare(&mut self) -> Result<(), Error> {
        if self.is_prepared {
            return Ok(());
        }
        let mut prepared = Prepared::new(&self.model, self.config, &mut self.buffers)?;
        if let Some(earlier) = self.prepared.as_ref().filter(|_| !self.has_variable_tensors()) {
            prepared.inherit(earlier)?;
        }
        (self.prepared, self.is_prepared) = (Some(prepared), true);
        Ok(())
    }

    fn has_variable_tensors(&self) -> bool {
        let graphs =
            self.model.signatures().iter().flat_map(|signature| self.model.graph(signature.subgraph));
        let mut tensors = graphs
            .flat_map(|graph| (0..graph.tensor_count()).flat_map(move |index| graph.tensor(index as i32)));
        tensors.any(|tensor| tensor.is_variable)
    }

    /// Whether there is a plan for the inputs' present shapes.
    pub fn is_prepared(&self) -> bool {
        self.is_prepared
    }

    /// The plan, with the file that it was made from.
    pub fn program(&self) -> Result<Program<'_>, Error> {
        Ok(current(self.prepared.as_ref(), self.is_prepared)?.program())
    }

    /// Gives an input of any signature another shape. [`prepare`](Self::prepare) then finds the other shapes.
    pub fn resize(&mut self, input: TensorId, shape: Shape) -> Result<(), Error> {
        if !self.model.signatures().iter().any(|signature| signature.inputs.contains(&input)) {
            return Err(Cause::NoSuch("input").into());
        }
        if *self.buffers.get(input)?.shape() != shape {
            let stated = self.model.graph(input.subgraph)?.tensor(input.index)?;
            self.buffers.fit(input, &TensorInfo { shape, ..stated })?;
            self.is_prepared = false;
        }
        Ok(())
    }

    /// Like [`resize`](Self::resize), but changes only dimensions that the file marks as unknown.
    pub fn resize_strictly(&mut self, input: TensorId, shape: Shape) -> Result<(), Error> {
        let signature = self.details(input)?.shape_signature();
        let fits = signature.len() == shape.len()
            && signature
                .iter()
                .zip(shape.iter())
                .all(|(&stated, &dim)| stated == -1 || stated as usize == dim);
        require(fits, "only dimensions that are -1 in the shape signature can be resized strictly")?;
        self.resize(input, shape)
    }

    /// Makes inputs, outputs and [`invoke`](Self::invoke) refer to another signature. All share the state.
    pub fn select_signature(&mut self, key: &str) -> Result<(), Error> {
        self.signature = self.model.find_signature(key)?;
        Ok(())
    }

    /// The selected signature, which at first is the main graph.
    pub fn signature(&self) -> &Signature {
        &self.model.signatures()[self.signature]
    }

    /// An input, by position or name.
    pub fn input(&mut self, key: impl Key) -> Result<Input<'_>, Error> {
        let count = self.signature().inputs.len();
        let ports = current(self.prepared.as_ref(), self.is_prepared)?.ports(self.signature)?;
        let (port, buffer) = find(ports.take(count), key, "input")?;
        Ok(Input { port, bytes: &mut self.buffers.list[buffer], unset: (&mut self.unset_inputs, 0) })
    }

    /// An output, by position or name. It is all zeros before the first invocation.
    pub fn output(&self, key: impl Key) -> Result<Output<'_>, Error> {
        let Signature { inputs, outputs, .. } = self.signature();
        let ports = current(self.prepared.as_ref(), self.is_prepared)?.ports(self.signature)?;
        let (port, buffer) = find(ports.skip(inputs.len()).take(outputs.len()), key, "output")?;
        Ok(Output { port, bytes: &self.buffers.list[buffer] })
    }

    /// The memory of an input or an output, or of any computed tensor with [`Preserve::Everything`](crate::Preserve).
    pub fn buffer(&self, id: TensorId) -> Result<&TensorBuffer, Error> {
        Ok(self.buffers.get(id)?)
    }

    /// Like [`buffer`](Self::buffer), for writing.
    pub fn buffer_mut(&mut self, id: TensorId) -> Result<&mut TensorBuffer, Error> {
        let position = self.buffers.position(id)?;
        Ok(&mut self.buffers.list[position])
    }

    /// The description of any tensor.
    pub fn details(&self, id: TensorId) -> Result<TensorDetails<'_>, Error> {
        let graph = self.model.graph(id.subgraph)?;
        let (view, stated) = (graph.tensor_view(id.index)?, graph.tensor(id.index)?);
        let planned = || model::graph(&self.prepared.as_ref()?.file, id.subgraph).ok()?.tensor(id.index).ok();
        let shape =
            self.buffers.get(id).map_or_else(|_| planned().unwrap_or(stated).shape, |own| *own.shape());
        Ok(TensorDetails {
            name: view.name()?,
            info: TensorInfo { shape, ..stated },
            signature: view.shape_signature()?,
        })
    }

    /// Runs the selected signature.
    pub fn invoke(&mut self) -> Result<(), Error> {
        self.invoke_signature(self.signature, None)
    }

    /// Runs the signature at this position among the model's. It stops soon after `cancel` becomes true.
    pub fn invoke_signature(&mut self, signature: usize, cancel: Option<&AtomicBool>) -> Result<(), Error> {
        self.model.signatures().get(signature).ok_or(Cause::NoSuch("signature"))?;
        let prepared = current(self.prepared.as_mut(), self.is_prepared)?;
        let threads = self.threads.as_mut().and_then(|threads| threads.get_mut().ok());
        self.ended_early = prepared.invoke(signature, &mut self.buffers, threads, cancel)?;
        Ok(())
    }

    /// Whether a streaming operator ended the last invocation to wait for more input. Outputs that it did not
    /// reach then have their earlier values.
    pub fn ended_early(&self) -> bool {
        self.ended_early
    }

    /// Puts the model's state back to how it was before the first invocation.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.prepared.as_mut().map_or(Ok(()), Prepared::reset)
    }
}

/// If the system has no threads to spare, the caller's does all the work.
fn start(threads: usize) -> Option<Mutex<Threads>> {
    Threads::new(NonZeroUsize::new(threads).filter(|count| count.get() > 1)?).ok().map(Mutex::new)
}

fn current<P>(prepared: Option<P>, is_prepared: bool) -> Result<P> {
    prepared.filter(|_| is_prepared).ok_or(Cause::NotPrepared)
}

fn find<'a>(
    ports: impl Iterator<Item = (Port<'a>, usize)>,
    key: impl Key,
    kind: &'static str,
) -> Result<(Port<'a>, usize)> {
    let found = ports.enumerate().find(|(index, (port, _))| key.picks(*index, port));
    found.map(|(_, found)| found).ok_or(Cause::NoSuch(kind))
}
