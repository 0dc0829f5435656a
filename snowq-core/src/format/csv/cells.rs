//! Parses one column of the indexed rows into an array, by the rules for nulls.

use std::ops::Range;

use snowq_plan::{Field, Type};

use super::fault::Fault;
use super::index::Index;
use super::values::{Bools, Dates, Doubles, Ints, Nulls, Spelling, Timestamps};
use crate::data::{Array, Buffer};
use crate::simd::vectorize;

/// What means null, in any letter case, in a column that is not text.
const USUAL_NULLS: [&str; 5] = ["", "NA", "N/A", "NULL", "\\N"];

/// The fields of some rows.
pub(super) struct Rows<'a> {
    /// The padded bytes that the index points into.
    pub bytes: &'a [u8],
    /// The part of `bytes` that holds the rows, and its offset.
    pub text: &'a str,
    pub text_offset: usize,
    pub index: &'a Index,
    /// What means null in every column.
    pub markers: &'a [String],
}

/// Why a cell has no place in its column.
enum Misfit {
    Null,
    Not(&'static str),
}

impl Rows<'_> {
    /// Overwrites `out` with the column at `place`, or gives the first row that does not fit.
    pub fn parse(&self, place: usize, field: &Field, out: &mut Array) -> Option<(usize, Fault)> {
        let outcome = match field.ty {
            Type::Null => self.values::<Nulls>(place, field, out),
            Type::Bool => self.values::<Bools>(place, field, out),
            Type::Int64 => self.values::<Ints>(place, field, out),
            Type::Double => self.values::<Doubles>(place, field, out),
            Type::Date => self.values::<Dates>(place, field, out),
            Type::Timestamp => self.values::<Timestamps>(place, field, out),
            Type::String => self.texts(place, field, out),
        };
        let (row, misfit) = outcome.err()?;
        let reason = match misfit {
            Misfit::Null => "the cell is null; make the field an `Option` to allow that".to_owned(),
            Misfit::Not(expected) => format!("expected {expected}"),
        };
        Some((row, Fault { span: self.index.span(row, place), field: Some(place), reason }))
    }

    fn values<S: Spelling>(
        &self,
        place: usize,
        field: &Field,
        out: &mut Array,
    ) -> Result<(), (usize, Misfit)> {
        let column = out.reset::<S::Value>(field.ty);
        column.values.resize(self.index.len(), S::Value::default());
        let (values, nulls, bytes) = (&mut column.values[..], &mut column.nulls, self.bytes);
        // A marker such as -999 must not be taken for a value.
        let is_quick = self.markers.iter().all(|marker| S::parse(trim(marker)).is_none());
        vectorize(
            #[inline(always)]
            move || {
                for (row, (span, slot)) in self.index.spans(place).zip(values).enumerate() {
                    let cell = inside_quotes(bytes, span);
                    if is_quick && let Some(value) = S::quick(bytes, cell.clone()) {
                        *slot = value;
                        continue;
                    }
                    match self.value::<S>(cell).map_err(|misfit| (row, misfit))? {
                        Some(value) => *slot = value,
                        None => self.set_null(field, nulls, row)?,
                    }
                }
                Ok(())
            },
        )
    }

    #[inline(never)]
    fn value<S: Spelling>(&self, cell: Range<usize>) -> Result<Option<S::Value>, Misfit> {
        let cell = self.bytes[cell].trim_ascii();
        if cell.is_empty() || self.is_marker(cell) {
            return Ok(None);
        }
        match S::parse(cell) {
            None if !is_usual_null(cell) => Err(Misfit::Not(S::EXPECTED)),
            value => Ok(value),
        }
    }

    fn texts(&self, place: usize, field: &Field, out: &mut Array) -> Result<(), (usize, Misfit)> {
        let (column, strings) = out.reset_text();
        column.values.resize(self.index.len(), 0);
        let mut unescaped = String::new();
        for (row, (span, code)) in self.index.spans(place).zip(&mut *column.values).enumerate() {
            let raw = &self.text[span.start - self.text_offset..span.end - self.text_offset];
            let text = unquote(raw, &mut unescaped);
            if raw.is_empty() || self.is_marker(text.as_bytes()) {
                self.set_null(field, &mut column.nulls, row)?;
            } else {
                *code = strings.push(text);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn is_marker(&self, cell: &[u8]) -> bool {
        is_marker(self.markers, cell)
    }

    #[inline(never)]
    fn set_null(
        &self,
        field: &Field,
        nulls: &mut Buffer<u8>,
        row: usize,
    ) -> Result<(), (usize, Misfit)> {
        if !field.nullable {
            return Err((row, Misfit::Null));
        }
        nulls.resize(self.index.len(), 0);
        nulls[row] = 1;
        Ok(())
    }
}

pub(super) fn is_usual_null(cell: &[u8]) -> bool {
    USUAL_NULLS.iter().any(|null| null.as_bytes().eq_ignore_ascii_case(cell))
}

#[inline(always)]
pub(super) fn is_marker(markers: &[String], cell: &[u8]) -> bool {
    markers.iter().any(|marker| trim(marker).eq_ignore_ascii_case(cell.trim_ascii()))
}

fn trim(text: &str) -> &[u8] {
    text.as_bytes().trim_ascii()
}

/// A field without its quotes. The index has checked that one which opens a quote ends with one.
#[inline(always)]
pub(super) fn inside_quotes(bytes: &[u8], span: Range<usize>) -> Range<usize> {
    let quotes = usize::from(bytes[span.start] == b'"');
    span.start + quotes..span.end - quotes
}

/// The text of a field. `scratch` holds it if it has doubled quotes.
#[inline(always)]
pub(super) fn unquote<'a>(raw: &'a str, scratch: &'a mut String) -> &'a str {
    let Some(inner) = raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return raw;
    };
    if memchr::memchr(b'"', inner.as_bytes()).is_none() {
        return inner;
    }
    scratch.clear();
    scratch.extend(inner.split_inclusive('"').step_by(2));
    scratch
}
