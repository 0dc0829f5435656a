//! Dictionary pages, and the one dictionary that a column's row groups can share.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use snowq_plan::Type;

use super::cursor::measure;
use super::meaning::{Plain, Rows};
use super::pages::{Holds, PageStore, Pages, page_reader};
use super::scanned::Scanned;
use super::{Damage, FileBytes, ParquetFile, guarded};
use crate::data::{Array, Buffer, Coding, Column, Strings, merge_dictionaries};
use crate::stop::Stop;

/// Dictionaries are merged only if their rows outnumber their entries this many times,
const ROWS_PER_ENTRY: usize = 16;
/// and if their text together is no longer than this.
const MOST_BYTES: usize = 16 << 20;

/// The values that a page's indices point to.
pub(super) enum Dictionary {
    /// As the scan gives them, and known to fit.
    Ready(Column),
    /// As the page has them. One does not fit, which is an error only in a row that has it.
    Plain { len: usize, bytes: Bytes, starts: Buffer<u32> },
}

impl Dictionary {
    pub fn of(page: &Page, column: &Scanned) -> Result<Dictionary, Damage> {
        if !matches!(page.encoding(), Encoding::PLAIN | Encoding::PLAIN_DICTIONARY) {
            return Err("a dictionary is not in the plain encoding".into());
        }
        Dictionary::of_plain(page.buffer(), page.num_values() as usize, column)
    }

    pub fn of_plain(bytes: &Bytes, len: usize, column: &Scanned) -> Result<Dictionary, Damage> {
        let (mut starts, mut values) = (Buffer::new(), Column::default());
        let bytes = bytes.slice(..measure(bytes, column.meaning.width, len, &mut starts)?);
        let (plain, rows) =
            (Plain { bytes: &bytes, starts: &starts }, Rows { len, slots: None, nulls: None });
        let is_ready = matches!(column.decode(plain, rows, &mut values), Ok(Ok(())))
            && values.nulls().is_none();
        Ok(if is_ready {
            Dictionary::Ready(values)
        } else {
            Dictionary::Plain { len, bytes, starts }
        })
    }

    pub fn len(&self) -> usize {
        match self {
            Dictionary::Ready(values) => values.len(),
            Dictionary::Plain { len, .. } => *len,
        }
    }
}

/// The sorted distinct text of a whole column. With it, operators work on codes alone.
pub(super) struct Merged {
    pub strings: Arc<Strings>,
    /// The dictionary of each row group, as codes in `strings`.
    pub groups: Vec<Arc<Dictionary>>,
}

impl Merged {
    /// Merges the dictionaries of a text column, if they are small and hold every row's value. Any
    /// damage, or reason to stop, is left for the scan to meet.
    pub fn of(
        file: &Arc<ParquetFile>,
        column: &Scanned,
        store: &Arc<PageStore>,
        stop: &Stop,
    ) -> Option<Merged> {
        let (mut parts, mut entries, mut rows, mut bytes) = (Vec::new(), 0, 0, 0);
        for group in 0..file.metadata.num_row_groups() {
            stop.check().ok()?;
            let chunk = file.chunk(group, column.leaf);
            if file.group_rows(group) == 0 || column.summary(file, group).keys.is_empty() {
                parts.push(Arc::default());
                continue;
            }
            let mut pages = Pages::new(file, [group, column.leaf], store, false).ok()?;
            if pages.peek().ok()? != Holds::Dictionary || !is_all_indexed(file, chunk) {
                return None;
            }
            let page = pages.read().ok()?;
            (entries, rows) = (entries + page.num_values() as usize, rows + file.group_rows(group));
            bytes += page.buffer().len();
            if entries > 256.max(rows / ROWS_PER_ENTRY) || bytes > MOST_BYTES {
                return None;
            }
            let Dictionary::Ready(values) = Dictionary::of(&page, column).ok()? else {
                return None;
            };
            parts.push(Arc::clone(values.strings()?));
        }
        let parts = Vec::from_iter(parts.iter().map(Arc::as_ref));
        let (strings, recodings) = merge_dictionaries(&parts, usize::MAX, stop).ok()??;
        let strings = Arc::new(strings);
        let group = |codes: Vec<u32>| {
            let mut values = Array::default();
            let recoded = values.reset_coded(Type::String, &Coding::Text(Arc::clone(&strings)));
            // Each list of strings starts with an empty one that its page did not have.
            recoded.extend(&codes[1..], None, None, |code| code as i32);
            Arc::new(Dictionary::Ready(values.into()))
        };
        Some(Merged { groups: recodings.into_iter().map(group).collect(), strings })
    }
}

pub(super) fn is_indexed(encoding: Encoding) -> bool {
    matches!(encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY)
}

/// Whether `chunk` has no value outside its dictionary.
fn is_all_indexed(file: &ParquetFile, chunk: &ColumnChunkMetaData) -> bool {
    if let Some(encodings) = chunk.page_encoding_stats_mask() {
        return encodings.encodings().all(is_indexed);
    }
    let fits = |page: Page| page.is_dictionary_page() || is_indexed(page.encoding());
    let pages = || page_reader(Headers(file.bytes.clone()), chunk, true);
    guarded(|| Ok(pages()?.all(|page| page.is_ok_and(fits)))).unwrap_or(false)
}

/// A file whose pages have headers and nothing in them. A page's encoding can be had no other way
/// without reading it.
struct Headers(FileBytes);

impl Length for Headers {
    fn len(&self) -> u64 {
        self.0.len
    }
}

impl ChunkReader for Headers {
    type T = <FileBytes as ChunkReader>::T;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        self.0.get_read(start)
    }

    fn get_bytes(&self, _: u64, _: usize) -> Result<Bytes, ParquetError> {
        Ok(Bytes::new())
    }
}
