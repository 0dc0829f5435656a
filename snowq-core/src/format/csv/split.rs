//! Cuts a file into blocks of whole rows, one for each chunk of its bytes.
//!
//! Workers read and survey their chunks at once. Then each takes a short turn, in the order of the
//! chunks, to collect the unfinished row and the line count of the last and to leave its own.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use fearless_simd::{Level, Simd, dispatch};
use memchr::{memchr, memchr_iter};

use super::fault::excerpt;
use super::header::Header;
use super::input::Input;
use super::masks::{Dialect, LANES, Lanes, QuoteState, is_break};
use crate::{Error, Result};

/// The longest row. With the largest chunk, it keeps every offset in a block within a `u32`.
pub(super) const MAX_ROW_BYTES: usize = 1 << 30;
/// The bytes on each side of a block's rows, so that a field can be loaded as whole words.
const PADDING: usize = 64;
/// The room before a chunk for the start of its first row. A longer start moves the chunk.
const HEADROOM: usize = 16 << 10;

/// Whole rows of a file, in memory.
#[derive(Debug)]
pub(super) struct Block {
    /// Invariant: unless `rows` is empty, it has [`PADDING`] bytes on each side.
    pub bytes: Vec<u8>,
    /// Starts at the start of a line, and ends with a line break.
    pub rows: Range<usize>,
    pub dialect: Dialect,
    first_line: u64,
}

impl Block {
    pub fn new(dialect: Dialect) -> Self {
        Block { bytes: Vec::new(), rows: 0..0, dialect, first_line: 1 }
    }

    /// A block of `text`, which is the start of a file.
    pub fn of(text: &[u8], dialect: Dialect) -> Self {
        let bytes = [&[0; PADDING], text, &[dialect.newline], &[0; PADDING]].concat();
        Block { bytes, rows: PADDING..PADDING + text.len() + 1, dialect, first_line: 1 }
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
        if block.bytes.len() < HEADROOM + len + 1 + PADDING {
            block.bytes = vec![0; HEADROOM + len + 1 + PADDING];
        }
        let read =
            self.input.read(self.data.start + skipped, &mut block.bytes[HEADROOM..][..len])?;
        let text = &block.bytes[HEADROOM..][..read];

        // Most line breaks end a row. The turn checks that for the first, and surveys again if not.
        let head = memchr(self.dialect.newline, text).map_or(read, |at| at + 1);
        let mut body = survey(&text[head..], self.dialect, QuoteState::ROW_START);

        let handover = self.handover.lock().unwrap_or_else(PoisonError::into_inner);
        let mut handover = (self.turn_ended)
            .wait_while(handover, |handover| handover.turn < chunk && chunk < handover.abandoned)
            .unwrap_or_else(PoisonError::into_inner);
        if handover.turn != chunk {
            return Err(Error::Execution(format!("chunk {chunk} of a CSV file is out of turn")));
        }
        let first = survey(&text[..head], self.dialect, handover.state);
        if first.state != QuoteState::ROW_START {
            body = survey(&text[head..], self.dialect, first.state);
        }
        handover.state = body.state;
        handover.line += first.lines + body.lines;
        let is_last = len as u64 == left;
        let end = body.rows_end.map(|end| head + end).or(first.rows_end);
        if read < len {
            let reason = "the file became shorter while it was being read";
            return Err(self.error(handover.line, &[], reason));
        }
        if handover.unfinished.len() > MAX_ROW_BYTES {
            let reason = "the row is longer than 1 GiB; a quote in it may never be closed";
            return Err(self.error(handover.unfinished_line, &handover.unfinished, reason));
        }
        handover.turn += 1;
        let Some(end) = (if is_last { Some(len) } else { end }) else {
            handover.unfinished.extend_from_slice(text);
            return Ok(true);
        };
        let start = std::mem::replace(&mut handover.unfinished, text[end..].to_vec());
        block.first_line = handover.unfinished_line;
        handover.unfinished_line =
            handover.line - memchr_iter(self.dialect.newline, &text[end..]).count() as u64;
        drop((handover, turn));

        block.rows = HEADROOM..HEADROOM + end;
        if !is_break(block.bytes[block.rows.end - 1]) {
            block.bytes[block.rows.end] = self.dialect.newline;
            block.rows.end += 1;
        }
        prepend(block, start);
        Ok(true)
    }

    fn error(&self, line: u64, text: &[u8], reason: &str) -> Error {
        let (path, text) = (self.input.path().to_owned(), excerpt(text));
        Error::Csv { path, line, column: None, text, reason: reason.to_owned() }
    }
}

fn prepend(block: &mut Block, mut start: Vec<u8>) {
    if start.len() + PADDING <= HEADROOM {
        block.rows.start -= start.len();
        return block.bytes[block.rows.start..HEADROOM].copy_from_slice(&start);
    }
    start.splice(..0, [0; PADDING]);
    start.extend_from_slice(&block.bytes[HEADROOM..block.rows.end + PADDING]);
    block.rows = PADDING..start.len() - PADDING;
    block.bytes = start;
}

/// What a turn needs to know about some text.
struct Survey {
    lines: u64,
    /// The offset after the last newline that is outside quotes.
    rows_end: Option<usize>,
    state: QuoteState,
}

fn survey(text: &[u8], dialect: Dialect, state: QuoteState) -> Survey {
    dispatch!(Level::new(), simd => survey_with(simd, text, dialect, state))
}

#[inline(always)]
fn survey_with<S: Simd>(simd: S, text: &[u8], dialect: Dialect, mut state: QuoteState) -> Survey {
    let (mut lines, mut last) = (0, (0, 0));
    let mut at = 0;
    while at < text.len() {
        let lanes = Lanes::load(simd, &text[at..]);
        let newlines = lanes.find(dialect.newline);
        let quoting = state.advance(lanes, lanes.find(dialect.delimiter) | lanes.breaks());
        let row_ends = newlines & !quoting.inside;
        lines += u64::from(newlines.count_ones());
        last = std::hint::select_unpredictable(row_ends != 0, (at, row_ends), last);
        at += LANES;
    }
    let rows_end = last.1.checked_ilog2().map(|bit| last.0 + bit as usize + 1);
    Survey { lines, rows_end, state }
}
