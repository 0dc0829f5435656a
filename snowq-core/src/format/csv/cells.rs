//! Parses one column of the indexed rows into an array, by the rules for nulls.

use std::hint::select_unpredictable;
use std::ops::Range;

use memchr::{memchr, memchr_iter};
use snowq_plan::{Field, Type};

use super::Style;
use super::declared::{Reading, Styles};
use super::fault::Fault;
use super::guess::Verifier;
use super::index::Index;
use super::kinds::{kind, type_of};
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
    /// False only if no field is in quotes.
    pub has_quotes: bool,
    pub index: &'a Index,
    /// The rows of the index that are parsed, if not all.
    pub picked: Option<&'a [u32]>,
    /// What means null in every column.
    pub markers: &'a [String],
    pub styles: &'a Styles,
    pub verifier: Option<&'a Verifier>,
}

/// Why a cell has no place in its column.
enum Misfit {
    Null,
    Not(&'static str),
    Outside,
    NotIn(Style),
    /// It would change the type that the column is guessed to have.
    Contradiction,
}

impl Rows<'_> {
    pub fn len(&self) -> usize {
        self.picked.map_or(self.index.len(), <[u32]>::len)
    }

    /// Where in the index a row is.
    #[inline(always)]
    fn indexed(&self, row: usize) -> usize {
        self.picked.map_or(row, |picked| picked[row] as usize)
    }

    /// The bytes of a cell, without its quotes.
    #[inline(always)]
    fn cell(&self, row: usize, place: usize) -> Range<usize> {
        inside_quotes(self.bytes, self.index.span(self.indexed(row), place))
    }

    /// Overwrites `out` with the column at `place`, or gives the first row of the index that does
    /// not fit.
    pub fn parse(
        &self,
        place: usize,
        field: &Field,
        narrow: Option<Narrow>,
        strip: &mut Strip,
        out: &mut Array,
    ) -> Option<(usize, Fault)> {
        let has_point = |row| self.bytes[self.cell(row, place)].contains(&b'.');
        if self.styles.is_unsearched(place) && (0..self.len()).any(has_point) {
            self.styles.seek_comma(field, place);
        }
        let outcome = match field.ty {
            Type::Null => self.values::<Nulls>(place, field, strip, out),
            Type::Bool => self.values::<Bools>(place, field, strip, out),
            Type::Int64 => self.values::<Ints>(place, field, strip, out),
            Type::Double => self.values::<Doubles>(place, field, strip, out),
            Type::Date => self.values::<Dates>(place, field, strip, out),
            Type::Timestamp => self.values::<Timestamps>(place, field, strip, out),
            Type::String => self.texts(place, field, strip, out),
        };
        let mut advice = String::new();
        if let Err((row, Misfit::Not(_))) = outcome {
            let cell = &self.bytes[self.cell(row, place)];
            if self.styles.prove(field, place, cell) {
                return self.parse(place, field, narrow, strip, out);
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
            Misfit::Contradiction => {
                format!("the first rows suggest {}, but the cell is not", field.ty)
            }
            Misfit::NotIn(style) => format!("expected {} in the style {}", field.ty, style.name()),
        };
        let row = self.indexed(row);
        Some((row, Fault { span: self.index.span(row, place), field: Some(place), reason }))
    }

    fn values<S: Spelling>(
        &self,
        place: usize,
        field: &Field,
        strip: &mut Strip,
        out: &mut Array,
    ) -> Result<(), (usize, Misfit)> {
        let column = out.reset::<S::Value>(field.ty);
        column.values.resize_for_overwrite(self.len());
        let reading = self.styles.reading(field);
        // A marker such as -999 must not be taken for a value.
        let is_quick = self.markers.iter().all(|marker| reading.parse::<S>(trim(marker)).is_none());
        let (mut missed, guessed) =
            ([1; STRIP], self.verifier.and_then(|guess| guess.kinds(place)));
        for (values, first) in column.values.chunks_mut(STRIP).zip((0..).step_by(STRIP)) {
            if is_quick {
                self.gather(place, first, strip);
                // Numbers have quotes in all rows or in none. An exception is merely missed.
                let filled = strip.lens().position(|len| len > 0).unwrap_or_default();
                if reading.style.is_some() || self.bytes[strip.starts[filled] as usize] == b'"' {
                    strip.unquote(self.bytes);
                }
                let (shortest, mut longest) = strip.extremes();
                let nulls = match shortest == 0 && field.nullable {
                    true => self.set_empty_null(strip, first, &mut column.nulls),
                    false => &[],
                };
                let (mut bytes, mut respelt) = (self.bytes, None);
                if let Some(style) = reading.style {
                    let respelt = respelt.insert(Respelt::new());
                    respelt.fill(style, strip.spans(0).map(|span| &self.bytes[span]));
                    strip.set_spans(|at| respelt.span(at));
                    (bytes, longest) = (respelt.bytes(), strip.extremes().1);
                }
                let fewest = (longest as usize).div_ceil(8).clamp(S::WORDS.0, S::WORDS.1);
                for words in fewest..=S::WORDS.1 {
                    read_quickly::<S>(words, guessed.is_some(), bytes, strip, values, &mut missed);
                    for ((value, missed), &null) in values.iter_mut().zip(&mut missed).zip(nulls) {
                        *value = select_unpredictable(null == 0, *value, S::Value::default());
                        *missed &= !null;
                    }
                    // More words allow more spellings, though not of a cell that fits in one.
                    if words == 1 || memchr_iter(1, &missed[..strip.rows]).count() < STRIP / 8 {
                        break;
                    }
                }
            }
            for at in memchr_iter(1, &missed[..values.len()]) {
                let row = first + at;
                let cell = self.cell(row, place);
                let contradicts = |kinds| {
                    type_of(kinds | kind(&self.bytes[cell.clone()], self.markers)) != field.ty
                };
                if guessed.is_some_and(contradicts) {
                    return Err((row, Misfit::Contradiction));
                }
                let value = self.value::<S>(cell, reading).map_err(|misfit| (row, misfit))?;
                values[at] = value.unwrap_or_default();
                if value.is_none() {
                    self.set_null(field, &mut column.nulls, row)?;
                }
            }
        }
        Ok(())
    }

    /// Fills `strip` with the cells of a column from the row `first`.
    fn gather(&self, place: usize, first: usize, strip: &mut Strip) {
        strip.rows = STRIP.min(self.len() - first);
        let (starts, ends) = (&mut strip.starts[..strip.rows], &mut strip.ends[..strip.rows]);
        let Some(picked) = self.picked else {
            return self.index.copy_spans(place, first, starts, ends);
        };
        let span = self.index.span_by_row(place);
        strip.set_spans(|at| span(picked[first + at] as usize));
    }

    /// Makes null the empty cells of a strip that starts at the row `first`, and gives its nulls.
    fn set_empty_null<'a>(
        &self,
        strip: &Strip,
        first: usize,
        nulls: &'a mut Buffer<u8>,
    ) -> &'a [u8] {
        nulls.resize(self.len(), 0);
        let nulls = &mut nulls[first..first + strip.rows];
        nulls.iter_mut().zip(strip.lens()).for_each(|(null, len)| *null = u8::from(len == 0));
        nulls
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

