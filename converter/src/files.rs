//! Whole files in and out.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::Path;

use crate::{Error, Result};

/// The bytes of the file at `path`.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(Error::io("read", path))
}

/// Writes a file so that it appears whole or not at all. An older file survives any failure.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically_with(path, |file| file.write_all(bytes))
}

/// Like [`write_atomically`], for contents that `fill` writes piece by piece.
pub(crate) fn write_atomically_with(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<()> {
    let write = || {
        // Renaming would replace a link, or a device such as /dev/null, instead of writing to it.
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let existing = fs::metadata(&path).ok();
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            let (mut target, mut whole) = (File::create(path)?, tempfile::tempfile()?);
            fill(&mut whole)?;
            whole.rewind()?;
            return io::copy(&mut whole, &mut target).map(drop);
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        if let Some(metadata) = existing {
            file.as_file().set_permissions(metadata.permissions())?;
        }
        fill(file.as_file_mut())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(Error::io("write", path))
}
