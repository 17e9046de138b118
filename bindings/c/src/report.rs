//! Errors and panics, as statuses and messages.

use std::error::Error;
use std::ffi::{c_char, c_void};
use std::panic::{self, AssertUnwindSafe};

use flatling_runtime::Cause;

use crate::c_string;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Clone, Copy)]
#[repr(C)]
pub enum Status {
    Ok = 0,
    Error = 1,
    DelegateError = 2,
    UnresolvedOps = 7,
    Cancelled = 8,
}

impl From<std::result::Result<(), Status>> for Status {
    fn from(result: std::result::Result<(), Status>) -> Self {
        result.err().unwrap_or(Self::Ok)
    }
}

/// The last argument is a `va_list`, which every supported ABI passes as one pointer.
pub type Callback = Option<unsafe extern "C" fn(*mut c_void, *const c_char, *mut c_void)>;

/// Where messages go.
#[derive(Clone, Copy, Default)]
pub struct Reporter {
    pub callback: Callback,
    pub user_data: *mut c_void,
}

impl Reporter {
    /// Runs `work`, and reports its error or its panic.
    pub fn guard<T>(self, work: impl FnOnce() -> Result<T>) -> std::result::Result<T, Status> {
        let outcome = panic::catch_unwind(AssertUnwindSafe(work));
        outcome.unwrap_or_else(|_| Err("a fault in flatling stopped this call".into())).map_err(|error| {
            self.report(&error.to_string());
            match error.downcast_ref::<flatling_runtime::Error>().map(|error| error.cause) {
                Some(Cause::NoOperator) => Status::UnresolvedOps,
                Some(Cause::Cancelled) => Status::Cancelled,
                _ => Status::Error,
            }
        })
    }

    pub fn report(self, message: &str) {
        let Some(callback) = self.callback else { return log(message) };
        // Stable Rust cannot make a `va_list`. The format therefore converts nothing, and the list is only
        // memory that is large enough to be copied.
        let (format, mut no_arguments) = (c_string(&message.replace('%', "%%")), [0u64; 4]);
        // SAFETY: the caller of the API vouches for the callback and its data.
        unsafe { callback(self.user_data, format.as_ptr(), no_arguments.as_mut_ptr().cast()) }
    }
}

#[cfg(not(target_os = "android"))]
fn log(message: &str) {
    use std::io::Write;
    // Unlike `eprintln!`, this does not panic if the stream is closed.
    _ = writeln!(std::io::stderr(), "flatling: {message}");
}

#[cfg(target_os = "android")]
fn log(message: &str) {
    #[link(name = "log")]
    unsafe extern "C" {
        fn __android_log_write(
            priority: std::ffi::c_int,
            tag: *const c_char,
            text: *const c_char,
        ) -> std::ffi::c_int;
    }
    const ERROR: std::ffi::c_int = 6;
    // SAFETY: both are strings.
    unsafe { __android_log_write(ERROR, c"flatling".as_ptr(), c_string(message).as_ptr()) };
}
