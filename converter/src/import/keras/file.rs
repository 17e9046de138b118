//! The two containers: an HDF5 file, and a zip archive with one inside.

use std::io::{self, Cursor, Read};

use bytes::Bytes;
use serde_json::Value as Json;
use zip::{CompressionMethod, ZipArchive};

use super::hdf5::{Hdf5, text};
use super::{json, too_large, unreadable};
use crate::limits::{Budget, DESCRIPTION_BYTES, unpacked_source};
use crate::{Error, Result};

pub const HDF5_MAGIC: &[u8] = b"\x89HDF";
pub const ZIP_MAGIC: &[u8] = b"PK";

/// An open model file.
pub struct KerasFile {
    pub hdf5: Hdf5,
    /// Whether it is a `.keras` file, which finds weights by class and position instead of by name.
    pub is_archive: bool,
    /// Whether Keras 2 wrote it. Some names mean other things there.
    pub is_keras_2: bool,
    pub budget: Budget,
}

impl KerasFile {
    /// The file, and its description of the model.
    pub fn open(bytes: Bytes, budget: &Budget) -> Result<(Self, Json)> {
        let is_archive = bytes.starts_with(ZIP_MAGIC);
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
        Ok((Self { hdf5, is_archive, is_keras_2, budget: budget.clone() }, description))
    }
}

fn open_h5(bytes: Bytes, budget: &Budget) -> Result<(Hdf5, String, Json)> {
    let hdf5 = Hdf5::open(bytes.clone(), unpacked_source(bytes.len()), budget)?;
    let attributes = hdf5.attributes("/")?;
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

fn open_archive(bytes: Bytes, budget: &Budget) -> Result<(Hdf5, String, Json)> {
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
    let most = unpacked_source(bytes.len());
    let hdf5 = Hdf5::open(member("model.weights.h5", most)?, most, budget)?;
    Ok((hdf5, metadata["keras_version"].as_str().unwrap_or_default().into(), description))
}
