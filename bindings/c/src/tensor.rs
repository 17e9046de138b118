//! `TfLiteTensor`. Programs read its fields as well as calling its functions, so it has TFLite's layout.

use std::ffi::{CString, c_char, c_int, c_void};
use std::{iter, ptr};

use flatling_runtime::owned::{OwnedInterpreter, TensorId};
use flatling_runtime::{Error, MAX_RANK, TensorType};

use crate::report::Status;
use crate::{c_string, item};

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct QuantizationParams {
    scale: f32,
    zero_point: i32,
}

/// `TfLiteAffineQuantization`. An array is its length, followed by its items.
#[derive(Default)]
#[repr(C)]
struct AffineQuantization {
    scale: *const i32,
    zero_point: *const i32,
    quantized_dimension: i32,
}

#[derive(Default)]
#[repr(C)]
struct Quantization {
    is_affine: c_int,
    params: *const AffineQuantization,
}

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
enum Allocation {
    Constant = 1,
    #[default]
    Arena = 2,
}

#[derive(Default)]
#[repr(C)]
pub struct Tensor {
    dtype: c_int,
    data: *mut u8,
    dims: *const i32,
    params: QuantizationParams,
    allocation_type: Allocation,
    bytes: usize,
    allocation: *const c_void,
    name: *const c_char,
    delegate: *const c_void,
    buffer_handle: c_int,
    data_is_stale: bool,
    is_variable: bool,
    quantization: Quantization,
    sparsity: *const c_void,
    dims_signature: *const i32,
    /// What the pointers above point to. C does not see this far.
    own: Storage,
}

#[derive(Default)]
struct Storage {
    dims: [i32; 1 + MAX_RANK],
    name: CString,
    affine: AffineQuantization,
    /// The shape signature, the bits of the scales, and the zero points.
    _arrays: [Vec<i32>; 3],
}

fn counted(items: impl ExactSizeIterator<Item = i32>) -> Vec<i32> {
    iter::once(items.len() as i32).chain(items).collect()
}

impl Tensor {
    /// It points into itself, so it must stay in its box.
    pub fn new(interpreter: &mut OwnedInterpreter, id: TensorId) -> Result<Box<Self>, Error> {
        let details = interpreter.details(id)?;
        let (quantization, (scale, zero_point)) = (details.info.quantization, details.scale_and_zero_point());
        let arrays = [
            counted(details.shape_signature().into_iter()),
            counted(quantization.scales.iter().map(|scale| scale.get().to_bits().cast_signed())),
            counted(quantization.zero_points.iter().map(|zero_point| zero_point.get() as i32)),
        ];
        let [dims_signature, scales, zero_points] = arrays.each_ref().map(|array| array.as_ptr());
        let affine = AffineQuantization {
            scale: scales,
            zero_point: zero_points,
            quantized_dimension: quantization.axis,
        };
        let mut tensor = Box::new(Self {
            dtype: type_code(details.info.dtype),
            params: QuantizationParams { scale, zero_point },
            buffer_handle: -1,
            is_variable: details.info.is_variable,
            dims_signature,
            own: Storage { name: c_string(details.name), affine, _arrays: arrays, ..Storage::default() },
            ..Self::default()
        });
        (tensor.dims, tensor.name) = (tensor.own.dims.as_ptr(), tensor.own.name.as_ptr());
        if !quantization.scales.is_empty() {
            tensor.quantization = Quantization { is_affine: 1, params: &raw const tensor.own.affine };
        }
        tensor.refresh(interpreter, id)?;
        Ok(tensor)
    }

    /// Catches up with a change of shape.
    pub fn refresh(&mut self, interpreter: &mut OwnedInterpreter, id: TensorId) -> Result<(), Error> {
        let info = interpreter.details(id)?.info;
        let dims = iter::once(info.shape.len()).chain(info.shape.iter().copied());
        self.own.dims.iter_mut().zip(dims).for_each(|(own, dim)| *own = dim as i32);
        self.bytes = info.bytes().unwrap_or(0);
        let constant = info.data.map(|data| data.as_ptr().cast_mut());
        (self.allocation_type, self.data) = match (interpreter.buffer_mut(id), constant) {
            (Ok(buffer), _) => (Allocation::Arena, buffer.as_mut_ptr()),
            (_, Some(constant)) => (Allocation::Constant, constant),
            _ => (Allocation::Arena, ptr::null_mut()),
        };
        Ok(())
    }

    fn shape(&self) -> &[i32] {
        &self.own.dims[1..][..self.own.dims[0] as usize]
    }

    /// Whether all of its bytes can be copied to or from `size` bytes at `other`.
    fn fits(&self, other: *const u8, size: usize) -> bool {
        size == self.bytes && (size == 0 || !(self.data.is_null() || other.is_null()))
    }
}

/// The API numbers the types differently from the file format.
fn type_code(dtype: TensorType) -> c_int {
    match dtype {
        TensorType::Float32 => 1,
        TensorType::Float16 => 10,
        early if early <= TensorType::Int8 => early as c_int,
        late => late as c_int + 1,
    }
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorType(tensor: Option<&Tensor>) -> c_int {
    tensor.map_or(0, |tensor| tensor.dtype)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorNumDims(tensor: Option<&Tensor>) -> i32 {
    tensor.map_or(-1, |tensor| tensor.shape().len() as i32)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorDim(tensor: Option<&Tensor>, axis: i32) -> i32 {
    tensor.and_then(|tensor| item(tensor.shape(), axis)).copied().unwrap_or(-1)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorByteSize(tensor: Option<&Tensor>) -> usize {
    tensor.map_or(0, |tensor| tensor.bytes)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorData(tensor: Option<&Tensor>) -> *mut u8 {
    tensor.map_or(ptr::null_mut(), |tensor| tensor.data)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorName(tensor: Option<&Tensor>) -> *const c_char {
    tensor.map_or(ptr::null(), |tensor| tensor.name)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorQuantizationParams(tensor: Option<&Tensor>) -> QuantizationParams {
    tensor.map(|tensor| tensor.params).unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteTensorCopyFromBuffer(
    tensor: Option<&Tensor>,
    from: *const u8,
    size: usize,
) -> Status {
    let tensor =
        tensor.filter(|tensor| tensor.fits(from, size) && tensor.allocation_type == Allocation::Arena);
    // SAFETY: the tensor has `size` writable bytes, and the caller as many.
    tensor.map(|tensor| unsafe { ptr::copy(from, tensor.data, size) }).ok_or(Status::Error).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteTensorCopyToBuffer(tensor: Option<&Tensor>, to: *mut u8, size: usize) -> Status {
    let tensor = tensor.filter(|tensor| tensor.fits(to, size));
    // SAFETY: the tensor has `size` bytes, and the caller has room for as many.
    tensor.map(|tensor| unsafe { ptr::copy(tensor.data, to, size) }).ok_or(Status::Error).into()
}
