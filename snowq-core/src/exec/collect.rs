//! Gathers an operator's output into a table or, past the memory limit, into pieces to be spilled.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use snowq_plan::{Schema, Type};

use super::{ExecutionContext, Operator, Pipeline, Reservation, Run, Share, Slot};
use crate::data::{Batch, DynTable, Storage, TableBuilder};
use crate::{Error, Result};

/// Opens `operator`, reads all of its rows on every thread, and closes it.
///
/// `compact` spends time to make the table small and quick to query; see [`Storage`]. Otherwise a
/// column that is the whole of a stored one shares its memory. The table counts against the memory
/// limit until it is returned.
pub fn collect(
    ctx: &ExecutionContext,
    operator: &mut dyn Operator,
    compact: bool,
) -> Result<DynTable> {
    Run::table(ctx, |ctx| {
        let table = operator.open(ctx).and_then(|()| {
            let memory = &ctx.reserve("Collect");
            Gather { ctx, slot: ctx.register("Collect"), memory, cost: Cost::ROWS }
                .table(operator, compact)
        });
        operator.close(ctx);
        // An operator may have taken the stop for the end of its input, or for another fault.
        ctx.check().and(table)
    })
}

/// The most memory that an operator needs for some rows.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    /// How many times their own size, and how many bytes more for each.
    pub copies: usize,
    pub per_row: usize,
}

impl Cost {
    /// The rows and no more.
    pub const ROWS: Cost = Cost { copies: 1, per_row: 0 };

    /// The rows, a second copy while they are made contiguous, and this much more for each.
    pub const fn whole(per_row: usize) -> Cost {
        Cost { copies: 2, per_row }
    }

    pub fn of(self, size: usize, rows: usize) -> usize {
        size.saturating_mul(self.copies).saturating_add(rows.saturating_mul(self.per_row))
    }
}

/// Some rows that one worker had gathered, in the order of the input.
pub(crate) struct Piece {
    pub table: DynTable,
    /// For each block, the task that it came from. A task's later rows are in later pieces.
    pub tasks: Vec<usize>,
}

/// Puts a piece aside. Workers call it at once, each with a context of one thread.
pub(crate) type Spill<'a> = &'a (dyn Fn(&ExecutionContext, Piece) -> Result<()> + Sync);

/// How an operator drains an open input. The work is charged to `slot`, and the rows to `memory`.
#[derive(Clone, Copy)]
pub(crate) struct Gather<'a> {
    pub ctx: &'a ExecutionContext,
    pub slot: Slot,
    pub memory: &'a Reservation,
    pub cost: Cost,
}

