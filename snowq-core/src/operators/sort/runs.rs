//! Sorts more rows than fit in memory.
//!
//! Each load of rows is sorted and written as a *run* of blocks. The first rows of all the blocks are
//! then sorted, which puts the blocks in order. A morsel of the output is the rows from one such first
//! row to a later one. They lie in the blocks between the two and in one earlier block of each run, so
//! a worker reads those and sorts them as any table. No worker waits for another, and nothing is merged.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use snowq_plan::{Field, Schema, SortKey, Type};

use super::ranges::row_order;
use crate::Result;
use crate::data::{Array, Batch, Buffer, Column, ColumnBuilder, DynTable, Facts, Storage};
use crate::exec::{
    self, Cost, ExecutionContext, Extent, MorselReader, Operator, Piece, Reservation, Slot,
};
use crate::spill::{Block, Spool};

/// What sorting takes for each row: its word, and then its place in the order.
pub(super) const COST: Cost = Cost::whole(12);
/// A run has about this many blocks, so reading one more of each run adds little to a morsel.
const BLOCKS_IN_RUN: usize = 1024;
const BLOCK_SIZES: Range<usize> = 16 << 10..256 << 10;
/// The bytes of blocks in a morsel, unless there is less room or more runs.
const MORSEL_SIZE: usize = 16 << 20;

/// Sorted rows in a temporary file.
struct Run {
    blocks: Vec<Block>,
    /// The key columns of each block's first row.
    firsts: Vec<Column>,
}

/// The runs so far. Their rows have one more column, the task that they came from, which is the last
/// key. Rows that tie on that too are in the order of the runs, so the sort is stable.
pub(super) struct Runs {
    spool: Spool,
    keys: Vec<SortKey>,
    runs: Mutex<Vec<Run>>,
}

impl Runs {
    pub fn new(ctx: &ExecutionContext, input: &dyn Operator, keys: &[SortKey]) -> Self {
        let (Spool { schema, mut facts, .. }, task) =
            (Spool::of(ctx, input), Field::required("", Type::Int64));
        let keys = [keys, &[SortKey { column: schema.len(), descending: false }]].concat();
        facts.push(Facts::of_type(task.ty, task.nullable));
        let schema = Schema::new(Vec::from_iter(schema.iter().cloned().chain([task])));
        Runs { spool: Spool::new(ctx, schema, facts), keys, runs: Mutex::default() }
    }

    /// Sorts `piece` and writes it as a run.
    pub fn add(&self, ctx: &ExecutionContext, Piece { table, tasks }: Piece) -> Result<()> {
        let mut numbers = ColumnBuilder::new(Type::Int64, Storage::AsGiven, table.len());
        for (block, task) in table.blocks().iter().zip(tasks) {
            let mut same = Array::default();
            same.reset(Type::Int64).values.resize(block.len(), task as i64);
            numbers.append(&same.into(), None);
        }
        let table = exec::contiguous(ctx, table)?;
        let order = row_order(ctx, &table, &self.keys[..self.keys.len() - 1])?;
        let columns = [table.as_batch().columns(), &[numbers.finish()]].concat();
        let (mut run, size) = (self.new_run(), table.cell_bytes() / BLOCKS_IN_RUN);
        self.write(ctx, &Batch::unchecked(table.len(), columns), &order, size, &mut run)?;
        self.runs.lock().unwrap_or_else(PoisonError::into_inner).push(run);
        Ok(())
    }

    fn new_run(&self) -> Run {
        let empty = |key: &SortKey| Array::new(self.spool.schema[key.column].ty).into();
        Run { blocks: Vec::new(), firsts: self.keys.iter().map(empty).collect() }
    }

