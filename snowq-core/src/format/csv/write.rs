//! Writes rows as CSV that reads back unchanged.
//!
//! The `csv` crate quotes the text. It is not given whole rows, since it would write an empty
//! string as it does a null, and a lone null as an empty string.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::Path;

use snowq_plan::Schema;

use super::header::BOM;
use super::layout::DELIMITERS;
use super::masks::is_break;
use crate::Result;
use crate::data::{Batch, DynTable};
use crate::exec::ExecutionContext;
use crate::format::cell_text::CellText;
use crate::format::rows::{Columns, Incoming, format_in_order};
use crate::format::{Text, replace_file, text};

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
    text::write_table(ctx, Text::Csv, table, &mut out)
}

/// Writes the header and the rows of `batches`, and counts the rows.
pub(in crate::format) fn write_batches(
    ctx: &ExecutionContext,
    schema: &Schema,
    batches: Incoming<'_>,
    out: &mut dyn Write,
) -> io::Result<usize> {
    write_header(schema, &mut *out)?;
    format_in_order(ctx, batches, format_rows, |text| out.write_all(text))
}

/// Writes the line of names.
pub fn write_header(schema: &Schema, mut out: impl Write) -> io::Result<()> {
    let (mut line, mut quoter) = (Vec::new(), Quoter::default());
    for name in schema.iter().map(|field| &field.name) {
        // A reader finds the delimiter in this line, and drops a BOM and the spaces around a name.
        let misleads = name.starts_with(BOM) || has_delimiter(name) || name.trim() != name;
        quoter.write(name, misleads || needs_quotes(name), &mut line)?;
        line.push(b',');
    }
    line.pop();
    line.push(b'\n');
    out.write_all(&line)
}

/// Writes the selected rows of `batches`, which are formatted on every thread.
pub fn write_rows(
    ctx: &ExecutionContext,
    batches: &[Batch],
    mut out: impl Write,
) -> io::Result<()> {
    let batches = &mut batches.iter().cloned().map(Ok);
    format_in_order(ctx, batches, format_rows, |text| out.write_all(text)).map(drop)
}

fn format_rows(columns: &Columns<'_>, len: usize, text: &mut Vec<u8>) -> io::Result<()> {
    let mut quoter = Quoter::default();
    for row in 0..len {
        for &(cells, nulls) in columns {
            match cells {
                _ if nulls.is_some_and(|nulls| nulls[row] != 0) => {}
                CellText::String(codes, strings) => {
                    let cell = strings.get(codes[row]);
                    // A lone column's name would be a title above a row that has a delimiter.
                    let misleads = columns.len() == 1 && has_delimiter(cell);
                    quoter.write(cell, misleads || needs_quotes(cell), text)?;
                }
                _ => cells.write(row, text),
            }
            text.push(b',');
        }
        text.truncate(text.len() - columns.len().min(1));
        text.push(b'\n');
    }
    Ok(())
}

fn has_delimiter(text: &str) -> bool {
    text.bytes().any(|byte| DELIMITERS.contains(&byte))
}

#[inline]
fn needs_quotes(text: &str) -> bool {
    let is_special = |byte| (byte == b',') | (byte == b'"') | is_break(byte);
    text.bytes().fold(text.is_empty(), |found, byte| found | is_special(byte))
}

/// Writes text, in quotes if asked.
#[derive(Default)]
struct Quoter(Option<csv::Writer<Quoted>>);

/// The output of a `csv::Writer`, which lends it out only by shared reference.
#[derive(Default)]
struct Quoted(RefCell<Vec<u8>>);

impl Write for Quoted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Quoter {
    #[inline]
    fn write(&mut self, text: &str, in_quotes: bool, out: &mut Vec<u8>) -> io::Result<()> {
        if !in_quotes {
            out.extend_from_slice(text.as_bytes());
            return Ok(());
        }
        let writer = self.0.get_or_insert_with(|| {
            let mut builder = csv::WriterBuilder::new();
            builder.quote_style(csv::QuoteStyle::Always).from_writer(Quoted::default())
        });
        writer.write_record([text])?;
        writer.flush()?;
        let mut record = writer.get_ref().0.borrow_mut();
        record.pop();
        out.append(&mut record);
        Ok(())
    }
}
