//! NumPy's `.npy` and `.npz` files.

use std::collections::HashSet;
use std::io::{self, Cursor, Read, Write};

use flatling_runtime::TensorType::{self, *};
use npyz::{DType, Endianness, NpyHeader, Order, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::Array;
use crate::{Error, Result};

/// NumPy's kind and size for each type.
const TYPES: [(&str, TensorType); 13] = [
    ("f2", Float16),
    ("f4", Float32),
    ("f8", Float64),
    ("i1", Int8),
    ("i2", Int16),
    ("i4", Int32),
    ("i8", Int64),
    ("u1", Uint8),
    ("u2", Uint16),
    ("u4", Uint32),
    ("u8", Uint64),
    ("b1", Bool),
    ("c8", Complex64),
];

/// The arrays in a file of either kind.
pub(super) fn read(bytes: &[u8]) -> io::Result<Vec<Array>> {
    if bytes.starts_with(b"\x93NUMPY") {
        return Ok(vec![read_array("input_0", bytes)?]);
    }
    if !bytes.starts_with(b"PK") {
        return Err(io::Error::other(
            "this is not an .npy or .npz file: save the samples with numpy.save or numpy.savez",
        ));
    }
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    let member = |index| {
        let file = archive.by_index(index)?;
        let name = file.name()?.trim_end_matches(".npy").to_owned();
        read_array(&name, file).map_err(|reason| io::Error::other(format!("array '{name}': {reason}")))
    };
    (0..ZipArchive::new(Cursor::new(bytes))?.len()).map(member).collect()
}

fn read_array(name: &str, mut reader: impl Read) -> io::Result<Array> {
    let header = NpyHeader::from_reader(&mut reader)?;
    let not_numeric = || {
        io::Error::other(format!("the type {} is not numeric: save it as float32", header.dtype().descr()))
    };
    let DType::Plain(kind) = header.dtype() else { return Err(not_numeric()) };
    let &(_, dtype) =
        TYPES.iter().find(|(code, _)| kind.to_string()[1..] == **code).ok_or_else(not_numeric)?;
    let size = kind.size_field() as usize;
    let len = header.shape().iter().fold(size as u64, |len, &dim| len.saturating_mul(dim));
    let mut bytes = Vec::new();
    // Reading one byte too many reaches the end of a zip member, where its checksum is verified.
    reader.take(len.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 != len {
        return Err(io::Error::other(format!(
            "its shape {:?} does not match its data: the file is damaged",
            header.shape()
        )));
    }
    if kind.endianness() == Endianness::Big {
        bytes.chunks_exact_mut(if dtype == Complex64 { size / 2 } else { size }).for_each(<[u8]>::reverse);
    }
    let shape: Vec<_> = header.shape().iter().map(|&dim| dim as usize).collect();
    if header.order() == Order::Fortran {
        bytes = to_row_major(&bytes, &shape, header.strides(), size);
    }
    Ok(Array { name: name.into(), dtype, shape, bytes })
}

fn to_row_major(bytes: &[u8], shape: &[usize], strides: &[u64], size: usize) -> Vec<u8> {
    let source = |mut index: usize| {
        let axes = shape.iter().zip(strides).rev();
        let offset = axes.fold(0, |offset, (&dim, &stride)| {
            let position = index % dim;
            index /= dim;
            offset + position * stride as usize
        });
        &bytes[offset * size..][..size]
    };
    (0..bytes.len() / size).flat_map(source).copied().collect()
}

/// An `.npz` file of `arrays`, in their order. An array whose name is empty or taken is called `output_N`.
pub fn to_npz(arrays: &[Array]) -> Result<Vec<u8>> {
    let write = || {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        let mut taken = HashSet::new();
        for (index, array) in arrays.iter().enumerate() {
            let is_free = !array.name.is_empty() && taken.insert(&array.name);
            let name = if is_free { array.name.clone() } else { format!("output_{index}") };
            let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
            archive.start_file(name + ".npy", options.large_file(array.bytes.len() >= 1 << 31))?;
            write_array(array, &mut archive)?;
        }
        Ok(archive.finish()?.into_inner())
    };
    write().map_err(|reason: io::Error| Error::Data(format!("cannot write the arrays: {reason}")))
}

fn write_array(array: &Array, mut writer: impl Write) -> io::Result<()> {
    let no_type = || io::Error::other(format!("NumPy has no {} type", array.dtype));
    let (code, _) = TYPES.iter().find(|(_, dtype)| *dtype == array.dtype).ok_or_else(no_type)?;
    let kind = format!("<{code}").parse().map_err(io::Error::other)?;
    let shape: Vec<_> = array.shape.iter().map(|&dim| dim as u64).collect();
    npyz::WriteOptions::new_header_only()
        .dtype(DType::Plain(kind))
        .shape(&shape)
        .writer(&mut writer)
        .write_header_only()?;
    writer.write_all(&array.bytes)
}
