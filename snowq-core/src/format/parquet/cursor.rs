//! Reads the rows of one column in one row group, in order.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::basic::{Encoding, Type as Physical};

use super::Damage;
use super::dictionary::{Dictionary, is_indexed};
use super::hybrid::Hybrid;
use super::meaning::{Plain, Rows};
use super::pages::{Holds, Pages, RowPage, counted, to_plain};
use super::scanned::Scanned;
use crate::data::{Buffer, Column};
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
    column: Arc<Scanned>,
    dictionary: Option<Arc<Dictionary>>,
    open: Option<Open>,
    /// The row that the next of `pages` starts at.
    next_page: usize,
}

impl Cursor {
    pub fn new(pages: Pages, column: Arc<Scanned>, group: usize) -> Self {
        let dictionary = column.merged.as_ref().map(|merged| Arc::clone(&merged.groups[group]));
        Cursor { pages, column, dictionary, open: None, next_page: 0 }
    }

    /// The row that the page of `row` ends before. `row` is not before any that has been read.
    pub fn page_end(&mut self, row: usize) -> Result<usize, Damage> {
        self.open.take_if(|open| open.end <= row);
        if let Some(open) = &self.open {
            return Ok(open.end);
        }
        loop {
            match self.pages.peek()? {
                Holds::Dictionary if self.column.merged.is_some() => self.pages.skip()?,
                Holds::Dictionary => {
                    self.dictionary =
                        Some(Arc::new(Dictionary::of(&self.pages.read()?, &self.column)?));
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

    /// Decompresses the page for which [`page_end`](Self::page_end) was called, if that is not done.
    pub fn open(&mut self) -> Result<(), Damage> {
        if self.open.is_some() {
            return Ok(());
        }
        let Scanned { meaning, merged, descriptor, .. } = &*self.column;
        let RowPage { rows, levels, values, encoding } =
            RowPage::of(self.pages.read()?, meaning.is_optional)?;
        let levels = meaning.is_optional.then(|| Hybrid::new(levels, 1)).transpose()?;
        // With false and true as a dictionary, bits are indices.
        let bools =
            || Dictionary::of_plain(&Bytes::from_static(&[0, 1]), 2, &self.column).map(Arc::new);
        let values = match (encoding, meaning.physical, self.dictionary.clone()) {
            (Encoding::PLAIN, Physical::BOOLEAN, _) => {
                Values::Indexed(Hybrid::of_bits(values), bools()?)
            }
            (Encoding::RLE, Physical::BOOLEAN, _) => {
                Values::Indexed(Hybrid::new(counted(values)?.0, 1)?, bools()?)
            }
            (.., Some(dictionary)) if is_indexed(encoding) => {
                let width = values.first().copied().unwrap_or(0);
                Values::Indexed(
                    Hybrid::new(values.slice(values.len().min(1)..), width)?,
                    dictionary,
                )
            }
            // Such a page is right only if all its rows are null.
            _ if merged.is_some() || is_indexed(encoding) => Values::Plain(Bytes::new()),
            (Encoding::PLAIN, ..) => Values::Plain(values),
            _ => {
                let count = count_values(&mut levels.clone(), rows, &mut Buffer::new())?;
                Values::Plain(to_plain(descriptor, encoding, values, count)?)
            }
        };
        let row = self.next_page;
        self.next_page += rows;
        self.open = Some(Open { row, end: self.next_page, levels, values });
        Ok(())
    }

    /// Whether [`open`](Self::open) has nothing to do.
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Overwrites `out` with the `len` rows from `row` on, or with those of them that are `picked`.
    /// They lie in one page, for which [`page_end`](Self::page_end) has been called.
    pub fn read(
        &mut self,
        (row, len): (usize, usize),
        picked: Option<&[u32]>,
        Scratch { levels, nulls, slots, indices, starts }: &mut Scratch,
        out: &mut Column,
    ) -> Result<Result<(), Misfit>, Damage> {
        self.open()?;
        let (open, column) = (self.open.as_mut().expect("opened just above"), &*self.column);
        let skipped = count_values(&mut open.levels, row - open.row, levels)?;
        let count = read_levels(&mut open.levels, len, levels)?;
        open.row = row + len;
        let mut rows = Rows { len: picked.map_or(len, <[u32]>::len), slots: picked, nulls: None };
        if count < len {
            spread(levels, count, picked, slots, nulls);
            rows = Rows { slots: Some(slots), nulls: Some(nulls), ..rows };
        }
        let dictionary = match &mut open.values {
            Values::Plain(bytes) => {
                bytes.advance(measure(bytes, column.meaning.width, skipped, starts)?);
                let bytes = bytes.split_to(measure(bytes, column.meaning.width, count, starts)?);
                if count > 0 {
                    return column.decode(Plain { bytes: &bytes, starts }, rows, out);
                }
                None
            }
            Values::Indexed(runs, dictionary) => {
                indices.resize_for_overwrite(count);
                runs.skip(skipped).and_then(|()| runs.read(indices))?;
                Some(&**dictionary).filter(|_| count > 0)
            }
        };
        let Some(dictionary) = dictionary else { return column.all_null(rows, out) };
        if greatest(indices) as usize >= dictionary.len() {
            return Err("an index is outside its dictionary".into());
        }
        if rows.slots.is_some() {
            levels.clear();
            levels.extend_mapped(indices, rows.slots, |index| index);
            std::mem::swap(levels, indices);
        }
        match dictionary {
            Dictionary::Ready(values) => {
                out.overwrite().gather(values, Some(indices));
                column.mark_nulls(rows.nulls, out)
            }
            Dictionary::Plain { bytes, starts, .. } => {
                column.decode(Plain { bytes, starts }, Rows { slots: Some(indices), ..rows }, out)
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
    scratch: &mut Buffer<u32>,
) -> Result<usize, Damage> {
    let pieces = (0..rows).step_by(COUNTED_AT_ONCE).map(|at| COUNTED_AT_ONCE.min(rows - at));
    pieces.map(|rows| read_levels(levels, rows, scratch)).sum()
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
