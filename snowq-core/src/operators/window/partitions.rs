//! The rows of a window in order. A *position* is a place in that order.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use snowq_plan::SortKey;
use snowq_plan::window::Window;

use crate::Result;
use crate::data::{Buffer, Column, DynTable, IntCell, each_int};
use crate::exec::ExecutionContext;
use crate::kernels::order_key;
use crate::operators::sort;
use crate::simd::prefetch;
use crate::stop::Stop;

/// The positions that are worth handing to a thread.
pub(super) const TASK_ROWS: usize = 1 << 15;

pub(super) struct Partitions {
    /// The row at each position.
    rows: Buffer<u32>,
    /// The first position of each partition, then the number of rows.
    starts: Buffer<u32>,
    /// Whether each row is at the position of its number.
    is_in_order: bool,
}

impl Partitions {
    /// The partitions of `table`, which has at most one block.
    pub fn new(ctx: &ExecutionContext, table: &DynTable, window: &Window) -> Result<Partitions> {
        let keys = window.partition.iter().map(|&column| SortKey { column, descending: false });
        let rows = sort::row_order(ctx, table, &Vec::from_iter(keys.chain(window.order.clone())))?;
        let batch = table.as_batch();
        let keys = Vec::from_iter(window.partition.iter().map(|&at| &batch.columns()[at]));
        let tasks = if keys.is_empty() { Vec::new() } else { cut(rows.len(), TASK_ROWS) };
        let later = ctx.try_map(tasks, |task| {
            let changes = changes(&keys, &rows, task.clone());
            Ok(Vec::from_iter(
                task.zip(&*changes).filter(|(_, new)| **new != 0).map(|(at, _)| at as u32),
            ))
        })?;
        let mut starts = Buffer::filled(1, 0);
        starts.reserve(later.iter().map(Vec::len).sum::<usize>() + 1);
        later
            .into_iter()
            .try_for_each(|later| ctx.check().map(|()| starts.extend_from_slice(&later)))?;
        starts.push(rows.len() as u32);
        Ok(Partitions { is_in_order: rows.is_sorted(), rows, starts })
    }

    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// Overwrites `out` with the values of `column` at `positions`.
    pub fn fetch(&self, column: &Column, positions: Range<usize>, out: &mut Column) {
        match self.is_in_order {
            true => out.lend(column, positions),
            false => out.overwrite().gather(column, Some(&self.rows[positions])),
        }
    }

    /// As [`fetch`](Self::fetch), for any number of positions.
    pub fn fetched(&self, column: &Column, positions: Range<usize>, stop: &Stop) -> Result<Column> {
        match self.is_in_order {
            true => Ok(column.slice(positions)),
            false => column.gathered(&self.rows[positions], stop),
        }
    }

    /// The position of each row, unless that is its number.
    pub fn places(self, ctx: &ExecutionContext) -> Result<Option<Buffer<u32>>> {
        if self.is_in_order {
            return Ok(None);
        }
        let mut places = ctx.stop().filled(self.rows.len(), 0u32)?;
        let shared = places.as_atomic();
        ctx.try_map(cut(self.rows.len(), TASK_ROWS), |task| {
            for at in task {
                self.rows.get(at + 32).inspect(|&&ahead| prefetch(shared, ahead as usize));
                shared[self.rows[at] as usize].store(at as u32, Relaxed);
            }
            Ok(())
        })?;
        Ok(Some(places))
    }

    /// Each partition, whole, that has one of `positions`.
    #[inline]
    pub fn within(&self, positions: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = self.starts.partition_point(|&start| start as usize <= positions.start) - 1;
        let all = self.starts[first..].windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
        all.take_while(move |partition| partition.start < positions.end)
    }

    /// The number of rows in the longest partition.
    pub fn longest(&self) -> usize {
        self.starts.windows(2).map(|ends| (ends[1] - ends[0]) as usize).max().unwrap_or(0)
    }

    /// All the positions, in runs of whole partitions.
    pub fn whole_tasks(&self) -> Vec<Range<usize>> {
        let (mut tasks, mut start) = (Vec::new(), 0);
        for end in self.starts.iter().map(|&end| end as usize) {
            if end > start && (end - start >= TASK_ROWS || end == self.rows.len()) {
                tasks.push(std::mem::replace(&mut start, end)..end);
            }
        }
        tasks
    }
}

/// `0..len` in runs of `size`.
pub(super) fn cut(len: usize, size: usize) -> Vec<Range<usize>> {
    (0..len).step_by(size).map(|start| start..len.min(start + size)).collect()
}

/// For each of these places in `rows`, 1 if its row differs in some key from the one before.
pub(super) fn changes(keys: &[&Column], rows: &[u32], places: Range<usize>) -> Buffer<u8> {
    #[inline(always)]
    fn mark<T: Copy>(
        changes: &mut [u8],
        values: &[T],
        nulls: Option<&[u8]>,
        differ: impl Fn(T, T) -> bool,
    ) {
        let pairs = changes.iter_mut().zip(values.iter().zip(&values[1..]));
        match nulls {
            None => pairs.for_each(|(change, (&a, &b))| *change |= u8::from(differ(a, b))),
            Some(nulls) => pairs.zip(nulls.windows(2)).for_each(|((change, (&a, &b)), nulls)| {
                *change |= (nulls[0] ^ nulls[1]) | u8::from(nulls[0] == 0 && differ(a, b));
            }),
        }
    }
    let mut all = Buffer::filled(places.len(), 0);
    let (rows, changes) = match places.start {
        _ if places.is_empty() => return all,
        0 => (&rows[places], &mut all[1..]),
        start => (&rows[start - 1..places.end], &mut all[..]),
    };
    let mut key = Column::default();
    for column in keys {
        key.overwrite().gather(column, Some(rows));
        let nulls = key.nulls();
        match key.strings().filter(|strings| !strings.is_dictionary()) {
            Some(strings) => each_int!(key.cells(), codes => {
                mark(changes, codes, nulls, |a, b| strings.get(a.wide()) != strings.get(b.wide()));
            }),
            None => each_int!(
                key.cells(),
                values => mark(changes, values, nulls, |a, b| a != b),
                values => mark(changes, values, nulls, |a, b| order_key(a) != order_key(b))
            ),
        }
    }
    all
}
