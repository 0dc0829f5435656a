//! Writes rows as text, as they are computed.

use std::io::{self, Write};
use std::path::Path;

use snowq_plan::Schema;

use super::{csv, replace_file};
use crate::data::{Batch, DynTable};
use crate::exec::ExecutionContext;
use crate::{DynQuery, Result};

/// A format that rows are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Text {
    /// Comma-separated values, under a header.
    Csv,
    /// One JSON array, with an object for each row.
    #[cfg(feature = "json")]
    Json,
    /// JSON Lines: an object for each row, each on its own line.
    #[cfg(feature = "json")]
    Jsonl,
}

/// Writes the selected rows of `batches`, flushes `out` and returns the number of rows.
///
/// The rows are formatted on every thread, and only a few batches for each thread are held at once.
/// An error among the batches is returned inside the [`io::Error`], where [`blame`](super::blame)
/// and [`replace_file`] find it. If the first batch is an error, nothing is written.
pub fn write(
    ctx: &ExecutionContext,
    text: Text,
    schema: &Schema,
    batches: impl IntoIterator<Item = Result<Batch>>,
    out: &mut dyn Write,
) -> io::Result<usize> {
    let fitting = |batch: Batch| match batch.columns().len() == schema.len() {
        true => Ok(batch),
        false => batch.check(schema).map(|()| batch),
    };
    let mut rest = batches.into_iter().fuse().map(|batch| fitting(batch?));
    let first = rest.next().transpose().map_err(io::Error::other)?;
    let batches = &mut first.map(Ok).into_iter().chain(rest);
    let rows = match text {
        Text::Csv => csv::write_batches(ctx, schema, batches, out),
        #[cfg(feature = "json")]
        Text::Json => super::json::array(ctx, schema, batches, out),
        #[cfg(feature = "json")]
        Text::Jsonl => super::json::lines(ctx, schema, batches, out),
    }?;
    out.flush()?;
    Ok(rows)
}

/// [`write()`] for the blocks of a table.
pub(super) fn write_table(
    ctx: &ExecutionContext,
    text: Text,
    table: &DynTable,
    out: &mut dyn Write,
) -> io::Result<()> {
    write(ctx, text, table.schema(), table.blocks().iter().cloned().map(Ok), out).map(drop)
}

impl DynQuery {
    /// Runs the query and writes its rows as a CSV file, without holding them all.
    ///
    /// A file that is there is replaced once the new one is whole.
    pub fn write_csv(&self, ctx: &ExecutionContext, path: impl AsRef<Path>) -> Result<()> {
        replace_file(path.as_ref(), |file| {
            let batches = self.batches(ctx).map_err(io::Error::other)?;
            write(ctx, Text::Csv, &batches.schema().clone(), batches, file).map(drop)
        })
    }
}
