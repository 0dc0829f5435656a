//! Collects the kinds of a file's cells, on every thread. The order of the rows makes no difference.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use snowq_plan::Type;

use super::RawCsv;
use super::cells::inside_quotes;
use super::index::Index;
use super::kinds::{Kinds, kind, quick_kind, type_of};
use super::split::{Block, Splitter};
use crate::exec::{ExecutionContext, Slot};
use crate::{Error, Result};

/// The rows that are indexed at a time: few enough for the index to stay in cache.
pub(super) const INDEXED_ROWS: usize = 512;

/// The bytes that a worker takes at a time. A guess is made from one such chunk.
pub(super) const CHUNK_BYTES: usize = 256 << 10;

pub(super) fn is_settled(kinds: &[Kinds]) -> bool {
    kinds.iter().all(|&kinds| type_of(kinds) == Type::String)
}

/// What the workers of one pass over a file share.
pub(super) struct Survey<'a> {
    file: &'a RawCsv,
    ctx: &'a ExecutionContext,
    slot: Slot,
    splitter: Splitter,
    next_chunk: AtomicUsize,
    chunks: usize,
    /// Set by a fault, and once every column is text.
    stopped: AtomicBool,
}

impl Survey<'_> {
    /// `start`, and the kinds at each place of `file` in its first `chunks`. A column of text needs
    /// no more looking at.
    pub fn run(
        file: &RawCsv,
        ctx: &ExecutionContext,
        start: &[Kinds],
        chunks: usize,
    ) -> Result<Vec<Kinds>> {
        if is_settled(start) {
            return Ok(start.to_vec());
        }
        let splitter = Splitter::new(file.input.clone(), &file.header, CHUNK_BYTES)?;
        let bytes = splitter.data_len().min(chunks.saturating_mul(CHUNK_BYTES) as u64);
        ctx.progress().expect(bytes);
        let count = if bytes < 4 * CHUNK_BYTES as u64 { 1 } else { ctx.threads() };
        let (slot, next_chunk, stopped) = (ctx.register("CsvInfer"), 0.into(), false.into());
        let survey = Survey { file, ctx, slot, splitter, next_chunk, chunks, stopped };

        let (mut all, mut faults) = (start.to_vec(), Vec::new());
        for outcome in ctx.map(vec![start.to_vec(); count], |kinds| survey.work(kinds)) {
            match outcome {
                Ok(kinds) => all.iter_mut().zip(kinds).for_each(|(all, kinds)| *all |= kinds),
                Err(fault) => faults.push(fault),
            }
        }
        faults.into_iter().min_by_key(|(chunk, _)| *chunk).map_or(Ok(all), |(_, error)| Err(*error))
    }

    /// Adds the kinds in the chunks that this worker wins, or gives a chunk and its fault.
    fn work(&self, mut kinds: Vec<Kinds>) -> Result<Vec<Kinds>, (usize, Box<Error>)> {
        let (mut block, mut index) = (Block::new(self.file.header.dialect), Index::default());
        while !self.stopped.load(Relaxed) {
            let chunk = self.next_chunk.fetch_add(1, Relaxed);
            let outcome = self.chunk(chunk, &mut block, &mut index, &mut kinds);
            if !matches!(outcome, Ok(true)) || is_settled(&kinds) {
                self.stopped.store(true, Relaxed);
                outcome.map_err(|error| (chunk, Box::new(error)))?;
            }
        }
        Ok(kinds)
    }

    fn chunk(
        &self,
        chunk: usize,
        block: &mut Block,
        index: &mut Index,
        kinds: &mut [Kinds],
    ) -> Result<bool> {
        let (mut timer, file) = (self.ctx.timer(self.slot), self.file);
        if chunk >= self.chunks || !self.splitter.read(chunk, block)? {
            return Ok(false);
        }
        // Later chunks wait for this one to be split, so it cannot be given up before that.
        self.ctx.check()?;
        let markers = &file.options.nulls[..];
        // A marker such as -999 must not be taken for a value.
        let is_quick = markers.iter().all(|marker| !marker.contains(|c: char| c.is_ascii_digit()));
        let (bytes, mut next, mut rows) = (&block.bytes[..], block.rows.start, 0);
        while next < block.rows.end {
            if let (_, Some(fault)) = index.read(block, next, kinds.len(), INDEXED_ROWS) {
                return Err(fault.into_error(file.input.path(), file.names(), block));
            }
            let open = kinds.iter_mut().enumerate().filter(|(_, k)| type_of(**k) != Type::String);
            for (place, kinds) in open {
                *kinds |= index.spans(place).fold(0, |kinds, span| {
                    let cell = inside_quotes(bytes, span);
                    let quick = if is_quick { quick_kind(bytes, cell.clone()) } else { None };
                    kinds | quick.unwrap_or_else(|| kind(&bytes[cell], markers))
                });
            }
            (next, rows) = (index.next(), rows + index.len());
        }
        timer.count(rows, 0);
        self.ctx.progress().advance(block.rows.len() as u64);
        Ok(true)
    }
}
