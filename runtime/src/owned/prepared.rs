//! A plan for the inputs' present shapes, with the memory that it runs in.

use core::sync::atomic::{AtomicBool, Ordering};
use std::vec::Vec;

use bytes::Bytes;

use super::infer::Inference;
use super::model::{self, Model, Signature, TensorId};
use super::rewrite;
use super::tensor::Buffers;
use crate::Threads;
use crate::error::{Cause, Error, Result, require};
use crate::heap::{HeapArena, Plan};
use crate::interpreter::{Interpreter, Progress, Resident};
use crate::kernel::Kernel;
use crate::plan::{PortRecord, Region, Span};
use crate::port::Port;
use crate::prepare::Config;
use crate::program::Program;

/// A buffer, and where the plan has its tensor.
struct Route {
    buffer: usize,
    span: Span,
}

/// What is copied before and after the invocation of one signature.
#[derive(Default)]
struct Routes {
    inputs: Vec<Route>,
    results: Vec<Route>,
}

pub(super) struct Prepared {
    /// The model's own file, or one with other shapes.
    pub file: Bytes,
    plan: HeapArena,
    kernels: &'static [Kernel],
    state: HeapArena,
    scratch: HeapArena,
    routes: Vec<Routes>,
}

impl Prepared {
    /// Plans for the shapes that the inputs have in `buffers`, and fits the other buffers to the plan.
    pub fn new(model: &Model, config: Config<'static>, buffers: &mut Buffers) -> Result<Self, Error> {
        let (file, plan) = plan(model, config, buffers)?;
        let program = Program::from_parts(&file, &plan, config.kernels);
        let mut state = HeapArena::try_new(program.state_size())?;
        let scratch = HeapArena::try_new(program.scratch_size())?;
        Resident::new(program, &mut state)?;
        let entries = model.signatures().iter().zip(program.entries()?);
        let routes = entries
            .map(|(signature, entry)| route(signature, &file, program.constants(entry.ports)?, buffers))
            .collect::<Result<_>>()?;
        Ok(Self { file, plan, kernels: config.kernels, state, scratch, routes })
    }

    pub fn program(&self) -> Program<'_> {
        Program::from_parts(&self.file, &self.plan, self.kernels)
    }

    /// The inputs and then the outputs of a signature, with their buffers.
    pub fn ports(&self, signature: usize) -> Result<impl Iterator<Item = (Port<'_>, usize)>> {
        let (program, Routes { inputs, results }) = (self.program(), &self.routes[signature]);
        let records = program.constants::<PortRecord>(program.entries()?[signature].ports)?;
        let routes = inputs.iter().chain(results);
        Ok(records.iter().zip(routes).map(move |(record, route)| (program.port(record), route.buffer)))
    }

    /// Copies the inputs in, invokes the signature, and copies the results out. Returns whether the
    /// invocation ended early.
    pub fn invoke(
        &mut self,
        signature: usize,
        buffers: &mut Buffers,
        threads: Option<&mut Threads>,
        cancel: Option<&AtomicBool>,
    ) -> Result<bool, Error> {
        let Self { file, plan, kernels, state, scratch, routes } = self;
        let Routes { inputs, results } = &routes[signature];
        for Route { buffer, span } in inputs.iter().filter(|route| !route.span.is_constant()) {
            let region = if is_scratch(*span) { &mut *scratch } else { &mut *state };
            region[span.range()].copy_from_slice(&buffers.list[*buffer]);
        }
        let mut interpreter =
            Interpreter::resume(Program::from_parts(file, plan, kernels), signature, state, scratch)?;
        if let Some(threads) = threads {
            interpreter.set_threads(threads);
        }
        match cancel {
            Some(cancel) => invoke_unless(&mut interpreter, cancel)?,
            None => interpreter.invoke()?,
        }
        let ended_early = interpreter.ended_early();
        let regions: [&[u8]; 4] = [file, plan, state, scratch];
        for Route { buffer, span } in results.iter().filter(|route| !(ended_early && is_scratch(route.span)))
        {
            buffers.list[*buffer].copy_from_slice(&regions[span.region_index()][span.range()]);
        }
        Ok(ended_early)
    }

    pub fn reset(&mut self) -> Result<(), Error> {
        Resident::new(Program::from_parts(&self.file, &self.plan, self.kernels), &mut self.state).map(drop)
    }

    /// Takes over the variables of an earlier plan, if they all have the same sizes.
    pub fn inherit(&mut self, earlier: &Self) -> Result<()> {
        let own = Program::from_parts(&self.file, &self.plan, self.kernels).resets()?;
        let others = earlier.program().resets()?;
        if own.iter().map(|reset| reset.state.len()).eq(others.iter().map(|reset| reset.state.len())) {
            for (to, from) in own.iter().zip(others) {
                self.state[to.state.range()].copy_from_slice(&earlier.state[from.state.range()]);
            }
        }
        Ok(())
    }
}

