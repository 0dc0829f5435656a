//! Finds where each field of the next few rows lies, and checks the rows' form.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use memchr::memchr2;

use super::fault::Fault;
use super::masks::{LANES, Lanes, QuoteState, is_break};
use super::split::Block;

/// The fields of some rows of a [`Block`]. The rows are of one width, and are valid UTF-8.
#[derive(Debug, Default)]
pub(super) struct Index {
    /// The offset of the byte after each field, row by row. Only the first `fields` count.
    ends: Vec<u32>,
    fields: usize,
    /// The offset of each row.
    starts: Vec<u32>,
    width: usize,
    /// The offset of the first row that is not in the index.
    next: usize,
}

/// Where the search for separators stops.
struct Stop {
    /// The number of line ends that were found.
    rows: usize,
    /// The offset of the first byte that wrongly follows a closing quote.
    trailing: Option<usize>,
    is_inside_quotes: bool,
}

impl Index {
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The offset at which to go on reading.
    pub fn next(&self) -> usize {
        self.next
    }

    /// The offset of the line break after the last row.
    pub fn end(&self) -> usize {
        self.ends[..self.len() * self.width].last().map_or(self.next, |&end| end as usize)
    }

    /// The bytes of one field, with its quotes.
    pub fn span(&self, row: usize, field: usize) -> Range<usize> {
        self.span_by_row(field)(row)
    }

    /// The [`span`](Self::span) of a field in any row, for a loop over rows.
    #[inline(always)]
    pub fn span_by_row(&self, field: usize) -> impl Fn(usize) -> Range<usize> + Copy {
        let (ends, width) = (self.ends.get(field..).unwrap_or_default(), self.width);
        let (starts, step, gap) = match field {
            0 => (&self.starts[..], 1, 0),
            _ => (self.ends.get(field - 1..).unwrap_or_default(), width, 1),
        };
        move |row| starts[row * step] as usize + gap..ends[row * width] as usize
    }

    /// The [`span`](Self::span) of a field in each row.
    #[inline(always)]
    pub fn spans(&self, field: usize) -> impl Iterator<Item = Range<usize>> {
        (0..self.len()).map(self.span_by_row(field))
    }

