//! One worker's reader of a CSV file.

use std::io;
use std::sync::Arc;

use snowq_plan::Schema;

use super::cells::Rows;
use super::declared::Styles;
use super::fault::Fault;
use super::guess::Verifier;
use super::header::Header;
use super::index::Index;
use super::split::{Block, Splitter};
use super::{CsvFile, RawCsv};
use crate::Result;
use crate::data::{Batch, Narrow};
use crate::exec::{ExecutionContext, Extent, MorselReader, Slot};

/// What the workers of one scan have in common.
struct Shared {
    file: RawCsv,
    schema: Schema,
    /// The place in the header of each field of `schema`, and what it allows of its type.
    positions: Vec<(usize, Option<Narrow>)>,
    splitter: Splitter,
    row_bytes: usize,
    styles: Styles,
    verifier: Option<Verifier>,
}

pub(super) struct CsvScan {
    shared: Arc<Shared>,
    block: Block,
    index: Index,
    /// The offset in `block` of the first row that has not been given.
    next: usize,
    /// What is wrong with that row.
    fault: Option<Fault>,
}

impl CsvScan {
    pub fn new(file: &CsvFile, columns: &[usize]) -> Result<Self> {
        let RawCsv { input, header, options, .. } = &file.raw;
        let (header_now, row_bytes) = Header::read(input, options)?;
        if header_now != **header {
            return Err(input.error(io::Error::other("the header changed after it was read")));
        }
        let place = |&at: &usize| (file.positions[at], file.narrow.get(at).copied().flatten());
        let splitter = Splitter::new(input.clone(), header, file.chunk_size)?;
        Ok(CsvScan::sharing(Arc::new(Shared {
            file: file.raw.clone(),
            schema: file.schema.pick(columns),
            positions: columns.iter().map(place).collect(),
            styles: Styles::new(file, columns),
            verifier: Verifier::new(file, columns, splitter.data_len()),
            splitter,
            row_bytes,
        })))
    }

    fn sharing(shared: Arc<Shared>) -> Self {
        let block = Block::new(shared.file.header.dialect);
        CsvScan { shared, block, index: Index::default(), next: 0, fault: None }
    }

    /// Overwrites `batch` with up to `limit` rows, and stops before the first that has a fault.
    fn parse(&mut self, limit: usize, batch: &mut Batch) {
        let Shared { file, schema, positions, .. } = &*self.shared;
        let text_offset = self.next;
        let (text, fault) = self.index.read(&self.block, text_offset, file.names().len(), limit);
        (self.next, self.fault) = (self.index.next(), fault);
        loop {
            let (bytes, index, markers) = (&self.block.bytes[..], &self.index, &file.options.nulls);
            let rows =
                Rows { bytes, text, text_offset, index, markers, styles: &self.shared.styles };
            let columns = batch.start(schema.len(), index.len()).iter_mut();
            let misfits = columns.zip(schema.iter().zip(positions)).filter_map(
                |(column, (field, &(at, narrow)))| {
                    rows.parse(at, field, narrow, column.overwrite())
                },
            );
            let Some((row, fault)) = misfits.min_by_key(|(_, fault)| fault.span.start) else {
                if let (Some(verifier), None) = (&self.shared.verifier, &self.fault) {
                    self.fault = verifier.check(bytes, index, self.next - text_offset);
                }
                return;
            };
            // The second pass gives every column the rows before the fault, and finds no other.
            self.fault = Some(fault);
            self.index.truncate(row);
        }
    }
}

impl MorselReader for CsvScan {
    const NAME: &'static str = "CsvScan";

    fn schema(&self) -> &Schema {
        &self.shared.schema
    }

    fn prepare(&mut self, ctx: &ExecutionContext, _: Slot) -> Result<Extent> {
        ctx.progress().expect(self.shared.splitter.data_len());
        let rows = self.shared.splitter.data_len() / self.shared.row_bytes as u64;
        Ok(Extent::new(None, rows.try_into().unwrap_or(usize::MAX)))
    }

    fn fork(&self) -> Self {
        CsvScan::sharing(self.shared.clone())
    }

    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<bool> {
        let found = self.shared.splitter.read(morsel, &mut self.block);
        (self.next, self.fault) = (self.block.rows.start, None);
        ctx.progress().advance(self.block.rows.len() as u64);
        found
    }

    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        loop {
            if let Some(fault) = self.fault.clone() {
                let file = &self.shared.file;
                return Err(fault.into_error(file.input.path(), file.names(), &self.block));
            }
            if self.next >= self.block.rows.end {
                return Ok(false);
            }
            self.parse(ctx.batch_size(), batch);
            if !batch.is_empty() {
                return Ok(true);
            }
        }
    }

    fn close(&mut self, _: &ExecutionContext) {
        *self = self.fork();
    }
}
