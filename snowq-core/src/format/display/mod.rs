//! Shows a table to a person.

mod grid;

use std::collections::VecDeque;
use std::fmt;

use snowq_plan::{Field, Schema, Type};

use self::grid::{Align, Cell, Strip};
use super::cell_text::CellText;
use crate::Result;
use crate::data::{Batch, Column, DynTable, Storage, TableBuilder};

/// The most rows that are shown, unless a precision or `{:#}` says otherwise.
const SHOWN_ROWS: usize = 40;
/// The most characters of a text that are shown where there is no width to fit, unless `{:#}` asks
/// for all.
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
        let chars = if is_whole { usize::MAX } else { SHOWN_CHARS };
        f.write_str(&Screen::default().show(self, len, shown, chars))
    }
}

/// Where a table is shown. The default has any width and no colour, as for `{table}`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Screen {
    /// The columns of a terminal. To fit them, text and fractions are shortened, and then columns
    /// are left out of the middle.
    pub width: Option<usize>,
    /// Whether names are bold, and types and nulls are faint.
    pub has_colour: bool,
}

impl Screen {
    /// The ends of a table of these batches. Only their first and last rows are held.
    pub fn preview(
        self,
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
            while let Some(oldest) =
                last.front().filter(|oldest| last_len - oldest.len() >= SHOWN_ROWS)
            {
                last_len -= oldest.len();
                last.pop_front();
            }
        }
        last.iter().for_each(|batch| ends.append(batch));
        let chars = self.width.unwrap_or(SHOWN_CHARS);
        Ok(self.show(&ends.finish(schema.clone()), len, SHOWN_ROWS, chars))
    }

    /// Every row and column of a report, with no types and with nulls left blank. Each line ends
    /// in a newline.
    ///
    /// Of the columns of text, those named as `numbers` are aligned to the right, and those named as
    /// `unbroken` are never shortened.
    pub fn report(self, table: &DynTable, numbers: &[&str], unbroken: &[&str]) -> String {
        let strip = |(column, field): (usize, &Field)| {
            let cell = |row| cell_text(table, row, column).map(|text| escape(&text));
            let cells = (0..table.len()).map(|row| Cell::Value(cell(row).unwrap_or_default()));
            let name = field.name.as_str();
            let align = if numbers.contains(&name) { Align::Right } else { align(field.ty) };
            let strip = Strip::new(escape(name), None, align, cells.collect());
            if unbroken.contains(&name) { strip.unbroken() } else { strip }
        };
        let mut strips = Vec::from_iter(table.schema().iter().enumerate().map(strip));
        grid::shorten(&mut strips, self.width);
        grid::draw(&strips, self.has_colour)
    }

    /// Shows at most `shown` rows of a table of `len`, which starts and ends as `table` does, and
    /// at most `chars` of each text.
    fn show(self, table: &DynTable, len: usize, shown: usize, chars: usize) -> String {
        let shown = shown.min(len);
        let gap = (shown < len).then_some(None);
        let (head, tail) = (0..shown.div_ceil(2), table.len() - shown / 2..table.len());
        let rows = Vec::from_iter(head.map(Some).chain(gap).chain(tail.map(Some)));

        let strip = |(column, field): (usize, &Field)| {
            let cell = |row: &Option<usize>| match row.map(|row| cell_text(table, row, column)) {
                None => Cell::Mark(ELLIPSIS),
                Some(None) => Cell::Mark(NULL),
                Some(Some(text)) if field.ty == Type::String => Cell::Value(plain(&text, chars)),
                Some(Some(text)) => Cell::Value(text),
            };
            let cells = rows.iter().map(cell).collect();
            Strip::new(escape(&field.name), Some(field.ty), align(field.ty), cells)
        };
        let mut strips = Vec::from_iter(table.schema().iter().enumerate().map(strip));
        let hidden = self.width.map_or_else(Vec::new, |width| grid::elide(&mut strips, width));
        grid::shorten(&mut strips, self.width);

        let mut footer = vec![match len {
            _ if shown < len => format!("({len} rows, {shown} shown)"),
            1 => "(1 row)".to_owned(),
            _ => format!("({len} rows)"),
        }];
        if !hidden.is_empty() {
            let (count, all) = (hidden.len(), table.schema().len());
            footer.push(format!("{count} of {all} columns not shown: {}", hidden.join(", ")));
        }
        let footer = footer.iter().map(|line| grid::aside(line, self.width, self.has_colour));
        grid::draw(&strips, self.has_colour) + &Vec::from_iter(footer).join("\n")
    }
}

fn align(ty: Type) -> Align {
    match ty {
        Type::Int64 => Align::Whole,
        Type::Double => Align::Point,
        _ => Align::Left,
    }
}

/// The text of a cell that is not null.
fn cell_text(table: &DynTable, row: usize, column: usize) -> Option<String> {
    let block = table.block_of(row);
    let row = (row - table.block_start(block)) as u32;
    let (mut cell, mut bytes) = (Column::default(), Vec::new());
    cell.overwrite().decode(&table.blocks()[block].columns()[column], Some(&[row]));
    (!cell.is_null(0)).then(|| {
        CellText::of(&cell).write(0, &mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

/// At most `chars` of `text`, in a form that is not taken for anything else.
fn plain(text: &str, chars: usize) -> String {
    // Quotes tell these from a null, from a gap and from the padding.
    let is_unclear = ["", NULL, ELLIPSIS].contains(&text) || text.trim() != text;
    match text.char_indices().nth(chars) {
        Some((end, _)) => escape(&text[..end]) + ELLIPSIS,
        None if is_unclear => format!("\"{}\"", escape(text)),
        None => escape(text),
    }
}
