//! Sorts a table on every thread, by cutting it into ranges of keys that each fit the cache.
//!
//! A range is a morsel of the output, and is sorted only when that is read.

use std::ops::Range;
use std::sync::Arc;

use snowq_plan::{Schema, SortKey, Type};

use super::order::Order;
use crate::Result;
use crate::data::{
    Batch, Buffer, Coding, Column, ColumnBuilder, DynTable, Facts, IntCell, Storage, each_int,
};
use crate::exec::{ExecutionContext, Extent, MorselReader, Slot};
use crate::keys::Partitioner;
use crate::stop::Stop;

/// The rows that a range should have.
const RANGE_ROWS: usize = 1 << 14;
/// A word's range follows from this many of its top bits.
const TOP_BITS: u32 = 16;
const SAMPLE_ROWS: usize = 1 << 14;

struct Ranges {
    table: DynTable,
    batch: Batch,
    order: Order,
    /// The words of all rows, in stretches that are each grouped by range.
    words: Buffer<u64>,
    /// For each stretch, where each range starts in `words`, then where the last ends.
    starts: Vec<Vec<usize>>,
    count: usize,
}

#[derive(Clone)]
pub(super) struct Sorted {
    ranges: Arc<Ranges>,
    words: Buffer<u64>,
    spare: Buffer<u64>,
    rows: Buffer<u32>,
    unread: Range<usize>,
}

impl Sorted {
    /// The rows of `table`, which has at most one block, in the order of `keys`.
    pub fn new(ctx: &ExecutionContext, table: DynTable, keys: &[SortKey]) -> Result<Sorted> {
        let (batch, len, stop) = (table.as_batch(), table.len(), ctx.stop());
        let mut keyed = batch.clone();
        for key in keys
            .iter()
            .filter(|key| len > RANGE_ROWS && table.schema()[key.column].ty == Type::Double)
        {
            keyed.columns_mut()[key.column] = fewest_digits(&batch.columns()[key.column], stop)?;
        }
        let order = Order::new(&keyed, keys, stop)?;
        let count = (len / RANGE_ROWS).clamp(1, Partitioner::LIMIT);
        let range_of = if count > 1 { split(&order, len, count) } else { Vec::new() };
        let (mut words, stretch) = (stop.filled(len, 0u64)?, (128 * count).max(RANGE_ROWS));
        let starts =
            ctx.try_map(words.chunks_mut(stretch).enumerate().collect(), |(at, words)| {
                let (first, mut filled) = (at * stretch, Buffer::new());
                filled.extend_with(words.len(), |row| (first + row) as u64);
                order.fill(&mut filled, 0);
                let mut partitioner = Partitioner::new(count);
                let (places, mut starts) = partitioner.sort_by(filled.len(), |at| {
                    range_of[(filled[at] >> (64 - TOP_BITS)) as usize].into()
                });
                words
                    .iter_mut()
                    .zip(places)
                    .for_each(|(word, &place)| *word = filled[place as usize]);
                starts.iter_mut().for_each(|start| *start += first);
                Ok(starts)
            })?;
        let ranges = Arc::new(Ranges { table, batch, order, words, starts, count });
        Ok(Sorted {
            ranges,
            words: Buffer::new(),
            spare: Buffer::new(),
            rows: Buffer::new(),
            unread: 0..0,
        })
    }

    /// Sets `rows` to those of one range, in order.
    fn sort_range(&mut self, range: usize, stop: &Stop) -> Result<()> {
        let Ranges { order, words, starts, .. } = &*self.ranges;
        self.words.clear();
        self.words.reserve(starts.iter().map(|starts| starts[range + 1] - starts[range]).sum());
        for starts in starts {
            stop.check()?;
            self.words.extend_from_slice(&words[starts[range]..starts[range + 1]]);
        }
        sort(&mut self.words, &mut self.spare, stop)?;
        order.settle_ties(&mut self.words, 0)?;
        self.rows.clear();
        self.rows.reserve(self.words.len());
        stop.in_steps(self.words.len(), |step| {
            self.rows.extend_mapped(&self.words[step], None, |word| order.row(word))
        })
    }
}

/// The row numbers of `table`, which has at most one block, in the order of `keys`.
pub(in crate::operators) fn row_order(
    ctx: &ExecutionContext,
    table: &DynTable,
    keys: &[SortKey],
) -> Result<Buffer<u32>> {
    let (mut rows, stop) = (Buffer::new(), ctx.stop());
    if keys.iter().all(|key| !key.descending && table.is_rising(key.column)) {
        return stop.extend(&mut rows, table.len(), |row| row as u32).map(|()| rows);
    }
    let sorted = Sorted::new(ctx, table.clone(), keys)?;
    stop.extend(&mut rows, table.len(), |_| 0)?;
    let (mut rest, starts) = (&mut rows[..], &sorted.ranges.starts);
    let parts = (0..sorted.ranges.count).map(|range| {
        let len = starts.iter().map(|starts| starts[range + 1] - starts[range]).sum();
        (range, rest.split_off_mut(..len).unwrap_or_default())
    });
    ctx.try_map(parts.collect(), |(range, rows)| {
        let mut sorted = sorted.clone();
        sorted.sort_range(range, stop)?;
        rows.copy_from_slice(&sorted.rows);
        Ok(())
    })?;
    Ok(rows)
}

