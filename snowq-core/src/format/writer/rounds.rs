//! Formats rows on every thread while the caller writes the rows before them.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::tile::Tile;
use super::{Page, Syntax};
use crate::Result;
use crate::data::{Batch, Column};
use crate::exec::ExecutionContext;

/// About how much text one job makes, which is also the size of a call to write.
const JOB_BYTES: usize = 1 << 18;
/// The jobs for each thread in a round. The text of two rounds is held, which bounds the memory.
const JOBS_PER_THREAD: usize = 8;

/// The batches to write.
pub type Incoming<'a> = &'a mut dyn Iterator<Item = Result<Batch>>;

/// Rows of one or more batches, which become one page.
type Job = Vec<(Arc<Batch>, Range<usize>)>;

/// Gives `emit` the text of the selected rows of `batches`, in order and in pieces of whole rows,
/// and returns their number.
pub fn format_in_order(
    ctx: &ExecutionContext,
    batches: Incoming<'_>,
    syntax: &impl Syntax,
    mut emit: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<usize> {
    let mut jobs = Jobs { batches: batches.fuse(), rest: None, rows: 0 };
    let (slot, tiles) = (ctx.register("Write"), Mutex::new(Vec::<Tile>::new()));
    let (mut filling, mut full) = (Vec::<Page>::new(), Vec::<Page>::new());
    loop {
        ctx.check().map_err(io::Error::other)?;
        let round = std::iter::from_fn(|| jobs.next(syntax).transpose());
        let round: Vec<Job> = round
            .take(JOBS_PER_THREAD * ctx.threads())
            .collect::<Result<_>>()
            .map_err(io::Error::other)?;
        if round.is_empty() && full.is_empty() {
            return Ok(jobs.rows);
        }
        filling.resize_with(round.len(), Page::default);
        let helpers = ctx.threads().min(round.len() + usize::from(!full.is_empty())) - 1;
        let waiting = Mutex::new(round.iter().zip(&mut filling));
        let format = || {
            let mut tile = lock(&tiles).pop().unwrap_or_default();
            for (job, page) in std::iter::from_fn(|| lock(&waiting).next()) {
                // Neighbouring pages share a cache line, so this one grows on the stack.
                let mut own = std::mem::take(page);
                own.len = 0;
                for (batch, rows) in job {
                    let mut timer = ctx.timer(slot);
                    timer.count(rows.len(), rows.len());
                    tile.format(syntax, batch, rows.clone(), &mut own);
                }
                *page = own;
            }
            lock(&tiles).push(tile);
        };
        let mut written = Ok(());
        ctx.share_after(helpers, &format, || {
            let _timer = ctx.timer(slot);
            written = full.iter().try_for_each(|page| emit(page.text()));
        });
        written?;
        std::mem::swap(&mut filling, &mut full);
    }
}

/// Locks `mutex`, even if a thread has panicked with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Cuts large batches and gathers small ones into jobs of about [`JOB_BYTES`].
struct Jobs<I> {
    batches: I,
    /// A batch, its first row that is in no job, and about how long a row of it is.
    rest: Option<(Arc<Batch>, usize, usize)>,
    /// The rows in all jobs so far.
    rows: usize,
}

impl<I: Iterator<Item = Result<Batch>>> Jobs<I> {
    /// The most batches in a job. One with few selected rows still holds all of its values.
    const MOST_BATCHES: usize = 4;

    fn next(&mut self, syntax: &impl Syntax) -> Result<Option<Job>> {
        let (mut job, mut room) = (Job::new(), JOB_BYTES);
        while room > 0 && job.len() < Self::MOST_BATCHES {
            let Some((batch, start, row_bytes)) = self.rest.take() else {
                let Some(batch) = self.batches.next().transpose()? else { break };
                let cell = |(at, column)| syntax.before(at).len() + cell_bytes(column);
                let row_bytes = 1 + batch.columns().iter().enumerate().map(cell).sum::<usize>();
                self.rest = (!batch.is_empty()).then(|| (Arc::new(batch), 0, row_bytes));
                continue;
            };
            let rows = start..batch.len().min(start + room.div_ceil(row_bytes));
            room = room.saturating_sub(rows.len() * row_bytes);
            self.rows += rows.len();
            self.rest = (rows.end < batch.len()).then(|| (batch.clone(), rows.end, row_bytes));
            job.push((batch, rows));
        }
        Ok((!job.is_empty()).then_some(job))
    }
}

/// About how long a cell is.
fn cell_bytes(column: &Column) -> usize {
    column.strings().map_or(8, |strings| 1 + strings.byte_len() / (strings.count() - 1).max(1))
}
