//! Types that are guessed from the first rows, and verified by the scans that a query runs anyway.
//!
//! A cell that parses as its column's type nearly always has a kind of that type, so a scan looks
//! again only at the odd ones. Whatever no scan has read to its end is surveyed afterwards.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32};
use snowq_plan::Type;

use super::cells::inside_quotes;
use super::fault::Fault;
use super::index::Index;
use super::infer::Inference;
use super::kinds::{Kinds, kind, type_of};
use super::survey::{CHUNK_BYTES, is_settled};
use super::{CsvFile, RawCsv};
use crate::Result;
use crate::exec::ExecutionContext;

/// The bytes from the start of a cell that tell whether it is usual.
const WINDOW: usize = 32;

#[derive(Debug)]
pub(super) struct Guess {
    inference: Inference,
    /// For each file and column, whether all its cells are known to fit.
    verified: Vec<Vec<AtomicBool>>,
}

impl RawCsv {
    /// As [`infer`](Self::infer), but from the first rows alone, which saves a pass over a large file.
    ///
    /// No result or error of a query counts until [`CsvFile::corrected`] has upheld the guess.
    pub fn guess(
        self,
        ctx: &ExecutionContext,
        given: impl Fn(&str) -> Option<Type>,
    ) -> Result<CsvFile> {
        let is_all = self.later.is_empty() && self.input.len()? <= CHUNK_BYTES as u64;
        let files = self.parts().count();
        let mut inference = Inference::new(self, given)?;
        inference.survey(ctx, 1, |file, _| file == 0)?;
        let file = inference.clone().conclude(ctx)?;
        if is_all || is_settled(&inference.kinds) {
            return Ok(file);
        }
        let flags = |_| inference.kinds.iter().map(|_| AtomicBool::new(false)).collect();
        let verified = (0..files).map(flags).collect();
        Ok(CsvFile { guess: Some(Arc::new(Guess { inference, verified })), ..file })
    }
}

impl CsvFile {
    /// Whether the types are a [guess](RawCsv::guess).
    pub fn is_guessed(&self) -> bool {
        self.guess.is_some()
    }

    /// Whether a scan must verify the type of this column.
    pub(super) fn guesses(&self, column: usize) -> bool {
        let is_open = |guess: &Guess| type_of(guess.inference.kinds[column]) != Type::String;
        self.guess.as_deref().is_some_and(is_open)
    }

    /// The file with the types that [`RawCsv::infer`] gives. It reads only what no scan has verified.
    pub fn corrected(&self, ctx: &ExecutionContext) -> Result<CsvFile> {
        let Some(guess) = &self.guess else { return Ok(self.clone()) };
        let mut inference = guess.inference.clone();
        let is_verified = |file: usize, at: usize| guess.verified[file][at].load(Relaxed);
        inference.survey(ctx, usize::MAX, |file, at| !is_verified(file, at))?;
        let types = |kinds: &[Kinds]| Vec::from_iter(kinds.iter().map(|&kinds| type_of(kinds)));
        let (guessed, found) = (types(&guess.inference.kinds), types(&inference.kinds));
        if guessed == found {
            return Ok(CsvFile { guess: None, ..self.clone() });
        }
        // Cells that fitted the guess need not fit the wider type, as a huge Int64 fits no Double.
        inference.survey(ctx, usize::MAX, |file, at| {
            is_verified(file, at) && guessed[at] != found[at]
        })?;
        Ok(inference.conclude(ctx)?.with_chunk_size(self.chunk_size))
    }
}

/// Holds one scan of one file to a guess.
pub(super) struct Verifier {
    guess: Arc<Guess>,
    file: usize,
    markers: Vec<String>,
    /// Each guessed column that the scan parses plainly, and its place.
    columns: Vec<(usize, usize)>,
    /// The bytes of rows that have fitted, and those of the file.
    done: AtomicU64,
    all: u64,
}