/// Doubles in the one form that their values call for. The ranges follow from the stored keys, and
/// must not depend on what else a thread had stored beside them.
fn fewest_digits(column: &Column, stop: &Stop) -> Result<Column> {
    if let Coding::Decimal(scale) = column.coding()
        && (scale.digits() == 0
            || each_int!(column.cells(), codes => codes.iter().any(|code| code.wide() % 10 != 0)))
    {
        return Ok(column.clone());
    }
    let mut builder = ColumnBuilder::new(Type::Double, Storage::compact(0), column.len());
    for start in (0..column.len()).step_by(4096) {
        stop.check()?;
        builder.append(&column.slice(start..column.len().min(start + 4096)), None);
    }
    Ok(builder.finish())
}

/// For each value of a word's top bits, one of `count` ranges that a sample fills about evenly.
fn split(order: &Order, len: usize, count: usize) -> Vec<u16> {
    let mut sample =
        Vec::from_iter((0..SAMPLE_ROWS as u64).map(|at| at * len as u64 / SAMPLE_ROWS as u64));
    order.fill(&mut sample, 0);
    let mut range_of = vec![0u16; 1 << TOP_BITS];
    sample.iter().for_each(|word| range_of[(word >> (64 - TOP_BITS)) as usize] += 1);
    let mut before = 0;
    for range in &mut range_of {
        before +=
            usize::from(std::mem::replace(range, (before * count / (SAMPLE_ROWS + 1)) as u16));
    }
    range_of
}

/// Sorts `words` by dealing them into runs of a few by their value, which leaves little to compare.
fn sort(words: &mut Buffer<u64>, spare: &mut Buffer<u64>, stop: &Stop) -> Result<()> {
    const RUN_BITS: u32 = 11;
    if words.len() < 1 << RUN_BITS || words.is_sorted() {
        return stop.sort(words);
    }
    let (len, mut least, mut greatest) = (words.len(), u64::MAX, 0);
    stop.in_steps(len, |step| {
        (least, greatest) =
            words[step].iter().fold((least, greatest), |(a, b), &word| (a.min(word), b.max(word)));
    })?;
    let shift = (64 - (greatest - least).leading_zeros()).saturating_sub(RUN_BITS);
    let run = |word: u64| ((word - least) >> shift) as usize % (1 << RUN_BITS);
    let mut next = [0u32; 1 << RUN_BITS];
    stop.in_steps(len, |step| words[step].iter().for_each(|&word| next[run(word)] += 1))?;
    next.iter_mut().fold(0, |start, next| start + std::mem::replace(next, start));
    spare.truncate(len);
    stop.extend(spare, len - spare.len(), |_| 0)?;
    std::mem::swap(words, spare);
    let words = &mut words[..];
    for step in stop.steps(0..len) {
        for &word in &spare[step?] {
            words[next[run(word)] as usize] = word;
            next[run(word)] += 1;
        }
    }
    let mut start = 0;
    for end in next.map(|end| end as usize) {
        if start / Stop::STEP < end / Stop::STEP {
            stop.check()?;
        }
        stop.sort(&mut words[std::mem::replace(&mut start, end)..end])?;
    }
    Ok(())
}

impl MorselReader for Sorted {
    const NAME: &'static str = "Sort";

    fn schema(&self) -> &Schema {
        self.ranges.table.schema()
    }

    fn prepare(&mut self, _: &ExecutionContext, _: Slot) -> Result<Extent> {
        Ok(Extent::new(Some(self.ranges.count), self.ranges.table.len()))
    }

    fn facts(&self, column: usize) -> Facts {
        self.ranges.table.facts(column).clone()
    }

    fn fork(&self) -> Self {
        self.clone()
    }

    fn seek(&mut self, ctx: &ExecutionContext, range: usize) -> Result<bool> {
        if range >= self.ranges.count {
            return Ok(false);
        }
        self.sort_range(range, ctx.stop())?;
        self.unread = 0..self.rows.len();
        Ok(true)
    }

    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        Ok(give(ctx, self.ranges.batch.columns(), &self.rows, &mut self.unread, batch))
    }
}

/// Overwrites `batch` with the first of the `unread` ones of `rows`, and says whether there were any.
pub(super) fn give(
    ctx: &ExecutionContext,
    from: &[Column],
    rows: &[u32],
    unread: &mut Range<usize>,
    batch: &mut Batch,
) -> bool {
    let rows = &rows[unread.clone()][..unread.len().min(ctx.batch_size())];
    unread.start += rows.len();
    for (column, from) in batch.start(from.len(), rows.len()).iter_mut().zip(from) {
        column.overwrite().gather(from, Some(rows));
    }
    !rows.is_empty()
}