    fn texts(
        &self,
        place: usize,
        field: &Field,
        strip: &mut Strip,
        out: &mut Array,
    ) -> Result<(), (usize, Misfit)> {
        let (column, strings) = out.reset_text();
        let (text, offset, mut unescaped) = (self.text, self.text_offset, String::new());
        // A column that has doubled quotes once is likely to have more.
        let mut is_quick = self.markers.is_empty();
        for first in (0..self.len()).step_by(STRIP) {
            self.gather(place, first, strip);
            let (shortest, longest) = strip.extremes();
            if is_quick && (shortest > 0 || field.nullable) {
                if shortest == 0 {
                    self.set_empty_null(strip, first, &mut column.nulls);
                }
                let (is_quoted, before) =
                    (self.has_quotes && strip.unquote(self.bytes), strings.byte_len());
                let code = match longest <= 16 {
                    true => strings.push_parts::<16>(text, strip.spans(offset)),
                    false => strings.push_parts::<64>(text, strip.spans(offset)),
                };
                if !is_quoted || memchr(b'"', &strings.bytes()[before..]).is_none() {
                    column.values.extend_with(strip.rows, |at| code + at as i64);
                    continue;
                }
                is_quick = false;
                strings.truncate(code as usize);
                self.gather(place, first, strip);
            }
            for (part, row) in strip.spans(offset).zip(first..) {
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
        nulls.resize(self.len(), 0);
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

/// Whether the quick path of `S` has a use for this many words.
const fn has_use<S: Spelling>(words: usize) -> bool {
    S::WORDS.0 <= words && words <= S::WORDS.1
}

/// Sets `values` from `strip`, and `missed` to 1 for each that needs the full parser.
pub(in crate::format) fn read_quickly<S: Spelling>(
    words: usize,
    is_guessed: bool,
    bytes: &[u8],
    strip: &mut Strip,
    values: &mut [S::Value],
    missed: &mut [u8; STRIP],
) {
    match words {
        1 if const { has_use::<S>(1) } => {
            read_words::<S, 1>(is_guessed, bytes, strip, values, missed)
        }
        2 if const { has_use::<S>(2) } => {
            read_words::<S, 2>(is_guessed, bytes, strip, values, missed)
        }
        3 if const { has_use::<S>(3) } => {
            read_words::<S, 3>(is_guessed, bytes, strip, values, missed)
        }
        4 if const { has_use::<S>(4) } => {
            read_words::<S, 4>(is_guessed, bytes, strip, values, missed)
        }
        _ => unreachable!("a count within `S::WORDS`"),
    }
}

fn read_words<S: Spelling, const N: usize>(
    is_guessed: bool,
    bytes: &[u8],
    strip: &mut Strip,
    values: &mut [S::Value],
    missed: &mut [u8; STRIP],
) {
    strip.load::<N>(bytes, S::REACH);
    let strip = &*strip;
    vectorize(
        #[inline(always)]
        move || {
            for row in 0..values.len().min(STRIP) {
                let (value, is_read) = S::quick::<N>(strip.get(row));
                (values[row], missed[row]) = (value, u8::from(!is_read));
            }
            for row in 0..if is_guessed { values.len().min(STRIP) } else { 0 } {
                missed[row] |= u8::from(S::may_lose::<N>(strip.get(row), values[row]));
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
    let mut start = 0;
    scratch.clear();
    for quote in memchr_iter(b'"', inner.as_bytes()).step_by(2) {
        scratch.push_str(&inner[start..=quote]);
        start = inner.len().min(quote + 2);
    }
    if start == 0 {
        return inner;
    }
    scratch.push_str(&inner[start..]);
    scratch
}
