//! Reads the rows of one column in one row group, in order.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescPtr;
use snowq_plan::Type;

use super::Damage;
use super::dictionary::{Dictionary, is_indexed};
use super::hybrid::Hybrid;
use super::meaning::{Meaning, Plain, Rows};
use super::pages::{Holds, Pages, RowPage, counted, to_plain};
use crate::data::{Array, Buffer};
use crate::format::data_file::Misfit;
use crate::simd::vectorize;

const TOO_SHORT: &str = "a page has fewer values than it says";
/// The rows whose levels are decoded at once, where they are only counted.
const COUNTED_AT_ONCE: usize = 1 << 14;

/// Memory that a worker's cursors share.
#[derive(Default)]
pub(super) struct Scratch {
    levels: Buffer<u32>,
    nulls: Buffer<u8>,
    slots: Buffer<u32>,
    indices: Buffer<u32>,
    starts: Buffer<u32>,
}

/// What is left of the page that is being read.
struct Open {
    /// The row of the group that comes next, and the one that the page ends before.
    row: usize,
    end: usize,
    levels: Option<Hybrid>,
    values: Values,
}

enum Values {
    Plain(Bytes),
    Indexed(Hybrid, Arc<Dictionary>),
}

/// A place in a column chunk. A page is decompressed only once a row of it is wanted.
pub(super) struct Cursor {
    pages: Pages,
    column: ColumnDescPtr,
    meaning: Meaning,
    dictionary: Option<Arc<Dictionary>>,
    /// Whether `dictionary` stands in for the chunk's own, and has every value.
    is_merged: bool,
    open: Option<Open>,
    /// The row that the next of `pages` starts at.
    next_page: usize,
}

impl Cursor {
    pub fn new(
        pages: Pages,
        column: ColumnDescPtr,
        meaning: Meaning,
        merged: Option<Arc<Dictionary>>,
    ) -> Self {
        let is_merged = merged.is_some();
        Cursor { pages, column, meaning, dictionary: merged, is_merged, open: None, next_page: 0 }
    }

    /// The row that the page of `row` ends before. `row` is not before any that has been read.
    pub fn page_end(&mut self, row: usize) -> Result<usize, Damage> {
        self.open.take_if(|open| open.end <= row);
        if let Some(open) = &self.open {
            return Ok(open.end);
        }
        loop {
            match self.pages.peek()? {
                Holds::Dictionary if self.is_merged => self.pages.skip()?,
                Holds::Dictionary => {
                    self.dictionary =
                        Some(Arc::new(Dictionary::of(&self.pages.read()?, self.meaning)?));
                }
                Holds::Rows(rows) if row - self.next_page < rows => {
                    return Ok(self.next_page.saturating_add(rows));
                }
                Holds::Rows(rows) => {
                    self.pages.skip()?;
                    self.next_page += rows;
                }
            }
        }
    }

    fn open(&mut self, page: Page, scratch: &mut Scratch) -> Result<Open, Damage> {
        let RowPage { rows, levels, values, encoding } =
            RowPage::of(page, self.meaning.is_optional)?;
        let levels = self.meaning.is_optional.then(|| Hybrid::new(levels, 1)).transpose()?;
        let bools = || Arc::new(Dictionary::of_bools());
        let values = match (encoding, self.meaning.physical) {
            (Encoding::PLAIN, Physical::BOOLEAN) => {
                Values::Indexed(Hybrid::of_bits(values), bools())
            }
            (Encoding::RLE, Physical::BOOLEAN) => {
                Values::Indexed(Hybrid::new(counted(values)?.0, 1)?, bools())
            }
            // A page of nulls may be in any encoding, and the check of indices finds any other.
            _ if self.is_merged && !is_indexed(encoding) => Values::Indexed(
                Hybrid::of_bits(Bytes::new()),
                self.dictionary.clone().unwrap_or_default(),
            ),
            _ if is_indexed(encoding) => {
                let width = values.first().copied().unwrap_or(0);
                let indices = Hybrid::new(values.slice(values.len().min(1)..), width)?;
                Values::Indexed(indices, self.dictionary.clone().unwrap_or_default())
            }
            (Encoding::PLAIN, _) => Values::Plain(values),
            _ => {
                let count = count_values(&mut levels.clone(), rows, scratch)?;
                Values::Plain(to_plain(&self.column, encoding, values, count)?)
            }
        };
        let row = self.next_page;
        self.next_page += rows;
        Ok(Open { row, end: self.next_page, levels, values })
    }