    /// Adds these `rows` of `batch` to the end of `run`, in blocks of about `size` bytes.
    fn write(
        &self,
        ctx: &ExecutionContext,
        batch: &Batch,
        rows: &[u32],
        size: usize,
        run: &mut Run,
    ) -> Result<()> {
        let blocks = self.spool.write_all(
            ctx,
            batch,
            rows,
            size.clamp(BLOCK_SIZES.start, BLOCK_SIZES.end),
        )?;
        let starts =
            blocks.iter().scan(0, |at, block| Some(std::mem::replace(at, *at + block.rows)));
        let firsts = Vec::from_iter(starts.map(|start| rows[start]));
        for (column, key) in run.firsts.iter_mut().zip(&self.keys) {
            column.overwrite().append_decoded(&batch.columns()[key.column], Some(&firsts));
        }
        run.blocks.extend(blocks);
        Ok(())
    }

    /// The reader of all the rows in order, which have the columns of `schema`.
    pub fn finish(
        mut self,
        ctx: &ExecutionContext,
        schema: Schema,
        memory: &Reservation,
    ) -> Result<Merged> {
        let mut runs = std::mem::take(self.runs.get_mut().unwrap_or_else(PoisonError::into_inner));
        // A morsel's rows are held about once, and the words that sort them may be as large.
        let room_now = || memory.share() / ctx.threads() / 3;
        let mut room = room_now();
        loop {
            let blocks = runs.iter().flat_map(|run| &run.blocks);
            let whole = blocks.clone().map(Block::size).sum::<usize>();
            let block_size = whole / blocks.count().max(1);
            let most_runs = (room / 2 / block_size.max(1)).clamp(2, BLOCKS_IN_RUN / 2);
            let size = room.min(MORSEL_SIZE.max(8 * block_size * runs.len().min(most_runs)));
            if runs.len() <= most_runs {
                let order = Arc::new(Order::new(ctx, &self, &runs, size)?);
                let morsels = ctx.threads().min(order.cuts.len()) * 2 * size.min(whole);
                if let Err(refusal) = memory.resize(order.size() + morsels) {
                    // If another query has taken the room meanwhile, smaller morsels will do.
                    room = Some(room_now()).filter(|&now| now < room).ok_or(refusal)?;
                    continue;
                }
                return Ok(Merged {
                    runs: Arc::new(self),
                    order,
                    schema,
                    sorted: Sorted::default(),
                });
            }
            // One block of every run is too much for a morsel, so neighbours become longer runs first.
            let joined = ctx.map(runs.chunks(most_runs).collect(), |runs| {
                let ctx = &ctx.alone();
                let (order, mut run) = (Order::new(ctx, &self, runs, size)?, self.new_run());
                for morsel in 0..order.morsels() {
                    let Sorted { batch, rows, unread } = order.sort(ctx, &self, morsel)?;
                    self.write(ctx, &batch, &rows[unread], block_size, &mut run)?;
                }
                Ok(run)
            });
            runs = joined.into_iter().collect::<Result<_>>()?;
        }
    }
}

/// The blocks of some runs, in the order of their first rows.
struct Order {
    /// The blocks of each run in turn, and where each run starts among them, then where the last ends.
    blocks: Vec<Block>,
    starts: Vec<usize>,
    /// Each block's place in the order.
    ranks: Vec<u32>,
    /// The place at which each morsel starts, then the number of blocks.
    cuts: Vec<u32>,
}

/// The rows of one morsel, in order, among those that were read with them.
#[derive(Clone, Default)]
struct Sorted {
    batch: Batch,
    rows: Buffer<u32>,
    unread: Range<usize>,
}

impl Order {
    /// The order of `runs`, cut into morsels of about `size` bytes.
    fn new(ctx: &ExecutionContext, all: &Runs, runs: &[Run], size: usize) -> Result<Order> {
        let blocks = Vec::from_iter(runs.iter().flat_map(|run| run.blocks.iter().cloned()));
        let mut starts = vec![0];
        runs.iter().for_each(|run| starts.push(starts[starts.len() - 1] + run.blocks.len()));
        let schema = all.spool.schema.pick(&Vec::from_iter(all.keys.iter().map(|key| key.column)));
        let firsts = runs.iter().map(|run| Batch::unchecked(run.blocks.len(), run.firsts.clone()));
        let firsts = DynTable::from_blocks(schema.clone(), firsts.collect()).as_batch();
        let keys = Vec::from_iter(
            all.keys.iter().zip(0..).map(|(&key, column)| SortKey { column, ..key }),
        );
        let (mut ranks, mut cuts, mut filled) = (vec![0; blocks.len()], Vec::new(), size);
        for (&block, rank) in
            row_order(ctx, &DynTable::of_batch(schema, firsts), &keys)?.iter().zip(0..)
        {
            if filled >= size {
                cuts.push(rank);
                filled = 0;
            }
            ranks[block as usize] = rank;
            filled += blocks[block as usize].size();
        }
        cuts.push(blocks.len() as u32);
        Ok(Order { blocks, starts, ranks, cuts })
    }

