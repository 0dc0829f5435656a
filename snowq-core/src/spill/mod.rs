//! Temporary files, for what does not fit in memory.
//!
//! A file has no name, so only this process can reach it, and the system removes it when it is closed
//! or the process ends in any way. It is closed once nothing that is [`Stored`] in it is wanted.

mod codec;
mod rows;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use self::codec::{Decoder, Encoder};
pub(crate) use self::rows::{Block, Spool, SpoolReader};
use crate::Result;
use crate::data::{Buffer, Strings};
use crate::exec::ExecutionContext;
use crate::format::{Input, close_nameless};

/// One operator's files. Workers that write at once each have their own, since a system writes to
/// one file on one thread at a time.
pub(crate) struct SpillFiles {
    folder: PathBuf,
    /// Each file that nobody is writing to, with its length.
    idle: Mutex<Vec<(Arc<Temporary>, u64)>>,
    /// The dictionaries that stored codes point into, which stay in memory.
    dictionaries: Mutex<Vec<Arc<Strings>>>,
}

/// Some bytes in a temporary file.
#[derive(Clone)]
pub(crate) struct Stored {
    file: Arc<Temporary>,
    offset: u64,
    pub len: usize,
}

/// A file, which is there until this is dropped.
struct Temporary(Option<Input>);

impl std::ops::Deref for Temporary {
    type Target = Input;

    fn deref(&self) -> &Input {
        self.0.as_ref().expect("only `drop` takes it")
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let len = self.len().unwrap_or(0);
        close_nameless(self.0.take(), len);
    }
}

impl SpillFiles {
    /// No file is made until something is stored.
    pub fn new(ctx: &ExecutionContext) -> Self {
        SpillFiles {
            folder: ctx.temp_dir(),
            idle: Mutex::default(),
            dictionaries: Mutex::default(),
        }
    }

    /// Stores what `write` puts together in `scratch`.
    pub fn store(
        &self,
        scratch: &mut Buffer<u8>,
        write: impl FnOnce(&mut Encoder<'_>),
    ) -> Result<Stored> {
        scratch.clear();
        write(&mut Encoder::new(scratch, &self.dictionaries));
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = idle().pop();
        let (file, offset) = match taken {
            Some(idle) => idle,
            None => (Arc::new(Temporary(Some(Input::temporary(&self.folder)?))), 0),
        };
        file.append(scratch)?;
        idle().push((Arc::clone(&file), offset + scratch.len() as u64));
        Ok(Stored { file, offset, len: scratch.len() })
    }

    /// Reads `stored` into `scratch`, to be taken apart in the order that it was written.
    pub fn load<'a>(&'a self, stored: &Stored, scratch: &'a mut Buffer<u8>) -> Result<Decoder<'a>> {
        scratch.resize_for_overwrite(stored.len);
        if stored.file.read(stored.offset, scratch)? < stored.len {
            return Err(stored.file.error(io::ErrorKind::UnexpectedEof.into()));
        }
        Ok(Decoder::new(scratch, &self.dictionaries))
    }
}

/// Has the allocator give back what spilling has freed. glibc otherwise keeps about as much as was
/// held, in pieces that the next load of rows does not fit.
#[allow(unsafe_code)]
pub(crate) fn give_back_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
    // SAFETY: this touches only memory that is free, and any argument is valid.
    unsafe {
        libc::malloc_trim(0);
    }
}
