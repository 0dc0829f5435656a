//! Cuts a file into blocks of whole rows, one for each chunk of its bytes.
//!
//! Workers read and mark their chunks at once. Then each takes a short turn, in the order of the
//! chunks, to collect the unfinished row and the line count of the last and to leave its own.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use memchr::memchr_iter;

use super::fault::excerpt;
use super::header::Header;
use super::marks::Marks;
use super::masks::{Dialect, QuoteState, is_break};
use crate::data::Buffer;
use crate::format::input::Input;
use crate::{Error, Result};

/// The longest row. With the largest chunk, it keeps every offset in a block within a `u32`.
const MAX_ROW_BYTES: usize = 1 << 30;
/// The bytes on each side of a block's rows, so that a field can be loaded as whole words.
const PADDING: usize = 64;
/// The room before a chunk for the start of its first row. A longer start moves the chunk.
const HEADROOM: usize = 16 << 10;
/// The bytes that are read at a time, few enough to be marked while they are in the cache.
const READ_BYTES: usize = 128 << 10;

/// Whole rows of a file, in memory.
#[derive(Debug)]
pub(super) struct Block {
    /// Invariant: unless `rows` is empty, it has [`PADDING`] bytes on each side.
    pub bytes: Buffer<u8>,
    /// Starts at the start of a line, and ends with a line break.
    pub rows: Range<usize>,
    pub dialect: Dialect,
    /// The marks of what earlier chunks left of the first row, and those of the chunk.
    pub marks: [Marks; 2],
    /// Whether the last row has a quote that is never closed.
    pub ends_inside_quotes: bool,
    first_line: u64,
}

impl Block {
    pub fn new(dialect: Dialect) -> Self {
        let (bytes, marks) = (Buffer::new(), [Marks::new(), Marks::new()]);
        Block { bytes, rows: 0..0, dialect, marks, ends_inside_quotes: false, first_line: 1 }
    }

    /// A block of `text`, which is the start of a file. It has no marks, so only a header is read.
    pub fn of(text: &[u8], dialect: Dialect) -> Self {
        let mut block = Block { rows: PADDING..PADDING + text.len() + 1, ..Block::new(dialect) };
        for part in [&[0; PADDING], text, &[dialect.newline], &[0; PADDING]] {
            block.bytes.extend_from_slice(part);
        }
        block
    }

    /// Puts `start` before the chunk, as the start of the first row.
    fn prepend(&mut self, start: &[u8]) {
        if start.len() + PADDING > HEADROOM {
            let (rest, end) = (HEADROOM..self.rows.end + PADDING, self.rows.end);
            let chunk = PADDING + start.len();
            self.bytes.resize(self.bytes.len().max(chunk + rest.len()), 0);
            self.bytes.copy_within(rest, chunk);
            (self.rows, self.marks[1].origin) = (chunk..end - HEADROOM + chunk, chunk);
        }
        self.rows.start -= start.len();
        self.bytes[self.rows.start..][..start.len()].copy_from_slice(start);
        self.marks[0].reset(self.rows.start);
        self.marks[0].extend(start, self.dialect);
    }

    /// False only if no field is in quotes.
    pub fn has_quotes(&self) -> bool {
        self.marks.iter().any(Marks::has_quotes)
    }

    /// The line of the file that holds the byte at `offset`.
    pub fn line_at(&self, offset: usize) -> u64 {
        let before = &self.bytes[self.rows.start..offset];
        self.first_line + memchr_iter(self.dialect.newline, before).count() as u64
    }
}

/// What one chunk leaves for the next.
struct Handover {
    /// The chunk whose turn it is.
    turn: usize,
    /// The first chunk that failed to take its turn.
    abandoned: usize,
    /// The start of a row, its line, and the state and the line at its end.
    unfinished: Vec<u8>,
    unfinished_line: u64,
    state: QuoteState,
    line: u64,
}

/// The state that the workers of one scan share.
pub(super) struct Splitter {
    input: Arc<Input>,
    dialect: Dialect,
    /// The bytes of the file after its header.
    data: Range<u64>,
    chunk_size: usize,
    handover: Mutex<Handover>,
    turn_ended: Condvar,
}

/// Ends a chunk's turn when dropped, so that an error or a panic leaves nobody waiting.
struct Turn<'a>(&'a Splitter, usize);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let &mut Turn(splitter, chunk) = self;
        let mut handover = splitter.handover.lock().unwrap_or_else(PoisonError::into_inner);
        if handover.turn <= chunk {
            handover.abandoned = handover.abandoned.min(chunk);
        }
        drop(handover);
        splitter.turn_ended.notify_all();
    }
}

