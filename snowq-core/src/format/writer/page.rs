//! A buffer for text that is written in pieces of a fixed size.

use std::io::{self, Write};

/// The size of a copy. One of a fixed size needs neither a call nor a branch on the length.
pub const WINDOW: usize = 32;

/// Text, and room after it that a writer may fill with more than it means to keep.
#[derive(Default)]
pub struct Page {
    /// Never shortened, so room is zeroed only once.
    bytes: Vec<u8>,
    /// How many of the bytes are text.
    pub(super) len: usize,
}

impl Page {
    pub fn text(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// The text, and then at least `more` bytes and a [`WINDOW`].
    #[inline]
    pub(super) fn with_room(&mut self, more: usize) -> &mut [u8] {
        let size = self.len + more + WINDOW;
        if self.bytes.len() < size {
            self.bytes.resize(size, 0);
        }
        &mut self.bytes
    }

    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        let start = self.len;
        self.with_room(text.len())[start..][..text.len()].copy_from_slice(text);
        self.len += text.len();
    }
}

impl Write for Page {
    #[inline]
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.push(text);
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Copies the first `len` bytes of `from`, and perhaps more, up to `SIZE` in all.
#[inline(always)]
pub fn copy<const SIZE: usize>(from: &[u8], len: usize, to: &mut [u8]) {
    match (from.first_chunk::<SIZE>(), to.first_chunk_mut()) {
        (Some(from), Some(to)) if len <= SIZE => *to = *from,
        _ => copy_exactly(&from[..len], to),
    }
}

/// Inlined, this would be merged with the fixed copy into one call of variable length.
#[inline(never)]
#[cold]
fn copy_exactly(from: &[u8], to: &mut [u8]) {
    to[..from.len()].copy_from_slice(from);
}
