//! Whole files in and out.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use crate::limits::FILE_BYTES;
use crate::{Error, Result};

/// The bytes of the file or the pipe at `path`.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    read_whole(path).map_err(Error::io("read", path))
}

/// Like [`read_file`], for a caller that names the file itself.
pub(crate) fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let check = |len: u64| {
        let reason = || format!("it is larger than {} GiB, which is the limit", FILE_BYTES >> 30);
        if len > FILE_BYTES { Err(io::Error::other(reason())) } else { Ok(len as usize) }
    };
    let (file, mut bytes) = (open(path)?, Vec::new());
    bytes.try_reserve_exact(check(file.metadata()?.len())?)?;
    check(file.take(FILE_BYTES + 1).read_to_end(&mut bytes)? as u64)?;
    Ok(bytes)
}

/// Opens a file or a pipe. A device such as `/dev/zero` may never end.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_char_device(&fs::metadata(path)?.file_type()) {
        return Err(io::Error::other("it is a device, not a file or a pipe"));
    }
    File::open(path)
}

/// The folder that the file at `path` is in.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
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
        let mut file = tempfile::Builder::new()
            .prefix(".flatling-")
            .make_in(folder_of(&path), |path| File::create_new(path))?;
        if let Some(metadata) = &existing {
            file.as_file().set_permissions(metadata.permissions())?;
        }
        fill(file.as_file_mut())?;
        // A network file system may report a full disk only now, and a crash must not leave neither file.
        if existing.is_some() {
            file.as_file().sync_data()?;
        }
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(Error::io("write", path))
}
