//! Encodes one column of a row group as compressed pages.

use std::error::Error;
use std::ops::Range;

use bytes::Bytes;
use parquet::basic::{CompressionCodec, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use snowq_plan::Type;

use super::dictionary::Indexer;
use super::packing::{deltas, hybrid, pack, repeated, width_of};
use super::statistics::{self, extremes};
use crate::format::row_groups::Values;

/// About the size of a page of text before it is compressed. One of numbers is never larger.
const PAGE_BYTES: usize = 1 << 20;
const ZSTD_LEVEL: i32 = 1;
/// A dictionary is used if each entry stands for this many values on average.
const REPEATS: usize = 4;
/// The same for integers, whose differences pack nearly as well as their indices.
const INTEGER_REPEATS: usize = 16;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The memory that one thread encodes in.
#[derive(Default)]
pub struct Encoder {
    indexer: Indexer,
    compressor: zstd::bulk::Compressor<'static>,
    /// A page before it is compressed.
    body: Vec<u8>,
}

/// The pages of a chunk so far.
struct Pages<'a> {
    compressor: &'a mut zstd::bulk::Compressor<'static>,
    body: &'a mut Vec<u8>,
    sink: TrackedWrite<Vec<u8>>,
    uncompressed_size: usize,
    is_optional: bool,
    /// 1 for each row that has a value and 0 for each other, or nothing if all have one.
    levels: &'a [u8],
}

