//! The bytes of a file, read by position.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// An open file that many threads read at once.
#[derive(Debug)]
pub(super) struct Input {
    path: PathBuf,
    file: File,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let error = |source| Error::Io { path: path.to_owned(), source };
        let file = File::open(path).map_err(error)?;
        let metadata = file.metadata().map_err(error)?;
        if metadata.is_file() && metadata.len() > 0 {
            return Ok(Input { path: path.to_owned(), file });
        }
        // A pipe gives its bytes once and in order, and a file of the kernel's has no length.
        Input::spool(path, file)
    }

    /// A temporary copy of `reader`, which goes by `path`.
    pub fn spool(path: &Path, mut reader: impl io::Read) -> Result<Self> {
        let error = |source| Error::Io { path: path.to_owned(), source };
        let mut file = tempfile::tempfile().map_err(error)?;
        io::copy(&mut reader, &mut file).map_err(error)?;
        Ok(Input { path: path.to_owned(), file })
    }

    /// The bytes in order, from the first.
    #[cfg(feature = "decode")]
    pub fn into_reader(mut self) -> Result<File> {
        io::Seek::rewind(&mut self.file).map_err(|source| self.error(source))?;
        Ok(self.file)
    }

    /// The bytes of `file`, under the same name.
    #[cfg(feature = "decode")]
    pub fn replaced_by(self, file: File) -> Self {
        Input { file, ..self }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The length of the file now.
    pub fn len(&self) -> Result<u64> {
        Ok(self.file.metadata().map_err(|source| self.error(source))?.len())
    }

    /// Reads from `offset` into `out`, and counts the bytes. They are fewer only at the end.
    pub fn read(&self, offset: u64, out: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < out.len() {
            let (rest, at) = (&mut out[filled..], offset + filled as u64);
            #[cfg(unix)]
            let outcome = std::os::unix::fs::FileExt::read_at(&self.file, rest, at);
            #[cfg(windows)]
            let outcome = std::os::windows::fs::FileExt::seek_read(&self.file, rest, at);
            match outcome {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(self.error(error)),
            }
        }
        Ok(filled)
    }

    pub fn error(&self, source: io::Error) -> Error {
        Error::Io { path: self.path.clone(), source }
    }
}
