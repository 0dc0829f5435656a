//! One worker's reader of a JSON Lines file.

use std::ops::Range;
use std::sync::Arc;

use snowq_plan::Schema;

use super::chunk::{self, Chunk};
use super::rows::Parser;
use super::survey::MAX_KEYS;
use super::values::{ABSENT, Span, Values};
use super::{Fault, JsonlFile};
use crate::Result;
use crate::data::{Batch, Column};
use crate::exec::{ExecutionContext, Extent, MorselReader, Slot};
use crate::format::csv::spelling::Strip;
use crate::format::data_file::{Misfit, Wanted};

const CHUNKS_PER_MORSEL: usize = 8;

/// The most values in a batch, which bounds the memory for very wide rows.
const MAX_VALUES: usize = 1 << 18;

/// What the workers of one scan have in common.
struct Shared {
    file: Arc<JsonlFile>,
    data: Range<u64>,
    schema: Schema,
    wanted: Vec<Wanted>,
}

pub(super) struct JsonlScan {
    shared: Arc<Shared>,
    /// The chunks of the morsel that come after this one.
    later: Range<usize>,
    chunk: Chunk,
    parser: Parser,
    /// The parser's number for each column's key. They are its first.
    keys: Vec<usize>,
    /// For each row, the span of each of those keys, and one that all other keys overwrite.
    spans: Vec<Span>,
    strip: Box<Strip>,
}

impl JsonlScan {
    pub fn new(file: Arc<JsonlFile>, wanted: Vec<Wanted>) -> Result<Self> {
        let schema = Schema::new(wanted.iter().map(|wanted| wanted.field.clone()));
        Ok(JsonlScan::sharing(Arc::new(Shared { data: file.data()?, file, schema, wanted })))
    }

    fn sharing(shared: Arc<Shared>) -> Self {
        let (mut parser, strip) = (Parser::new(), Box::new(Strip::new()));
        let keys = shared.wanted.iter().map(|wanted| parser.number(&wanted.key)).collect();
        let (chunk, spans) = Default::default();
        JsonlScan { shared, later: 0..0, chunk, parser, keys, spans, strip }
    }

    /// Overwrites `batch` with up to `limit` rows, and stops before the first that has a fault.
    fn parse(&mut self, limit: usize, batch: &mut Batch) {
        let JsonlScan { shared, chunk, parser, keys, spans, strip, .. } = self;
        let unwanted = keys.iter().max().map_or(0, |last| last + 1);
        let stride = unwanted + 1;
        let limit = limit.min(MAX_VALUES.div_ceil(stride));
        spans.clear();
        spans.resize(limit * stride, ABSENT);
        let slots = &mut spans[..];
        let (text, mut fault) = parser.read(chunk, limit, move |row, key, value| {
            slots[row * stride + key.min(unwanted)] = [value.start as u32, value.end as u32];
        });
        let (bytes, text_offset, mut rows) =
            (&chunk.bytes[..], chunk.lines.start, parser.starts.len());
        // A second pass gives every column the rows before a misfit.
        while let Some((wanted, Misfit { row, reason })) = {
            let columns = batch.start(keys.len(), rows).iter_mut().zip(&shared.wanted).zip(&*keys);
            let misfits = columns.filter_map(|((column, wanted), &key)| {
                let values =
                    Values { bytes, text, text_offset, spans: &spans[key..], stride, rows };
                fill(column, &values, wanted, strip).err().map(|misfit| (wanted, misfit))
            });
            misfits.min_by_key(|(_, misfit)| misfit.row)
        } {
            let column = Some(wanted.field.name.clone());
            (rows, fault) =
                (row, Some(Fault { column, ..chunk.fault_at(parser.starts[row], reason) }));
        }
        chunk.lines.start += text.len();
        if fault.is_some() {
            (chunk.lines.start, chunk.fault) = (chunk.lines.end, fault);
        }
    }
}

fn fill(
    column: &mut Column,
    values: &Values<'_>,
    wanted: &Wanted,
    strip: &mut Strip,
) -> Result<(), Misfit> {
    values.parse(wanted.field.ty, strip, column.overwrite())?;
    wanted.conform(column).map_err(|Misfit { row, reason }| {
        let absent = || "the object lacks this key; make the field an `Option`".to_owned();
        Misfit { row, reason: if values.span(row).is_empty() { absent() } else { reason } }
    })
}

impl MorselReader for JsonlScan {
    const NAME: &'static str = "JsonlScan";

    fn schema(&self) -> &Schema {
        &self.shared.schema
    }

    fn prepare(&mut self, ctx: &ExecutionContext, _: Slot) -> Result<Extent> {
        let Shared { file, data, .. } = &*self.shared;
        let (len, mut sample) = (data.end - data.start, [0; 16 << 10]);
        ctx.progress().expect(len);
        let sampled = file.input.read(data.start, &mut sample)?;
        let line_bytes = sampled / memchr::memchr_iter(b'\n', &sample).count().max(1);
        let rows = len / line_bytes.max(1) as u64;
        Ok(Extent::new(None, rows.try_into().unwrap_or(usize::MAX)))
    }

    fn fork(&self) -> Self {
        JsonlScan::sharing(self.shared.clone())
    }

    fn seek(&mut self, _: &ExecutionContext, morsel: usize) -> Result<bool> {
        let first = morsel * CHUNKS_PER_MORSEL;
        self.later = first..chunk::count(&self.shared.data).min(first + CHUNKS_PER_MORSEL);
        (self.chunk.lines, self.chunk.fault) = (0..0, None);
        Ok(!self.later.is_empty())
    }

    fn read(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool> {
        loop {
            if !self.chunk.lines.is_empty() {
                self.parse(ctx.batch_size(), batch);
                if !batch.is_empty() {
                    return Ok(true);
                }
            } else if let Some(fault) = self.chunk.fault.take() {
                return Err(self.shared.file.error(fault));
            } else if let Some(number) = self.later.next() {
                // A file whose keys are data, such as ids, would fill the memory.
                if self.parser.key_count() > self.keys.len() + MAX_KEYS {
                    self.parser = self.fork().parser;
                }
                self.chunk.read(&self.shared.file, &self.shared.data, number)?;
                ctx.progress().advance(self.chunk.lines.len() as u64);
            } else {
                return Ok(false);
            }
        }
    }

    fn close(&mut self, _: &ExecutionContext) {
        *self = self.fork();
    }
}