fn invoke_unless(interpreter: &mut Interpreter, cancel: &AtomicBool) -> Result<(), Error> {
    while interpreter.step()? == Progress::Running {
        if cancel.load(Ordering::Relaxed) {
            return Err(Cause::Cancelled.into());
        }
    }
    Ok(())
}

fn is_scratch(span: Span) -> bool {
    span.region_index() == Region::Scratch as usize
}

/// A file whose shapes follow from those of the inputs, and its plan.
fn plan(model: &Model, config: Config, buffers: &Buffers) -> Result<(Bytes, HeapArena), Error> {
    let mut is_resized = false;
    for id in model.signatures().iter().flat_map(|signature| &signature.inputs) {
        is_resized |= model.graph(id.subgraph)?.tensor(id.index)?.shape != *buffers.get(*id)?.shape();
    }
    let inference = infer(model, config, buffers);
    let with_plan = |file: Bytes| Plan::new(&file, config).map(Plan::into_bytes).map(|plan| (file, plan));
    let stated = || with_plan(model.bytes.clone());
    let inferred =
        || with_plan(rewrite::whole_model(&model.bytes, inference.as_ref().map_err(|error| *error)?)?);
    // Rewriting copies the weights, so a file that is right as it is stays in place.
    if is_resized {
        inferred()
    } else if inference.as_ref().is_ok_and(Inference::contradicts_file) {
        inferred().or_else(|error| stated().map_err(|_| error))
    } else {
        stated().or_else(|error| inferred().map_err(|_| error))
    }
}

fn infer<'a>(model: &'a Model, config: Config<'a>, buffers: &Buffers) -> Result<Inference<'a>, Error> {
    let mut inference = Inference::new(&model.bytes, config)?;
    for Signature { subgraph, inputs, .. } in model.signatures() {
        let arguments = inputs.iter().map(|&id| Ok((*buffers.get(id)?.shape()).into()));
        inference.call(*subgraph, arguments.collect::<Result<_>>()?)?;
    }
    Ok(inference)
}

/// `records` are those of the inputs, of the outputs, and then of every tensor if all are preserved.
fn route(
    signature: &Signature,
    file: &[u8],
    records: &[PortRecord],
    buffers: &mut Buffers,
) -> Result<Routes> {
    let Signature { subgraph, ref inputs, ref outputs, .. } = *signature;
    let graph = model::graph(file, subgraph)?;
    let ids = inputs.iter().chain(outputs).copied().chain((0..).map(|index| TensorId { subgraph, index }));
    let mut routes = Routes::default();
    for (position, (id, record)) in ids.zip(records).enumerate() {
        let span = record.data;
        if position >= inputs.len() + outputs.len()
            && (span.is_empty() || graph.tensor(id.index)?.data.is_some())
        {
            continue;
        }
        let buffer = buffers.fit(id, &graph.tensor(id.index)?)?;
        require(buffers.list[buffer].len() == span.len(), "a tensor has another size than its value")?;
        if position < inputs.len() { &mut routes.inputs } else { &mut routes.results }
            .push(Route { buffer, span });
    }
    Ok(routes)
}
