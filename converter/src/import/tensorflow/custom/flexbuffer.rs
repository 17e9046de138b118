//! Attributes as a FlexBuffers map, of the types that TensorFlow's converter gives them.
//!
//! Kernels read lists as typed vectors. The `flexbuffers` crate's builder gives lists of two to four numbers,
//! and lists of strings, other types, which such a kernel would silently read as empty.

use flexbuffers::{BitWidth, FlexBufferType as Kind};

use super::super::proto::{List, Setting};
use super::super::tensor;

/// Every number, length and offset has this many bytes.
const WIDTH: usize = 8;

#[derive(Clone, Copy)]
enum Slot {
    Number(u64),
    /// The position of something that is already written.
    Offset(usize),
}

#[derive(Default)]
struct Writer(Vec<u8>);

/// The map of `settings`, which are in the order of their keys. Shapes, tensors and functions are left out.
pub(super) fn map<'a>(settings: impl Iterator<Item = (&'a str, &'a Setting)>) -> Vec<u8> {
    let mut writer = Writer::default();
    let (mut keys, mut values, mut kinds) = (Vec::new(), Vec::new(), Vec::new());
    for (key, setting) in settings {
        if let Some((kind, value)) = writer.value(setting) {
            keys.push(writer.terminated(key.as_bytes()));
            values.push(value);
            kinds.push(packed(kind));
        }
    }
    let keys = writer.vector(&keys);
    writer.slots(&[keys, Slot::Number(WIDTH as u64)]);
    let map = writer.vector(&values);
    writer.0.extend(kinds);
    writer.slots(&[map]);
    writer.0.extend([packed(Kind::Map), WIDTH as u8]);
    writer.0
}

fn packed(kind: Kind) -> u8 {
    (kind as u8) << 2 | BitWidth::W64 as u8
}

fn integer(value: &i64) -> Slot {
    Slot::Number(value.cast_unsigned())
}

fn real(value: &f32) -> Slot {
    Slot::Number(f64::from(*value).to_bits())
}

impl Writer {
    fn value(&mut self, setting: &Setting) -> Option<(Kind, Slot)> {
        Some(match setting {
            Setting::Text(text) => (Kind::String, self.string(text)),
            Setting::Integer(value) => (Kind::Int, integer(value)),
            Setting::Real(value) => (Kind::Float, real(value)),
            Setting::Flag(flag) => (Kind::Bool, Slot::Number(u64::from(*flag))),
            Setting::Type(code) => (Kind::Int, Slot::Number(tensor::dtype(*code).ok()? as u64)),
            Setting::List(list) => self.list(list)?,
            _ => return None,
        })
    }

    #[allow(deprecated, reason = "TensorFlow writes lists of strings so")]
    fn list(&mut self, list: &List) -> Option<(Kind, Slot)> {
        let lists = [
            (Kind::VectorString, Vec::from_iter(list.texts.iter().map(|text| self.string(text)))),
            (Kind::VectorInt, list.integers.iter().map(integer).collect()),
            (Kind::VectorFloat, list.reals.iter().map(real).collect()),
        ];
        lists
            .into_iter()
            .find(|(_, items)| !items.is_empty())
            .map(|(kind, items)| (kind, self.vector(&items)))
    }

    fn string(&mut self, text: &[u8]) -> Slot {
        self.slots(&[Slot::Number(text.len() as u64)]);
        self.terminated(text)
    }

    fn terminated(&mut self, text: &[u8]) -> Slot {
        let start = Slot::Offset(self.0.len());
        self.0.extend(text.iter().chain(&[0]));
        start
    }

    fn vector(&mut self, items: &[Slot]) -> Slot {
        self.slots(&[Slot::Number(items.len() as u64)]);
        let start = Slot::Offset(self.0.len());
        self.slots(items);
        start
    }

    fn slots(&mut self, slots: &[Slot]) {
        self.0.resize(self.0.len().next_multiple_of(WIDTH), 0);
        for slot in slots {
            let number = match *slot {
                Slot::Number(number) => number,
                Slot::Offset(position) => (self.0.len() - position) as u64,
            };
            self.0.extend(number.to_le_bytes());
        }
    }
}
