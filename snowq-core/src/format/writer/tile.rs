//! Spells a few rows column by column, and then joins their cells.

use std::ops::Range;

use super::digits::{self, Calendar, Slot};
use super::page::{WINDOW, copy};
use super::{Page, Syntax};
use crate::data::{Batch, Column, Strings};
use crate::format::cell_text::CellText;

/// The cells in a tile. Their text and their spans stay in a core's nearest caches.
const TILE_CELLS: usize = 2048;
/// The fewest rows in a tile, so that the cost of starting on a column is shared.
const TILE_ROWS: usize = 32;

/// Where the text of a cell is.
#[derive(Clone, Copy, Default)]
struct Span {
    start: usize,
    len: usize,
}

/// One thread's memory for formatting.
#[derive(Default)]
pub struct Tile {
    /// One for each column, since each keeps its type and its dictionary from tile to tile.
    decoded: Vec<Column>,
    cells: Cells,
    calendar: Calendar,
    /// What comes before each cell of a row, and after the last, in `Cells::text`.
    glue: Vec<Span>,
}

/// The text of a tile's cells.
#[derive(Default)]
struct Cells {
    /// Column after column.
    text: Page,
    /// Row after row, with `width` in each.
    spans: Vec<Span>,
    width: usize,
}

impl Tile {
    /// Appends these of the selected rows of `batch` to `out`.
    pub fn format<S: Syntax>(
        &mut self,
        syntax: &S,
        batch: &Batch,
        rows: Range<usize>,
        out: &mut Page,
    ) {
        let width = batch.columns().len();
        self.decoded.resize_with(width, Column::default);
        (self.cells.width, self.cells.text.len) = (width, 0);
        let glue = (0..width).map(|column| syntax.before(column)).chain([syntax.end()]);
        self.glue.clear();
        self.glue.extend(glue.map(|text| self.cells.add(text)));
        let (null, empty) = (self.cells.add(S::NULL.as_bytes()), self.cells.add(b"\"\""));
        let (constants, step) = (self.cells.text.len, (TILE_CELLS / width.max(1)).max(TILE_ROWS));
        for start in rows.clone().step_by(step) {
            let rows = start..rows.end.min(start + step);
            self.cells.text.len = constants;
            self.cells.spans.resize(rows.len() * width, Span::default());
            for (at, (from, column)) in batch.columns().iter().zip(&mut self.decoded).enumerate() {
                match batch.rows() {
                    Some(selected) => {
                        column.overwrite().decode(from, Some(&selected[rows.clone()]))
                    }
                    None => column.overwrite().decode_range(from, rows.clone(), None),
                }
                self.cells.spell(syntax, at, CellText::of(column), empty, &mut self.calendar);
                let nulls = column.nulls().unwrap_or_default();
                for (row, &is_null) in self.cells.spans.chunks_exact_mut(width).zip(nulls) {
                    row[at] = std::hint::select_unpredictable(is_null != 0, null, row[at]);
                }
            }
            if self.glue.iter().all(|glue| glue.len <= 1) {
                self.cells.join::<1>(&self.glue, rows.len(), out);
            } else {
                self.cells.join::<WINDOW>(&self.glue, rows.len(), out);
            }
        }
    }
}

impl Cells {
    fn add(&mut self, text: &[u8]) -> Span {
        self.text.push(text);
        Span { start: self.text.len - text.len(), len: text.len() }
    }

    fn spell<S: Syntax>(
        &mut self,
        syntax: &S,
        column: usize,
        cells: CellText<'_>,
        empty: Span,
        calendar: &mut Calendar,
    ) {
        match cells {
            CellText::Bool(values) => self.values(column, values, |_| false, digits::boolean),
            CellText::Int64(values) => self.values(column, values, |_| false, digits::integer),
            CellText::Double(values) => {
                let is_word = |value: f64| S::QUOTES_WORDS && !value.is_finite();
                self.values(column, values, is_word, digits::double);
            }
            CellText::Date(days) => {
                self.values(
                    column,
                    days,
                    |_| S::QUOTES_WORDS,
                    |day, slot| calendar.date(day, slot),
                );
            }
            CellText::Timestamp(micros) => {
                let spell = |micros, slot: &mut Slot| calendar.timestamp(micros, slot);
                self.values(column, micros, |_| S::QUOTES_WORDS, spell);
            }
            CellText::String(codes, strings) => self.texts(syntax, column, codes, strings, empty),
        }
    }

