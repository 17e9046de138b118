//! The samples of one input, wherever their bytes are.

use std::io::{self, BufWriter, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use flatling_runtime::{TensorType, element_bits};
use tempfile::SpooledTempFile;

trait Medium: Read + Seek + Send {}

impl<T: Read + Seek + Send> Medium for T {}

/// Bytes that can be read at any offset.
#[derive(Clone)]
pub(super) struct Store(Arc<Mutex<dyn Medium>>);

impl Store {
    pub fn new(medium: impl Read + Seek + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(medium)))
    }

    pub fn of_spool(spool: Spool) -> io::Result<Self> {
        Ok(Self::new(spool.into_inner()?))
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut medium = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        medium.seek(SeekFrom::Start(offset))?;
        medium.read_exact(bytes)
    }
}

/// Takes bytes into memory, and into a temporary file once they are many.
pub(super) type Spool = BufWriter<SpooledTempFile>;

pub(super) fn spool() -> Spool {
    BufWriter::new(SpooledTempFile::new(1 << 17))
}

/// The bytes in one element.
pub(super) fn width(dtype: TensorType) -> usize {
    element_bits(dtype).map_or(1, |bits| bits.div_ceil(8))
}

/// Samples of equal size at equal distances in a store. They may overlap.
pub(super) struct Column {
    pub name: String,
    pub dtype: TensorType,
    pub store: Store,
    /// The offset of the first sample.
    pub start: u64,
    /// The elements in a sample.
    pub elements: usize,
    /// The elements from the start of one sample to that of the next.
    pub stride: usize,
    pub is_big_endian: bool,
    /// The dimensions of a sample that is stored with its first axis innermost, or else none.
    pub reversed_axes: Vec<usize>,
}

impl Column {
    /// Little-endian samples in row-major order that follow each other from the start of `store`.
    pub fn new(name: &str, dtype: TensorType, store: Store, elements: usize) -> Self {
        let (name, stride, reversed_axes) = (name.into(), elements, Vec::new());
        Self { name, dtype, store, start: 0, elements, stride, is_big_endian: false, reversed_axes }
    }

    /// The little-endian elements of one sample, in row-major order.
    pub fn read(&self, sample: usize) -> io::Result<Vec<u8>> {
        let width = width(self.dtype);
        let mut bytes = vec![0; self.elements * width];
        self.store.read(self.start + sample as u64 * (self.stride * width) as u64, &mut bytes)?;
        if self.is_big_endian {
            let is_complex = matches!(self.dtype, TensorType::Complex64 | TensorType::Complex128);
            bytes.chunks_exact_mut(if is_complex { width / 2 } else { width }).for_each(<[u8]>::reverse);
        }
        Ok(if self.reversed_axes.len() > 1 {
            to_row_major(&bytes, &self.reversed_axes, width)
        } else {
            bytes
        })
    }
}

/// Reorders an array of the given dimensions that has its first axis innermost.
pub(super) fn to_row_major(bytes: &[u8], dims: &[usize], width: usize) -> Vec<u8> {
    let mut ordered = Vec::with_capacity(bytes.len());
    for mut index in 0..bytes.len() / width {
        let offset = dims.iter().rev().fold(0, |offset, &dim| {
            let position = index % dim;
            index /= dim;
            offset * dim + position
        });
        ordered.extend_from_slice(&bytes[offset * width..][..width]);
    }
    ordered
}

/// The real numbers in little-endian `bytes`, unless `dtype` holds something else.
pub(crate) fn decode(dtype: TensorType, bytes: &[u8]) -> Option<Vec<f64>> {
    fn each<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f64) -> Option<Vec<f64>> {
        Some(bytes.as_chunks().0.iter().copied().map(value).collect())
    }
    match dtype {
        TensorType::Float16 => each(bytes, |bytes| half::f16::from_le_bytes(bytes).into()),
        TensorType::Float32 => each(bytes, |bytes| f32::from_le_bytes(bytes).into()),
        TensorType::Float64 => each(bytes, f64::from_le_bytes),
        TensorType::Int8 => each(bytes, |bytes| i8::from_le_bytes(bytes).into()),
        TensorType::Int16 => each(bytes, |bytes| i16::from_le_bytes(bytes).into()),
        TensorType::Int32 => each(bytes, |bytes| i32::from_le_bytes(bytes).into()),
        TensorType::Int64 => each(bytes, |bytes| i64::from_le_bytes(bytes) as f64),
        TensorType::Uint8 | TensorType::Bool => each(bytes, |[byte]| byte.into()),
        TensorType::Uint16 => each(bytes, |bytes| u16::from_le_bytes(bytes).into()),
        TensorType::Uint32 => each(bytes, |bytes| u32::from_le_bytes(bytes).into()),
        TensorType::Uint64 => each(bytes, |bytes| u64::from_le_bytes(bytes) as f64),
        _ => None,
    }
}
