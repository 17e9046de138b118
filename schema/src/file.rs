//! Rules of the format that its declaration cannot express.

use crate::read::Follow;
use crate::view::{Buffer, Model, OperatorCode};
use crate::{BuiltinOperator, FILE_IDENTIFIER, FORMAT_VERSION, ReadError};

impl<'a> Model<'a> {
    /// Whether `bytes` start like a `.tflite` file.
    pub fn is_identified(bytes: &[u8]) -> bool {
        bytes.get(4..8) == Some(FILE_IDENTIFIER.as_bytes())
    }

    /// Opens a file. Only the header is read here; the rest is checked as it is reached.
    pub fn read(bytes: &'a [u8]) -> Result<Self, ReadError> {
        if !Self::is_identified(bytes) {
            return Err(ReadError::NotTflite);
        }
        let model = Self::follow(bytes, 0)?;
        match model.version()? {
            FORMAT_VERSION => Ok(model),
            other => Err(ReadError::Version(other)),
        }
    }

    /// The contents of the metadata entry called `name`.
    pub fn find_metadata(&self, name: &str) -> Result<Option<&'a [u8]>, ReadError> {
        for entry in self.metadata()?.iter() {
            let entry = entry?;
            if entry.name()? == name {
                return self.buffers()?.get(entry.buffer()? as usize)?.contents().map(Some);
            }
        }
        Ok(None)
    }
}

impl<'a> Buffer<'a> {
    /// The bytes, whether they are inside the flatbuffer or appended to it.
    pub fn contents(&self) -> Result<&'a [u8], ReadError> {
        let offset = self.offset()?;
        if offset <= 1 {
            return self.data();
        }
        let position = |value| usize::try_from(value).unwrap_or(usize::MAX);
        let range = position(offset)..position(offset.saturating_add(self.size()?));
        self.0.file().get(range).ok_or(ReadError::OutOfBounds)
    }
}

impl OperatorCode<'_> {
    /// The operator, from whichever of the two code fields holds it.
    pub fn operator(&self) -> Result<BuiltinOperator, ReadError> {
        BuiltinOperator::try_from(self.code()?.max(self.narrow_code()?.into()))
    }
}

#[cfg(feature = "write")]
impl crate::owned::OperatorCode {
    /// An entry that old and new readers both understand.
    pub fn new(operator: BuiltinOperator, version: i32) -> Self {
        let code = operator as i32;
        Self { narrow_code: i8::try_from(code).unwrap_or(i8::MAX), code, version, ..Self::default() }
    }
}
