//! Finds the first few rows of an order without keeping the others.
//!
//! Each worker keeps its candidates, and now and then sorts them and drops all but the best. The
//! first key of the last of those is a cut-off, shared by all workers, that most rows fail.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use snowq_plan::{Schema, SortKey, Type};

use super::order::Order;
use crate::Result;
use crate::data::{Array, Batch, Bounds, Buffer, Column, DynTable, Facts};
use crate::eval::interval::IntervalTest;
use crate::exec::{ExecutionContext, Operator, Pipeline, Reservation, Share, Slot};
use crate::simd;
use crate::stop::Stop;

/// The input's columns, then each row's place in the input, which settles ties.
struct Candidates(Vec<Column>);

impl Candidates {
    fn new(schema: &Schema) -> Self {
        let types = schema.iter().map(|field| field.ty).chain([Type::Int64]);
        Candidates(types.map(|ty| Array::new(ty).into()).collect())
    }

    fn len(&self) -> usize {
        self.0.last().map_or(0, Column::len)
    }

    fn keep_best(&mut self, keys: &[SortKey], top: usize, stop: &Stop) -> Result<()> {
        let all = Batch::unchecked(self.len(), std::mem::take(&mut self.0));
        let best = Order::new(&all, keys, stop)?.first_rows(all.len(), top)?;
        self.0 = all
            .columns()
            .iter()
            .map(|column| column.copied(&best, 0, stop))
            .collect::<Result<_>>()?;
        Ok(())
    }
}

/// The first `top` rows of `input`, which is prepared, in the order of `keys`.
pub(super) fn select(
    ctx: &ExecutionContext,
    slot: Slot,
    memory: &Reservation,
    input: &mut dyn Operator,
    keys: &[SortKey],
    top: usize,
) -> Result<DynTable> {
    let (schema, first) = (input.schema().clone(), keys[0]);
    let has_order_keys =
        schema[first.column].ty != Type::String || input.facts(first.column).dictionary.is_some();
    let keys = [keys, &[SortKey { column: schema.len(), descending: false }]].concat();
    // With its bits flipped for a descending key, the cut-off only ever falls.
    let (cut_off, flip) = (AtomicI64::new(i64::MAX), if first.descending { !0 } else { 0 });

    let mut pipeline = Pipeline::new(ctx, input)?;
    let new_worker = |_| {
        (
            Candidates::new(&schema),
            Buffer::new(),
            Column::default(),
            IntervalTest::new(0, Bounds::ALL),
            0,
        )
    };
    let mut workers = Vec::from_iter((0..pipeline.workers()).map(new_worker));
    pipeline.run(
        &mut workers,
        Share::Morsels,
        |(candidates, mask, scratch, test, counted), task| {
            let mut place = (task.index as i64) << 40;
            while let Some(batch) = task.next_batch()? {
                let (mut timer, len) = (ctx.timer(slot), batch.len());
                timer.count(len, 0);
                let last = cut_off.load(Relaxed);
                if last < i64::MAX {
                    let keys = if first.descending {
                        Bounds { min: !last, max: i64::MAX }
                    } else {
                        Bounds { min: i64::MIN, max: last }
                    };
                    if test.keys != keys {
                        *test = IntervalTest::new(0, keys);
                    }
                    // Most batches have no candidate, which a nearly full one shows without being packed.
                    if batch.selection().nearly_all(batch.physical_len()).is_some() {
                        simd::fill(mask, batch.physical_len());
                        test.apply(&batch.columns()[first.column], mask);
                        if simd::count_ones(mask) == 0 {
                            continue;
                        }
                    }
                    simd::fill(mask, len);
                    test.apply(batch.packed(first.column, scratch), mask);
                    batch.selection_mut().retain(mask, len);
                }
                if batch.is_empty() {
                    continue;
                }
                scratch
                    .overwrite()
                    .reset(Type::Int64)
                    .values
                    .extend_with(batch.len(), |row| place + row as i64);
                place += batch.len() as i64;
                let given = batch
                    .columns()
                    .iter()
                    .map(|column| (column, batch.rows()))
                    .chain([(&*scratch, None)]);
                for (own, (column, rows)) in candidates.0.iter_mut().zip(given) {
                    own.overwrite().append(column, column.len(), rows, 0);
                }
                // They are copied when the best are kept, and again at the end.
                memory.update(counted, 2 * candidates.0.iter().map(Column::size).sum::<usize>());
                memory.check()?;
                if candidates.len() >= (2 * top).max(512) {
                    candidates.keep_best(&keys, top, ctx.stop())?;
                    let last = Bounds::of_column(&candidates.0[first.column].slice(top - 1..top));
                    if has_order_keys && !last.is_empty() {
                        cut_off.fetch_min(last.min ^ flip, Relaxed);
                    }
                }
            }
            Ok(())
        },
    )?;

    let _timer = ctx.timer(slot);
    let mut all = Candidates::new(&schema);
    for (candidates, ..) in workers.iter().filter(|worker| worker.0.len() > 0) {
        for (own, column) in all.0.iter_mut().zip(&candidates.0) {
            ctx.check()?;
            own.overwrite().append(column, column.len(), None, 0);
        }
    }
    all.keep_best(&keys, top, ctx.stop())?;
    let len = all.0.pop().map_or(0, |places| places.len());
    let facts = (0..schema.len()).map(|at| pipeline.root().facts(at));
    let columns =
        all.0.into_iter().zip(facts).map(|(all, facts)| with_known_dictionary(all, &facts));
    let columns = columns.collect();
    Ok(DynTable::of_batch(schema, Batch::unchecked(len, columns)))
}

/// Candidates' `column`, with no dictionary but that of the input's `facts`: timing decides which
/// of several others they met.
pub(in crate::operators) fn with_known_dictionary(column: Column, facts: &Facts) -> Column {
    if facts.dictionary.is_some() || column.strings().is_none_or(|all| !all.is_dictionary()) {
        return column;
    }
    let mut copy = Array::new(Type::String);
    copy.append_decoded(&column, None);
    copy.into()
}
