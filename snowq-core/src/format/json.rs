//! Writes rows as JSON objects.
//!
//! Dates, timestamps, NaN and the infinities are strings, spelt as in CSV.

use std::io::{self, Write};

use snowq_plan::{Field, Schema};

use super::write::{OutputFormat, write_table};
use super::writer::{Incoming, Page, Syntax, format_in_order};
use crate::data::DynTable;
use crate::exec::ExecutionContext;

/// Writes JSON Lines: an object for each row, each on its own line.
pub fn write_lines(
    ctx: &ExecutionContext,
    table: &DynTable,
    mut out: impl Write,
) -> io::Result<()> {
    write_table(ctx, OutputFormat::Jsonl, table, &mut out)
}

/// Writes one array, with an object for each row.
pub fn write_array(
    ctx: &ExecutionContext,
    table: &DynTable,
    mut out: impl Write,
) -> io::Result<()> {
    write_table(ctx, OutputFormat::Json, table, &mut out)
}

pub(super) fn lines(
    ctx: &ExecutionContext,
    schema: &Schema,
    batches: Incoming<'_>,
    out: &mut dyn Write,
) -> io::Result<usize> {
    format_in_order(ctx, batches, &Objects::new(schema, "{", "}\n"), |text| out.write_all(text))
}

pub(super) fn array(
    ctx: &ExecutionContext,
    schema: &Schema,
    batches: Incoming<'_>,
    out: &mut dyn Write,
) -> io::Result<usize> {
    out.write_all(b"[")?;
    // The first row has no comma before it.
    let mut skipped = 1;
    let rows = format_in_order(ctx, batches, &Objects::new(schema, ",\n{", "}"), |text| {
        out.write_all(&text[std::mem::take(&mut skipped)..])
    })?;
    out.write_all(if rows == 0 { b"]\n" } else { b"\n]\n" })?;
    Ok(rows)
}

/// The syntax of an object for each row.
struct Objects {
    /// Each key with its colon, and with whatever comes before it.
    keys: Vec<String>,
    end: String,
}

impl Objects {
    fn new(schema: &Schema, open: &str, close: &str) -> Self {
        let key = |(at, field): (usize, &Field)| {
            format!(
                "{}{}:",
                if at == 0 { open } else { "," },
                serde_json::Value::from(&*field.name)
            )
        };
        let keys: Vec<String> = schema.iter().enumerate().map(key).collect();
        Objects { end: [if keys.is_empty() { open } else { "" }, close].concat(), keys }
    }
}

impl Syntax for Objects {
    const NULL: &str = "null";
    const QUOTES_WORDS: bool = true;

    fn before(&self, column: usize) -> &[u8] {
        self.keys[column].as_bytes()
    }

    fn end(&self) -> &[u8] {
        self.end.as_bytes()
    }

    #[inline(always)]
    fn is_special(&self, byte: u8) -> bool {
        (byte < b' ') | (byte == b'"') | (byte == b'\\')
    }

    fn quote(text: &str, out: &mut Page) {
        // This fails only if the writer does, and a page does not.
        _ = serde_json::to_writer(out, text);
    }
}