    #[inline(never)]
    fn values<T: Copy>(
        &mut self,
        column: usize,
        values: &[T],
        has_quotes: impl Fn(T) -> bool,
        mut spell: impl FnMut(T, &mut Slot) -> usize,
    ) {
        // A slot has a byte on each side for a quote.
        type Framed = [u8; size_of::<Slot>() + 2];
        let (first, size) = (self.text.len, values.len() * size_of::<Framed>());
        let (text, mut end) = (self.text.with_room(size), first);
        for (row, &value) in self.spans.chunks_exact_mut(self.width).zip(values) {
            let framed: &mut Framed = text[end..].first_chunk_mut().expect("room for each value");
            let [opening, slot @ .., _] = framed;
            let len = spell(value, slot);
            row[column] = if has_quotes(value) {
                *opening = b'"';
                framed[len + 1] = b'"';
                Span { start: end, len: len + 2 }
            } else {
                Span { start: end + 1, len }
            };
            end = row[column].start + row[column].len;
        }
        self.text.len = end;
    }

    /// Copies every text as it is, searches all the copies at once, and spells again those that
    /// have a special byte.
    #[inline(never)]
    fn texts<S: Syntax>(
        &mut self,
        syntax: &S,
        column: usize,
        codes: &[i64],
        strings: &Strings,
        empty: Span,
    ) {
        // Spaces keep the places of the quotes until the search is over.
        let (first, quote) = (self.text.len, usize::from(S::QUOTES_WORDS));
        let mut size = 0;
        // With nothing else in it, this loop's cache misses in a large dictionary overlap.
        for (row, &code) in self.spans.chunks_exact_mut(self.width).zip(codes) {
            let Range { start, end } = strings.span(code);
            row[column] = Span { start, len: end - start };
            size += end - start + 2 * quote;
        }
        let (text, from, mut end) = (self.text.with_room(size), strings.bytes(), first);
        for row in self.spans.chunks_exact_mut(self.width) {
            let Span { start, len } = row[column];
            copy::<{ 2 * WINDOW }>(&from[start..], len, &mut text[end + quote..]);
            if S::QUOTES_WORDS {
                (text[end], text[end + 1 + len]) = (b' ', b' ');
            }
            let span = Span { start: end, len: len + 2 * quote };
            row[column] = if span.len == 0 { empty } else { span };
            end += span.len;
        }
        self.text.len = end;

        let (mut searched, mut row) = (first, 0);
        while let Some(found) = find_special(syntax, &self.text.text()[searched..end]) {
            let at = |row: usize| row * self.width + column;
            let end_of = |span: Span| span.start + span.len;
            while end_of(self.spans[at(row)]) <= searched + found {
                row += 1;
            }
            searched = end_of(self.spans[at(row)]);
            let start = self.text.len;
            S::quote(strings.get(codes[row]), &mut self.text);
            self.spans[at(row)] = Span { start, len: self.text.len - start };
            row += 1;
        }
        if S::QUOTES_WORDS {
            let text = self.text.with_room(0);
            for Span { start, len } in self.spans.chunks_exact(self.width).map(|row| row[column]) {
                (text[start], text[start + len - 1]) = (b'"', b'"');
            }
        }
    }

    /// Appends the rows to `out`. Most pieces of `glue` are at most `GLUE` bytes long.
    #[inline(never)]
    fn join<const GLUE: usize>(&mut self, glue: &[Span], rows: usize, out: &mut Page) {
        let (between, last) = (&glue[..self.width], glue[self.width]);
        let glue_len: usize = glue.iter().map(|glue| glue.len).sum();
        // A null or an empty text shares its spelling with others, and has at most four bytes.
        let size = rows * glue_len + self.text.len + 4 * self.spans.len();
        let (mut end, text, to) = (out.len, &*self.text.with_room(0), out.with_room(size));
        for row in 0..rows {
            for (glue, cell) in between.iter().zip(&self.spans[row * self.width..]) {
                copy::<GLUE>(&text[glue.start..], glue.len, &mut to[end..]);
                end += glue.len;
                copy::<WINDOW>(&text[cell.start..], cell.len, &mut to[end..]);
                end += cell.len;
            }
            copy::<GLUE>(&text[last.start..], last.len, &mut to[end..]);
            end += last.len;
        }
        out.len = end;
    }
}

fn find_special(syntax: &impl Syntax, text: &[u8]) -> Option<usize> {
    let is_plain = |window: &&[u8; WINDOW]| {
        window.iter().fold(0, |found, &byte| found | u8::from(syntax.is_special(byte))) == 0
    };
    let start = text.as_chunks().0.iter().take_while(is_plain).count() * WINDOW;
    text[start..].iter().position(|&byte| syntax.is_special(byte)).map(|at| start + at)
}
