//! The tensors of a graph.

use bytes::Bytes;
use flatling_runtime::{Affine, Element, Shape, TensorInfo, TensorType};
use flatling_schema::{F32, I64};

/// Names a [`Value`] in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub(super) u32);

impl ValueId {
    /// Its position among the graph's values.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A tensor: an input, a constant, a variable or a node's result. Its shape is always known.
#[derive(Clone, Debug, Default)]
pub struct Value {
    /// Its name in the file.
    pub name: String,
    /// The type of its elements.
    pub dtype: TensorType,
    /// Its dimensions.
    pub shape: Shape,
    /// The meaning of its integers.
    pub scales: Scales,
    /// Its little-endian bytes, if it is a constant.
    pub data: Option<Bytes>,
    /// Whether it keeps its value from one invocation to the next.
    pub is_variable: bool,
}

/// Scales and zero points: none, one, or one for each index along `axis`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scales {
    /// The sizes of a step.
    pub scales: Vec<F32>,
    /// The values that stand for zero.
    pub zero_points: Vec<I64>,
    /// The axis that the scales belong to, if there are several.
    pub axis: i32,
}

impl Scales {
    /// A scale for each index along `axis`, with zero points of 0.
    pub fn symmetric(scales: impl IntoIterator<Item = f32>, axis: usize) -> Self {
        let scales: Vec<_> = scales.into_iter().map(F32::new).collect();
        Self { zero_points: vec![I64::ZERO; scales.len()], scales, axis: axis as i32 }
    }
}

impl From<Affine> for Scales {
    fn from(affine: Affine) -> Self {
        Self {
            scales: vec![affine.scale.into()],
            zero_points: vec![i64::from(affine.zero_point).into()],
            axis: 0,
        }
    }
}

impl Value {
    /// A tensor that is computed or supplied at run time.
    pub fn new(dtype: TensorType, shape: Shape) -> Self {
        Self { dtype, shape, ..Self::default() }
    }

    /// A constant. `elements` must fill `shape`.
    pub fn constant<T: Element + Send>(shape: Shape, elements: Vec<T>) -> Self {
        Self { data: Some(into_bytes(elements)), ..Self::new(T::TYPE, shape) }
    }

    /// The elements, if this is a constant of `T`s.
    pub fn elements<T: Element>(&self) -> Option<&[T]> {
        let data = self.data.as_ref().filter(|_| self.dtype == T::TYPE)?;
        if data.is_empty() { Some(&[]) } else { bytemuck::try_cast_slice(data).ok() }
    }

    /// The elements, if this is a constant of int32 or int64.
    pub fn integers(&self) -> Option<Vec<i64>> {
        self.info(0).integers().ok().map(Iterator::collect)
    }

    /// What all elements are, if this is a constant of booleans that are all alike.
    pub(crate) fn truth(&self) -> Option<bool> {
        let (first, rest) = self.data.as_ref().filter(|_| self.dtype == TensorType::Bool)?.split_first()?;
        rest.iter().all(|other| other == first).then_some(*first != 0)
    }

    /// The one scale and zero point, if it has those.
    pub fn affine(&self) -> Option<Affine> {
        self.info(0).affine().ok()
    }

    /// The description that the runtime's shape rules take.
    pub fn info(&self, index: u32) -> TensorInfo<'_> {
        let Scales { scales, zero_points, axis } = &self.scales;
        TensorInfo {
            index,
            dtype: self.dtype,
            shape: self.shape,
            quantization: flatling_runtime::Quantization { scales, zero_points, axis: *axis },
            data: self.data.as_deref(),
            is_variable: self.is_variable,
        }
    }
}

/// The bytes of `elements`, without a copy.
pub(crate) fn into_bytes<T: Element + Send>(elements: Vec<T>) -> Bytes {
    struct Owner<T>(Vec<T>);

    impl<T: Element> AsRef<[u8]> for Owner<T> {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }
    }

    Bytes::from_owner(Owner(elements))
}

/// `data` itself if its elements are aligned, as slices of a source file often are not, or else a copy.
pub(super) fn aligned(data: Bytes, element_bytes: usize) -> Bytes {
    if data.as_ptr().addr().is_multiple_of(element_bytes.clamp(1, size_of::<u64>())) {
        return data;
    }
    let mut words = vec![0u64; data.len().div_ceil(size_of::<u64>())];
    bytemuck::cast_slice_mut(&mut words)[..data.len()].copy_from_slice(&data);
    into_bytes(words).slice(..data.len())
}
