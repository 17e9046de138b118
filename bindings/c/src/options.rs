//! `TfLiteInterpreterOptions`.

use std::ffi::c_void;

use crate::delegates::{Delegate, threads_of};
use crate::report::{Callback, Reporter, Status};

#[derive(Clone, Default)]
pub struct Options {
    pub threads: usize,
    /// What an XNNPACK delegate asked for. The larger number counts.
    pub delegate_threads: usize,
    pub wants_accelerator: bool,
    pub is_cancellable: bool,
    pub reporter: Reporter,
}

fn change(options: Option<&mut Options>, change: impl FnOnce(&mut Options)) -> Status {
    options.map(change).ok_or(Status::Error).into()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsCreate() -> Box<Options> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsCopy(options: Option<&Options>) -> Option<Box<Options>> {
    options.cloned().map(Box::new)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsDelete(_: Option<Box<Options>>) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetNumThreads(options: Option<&mut Options>, threads: i32) {
    change(options, |options| options.threads = threads.try_into().unwrap_or(1));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteInterpreterOptionsAddDelegate(
    options: Option<&mut Options>,
    delegate: *const Delegate,
) {
    // SAFETY: the caller gives a delegate.
    let threads = unsafe { threads_of(delegate) };
    change(options, |options| match threads {
        Some(threads) => options.delegate_threads = threads,
        None => options.wants_accelerator = true,
    });
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetUseNNAPI(options: Option<&mut Options>, enable: bool) {
    change(options, |options| options.wants_accelerator |= enable);
}

/// There is nothing to fall back from.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetEnableDelegateFallback(_: Option<&mut Options>, _: bool) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetErrorReporter(
    options: Option<&mut Options>,
    callback: Callback,
    user_data: *mut c_void,
) {
    change(options, |options| options.reporter = Reporter { callback, user_data });
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsEnableCancellation(
    options: Option<&mut Options>,
    enable: bool,
) -> Status {
    change(options, |options| options.is_cancellable = enable)
}
