//! Adds window functions to rows, which keep their order. It drains its input before it gives a row.
//!
//! [`partitions`] sorts the row numbers. Each function is computed in that order, a piece at a time
//! and on every thread, and put back in the input's order as it is read. [`top`] first drops most of
//! the rows that a filter on a rank would.

mod frame;
mod partitions;
mod ranked;
mod sliding;
mod top;

use std::ops::Range;
use std::sync::Arc;

use snowq_plan::window::{Rank, Window, WindowFunction};
use snowq_plan::{Expr, Node, Plan, Schema, Type, Value};

use self::frame::Frame;
use self::partitions::Partitions;
use super::scan;
use crate::data::{Array, Batch, Buffer, Column, DynTable, Facts};
use crate::eval::Binder;
use crate::exec::{
    BoxedOperator, Cost, Deferred, ExecutionContext, Extent, Gather, MorselReader, Slot,
    SourceOperator,
};
use crate::registry::BuildContext;
use crate::stop::Stop;
use crate::{Error, Result};

const MORSEL_ROWS: usize = 1 << 15;

pub(super) fn create(
    _: &BuildContext<'_>,
    plan: &Plan,
    inputs: Vec<BoxedOperator>,
) -> Result<BoxedOperator> {
    let (Node::Window(window), 1) = (&plan.node, inputs.len()) else {
        return Err(super::misfit(plan));
    };
    let (mut window, schema) = (window.clone(), plan.schema.clone());
    let name = if window.top.is_some() { "TopKPerGroup" } else { "Window" };
    Ok(Deferred::boxed(name, schema.clone(), inputs, move |ctx, slot, memory, inputs| {
        // A count that fails or is null is left to the filter that it came from.
        let top = window.top.take().and_then(|(rank, count)| Some((rank, whole(&count).ok()?)));
        // Each row has a word to be sorted by, its number, its place, and each result twice.
        let gather =
            Gather { ctx, slot, memory, cost: Cost::whole(16 + 18 * window.functions.len()) };
        let table = match top {
            Some(top) => top::candidates(gather, &mut *inputs[0], &window, top)?,
            None => gather.whole(&mut *inputs[0])?,
        };
        let _timer = ctx.timer(slot);
        let batch = table.as_batch();
        let partitions = Partitions::new(ctx, &table, &window)?;
        let compute = |function| compute(ctx, &table, &partitions, &window, function);
        let results = window.functions.iter().map(compute).collect::<Result<Vec<_>>>()?;
        let Some((rank, count)) = top else {
            let places = partitions.places(ctx)?;
            let rows = Arc::new(Rows { schema, table, batch, results, places });
            return Ok(SourceOperator::opened(Reader { rows, unread: 0..0 }, slot));
        };
        let bounded = WindowFunction::Rank(rank);
        let known = window.functions.iter().position(|function| *function == bounded);
        let ranks = known.map_or_else(|| compute(&bounded), |at| Ok(results[at].clone()))?;
        let table = top::winners(schema, &batch, &partitions, &results, &ranks, count, ctx.stop())?;
        let columns = Vec::from_iter(0..table.schema().len());
        Ok(scan::of_table(table, &columns, slot))
    }))
}

/// The value of a constant Int64.
fn whole(constant: &Expr) -> Result<i64> {
    match Binder::constant(constant)? {
        Value::Int64(number) => Ok(number),
        _ => Err(Error::Execution("a window's number of rows is null".to_owned())),
    }
}

/// The column that an argument is.
fn read<'a>(batch: &'a Batch, argument: &Expr) -> &'a Column {
    &batch.columns()[argument.as_column().expect("the checker has made a column of it")]
}

/// The value of `function` at each position.
fn compute(
    ctx: &ExecutionContext,
    table: &DynTable,
    partitions: &Partitions,
    window: &Window,
    function: &WindowFunction,
) -> Result<Column> {
    let (batch, stop) = (&table.as_batch(), ctx.stop());
    let pieces = match function {
        _ if table.is_empty() => Vec::new(),
        WindowFunction::Rank(rank) => {
            let keys = Vec::from_iter(window.order.iter().map(|key| &batch.columns()[key.column]));
            ctx.try_map(partitions.whole_tasks(), |task| {
                ranks(partitions, &keys, *rank, task, stop)
            })?
        }
        WindowFunction::Shift { value, rows, is_lead } => {
            let rows = if *is_lead { whole(rows)? } else { whole(rows)?.saturating_neg() };
            let frame = Frame::new([Some(rows); 2], partitions);
            let values = read(batch, value);
            let tasks = partitions::cut(table.len(), partitions::TASK_ROWS);
            ctx.try_map(tasks, |task| Ok(shifted(partitions, values, &frame, task)))?
        }
        WindowFunction::Framed { aggregate, is_distinct, frame: [first, last] } => {
            let bounds =
                [first.as_ref().map(whole).transpose()?, last.as_ref().map(whole).transpose()?];
            let frame = Frame::new(bounds, partitions);
            match ranked::Measure::of(aggregate, *is_distinct)? {
                Some(measure) => {
                    ctx.try_map(frame.tasks(), |task| measure.slide(batch, &frame, task, stop))?
                }
                None => {
                    let is_never_empty = !function.is_nullable();
                    let folds = sliding::Folds::new(aggregate, is_never_empty, table);
                    ctx.try_map(frame.tasks(), |task| folds.slide(batch, &frame, task, stop))?
                        .concat()
                }
            }
        }
    };
    if pieces.is_empty() {
        return Ok(Array::new(function.ty()).into());
    }
    Column::joined(function.ty(), table.len(), pieces, stop)
}

