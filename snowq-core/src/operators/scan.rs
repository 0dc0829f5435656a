//! Reads a table in memory, lending its columns without a copy.

use std::ops::Range;
use std::sync::Arc;

use snowq_plan::{Node, Plan, Schema};

use crate::data::{Batch, Bounds, DynTable, Facts};
use crate::exec::{BoxedOperator, ExecutionContext, Extent, MorselReader, Slot, SourceOperator};
use crate::registry::BuildContext;
use crate::{Result, Scannable};

pub(super) fn create(
    context: &BuildContext<'_>,
    plan: &Plan,
    _: Vec<BoxedOperator>,
) -> Result<BoxedOperator> {
    let Node::Scan { source, columns, .. } = &plan.node else { return Err(super::misfit(plan)) };
    Arc::clone(&context.sources[*source]).scan(columns)
}

impl Scannable for DynTable {
    fn schema(&self) -> &Schema {
        self.schema()
    }

    fn scan(self: Arc<Self>, columns: &[usize]) -> Result<BoxedOperator> {
        Ok(of_table(Arc::unwrap_or_clone(self), columns, Slot::default()))
    }

    fn is_in_memory(&self) -> bool {
        true
    }
}

/// The scan of these columns of `table`. Unless it is opened, its time is charged to `slot`.
pub(super) fn of_table(table: DynTable, columns: &[usize], slot: Slot) -> BoxedOperator {
    let scan = TableScan {
        schema: table.schema().pick(columns),
        // Enough morsels to keep many cores busy, each long enough to be worth handing out.
        morsel_rows: (table.len() / 32).next_power_of_two().clamp(1 << 13, 1 << 16),
        table,
        columns: columns.to_vec(),
        skips: Vec::new(),
        rows: 0..0,
        block: 0,
        batches_at_once: 1,
    };
    SourceOperator::opened(scan, slot)
}

#[derive(Clone)]
struct TableScan {
    table: DynTable,
    /// A block is skipped if its values in one of these columns miss the bounds.
    skips: Vec<(usize, Bounds)>,
    columns: Vec<usize>,
    schema: Schema,
    morsel_rows: usize,
    /// What is left of the morsel, and the block that it starts in.
    rows: Range<usize>,
    block: usize,
    batches_at_once: usize,
}

impl MorselReader for TableScan {
    const NAME: &'static str = "Scan";

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn prepare(&mut self, _: &ExecutionContext, _: Slot) -> Result<Extent> {
        let rows = self.table.len();
        Ok(Extent::new(Some(rows.div_ceil(self.morsel_rows)), rows))
    }

    fn facts(&self, column: usize) -> Facts {
        self.table.facts(self.columns[column]).clone()
    }

    fn is_rising(&self, column: usize) -> bool {
        self.table.is_rising(self.columns[column])
    }

    fn table(&self) -> Option<DynTable> {
        Some(self.table.pick(&self.columns))
    }

    fn stored_column(&self, column: usize) -> Option<DynTable> {
        self.skips.is_empty().then(|| self.table.pick(&[self.columns[column]]))
    }

    fn skip_outside(&mut self, column: usize, bounds: Bounds) {
        let column = self.columns[column];
        if self.table.blocks().len() > 1 {
            self.skips.push((column, bounds));
        }
    }

    fn widen(&mut self) -> bool {
        self.batches_at_once = 32;
        true
    }

    fn fork(&self) -> Self {
        self.clone()
    }

    fn seek(&mut self, _: &ExecutionContext, morsel: usize) -> Result<bool> {
        let start = morsel.saturating_mul(self.morsel_rows).min(self.table.len());
        self.rows = start..self.table.len().min(start + self.morsel_rows);
        self.block = self.table.block_of(start);
        Ok(!self.rows.is_empty())
    }

    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        let misses = |block: usize, &(column, bounds): &(usize, Bounds)| {
            self.table.block_bounds(column)[block].intersection(bounds).is_empty()
        };
        while !self.rows.is_empty() && self.skips.iter().any(|skip| misses(self.block, skip)) {
            self.block += 1;
            self.rows.start = self.table.block_start(self.block);
        }
        if self.rows.is_empty() {
            return Ok(false);
        }
        let block = &self.table.blocks()[self.block];
        let start = self.rows.start - self.table.block_start(self.block);
        let len =
            (ctx.batch_size() * self.batches_at_once).min(self.rows.len()).min(block.len() - start);
        for (column, &position) in
            batch.start(self.columns.len(), len).iter_mut().zip(&self.columns)
        {
            column.lend(&block.columns()[position], start..start + len);
        }
        self.rows.start += len;
        self.block += usize::from(start + len == block.len());
        Ok(true)
    }
}
