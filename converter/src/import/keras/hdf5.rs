//! The groups and arrays of an HDF5 file. Only its own bytes are read: links to other files are not followed.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::io::Cursor;

use bytes::Bytes;
use half::{bf16, f16};
use hdf5_pure::{AttrValue, Dataset, Datatype, Group, ReadSeekSource};

use super::{too_large, unreadable};
use crate::Result;
use crate::import::invalid;
use crate::limits::{Budget, Work};

pub type Attributes = HashMap<String, AttrValue>;

pub struct Hdf5 {
    root: Listed,
    /// How many more bytes of weights may be unpacked.
    allowance: u64,
    budget: Budget,
}

/// A group, whose members are listed once. The library would go through them all for each path.
struct Listed {
    group: Group,
    groups: OnceCell<HashMap<String, Listed>>,
    arrays: OnceCell<HashMap<String, Dataset>>,
}

impl Listed {
    fn new(group: Group) -> Self {
        Self { group, groups: OnceCell::new(), arrays: OnceCell::new() }
    }
}

impl Hdf5 {
    pub fn open(bytes: Bytes, allowance: u64, budget: &Budget) -> Result<Self> {
        let source = ReadSeekSource::new(Cursor::new(bytes)).map_err(unreadable("the HDF5 data"))?;
        let file = hdf5_pure::File::from_source(source).map_err(unreadable("the HDF5 data"))?;
        Ok(Self { root: Listed::new(file.root()), allowance, budget: budget.clone() })
    }

    /// The `members` of a group, or none if they are damaged. A group can be inside itself, and so be listed often.
    fn list<T, E>(
        &self,
        members: Result<impl Iterator<Item = (String, T)>, E>,
    ) -> impl Iterator<Item = (String, T)> {
        members
            .into_iter()
            .flatten()
            .take_while(|(name, _)| self.budget.spend(Work::Letters(512 + name.len())).is_ok())
    }

    fn groups_in<'a>(&self, outer: &'a Listed) -> &'a HashMap<String, Listed> {
        let list = || self.list(outer.group.iter_groups()).map(|(name, group)| (name, Listed::new(group)));
        outer.groups.get_or_init(|| list().collect())
    }

    fn arrays_in<'a>(&self, outer: &'a Listed) -> &'a HashMap<String, Dataset> {
        outer.arrays.get_or_init(|| self.list(outer.group.iter_datasets()).collect())
    }

    fn find(&self, path: &str) -> Option<&Listed> {
        /// More than a description can nest, and few enough to be dropped one inside another.
        const DEEPEST: usize = 256;

        self.budget.spend(Work::Letters(path.len())).ok()?;
        let mut names = path.split('/').filter(|name| !name.is_empty());
        let found =
            names.by_ref().take(DEEPEST).try_fold(&self.root, |outer, name| self.groups_in(outer).get(name));
        found.filter(|_| names.next().is_none())
    }

    pub fn has_group(&self, path: &str) -> bool {
        self.find(path).is_some()
    }

    /// The names of the groups in the one at `path`.
    pub fn groups(&self, path: &str) -> impl Iterator<Item = &str> {
        let groups = self.find(path).map(|outer| self.groups_in(outer));
        self.budget.note(Work::Items(groups.map_or(0, HashMap::len)));
        groups.into_iter().flatten().map(|(name, _)| name.as_str())
    }

    /// How many arrays the group at `path` has, if there is one.
    pub fn count_arrays(&self, path: &str) -> Option<usize> {
        Some(self.arrays_in(self.find(path)?).len())
    }

    /// Those of the group at `path`, or none if there is no such group.
    pub fn attributes(&self, path: &str) -> Result<Attributes> {
        let Some(listed) = self.find(path) else { return Ok(Attributes::new()) };
        listed.group.attrs().map_err(unreadable("the model's description"))
    }

    fn array(&self, path: &str) -> Result<&Dataset> {
        let (group, name) = path.rsplit_once('/').unwrap_or(("", path));
        let found = self.find(group).and_then(|group| self.arrays_in(group).get(name));
        found.ok_or_else(|| unreadable(path)("it is missing, or is only a link"))
    }

    /// The dimensions of the array at `path`.
    pub fn dims(&self, path: &str) -> Result<Vec<usize>> {
        let dims = self.array(path)?.shape().map_err(unreadable(path))?;
        Ok(dims.into_iter().map(|dim| usize::try_from(dim).unwrap_or(usize::MAX)).collect())
    }

    /// The elements of the array at `path`.
    pub fn floats(&mut self, path: &str) -> Result<Vec<f32>> {
        let bytes = unpacked_bytes(self.array(path)?).map_err(unreadable(path))?;
        self.allowance = self.allowance.checked_sub(bytes).ok_or_else(|| too_large(path))?;
        let array = self.array(path)?;
        let convert = match array.datatype().map_err(unreadable(path))? {
            Datatype::FloatingPoint(_) if array.element_size().is_ok_and(|size| size > 2) => {
                return array.read_f32().map_err(unreadable(path));
            }
            Datatype::FloatingPoint(_) => |bytes| f16::from_le_bytes(bytes).to_f32(),
            _ if array.attrs().is_ok_and(|attributes| text(&attributes, "dtype") == Some("bfloat16")) => {
                |bytes| bf16::from_le_bytes(bytes).to_f32()
            }
            _ => {
                return Err(invalid(format!(
                    "the weights '{path}' are not floats: convert the float model with --quantize"
                )));
            }
        };
        Ok(array.read_raw().map_err(unreadable(path))?.as_chunks().0.iter().copied().map(convert).collect())
    }
}

/// What reading `array` takes. Chunks are unpacked whole, and may reach far beyond it.
fn unpacked_bytes(array: &Dataset) -> Result<u64, hdf5_pure::Error> {
    let chunk = array.chunk_shape()?.unwrap_or_default();
    let covered = |(axis, dim): (usize, u64)| {
        dim.checked_next_multiple_of(chunk.get(axis).copied().unwrap_or(1)).unwrap_or(u64::MAX)
    };
    let width = array.element_size()?.max(size_of::<f32>() as u64);
    Ok(array.shape()?.into_iter().enumerate().map(covered).fold(width, u64::saturating_mul))
}

/// The attribute `key`, if it is a string.
pub fn text<'a>(attributes: &'a Attributes, key: &str) -> Option<&'a str> {
    attributes.get(key)?.as_str()
}
