//! The TensorFlow Lite C API. `include/flatling.h` declares and documents it.
//!
//! A pointer that may be null is an `Option` of a reference or a box, so a null handle gives an error.
#![allow(unsafe_code, non_snake_case)]

mod delegates;
mod interpreter;
mod kernels;
mod model;
mod options;
mod report;
mod signature;
mod tensor;

use std::ffi::{CStr, CString, c_char, c_int};

/// Programs compare this with the version that has the calls they need.
#[unsafe(no_mangle)]
extern "C" fn TfLiteVersion() -> *const c_char {
    concat!("2.21.0+flatling.", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExtensionApisVersion() -> *const c_char {
    TfLiteVersion()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSchemaVersion() -> c_int {
    flatling_runtime::schema::FORMAT_VERSION as c_int
}

/// `text` up to its first zero byte.
fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// # Safety
/// `text` is null, or a string that lasts for `'a`.
unsafe fn borrow_text<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: that is the condition.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// The item at an index that C gave.
fn item<T>(list: &[T], index: i32) -> Option<&T> {
    list.get(usize::try_from(index).ok()?)
}
