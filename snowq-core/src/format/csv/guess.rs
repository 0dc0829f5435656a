//! Types that are guessed from the first rows, and verified by the scans that a query runs anyway.
//!
//! A cell that parses as its column's type nearly always has a kind of that type, so a scan looks
//! again only at the odd ones. Whatever no scan has read to its end is surveyed afterwards.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use snowq_plan::Type;

use super::infer::Inference;
use super::kinds::{Kinds, type_of};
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
    /// At the place of each guessed column that the scan parses plainly, that column.
    columns: Vec<Option<usize>>,
    /// The bytes of rows that have fitted, and those of the file.
    done: AtomicU64,
    all: u64,
}

impl Verifier {
    /// The verifier of a scan of `scanned` columns, which has this many bytes of rows to read.
    pub fn new(file: &CsvFile, scanned: &[usize], all: u64) -> Option<Verifier> {
        let (guess, mut columns) = (file.guess.clone()?, vec![None; file.raw.names().len()]);
        let is_plain = |at: usize| !file.options().styles.contains_key(&file.schema[at].name);
        for &at in scanned.iter().filter(|&&at| file.guesses(at) && is_plain(at)) {
            columns[file.positions[at]] = Some(at);
        }
        Some(Verifier { guess, file: file.part, columns, done: AtomicU64::new(0), all })
    }

    /// The kinds that the column at `place` is guessed from. The scan must parse all its cells.
    pub fn kinds(&self, place: usize) -> Option<Kinds> {
        self.columns[place].map(|column| self.guess.inference.kinds[column])
    }

    /// Notes that rows of this many bytes have fitted.
    pub fn advance(&self, len: usize) {
        if self.done.fetch_add(len as u64, Relaxed) + len as u64 >= self.all {
            let verified = &self.guess.verified[self.file];
            self.columns.iter().flatten().for_each(|&at| verified[at].store(true, Relaxed));
        }
    }
}
