//! The two containers: an HDF5 file, and a zip archive with one inside.

use std::collections::HashMap;
use std::io::{self, Cursor, Read};

use bytes::Bytes;
use half::{bf16, f16};
use hdf5_pure::{AttrValue, Datatype, Group, ReadSeekSource};
use serde_json::Value as Json;
use zip::{CompressionMethod, ZipArchive};

use super::{damaged, json};
use crate::limits::{Budget, DESCRIPTION_BYTES, unpacked_source};
use crate::{Error, Result};

pub const HDF5_MAGIC: &[u8] = b"\x89HDF";
pub const ZIP_MAGIC: &[u8] = b"PK";

/// An open model file.
pub struct KerasFile {
    hdf5: hdf5_pure::File,
    /// Whether it is a `.keras` file, which finds weights by class and position instead of by name.
    pub is_archive: bool,
    /// Whether Keras 2 wrote it. Some names mean other things there.
    pub is_keras_2: bool,
    /// How many more bytes of weights may be read.
    allowance: u64,
    pub budget: Budget,
}

impl KerasFile {
    /// The file, and its description of the model.
    pub fn open(bytes: Bytes, budget: &Budget) -> Result<(Self, Json)> {
        let (is_archive, allowance) = (bytes.starts_with(ZIP_MAGIC), unpacked_source(bytes.len()));
        let (hdf5, version, description) =
            if is_archive { open_archive(bytes, budget) } else { open_h5(bytes, budget) }?;
        let is_keras_2 = match version.split('.').next() {
            Some("2") => true,
            Some("3") => false,
            _ => {
                return Err(Error::Source(format!(
                    "it was saved by Keras version '{version}': load it in Keras 2 or 3 and save it again"
                )));
            }
        };
        Ok((Self { hdf5, is_archive, is_keras_2, allowance, budget: budget.clone() }, description))
    }

    /// The group at `path`, if there is one.
    pub fn group(&self, path: &str) -> Option<Group> {
        self.hdf5.group(path).ok()
    }

    /// The names of the groups in the one at `path`.
    pub fn groups(&self, path: &str) -> Vec<String> {
        self.group(path).and_then(|group| group.groups().ok()).unwrap_or_default()
    }

    /// The dimensions of the array at `path`.
    pub fn dims(&self, path: &str) -> Result<Vec<usize>> {
        let dims = self.hdf5.dataset(path).and_then(|array| array.shape()).map_err(unreadable(path))?;
        Ok(dims.into_iter().map(|dim| usize::try_from(dim).unwrap_or(usize::MAX)).collect())
    }

    /// The elements of the array at `path`.
    pub fn floats(&mut self, path: &str) -> Result<Vec<f32>> {
        let bytes = self.dims(path)?.iter().fold(4u64, |bytes, &dim| bytes.saturating_mul(dim as u64));
        self.allowance = self.allowance.checked_sub(bytes).ok_or_else(|| too_large(path))?;
        let array = self.hdf5.dataset(path).map_err(unreadable(path))?;
        let convert = match array.datatype().map_err(unreadable(path))? {
            Datatype::FloatingPoint(_) if array.element_size().is_ok_and(|size| size > 2) => {
                return array.read_f32().map_err(unreadable(path));
            }
            Datatype::FloatingPoint(_) => |bytes| f16::from_le_bytes(bytes).to_f32(),
            _ if array.attrs().is_ok_and(|attributes| text(&attributes, "dtype") == Some("bfloat16")) => {
                |bytes| bf16::from_le_bytes(bytes).to_f32()
            }
            _ => {
                return Err(Error::Source(format!(
                    "the weights '{path}' are not floats: convert the float model with --quantize"
                )));
            }
        };
        Ok(array.read_raw().map_err(unreadable(path))?.as_chunks().0.iter().copied().map(convert).collect())
    }
}

fn text<'a>(attributes: &'a HashMap<String, AttrValue>, key: &str) -> Option<&'a str> {
    attributes.get(key)?.as_str()
}

fn unreadable<E: std::fmt::Display>(what: &str) -> impl Fn(E) -> Error {
    move |error| damaged(format!("cannot read {what} ({error})"))
}

fn too_large(what: &str) -> Error {
    damaged(format!("{what} claims to be far larger than the file that holds it"))
}

fn open_hdf5(bytes: Bytes) -> Result<hdf5_pure::File> {
    let source = ReadSeekSource::new(Cursor::new(bytes)).map_err(unreadable("the HDF5 data"))?;
    hdf5_pure::File::from_source(source).map_err(unreadable("the HDF5 data"))
}

fn open_h5(bytes: Bytes, budget: &Budget) -> Result<(hdf5_pure::File, String, Json)> {
    let hdf5 = open_hdf5(bytes)?;
    let attributes = hdf5.root().attrs().map_err(unreadable("the model's description"))?;
    let description = text(&attributes, "model_config").ok_or_else(|| {
        Error::Source(
            "this HDF5 file has no model in it, at most weights: save the whole model with \
             model.save('model.keras') instead of save_weights"
                .into(),
        )
    })?;
    let version = text(&attributes, "keras_version").unwrap_or_default();
    Ok((hdf5, version.into(), json::parse(description.as_bytes(), budget)?))
}

fn open_archive(bytes: Bytes, budget: &Budget) -> Result<(hdf5_pure::File, String, Json)> {
    let mut archive = ZipArchive::new(Cursor::new(bytes.clone())).map_err(unreadable("the zip archive"))?;
    let mut member = |name: &str, most: u64| {
        let index = archive.index_for_name(name).ok_or_else(|| {
            Error::Source(format!(
                "this zip archive has no {name}, so it is not a whole Keras model: save one with \
                 model.save('model.keras'), or export other models to ONNX"
            ))
        })?;
        let member = archive.by_index(index).map_err(unreadable(name))?;
        let size = member.size();
        if size > most {
            return Err(too_large(name));
        }
        let start = member.data_start().filter(|_| member.compression() == CompressionMethod::Stored);
        // Reading to the end checks the checksum.
        let mut contents = member.take(size + 1);
        if let Some(start) = start {
            let len = io::copy(&mut contents, &mut io::sink()).map_err(unreadable(name))?;
            return Ok(bytes.slice(start as usize..(start + len) as usize));
        }
        let mut unpacked = Vec::with_capacity(size as usize);
        contents.read_to_end(&mut unpacked).map_err(unreadable(name))?;
        if unpacked.len() as u64 > size { Err(too_large(name)) } else { Ok(Bytes::from(unpacked)) }
    };
    let description = json::parse(&member("config.json", DESCRIPTION_BYTES)?, budget)?;
    let metadata = json::parse(&member("metadata.json", DESCRIPTION_BYTES)?, budget)?;
    let hdf5 = open_hdf5(member("model.weights.h5", unpacked_source(bytes.len()))?)?;
    Ok((hdf5, metadata["keras_version"].as_str().unwrap_or_default().into(), description))
}
