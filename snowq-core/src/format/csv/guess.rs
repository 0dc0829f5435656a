//! Types that are guessed from the first rows, and verified by the scans that a query runs anyway.
//!
//! A cell that parses as its column's type nearly always has a kind of that type, so a scan looks
//! again only at the odd ones. Whatever no scan has read to its end is surveyed afterwards.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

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
        let file = inference.clone().conclude()?;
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

    /// The file with the types that [`RawCsv::infer`] gives. It reads only what no scan has verified.
    pub fn corrected(&self, ctx: &ExecutionContext) -> Result<CsvFile> {
        let Some(guess) = &self.guess else { return Ok(self.clone()) };
        let mut inference = guess.inference.clone();
        inference.survey(ctx, usize::MAX, |file, at| !guess.verified[file][at].load(Relaxed))?;
        let mut kinds = inference.kinds.iter().zip(&guess.inference.kinds);
        match kinds.all(|(&all, &first)| type_of(all) == type_of(first)) {
            true => Ok(CsvFile { guess: None, ..self.clone() }),
            false => Ok(inference.conclude()?.with_chunk_size(self.chunk_size)),
        }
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
        let is_guessed = |&&at: &&usize| {
            type_of(guess.inference.kinds[at]) != Type::String
                && !options.styles.contains_key(&file.schema[at].name)
        };
        let columns =
            columns.iter().filter(is_guessed).map(|&at| (at, file.positions[at])).collect();
        let (markers, done) = (options.nulls.clone(), AtomicU64::new(0));
        Some(Verifier { guess, file: file.part, markers, columns, done, all })
    }

    /// Takes rows whose cells have all parsed, and which fill `len` of `bytes`. It gives a cell that
    /// contradicts the guess, if there is one.
    pub fn check(&self, bytes: &[u8], index: &Index, len: usize) -> Option<Fault> {
        for &(column, place) in &self.columns {
            let kinds = self.guess.inference.kinds[column];
            let (markers, ty) = (&self.markers, type_of(kinds));
            let span = match ty {
                Type::Int64 | Type::Double => {
                    misfit(bytes, index, place, kinds, markers, is_usual_number)
                }
                Type::Date | Type::Timestamp => {
                    misfit(bytes, index, place, kinds, markers, is_usual_time)
                }
                _ => None,
            };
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

/// The first cell at `place` that would change the type of a column of these `kinds`.
#[inline(always)]
fn misfit(
    bytes: &[u8],
    index: &Index,
    place: usize,
    kinds: Kinds,
    markers: &[String],
    is_usual: impl Fn(&[u8; 24], usize) -> bool,
) -> Option<std::ops::Range<usize>> {
    index.spans(place).find(|span| {
        let cell = inside_quotes(bytes, span.clone());
        !bytes[cell.start..].first_chunk().is_some_and(|start| is_usual(start, cell.len()))
            && type_of(kinds | kind(&bytes[cell], markers)) != type_of(kinds)
    })
}

/// Whether a number of `len` bytes, which has parsed, surely has no sign, zero or digit to lose.
#[inline(always)]
fn is_usual_number(text: &[u8; 24], len: usize) -> bool {
    let sign = usize::from(text[0] == b'-');
    let (first, second) = (text[sign], text[sign + 1]);
    let starts_well = first.is_ascii_digit() & ((first != b'0') | !second.is_ascii_digit());
    // Of all that a number can hold, only letters have this bit, and an exponent can make it vanish.
    let letters = text.first_chunk().map_or(0, |start| u128::from_le_bytes(*start))
        & (u128::MAX / 0xff * 0x40);
    (len == 0) | starts_well & (len < 16) & (letters.trailing_zeros() as usize / 8 >= len)
}

/// The same for a date or a timestamp, which may be a leap second or too late for a Timestamp.
#[inline(always)]
fn is_usual_time(text: &[u8; 24], len: usize) -> bool {
    let has_form = text[0].is_ascii_digit() & (text[4] == b'-') & (text[7] == b'-');
    (len == 0) | has_form & (text[0] < b'9') & ((len == 10) | (len >= 19) & (text[17] < b'6'))
}
