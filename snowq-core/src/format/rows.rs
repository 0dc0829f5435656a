//! Turns rows into text on every thread, for any format that has a line for each row.

use std::io;
use std::ops::Range;

use super::cell_text::CellText;
use crate::data::{Batch, Column};
use crate::exec::ExecutionContext;

/// The cells in one job. Its columns and its text fit in a core's own cache.
const JOB_CELLS: usize = 1 << 14;
/// The jobs that each thread formats before their text is written, which bounds the memory.
const JOBS_PER_THREAD: usize = 16;

/// The values and the null bytes of each column.
pub(super) type Columns<'a> = [(CellText<'a>, Option<&'a [u8]>)];

/// Gives `emit` the text of the selected rows of `batches`, in order and in pieces of whole rows.
///
/// `format` appends the text of some columns that have the given number of rows.
pub(super) fn format_in_order(
    ctx: &ExecutionContext,
    batches: &[Batch],
    format: impl Fn(&Columns<'_>, usize, &mut Vec<u8>) -> io::Result<()> + Sync,
    mut emit: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut jobs = batches.iter().flat_map(|batch| {
        let step = JOB_CELLS.div_ceil(batch.columns().len().max(1));
        (0..batch.len()).step_by(step).map(move |row| (batch, row..batch.len().min(row + step)))
    });
    let mut texts = vec![Vec::new(); JOBS_PER_THREAD * ctx.threads()];
    loop {
        let round: Vec<_> = texts.iter_mut().zip(jobs.by_ref()).collect();
        if round.is_empty() {
            return Ok(());
        }
        for text in ctx.map(round, |(text, (batch, rows))| run(batch, rows, &format, text)) {
            emit(text?)?;
        }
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
