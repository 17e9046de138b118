//! `TfLiteInterpreter`.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{ptr, slice};

use flatling_runtime::owned::{self, Model, OwnedInterpreter, TensorId};
use flatling_runtime::{Config, Error, Mode, Shape};

use crate::delegates::{DECLINED, Delegate, threads_of};
use crate::item;
use crate::kernels::KERNELS;
use crate::options::Options;
use crate::report::{Reporter, Result, Status};
use crate::signature::Names;
use crate::tensor::Tensor;

pub struct Interpreter {
    /// The API's functions take shared pointers, and one of them is for other threads.
    state: Mutex<State>,
    reporter: Reporter,
    cancel: Option<AtomicBool>,
    inputs: Vec<c_int>,
    outputs: Vec<c_int>,
    /// In the order of the model's signatures.
    pub names: Vec<Names>,
}

struct State {
    runtime: OwnedInterpreter,
    /// Those that have been handed out. They last as long as the interpreter.
    tensors: BTreeMap<TensorId, Box<Tensor>>,
}

pub type Resize = fn(&mut OwnedInterpreter, TensorId, Shape) -> std::result::Result<(), Error>;

impl Interpreter {
    fn new(model: &Model, options: &Options) -> Result<Self> {
        let config = Config { mode: Mode::Hosted, ..Config::new(&KERNELS) };
        let threads = options.threads.max(options.delegate_threads);
        let runtime = OwnedInterpreter::unprepared(model.clone(), owned::Options { config, threads })?;
        let indices = |ids: &[TensorId]| ids.iter().map(|id| id.index).collect();
        let names = model.signatures().iter().map(|signature| Names::new(signature, &runtime));
        Ok(Self {
            reporter: options.reporter,
            cancel: options.is_cancellable.then(AtomicBool::default),
            inputs: indices(&runtime.signature().inputs),
            outputs: indices(&runtime.signature().outputs),
            names: names.collect::<Result<_>>()?,
            state: Mutex::new(State { runtime, tensors: BTreeMap::new() }),
        })
    }

    fn with<T>(&self, work: impl FnOnce(&mut State) -> Result<T>) -> std::result::Result<T, Status> {
        self.reporter
            .guard(|| work(&mut *self.state.lock().map_err(|_| "the interpreter had a fault earlier")?))
    }

    /// Runs `change`, which may move or reshape tensors even if it fails.
    fn reshape(&self, change: impl FnOnce(&mut OwnedInterpreter) -> Result<()>) -> Status {
        let work = |State { runtime, tensors }: &mut State| {
            let outcome = change(runtime);
            tensors.iter_mut().try_for_each(|(&id, tensor)| tensor.refresh(runtime, id))?;
            outcome
        };
        self.with(work).into()
    }

    pub fn tensor(&self, id: TensorId) -> *mut Tensor {
        let find = |State { runtime, tensors }: &mut State| {
            let tensor = match tensors.entry(id) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(Tensor::new(runtime, id)?),
            };
            Ok(&raw mut **tensor)
        };
        self.with(find).unwrap_or_default()
    }

    /// # Safety
    /// `dims` points to `rank` numbers.
    pub unsafe fn resize(
        &self,
        input: Option<TensorId>,
        dims: *const c_int,
        rank: i32,
        resize: Resize,
    ) -> Status {
        self.reshape(|runtime| {
            let dims = match usize::try_from(rank) {
                Ok(0) => &[],
                // SAFETY: that is the condition.
                Ok(rank) if !dims.is_null() => unsafe { slice::from_raw_parts(dims, rank) },
                _ => return Err("the new dimensions are missing".into()),
            };
            let shape = Shape::from_signed(dims.iter().map(|&dim| dim.into()))?;
            Ok(resize(runtime, input.ok_or("the model has no such input")?, shape)?)
        })
    }

    pub fn allocate(&self) -> Status {
        self.reshape(|runtime| Ok(runtime.prepare()?))
    }

    pub fn invoke(&self, signature: usize) -> Status {
        // A cancellation ends only the invocation that it finds running.
        self.cancel.iter().for_each(|cancel| cancel.store(false, Ordering::Relaxed));
        self.with(|state| Ok(state.runtime.invoke_signature(signature, self.cancel.as_ref())?)).into()
    }

    pub fn cancel(&self) -> Status {
        self.cancel.as_ref().map(|cancel| cancel.store(true, Ordering::Relaxed)).ok_or(Status::Error).into()
    }
}

