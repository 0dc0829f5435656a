//! Turns the values of one key into a column, with the parsers that CSV has.

use std::ops::Range;

use memchr::{memchr, memchr_iter};
use snowq_plan::Type;

use super::chunk::PADDING;
use super::object::unescape;
use crate::data::Array;
use crate::format::csv::spelling::{
    Bools, Dates, Doubles, Ints, Nulls, STRIP, Spelling, Strip, Timestamps, read_quickly,
    without_zeros,
};
use crate::format::data_file::Misfit;
use crate::format::excerpt;

/// Where a value starts and ends in its chunk.
pub(super) type Span = [u32; 2];

/// The span of a key that a row lacks.
pub(super) const ABSENT: Span = [PADDING as u32; 2];

/// The values of one key in some rows.
pub(super) struct Values<'a> {
    /// The padded bytes that the spans point into.
    pub bytes: &'a [u8],
    /// The part of `bytes` that holds the rows, and its offset.
    pub text: &'a str,
    pub text_offset: usize,
    /// The key's span in each row is the first of `stride`.
    pub spans: &'a [Span],
    pub stride: usize,
    pub rows: usize,
}

impl Values<'_> {
    #[inline(always)]
    pub fn span(&self, row: usize) -> Range<usize> {
        let [start, end] = self.spans[row * self.stride];
        start as usize..end as usize
    }

    /// Overwrites `out` with the values as `ty`, or gives the first that is not one.
    pub fn parse(&self, ty: Type, strip: &mut Strip, out: &mut Array) -> Result<(), Misfit> {
        let outcome = match ty {
            Type::Null => self.scalars::<Nulls>(ty, strip, out),
            Type::Bool => self.scalars::<Bools>(ty, strip, out),
            Type::Int64 => self.scalars::<Ints>(ty, strip, out),
            Type::Double => self.scalars::<Doubles>(ty, strip, out),
            Type::Date => self.scalars::<Dates>(ty, strip, out),
            Type::Timestamp => self.scalars::<Timestamps>(ty, strip, out),
            Type::String => self.texts(strip, out),
        };
        outcome.map_err(|(row, expected)| {
            let reason = format!("expected {expected}: `{}`", excerpt(&self.bytes[self.span(row)]));
            Misfit { row, reason }
        })
    }

    fn scalars<S: Spelling>(
        &self,
        ty: Type,
        strip: &mut Strip,
        out: &mut Array,
    ) -> Result<(), (usize, &'static str)> {
        let column = out.reset::<S::Value>(ty);
        column.values.resize_for_overwrite(self.rows);
        // Nothing but a string spells a time once its first and last bytes are gone.
        let (quotes, mut missed) =
            (usize::from(matches!(ty, Type::Date | Type::Timestamp)), [1; STRIP]);
        for (values, first) in column.values.chunks_mut(STRIP).zip((0..).step_by(STRIP)) {
            strip.rows = values.len();
            strip.set_spans(|at| {
                let Range { start, end } = self.span(first + at);
                start + quotes..(end - quotes).max(start + quotes)
            });
            let words = (strip.extremes().1 as usize).div_ceil(8).clamp(S::WORDS.0, S::WORDS.1);
            read_quickly::<S>(words, ty == Type::Double, self.bytes, strip, values, &mut missed);
            for at in memchr_iter(1, &missed[..values.len()]) {
                let row = first + at;
                values[at] = match &self.bytes[self.span(row)] {
                    [] | [b'n', ..] => {
                        column.nulls.resize(self.rows, 0);
                        column.nulls[row] = 1;
                        S::Value::default()
                    }
                    token => scalar::<S>(ty, token).map_err(|expected| (row, expected))?,
                };
            }
        }
        Ok(())
    }

    /// A value that is no string gives its JSON.
    fn texts(&self, strip: &mut Strip, out: &mut Array) -> Result<(), (usize, &'static str)> {
        let ((column, strings), offset) = (out.reset_text(), self.text_offset);
        // A column that has escapes once is likely to have more.
        let (mut is_quick, mut scratch) = (true, String::new());
        for first in (0..self.rows).step_by(STRIP) {
            strip.rows = STRIP.min(self.rows - first);
            for at in 0..strip.rows {
                let Range { start, end } = self.span(first + at);
                let (start, end) = match self.bytes[start..end] {
                    [b'"', ..] => (start + 1, end - 1),
                    [] | [b'n', ..] => {
                        column.nulls.resize(self.rows, 0);
                        column.nulls[first + at] = 1;
                        (offset, offset)
                    }
                    _ => (start, end),
                };
                (strip.starts[at], strip.ends[at]) = (start as u32, end as u32);
            }
            if is_quick {
                let before = strings.byte_len();
                let code = match strip.extremes().1 <= 16 {
                    true => strings.push_parts::<16>(self.text, strip.spans(offset)),
                    false => strings.push_parts::<64>(self.text, strip.spans(offset)),
                };
                is_quick = memchr(b'\\', &strings.bytes()[before..]).is_none();
                if is_quick {
                    column.values.extend_with(strip.rows, |at| code + at as i64);
                    continue;
                }
                strings.truncate(code as usize);
            }
            for (part, row) in strip.spans(offset).zip(first..) {
                let (token, text) = (&self.bytes[self.span(row)], &self.text[part]);
                let is_plain = !token.starts_with(b"\"") || memchr(b'\\', token).is_none();
                column.values.push(match is_plain {
                    true => strings.push(text),
                    false if unescape_letters(text, &mut scratch).is_some() => {
                        strings.push(&scratch)
                    }
                    false => strings.push(&unescape(token).map_err(|expected| (row, expected))?),
                });
            }
        }
        Ok(())
    }
}

/// Overwrites `out` with `text` unless it has a `\u`. Unlike [`unescape`], it reuses its memory.
fn unescape_letters(mut text: &str, out: &mut String) -> Option<()> {
    out.clear();
    while let Some(at) = memchr(b'\\', text.as_bytes()) {
        let letter = b"n\"\\/trbf".iter().position(|&letter| letter == text.as_bytes()[at + 1])?;
        out.push_str(&text[..at]);
        out.push(b"\n\"\\/\t\r\x08\x0c"[letter].into());
        text = &text[at + 2..];
    }
    out.push_str(text);
    Some(())
}

/// The value of a `token` that is not null, or what it should be. A string may spell any type.
#[inline(never)]
fn scalar<S: Spelling>(ty: Type, token: &[u8]) -> Result<S::Value, &'static str> {
    let text = token.starts_with(b"\"").then(|| unescape(token)).transpose()?;
    let cell = text.as_ref().map_or(token, |text| text.as_bytes());
    let is_rounded = |integer: i64| integer as f64 as i128 != i128::from(integer);
    if ty == Type::Double
        && cell.len() > f64::DIGITS as usize
        && Ints::parse(cell).is_some_and(is_rounded)
    {
        return Err("a number that a Double does not round");
    }
    S::parse(cell).or_else(|| S::parse(without_zeros(ty, cell)?)).ok_or(S::EXPECTED)
}
