//! NumPy's `.npy` and `.npz` files.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use flatling_runtime::TensorType;
use npyz::{DType, Endianness, NpyHeader, Order, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::column::{Column, Store, spool, to_row_major, width};
use super::{Array, bail};
use crate::limits::{ARRAY_HEADER_BYTES, unpacked_samples};
use crate::{Error, Result};

pub(super) const NPY_MAGIC: &[u8] = b"\x93NUMPY";
pub(super) const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// NumPy's kind and size for each type.
const TYPES: [(&str, TensorType); 14] = [
    ("f2", TensorType::Float16),
    ("f4", TensorType::Float32),
    ("f8", TensorType::Float64),
    ("i1", TensorType::Int8),
    ("i2", TensorType::Int16),
    ("i4", TensorType::Int32),
    ("i8", TensorType::Int64),
    ("u1", TensorType::Uint8),
    ("u2", TensorType::Uint16),
    ("u4", TensorType::Uint32),
    ("u8", TensorType::Uint64),
    ("b1", TensorType::Bool),
    ("c8", TensorType::Complex64),
    ("c16", TensorType::Complex128),
];

/// Named arrays, none of which is read before it is asked for.
pub(super) struct Archive<'a> {
    pub names: Vec<String>,
    members: Members<'a>,
}

enum Members<'a> {
    Memory(&'a [Array]),
    Npy(PathBuf),
    Npz(PathBuf, ZipArchive<BufReader<File>>),
}

impl<'a> Archive<'a> {
    pub fn of(arrays: &'a [Array]) -> Self {
        Self {
            names: arrays.iter().map(|array| array.name.clone()).collect(),
            members: Members::Memory(arrays),
        }
    }

    /// Opens a file of either kind.
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mut file, mut magic) = (BufReader::new(File::open(path)?), Vec::new());
        file.by_ref().take(NPY_MAGIC.len() as u64).read_to_end(&mut magic)?;
        if magic == NPY_MAGIC {
            return Ok(Self { names: vec!["input_0".into()], members: Members::Npy(path.into()) });
        }
        if !magic.starts_with(b"PK") {
            bail!("this is not an .npy or .npz file: save the samples with numpy.save or numpy.savez");
        }
        let zip = ZipArchive::new(file)?;
        let names = zip.file_names().map(|name| Ok(name?.into_owned())).collect::<io::Result<Vec<_>>>()?;
        if !names.is_empty() && !names.iter().any(|name| name.ends_with(".npy")) {
            bail!(
                "this archive has no NumPy arrays: save a spreadsheet as CSV, or unpack a zip file of samples"
            );
        }
        let names = names.iter().map(|name| name.trim_end_matches(".npy").into()).collect();
        Ok(Self { names, members: Members::Npz(path.into(), zip) })
    }

    /// The array at `index` among the names.
    pub fn array(&mut self, index: usize) -> io::Result<Stored> {
        let name = &self.names[index];
        match &mut self.members {
            Members::Memory(arrays) => {
                let Array { dtype, shape, bytes, .. } = arrays[index].clone();
                require_size(dtype, &shape, bytes.len() as u64)?;
                let whole = Column::new(name, dtype, Store::new(Cursor::new(bytes)), shape.iter().product());
                Ok(Stored { shape, whole })
            }
            Members::Npy(path) => {
                let file = File::open(path)?;
                let len = file.metadata()?.len();
                Stored::new(name, file, 0, len)
            }
            Members::Npz(path, zip) => member(name, path, zip, index)
                .map_err(|reason| io::Error::other(format!("array '{name}': {reason}"))),
        }
    }
}

