//! Turns rows into text on every thread, for any format that has a line for each row.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::cell_text::CellText;
use crate::Result;
use crate::data::{Batch, Column};
use crate::exec::ExecutionContext;

/// The cells in one job. Its columns and its text fit in a core's own cache.
const JOB_CELLS: usize = 1 << 14;
/// The jobs that each thread formats before their text is written, which bounds the memory.
const JOBS_PER_THREAD: usize = 16;

/// The values and the null bytes of each column.
pub(super) type Columns<'a> = [(CellText<'a>, Option<&'a [u8]>)];

/// The batches to write.
pub(super) type Incoming<'a> = &'a mut dyn Iterator<Item = Result<Batch>>;

/// Gives `emit` the text of the selected rows of `batches`, in order and in pieces of whole rows,
/// and returns their number.
///
/// `format` appends the text of some columns that have the given number of rows.
pub(super) fn format_in_order(
    ctx: &ExecutionContext,
    batches: Incoming<'_>,
    format: impl Fn(&Columns<'_>, usize, &mut Vec<u8>) -> io::Result<()> + Sync,
    mut emit: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<usize> {
    let mut batches = batches.fuse();
    let mut texts = vec![Vec::new(); JOBS_PER_THREAD * ctx.threads()];
    let (slot, mut jobs, mut total) = (ctx.register("Write"), VecDeque::new(), 0);
    loop {
        while jobs.len() < texts.len() {
            let Some(batch) = batches.next() else { break };
            let batch = Arc::new(batch.map_err(io::Error::other)?);
            let (step, len) = (JOB_CELLS.div_ceil(batch.columns().len().max(1)), batch.len());
            jobs.extend(
                (0..len).step_by(step).map(|row| (batch.clone(), row..len.min(row + step))),
            );
            total += len;
        }
        if jobs.is_empty() {
            return Ok(total);
        }
        let round = jobs.drain(..jobs.len().min(texts.len())).zip(&mut texts).collect();
        let round = ctx.map(round, |((batch, rows), text)| {
            let mut timer = ctx.timer(slot);
            timer.count(rows.len(), rows.len());
            run(&batch, rows, &format, text)
        });
        let _timer = ctx.timer(slot);
        round.into_iter().try_for_each(|text| emit(text?))?;
    }
}

/// Overwrites `out` with these of the selected rows of `batch`.
fn run<'a>(
    batch: &Batch,
    rows: Range<usize>,
    format: impl Fn(&Columns<'_>, usize, &mut Vec<u8>) -> io::Result<()>,
    out: &'a mut Vec<u8>,
) -> io::Result<&'a [u8]> {
    let decode = |column: &Column| {
        let mut decoded = Column::default();
        match batch.rows() {
            Some(selected) => decoded.overwrite().decode(column, Some(&selected[rows.clone()])),
            None => decoded.overwrite().decode(&column.slice(rows.clone()), None),
        }
        decoded
    };
    let decoded: Vec<Column> = batch.columns().iter().map(decode).collect();
    let columns: Vec<_> = decoded.iter().map(|from| (CellText::of(from), from.nulls())).collect();
    // The vectors of neighbouring jobs share a cache line, so this one grows on the stack.
    let mut text = std::mem::take(out);
    text.clear();
    format(&columns, rows.len(), &mut text)?;
    *out = text;
    Ok(out)
}