/// The ranks of `task`, which is whole partitions, ordered by `keys`.
fn ranks(
    partitions: &Partitions,
    keys: &[&Column],
    rank: Rank,
    task: Range<usize>,
    stop: &Stop,
) -> Result<Column> {
    let keys = if rank == Rank::RowNumber { &[] } else { keys };
    let (mut ranks, mut place) = (Array::default(), 0);
    let places = &mut ranks.reset::<i64>(Type::Int64).values;
    places.reserve(task.len());
    for step in stop.steps(task) {
        let step = step?;
        let changes = partitions::changes(keys, partitions.rows(), step.clone());
        for partition in partitions.within(step.clone()) {
            let start = partition.start.max(step.start);
            let (changes, before) = (&changes[start - step.start..], start - partition.start);
            place = if before == 0 { 0 } else { place };
            places.extend_with(partition.end.min(step.end) - start, |at| {
                let (is_new, number) =
                    (changes[at] != 0 || before + at == 0, (before + at) as i64 + 1);
                place = match rank {
                    Rank::RowNumber => number,
                    Rank::Gapped => std::hint::select_unpredictable(is_new, number, place),
                    Rank::Dense => place + i64::from(is_new),
                };
                place
            });
        }
    }
    Ok(ranks.into())
}

/// For each position of `task`, the value in the one row of its frame.
fn shifted(
    partitions: &Partitions,
    values: &Column,
    frame: &Frame<'_>,
    task: Range<usize>,
) -> Column {
    let (mut rows, mut nulls) = (Buffer::filled(task.len(), 0u32), Buffer::filled(task.len(), 0u8));
    let sorted = partitions.rows();
    frame.each(task.clone(), |at, span| {
        nulls[at - task.start] = span.is_empty().into();
        rows[at - task.start] = sorted[span.start.min(sorted.len() - 1)];
    });
    let mut shifted = Array::default();
    shifted.gather(values, Some(&rows));
    nulls.iter_mut().zip(shifted.nulls_mut().iter()).for_each(|(null, own)| *null |= own);
    *shifted.nulls_mut() = nulls;
    shifted.into()
}

struct Rows {
    schema: Schema,
    table: DynTable,
    batch: Batch,
    /// The functions, by position.
    results: Vec<Column>,
    /// The position of each row, unless that is its number.
    places: Option<Buffer<u32>>,
}

#[derive(Clone)]
struct Reader {
    rows: Arc<Rows>,
    unread: Range<usize>,
}

impl MorselReader for Reader {
    const NAME: &'static str = "Window";

    fn schema(&self) -> &Schema {
        &self.rows.schema
    }

    fn prepare(&mut self, _: &ExecutionContext, _: Slot) -> Result<Extent> {
        let rows = self.rows.table.len();
        Ok(Extent::new(Some(rows.div_ceil(MORSEL_ROWS)), rows))
    }

    fn facts(&self, column: usize) -> Facts {
        let Rows { schema, table, .. } = &*self.rows;
        match column < table.schema().len() {
            true => table.facts(column).clone(),
            false => Facts::of_type(schema[column].ty, schema[column].nullable),
        }
    }

    fn fork(&self) -> Self {
        self.clone()
    }

    fn seek(&mut self, _: &ExecutionContext, morsel: usize) -> Result<bool> {
        let start = morsel.saturating_mul(MORSEL_ROWS).min(self.rows.table.len());
        self.unread = start..self.rows.table.len().min(start + MORSEL_ROWS);
        Ok(!self.unread.is_empty())
    }

    fn read(&mut self, ctx: &ExecutionContext, out: &mut Batch) -> Result<bool> {
        let Rows { schema, batch, results, places, .. } = &*self.rows;
        let rows = self.unread.start..self.unread.end.min(self.unread.start + ctx.batch_size());
        self.unread.start = rows.end;
        let (own, added) = out.start(schema.len(), rows.len()).split_at_mut(batch.columns().len());
        own.iter_mut().zip(batch.columns()).for_each(|(own, from)| own.lend(from, rows.clone()));
        for (added, from) in added.iter_mut().zip(results) {
            match places {
                Some(places) => added.overwrite().gather(from, Some(&places[rows.clone()])),
                None => added.lend(from, rows.clone()),
            }
        }
        Ok(!rows.is_empty())
    }
}