fn in_main_graph(index: c_int) -> TensorId {
    TensorId { subgraph: 0, index }
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterCreate(
    model: Option<&Model>,
    options: Option<&Options>,
) -> Option<Box<Interpreter>> {
    let options = options.cloned().unwrap_or_default();
    if options.wants_accelerator {
        options.reporter.report(DECLINED);
    }
    options
        .reporter
        .guard(|| Interpreter::new(model.ok_or("the model is null")?, &options))
        .ok()
        .map(Box::new)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterDelete(_: Option<Box<Interpreter>>) {}

/// Exports the functions that inputs and outputs both have.
macro_rules! ports {
    ($list:ident: $count:ident, $indices:ident, $index:ident, $tensor:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $count(interpreter: Option<&Interpreter>) -> i32 {
            interpreter.map_or(0, |interpreter| interpreter.$list.len() as i32)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $indices(interpreter: Option<&Interpreter>) -> *const c_int {
            interpreter.map_or(ptr::null(), |interpreter| interpreter.$list.as_ptr())
        }

        #[unsafe(no_mangle)]
        extern "C" fn $index(interpreter: Option<&Interpreter>, position: i32) -> i32 {
            interpreter.and_then(|interpreter| item(&interpreter.$list, position)).copied().unwrap_or(-1)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $tensor(interpreter: Option<&Interpreter>, position: i32) -> *mut Tensor {
            TfLiteInterpreterGetTensor(interpreter, $index(interpreter, position))
        }
    };
}

ports!(inputs: TfLiteInterpreterGetInputTensorCount, TfLiteInterpreterInputTensorIndices,
    TfLiteInterpreterGetInputTensorIndex, TfLiteInterpreterGetInputTensor);
ports!(outputs: TfLiteInterpreterGetOutputTensorCount, TfLiteInterpreterOutputTensorIndices,
    TfLiteInterpreterGetOutputTensorIndex, TfLiteInterpreterGetOutputTensor);

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetTensor(interpreter: Option<&Interpreter>, index: c_int) -> *mut Tensor {
    interpreter
        .filter(|_| index >= 0)
        .map_or(ptr::null_mut(), |interpreter| interpreter.tensor(in_main_graph(index)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteInterpreterResizeInputTensor(
    interpreter: Option<&Interpreter>,
    position: i32,
    dims: *const c_int,
    rank: i32,
) -> Status {
    let Some(interpreter) = interpreter else { return Status::Error };
    let input = item(&interpreter.inputs, position).copied().map(in_main_graph);
    // SAFETY: the caller gives `rank` numbers.
    unsafe { interpreter.resize(input, dims, rank, OwnedInterpreter::resize) }
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterAllocateTensors(interpreter: Option<&Interpreter>) -> Status {
    interpreter.map_or(Status::Error, Interpreter::allocate)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterInvoke(interpreter: Option<&Interpreter>) -> Status {
    interpreter.map_or(Status::Error, |interpreter| interpreter.invoke(0))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterCancel(interpreter: Option<&Interpreter>) -> Status {
    interpreter.map_or(Status::Error, Interpreter::cancel)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterResetVariableTensors(interpreter: Option<&Interpreter>) -> Status {
    interpreter
        .map_or(Status::Error, |interpreter| interpreter.with(|state| Ok(state.runtime.reset()?)).into())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteInterpreterModifyGraphWithDelegate(
    interpreter: Option<&Interpreter>,
    delegate: *const Delegate,
) -> Status {
    let Some(interpreter) = interpreter else { return Status::Error };
    // SAFETY: the caller gives a delegate.
    let Some(threads) = (unsafe { threads_of(delegate) }) else {
        interpreter.reporter.report(DECLINED);
        return Status::DelegateError;
    };
    // In TFLite too, applying a delegate leaves the interpreter ready to invoke.
    interpreter.reshape(|runtime| {
        runtime.set_threads(threads);
        Ok(runtime.prepare()?)
    })
}
