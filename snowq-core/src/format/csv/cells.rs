//! Parses one column of the indexed rows into an array, by the rules for nulls.

use std::ops::Range;

use memchr::memchr_iter;
use snowq_plan::{Field, Type};

use super::Style;
use super::declared::{Reading, Styles};
use super::fault::Fault;
use super::index::Index;
use super::style::Respelt;
use super::values::{Bools, Dates, Doubles, Ints, Nulls, Spelling, Timestamps};
use super::words::{STRIP, Strip};
use crate::data::{Array, Buffer, Narrow};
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
    pub styles: &'a Styles,
}

/// Why a cell has no place in its column.
enum Misfit {
    Null,
    Not(&'static str),
    Outside,
    NotIn(Style),
}

impl Rows<'_> {
    /// Overwrites `out` with the column at `place`, or gives the first row that does not fit.
    pub fn parse(
        &self,
        place: usize,
        field: &Field,
        narrow: Option<Narrow>,
        out: &mut Array,
    ) -> Option<(usize, Fault)> {
        let outcome = match field.ty {
            Type::Null => self.values::<Nulls>(place, field, out),
            Type::Bool => self.values::<Bools>(place, field, out),
            Type::Int64 => self.values::<Ints>(place, field, out),
            Type::Double => self.values::<Doubles>(place, field, out),
            Type::Date => self.values::<Dates>(place, field, out),
            Type::Timestamp => self.values::<Timestamps>(place, field, out),
            Type::String => self.texts(place, field, out),
        };
        let mut advice = String::new();
        if let Err((row, Misfit::Not(_))) = outcome {
            let cell = &self.bytes[inside_quotes(self.bytes, self.index.span(row, place))];
            if self.styles.prove(field, place, cell) {
                return self.parse(place, field, narrow, out);
            }
            advice = self.styles.advice(field, cell);
        }
        // The rows from a misfit on hold no values, so only an earlier row can be out of range.
        let outside = narrow.and_then(|narrow| narrow.apply(out).err());
        let outside = outside.map(|row| (row, Misfit::Outside));
        let (row, misfit) = outcome.err().into_iter().chain(outside).min_by_key(|(row, _)| *row)?;
        let reason = match misfit {
            Misfit::Null => "the cell is null; make the field an `Option` to allow that".to_owned(),
            Misfit::Not(expected) => {
                format!("expected {}{advice}", narrow.map_or(expected.into(), Narrow::expected))
            }
            Misfit::Outside => format!("expected {}", narrow.map(Narrow::expected)?),
            Misfit::NotIn(style) => format!("expected {} in the style {}", field.ty, style.name()),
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
        let reading = self.styles.reading(field);
        // A marker such as -999 must not be taken for a value.
        let is_quick = self.markers.iter().all(|marker| reading.parse::<S>(trim(marker)).is_none());
        let (mut strip, mut missed) = (Strip::new(), [1; STRIP]);
        for (values, first) in column.values.chunks_mut(STRIP).zip((0..).step_by(STRIP)) {
            if is_quick {
                let rows = first..first + values.len();
                match self.gather(place, rows, S::WORDS, reading.style, &mut strip) {
                    1 if S::WORDS.0 == 1 => read_quickly::<S, 1>(&strip, values, &mut missed),
                    3 if S::WORDS.1 == 3 => read_quickly::<S, 3>(&strip, values, &mut missed),
                    2 if S::WORDS.0 <= 2 && 2 <= S::WORDS.1 => {
                        read_quickly::<S, 2>(&strip, values, &mut missed);
                    }
                    _ => unreachable!("a count within `S::WORDS`"),
                }
            }
            for at in memchr_iter(1, &missed[..values.len()]) {
                let row = first + at;
                let cell = inside_quotes(self.bytes, self.index.span(row, place));
                let value = self.value::<S>(cell, reading).map_err(|misfit| (row, misfit))?;
                values[at] = value.unwrap_or_default();
                if value.is_none() {
                    self.set_null(field, &mut column.nulls, row)?;
                }
            }
        }
        Ok(())
    }

    /// Fills `strip` with some rows of a column, and gives the number of words that each has.
    #[inline(never)]
    fn gather(
        &self,
        place: usize,
        rows: Range<usize>,
        (fewest, most): (usize, usize),
        style: Option<Style>,
        strip: &mut Strip,
    ) -> usize {
        let (mut bytes, len) = (self.bytes, rows.len());
        let mut respelt;
        // Numbers have quotes in all rows or in none. One that is the exception is merely missed.
        let is_quoted = bytes[self.index.span(rows.start, place).start] == b'"';
        let span = self.index.span_by_row(place);
        let inside = move |at| inside_quotes(self.bytes, span(rows.start + at));
        match (style, is_quoted) {
            (None, true) => strip.gather(bytes, len, inside),
            (None, false) => strip.gather(bytes, len, move |at| span(rows.start + at)),
            (Some(style), _) => {
                respelt = Respelt::new();
                respelt.fill(style, (0..len).map(|at| &self.bytes[inside(at)]));
                bytes = respelt.bytes();
                strip.gather(bytes, len, |at| respelt.span(at));
            }
        }
        let longest = vectorize(
            #[inline(always)]
            || strip.lens[..len].iter().fold(0, |longest, &len| len.max(longest)),
        );
        let count = (longest as usize).div_ceil(8).clamp(fewest, most);
        strip.widen(bytes, len, count);
        count
    }

    fn value<S: Spelling>(
        &self,
        cell: Range<usize>,
        reading: Reading,
    ) -> Result<Option<S::Value>, Misfit> {
        let cell = self.bytes[cell].trim_ascii();
        if cell.is_empty() || self.is_marker(cell) {
            return Ok(None);
        }
        match reading.parse::<S>(cell) {
            None if !is_usual_null(cell) => {
                Err(reading.style.map_or(Misfit::Not(S::EXPECTED), Misfit::NotIn))
            }
            value => Ok(value),
        }
    }

    fn texts(&self, place: usize, field: &Field, out: &mut Array) -> Result<(), (usize, Misfit)> {
        let (column, strings) = out.reset_text();
        let (text, offset, span) = (self.text, self.text_offset, self.index.span_by_row(place));
        let (mut strip, mut unescaped) = (Strip::new(), String::new());
        for first in (0..self.index.len()).step_by(STRIP) {
            let len = STRIP.min(self.index.len() - first);
            strip.gather(self.bytes, len, move |at| span(first + at));
            let parts = strip.ends[..len]
                .iter()
                .zip(&strip.lens)
                .map(|(&end, &len)| (end - len) as usize - offset..end as usize - offset);
            if self.markers.is_empty() && strip.is_plain_text(len) {
                let code = strings.push_parts(text, parts);
                column.values.extend_with(len, |at| code + at as i64);
                continue;
            }
            for (part, row) in parts.zip(first..) {
                let raw = &text[part];
                let cell = unquote(raw, &mut unescaped);
                if raw.is_empty() || self.is_marker(cell.as_bytes()) {
                    self.set_null(field, &mut column.nulls, row)?;
                    column.values.push(0);
                } else {
                    column.values.push(strings.push(cell));
                }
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

/// Sets `values` from `strip`, and `missed` to 1 for each that needs the full parser.
fn read_quickly<S: Spelling, const N: usize>(
    strip: &Strip,
    values: &mut [S::Value],
    missed: &mut [u8; STRIP],
) {
    vectorize(
        #[inline(always)]
        move || {
            for row in 0..values.len().min(STRIP) {
                let (value, is_read) = S::quick::<N>(strip.get(row));
                (values[row], missed[row]) = (value, u8::from(!is_read));
            }
        },
    );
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