impl Gather<'_> {
    fn table(self, input: &mut dyn Operator, compact: bool) -> Result<DynTable> {
        self.drain(input, compact, None, false)?.ok_or_else(|| self.memory.refusal())
    }

    /// All the rows in at most one block, so that they can be fetched by number. `input` is closed as
    /// soon as it is drained.
    pub fn whole(self, input: &mut dyn Operator) -> Result<DynTable> {
        self.whole_or_spill(input, None)?.ok_or_else(|| self.memory.refusal())
    }

    /// As [`whole`](Self::whole), but if the rows do not fit, all of them go to `spill`.
    pub fn whole_or_spill(
        self,
        input: &mut dyn Operator,
        spill: Option<Spill<'_>>,
    ) -> Result<Option<DynTable>> {
        let Gather { ctx, slot, memory, cost } = self;
        input.prepare(ctx)?;
        // A table that is there already is not the query's, and only its copy counts.
        let of_copy = Cost { copies: 1, ..cost };
        let needed = |table: &DynTable| of_copy.of(table.cell_bytes(), table.len());
        let (table, held) =
            match input.table().filter(|it| spill.is_none() || memory.affords(needed(it))) {
                Some(table) => (memory.resize(needed(&table)).map(|()| Some(table))?, None),
                None => (self.drain(input, false, spill, false)?, Some(memory.bytes())),
            };
        input.close(ctx);
        let Some(table) = table else { return Ok(None) };
        if table.len() >= u32::MAX as usize {
            return Err(Error::Execution(format!(
                "a sort or the smaller side of a join holds fewer than 2^32 rows, not {}",
                table.len()
            )));
        }
        let (_timer, extra) = (ctx.timer(slot), table.len() * cost.per_row);
        let table = contiguous(ctx, table)?;
        held.inspect(|held| memory.set(held.saturating_sub(extra) / cost.copies + extra));
        Ok(Some(table))
    }

    /// The rows as they come or, if they do not fit, `None` once all have gone to `spill`.
    pub fn table_or_spill(
        self,
        input: &mut dyn Operator,
        spill: Spill<'_>,
    ) -> Result<Option<DynTable>> {
        self.drain(input, false, Some(spill), false)
    }

    /// Gives all the rows to `spill`, and closes `input`.
    pub fn spill_all(self, input: &mut dyn Operator, spill: Spill<'_>) -> Result<()> {
        self.drain(input, false, Some(spill), true)?;
        input.close(self.ctx);
        Ok(())
    }

    fn drain(
        self,
        input: &mut dyn Operator,
        compact: bool,
        spill: Option<Spill<'_>>,
        must_spill: bool,
    ) -> Result<Option<DynTable>> {
        let (Gather { ctx, slot, memory, cost }, whole_schema) = (self, input.schema().clone());
        let mut pipeline = Pipeline::new(ctx, input)?;
        let (extent, workers) = (pipeline.extent(), pipeline.workers());
        let stored = |column| if compact { None } else { pipeline.root().stored_column(column) };
        let mut stored = Vec::from_iter((0..whole_schema.len()).map(stored));
        // A piece needs every column, so stored ones are shared only if there can be no pieces.
        let is_bounded =
            whole_schema.iter().zip(&stored).all(|(f, it)| it.is_some() || f.ty != Type::String);
        let most = cost.of(extent.rows.saturating_mul(9 * stored.len()), extent.rows);
        let spill = spill.filter(|_| {
            must_spill || stored.iter().all(Option::is_none) || !is_bounded || !memory.affords(most)
        });
        if spill.is_some() {
            stored.fill(None);
        }
        let copied = Vec::from_iter((0..stored.len()).filter(|&column| stored[column].is_none()));
        let copies_all = copied.len() == stored.len();
        let schema = if copies_all { whole_schema.clone() } else { whole_schema.pick(&copied) };
        let storage = if compact { Storage::compact(extent.rows) } else { Storage::AsGiven };
        let builders = TableBuilder::team(&schema, storage, workers).into_iter();
        let mut shares = Vec::from_iter(builders.map(|builder| Gathered { builder, counted: 0 }));
        let has_spilled = AtomicBool::new(must_spill);
        pipeline.run(&mut shares, Share::Morsels, |own, task| {
            let order = task.index;
            own.builder.set_order(order);
            while let Some(batch) = task.next_batch()? {
                let mut timer = ctx.timer(slot);
                if compact {
                    own.builder.expect(batch.len(), ctx.stop())?;
                }
                own.builder.append_columns(batch, copied.iter().copied());
                own.builder.end_block_if_full();
                timer.count(batch.len(), 0);
                memory.update(&mut own.counted, cost.of(own.builder.size(), own.builder.len()));
                match spill {
                    None => memory.check()?,
                    Some(spill)
                        if memory.calls_for_spill(own.counted, workers)
                            || must_spill && own.counted > PIECE
                            || own.builder.len() > MOST_ROWS =>
                    {
                        has_spilled.store(true, Relaxed);
                        own.spill(self, &schema, spill)?;
                        own.builder.set_order(order);
                    }
                    Some(_) => {}
                }
            }
            own.builder.end_block(task.later.map(|later| later.div_ceil(workers)));
            Ok(())
        })?;
        let _timer = ctx.timer(slot);
        if let Some(spill) = spill.filter(|_| has_spilled.into_inner()) {
            let spilled = ctx.map(shares, |mut own| own.spill(self, &schema, spill));
            return spilled.into_iter().collect::<Result<()>>().map(|()| None);
        }
        let builders = shares.into_iter().map(|own| own.builder).collect();
        let table = TableBuilder::join(schema, builders, |jobs| match compact && workers > 1 {
            true => ctx.try_map(jobs, |job| job.run(ctx.stop())),
            false => jobs.into_iter().map(|job| job.run(ctx.stop())).collect(),
        })?;
        if copies_all {
            return Ok(Some(table));
        }
        let mut own = (0..copied.len()).map(|column| table.pick(&[column]));
        let columns = Vec::from_iter(stored.into_iter().filter_map(|it| it.or_else(|| own.next())));
        Ok(Some(DynTable::side_by_side(whole_schema, &columns)))
    }
}

/// Rows that are bound to be spilled go at this cost, whatever room there is.
const PIECE: usize = 128 << 20;
/// A piece's rows are fetched by 32-bit numbers.
const MOST_ROWS: usize = 1 << 31;

/// One worker's rows, and what has been reserved for them.
struct Gathered {
    builder: TableBuilder,
    counted: usize,
}

impl Gathered {
    fn spill(&mut self, gather: Gather<'_>, schema: &Schema, spill: Spill<'_>) -> Result<()> {
        let mut full =
            std::mem::replace(&mut self.builder, TableBuilder::new(schema, Storage::AsGiven));
        full.end_block(Some(0));
        if full.len() > 0 {
            let tasks = full.orders().collect();
            spill(&gather.ctx.alone(), Piece { table: full.finish(schema.clone()), tasks })?;
        }
        crate::spill::give_back_memory();
        gather.memory.update(&mut self.counted, 0);
        Ok(())
    }
}

/// The rows of `table` in at most one block.
pub(crate) fn contiguous(ctx: &ExecutionContext, table: DynTable) -> Result<DynTable> {
    let (schema, len) = (table.schema().clone(), table.len());
    // Each column's blocks are freed as soon as it is whole.
    let parts = Vec::from_iter((0..schema.len()).map(|column| table.pick(&[column])));
    drop(table);
    let whole = |part: DynTable| part.whole_column(0, ctx.stop());
    let columns: Result<_> = match len < 1 << 19 {
        true => parts.into_iter().map(whole).collect(),
        false => ctx.map(parts, whole).into_iter().collect(),
    };
    Ok(DynTable::of_batch(schema, Batch::unchecked(len, columns?)))
}
