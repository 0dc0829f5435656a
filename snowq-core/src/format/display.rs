//! Shows a table to a person.

use std::collections::VecDeque;
use std::fmt;

use snowq_plan::{Schema, Type};
use unicode_width::UnicodeWidthStr;

use super::cell_text::CellText;
use crate::Result;
use crate::data::{Batch, Column, DynTable, Storage, TableBuilder};

/// The most rows that are shown, unless a precision or `{:#}` says otherwise.
const SHOWN_ROWS: usize = 40;
/// The most characters of a text that are shown, unless `{:#}` asks for all.
const SHOWN_CHARS: usize = 80;
const NULL: &str = "null";
const ELLIPSIS: &str = "…";

/// `text` with escapes for the characters that would move the cursor or reorder a terminal's line.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        let is_layout = matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}'
        );
        if character.is_control() || is_layout {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// An aligned table under its names and types, with the number of rows.
///
/// Of more than 40 rows it shows the first and the last 20. `{:.10}` shows 10 rows, and `{:#}`
/// shows every row and all of each text.
impl fmt::Display for DynTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (len, is_whole) = (self.len(), f.alternate());
        let shown = f.precision().unwrap_or(if is_whole { len } else { SHOWN_ROWS });
        self.show(f, len, shown, is_whole)
    }
}

/// What `{table}` shows of a table of these batches. Only their first and last rows are held.
pub fn preview(
    schema: &Schema,
    batches: impl IntoIterator<Item = Result<Batch>>,
) -> Result<String> {
    let (mut ends, mut len) = (TableBuilder::new(schema, Storage::AsGiven), 0);
    let (mut last, mut last_len) = (VecDeque::new(), 0);
    for batch in batches {
        let batch = batch?;
        if len < SHOWN_ROWS {
            ends.append(&batch);
        } else {
            last_len += batch.len();
            last.push_back(batch.clone());
        }
        len += batch.len();
        while let Some(oldest) = last.front().filter(|oldest| last_len - oldest.len() >= SHOWN_ROWS)
        {
            last_len -= oldest.len();
            last.pop_front();
        }
    }
    last.iter().for_each(|batch| ends.append(batch));
    let mut text = String::new();
    // Writing to a `String` does not fail.
    _ = ends.finish(schema.clone()).show(&mut text, len, SHOWN_ROWS, false);
    Ok(text)
}

impl DynTable {
    /// Shows at most `shown` rows of a table of `len`, which starts and ends as this one does.
    fn show(
        &self,
        f: &mut dyn fmt::Write,
        len: usize,
        shown: usize,
        is_whole: bool,
    ) -> fmt::Result {
        let shown = shown.min(len);
        let gap = (shown < len).then_some(None);
        let (head, tail) = (0..shown.div_ceil(2), self.len() - shown / 2..self.len());
        let rows: Vec<Option<usize>> = head.map(Some).chain(gap).chain(tail.map(Some)).collect();

        let mut lines = vec![Vec::new(); rows.len() + 3];
        for (column, field) in self.schema().iter().enumerate() {
            let mut cells = vec![escape(&field.name), field.ty.to_string(), String::new()];
            cells.extend(rows.iter().map(|row| match row {
                Some(row) => self.cell_text(*row, column, is_whole),
                None => ELLIPSIS.to_owned(),
            }));
            let width = cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
            cells[2] = "-".repeat(width);
            for (line, cell) in lines.iter_mut().zip(cells) {
                let padding = " ".repeat(width - cell.width());
                line.push(if field.ty.is_number() { padding + &cell } else { cell + &padding });
            }
        }
        for line in lines.iter().filter(|line| !line.is_empty()) {
            writeln!(f, "{}", line.join("  ").trim_end_matches(' '))?;
        }
        match len {
            _ if shown < len => write!(f, "({len} rows, {shown} shown)"),
            1 => write!(f, "(1 row)"),
            _ => write!(f, "({len} rows)"),
        }
    }

    fn cell_text(&self, row: usize, column: usize, is_whole: bool) -> String {
        let block = self.block_of(row);
        let row = (row - self.block_start(block)) as u32;
        let mut cell = Column::default();
        cell.overwrite().decode(&self.blocks()[block].columns()[column], Some(&[row]));
        if cell.is_null(0) {
            return NULL.to_owned();
        }
        let mut bytes = Vec::new();
        CellText::of(&cell).write(0, &mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        // Quotes tell these from a null and from the padding.
        let is_unclear = text.is_empty() || text == NULL || text.trim() != text;
        match text.char_indices().nth(SHOWN_CHARS) {
            Some((end, _)) if !is_whole => escape(&text[..end]) + ELLIPSIS,
            _ if is_unclear && cell.ty() == Type::String => format!("\"{}\"", escape(&text)),
            _ => escape(&text),
        }
    }
}