    fn morsels(&self) -> usize {
        self.cuts.len() - 1
    }

    fn size(&self) -> usize {
        size_of_val(&*self.blocks) + size_of_val(&*self.ranks)
    }

    fn sort(&self, ctx: &ExecutionContext, all: &Runs, morsel: usize) -> Result<Sorted> {
        let (first, end) = (self.cuts[morsel], self.cuts[morsel + 1]);
        // The block at `end` is read for its first row, at which the morsel stops.
        let wanted = Vec::from_iter(self.starts.array_windows().flat_map(|&[start, stop]| {
            let after = |rank: u32| start + self.ranks[start..stop].partition_point(|&r| r <= rank);
            after(first).saturating_sub(1).max(start)..after(end)
        }));
        let len = wanted.iter().map(|&block| self.blocks[block].rows).sum();
        let builder = |field: &Field| ColumnBuilder::new(field.ty, Storage::AsGiven, len);
        let mut columns = Vec::from_iter(all.spool.schema.iter().map(builder));
        let (mut scratch, mut read, mut held, mut ends) =
            (Buffer::new(), Batch::default(), 0, [None; 2]);
        for block in wanted {
            ctx.check()?;
            all.spool.read(&self.blocks[block], &mut scratch, &mut read)?;
            columns
                .iter_mut()
                .zip(read.columns())
                .for_each(|(all, column)| all.append(column, None));
            if let Some(at) = [first, end].iter().position(|&rank| rank == self.ranks[block]) {
                ends[at] = Some(held);
            }
            held += read.len() as u32;
        }
        let batch = Batch::unchecked(len, columns.into_iter().map(ColumnBuilder::finish).collect());
        let rows = row_order(
            ctx,
            &DynTable::of_batch(all.spool.schema.clone(), batch.clone()),
            &all.keys,
        )?;
        let place = |end: Option<u32>| end.and_then(|end| rows.iter().position(|&row| row == end));
        let [start, stop] = ends.map(|end| place(end).unwrap_or(len));
        Ok(Sorted { batch, rows, unread: start..stop })
    }
}

/// One worker's reader of the rows of all the runs, in order.
pub(super) struct Merged {
    runs: Arc<Runs>,
    order: Arc<Order>,
    schema: Schema,
    sorted: Sorted,
}

impl MorselReader for Merged {
    const NAME: &'static str = "Sort";

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn prepare(&mut self, _: &ExecutionContext, _: Slot) -> Result<Extent> {
        let rows = self.order.blocks.iter().map(|block| block.rows).sum();
        Ok(Extent { seeks_slowly: true, ..Extent::new(Some(self.order.morsels()), rows) })
    }

    fn facts(&self, column: usize) -> Facts {
        self.runs.spool.facts[column].clone()
    }

    fn fork(&self) -> Self {
        let (runs, order) = (Arc::clone(&self.runs), Arc::clone(&self.order));
        Merged { runs, order, schema: self.schema.clone(), sorted: Sorted::default() }
    }

    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<bool> {
        self.sorted = Sorted::default();
        let is_there = morsel < self.order.morsels();
        if is_there {
            self.sorted = self.order.sort(&ctx.alone(), &self.runs, morsel)?;
        }
        Ok(is_there)
    }

    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        let Sorted { batch: from, rows, unread } = &mut self.sorted;
        Ok(super::ranges::give(
            ctx,
            &from.columns()[..self.schema.len().min(from.columns().len())],
            rows,
            unread,
            batch,
        ))
    }
}
