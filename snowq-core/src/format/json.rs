//! Writes rows as JSON objects.
//!
//! Dates, timestamps, NaN and the infinities are strings, spelt as in CSV.

use std::io::{self, Write};

use snowq_plan::Schema;

use super::cell_text::CellText;
use super::rows::{Columns, Incoming, format_in_order};
use super::text::{Text, write_table};
use crate::data::DynTable;
use crate::exec::ExecutionContext;

/// Writes JSON Lines: an object for each row, each on its own line.
pub fn write_lines(
    ctx: &ExecutionContext,
    table: &DynTable,
    mut out: impl Write,
) -> io::Result<()> {
    write_table(ctx, Text::Jsonl, table, &mut out)
}

/// Writes one array, with an object for each row.
pub fn write_array(
    ctx: &ExecutionContext,
    table: &DynTable,
    mut out: impl Write,
) -> io::Result<()> {
    write_table(ctx, Text::Json, table, &mut out)
}

pub(super) fn lines(
    ctx: &ExecutionContext,
    schema: &Schema,
    batches: Incoming<'_>,
    out: &mut dyn Write,
) -> io::Result<usize> {
    write_objects(ctx, schema, batches, "{", "}\n", |text| out.write_all(text))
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
    let rows = write_objects(ctx, schema, batches, ",\n{", "}", |text| {
        out.write_all(&text[std::mem::take(&mut skipped)..])
    })?;
    out.write_all(if rows == 0 { b"]\n" } else { b"\n]\n" })?;
    Ok(rows)
}

fn write_objects(
    ctx: &ExecutionContext,
    schema: &Schema,
    batches: Incoming<'_>,
    before: &str,
    after: &str,
    emit: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<usize> {
    let key = |(at, field): (usize, &snowq_plan::Field)| {
        format!("{}{}:", if at == 0 { "" } else { "," }, serde_json::Value::from(&*field.name))
    };
    let keys: Vec<String> = schema.iter().enumerate().map(key).collect();
    let format = |columns: &Columns<'_>, len: usize, text: &mut Vec<u8>| {
        for row in 0..len {
            text.extend_from_slice(before.as_bytes());
            for (key, &(cells, nulls)) in keys.iter().zip(columns) {
                text.extend_from_slice(key.as_bytes());
                match cells {
                    _ if nulls.is_some_and(|nulls| nulls[row] != 0) => {
                        text.extend_from_slice(b"null")
                    }
                    CellText::String(codes, strings) => {
                        serde_json::to_writer(&mut *text, strings.get(codes[row]))?;
                    }
                    CellText::Bool(_) | CellText::Int64(_) => cells.write(row, text),
                    CellText::Double(values) if values[row].is_finite() => cells.write(row, text),
                    CellText::Double(_) | CellText::Date(_) | CellText::Timestamp(_) => {
                        text.push(b'"');
                        cells.write(row, text);
                        text.push(b'"');
                    }
                }
            }
            text.extend_from_slice(after.as_bytes());
        }
        Ok(())
    };
    format_in_order(ctx, batches, format, emit)
}