/// Reads a member to its end, where its checksum is verified, and keeps a copy only if it is compressed.
fn member(
    name: &str,
    path: &Path,
    zip: &mut ZipArchive<BufReader<File>>,
    index: usize,
) -> io::Result<Stored> {
    let mut member = zip.by_index(index)?;
    let len = member.size();
    if let (CompressionMethod::Stored, Some(start)) = (member.compression(), member.data_start()) {
        let len = io::copy(&mut member, &mut io::sink())?;
        return Stored::new(name, File::open(path)?, start, len);
    }
    if len > unpacked_samples(fs::metadata(path)?.len()) {
        bail!("it unpacks to {len} bytes, far more than the file has: save it with numpy.save");
    }
    let mut copy = spool();
    let len = io::copy(&mut member.take(len.saturating_add(1)), &mut copy)?;
    Stored::new(name, copy.into_inner()?, 0, len)
}

fn require_size(dtype: TensorType, shape: &[usize], len: u64) -> io::Result<()> {
    let bytes = |least: usize| {
        shape.iter().fold(width(dtype) as u64, |len, &dim| len.saturating_mul(dim.max(least) as u64))
    };
    // An empty axis must not hide others that take forever to go through.
    if bytes(0) != len || bytes(1) > len.max(u32::MAX.into()) {
        bail!("its shape {shape:?} does not match its data: the file is damaged");
    }
    Ok(())
}

/// The header at the start of an `.npy` file. Its parser takes any size and depth of Python literal on trust.
fn read_header(mut file: impl Read) -> io::Result<NpyHeader> {
    let mut start = [0; NPY_MAGIC.len() + 2];
    file.read_exact(&mut start)?;
    let (mut len, width) = ([0; 4], if start[NPY_MAGIC.len()] == 1 { 2 } else { 4 });
    file.read_exact(&mut len[..width])?;
    let mut text = vec![0; (u32::from_le_bytes(len) as usize).min(ARRAY_HEADER_BYTES)];
    file.read_exact(&mut text)?;
    let numbers = text
        .split(|byte| !byte.is_ascii_digit())
        .filter_map(|digits| str::from_utf8(digits).ok()?.parse().ok());
    if text.iter().filter(|byte| b"{[(".contains(byte)).count() > 2 {
        bail!("its type is not numeric, but has fields: save it as a plain array of float32");
    } else if text.len() == ARRAY_HEADER_BYTES
        || numbers.filter(|&number| number > 0).try_fold(1, u64::checked_mul).is_none()
    {
        bail!("its shape does not match its data: the file is damaged");
    }
    NpyHeader::from_reader(&[&start, &len[..width], &text].concat()[..])
}

/// An array that is not in memory.
pub(super) struct Stored {
    pub shape: Vec<usize>,
    /// Has the array as its one sample.
    pub whole: Column,
}

impl Stored {
    /// The `.npy` file in the `len` bytes of `medium` from `start`.
    fn new(
        name: &str,
        mut medium: impl Read + Seek + Send + 'static,
        start: u64,
        len: u64,
    ) -> io::Result<Self> {
        medium.seek(SeekFrom::Start(start))?;
        let header = read_header(medium.by_ref().take(len))?;
        let known = match header.dtype() {
            DType::Plain(kind) => {
                let found = TYPES.iter().find(|(code, _)| kind.to_string()[1..] == **code);
                found.map(|&(_, dtype)| (dtype, kind.endianness() == Endianness::Big))
            }
            _ => None,
        };
        let Some((dtype, is_big_endian)) = known else {
            bail!("the type {} is not numeric, or not portable: save it as float32", header.dtype().descr());
        };
        let shape: Vec<_> = header.shape().iter().map(|&dim| dim as usize).collect();
        let data = medium.stream_position()?;
        require_size(dtype, &shape, start + len - data)?;
        let reversed_axes = if header.order() == Order::Fortran { shape.clone() } else { Vec::new() };
        let elements = shape.iter().fold(1, |elements: usize, &dim| elements.saturating_mul(dim));
        let column = Column::new(name, dtype, Store::new(medium), elements);
        Ok(Self { shape, whole: Column { start: data, is_big_endian, reversed_axes, ..column } })
    }

