//! Serialization of the owned tables. Equal input gives equal bytes.

use std::collections::HashMap;

use bytes::Bytes;
use flatbuffers::{Push, PushAlignment, WIPOffset, field_index_to_field_offset};

use crate::{FILE_IDENTIFIER, List, owned};

/// Vector instructions load weights straight from the file.
const DATA_ALIGNMENT: usize = 16;

pub(crate) type Builder = flatbuffers::FlatBufferBuilder<'static>;
pub(crate) type Offset = WIPOffset<flatbuffers::UnionWIPOffset>;

/// What goes into a field of a table, once everything that it points to is written.
#[derive(Clone, Copy)]
pub(crate) enum Stored {
    Byte(u8),
    Word(u32),
    Long(u64),
    Offset(Offset),
    Union(u8, Offset),
}

pub(crate) trait Store {
    fn store(&self, builder: &mut Builder) -> Stored;
}

pub(crate) trait StoreTable {
    fn store_table(&self, builder: &mut Builder) -> Offset;
}

pub(crate) fn finish_table(builder: &mut Builder, fields: &[Option<(u16, Stored)>]) -> Offset {
    let table = builder.start_table();
    // Bytes go last, so that no padding falls between fields.
    let is_byte = |field: &&(u16, Stored)| matches!(field.1, Stored::Byte(_));
    let fields = || fields.iter().flatten();
    for &(slot, value) in fields().filter(|field| !is_byte(field)).chain(fields().filter(is_byte)) {
        let field = field_index_to_field_offset(slot);
        match value {
            Stored::Byte(value) => builder.push_slot_always(field, value),
            Stored::Word(value) => builder.push_slot_always(field, value),
            Stored::Long(value) => builder.push_slot_always(field, value),
            Stored::Offset(offset) => builder.push_slot_always(field, offset),
            Stored::Union(tag, offset) => {
                builder.push_slot_always(field_index_to_field_offset(slot + 1), offset);
                builder.push_slot_always(field, tag);
            }
        }
    }
    builder.end_table(table).as_union_value()
}

macro_rules! store {
    ($($type:ty => |$value:ident, $builder:pat_param| $stored:expr;)*) => {$(
        impl Store for $type {
            fn store(&self, $builder: &mut Builder) -> Stored {
                let $value = self;
                $stored
            }
        }
    )*};
}

store! {
    bool => |value, _| Stored::Byte(u8::from(*value));
    u8 => |value, _| Stored::Byte(*value);
    i8 => |value, _| Stored::Byte(value.cast_unsigned());
    u32 => |value, _| Stored::Word(*value);
    i32 => |value, _| Stored::Word(value.cast_unsigned());
    f32 => |value, _| Stored::Word(value.to_bits());
    u64 => |value, _| Stored::Long(*value);
    String => |text, builder| Stored::Offset(builder.create_string(text).as_union_value());
    List => |items, builder| vector(builder, items);
    Vec<i32> => |items, builder| vector(builder, items);
    Vec<i64> => |items, builder| vector(builder, items);
    Vec<f32> => |items, builder| vector(builder, items);
    Bytes => |data, builder| aligned_vector(builder, data);
}

fn vector<T: Push<Output: 'static>>(builder: &mut Builder, items: &[T]) -> Stored {
    Stored::Offset(builder.create_vector(items).as_union_value())
}

/// Takes no room, but aligns the write position and the whole file.
struct Alignment;

impl Push for Alignment {
    type Output = ();

    #[allow(unsafe_code, reason = "the trait's method is unsafe to call; this body does nothing")]
    unsafe fn push(&self, _: &mut [u8], _: usize) {}

    fn alignment() -> PushAlignment {
        PushAlignment::new(DATA_ALIGNMENT)
    }
}

fn aligned_vector(builder: &mut Builder, data: &[u8]) -> Stored {
    // The file is built from its end, so the padding that follows the data comes first.
    builder.push(Alignment);
    for _ in data.len()..data.len().next_multiple_of(DATA_ALIGNMENT) {
        builder.push(0u8);
    }
    vector(builder, data)
}

impl<T: StoreTable> Store for Vec<T> {
    fn store(&self, builder: &mut Builder) -> Stored {
        let tables: Vec<_> = self.iter().map(|table| table.store_table(builder)).collect();
        vector(builder, &tables)
    }
}

impl<T: StoreTable> Store for Option<T> {
    fn store(&self, builder: &mut Builder) -> Stored {
        self.as_ref().map_or(Stored::Word(0), |table| Stored::Offset(table.store_table(builder)))
    }
}

impl owned::Model {
    /// The `.tflite` file, with every buffer at a multiple of 16 bytes.
    ///
    /// # Panics
    /// If the file would exceed the format's limit of 2 GiB.
    pub fn to_bytes(&self) -> Vec<u8> {
        // Growing would double the builder's memory, so leave room for the tables as well.
        let data: usize = self.buffers.iter().map(|buffer| buffer.data.len()).sum();
        let mut builder = Builder::with_capacity(data + data / 16 + (1 << 12));
        let root = self.store_table(&mut builder);
        builder.finish(root, Some(FILE_IDENTIFIER));
        let (mut bytes, start) = builder.collapse();
        bytes.drain(..start);
        bytes
    }
}

/// Collects a model's buffers, storing equal contents once.
#[derive(Debug)]
pub struct BufferPool {
    buffers: Vec<owned::Buffer>,
    indices: HashMap<Bytes, u32>,
}

impl Default for BufferPool {
    fn default() -> Self {
        let mut pool = Self { buffers: Vec::new(), indices: HashMap::new() };
        pool.add(Bytes::new());
        pool
    }
}

impl BufferPool {
    /// The index of the buffer that holds `data`. Empty data is buffer 0.
    pub fn add(&mut self, data: Bytes) -> u32 {
        *self.indices.entry(data).or_insert_with_key(|data| {
            self.buffers.push(owned::Buffer { data: data.clone(), ..Default::default() });
            self.buffers.len() as u32 - 1
        })
    }

    /// The value for the model's `buffers` field.
    pub fn finish(self) -> Vec<owned::Buffer> {
        self.buffers
    }
}
