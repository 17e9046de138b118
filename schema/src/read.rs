//! Bounds-checked flatbuffer primitives. Nothing here depends on the alignment of the bytes.

use core::marker::PhantomData;

use bytemuck::Pod;

/// Why bytes could not be read as a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// The file identifier is missing.
    #[error("not a .tflite file: the TFL3 identifier is missing")]
    NotTflite,
    /// The file has another format version.
    #[error("the file has format version {0}, and only version 3 is defined")]
    Version(u32),
    /// An offset or a length points outside the file.
    #[error("the file is truncated or damaged: an offset points outside it")]
    OutOfBounds,
    /// An index into a list of tables is too large.
    #[error("the file is damaged: it refers to a tensor, buffer, operator or subgraph that it lacks")]
    BadIndex,
    /// A name is not UTF-8.
    #[error("the file is damaged: a name is not UTF-8")]
    BadText,
    /// A list in an operator's options is longer than [`List`] holds.
    #[error("an operator's options list more than 8 dimensions")]
    LongList,
    /// An enum has a value that this version does not know.
    #[error("{1} is not a known {0}: the file is damaged, or newer than this reader")]
    UnknownValue(&'static str, i32),
}

/// A short list of dimensions or axes in an operator's options.
pub type List = heapless::Vec<i32, 8, u8>;

/// A value that can be read from a field or vector element at `position`.
pub trait Follow<'a>: Sized {
    fn follow(file: &'a [u8], position: usize) -> Result<Self, ReadError>;
}

fn tail(file: &[u8], position: usize) -> Result<&[u8], ReadError> {
    file.get(position..).ok_or(ReadError::OutOfBounds)
}

macro_rules! follow_scalars {
    ($($scalar:ty),*) => {$(
        impl Follow<'_> for $scalar {
            fn follow(file: &[u8], position: usize) -> Result<Self, ReadError> {
                let bytes = tail(file, position)?.first_chunk().ok_or(ReadError::OutOfBounds)?;
                Ok(Self::from_le_bytes(*bytes))
            }
        }
    )*};
}
follow_scalars!(i8, u8, u16, i32, u32, u64, f32);

impl Follow<'_> for bool {
    fn follow(file: &[u8], position: usize) -> Result<Self, ReadError> {
        Ok(u8::follow(file, position)? != 0)
    }
}

/// The position that the offset stored at `position` points to.
fn target(file: &[u8], position: usize) -> Result<usize, ReadError> {
    position.checked_add(u32::follow(file, position)? as usize).ok_or(ReadError::OutOfBounds)
}

impl<'a, T: Pod> Follow<'a> for &'a [T] {
    fn follow(file: &'a [u8], position: usize) -> Result<Self, ReadError> {
        const { assert!(align_of::<T>() == 1) };
        let start = target(file, position)?;
        let len = u32::follow(file, start)? as usize;
        let items = tail(file, start + 4)?.get(..len.saturating_mul(size_of::<T>()));
        items.and_then(|items| bytemuck::try_cast_slice(items).ok()).ok_or(ReadError::OutOfBounds)
    }
}

impl<'a> Follow<'a> for &'a str {
    fn follow(file: &'a [u8], position: usize) -> Result<Self, ReadError> {
        str::from_utf8(Follow::follow(file, position)?).map_err(|_| ReadError::BadText)
    }
}

impl Follow<'_> for List {
    fn follow(file: &[u8], position: usize) -> Result<Self, ReadError> {
        let mut list = Self::new();
        for item in <&[crate::I32]>::follow(file, position)? {
            list.push(item.get()).map_err(|_| ReadError::LongList)?;
        }
        Ok(list)
    }
}

impl<'a, T: Follow<'a>> Follow<'a> for Option<T> {
    fn follow(file: &'a [u8], position: usize) -> Result<Self, ReadError> {
        T::follow(file, position).map(Some)
    }
}

/// A table of any type.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    file: &'a [u8],
    position: usize,
    /// The offset of each field from `position`, or zero if it is left out.
    fields: &'a [[u8; 2]],
}

impl<'a> Follow<'a> for Table<'a> {
    fn follow(file: &'a [u8], position: usize) -> Result<Self, ReadError> {
        let position = target(file, position)?;
        let back = i32::follow(file, position)? as isize;
        let vtable = position.checked_sub_signed(back).ok_or(ReadError::OutOfBounds)?;
        let len = usize::from(u16::follow(file, vtable)?);
        let fields = tail(file, vtable)?.get(4..len).ok_or(ReadError::OutOfBounds)?;
        Ok(Self { file, position, fields: fields.as_chunks().0 })
    }
}

impl<'a> Table<'a> {
    pub(crate) fn file(&self) -> &'a [u8] {
        self.file
    }

    fn field(&self, slot: usize) -> Option<usize> {
        let offset = u16::from_le_bytes(*self.fields.get(slot)?);
        (offset != 0).then(|| self.position + usize::from(offset))
    }

    pub(crate) fn get<T: Follow<'a>>(&self, slot: usize, default: T) -> Result<T, ReadError> {
        self.field(slot).map_or(Ok(default), |position| T::follow(self.file, position))
    }

    /// A union takes two slots: the tag, then the table.
    pub(crate) fn union(&self, slot: usize) -> Result<Union<'a>, ReadError> {
        Ok(Union { tag: self.get(slot, 0)?, file: self.file, position: self.field(slot + 1) })
    }
}

/// A vector of tables.
#[derive(Clone, Copy)]
pub struct Tables<'a, T> {
    file: &'a [u8],
    start: usize,
    len: usize,
    item: PhantomData<T>,
}

impl<T> Default for Tables<'_, T> {
    fn default() -> Self {
        Self { file: &[], start: 0, len: 0, item: PhantomData }
    }
}

impl<'a, T> Follow<'a> for Tables<'a, T> {
    fn follow(file: &'a [u8], position: usize) -> Result<Self, ReadError> {
        let len = <&[[u8; 4]]>::follow(file, position)?.len();
        Ok(Self { file, start: target(file, position)? + 4, len, item: PhantomData })
    }
}

impl<'a, T: Follow<'a> + Copy> Tables<'a, T> {
    /// The number of tables.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no tables.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The table at `index`.
    pub fn get(&self, index: usize) -> Result<T, ReadError> {
        if index >= self.len {
            return Err(ReadError::BadIndex);
        }
        T::follow(self.file, self.start + 4 * index)
    }

    /// The tables in order.
    pub fn iter(self) -> impl Iterator<Item = Result<T, ReadError>> {
        (0..self.len).map(move |index| self.get(index))
    }
}

/// A table that a [`Union`] can hold.
pub trait UnionMember<'a>: Follow<'a> {
    /// The tag that marks this member.
    const TAG: u8;
}

/// One of several kinds of table, or none.
#[derive(Clone, Copy)]
pub struct Union<'a> {
    tag: u8,
    file: &'a [u8],
    position: Option<usize>,
}

impl<'a> Union<'a> {
    /// The table, if it is a `T`.
    pub fn get<T: UnionMember<'a>>(&self) -> Result<Option<T>, ReadError> {
        let position = self.position.filter(|_| self.tag == T::TAG);
        position.map(|position| T::follow(self.file, position)).transpose()
    }
}