impl Splitter {
    pub fn new(input: Arc<Input>, header: &Header, chunk_size: usize) -> Result<Self> {
        let handover = Handover {
            turn: 0,
            abandoned: usize::MAX,
            unfinished: Vec::new(),
            unfinished_line: header.data_line,
            state: QuoteState::ROW_START,
            line: header.data_line,
        };
        Ok(Splitter {
            data: header.data_offset..input.len()?.max(header.data_offset),
            input,
            dialect: header.dialect,
            chunk_size,
            handover: Mutex::new(handover),
            turn_ended: Condvar::new(),
        })
    }

    /// The number of bytes after the header.
    pub fn data_len(&self) -> u64 {
        self.data.end - self.data.start
    }

    /// Overwrites `block` with the rows that end in a chunk, or gives false past the last chunk.
    ///
    /// This waits until it has been called for every earlier chunk.
    pub fn read(&self, chunk: usize, block: &mut Block) -> Result<bool> {
        block.rows = 0..0;
        let skipped = (chunk as u64).saturating_mul(self.chunk_size as u64);
        let Some(left @ 1..) = self.data_len().checked_sub(skipped) else { return Ok(false) };
        let turn = Turn(self, chunk);
        let len = left.min(self.chunk_size as u64) as usize;
        let is_last = len as u64 == left;
        let read = self.fill(block, self.data.start + skipped, len, is_last)?;
        let (text, marks) = (&block.bytes[HEADROOM..][..read], &mut block.marks[1]);

        let handover = self.handover.lock().unwrap_or_else(PoisonError::into_inner);
        let mut handover = (self.turn_ended)
            .wait_while(handover, |handover| handover.turn < chunk && chunk < handover.abandoned)
            .unwrap_or_else(PoisonError::into_inner);
        if handover.turn != chunk {
            return Err(Error::Execution(format!("chunk {chunk} of a CSV file is out of turn")));
        }
        marks.correct(text, self.dialect, handover.state);
        handover.state = marks.state();
        handover.line += marks.lines();
        block.ends_inside_quotes = is_last && marks.state().is_inside();
        let end = if is_last { Some(read) } else { marks.rows_end(text, self.dialect.newline) };
        if read < len {
            let reason = "the file became shorter while it was being read";
            return Err(self.error(handover.line, &[], reason));
        }
        if handover.unfinished.len() > MAX_ROW_BYTES {
            let reason = "the row is longer than 1 GiB; a quote in it may never be closed";
            return Err(self.error(handover.unfinished_line, &handover.unfinished, reason));
        }
        handover.turn += 1;
        let Some(end) = end else {
            handover.unfinished.extend_from_slice(text);
            return Ok(true);
        };
        let start = std::mem::replace(&mut handover.unfinished, text[end..].to_vec());
        block.first_line = handover.unfinished_line;
        handover.unfinished_line =
            handover.line - memchr_iter(self.dialect.newline, &text[end..]).count() as u64;
        drop((handover, turn));

        block.rows = HEADROOM..HEADROOM + end;
        block.prepend(&start);
        Ok(true)
    }

    /// Reads and marks `len` bytes, and a line break if the file lacks its last. Gives their number.
    fn fill(&self, block: &mut Block, offset: u64, len: usize, is_last: bool) -> Result<usize> {
        block.bytes.resize(block.bytes.len().max(HEADROOM + len + 1 + PADDING), 0);
        let (text, marks, mut read) = (&mut block.bytes[HEADROOM..], &mut block.marks[1], 0);
        marks.reset(HEADROOM);
        while read < len {
            let end = len.min(read + READ_BYTES);
            read += self.input.read(offset + read as u64, &mut text[read..end])?;
            marks.extend(&text[..read], self.dialect);
            if read < end {
                return Ok(read);
            }
        }
        if is_last && !is_break(text[len - 1]) {
            text[len] = self.dialect.newline;
            read += 1;
            marks.extend(&text[..read], self.dialect);
        }
        Ok(read)
    }

    fn error(&self, line: u64, text: &[u8], reason: &str) -> Error {
        let (path, text) = (self.input.path().to_owned(), excerpt(text));
        Error::Csv { path, line, column: None, text, reason: reason.to_owned() }
    }
}
