//! The bytes of a file, read by position.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::glob::matching_files;
use crate::error::Position;
use crate::{Error, Result};

/// An open file that many threads read at once.
#[derive(Debug)]
pub(crate) struct Input {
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

    /// A new file in `folder` that has no name, and goes by the folder's.
    pub fn temporary(folder: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).map_err(|source| spill_error(folder, source))?;
        #[cfg(unix)]
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))
            .map_err(|source| spill_error(folder, source))?;
        Ok(Input { path: folder.to_owned(), file })
    }

    /// Adds `bytes` to the end of a [`temporary`](Self::temporary) file that has not been read.
    pub fn append(&self, bytes: &[u8]) -> Result<()> {
        io::Write::write_all(&mut &self.file, bytes)
            .map_err(|source| spill_error(&self.path, source))
    }

    /// A temporary copy of `reader`, which goes by `path`.
    pub fn spool(path: &Path, mut reader: impl io::Read) -> Result<Self> {
        let error = |source| Error::Io { path: path.to_owned(), source };
        let mut file = tempfile::tempfile().map_err(error)?;
        io::copy(&mut reader, &mut file).map_err(error)?;
        Ok(Input { path: path.to_owned(), file })
    }

    /// A temporary copy of what a reader makes of the file. If the reader fails, the error has the
    /// line that it had reached, and starts with any `failure`.
    #[cfg(feature = "decode")]
    pub fn through<R: io::Read>(
        self,
        failure: &str,
        reader: impl FnOnce(File) -> io::Result<R>,
    ) -> Result<Self> {
        use io::{Seek, Write};

        let Input { path, mut file } = self;
        let error = |source| Error::Io { path: path.clone(), source };
        let mut reader = file.rewind().and_then(|()| reader(file)).map_err(error)?;
        let mut copy = tempfile::tempfile().map_err(error)?;
        let (mut buffer, mut breaks) = (vec![0; 256 << 10], [0, 0]);
        let cause = loop {
            let bytes = match reader.read(&mut buffer) {
                Ok(0) => return Ok(Input { path, file: copy }),
                Ok(len) => &buffer[..len],
                Err(cause) => break cause,
            };
            copy.write_all(bytes).map_err(error)?;
            // Returns count only in a file that has no newline.
            breaks[0] += memchr::memchr_iter(b'\n', bytes).count();
            if breaks[0] == 0 {
                breaks[1] += memchr::memchr_iter(b'\r', bytes).count();
            }
        };
        let line = 1 + breaks[usize::from(breaks[0] == 0)] as u64;
        let reason = format!("{failure}{}{cause}", if failure.is_empty() { "" } else { ": " });
        Err(Error::Csv { path, line, column: None, text: String::new(), reason })
    }

    /// Another `file` that goes by the same path.
    #[cfg(feature = "json")]
    pub fn replaced(&self, file: File) -> Self {
        Input { path: self.path.clone(), file }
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

    /// The first few bytes, which tell most formats.
    pub fn start(&self) -> Result<Vec<u8>> {
        let mut bytes = [0; 8];
        let len = self.read(0, &mut bytes)?;
        Ok(bytes[..len].to_vec())
    }

    /// The error for a fault of the whole file, or of a whole column.
    pub fn fault(&self, column: Option<&str>, reason: String) -> Error {
        let (path, column) = (self.path.clone(), column.map(str::to_owned));
        Error::Data { path, position: Position::Whole, column, reason }
    }

    /// The error for bytes that were there when the scan began, and are not now.
    #[cfg(any(feature = "arrow", feature = "json"))]
    pub fn shrunk(&self) -> Error {
        self.fault(None, "the file became shorter while it was being read".to_owned())
    }

    pub fn error(&self, source: io::Error) -> Error {
        Error::Io { path: self.path.clone(), source }
    }
}

fn spill_error(folder: &Path, cause: io::Error) -> Error {
    let source = io::Error::new(cause.kind(), format!("cannot spill to this folder: {cause}"));
    Error::Io { path: folder.to_owned(), source }
}

/// The open files of one table.
pub(super) struct Inputs {
    /// The glob that found them.
    pub pattern: Option<Arc<Path>>,
    pub first: Input,
    pub later: Vec<Input>,
}

impl Inputs {
    /// The file at `path` or, if there is none and it is a glob, those that match.
    pub fn open(path: &Path) -> Result<Self> {
        let Some((first, later)) = matching_files(path)? else {
            return Ok(Input::open(path)?.into());
        };
        let first = Input::open(&first)?;
        let later = later.iter().map(|path| Input::open(path)).collect::<Result<_>>()?;
        Ok(Inputs { pattern: Some(path.into()), first, later })
    }

    /// The path or the glob that they were opened by.
    pub fn path(&self) -> &Path {
        self.pattern.as_deref().unwrap_or(self.first.path())
    }

    pub fn into_iter(self) -> impl Iterator<Item = Input> {
        std::iter::once(self.first).chain(self.later)
    }
}

impl From<Input> for Inputs {
    fn from(first: Input) -> Self {
        Inputs { pattern: None, first, later: Vec::new() }
    }
}
