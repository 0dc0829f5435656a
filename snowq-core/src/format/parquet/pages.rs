//! The pages of one column in one row group.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{self as stored, AsBytes, DataType};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::ChunkReader;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescriptor, ColumnPath};

use super::buffers::Buffers;
use super::{Damage, FileBytes, ParquetFile, guarded};

/// What the columns and workers of one scan share.
#[derive(Default)]
pub(super) struct PageStore {
    /// Pages that were decompressed for a sample, kept until the real run needs them. Each is found
    /// by its row group, its column and its number there.
    sampled: Mutex<HashMap<[usize; 3], Page>>,
    pub buffers: Buffers,
}

/// What a page's header says that it holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Dictionary,
    Rows(usize),
}

pub(super) struct Pages {
    file: Arc<ParquetFile>,
    reader: SerializedPageReader<FileBytes>,
    /// The row group, the column and the number of the next page.
    next: [usize; 3],
    store: Arc<PageStore>,
    is_for_sample: bool,
}

/// A reader of a chunk's pages, which leaves them compressed if they are to stay `packed`.
pub(super) fn page_reader<R: ChunkReader>(
    bytes: R,
    chunk: &ColumnChunkMetaData,
    packed: bool,
) -> Result<SerializedPageReader<R>, ParquetError> {
    let codec = if packed { Compression::UNCOMPRESSED } else { chunk.compression() };
    let chunk = chunk.clone().into_builder().set_compression(codec).build()?;
    SerializedPageReader::new(Arc::new(bytes), &chunk, chunk.num_values() as usize, None)
}

impl Pages {
    pub fn new(
        file: &Arc<ParquetFile>,
        [group, leaf]: [usize; 2],
        store: &Arc<PageStore>,
        is_for_sample: bool,
    ) -> Result<Self, Damage> {
        let chunk = file.chunk(group, leaf);
        let bytes = FileBytes { buffers: Some(store.buffers.clone()), ..file.bytes.clone() };
        let reader = guarded(|| page_reader(bytes, chunk, Buffers::knows(chunk.compression())))?;
        let (file, store) = (Arc::clone(file), Arc::clone(store));
        Ok(Pages { file, reader, next: [group, leaf, 0], store, is_for_sample })
    }

    /// What the next page holds. There must be one.
    pub fn peek(&mut self) -> Result<Holds, Damage> {
        match guarded(|| self.reader.peek_next_page())? {
            Some(PageMetadata { is_dict: true, .. }) => Ok(Holds::Dictionary),
            Some(PageMetadata { num_levels: Some(rows), .. }) => Ok(Holds::Rows(rows)),
            _ => Err("a column has fewer rows than its row group".into()),
        }
    }

    pub fn skip(&mut self) -> Result<(), Damage> {
        self.next[2] += 1;
        guarded(|| self.reader.skip_next_page())
    }

    pub fn read(&mut self) -> Result<Page, Damage> {
        let (key, store) = (self.next, Arc::clone(&self.store));
        let sampled = || store.sampled.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = sampled().remove(&key);
        let page = match kept {
            Some(page) => self.skip().map(|()| page)?,
            None => self.decompress_next()?,
        };
        if self.is_for_sample {
            sampled().insert(key, page.clone());
        }
        Ok(page)
    }

    fn decompress_next(&mut self) -> Result<Page, Damage> {
        self.next[2] += 1;
        let mut page = guarded(|| self.reader.get_next_page())?.ok_or("a page is missing")?;
        let chunk = self.file.chunk(self.next[0], self.next[1]);
        let (bytes, levels) = match &mut page {
            _ if !Buffers::knows(chunk.compression()) => return Ok(page),
            Page::DataPageV2 { is_compressed: false, .. } => return Ok(page),
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
            }
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
        };
        *bytes = self.store.buffers.decompress(chunk, bytes, levels)?;
        Ok(page)
    }
}

