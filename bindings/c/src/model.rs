//! `TfLiteModel`.

use std::ffi::{c_char, c_void};
use std::{ptr, slice};

use flatling_runtime::owned::Model;

use crate::borrow_text;
use crate::report::{Callback, Reporter};

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteModelCreate(data: *const u8, size: usize) -> Option<Box<Model>> {
    // SAFETY: the conditions are the same.
    unsafe { TfLiteModelCreateWithErrorReporter(data, size, None, ptr::null_mut()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteModelCreateWithErrorReporter(
    data: *const u8,
    size: usize,
    callback: Callback,
    user_data: *mut c_void,
) -> Option<Box<Model>> {
    let bytes: &'static [u8] = match data.is_null() {
        true => &[],
        // SAFETY: the caller keeps the bytes as they are until the model and its interpreters are deleted.
        false => unsafe { slice::from_raw_parts(data, size) },
    };
    Reporter { callback, user_data }.guard(|| Ok(Box::new(Model::new(bytes)?))).ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteModelCreateFromFile(path: *const c_char) -> Option<Box<Model>> {
    // SAFETY: the conditions are the same.
    unsafe { TfLiteModelCreateFromFileWithErrorReporter(path, None, ptr::null_mut()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteModelCreateFromFileWithErrorReporter(
    path: *const c_char,
    callback: Callback,
    user_data: *mut c_void,
) -> Option<Box<Model>> {
    let open = || {
        // SAFETY: the caller gives a string.
        let path = unsafe { borrow_text(path) }.ok_or("the model's path is null")?;
        #[cfg(unix)]
        let path = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path.to_bytes());
        #[cfg(not(unix))]
        let path = std::ffi::OsStr::new(path.to_str()?);
        // SAFETY: the caller leaves the file as it is until the model and its interpreters are deleted.
        let model = unsafe { Model::map(path) };
        Ok(Box::new(model.map_err(|error| format!("{}: {error}", path.display()))?))
    };
    Reporter { callback, user_data }.guard(open).ok()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteModelDelete(_: Option<Box<Model>>) {}
