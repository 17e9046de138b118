//! `TfLiteSignatureRunner`.

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use flatling_runtime::owned::{OwnedInterpreter, Signature, TensorId};

use crate::interpreter::Interpreter;
use crate::report::{Result, Status};
use crate::tensor::Tensor;
use crate::{borrow_text, c_string, item};

type Named = Vec<(CString, TensorId)>;

/// A signature's names, which last as long as the interpreter.
pub struct Names {
    key: Option<CString>,
    inputs: Named,
    outputs: Named,
}

impl Names {
    pub fn new(signature: &Signature, runtime: &OwnedInterpreter) -> Result<Self> {
        let names = |named: &[(String, TensorId)], ids: &[TensorId]| -> Result<Named> {
            match signature.key {
                Some(_) => Ok(named.iter().map(|(name, id)| (c_string(name), *id)).collect()),
                None => ids.iter().map(|&id| Ok((c_string(runtime.details(id)?.name), id))).collect(),
            }
        };
        Ok(Self {
            key: signature.key.as_deref().map(c_string),
            inputs: names(&signature.named_inputs, &signature.inputs)?,
            outputs: names(&signature.named_outputs, &signature.outputs)?,
        })
    }
}

/// The caller does not use it once the interpreter is deleted.
struct Runner<'a> {
    interpreter: &'a Interpreter,
    names: &'a Names,
    position: usize,
}

/// # Safety
/// `name` is null or a string.
unsafe fn find(list: &Named, name: *const c_char) -> Option<TensorId> {
    // SAFETY: that is the condition.
    let name = unsafe { borrow_text(name) }?;
    list.iter().find(|(other, _)| **other == *name).map(|&(_, id)| id)
}

fn keys(interpreter: Option<&Interpreter>) -> impl Iterator<Item = &CString> {
    interpreter.into_iter().flat_map(|interpreter| &interpreter.names).filter_map(|names| names.key.as_ref())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetSignatureCount(interpreter: Option<&Interpreter>) -> i32 {
    keys(interpreter).count() as i32
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetSignatureKey(
    interpreter: Option<&Interpreter>,
    index: i32,
) -> *const c_char {
    keys(interpreter).nth(index as usize).map_or(ptr::null(), |key| key.as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteInterpreterGetSignatureRunner(
    interpreter: Option<&Interpreter>,
    key: *const c_char,
) -> Option<Box<Runner<'_>>> {
    // SAFETY: the caller gives a string, or null for the main graph.
    let (interpreter, key) = (interpreter?, unsafe { borrow_text(key) });
    let position = interpreter.names.iter().position(|names| key.is_none() || names.key.as_deref() == key)?;
    Some(Box::new(Runner { interpreter, names: &interpreter.names[position], position }))
}

/// Takes a plain pointer, because a runner may be deleted after its interpreter.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteSignatureRunnerDelete(runner: *mut std::mem::MaybeUninit<Runner>) {
    if !runner.is_null() {
        // SAFETY: it came from a box, and has nothing to drop.
        drop(unsafe { Box::from_raw(runner) });
    }
}

/// Exports the functions that inputs and outputs both have.
macro_rules! ports {
    ($list:ident: $count:ident, $name:ident, $tensor:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $count(runner: Option<&Runner>) -> usize {
            runner.map_or(0, |runner| runner.names.$list.len())
        }

        #[unsafe(no_mangle)]
        extern "C" fn $name(runner: Option<&Runner>, index: i32) -> *const c_char {
            runner
                .and_then(|runner| item(&runner.names.$list, index))
                .map_or(ptr::null(), |(name, _)| name.as_ptr())
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $tensor(runner: Option<&Runner>, name: *const c_char) -> *mut Tensor {
            let Some(Runner { interpreter, names, .. }) = runner else { return ptr::null_mut() };
            // SAFETY: the caller gives a string.
            unsafe { find(&names.$list, name) }.map_or(ptr::null_mut(), |id| interpreter.tensor(id))
        }
    };
}

ports!(inputs: TfLiteSignatureRunnerGetInputCount, TfLiteSignatureRunnerGetInputName,
    TfLiteSignatureRunnerGetInputTensor);
ports!(outputs: TfLiteSignatureRunnerGetOutputCount, TfLiteSignatureRunnerGetOutputName,
    TfLiteSignatureRunnerGetOutputTensor);

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteSignatureRunnerResizeInputTensor(
    runner: Option<&Runner>,
    name: *const c_char,
    dims: *const c_int,
    rank: i32,
) -> Status {
    let Some(Runner { interpreter, names, .. }) = runner else { return Status::Error };
    // SAFETY: the caller gives a string, and `rank` numbers.
    unsafe { interpreter.resize(find(&names.inputs, name), dims, rank, OwnedInterpreter::resize_strictly) }
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerAllocateTensors(runner: Option<&Runner>) -> Status {
    runner.map_or(Status::Error, |runner| runner.interpreter.allocate())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerInvoke(runner: Option<&Runner>) -> Status {
    runner.map_or(Status::Error, |runner| runner.interpreter.invoke(runner.position))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerCancel(runner: Option<&Runner>) -> Status {
    runner.map_or(Status::Error, |runner| runner.interpreter.cancel())
}