/// The parts of a page of rows.
pub(super) struct RowPage {
    pub rows: usize,
    /// The runs that say which rows have a value.
    pub levels: Bytes,
    pub values: Bytes,
    pub encoding: Encoding,
}

impl RowPage {
    pub fn of(page: Page, is_optional: bool) -> Result<RowPage, Damage> {
        let (rows, encoding) = (page.num_values() as usize, page.encoding());
        let (levels, values) = match page {
            Page::DataPage { buf, .. } if !is_optional => (Bytes::new(), buf),
            Page::DataPage { buf, def_level_encoding: Encoding::RLE, .. } => counted(buf)?,
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                split(split(buf, rep_levels_byte_len)?.1, def_levels_byte_len)?
            }
            _ => return Err("a page marks its nulls in a deprecated way".into()),
        };
        Ok(RowPage { rows, levels, values, encoding })
    }
}

fn split(mut bytes: Bytes, len: u32) -> Result<(Bytes, Bytes), Damage> {
    let fits = len as usize <= bytes.len();
    fits.then(|| (bytes.split_to(len as usize), bytes)).ok_or("a page is too short".into())
}

/// The bytes that the length at the start of `bytes` counts, and those after them.
pub(super) fn counted(bytes: Bytes) -> Result<(Bytes, Bytes), Damage> {
    let len = bytes.first_chunk().map_or(0, |len| u32::from_le_bytes(*len));
    split(split(bytes, 4)?.1, len)
}

/// `count` values in a rarer `encoding`, such as deltas, rewritten in the plain one.
pub(super) fn to_plain(
    column: &ColumnDescriptor,
    encoding: Encoding,
    values: Bytes,
    count: usize,
) -> Result<Bytes, Damage> {
    /// A few bytes of deltas can stand for any number of values.
    const MOST_VALUES: usize = 1 << 27;
    if count > MOST_VALUES {
        return Err(Damage(format!("a {encoding} page has more than {MOST_VALUES} values")));
    }
    let page = Page::DataPage {
        buf: values,
        num_values: count as u32,
        encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let decode = match column.physical_type() {
        _ if count == 0 => return Ok(Bytes::new()),
        Physical::INT32 => decode::<stored::Int32Type>,
        Physical::INT64 => decode::<stored::Int64Type>,
        Physical::FLOAT => decode::<stored::FloatType>,
        Physical::DOUBLE => decode::<stored::DoubleType>,
        Physical::BYTE_ARRAY => decode::<stored::ByteArrayType>,
        Physical::FIXED_LEN_BYTE_ARRAY => decode::<stored::FixedLenByteArrayType>,
        other => return Err(Damage(format!("{other} values cannot be in {encoding}"))),
    };
    let without_levels =
        ColumnDescriptor::new(column.self_type_ptr(), 0, 0, ColumnPath::new(Vec::new()));
    guarded(|| decode(without_levels, page))
}

fn decode<T: DataType>(column: ColumnDescriptor, page: Page) -> Result<Bytes, ParquetError> {
    let (count, mut values) = (page.num_values() as usize, Vec::new());
    let mut reader = ColumnReaderImpl::<T>::new(Arc::new(column), Box::new(OnePage(Some(page))));
    reader.read_records(count, None, None, &mut values)?;
    let mut plain = Vec::with_capacity(values.len() * size_of::<T::T>());
    for bytes in values.iter().map(AsBytes::as_bytes) {
        if T::get_physical_type() == Physical::BYTE_ARRAY {
            plain.extend((bytes.len() as u32).to_le_bytes());
        }
        plain.extend_from_slice(bytes);
    }
    Ok(plain.into())
}

struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        let rows = self.0.as_ref().map(|page| page.num_values() as usize);
        Ok(rows.map(|rows| PageMetadata { num_rows: None, num_levels: Some(rows), is_dict: false }))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.get_next_page().map(drop)
    }
}