impl Verifier {
    /// The verifier of a scan of these `columns`, which has this many bytes of rows to read.
    pub fn new(file: &CsvFile, columns: &[usize], all: u64) -> Option<Verifier> {
        let (guess, options) = (file.guess.clone()?, file.options());
        let is_guessed =
            |&&at: &&usize| file.guesses(at) && !options.styles.contains_key(&file.schema[at].name);
        let columns =
            columns.iter().filter(is_guessed).map(|&at| (at, file.positions[at])).collect();
        let (markers, done) = (options.nulls.clone(), AtomicU64::new(0));
        Some(Verifier { guess, file: file.part, markers, columns, done, all })
    }

    /// Whether the column at `place` must be parsed in every row.
    pub fn reads(&self, place: usize) -> bool {
        self.columns.iter().any(|column| column.1 == place)
    }

    /// Takes rows whose cells have all parsed, and which fill `len` of `bytes`. It gives a cell that
    /// contradicts the guess, if there is one.
    pub fn check(&self, bytes: &[u8], index: &Index, len: usize) -> Option<Fault> {
        for &(column, place) in &self.columns {
            let kinds = self.guess.inference.kinds[column];
            let ty = type_of(kinds);
            let contradicts = |span: &Range<usize>| {
                let cell = &bytes[inside_quotes(bytes, span.clone())];
                type_of(kinds | kind(cell, &self.markers)) != ty
            };
            let span = dispatch!(Level::new(), simd => match ty {
                Type::Int64 | Type::Double => {
                    let most_digits = if ty == Type::Int64 { 19 } else { f64::DIGITS };
                    first_odd(bytes, index, place, contradicts, #[inline(always)] |text, len| {
                        is_usual_number(simd, text, len, most_digits)
                    })
                }
                Type::Date | Type::Timestamp => first_odd(bytes, index, place, contradicts, is_usual_time),
                _ => None,
            });
            if let Some(span) = span {
                let reason =
                    format!("the cell would lose something as {ty}, which the first rows suggest");
                return Some(Fault { span, field: Some(place), reason });
            }
        }
        if self.done.fetch_add(len as u64, Relaxed) + len as u64 >= self.all {
            let verified = &self.guess.verified[self.file];
            self.columns.iter().for_each(|&(column, _)| verified[column].store(true, Relaxed));
        }
        None
    }
}

/// The first cell at `place` that is not usual and `contradicts`.
#[inline(always)]
fn first_odd(
    bytes: &[u8],
    index: &Index,
    place: usize,
    contradicts: impl Fn(&Range<usize>) -> bool,
    is_usual: impl Fn(&[u8; WINDOW], usize) -> bool,
) -> Option<Range<usize>> {
    let span_of = index.span_by_row(place);
    for row in 0..index.len() {
        let cell = inside_quotes(bytes, span_of(row));
        let len = cell.end.wrapping_sub(cell.start);
        let is_usual =
            bytes[cell.start..].first_chunk().is_some_and(|text| (len == 0) | is_usual(text, len));
        if !is_usual && contradicts(&span_of(row)) {
            return Some(span_of(row));
        }
    }
    None
}

/// Whether a number of `len` bytes, which has parsed, surely has no sign, zero or digit to lose.
#[inline(always)]
fn is_usual_number<S: Simd>(simd: S, text: &[u8; WINDOW], len: usize, most_digits: u32) -> bool {
    let digits = (u8x32::from_slice(simd, text) - b'0').simd_lt(10).to_bitmask();
    let (sign, end) = (usize::from(text[0] == b'-'), 1u64 << (len % WINDOW));
    let others = (!digits & (end - 1)) >> sign;
    let whole = (others | end >> sign).trailing_zeros();
    // One other character is a point, or an exponent that has no sign and so cannot vanish.
    let is_plain = (len < WINDOW) & (others & others.wrapping_sub(1) == 0);
    is_plain & (whole.wrapping_sub(1) < most_digits) & ((text[sign] != b'0') | (whole == 1))
}

/// The same for a date or a timestamp, which may be a leap second or too late for a Timestamp.
#[inline(always)]
fn is_usual_time(text: &[u8; WINDOW], len: usize) -> bool {
    let has_form = text[0].is_ascii_digit() & (text[4] == b'-') & (text[7] == b'-');
    has_form & (text[0] < b'9') & ((len == 10) | (len >= 19) & (text[17] < b'6'))
}
