//! Gathers an operator's output into a table.

use super::{ExecutionContext, Operator, Pipeline, Share, Slot};
use crate::data::{Batch, ColumnJob, DynTable, Storage, TableBuilder};
use crate::{Error, Result};

/// Opens `operator`, reads all of its rows on every thread, and closes it.
///
/// `compact` spends time to make the table small and quick to query; see [`Storage`]. Otherwise a
/// column that is the whole of a stored one shares its memory.
pub fn collect(
    ctx: &ExecutionContext,
    operator: &mut dyn Operator,
    compact: bool,
) -> Result<DynTable> {
    let table =
        operator.open(ctx).and_then(|()| drain(ctx, operator, compact, ctx.register("Collect")));
    operator.close(ctx);
    table
}

/// All the rows of `operator`, in at most one block, so that they can be fetched by number. It is
/// open, and is closed as soon as it is drained. The work is charged to `slot`.
pub(crate) fn drain_whole(
    ctx: &ExecutionContext,
    operator: &mut dyn Operator,
    slot: Slot,
) -> Result<DynTable> {
    operator.prepare(ctx)?;
    let table = operator.table().map_or_else(|| drain(ctx, operator, false, slot), Ok)?;
    operator.close(ctx);
    if table.len() >= u32::MAX as usize {
        return Err(Error::Execution(format!(
            "a sort or the smaller side of a join holds fewer than 2^32 rows, not {}",
            table.len()
        )));
    }
    let _timer = ctx.timer(slot);
    let (schema, len) = (table.schema().clone(), table.len());
    // Each column's blocks are freed as soon as it is whole.
    let parts = Vec::from_iter((0..schema.len()).map(|column| table.pick(&[column])));
    drop(table);
    let columns = match len < 1 << 19 {
        true => parts.into_iter().map(|part| part.column(0)).collect(),
        false => ctx.map(parts, |part| part.column(0)),
    };
    Ok(DynTable::of_batch(schema, Batch::unchecked(len, columns)))
}

fn drain(
    ctx: &ExecutionContext,
    operator: &mut dyn Operator,
    compact: bool,
    slot: Slot,
) -> Result<DynTable> {
    let whole_schema = operator.schema().clone();
    let mut pipeline = Pipeline::new(ctx, operator)?;
    let stored = |column| if compact { None } else { pipeline.root().stored_column(column) };
    let stored = Vec::from_iter((0..whole_schema.len()).map(stored));
    let copied = Vec::from_iter((0..stored.len()).filter(|&column| stored[column].is_none()));
    let copies_all = copied.len() == stored.len();
    let schema = if copies_all { whole_schema.clone() } else { whole_schema.pick(&copied) };
    let (extent, workers) = (pipeline.extent(), pipeline.workers());
    let storage = if compact { Storage::compact(extent.rows) } else { Storage::AsGiven };
    let mut builders = TableBuilder::team(&schema, storage, workers);
    pipeline.run(&mut builders, Share::Morsels, |builder, task| {
        builder.set_order(task.index);
        while let Some(batch) = task.next_batch()? {
            let mut timer = ctx.timer(slot);
            builder.append_columns(batch, copied.iter().copied());
            builder.end_block_if_full();
            timer.count(batch.len(), 0);
        }
        builder.end_block(task.later.map(|later| later.div_ceil(workers)));
        Ok(())
    })?;
    let _timer = ctx.timer(slot);
    let table = TableBuilder::join(schema, builders, |jobs| match compact && workers > 1 {
        true => ctx.map(jobs, ColumnJob::run),
        false => jobs.into_iter().map(ColumnJob::run).collect(),
    });
    if copies_all {
        return Ok(table);
    }
    let mut own = (0..copied.len()).map(|column| table.pick(&[column]));
    let columns = Vec::from_iter(stored.into_iter().filter_map(|it| it.or_else(|| own.next())));
    Ok(DynTable::side_by_side(whole_schema, &columns))
}