impl Encoder {
    /// The pages of `values`, which it uses up, and what the footer says of them.
    pub fn encode(
        &mut self,
        column: &ColumnDescPtr,
        ty: Type,
        values: &mut Values,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        let rows = values.cells.len();
        if ty == Type::Date {
            _ = values.days()?;
        }
        drop_nulls(values);
        let (values, cells) = (&*values, &*values.cells);
        let bounds = extremes(cells, |cell| cell);
        let dictionary = bounds.and_then(|bounds| match ty {
            Type::Null | Type::Bool => None,
            Type::String => self.indexer.text(values, cells.len() / REPEATS),
            Type::Double => self.indexer.numbers(cells, bounds, cells.len() / REPEATS),
            _ => self.indexer.numbers(cells, bounds, cells.len() / INTEGER_REPEATS),
        });
        self.compressor.set_compression_level(ZSTD_LEVEL)?;
        let mut pages = Pages {
            compressor: &mut self.compressor,
            body: &mut self.body,
            sink: TrackedWrite::new(Vec::new()),
            uncompressed_size: 0,
            is_optional: column.max_def_level() > 0,
            levels: &values.nulls,
        };
        if let Some(entries) = &dictionary {
            pages.dictionary(ty, entries)?;
        }
        let data_offset = pages.sink.bytes_written();
        // Readers differ on differences that wrap around.
        let has_small_steps = bounds.is_some_and(|(min, max)| match ty {
            Type::Int64 | Type::Timestamp => max.abs_diff(min) < 1 << 55,
            _ => ty == Type::Date && max.abs_diff(min) < 1 << 30,
        });
        let encoding = match &dictionary {
            Some(entries) => pages.data(0..rows, Encoding::RLE_DICTIONARY, |body| {
                let width = width_of(entries.cells.len() as u64 - 1).max(1);
                body.push(width as u8);
                hybrid(&self.indexer.indices, width, body);
            }),
            None if has_small_steps => {
                pages.data(0..rows, Encoding::DELTA_BINARY_PACKED, |body| deltas(cells, body))
            }
            None => pages.plain(ty, values, rows),
        }?;
        let mut encodings = vec![Encoding::RLE, encoding];
        encodings.extend(dictionary.as_ref().map(|_| Encoding::PLAIN));
        let distinct = dictionary.as_ref().unwrap_or(values);
        let bytes = Bytes::from(pages.sink.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(column.clone())
            .set_compression_codec(CompressionCodec::ZSTD)
            .set_encodings(encodings)
            .set_num_values(rows as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(pages.uncompressed_size as i64)
            .set_dictionary_page_offset(dictionary.as_ref().map(|_| 0))
            .set_data_page_offset(data_offset as i64)
            .set_statistics(statistics::of(ty, values, distinct, rows - cells.len()));
        let summary = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((bytes, summary))
    }
}

impl Pages<'_> {
    fn dictionary(&mut self, ty: Type, entries: &Values) -> Result<()> {
        let count = entries.cells.len();
        self.body.clear();
        plain(ty, entries, 0..count, self.body);
        let (num_values, encoding) = (count as u32, Encoding::PLAIN);
        self.finish(|buf| Page::DictionaryPage { buf, num_values, encoding, is_sorted: false })
    }

    /// Writes `values` as they are, in pages of equally many rows.
    fn plain(&mut self, ty: Type, values: &Values, rows: usize) -> Result<Encoding> {
        let text_bytes = values.runs.iter().flat_map(|(run, strings)| {
            values.cells[run.clone()].iter().map(|&code| 4 + strings.span(code).len())
        });
        let page_rows = rows.div_ceil(text_bytes.sum::<usize>().div_ceil(PAGE_BYTES).max(1));
        let mut cells = 0..0;
        for start in (0..rows).step_by(page_rows) {
            let rows = start..rows.min(start + page_rows);
            let present = |levels: &[u8]| levels.iter().filter(|&&level| level != 0).count();
            cells =
                cells.end..cells.end + self.levels.get(rows.clone()).map_or(rows.len(), present);
            self.data(rows, Encoding::PLAIN, |body| plain(ty, values, cells.clone(), body))?;
        }
        Ok(Encoding::PLAIN)
    }

    /// Writes a page of these `rows`, whose values `fill` appends in `encoding`.
    fn data(
        &mut self,
        rows: Range<usize>,
        encoding: Encoding,
        fill: impl FnOnce(&mut Vec<u8>),
    ) -> Result<Encoding> {
        self.body.clear();
        if self.is_optional {
            self.body.extend([0; 4]);
            match self.levels.get(rows.clone()) {
                Some(levels) => hybrid(levels, 1, self.body),
                None => repeated(1, rows.len(), 1, self.body),
            }
            let len = self.body.len() as u32 - 4;
            self.body[..4].copy_from_slice(&len.to_le_bytes());
        }
        fill(self.body);
        self.finish(|buf| Page::DataPage {
            buf,
            num_values: rows.len() as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        Ok(encoding)
    }

    /// Compresses the body, and writes the `page` that holds it.
    fn finish(&mut self, page: impl FnOnce(Bytes) -> Page) -> Result<()> {
        if i32::try_from(zstd::zstd_safe::compress_bound(self.body.len())).is_err() {
            return Err("a value is too long for a page of Parquet, which ends at 2 GiB".into());
        }
        let page = page(self.compressor.compress(self.body)?.into());
        let page = CompressedPage::new(page, self.body.len());
        let written = SerializedPageWriter::new(&mut self.sink).write_page(page)?;
        self.uncompressed_size += written.uncompressed_size;
        Ok(())
    }
}

/// Keeps only the cells that are not null, and turns the null bytes into definition levels.
fn drop_nulls(Values { cells, nulls, runs }: &mut Values) {
    if nulls.is_empty() {
        return;
    }
    nulls.iter_mut().for_each(|null| *null ^= 1);
    let (all, mut kept) = (0..cells.len(), 0);
    let mut keep = |rows: Range<usize>| {
        let start = kept;
        for row in rows {
            cells[kept] = cells[row];
            kept += usize::from(nulls[row]);
        }
        start..kept
    };
    if runs.is_empty() {
        keep(all);
    }
    runs.iter_mut().for_each(|(run, _)| *run = keep(run.clone()));
    cells.truncate(kept);
}

/// Appends these cells of `values` in the encoding `PLAIN`.
fn plain(ty: Type, values: &Values, range: Range<usize>, out: &mut Vec<u8>) {
    let cells = values.cells[range.clone()].iter();
    match ty {
        Type::Bool => pack(&Vec::from_iter(cells.map(|&flag| flag != 0)), 1, out),
        Type::Null | Type::Date => out.extend(cells.flat_map(|&days| (days as i32).to_le_bytes())),
        Type::String => values.spell(range, out, |len, _| (len as u32).to_le_bytes()),
        Type::Int64 | Type::Double | Type::Timestamp => {
            out.extend(cells.flat_map(|cell| cell.to_le_bytes()));
        }
    }
}