    /// Keeps at most the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        self.starts.truncate(rows);
    }

    /// Indexes the row at `from`, whatever its width.
    pub fn read_header(&mut self, block: &Block, from: usize) -> Option<Fault> {
        let stop = self.find_separators(block, from, 1);
        self.width = self.fields.max(1);
        self.form_rows(block, from, &stop).or_else(|| self.check_text(block, from).1)
    }

    /// Indexes up to `limit` rows of `width` fields that start at `from`, and gives their text.
    ///
    /// If there is a fault, the index ends at the row before it.
    pub fn read<'a>(
        &mut self,
        block: &'a Block,
        from: usize,
        width: usize,
        limit: usize,
    ) -> (&'a str, Option<Fault>) {
        self.width = width;
        if width == 1 && self.read_blank_lines(block, from, limit) {
            return self.check_text(block, from);
        }
        let stop = self.find_separators(block, from, limit);
        let fault = self.form_rows(block, from, &stop);
        let fault = if width == 1 { self.add_blank_lines(block, limit).and(fault) } else { fault };
        let (text, earlier) = self.check_text(block, from);
        (text, self.check_trailers(block).or(earlier).or(fault))
    }

    /// Stops the rows before any that has a field where the others have a trailing delimiter.
    fn check_trailers(&mut self, block: &Block) -> Option<Fault> {
        let last = block.dialect.has_trailer.then(|| self.width - 1)?;
        let row = self.spans(last).position(|span| !block.bytes[span].trim_ascii().is_empty())?;
        let reason = format!("the row has {} fields, but the header has {last}", self.width);
        let span = self.span(row, 0).start..self.span(row, last).end;
        self.truncate(row);
        Some(Fault { span, field: Some(last), reason })
    }

    /// Sets `ends` to the separators outside quotes, up to the end of row number `limit`.
    fn find_separators(&mut self, block: &Block, from: usize, limit: usize) -> Stop {
        dispatch!(Level::new(), simd => self.find_separators_with(simd, block, from, limit))
    }

    #[inline(always)]
    fn find_separators_with<S: Simd>(
        &mut self,
        simd: S,
        block: &Block,
        from: usize,
        limit: usize,
    ) -> Stop {
        let (text, delimiter) = (&block.bytes[..block.rows.end], block.dialect.delimiter);
        let (mut state, mut after_break) = (QuoteState::ROW_START, 1);
        let (mut at, mut fields, mut rows, mut trailing) = (from, 0, 0, None);
        while at < text.len() && rows < limit && trailing.is_none() {
            let lanes = Lanes::load(simd, &text[at..]);
            let (delimiters, breaks) = (lanes.find(delimiter), lanes.breaks());
            let quoting = state.advance(lanes, delimiters | breaks);
            // Only the first of several breaks ends a row, which passes over CRLF and blank lines.
            let mut row_ends = breaks & !(breaks << 1 | after_break) & !quoting.inside;
            let mut separators = delimiters & !quoting.inside | row_ends;
            after_break = breaks >> 63;
            if quoting.trailing != 0 || rows + row_ends.count_ones() as usize >= limit {
                let wanted = through_nth(row_ends, limit - rows);
                let wrong = quoting.trailing & wanted;
                trailing = (wrong != 0).then(|| at + wrong.trailing_zeros() as usize);
                separators &= wanted & through_nth(wrong, 1);
                row_ends &= separators;
            }
            rows += row_ends.count_ones() as usize;
            if self.ends.len() < fields + LANES {
                self.ends.resize(2 * fields + LANES, 0);
            }
            write_offsets(separators, at as u32, &mut self.ends[fields..fields + LANES]);
            fields += separators.count_ones() as usize;
            at += LANES;
        }
        self.fields = fields;
        Stop { rows, trailing, is_inside_quotes: rows < limit && state.is_inside() }
    }

    /// Sets `starts` and `next` from `ends`, up to the first row that is malformed.
    fn form_rows(&mut self, block: &Block, from: usize, stop: &Stop) -> Option<Fault> {
        let (text, width) = (&block.bytes[..block.rows.end], self.width);
        let ends = &self.ends[..self.fields];
        let ends_row = |end: &u32| is_break(text[*end as usize]);
        // With as many rows as line ends, a break after every row leaves none for their insides.
        let is_regular = ends.len() == stop.rows * width
            && ends.chunks_exact(width).all(|row| ends_row(&row[width - 1]));
        let is_whole = |row: &&[u32]| row.len() == width && ends_row(&row[width - 1]);
        let rows = match is_regular {
            true => stop.rows,
            false => ends.split_inclusive(ends_row).take_while(is_whole).count(),
        };

        let skip_breaks = |mut at: usize| {
            while text.get(at).is_some_and(|&byte| is_break(byte)) {
                at += 1;
            }
            at
        };
        let mut next = skip_breaks(from);
        self.starts.clear();
        self.starts.extend(ends[..rows * width].chunks_exact(width).map(|row| {
            std::mem::replace(&mut next, skip_breaks(row[width - 1] as usize + 1)) as u32
        }));
        self.next = next;

        let rest = &ends[rows * width..];
        if let Some(last) = rest.iter().position(ends_row) {
            let end = rest[last] as usize;
            // A line of spaces is blank. The next call goes on after it.
            if last == 0 && text[next..end].trim_ascii().is_empty() {
                self.next = skip_breaks(end);
                return None;
            }
            let fields = if last == 0 { "field" } else { "fields" };
            let reason = format!("the row has {} {fields}, but the header has {width}", last + 1);
            let field = Some(width.min(last + 1));
            return Some(Fault { span: next..end, field, reason });
        }
        let (end, reason) = match stop.trailing {
            Some(at) => (
                memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |len| at + len),
                "text follows the closing quote; a quote is missing, or one inside is not doubled",
            ),
            None if stop.is_inside_quotes => (text.len() - 1, "the quote is never closed"),
            None => return None,
        };
        let start = rest.last().map_or(next, |&end| end as usize + 1);
        Some(Fault { span: start..end, field: Some(rest.len()), reason: reason.to_owned() })
    }

    /// The text from `from` to the end of the rows, which stop before any that is not UTF-8.
    fn check_text<'a>(&mut self, block: &'a Block, from: usize) -> (&'a str, Option<Fault>) {
        let end = if self.starts.is_empty() { from } else { self.end() };
        let bad = match simdutf8::compat::from_utf8(&block.bytes[from..end]) {
            Ok(text) => return (text, None),
            Err(error) => from + error.valid_up_to(),
        };
        let at = self.ends[..self.fields].partition_point(|&end| end as usize <= bad);
        let (row, field) = (at / self.width, at % self.width);
        let reason =
            "the text is not UTF-8; name its encoding with --encoding or `CsvOptions::encoding`, or save it as UTF-8"
                .to_owned();
        let fault = Fault { span: self.span(row, field), field: Some(field), reason };
        self.truncate(row);
        (self.check_text(block, from).0, Some(fault))
    }

    /// Indexes the blank lines at `from` as rows of one empty field, and says if there are any.
    fn read_blank_lines(&mut self, block: &Block, from: usize, limit: usize) -> bool {
        self.starts.clear();
        self.starts.extend(newlines_at(block, from).take(limit));
        self.ends.clone_from(&self.starts);
        self.fields = self.len();
        self.starts.last().inspect(|&&last| self.next = last as usize + 1).is_some()
    }

    /// Adds the blank lines after each row of one field. Gives `None` if that overflows `limit`.
    fn add_blank_lines(&mut self, block: &Block, limit: usize) -> Option<()> {
        let with_blanks = |(&start, &end): (&u32, &u32)| {
            let blanks = newlines_at(block, end as usize).skip(1);
            std::iter::once((start, end)).chain(blanks.map(|at| (at, at)))
        };
        let mut rows = self.starts.iter().zip(&self.ends).flat_map(with_blanks);
        let (starts, ends): (Vec<u32>, Vec<u32>) = rows.by_ref().take(limit).unzip();
        let left_out = rows.next().inspect(|&(start, _)| self.next = start as usize);
        (self.fields, self.starts, self.ends) = (ends.len(), starts, ends);
        left_out.is_none().then_some(())
    }
}

