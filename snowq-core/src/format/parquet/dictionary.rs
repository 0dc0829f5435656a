//! Dictionary pages, and the one dictionary that a column's row groups can share.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageReader};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use snowq_plan::Type;

use super::cursor::measure;
use super::meaning::{Meaning, Plain, Rows};
use super::pages::Pages;
use super::{Damage, FileBytes, ParquetFile, guarded};
use crate::data::{Array, Buffer, Coding, Column, Strings, merge_dictionaries};

/// Dictionaries are merged only if their rows outnumber their entries this many times,
const ROWS_PER_ENTRY: usize = 16;
/// and if their text together is no longer than this.
const MOST_BYTES: usize = 16 << 20;

/// The values that a page's indices point to.
#[derive(Default)]
pub(super) struct Dictionary {
    pub len: usize,
    bytes: Bytes,
    starts: Buffer<u32>,
    /// If the entries are valid text, the strings that they are among, and each one's code there.
    pub text: Option<(Coding, Vec<u32>)>,
}

impl Dictionary {
    pub fn of(page: &Page, meaning: Meaning) -> Result<Dictionary, Damage> {
        if !matches!(page.encoding(), Encoding::PLAIN | Encoding::PLAIN_DICTIONARY) {
            return Err("a dictionary is not in the plain encoding".into());
        }
        let (len, mut starts) = (page.num_values() as usize, Buffer::new());
        let bytes = page.buffer().slice(..measure(page.buffer(), meaning.width, len, &mut starts)?);
        let mut dictionary = Dictionary { len, bytes, starts, text: None };
        let (rows, mut text) = (Rows { len, slots: None, nulls: None }, Array::default());
        if meaning.ty() == Type::String
            && meaning.decode(dictionary.plain(), rows, &mut text).is_ok()
        {
            dictionary.text =
                Some((Column::from(text).coding().clone(), (1..=len as u32).collect()));
        }
        Ok(dictionary)
    }

    /// False and true, which makes bits into indices.
    pub fn of_bools() -> Dictionary {
        Dictionary { len: 2, bytes: Bytes::from_static(&[0, 1]), ..Dictionary::default() }
    }

    pub fn plain(&self) -> Plain<'_> {
        Plain { bytes: &self.bytes, starts: &self.starts }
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
    /// damage is left for the scan to meet.
    pub fn of(file: &ParquetFile, leaf: usize, meaning: Meaning) -> Option<Merged> {
        let (mut parts, mut entries, mut rows, mut bytes) = (Vec::new(), 0, 0, 0);
        for group in 0..file.metadata.num_row_groups() {
            let len = dictionary_len(file, group, leaf).ok()??;
            (entries, rows) = (entries + len, rows + file.group_rows(group));
            if entries > 256.max(rows / ROWS_PER_ENTRY) || bytes > MOST_BYTES {
                return None;
            }
            if len == 0 {
                parts.push(Arc::default());
                continue;
            }
            let page = Pages::new(file, [group, leaf], Arc::default(), false).ok()?.read().ok()?;
            let (Coding::Text(strings), _) = Dictionary::of(&page, meaning).ok()?.text? else {
                return None;
            };
            bytes += page.buffer().len();
            parts.push(strings);
        }
        let parts = Vec::from_iter(parts.iter().map(Arc::as_ref));
        let (strings, recodings) = merge_dictionaries(&parts, usize::MAX)?;
        let strings = Arc::new(strings);
        let group = |mut codes: Vec<u32>| {
            // Each list of strings starts with an empty one that its page did not have.
            codes.remove(0);
            let (len, text) = (codes.len(), Some((Coding::Text(strings.clone()), codes)));
            Arc::new(Dictionary { len, text, ..Dictionary::default() })
        };
        Some(Merged { groups: recodings.into_iter().map(group).collect(), strings })
    }
}

pub(super) fn is_indexed(encoding: Encoding) -> bool {
    matches!(encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY)
}

/// The entries in a chunk's dictionary, if the chunk has no value outside it.
fn dictionary_len(file: &ParquetFile, group: usize, leaf: usize) -> Result<Option<usize>, Damage> {
    let (chunk, rows) = (file.chunk(group, leaf), file.group_rows(group));
    if rows == 0 || chunk.statistics().and_then(|stats| stats.null_count_opt()) == Some(rows as u64)
    {
        return Ok(Some(0));
    }
    let by_footer = chunk.page_encoding_stats_mask().map(|mask| mask.encodings().all(is_indexed));
    if by_footer == Some(false) || !chunk.encodings().any(is_indexed) {
        return Ok(None);
    }
    guarded(|| {
        let chunk =
            chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
        let headers = Arc::new(Headers(file.bytes.clone()));
        let mut pages = SerializedPageReader::new(headers, &chunk, rows, None)?;
        let Some(Page::DictionaryPage { num_values, .. }) = pages.get_next_page()? else {
            return Ok(None);
        };
        for page in pages.take_while(|_| by_footer.is_none()) {
            if !is_indexed(page?.encoding()) {
                return Ok(None);
            }
        }
        Ok(Some(num_values as usize))
    })
}

/// A file whose pages have headers and nothing in them. A page's encoding can be had no other way
/// without reading it.
struct Headers(Arc<FileBytes>);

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
