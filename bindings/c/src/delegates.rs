//! Delegates. XNNPACK's stands for flatling's own kernels, and any other is declined.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

pub const DECLINED: &str = "there is no GPU or NPU path, so the model runs on the CPU";

/// Its address tells this library's delegates from another's.
static MARK: u8 = 0;

/// Starts with a pointer, as every `TfLiteDelegate` does.
#[repr(C)]
pub struct Delegate {
    mark: *const u8,
    threads: usize,
}

/// The threads that `delegate` asks for, if this library made it.
///
/// # Safety
/// It is null, or a delegate of any library.
pub unsafe fn threads_of(delegate: *const Delegate) -> Option<usize> {
    // SAFETY: every delegate starts with a pointer, and only ours has the mark there.
    unsafe { (!delegate.is_null() && ptr::eq((*delegate).mark, &MARK)).then(|| (*delegate).threads) }
}

#[derive(Default)]
#[repr(C)]
struct XnnpackOptions {
    num_threads: i32,
    runtime_flags: u32,
    flags: u32,
    weights_cache: *mut c_void,
    handle_variable_ops: bool,
    weight_cache_file_path: *const c_char,
    weight_cache_file_descriptor: c_int,
    weight_cache_provider: *mut c_void,
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteXNNPackDelegateOptionsDefault() -> XnnpackOptions {
    XnnpackOptions::default()
}

/// The options have grown from version to version, but always start with the number of threads.
#[unsafe(no_mangle)]
extern "C" fn TfLiteXNNPackDelegateCreate(threads: Option<&i32>) -> Box<Delegate> {
    Box::new(Delegate { mark: &MARK, threads: threads.map_or(1, |&threads| threads.max(1) as usize) })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteXNNPackDelegateDelete(_: Option<Box<Delegate>>) {}

/// Exports the calls that make a delegate of another kind, so that programs link. Making one gives null.
macro_rules! declined {
    ($($create:ident, $delete:ident $(, $default:ident -> $options:ty)?;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $create(_options: *const c_void) -> *mut Delegate {
            ptr::null_mut()
        }

        #[unsafe(no_mangle)]
        extern "C" fn $delete(_: *mut Delegate) {}

        $(#[unsafe(no_mangle)]
        extern "C" fn $default() -> $options {
            Default::default()
        })?
    )*};
}

declined! {
    TfLiteGpuDelegateV2Create, TfLiteGpuDelegateV2Delete, TfLiteGpuDelegateOptionsV2Default -> GpuOptions;
    TfLiteNnapiDelegateCreate, TfLiteNnapiDelegateDelete, TfLiteNnapiDelegateOptionsDefault -> NnapiOptions;
    TFLGpuDelegateCreate, TFLGpuDelegateDelete, TFLGpuDelegateOptionsDefault -> MetalOptions;
    TfLiteCoreMlDelegateCreate, TfLiteCoreMlDelegateDelete;
}

// Nothing reads these, but callers have room for exactly their sizes.

#[derive(Default)]
#[repr(C)]
struct GpuOptions([i32; 5], i64, i32, [*const c_char; 2]);

#[derive(Default)]
#[repr(C)]
struct NnapiOptions(c_int, [*const c_char; 3], [c_int; 3], *mut c_void);

#[derive(Default)]
#[repr(C)]
struct MetalOptions(bool, c_int, bool);
