//! The zip archive of labels and vocabularies that may follow a model in its file.

use std::io::Cursor;

use zip::result::ZipResult;
use zip::{ZipArchive, ZipWriter};

use crate::{Error, Result};

/// `model` followed by the files of `archive`. Their offsets count from the start of the whole.
pub(super) fn append(model: Vec<u8>, archive: &[u8]) -> Result<Vec<u8>> {
    let copy = || -> ZipResult<_> {
        let mut files = ZipArchive::new(Cursor::new(archive))?;
        let mut end = Cursor::new(model);
        end.set_position(end.get_ref().len() as u64);
        let mut writer = ZipWriter::new(end);
        (0..files.len()).try_for_each(|index| writer.raw_copy_file(files.by_index_raw(index)?))?;
        Ok(writer.finish()?.into_inner())
    };
    copy().map_err(|reason| Error::Source(format!("the files attached to the model are damaged: {reason}")))
}
