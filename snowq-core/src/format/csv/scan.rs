//! One worker's reader of a CSV file.

use std::io;
use std::sync::Arc;

use snowq_plan::{Schema, Type};

use super::cells::Rows;
use super::declared::Styles;
use super::fault::Fault;
use super::guess::Verifier;
use super::header::Header;
use super::index::Index;
use super::split::{Block, Splitter};
use super::words::Strip;
use super::{CsvFile, RawCsv};
use crate::data::{Batch, Column, Narrow};
use crate::exec::{ExecutionContext, Extent, MorselReader, RowFilter, Slot};
use crate::{Error, Result};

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

impl Shared {
    /// Parses the `wanted` ones of `columns`, and gives the first row with a cell that does not fit.
    fn parse(
        &self,
        rows: &Rows<'_>,
        strip: &mut Strip,
        columns: &mut [Column],
        wanted: impl Fn(usize) -> bool,
    ) -> Option<(usize, Fault)> {
        let columns = columns.iter_mut().enumerate().filter(|&(at, _)| wanted(at));
        let misfits = columns.filter_map(|(at, column)| {
            let (place, narrow) = self.positions[at];
            rows.parse(place, &self.schema[at], narrow, strip, column.overwrite())
        });
        misfits.min_by_key(|(_, fault)| fault.span.start)
    }
}

/// Why a scan ends after the rows that it has given.
enum Stop {
    Fault(Fault),
    /// The filter failed.
    Error(Error),
}

pub(super) struct CsvScan {
    shared: Arc<Shared>,
    block: Block,
    index: Index,
    /// The offset in `block` of the first row that has not been given.
    next: usize,
    stop: Option<Stop>,
    strip: Box<Strip>,
    filter: Option<RowFilter>,
    /// The rows of the index that pass the filter, and a spare for each column to pack them into.
    passed: Vec<u32>,
    spares: Vec<Column>,
}

impl CsvScan {
    pub fn new(file: &CsvFile, columns: &[usize], styles: Styles) -> Result<Self> {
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
            styles,
            verifier: Verifier::new(file, columns, splitter.data_len()),
            splitter,
            row_bytes,
        })))
    }

    fn sharing(shared: Arc<Shared>) -> Self {
        let block = Block::new(shared.file.header.dialect);
        CsvScan {
            spares: vec![Column::default(); shared.schema.len()],
            shared,
            block,
            index: Index::default(),
            next: 0,
            stop: None,
            strip: Box::new(Strip::new()),
            filter: None,
            passed: Vec::new(),
        }
    }

    /// Overwrites `batch` with those of up to `limit` rows that pass the filter, and stops before
    /// the first that has a fault.
    ///
    /// A column that the filter does not read has faults only in the rows that pass, however many
    /// of the others are parsed.
    fn parse(&mut self, limit: usize, batch: &mut Batch) {
        let CsvScan { shared, block, index, stop, strip, filter, passed, spares, .. } = self;
        let (file, width, text_offset) = (&shared.file, shared.schema.len(), self.next);
        let (text, fault) = index.read(block, text_offset, file.names().len(), limit);
        (self.next, *stop) = (index.next(), fault.map(Stop::Fault));
        let (bytes, markers, styles) = (&block.bytes[..], &file.options.nulls, &shared.styles);
        let (has_quotes, verifier) = (block.has_quotes(), shared.verifier.as_ref());
        let rows = loop {
            let rows = Rows {
                bytes,
                text,
                text_offset,
                has_quotes,
                index,
                picked: None,
                markers,
                styles,
                verifier,
            };
            let is_first = |at| filter.as_ref().is_none_or(|filter| filter.reads(at));
            let columns = batch.start(width, rows.len());
            let Some((row, fault)) = shared.parse(&rows, strip, columns, is_first) else {
                break rows;
            };
            // The second pass gives every column the rows before the fault, and finds no other.
            *stop = Some(Stop::Fault(fault));
            index.truncate(row);
        };
        if let (Some(verifier), None) = (verifier, &stop) {
            verifier.advance(self.next - text_offset);
        }
        let Some(filter) = filter else { return };
        if let Err(error) = filter.apply(batch) {
            *stop = Some(Stop::Error(error));
        }
        let is_later = |at| !filter.reads(at);
        let is_dense = batch.len() > rows.len() / 4 * 3;
        if batch.is_empty()
            || is_dense && shared.parse(&rows, strip, batch.columns_mut(), is_later).is_none()
        {
            return;
        }
        passed.clear();
        passed.extend((0..batch.len()).map(|row| batch.physical_row(row) as u32));
        while let Some((row, fault)) = {
            let rows = Rows { picked: Some(passed), ..rows };
            shared.parse(&rows, strip, batch.start(width, rows.len()), is_later)
        } {
            *stop = Some(Stop::Fault(fault));
            passed.retain(|&passed| (passed as usize) < row);
        }
        let columns = batch.columns_mut().iter_mut().zip(spares).enumerate();
        for (_, (column, spare)) in columns.filter(|&(at, _)| filter.reads(at)) {
            spare.overwrite().gather(column, Some(passed));
            std::mem::swap(column, spare);
            if column.ty() == Type::String {
                // The column can reuse its strings only if the spare lets go of them.
                spare.overwrite().reset::<i64>(Type::Int64);
            }
        }
    }
}

impl MorselReader for CsvScan {
    const NAME: &'static str = "CsvScan";

    fn schema(&self) -> &Schema {
        &self.shared.schema
    }

    fn prepare(&mut self, ctx: &ExecutionContext, _: Slot) -> Result<Extent> {
        self.shared.styles.ctx.get_or_init(|| ctx.alone());
        ctx.progress().expect(self.shared.splitter.data_len());
        let rows = self.shared.splitter.data_len() / self.shared.row_bytes as u64;
        Ok(Extent::new(None, rows.try_into().unwrap_or(usize::MAX)))
    }

    fn take_filter(&mut self, filter: &RowFilter) -> bool {
        let Shared { verifier, positions, styles, .. } = &*self.shared;
        // Where every column is needed first, there is nothing to save.
        let agrees = self.filter.is_none() && filter.is_read.contains(&false);
        if agrees {
            let filter = self.filter.insert(filter.clone());
            for (is_read, &(place, _)) in filter.is_read.iter_mut().zip(positions) {
                *is_read |= styles.is_doubtful(place)
                    || verifier.as_ref().is_some_and(|verifier| verifier.kinds(place).is_some());
            }
        }
        agrees
    }

    fn fork(&self) -> Self {
        CsvScan { filter: self.filter.clone(), ..CsvScan::sharing(self.shared.clone()) }
    }

    fn seek(&mut self, ctx: &ExecutionContext, morsel: usize) -> Result<bool> {
        let found = self.shared.splitter.read(morsel, &mut self.block);
        (self.next, self.stop) = (self.block.rows.start, None);
        ctx.progress().advance(self.block.rows.len() as u64);
        found
    }

    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        loop {
            if let Some(stop) = self.stop.take() {
                let file = &self.shared.file;
                self.next = self.block.rows.end;
                return Err(match stop {
                    Stop::Fault(fault) => {
                        fault.into_error(file.input.path(), file.names(), &self.block)
                    }
                    Stop::Error(error) => error,
                });
            }
            if self.next >= self.block.rows.end {
                return Ok(false);
            }
            self.parse(ctx.batch_size(), batch);
            // A stop cuts short the proof of a style, and then these rows may be misread.
            ctx.check()?;
            if !batch.is_empty() {
                return Ok(true);
            }
        }
    }

    fn close(&mut self, _: &ExecutionContext) {
        *self = self.fork();
    }
}
