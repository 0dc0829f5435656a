//! Memory for pages, used again and again.
//!
//! The `parquet` crate allocates and clears memory for each page, and the system then has to fault
//! that in, which together take a tenth of a scan. So the two common codecs are called from here.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::file::metadata::ColumnChunkMetaData;
use zstd::bulk::Decompressor;

use super::Damage;

/// The memory that one scan's pages have given back, and its idle zstd decoders.
#[derive(Clone, Default)]
pub(super) struct Buffers(Arc<Mutex<Idle>>);

#[derive(Default)]
struct Idle {
    memory: Vec<Vec<u8>>,
    decoders: Vec<Decompressor<'static>>,
    /// The bytes that are lent.
    lent: usize,
}

/// The first `len` bytes of some memory, which goes back `home`.
struct Lent {
    memory: Vec<u8>,
    len: usize,
    home: Buffers,
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.memory[..self.len]
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let mut idle = self.home.lock();
        idle.memory.push(std::mem::take(&mut self.memory));
        idle.lent -= self.len;
    }
}

impl Buffers {
    fn lock(&self) -> MutexGuard<'_, Idle> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The bytes that `fill` writes into room for `len`, and counts.
    pub fn filled(
        &self,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> io::Result<usize>,
    ) -> io::Result<Bytes> {
        // Sizes come in steps, and the memory that was used last is the likeliest to be in the cache.
        let size = len.next_multiple_of((len.next_power_of_two() / 4).max(1));
        let mut free = self.lock();
        let found = free.memory.iter().rposition(|memory| (len..=2 * size).contains(&memory.len()));
        let memory = found.map(|at| free.memory.remove(at));
        drop(free);
        let memory = memory.unwrap_or_else(|| vec![0; size]);
        let mut lent = Lent { memory, len: 0, home: self.clone() };
        lent.len = fill(&mut lent.memory[..len])?;
        self.lock().lent += lent.len;
        Ok(Bytes::from_owner(lent))
    }

    /// The bytes of the pages that are in use.
    pub fn size(&self) -> usize {
        self.lock().lent
    }

    /// Whether [`decompress`](Self::decompress) knows `codec`.
    pub fn knows(codec: Compression) -> bool {
        matches!(codec, Compression::SNAPPY | Compression::ZSTD(_))
    }

    /// `page` of `chunk`, with all but its first `kept` bytes decompressed.
    pub fn decompress(
        &self,
        chunk: &ColumnChunkMetaData,
        page: &Bytes,
        kept: usize,
    ) -> Result<Bytes, Damage> {
        /// A page's header cannot state more.
        const LONGEST: usize = i32::MAX as usize;
        let (levels, packed) = page.split_at_checked(kept).ok_or("a page is too short")?;
        let unpack = |room: usize, into: &mut dyn FnMut(&mut [u8]) -> io::Result<usize>| {
            self.filled(kept + room.min(LONGEST), |out| {
                out[..kept].copy_from_slice(levels);
                Ok(kept + into(&mut out[kept..])?)
            })
        };
        let unpacked = if packed.is_empty() {
            Ok(page.clone())
        } else if chunk.compression() == Compression::SNAPPY {
            let room = snap::raw::decompress_len(packed).unwrap_or_default();
            unpack(room, &mut |out| Ok(snap::raw::Decoder::new().decompress(packed, out)?))
        } else {
            // A frame need not say its size. Room that is never touched costs nothing.
            let room =
                Decompressor::upper_bound(packed).unwrap_or(chunk.uncompressed_size() as usize);
            let idle = self.lock().decoders.pop();
            idle.map_or_else(Decompressor::new, Ok).and_then(|mut decoder| {
                let unpacked = unpack(room, &mut |out| decoder.decompress_to_buffer(packed, out));
                self.lock().decoders.push(decoder);
                unpacked
            })
        };
        unpacked.map_err(|cause| Damage(cause.to_string()))
    }
}