    pub fn into_array(self) -> io::Result<Array> {
        let bytes = self.whole.read(0)?;
        Ok(Array { name: self.whole.name, dtype: self.whole.dtype, shape: self.shape, bytes })
    }

    /// A sample for each index along the first axis.
    pub fn into_rows(self) -> io::Result<Column> {
        let (rows, whole) = (self.shape.first().copied().unwrap_or(1), self.whole);
        let elements = whole.elements.checked_div(rows).unwrap_or(0);
        let Some((_, inner @ [_, ..])) = whole.reversed_axes.split_first() else {
            return Ok(Column { elements, stride: elements, reversed_axes: Vec::new(), ..whole });
        };
        let (store, reversed_axes) = (gather_rows(&whole, rows, elements)?, inner.to_vec());
        Ok(Column { store, start: 0, elements, stride: elements, reversed_axes, ..whole })
    }
}

/// Copies an array whose rows are interleaved so that they follow each other, one tile at a time.
fn gather_rows(whole: &Column, rows: usize, elements: usize) -> io::Result<Store> {
    const TILE: usize = 256;
    let (width, mut copy) = (width(whole.dtype), spool().into_inner()?);
    let tiles = |len: usize| (0..len).step_by(TILE).map(move |start| start..len.min(start + TILE));
    for (down, across) in
        tiles(rows).flat_map(|down| tiles(elements).map(move |across| (down.clone(), across)))
    {
        let mut tile = vec![0; down.len() * across.len() * width];
        for (run, element) in tile.chunks_mut(down.len() * width).zip(across.clone()) {
            whole.store.read(whole.start + ((element * rows + down.start) * width) as u64, run)?;
        }
        let tile = to_row_major(&tile, &[down.len(), across.len()], width);
        for (run, row) in tile.chunks(across.len() * width).zip(down) {
            copy.seek(SeekFrom::Start(((row * elements + across.start) * width) as u64))?;
            copy.write_all(run)?;
        }
    }
    Ok(Store::new(copy))
}

/// An `.npz` file of `arrays`, in their order. An array whose name is empty or taken is called `output_N`.
pub fn to_npz(arrays: &[Array]) -> Result<Vec<u8>> {
    let mut file = Cursor::new(Vec::new());
    write_npz(arrays.iter().map(|array| (array, &array.bytes[..])), &mut file)
        .map_err(|reason| Error::Data(format!("cannot write the arrays: {reason}")))?;
    Ok(file.into_inner())
}

/// Writes each array with the bytes that come with it, instead of its own.
pub(super) fn write_npz<'a>(
    arrays: impl Iterator<Item = (&'a Array, impl Read)>,
    file: impl Write + Seek,
) -> io::Result<()> {
    let (mut archive, mut taken) = (ZipWriter::new(file), HashSet::new());
    for (index, (array, bytes)) in arrays.enumerate() {
        let is_free = !array.name.is_empty() && taken.insert(&array.name);
        let name = if is_free { array.name.clone() } else { format!("output_{index}") };
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        let is_large = array.shape.iter().product::<usize>() * width(array.dtype) >= 1 << 31;
        archive.start_file(name + ".npy", options.large_file(is_large))?;
        write_npy(array, bytes, &mut archive)?;
    }
    archive.finish()?.flush()
}

/// Writes `array` with `bytes` instead of its own.
pub(super) fn write_npy(array: &Array, mut bytes: impl Read, mut writer: impl Write) -> io::Result<()> {
    let Some((code, _)) = TYPES.iter().find(|(_, dtype)| *dtype == array.dtype) else {
        bail!("NumPy has no {} type", array.dtype);
    };
    let kind = format!("<{code}").parse().map_err(io::Error::other)?;
    let shape: Vec<_> = array.shape.iter().map(|&dim| dim as u64).collect();
    npyz::WriteOptions::new_header_only()
        .dtype(DType::Plain(kind))
        .shape(&shape)
        .writer(&mut writer)
        .write_header_only()?;
    io::copy(&mut bytes, &mut writer).map(drop)
}
