//! Cuts a file into chunks of whole lines, which are read in any order.
//!
//! A line belongs to the chunk that holds its first byte. JSON has no line break inside a string, so
//! each worker finds its lines without the others.

use std::ops::Range;

use memchr::memchr;

use super::{Fault, JsonlFile};
use crate::Result;
use crate::data::Buffer;

/// The bytes of a chunk: few enough to stay in the cache while they are parsed.
pub(super) const BYTES: usize = 256 << 10;
/// The longest line. It keeps every offset in a chunk within a `u32`.
pub(super) const MAX_LINE_BYTES: usize = 128 << 20;
/// The bytes on each side of the lines, so that a value can be loaded as whole words and vectors.
pub(super) const PADDING: usize = 64;
/// The bytes that are read past a chunk at first, for the rest of its last line.
const OVERHANG: usize = 2 << 10;

pub(super) fn too_long() -> String {
    format!("a row is longer than {} MiB", MAX_LINE_BYTES >> 20)
}

/// The number of chunks in `data`.
pub(super) fn count(data: &Range<u64>) -> usize {
    (data.end - data.start).div_ceil(BYTES as u64) as usize
}

/// Whole lines of a file, in memory.
#[derive(Default)]
pub(super) struct Chunk {
    /// Invariant: it has [`PADDING`] bytes on each side of `lines`.
    pub bytes: Buffer<u8>,
    /// The lines that have not been parsed. Each ends with LF.
    pub lines: Range<usize>,
    /// What is wrong with the line after them.
    pub fault: Option<Fault>,
    /// The offset in the file of the byte after the first padding.
    origin: u64,
}

impl Chunk {
    /// Becomes the chunk that has this `number` in the `data` of `file`.
    pub fn read(&mut self, file: &JsonlFile, data: &Range<u64>, number: usize) -> Result<()> {
        // The byte before the chunk tells whether a line starts with it.
        let before = usize::from(number > 0);
        self.origin = data.start + number as u64 * BYTES as u64 - before as u64;
        (self.lines, self.fault) = (PADDING..PADDING, None);
        let mut end = self.fill(file, data, PADDING, before + BYTES + OVERHANG)?;
        let last = end.min(PADDING + before + BYTES) - 1;
        let start = match memchr(b'\n', &self.bytes[PADDING..last]) {
            _ if number == 0 => PADDING,
            Some(at) => PADDING + at + 1,
            None => return Ok(()),
        };
        let mut searched = last;
        let newline = loop {
            if let Some(at) = memchr(b'\n', &self.bytes[searched..end]) {
                break searched + at;
            } else if self.offset(end) == data.end {
                self.bytes[end] = b'\n';
                break end;
            } else if end - last > MAX_LINE_BYTES {
                let whole = memchr::memrchr(b'\n', &self.bytes[start..last]).map_or(0, |at| at + 1);
                (self.lines, self.fault) =
                    (start..start + whole, Some(self.fault_at(last, too_long())));
                return Ok(());
            }
            (searched, end) = (end, self.fill(file, data, end, (end - last).min(16 * BYTES))?);
        };
        self.lines = start..newline + 1;
        Ok(())
    }

    /// Reads up to `more` bytes to `at`, and gives their end.
    fn fill(
        &mut self,
        file: &JsonlFile,
        data: &Range<u64>,
        at: usize,
        more: usize,
    ) -> Result<usize> {
        let offset = self.offset(at);
        let end = at + (data.end - offset).min(more as u64) as usize;
        self.bytes.resize_for_overwrite(end + 1 + PADDING);
        if file.input.read(offset, &mut self.bytes[at..end])? < end - at {
            return Err(file.input.shrunk());
        }
        Ok(end)
    }

    /// The offset in the file of `bytes[at]`.
    pub fn offset(&self, at: usize) -> u64 {
        self.origin + (at - PADDING) as u64
    }

    /// A fault of the line that holds `bytes[at]`.
    pub fn fault_at(&self, at: usize, reason: String) -> Fault {
        Fault { offset: self.offset(at), column: None, reason }
    }
}
