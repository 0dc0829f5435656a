//! Writes a file so that a failure leaves the old one as it was.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

/// Lets `write` fill a new file, which then takes the place of the one at `path`.
///
/// Symbolic links are followed and kept. A device, a pipe or an open descriptor such as
/// `/dev/stdout` is written in place.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    replace(path, write).map_err(|error| blame(path, error))
}

/// The [`Error`] inside `error`, if the rows that were being written failed. Otherwise the fault is
/// with the file at `path`.
pub fn blame(path: &Path, error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|source| Error::Io { path: path.to_owned(), source })
}

fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    // Opening the old file also refuses one that may not be written.
    let old = match File::options().append(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        old => Some(old?),
    };
    let metadata = old.as_ref().map(File::metadata).transpose()?;
    let is_file = metadata.as_ref().is_none_or(fs::Metadata::is_file);
    let target = if is_file { follow_links(path)? } else { None };
    let Some((folder, target)) = target else {
        return write(&mut old.ok_or(io::ErrorKind::NotFound)?);
    };
    drop(old);
    let create = |path: &Path| File::create_new(path);
    let mut new = tempfile::Builder::new().prefix(".snowq").make_in(folder, create)?;
    if let Some(metadata) = metadata {
        new.as_file().set_permissions(metadata.permissions())?;
    }
    write(new.as_file_mut())?;
    new.persist(target)?;
    Ok(())
}

/// The folder and the path that `path` leads to, or `None` if it names an open descriptor.
fn follow_links(path: &Path) -> io::Result<Option<(PathBuf, PathBuf)>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let folder = path.parent().unwrap_or(&path).canonicalize()?;
        if folder.starts_with("/proc") || folder == Path::new("/dev/fd") {
            return Ok(None);
        }
        match fs::read_link(&path) {
            Ok(next) => path = folder.join(next),
            Err(_) => return Ok(Some((folder, path))),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}
