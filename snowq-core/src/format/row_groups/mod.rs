//! Cuts rows into large groups and encodes their columns on every thread, for columnar formats.
//!
//! Where a group ends depends on the values alone, not on how they are batched or stored.

mod values;

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use snowq_plan::Schema;

pub(super) use self::values::Values;
use super::writer::{Incoming, lock};
use crate::Result;
use crate::data::{Array, Batch, Column, IntCell, each_int};
use crate::exec::ExecutionContext;

/// The most rows in a group. Readers share groups among their threads and skip them whole.
const GROUP_ROWS: usize = 1 << 17;
/// A group ends with the row that takes it to this size, at eight bytes a cell and its text.
const GROUP_BYTES: usize = 64 << 20;
/// The columns that each thread has to encode in a round, so that threads end it together.
const JOBS_PER_THREAD: usize = 8;
/// A batch with fewer than one row in this many selected is copied, so that the others are freed.
const SPARSE: usize = 4;

/// Some of the selected rows of a batch.
struct Piece {
    batch: Arc<Batch>,
    rows: Range<usize>,
}

impl Piece {
    fn whole(batch: Batch) -> Self {
        Piece { rows: 0..batch.len(), batch: Arc::new(batch) }
    }

    /// What these of the batch's selected rows count towards [`GROUP_BYTES`].
    fn size(&self, rows: Range<usize>) -> usize {
        let text = |column: &Column| {
            let strings = column.strings()?;
            Some(each_int!(column.cells(), codes => match (self.batch.rows(), column.nulls()) {
                (None, None) => codes[rows.clone()].iter().map(|c| strings.span(c.wide()).len()).sum::<usize>(),
                _ => {
                    let rows = rows.clone().map(|row| self.batch.physical_row(row));
                    rows.filter(|&row| !column.is_null(row)).map(|row| strings.span(codes[row].wide()).len()).sum()
                }
            }))
        };
        let columns = self.batch.columns();
        8 * columns.len() * rows.len() + columns.iter().filter_map(text).sum::<usize>()
    }
}

/// Consecutive rows of a result.
#[derive(Default)]
pub(super) struct RowGroup {
    pieces: Vec<Piece>,
    pub rows: usize,
}

impl RowGroup {
    /// The selected rows of `batch`, however many they are.
    #[cfg(feature = "arrow")]
    pub fn of(batch: &Batch) -> Self {
        RowGroup { pieces: vec![Piece::whole(batch.clone())], rows: batch.len() }
    }
}

/// Has `encode` work on each column of each group, with a scratch `S` for each thread. Gives `emit`
/// each group's number of rows and its columns, in order, and returns the number of all rows.
pub(super) fn encode_in_order<S: Default + Send, C: Send>(
    ctx: &ExecutionContext,
    schema: &Schema,
    batches: Incoming<'_>,
    encode: impl Fn(usize, &mut Values, &mut S) -> io::Result<C> + Sync,
    mut emit: impl FnMut(usize, Vec<C>) -> io::Result<()>,
) -> io::Result<usize> {
    let mut cutter = Cutter::new(schema, batches);
    let (slot, scratches) = (ctx.register("Write"), Mutex::new(Vec::<(Values, S)>::new()));
    let groups_per_round = (JOBS_PER_THREAD * ctx.threads()).div_ceil(schema.len().max(1));
    let (mut full, mut total) = (Vec::<(usize, Vec<Option<io::Result<C>>>)>::new(), 0);
    loop {
        let round = std::iter::from_fn(|| cutter.next().transpose()).take(groups_per_round);
        let round: Vec<RowGroup> = round.collect::<Result<_>>().map_err(io::Error::other)?;
        if round.is_empty() && full.is_empty() {
            return Ok(total);
        }
        let empty = |group: &RowGroup| (group.rows, Vec::from_iter(schema.iter().map(|_| None)));
        let mut filling = Vec::from_iter(round.iter().map(empty));
        let jobs = round.iter().zip(&mut filling).flat_map(|(group, (_, columns))| {
            columns.iter_mut().enumerate().map(move |(at, column)| (group, at, column))
        });
        let waiting = Mutex::new(jobs);
        let work = || {
            let (mut values, mut scratch) = lock(&scratches).pop().unwrap_or_default();
            for (group, at, column) in std::iter::from_fn(|| lock(&waiting).next()) {
                let _timer = ctx.timer(slot);
                let goes_on = ctx.check().map_err(io::Error::other);
                *column =
                    Some(goes_on.and_then(|()| encode(at, values.read(group, at), &mut scratch)));
            }
            lock(&scratches).push((values, scratch));
        };
        let mut written = Ok(());
        ctx.share_after((ctx.threads() - 1).min(round.len() * schema.len()), &work, || {
            let mut timer = ctx.timer(slot);
            written = full.drain(..).try_for_each(|(rows, columns)| {
                ctx.check().map_err(io::Error::other)?;
                total += rows;
                timer.count(rows, rows);
                emit(rows, columns.into_iter().flatten().collect::<io::Result<_>>()?)
            });
        });
        written?;
        full = filling;
    }
}

/// Makes groups of the selected rows of some batches.
pub(super) struct Cutter<I> {
    schema: Schema,
    batches: I,
    /// The rows of the last batch that are in no group.
    rest: Option<Piece>,
}

impl<I: Iterator<Item = Result<Batch>>> Cutter<I> {
    pub fn new(schema: &Schema, batches: I) -> Self {
        Cutter { schema: schema.clone(), batches, rest: None }
    }

    pub fn next(&mut self) -> Result<Option<RowGroup>> {
        let (mut group, mut bytes) = (RowGroup::default(), 0);
        while group.rows < GROUP_ROWS && bytes < GROUP_BYTES {
            let Some(piece) = self.rest.take().filter(|piece| !piece.rows.is_empty()) else {
                let Some(batch) = self.batches.next().transpose()? else { break };
                batch.check(&self.schema)?;
                self.rest = Some(Piece::whole(compacted(batch)));
                continue;
            };
            let mut rows = piece.rows.clone();
            rows.end = rows.end.min(rows.start + GROUP_ROWS - group.rows);
            let size = piece.size(rows.clone());
            if bytes + size < GROUP_BYTES {
                bytes += size;
            } else {
                rows.end = rows.start;
                while bytes < GROUP_BYTES {
                    bytes += piece.size(rows.end..rows.end + 1);
                    rows.end += 1;
                }
            }
            group.rows += rows.len();
            self.rest = Some(Piece { batch: piece.batch.clone(), rows: rows.end..piece.rows.end });
            group.pieces.push(Piece { rows, ..piece });
        }
        Ok((group.rows > 0).then_some(group))
    }
}

fn compacted(batch: Batch) -> Batch {
    if batch.len() * SPARSE >= batch.physical_len() {
        return batch;
    }
    let copy = |column: &Column| {
        let mut copy = Array::new(column.ty());
        copy.append_copy(column, batch.rows());
        copy.into()
    };
    Batch::unchecked(batch.len(), batch.columns().iter().map(copy).collect())
}
