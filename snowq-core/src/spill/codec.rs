//! Columns and other plain values as bytes, for this process to read back.

use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;
use snowq_plan::Type;

use crate::data::decimal::Scale;
use crate::data::{Array, Buffer, Cell, Cells, Coding, Column, Strings, each_cells, each_int};
use crate::simd::prefetch;

/// Each list starts at a multiple of this, so that it can be read where it lies.
const ALIGNMENT: usize = 16;
/// Rows are picked from far more than the cache holds, so each is asked for this early.
const FETCH_AHEAD: usize = 24;

/// How a column is stored: the first word that describes it. The second says which scale or which
/// dictionary.
const PLAIN: usize = 0;
const DECIMAL: usize = 1;
const DICTIONARY: usize = 2;
const TEXT: usize = 3;

type Dictionaries = Mutex<Vec<Arc<Strings>>>;

/// Writes lists one after another.
pub(crate) struct Encoder<'a> {
    out: &'a mut Buffer<u8>,
    dictionaries: &'a Dictionaries,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(out: &'a mut Buffer<u8>, dictionaries: &'a Dictionaries) -> Self {
        Encoder { out, dictionaries }
    }

    /// Starts a list of `len` values, for the caller to fill.
    fn room<T: Pod>(&mut self, len: usize) -> &mut [T] {
        let (start, size) = (self.out.len() + ALIGNMENT, len * size_of::<T>());
        self.out.resize_for_overwrite(start + size.next_multiple_of(ALIGNMENT));
        self.out[start - ALIGNMENT..start].copy_from_slice(&(size as u128).to_ne_bytes());
        bytemuck::cast_slice_mut(&mut self.out[start..start + size])
    }

    pub fn list<T: Pod>(&mut self, values: &[T]) {
        self.room(values.len()).copy_from_slice(values);
    }

    /// The list of `values` at `rows`.
    pub fn picked<T: Pod>(&mut self, values: &[T], rows: &[u32]) {
        for (at, (slot, &row)) in self.room(rows.len()).iter_mut().zip(rows).enumerate() {
            prefetch(values, *rows.get(at + FETCH_AHEAD).unwrap_or(&row) as usize);
            *slot = values[row as usize];
        }
    }

    /// Two lists: where each of `parts` ends, and all their bytes.
    pub fn parts(&mut self, parts: &[&[u8]]) {
        let mut total = 0;
        for (end, part) in self.room::<u64>(parts.len()).iter_mut().zip(parts) {
            total += part.len();
            *end = total as u64;
        }
        let mut rest = self.room::<u8>(total);
        for (at, part) in parts.iter().enumerate() {
            prefetch(parts.get(at + FETCH_AHEAD).unwrap_or(part), 0);
            rest.split_off_mut(..part.len()).unwrap_or_default().copy_from_slice(part);
        }
    }

    /// The text at `rows` of `column`. Each step is taken for all of them, so that cache misses overlap.
    fn text(&mut self, column: &Column, strings: &Strings, rows: &[u32]) {
        let mut codes = Array::default();
        codes.decode(column, Some(rows));
        codes.zero_nulls();
        let codes = Column::from(codes);
        let codes = codes.values::<i64>();
        let part = |(at, &code): (usize, &i64)| {
            strings.prefetch_span(*codes.get(at + FETCH_AHEAD).unwrap_or(&code));
            &strings.bytes()[strings.span(code)]
        };
        self.parts(&Vec::from_iter(codes.iter().enumerate().map(part)));
    }

    /// The number that `dictionary` is known by.
    pub fn dictionary(&self, dictionary: &Arc<Strings>) -> usize {
        let mut known = self.dictionaries.lock().unwrap_or_else(PoisonError::into_inner);
        known.iter().rposition(|known| Arc::ptr_eq(known, dictionary)).unwrap_or_else(|| {
            known.push(Arc::clone(dictionary));
            known.len() - 1
        })
    }

    /// These `rows` of `column`, as narrow as it stores them.
    pub fn column(&mut self, column: &Column, rows: &[u32]) {
        let (coding, which) = match column.coding() {
            Coding::Plain => (PLAIN, 0),
            Coding::Decimal(scale) => (DECIMAL, scale.digits().into()),
            Coding::Text(strings) if strings.is_dictionary() => {
                (DICTIONARY, self.dictionary(strings))
            }
            Coding::Text(_) => (TEXT, 0),
        };
        let width = each_int!(column.cells(), v => size_of_val(&v[..1.min(v.len())]), _v => 0);
        self.list(&[coding, which, width, usize::from(matches!(column.cells(), Cells::F64(_)))]);
        match column.strings().filter(|_| coding == TEXT) {
            Some(strings) => self.text(column, strings, rows),
            None => each_cells!(column.cells(), values => self.picked(values, rows)),
        }
        self.picked(column.nulls().unwrap_or_default(), column.nulls().map_or(&[], |_| rows));
    }
}

/// Reads what an [`Encoder`] wrote, in the same order.
pub(crate) struct Decoder<'a> {
    rest: &'a [u8],
    dictionaries: &'a Dictionaries,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(bytes: &'a [u8], dictionaries: &'a Dictionaries) -> Self {
        Decoder { rest: bytes, dictionaries }
    }

    pub fn list<T: Pod>(&mut self) -> &'a [T] {
        let (size, rest) = self.rest.split_first_chunk().expect("a list that was written");
        let size = u128::from_ne_bytes(*size) as usize;
        self.rest = &rest[size.next_multiple_of(ALIGNMENT)..];
        bytemuck::cast_slice(&rest[..size])
    }

    /// All the bytes of some parts, and where among them each part is.
    pub fn parts(
        &mut self,
    ) -> (&'a [u8], impl ExactSizeIterator<Item = std::ops::Range<usize>> + Clone + use<'a>) {
        let ends = self.list::<u64>();
        let start = move |at: usize| at.checked_sub(1).map_or(0, |before| ends[before] as usize);
        (self.list(), (0..ends.len()).map(move |at| start(at)..ends[at] as usize))
    }

    pub fn dictionary(&self, number: usize) -> Arc<Strings> {
        Arc::clone(&self.dictionaries.lock().unwrap_or_else(PoisonError::into_inner)[number])
    }

    /// Overwrites `out` with a column of `ty`.
    pub fn column(&mut self, ty: Type, out: &mut Array) {
        let &[coding, which, width, is_float] = self.list::<usize>() else {
            unreachable!("four were written")
        };
        let known = match coding {
            DECIMAL => Coding::Decimal(Scale::new(which as u8)),
            DICTIONARY => Coding::Text(self.dictionary(which)),
            _ => Coding::Plain,
        };
        match width {
            _ if coding == TEXT => {
                let ((bytes, parts), (codes, strings)) = (self.parts(), out.reset_text());
                let count = strings.push_utf8::<32>(bytes, parts);
                codes.values.extend_with(count, |row| row as i64 + 1);
            }
            _ if is_float == 1 => self.cells::<f64>(ty, &known, out),
            1 => self.cells::<i8>(ty, &known, out),
            2 => self.cells::<i16>(ty, &known, out),
            4 => self.cells::<i32>(ty, &known, out),
            _ => self.cells::<i64>(ty, &known, out),
        }
        out.nulls_mut().extend_from_slice(self.list());
    }

    fn cells<T: Cell + Pod>(&mut self, ty: Type, coding: &Coding, out: &mut Array) {
        out.reset_coded::<T>(ty, coding).values.extend_from_slice(self.list());
    }
}
