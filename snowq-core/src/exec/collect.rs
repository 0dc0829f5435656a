//! Gathers an operator's output into a table.

use super::{ExecutionContext, Operator, Pipeline};
use crate::Result;
use crate::data::{ColumnJob, DynTable, Storage, TableBuilder};

/// Opens `operator`, reads all of its rows on every thread, and closes it.
///
/// `compact` spends time to make the table small and quick to query; see [`Storage`].
pub fn collect(
    ctx: &ExecutionContext,
    operator: &mut dyn Operator,
    compact: bool,
) -> Result<DynTable> {
    let table = operator.open(ctx).and_then(|()| drain(ctx, operator, compact));
    operator.close(ctx);
    table
}

fn drain(ctx: &ExecutionContext, operator: &mut dyn Operator, compact: bool) -> Result<DynTable> {
    let slot = ctx.register("Collect");
    let schema = operator.schema().clone();
    let mut pipeline = Pipeline::new(ctx, operator)?;
    let (extent, workers) = (pipeline.extent(), pipeline.workers());
    let storage = if compact { Storage::compact(extent.rows) } else { Storage::AsGiven };
    let mut builders: Vec<_> = (0..workers).map(|_| TableBuilder::new(&schema, storage)).collect();
    pipeline.run(&mut builders, usize::MAX, 1, |builder, task| {
        builder.set_order(task.index);
        while let Some(batch) = task.next_batch()? {
            let mut timer = ctx.timer(slot);
            builder.append(batch);
            builder.end_block_if_full();
            timer.count(batch.len(), batch.len());
        }
        builder.end_block(extent.morsels.map(|all| (all - task.index - 1).div_ceil(workers)));
        Ok(())
    })?;
    let _timer = ctx.timer(slot);
    Ok(TableBuilder::join(schema, builders, |jobs| match compact && workers > 1 {
        true => ctx.map(jobs, ColumnJob::run),
        false => jobs.into_iter().map(ColumnJob::run).collect(),
    }))
}
