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
///
/// On Linux the new file has no name until it is whole, so even a process that is killed leaves
/// nothing behind.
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
    let fill = |new: &mut File| {
        metadata.map_or(Ok(()), |old| new.set_permissions(old.permissions()))?;
        write(new)
    };
    let mut beside = tempfile::Builder::new();
    beside.prefix(".snowq");
    #[cfg(target_os = "linux")]
    if let Some(mut new) = nameless::create(&folder) {
        if let Err(error) = fill(&mut new) {
            let len = new.metadata().map_or(0, |new| new.len());
            close_nameless(new, len);
            return Err(error);
        }
        // A link cannot take the place of a file, as a rename can.
        return Ok(beside.make_in(folder, |path| nameless::link(&new, path))?.persist(target)?);
    }
    let mut new = beside.make_in(folder, |path| File::create_new(path))?;
    fill(new.as_file_mut())?;
    new.persist(target)?;
    Ok(())
}

/// Closes a `file` of `len` bytes that has no name. The system takes about 0.1 s to free each gigabyte,
/// so a thread waits for that and the query does not.
pub(crate) fn close_nameless(file: impl Send + 'static, len: u64) {
    if len > 32 << 20 {
        // If no thread can be had, the file is closed here.
        _ = std::thread::Builder::new().spawn(move || drop(file));
    }
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    /// A file in `folder` with no name, if the file system has such and it can be given one later.
    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?.into();
        descriptor(&file).exists().then_some(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, descriptor(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn descriptor(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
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
