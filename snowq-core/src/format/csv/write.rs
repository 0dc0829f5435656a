//! Writes rows as CSV that reads back unchanged.

use std::io::{self, Write};
use std::path::Path;

use snowq_plan::Schema;

use super::header::BOM;
use super::layout::DELIMITERS;
use super::masks::is_break;
use crate::Result;
use crate::data::{Batch, DynTable};
use crate::exec::ExecutionContext;
use crate::format::writer::{Incoming, Page, Syntax, format_in_order};
use crate::format::{OutputFormat, replace_file, write};

impl DynTable {
    /// Writes the table as a CSV file. A file that is there is replaced once the new one is whole.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_csv_with(&ExecutionContext::new(), path)
    }

    /// As [`write_csv`](Self::write_csv), on the threads of `ctx`.
    pub fn write_csv_with(&self, ctx: &ExecutionContext, path: impl AsRef<Path>) -> Result<()> {
        replace_file(path.as_ref(), |file| write_table(ctx, self, file))
    }
}

/// Writes the header and the rows of `table`.
pub fn write_table(
    ctx: &ExecutionContext,
    table: &DynTable,
    mut out: impl Write,
) -> io::Result<()> {
    write::write_table(ctx, OutputFormat::Csv, table, &mut out)
}

/// Writes the header and the rows of `batches`, and counts the rows.
pub(in crate::format) fn write_batches(
    ctx: &ExecutionContext,
    schema: &Schema,
    batches: Incoming<'_>,
    out: &mut dyn Write,
) -> io::Result<usize> {
    write_header(schema, &mut *out)?;
    format_in_order(ctx, batches, &Commas::of(schema.len()), |text| out.write_all(text))
}

/// Writes the line of names.
pub fn write_header(schema: &Schema, mut out: impl Write) -> io::Result<()> {
    let (mut line, syntax) = (Page::default(), Commas { quotes_delimiters: true });
    for (column, name) in schema.iter().map(|field| &field.name).enumerate() {
        line.push(syntax.before(column));
        // A reader finds the delimiter in this line, and drops a BOM and the spaces around a name.
        let misleads = name.is_empty() || name.starts_with(BOM) || name.trim() != name;
        if misleads || name.bytes().any(|byte| syntax.is_special(byte)) {
            Commas::quote(name, &mut line);
        } else {
            line.push(name.as_bytes());
        }
    }
    line.push(syntax.end());
    out.write_all(line.text())
}

/// Writes the selected rows of `batches`, which are formatted on every thread.
pub fn write_rows(
    ctx: &ExecutionContext,
    batches: &[Batch],
    mut out: impl Write,
) -> io::Result<()> {
    let syntax = Commas::of(batches.first().map_or(0, |batch| batch.columns().len()));
    let batches = &mut batches.iter().cloned().map(Ok);
    format_in_order(ctx, batches, &syntax, |text| out.write_all(text)).map(drop)
}

/// The syntax of CSV. Unlike in the `csv` crate, a null and an empty string are spelt differently.
struct Commas {
    /// Whether text has quotes if it holds any delimiter that a reader might find.
    quotes_delimiters: bool,
}

impl Commas {
    fn of(width: usize) -> Self {
        // A lone column's name would be a title above a row that has a delimiter.
        Commas { quotes_delimiters: width == 1 }
    }
}

impl Syntax for Commas {
    const NULL: &str = "";
    const QUOTES_WORDS: bool = false;

    fn before(&self, column: usize) -> &[u8] {
        if column == 0 { b"" } else { b"," }
    }

    fn end(&self) -> &[u8] {
        b"\n"
    }

    #[inline(always)]
    fn is_special(&self, byte: u8) -> bool {
        let is_delimiter = DELIMITERS.iter().fold(false, |found, &other| found | (byte == other));
        (byte == b',') | (byte == b'"') | is_break(byte) | (self.quotes_delimiters & is_delimiter)
    }

    fn quote(text: &str, out: &mut Page) {
        let (text, mut start) = (text.as_bytes(), 0);
        out.push(b"\"");
        // Each quote ends one piece and starts the next, which doubles it.
        for quote in memchr::memchr_iter(b'"', text) {
            out.push(&text[start..=quote]);
            start = quote;
        }
        out.push(&text[start..]);
        out.push(b"\"");
    }
}
