//! What is in a firmware file.

use std::path::Path;

use anyhow::Result;
use object::{Object, ObjectSegment, ObjectSymbol};

/// The parts of a firmware file that the tasks look at.
pub struct Image {
    /// The bytes that go to flash.
    pub flash_bytes: usize,
    /// The name of every symbol, demangled.
    pub symbols: Vec<String>,
}

impl Image {
    /// Reads the ELF file at `path`.
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = flatling_converter::read_file(path)?;
        let file = object::File::parse(&*bytes)?;
        let name = |symbol: object::Symbol| Ok(format!("{:#}", rustc_demangle::demangle(symbol.name()?)));
        Ok(Self {
            flash_bytes: file.segments().map(|segment| segment.file_range().1 as usize).sum(),
            symbols: file.symbols().map(name).collect::<Result<_>>()?,
        })
    }

    /// Whether the name of some symbol contains `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.symbols.iter().any(|symbol| symbol.contains(text))
    }
}