/// The offsets of the newlines among the line breaks that start at `from`.
fn newlines_at(block: &Block, from: usize) -> impl Iterator<Item = u32> {
    let breaks = (from..block.rows.end).take_while(|&at| is_break(block.bytes[at]));
    breaks.filter(|&at| block.bytes[at] == block.dialect.newline).map(|at| at as u32)
}

/// A mask up to and including set bit number `n`, from 1. It is full if there are fewer.
#[inline(always)]
fn through_nth(mut bits: u64, n: usize) -> u64 {
    for _ in 1..n.min(LANES + 1) {
        bits &= bits.wrapping_sub(1);
    }
    bits ^ bits.wrapping_sub(1)
}

/// Writes `first` plus the place of each set bit to the front of `out`, and anything after them.
#[inline(always)]
fn write_offsets(mut bits: u64, first: u32, out: &mut [u32]) {
    let count = bits.count_ones() as usize;
    let mut write = |slots: &mut [u32]| {
        for slot in slots {
            *slot = first + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
    };
    // Fixed amounts of work, so that the branches follow the density alone.
    write(&mut out[..12]);
    if count > 12 {
        write(&mut out[12..20]);
        let mut at = 20;
        while at < count {
            write(&mut out[at..at + 11]);
            at += 11;
        }
    }
}
