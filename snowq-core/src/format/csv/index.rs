//! Finds where each field of the next few rows lies, and checks the rows' form.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, dispatch, u32x8};
use memchr::memchr2;

use super::fault::Fault;
use super::marks::{Marks, Word};
use super::masks::{LANES, is_break};
use super::split::Block;
use crate::simd::{level, prefetch};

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

    /// Sets `starts` and `ends` to the spans of a field in as many rows from `first`.
    #[inline(never)]
    pub fn copy_spans(&self, field: usize, first: usize, starts: &mut [u32], ends: &mut [u32]) {
        let rows = self.ends[first * self.width..].chunks_exact(self.width);
        if field == 0 {
            starts.copy_from_slice(&self.starts[first..][..starts.len()]);
            return ends.iter_mut().zip(rows).for_each(|(end, row)| *end = row[0]);
        }
        for ((start, end), row) in starts.iter_mut().zip(ends).zip(rows) {
            (*start, *end) = (row[field - 1] + 1, row[field]);
        }
    }

    /// Keeps at most the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        self.starts.truncate(rows);
    }

    /// Indexes the row at `from`, whatever its width.
    pub fn read_header(&mut self, block: &Block, from: usize) -> Option<Fault> {
        let mut marks = Marks::new();
        marks.reset(from);
        marks.extend(&block.bytes[from..block.rows.end], block.dialect);
        let is_open = marks.state().is_inside();
        let stop = self.find_separators(block, &[marks], is_open, from, 1);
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
        let stop = self.find_separators(block, &block.marks, block.ends_inside_quotes, from, limit);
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
    fn find_separators(
        &mut self,
        block: &Block,
        marks: &[Marks],
        ends_inside_quotes: bool,
        from: usize,
        limit: usize,
    ) -> Stop {
        let trailing = marks.iter().find_map(|marks| Some(marks.origin + marks.trailing()?));
        let trailing = trailing.filter(|&at| at < block.rows.end);
        let (stop, mut rows) = (trailing.unwrap_or(block.rows.end), 0);
        self.fields = 0;
        for (at, part) in marks.iter().enumerate() {
            let end = marks.get(at + 1).map_or(stop, |next| next.origin.min(stop));
            let start = from.max(part.origin);
            if start < end && rows < limit {
                let (skipped, wanted) = (start - part.origin, limit - rows);
                let words = &part.words(end - part.origin)[skipped / LANES..];
                let (first, kept) = (start - skipped % LANES, u64::MAX << (skipped % LANES));
                rows += dispatch!(level(), simd => self.add(simd, &block.bytes, words, first, kept, wanted));
            }
        }
        // The last word may reach past the stop.
        while let Some(&end) = self.ends[..self.fields].last().filter(|&&end| end as usize >= stop)
        {
            rows -= usize::from(is_break(block.bytes[end as usize]));
            self.fields -= 1;
        }
        let is_all = rows < limit;
        let is_inside_quotes = is_all && ends_inside_quotes;
        Stop { rows, trailing: trailing.filter(|_| is_all), is_inside_quotes }
    }

    /// Adds the separators of up to `limit` rows, and counts the rows. The first of `words` is at
    /// the offset `first`, and only its `kept` bits count.
    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        simd: S,
        bytes: &[u8],
        words: &[Word],
        first: usize,
        mut kept: u64,
        limit: usize,
    ) -> usize {
        let (mut fields, mut rows, mut ends) = (self.fields, 0, &mut self.ends[..]);
        for (at, word) in words.iter().enumerate() {
            let (mut separators, row_ends) = (word.separators & kept, word.row_ends & kept);
            kept = u64::MAX;
            // A chunk is larger than the near caches, and these bytes are about to be parsed.
            prefetch(bytes, first + at * LANES);
            if separators == 0 {
                continue;
            }
            let before = rows;
            rows += row_ends.count_ones() as usize;
            if rows >= limit {
                separators &= through_nth(row_ends, limit - before);
            }
            if ends.len() < fields + LANES {
                self.ends.resize(2 * fields + LANES, 0);
                ends = &mut self.ends[..];
            }
            let out = &mut ends[fields..fields + LANES];
            write_offsets(simd, separators, (first + at * LANES) as u32, out);
            fields += separators.count_ones() as usize;
            if rows >= limit {
                break;
            }
        }
        self.fields = fields;
        rows.min(limit)
    }

    /// Sets `starts` and `next` from `ends`, up to the first row that is malformed.
    fn form_rows(&mut self, block: &Block, from: usize, stop: &Stop) -> Option<Fault> {
        let (text, width) = (&block.bytes[..block.rows.end], self.width);
        let ends = &mut self.ends[..self.fields];
        let ends_row = |end: &u32| is_break(text[*end as usize]);
        let skip_breaks = |mut at: usize| {
            while text.get(at).is_some_and(|&byte| is_break(byte)) {
                at += 1;
            }
            at
        };
        // With as many rows as line ends, a break after every row leaves none for their insides.
        let (mut rows, mut taken) = (stop.rows, ends.len());
        self.starts.resize(rows + 1, 0);
        self.starts[0] = skip_breaks(from) as u32;
        if ends.len() != rows * width
            || !usual_starts(&block.bytes, ends, width, &mut self.starts[1..])
        {
            (rows, taken) = (0, 0);
            while let Some(last) = ends[taken..].iter().position(ends_row) {
                let line = self.starts[rows] as usize..ends[taken + last] as usize;
                if last + 1 == width {
                    // The row moves up past any lines of spaces, which are blank.
                    ends.copy_within(taken..taken + width, rows * width);
                    rows += 1;
                } else if last > 0 || !text[line.clone()].trim_ascii().is_empty() {
                    break;
                }
                self.starts[rows] = skip_breaks(line.end) as u32;
                taken += last + 1;
            }
        }
        let next = text.len().min(self.starts[rows] as usize);
        self.starts.truncate(rows);
        (self.next, self.fields) = (next, rows * width);

        let rest = &ends[taken..];
        if let Some(last) = rest.iter().position(ends_row) {
            let end = rest[last] as usize;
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

/// Sets `starts` to the offset after each row's line end, and says whether every `width`th of `ends`
/// is a line end of one or two bytes.
#[inline(never)]
fn usual_starts(bytes: &[u8], ends: &[u32], width: usize, starts: &mut [u32]) -> bool {
    static BREAKS: [u8; 256] = {
        let mut breaks = [0; 256];
        (breaks[b'\n' as usize], breaks[b'\r' as usize]) = (1, 1);
        breaks
    };
    let mut is_usual = 1;
    for (start, row) in starts.iter_mut().zip(ends.chunks_exact(width)) {
        let end = row[width - 1];
        let next = &bytes[end as usize..end as usize + 3];
        let [first, second, third] = [0, 1, 2].map(|at| BREAKS[usize::from(next[at])]);
        is_usual &= first & !(second & third);
        *start = end + 1 + u32::from(second);
    }
    is_usual == 1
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

/// For each byte, the places of its set bits.
#[repr(align(32))]
struct Places([[u32; 8]; 256]);

static PLACES: Places = {
    let (mut places, mut byte) = ([[0; 8]; 256], 0usize);
    while byte < 256 {
        let (mut rest, mut at) = (byte, 0);
        while rest != 0 {
            places[byte][at] = rest.trailing_zeros();
            (rest, at) = (rest & (rest - 1), at + 1);
        }
        byte += 1;
    }
    Places(places)
};

/// Writes `first` plus the place of each set bit to the front of `out`, and anything after them.
///
/// The work is the same for any bits, so there is no branch to mispredict.
#[inline(always)]
fn write_offsets<S: Simd>(simd: S, bits: u64, first: u32, out: &mut [u32]) {
    let (mut at, mut first) = (0, u32x8::splat(simd, first));
    for byte in bits.to_le_bytes() {
        let places = u32x8::from_slice(simd, &PLACES.0[usize::from(byte)]);
        (first + places).store_slice(&mut out[at..at + 8]);
        at += u64::from(byte).count_ones() as usize;
        first += 8;
    }
}
