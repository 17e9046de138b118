//! What MLIR text is parsed into. Custom forms give the same operations as their generic forms.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytes::Bytes;

use super::super::scan::Place;
use crate::import::tensorflow::proto;

pub struct Operation<'a> {
    pub place: Place,
    /// With its dialect, as in `tf.Add`.
    pub name: Cow<'a, str>,
    /// Each name stands for this many results.
    pub results: Vec<(&'a str, usize)>,
    pub operands: Vec<Use<'a>>,
    pub attributes: Dictionary,
    pub regions: Vec<Region<'a>>,
    /// Empty where a custom form does not list them.
    pub result_types: Vec<Type>,
    pub location: Location<'a>,
}

impl<'a> Operation<'a> {
    pub fn new(place: Place, name: impl Into<Cow<'a, str>>) -> Self {
        let (results, operands, attributes, regions, result_types, location) = Default::default();
        Self { place, name: name.into(), results, operands, attributes, regions, result_types, location }
    }

    pub fn attribute(&self, name: &str) -> &Attribute {
        self.attributes.get(name).unwrap_or(&Attribute::Unread)
    }

    pub fn result_count(&self) -> usize {
        self.results.iter().fold(0, |count, result| count.saturating_add(result.1))
    }
}

/// `%name#index`.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub place: Place,
    pub name: &'a str,
    pub index: usize,
}

/// A region of one block.
#[derive(Default)]
pub struct Region<'a> {
    pub arguments: Vec<(&'a str, Type)>,
    pub operations: Vec<Operation<'a>>,
}

impl<'a> Region<'a> {
    /// Its operations and all those inside them, in the order of the text.
    pub fn descendants(&self) -> impl Iterator<Item = &Operation<'a>> {
        let mut pending = Vec::from_iter(self.operations.iter().rev());
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.regions.iter().flat_map(|region| &region.operations).rev());
            Some(next)
        })
    }
}

/// The parts of a location that may give a node's name, the best first.
pub type Location<'a> = Vec<Clue<'a>>;

pub enum Clue<'a> {
    Name(String),
    Alias(&'a str),
}

/// A tensor's type. Any other has the `DataType` 0.
#[derive(Clone, Default)]
pub struct Type {
    pub dtype: i32,
    /// Negative sizes are unknown. There are none if the rank is, or if this is only an element's type.
    pub dims: Option<Vec<i64>>,
    /// What a resource or a variant holds.
    pub contents: Option<Box<Type>>,
}

impl Type {
    pub fn shape(&self) -> proto::Shape {
        match &self.dims {
            Some(dims) => dims.iter().copied().collect(),
            None => proto::Shape { dims: Vec::new(), is_rank_unknown: true },
        }
    }
}

pub type Dictionary = BTreeMap<String, Attribute>;

pub enum Attribute {
    /// A key alone is true.
    Flag(bool),
    Integer(i64),
    Real(f32),
    Text(Bytes),
    /// A reference to a function or a global, with settings for a function's placeholders.
    Symbol(String, Dictionary),
    Placeholder(String),
    Type(Type),
    Shape(proto::Shape),
    Tensor(Box<proto::Tensor>),
    Array(Vec<Attribute>),
    Dictionary(Dictionary),
    /// One that is missing, or that means nothing to a conversion.
    Unread,
}

impl Attribute {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(bytes) => str::from_utf8(bytes).ok(),
            Self::Symbol(name, _) => Some(name),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    pub fn item(&self, index: usize) -> &Self {
        self.items().get(index).unwrap_or(&Self::Unread)
    }

    pub fn entry(&self, key: &str) -> &Self {
        if let Self::Dictionary(entries) = self { entries.get(key) } else { None }.unwrap_or(&Self::Unread)
    }
}

impl From<String> for Attribute {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}