    /// Overwrites `out` with the `len` rows from `row` on, or with those of them that are `picked`.
    /// They lie in one page, for which [`page_end`](Self::page_end) has been called.
    pub fn read(
        &mut self,
        (row, len): (usize, usize),
        picked: Option<&[u32]>,
        scratch: &mut Scratch,
        out: &mut Array,
    ) -> Result<Result<(), Misfit>, Damage> {
        let open = match self.open.take() {
            Some(open) => open,
            None => self.pages.read().and_then(|page| self.open(page, scratch))?,
        };
        let (open, meaning) = (self.open.insert(open), self.meaning);
        open.skip(row - open.row, meaning, scratch)?;
        open.row = row + len;

        let Scratch { levels, nulls, slots, indices, starts } = scratch;
        let count = read_levels(&mut open.levels, len, levels)?;
        let mut rows = Rows { len: picked.map_or(len, <[u32]>::len), slots: picked, nulls: None };
        if count < len {
            spread(levels, count, picked, slots, nulls);
            rows = Rows { slots: Some(slots), nulls: Some(nulls), ..rows };
        }
        let (runs, dictionary) = match &mut open.values {
            Values::Indexed(runs, dictionary) if count > 0 || dictionary.text.is_some() => {
                (runs, dictionary)
            }
            Values::Plain(bytes) if count > 0 => {
                let bytes = bytes.split_to(measure(bytes, meaning.width, count, starts)?);
                return Ok(meaning.decode(Plain { bytes: &bytes, starts }, rows, out));
            }
            // The null rows have no value to stand on.
            _ => return Ok(meaning.decode(Plain { bytes: &[0; 8], starts: &[] }, rows, out)),
        };
        indices.resize_for_overwrite(count);
        runs.read(indices)?;
        if count > 0 && greatest(indices) as usize >= dictionary.len {
            return Err("an index is outside its dictionary".into());
        }
        if let Some(slots) = rows.slots.filter(|_| count > 0) {
            levels.clear();
            levels.extend_mapped(indices, Some(slots), |index| index);
            std::mem::swap(levels, indices);
        }
        let Some((coding, codes)) = &dictionary.text else {
            return Ok(meaning.decode(
                dictionary.plain(),
                Rows { slots: Some(indices), ..rows },
                out,
            ));
        };
        let out = out.reset_coded::<i32>(Type::String, coding);
        out.values.extend_mapped(codes, Some(indices), |code| code as i32);
        out.values.resize(rows.len, 0);
        out.nulls.extend_from_slice(rows.nulls.unwrap_or_default());
        Ok(Ok(()))
    }
}

impl Open {
    fn skip(&mut self, rows: usize, meaning: Meaning, scratch: &mut Scratch) -> Result<(), Damage> {
        let count = count_values(&mut self.levels, rows, scratch)?;
        match &mut self.values {
            Values::Indexed(runs, _) => runs.skip(count),
            Values::Plain(bytes) => {
                let len = measure(bytes, meaning.width, count, &mut scratch.starts)?;
                *bytes = bytes.slice(len..);
                Ok(())
            }
        }
    }
}

/// Counts the values in the next `rows`. If some are null, `out` has 0 for those and 1 for the others.
fn read_levels(
    levels: &mut Option<Hybrid>,
    rows: usize,
    out: &mut Buffer<u32>,
) -> Result<usize, Damage> {
    let Some(levels) = levels else { return Ok(rows) };
    if levels.take_ones(rows)? {
        return Ok(rows);
    }
    out.resize_for_overwrite(rows);
    levels.read(out)?;
    if greatest(out) > 1 {
        return Err("a page has an impossible mark for a null".into());
    }
    Ok(out.iter().sum::<u32>() as usize)
}

/// Passes over the levels of `rows`, and counts their values.
fn count_values(
    levels: &mut Option<Hybrid>,
    rows: usize,
    scratch: &mut Scratch,
) -> Result<usize, Damage> {
    let pieces = (0..rows).step_by(COUNTED_AT_ONCE).map(|at| COUNTED_AT_ONCE.min(rows - at));
    pieces.map(|rows| read_levels(levels, rows, &mut scratch.levels)).sum()
}

/// For each row, or each that is `picked`, finds its place among the `count` values and whether it
/// is null. A null row takes the place of a neighbour.
fn spread(
    levels: &[u32],
    count: usize,
    picked: Option<&[u32]>,
    slots: &mut Buffer<u32>,
    nulls: &mut Buffer<u8>,
) {
    let (last, mut before) = (count.saturating_sub(1) as u32, 0);
    slots.clear();
    slots.extend_with(levels.len(), |row| {
        before += levels[row];
        last.min(before - levels[row])
    });
    nulls.clear();
    nulls.extend_mapped(levels, picked, |level| level as u8 ^ 1);
    if let Some(picked) = picked {
        picked.iter().enumerate().for_each(|(to, &from)| slots[to] = slots[from as usize]);
        slots.truncate(picked.len());
    }
}

fn greatest(values: &[u32]) -> u32 {
    vectorize(
        #[inline(always)]
        || values.iter().fold(0, |most, &value| most.max(value)),
    )
}

/// The length of the first `count` plain values of `bytes`. If they have no one `width`, sets
/// their [`starts`](Plain::starts).
pub(super) fn measure(
    bytes: &[u8],
    width: Option<usize>,
    count: usize,
    starts: &mut Buffer<u32>,
) -> Result<usize, Damage> {
    let least = count.saturating_mul(width.unwrap_or(4));
    if least > bytes.len() || bytes.len() > i32::MAX as usize {
        return Err(TOO_SHORT.into());
    } else if width.is_some() {
        return Ok(least);
    }
    starts.resize_for_overwrite(count + 1);
    let mut end = 0;
    starts[0] = 0;
    for start in &mut starts[1..] {
        let len = bytes.get(end..).and_then(<[u8]>::first_chunk).ok_or(TOO_SHORT)?;
        end = (end + 4).saturating_add(u32::from_le_bytes(*len) as usize);
        *start = end as u32;
    }
    if end > bytes.len() { Err(TOO_SHORT.into()) } else { Ok(end) }
}
