//! Estimates an operator's output by running it on a few stretches of its source.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{ExecutionContext, Extent, Operator};
use crate::data::{Batch, Column};

/// The source rows that are read from each morsel that is tried.
pub(super) const ROWS_PER_MORSEL: usize = 2048;
/// One morsel is tried for this many rows, up to the most.
const ROWS_PER_TRY: usize = 200_000;
const MOST_TRIES: usize = 8;
/// A join that multiplies its rows is cut short after this many.
const MOST_ROWS: usize = 1 << 15;

/// What a few stretches of an operator's output were like. It depends on the data alone.
pub(crate) struct Sample {
    /// About how many rows the whole output has.
    pub rows: usize,
    /// Some columns of the rows that were seen.
    pub batch: Batch,
}

impl Sample {
    /// Samples `columns` of `operator`, which is prepared. A stream cannot be read twice, so its
    /// sample has no rows. An error is left for the real run to meet.
    pub fn of(
        ctx: &ExecutionContext,
        operator: &dyn Operator,
        extent: Extent,
        columns: &[usize],
    ) -> Sample {
        let mut sample = Sample { rows: extent.rows, batch: Batch::default() };
        let morsels = extent.morsels.filter(|_| extent.rows > ROWS_PER_MORSEL);
        let Some((morsels, mut fork)) =
            morsels.and_then(|morsels| Some((morsels, operator.fork()?)))
        else {
            return sample;
        };
        let read = Arc::new(AtomicUsize::new(0));
        let ctx = &ctx.for_sampling(Arc::clone(&read));
        let (mut batch, mut seen) = (Batch::default(), 0);
        let mut kept = Vec::from_iter(columns.iter().map(|_| Column::default()));
        let rows_per_try = if extent.seeks_slowly { 10 * ROWS_PER_TRY } else { ROWS_PER_TRY };
        let tries = (extent.source_rows / rows_per_try).clamp(1, MOST_TRIES).min(morsels);
        for morsel in (0..tries).map(|at| (2 * at + 1) * morsels / (2 * tries)) {
            let is_there = seen < MOST_ROWS && matches!(fork.seek(ctx, morsel), Ok(true));
            while is_there && seen < MOST_ROWS && matches!(fork.next(ctx, &mut batch), Ok(true)) {
                for (kept, &column) in kept.iter_mut().zip(columns) {
                    kept.overwrite().append(
                        &batch.columns()[column],
                        batch.physical_len(),
                        batch.rows(),
                        0,
                    );
                }
                seen += batch.len();
            }
        }
        if let read @ 1.. = read.load(Ordering::Relaxed) {
            // Half a row stands for those too rare to have been seen.
            sample.rows = ((seen as f64 + 0.5) * extent.source_rows as f64 / read as f64) as usize;
            sample.batch = Batch::unchecked(seen, kept);
        }
        sample
    }
}
