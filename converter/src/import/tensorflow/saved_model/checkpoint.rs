//! A checkpoint: an index of tensors, and the shards that hold their bytes.

use std::collections::{HashMap, HashSet, hash_map};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use prost::Message;

use super::super::{proto::Tensor, tensor};
use super::proto::{Entry, Extent, Header};
use super::table;
use crate::graph::Shape;
use crate::import::folder::Folder;
use crate::import::invalid;
use crate::limits::{Budget, Work};
use crate::{Error, Result};

/// The key of the one string that is read.
const OBJECTS: &[u8] = b"_CHECKPOINTABLE_OBJECT_GRAPH";

pub struct Checkpoint {
    entries: HashMap<Vec<u8>, (Entry, Bytes)>,
}

/// The file of the checkpoint at `prefix` whose name ends in `suffix`.
fn file(prefix: &Path, suffix: &str) -> PathBuf {
    let mut name = prefix.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn damaged(reason: impl AsRef<str>) -> Error {
    invalid(format!("the checkpoint is damaged: {}; copy or save the model again", reason.as_ref()))
}

fn mismatch(name: &str) -> Error {
    damaged(format!("'{name}' does not match its checksum"))
}

/// The one string of a tensor, which follows its length and a checksum of that.
fn string(mut bytes: Bytes, checksum: u32) -> Option<Bytes> {
    let len = u32::try_from(prost::decode_length_delimiter(&mut bytes).ok()?).ok()?;
    // The whole checksum covers the length as four bytes.
    let is_sound = table::checksum(&[&len.to_le_bytes()[..], &bytes].concat()) == checksum;
    (is_sound && bytes.len() == 4 + len as usize).then(|| bytes.slice(4..))
}

impl Checkpoint {
    /// Reads the files of `folder` that start with `prefix`, and verifies the checksum of every tensor of numbers.
    pub fn open(folder: &mut Folder, prefix: &Path) -> Result<Self> {
        let unreadable = || damaged("its index is cut short, or does not match its checksums");
        let index = table::read(&folder.read(&file(prefix, ".index"))?);
        let mut index = index.ok_or_else(unreadable)?.into_iter();
        let header = index.next().filter(|(key, _)| key.is_empty());
        let header = header.and_then(|(_, bytes)| Header::decode(bytes).ok()).ok_or_else(unreadable)?;
        if header.is_big_endian {
            return Err(invalid("the checkpoint is big-endian: save it again on a little-endian machine"));
        }
        let (mut shards, mut entries) = (HashMap::<_, (Bytes, u64)>::new(), HashMap::new());
        for (key, bytes) in index {
            folder.budget.spend(Work::Items(16 + bytes.len()))?;
            let (entry, name) =
                (Entry::decode(bytes).map_err(|_| unreadable())?, String::from_utf8_lossy(&key));
            let has_numbers = tensor::dtype(entry.dtype).is_ok();
            if !has_numbers && key != OBJECTS {
                continue;
            }
            let mut bytes = Bytes::new();
            if entry.slices.is_empty() {
                let path = file(prefix, &format!(".data-{:05}-of-{:05}", entry.shard, header.shards));
                let (shard, used) = match shards.entry(entry.shard) {
                    hash_map::Entry::Vacant(slot) => slot.insert((folder.read(&path)?, 0)),
                    hash_map::Entry::Occupied(slot) => slot.into_mut(),
                };
                *used = used.saturating_add(entry.size);
                let end = entry.offset.saturating_add(entry.size);
                if end.max(*used) > shard.len() as u64 {
                    return Err(damaged(format!("{} is too short to hold '{name}'", path.display())));
                }
                bytes = shard.slice(entry.offset as usize..end as usize);
                if !has_numbers {
                    bytes = string(bytes, entry.checksum).ok_or_else(|| mismatch(&name))?;
                } else if table::checksum(&bytes) != entry.checksum {
                    return Err(mismatch(&name));
                }
            }
            entries.insert(key, (entry, bytes));
        }
        Ok(Self { entries })
    }

    /// The `TrackableObjectGraph` that TensorFlow 2 saves beside the variables.
    pub fn objects(&self) -> Bytes {
        self.entries.get(OBJECTS).map(|(_, bytes)| bytes.clone()).unwrap_or_default()
    }

    /// The tensor called `name`, if it holds numbers, or the `part` of it in a form such as `4 5 0,2:-`.
    pub fn tensor(&self, name: &[u8], part: &[u8], budget: &Budget) -> Result<Option<Tensor>> {
        let Some((entry, bytes)) = self.entries.get(name) else { return Ok(None) };
        let shape = Shape::from_signed(entry.shape.dims.iter().map(|dim| dim.size))?;
        let misfit = || damaged(format!("the slices of '{}' do not fit it", String::from_utf8_lossy(name)));
        let wanted = Region::parse(part, shape).ok_or_else(misfit)?;
        let raw = if entry.slices.is_empty() && part.is_empty() {
            bytes.clone()
        } else {
            budget.spend(Work::Items(entry.slices.len() * (4 + name.len() / 16)))?;
            budget.hold(self.assemble(name, shape, &wanted).ok_or_else(misfit)?.into())
        };
        let shape = wanted.0.iter().map(|range| range.len() as i64).collect();
        Ok(Some(Tensor { dtype: entry.dtype, shape, raw, ..Tensor::default() }))
    }

    /// The bytes of a region of a tensor, from whichever pieces it was saved in.
    fn assemble(&self, name: &[u8], shape: Shape, wanted: &Region) -> Option<Vec<u8>> {
        let (entry, whole) = &self.entries[name];
        let mut pieces = Vec::new();
        if entry.slices.is_empty() {
            pieces.push((Region::whole(shape), whole));
        }
        let mut seen = HashSet::new();
        for slice in &entry.slices {
            // A piece that is listed many times would make the tensor as many times larger than the file.
            let (key, (_, bytes)) = self.entries.get_key_value(&slice_key(name, &slice.extents))?;
            seen.insert(key).then_some(())?;
            pieces.push((Region::of(&slice.extents, shape)?, bytes));
        }
        let width = tensor::element_bytes(entry.dtype).ok()?;
        let are_whole = pieces.iter().all(|(piece, bytes)| piece.elements() * width == bytes.len());
        let covered: usize = pieces.iter().map(|(piece, _)| piece.overlap(wanted).elements()).sum();
        (are_whole && covered == wanted.elements()).then_some(())?;

        let mut result = vec![0; covered * width];
        for (piece, bytes) in pieces {
            let shared = piece.overlap(wanted);
            let row = shared.0.last().map_or(1, Range::len);
            for first in (0..shared.elements()).step_by(row.max(1)) {
                let [from, to] = [&piece, wanted].map(|region| shared.position_in(region, first) * width);
                result[to..][..row * width].copy_from_slice(&bytes[from..][..row * width]);
            }
        }
        Some(result)
    }
}

/// A range along each axis of a tensor.
struct Region(Vec<Range<usize>>);

impl Region {
    fn whole(shape: Shape) -> Self {
        Self(shape.iter().map(|&dim| 0..dim).collect())
    }

    fn of(extents: &[Extent], shape: Shape) -> Option<Self> {
        let range = |(extent, &dim): (&Extent, &usize)| {
            let start = usize::try_from(extent.start).ok()?;
            let end = start.checked_add(extent.len.map_or(Ok(dim), usize::try_from).ok()?)?;
            (end <= dim).then_some(start..end)
        };
        (extents.len() == shape.len()).then_some(())?;
        extents.iter().zip(shape.iter()).map(range).collect::<Option<_>>().map(Self)
    }

    fn parse(part: &[u8], shape: Shape) -> Option<Self> {
        let extent = |text: &str| match text.split_once(',') {
            Some((start, len)) => Some(Extent { start: start.parse().ok()?, len: Some(len.parse().ok()?) }),
            None => (text == "-").then(Extent::default),
        };
        match str::from_utf8(part).ok()?.split_whitespace().last() {
            Some(extents) => Self::of(&extents.split(':').map(extent).collect::<Option<Vec<_>>>()?, shape),
            None => Some(Self::whole(shape)),
        }
    }

    fn elements(&self) -> usize {
        self.0.iter().map(Range::len).product()
    }

    fn overlap(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect())
    }

    /// Where this region's element at `index` is among those of a region that contains it.
    fn position_in(&self, outer: &Self, mut index: usize) -> usize {
        let (mut position, mut stride) = (0, 1);
        for (inner, outer) in self.0.iter().zip(&outer.0).rev() {
            position += (inner.start - outer.start + index % inner.len()) * stride;
            (index, stride) = (index / inner.len(), stride * outer.len());
        }
        position
    }
}

/// The key of one slice: a zero, the name, the rank and the extents, in a code that sorts as they do.
fn slice_key(name: &[u8], extents: &[Extent]) -> Vec<u8> {
    let mut key = vec![0];
    for &byte in name {
        key.push(byte);
        key.extend(matches!(byte, 0 | 0xff).then_some(!byte));
    }
    key.extend([0, 1]);
    key.extend(if extents.is_empty() { vec![0] } else { vec![1, extents.len() as u8] });
    for number in extents.iter().flat_map(|extent| [extent.start, extent.len.unwrap_or(-1)]) {
        // Each byte costs one bit of a prefix that counts them.
        let len = (65 - (number ^ (number >> 63)).leading_zeros() as usize).div_ceil(7);
        let prefix = ((1 << len) - 1) << (7 * len);
        key.extend(&(i128::from(number) ^ prefix).to_be_bytes()[16 - len..]);
    }
    key
}
