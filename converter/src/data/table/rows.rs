//! The rows of a text file, whatever parts its cells.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder, Terminator};
use encoding_rs_io::DecodeReaderBytes;

use super::numbers::is_number;

/// A row with something in it.
#[derive(Clone, Default)]
pub(in crate::data) struct Row {
    /// Counted from 1.
    pub line: usize,
    /// Trimmed, and up to the last that is not empty.
    pub cells: Vec<String>,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

pub(in crate::data) struct Rows<'a> {
    pub delimiter: u8,
    reader: csv::Reader<Box<dyn Read + 'a>>,
    record: ByteRecord,
}

impl<'a> Rows<'a> {
    /// Opens a file with the delimiter that finds the most numbers at its start.
    pub fn open(path: &Path, decimal: Option<char>) -> io::Result<Self> {
        let (mut text, mut start) = (DecodeReaderBytes::new(File::open(path)?), Vec::new());
        text.by_ref().take(1 << 15).read_to_end(&mut start)?;
        let newline = if start.contains(&b'\n') || !start.contains(&b'\r') { b'\n' } else { b'\r' };
        let merit = |&delimiter: &u8| {
            let cells: Vec<_> =
                Rows::new(&start[..], delimiter, newline).flatten().flat_map(|row| row.cells).collect();
            let numbers = cells.iter().filter(|cell| is_number(cell)).count();
            match delimiter {
                // These two also occur within cells.
                b',' if decimal == Some(',') => (numbers.min(1), 0),
                b' ' => (numbers, 0),
                _ => (numbers, cells.len()),
            }
        };
        // The last of equals wins.
        let delimiter = b" ,|;\t".iter().copied().max_by_key(merit).unwrap_or(b',');
        Ok(Self::new(io::Cursor::new(start).chain(text), delimiter, newline))
    }

    fn new(text: impl Read + 'a, delimiter: u8, newline: u8) -> Self {
        // With one kind of line end, and one after the last row too, the reader's position gives a row's line.
        let text: Box<dyn Read> = Box::new(text.chain(io::Cursor::new([newline])));
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(delimiter).terminator(Terminator::Any(newline));
        Self { delimiter, reader: builder.from_reader(text), record: ByteRecord::new() }
    }
}

impl Iterator for Rows<'_> {
    type Item = io::Result<Row>;

    fn next(&mut self) -> Option<io::Result<Row>> {
        loop {
            match self.reader.read_byte_record(&mut self.record) {
                Ok(more) => more.then_some(())?,
                Err(error) => return Some(Err(error.into())),
            }
            let trim = |cell: Cow<str>| {
                cell.trim_matches(|letter: char| {
                    letter.is_whitespace() || "\"\u{feff}\u{1a}".contains(letter)
                })
                .into()
            };
            let mut cells: Vec<String> = self.record.iter().map(String::from_utf8_lossy).map(trim).collect();
            if self.delimiter == b' ' {
                cells.retain(|cell| !cell.is_empty());
            }
            cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
            if !cells.is_empty() {
                let position = self.reader.position();
                return Some(Ok(Row { line: (position.line() - 1).max(position.record()) as usize, cells }));
            }
        }
    }
}
