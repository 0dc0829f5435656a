//! Rows in temporary files, a block at a time.

use std::ops::Range;
use std::sync::Arc;

use snowq_plan::Schema;

use super::{SpillFiles, Stored};
use crate::Result;
use crate::data::{Batch, Buffer, Facts};
use crate::exec::{ExecutionContext, Extent, MorselReader, Operator, Slot};

/// Some rows that are written and read at once.
#[derive(Clone)]
pub(crate) struct Block {
    stored: Stored,
    pub rows: usize,
}

impl Block {
    /// About the memory that the rows take once they are read.
    pub fn size(&self) -> usize {
        self.stored.len
    }
}

/// Where one operator's output is put aside.
pub(crate) struct Spool {
    pub schema: Schema,
    /// What held for each column of that output, and so holds for any of its rows.
    pub facts: Vec<Facts>,
    files: SpillFiles,
}

impl Spool {
    /// A spool for the rows of `input`, which is prepared.
    pub fn of(ctx: &ExecutionContext, input: &dyn Operator) -> Self {
        let facts = (0..input.schema().len()).map(|column| input.facts(column)).collect();
        Spool::new(ctx, input.schema().clone(), facts)
    }

    pub fn new(ctx: &ExecutionContext, schema: Schema, facts: Vec<Facts>) -> Self {
        Spool { schema, facts, files: SpillFiles::new(ctx) }
    }

    /// Writes these `rows` of `batch` as one block.
    pub fn write(&self, batch: &Batch, rows: &[u32], scratch: &mut Buffer<u8>) -> Result<Block> {
        let stored = self.files.store(scratch, |out| {
            batch.columns().iter().for_each(|column| out.column(column, rows));
        })?;
        Ok(Block { stored, rows: rows.len() })
    }

    /// Writes these `rows` of `batch` in order, as blocks of about `size` bytes.
    pub fn write_all(
        &self,
        ctx: &ExecutionContext,
        batch: &Batch,
        mut rows: &[u32],
        size: usize,
    ) -> Result<Vec<Block>> {
        let (mut blocks, mut scratch) = (Vec::<Block>::new(), Buffer::new());
        while !rows.is_empty() {
            ctx.check()?;
            // The first block is short, and shows how long rows are.
            let len =
                blocks.last().map_or(64, |last| size * last.rows / last.size().max(last.rows));
            let taken = rows.split_off(..len.clamp(1, rows.len())).unwrap_or_default();
            blocks.push(self.write(batch, taken, &mut scratch)?);
        }
        Ok(blocks)
    }

    /// Overwrites `batch` with the rows of `block`.
    pub fn read(&self, block: &Block, scratch: &mut Buffer<u8>, batch: &mut Batch) -> Result<()> {
        let mut stored = self.files.load(&block.stored, scratch)?;
        for (column, field) in
            batch.start(self.schema.len(), block.rows).iter_mut().zip(self.schema.iter())
        {
            stored.column(field.ty, column.overwrite());
        }
        Ok(())
    }
}

/// Gives some columns of some blocks, in order.
#[derive(Clone)]
pub(crate) struct SpoolReader {
    spool: Arc<Spool>,
    blocks: Arc<[Block]>,
    columns: Vec<usize>,
    schema: Schema,
    /// The blocks of the morsel that have not been read, and the rows of the last that are not given.
    unread: Range<usize>,
    rows: Range<usize>,
    block: Batch,
    scratch: Buffer<u8>,
}

impl SpoolReader {
    const MORSEL_BLOCKS: usize = 8;

    pub fn new(spool: &Arc<Spool>, blocks: Arc<[Block]>, columns: Vec<usize>) -> Self {
        let (spool, schema) = (Arc::clone(spool), spool.schema.pick(&columns));
        let (unread, rows, block, scratch) = Default::default();
        SpoolReader { spool, blocks, columns, schema, unread, rows, block, scratch }
    }
}

impl MorselReader for SpoolReader {
    const NAME: &'static str = "Spool";

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn prepare(&mut self, _: &ExecutionContext, _: Slot) -> Result<Extent> {
        let morsels = self.blocks.len().div_ceil(Self::MORSEL_BLOCKS);
        Ok(Extent::new(Some(morsels), self.blocks.iter().map(|block| block.rows).sum()))
    }

    fn facts(&self, column: usize) -> Facts {
        self.spool.facts[self.columns[column]].clone()
    }

    fn fork(&self) -> Self {
        SpoolReader::new(&self.spool, Arc::clone(&self.blocks), self.columns.clone())
    }

    fn seek(&mut self, _: &ExecutionContext, morsel: usize) -> Result<bool> {
        let first = morsel.saturating_mul(Self::MORSEL_BLOCKS);
        self.unread = first..self.blocks.len().min(first.saturating_add(Self::MORSEL_BLOCKS));
        self.rows = 0..0;
        Ok(!self.unread.is_empty())
    }

    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        while self.rows.is_empty() {
            let Some(next) = self.unread.next() else { return Ok(false) };
            self.spool.read(&self.blocks[next], &mut self.scratch, &mut self.block)?;
            self.rows = 0..self.block.len();
        }
        let rows = self.rows.start..self.rows.end.min(self.rows.start + ctx.batch_size());
        self.rows.start = rows.end;
        for (column, &from) in
            batch.start(self.columns.len(), rows.len()).iter_mut().zip(&self.columns)
        {
            column.lend(&self.block.columns()[from], rows.clone());
        }
        Ok(true)
    }
}
