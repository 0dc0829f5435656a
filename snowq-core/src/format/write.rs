//! Writes rows in any format, as they are computed.

use std::io::{self, Write};
use std::path::Path;

use snowq_plan::Schema;

use super::{csv, replace_file};
use crate::data::{Batch, DynTable};
use crate::exec::{ExecutionContext, Run};
use crate::{DynQuery, Result};

/// A format that rows are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputFormat {
    /// Comma-separated values, under a header.
    Csv,
    /// One JSON array, with an object for each row.
    #[cfg(feature = "json")]
    Json,
    /// JSON Lines: an object for each row, each on its own line.
    #[cfg(feature = "json")]
    Jsonl,
    /// Apache Parquet, compressed with zstd.
    #[cfg(feature = "parquet")]
    Parquet,
    /// An Arrow IPC file, also known as Feather, with no compression.
    #[cfg(feature = "arrow")]
    Arrow,
}

/// Writes the selected rows of `batches`, flushes `out` and returns the number of rows.
///
/// The rows are encoded on every thread, and only a bounded number for each thread are held at once.
/// An error among the batches is returned inside the [`io::Error`], where [`blame`](super::blame)
/// and [`replace_file`] find it. If the first batch is an error, nothing is written.
pub fn write(
    ctx: &ExecutionContext,
    format: OutputFormat,
    schema: &Schema,
    batches: impl IntoIterator<Item = Result<Batch>>,
    out: &mut dyn Write,
) -> io::Result<usize> {
    let fitting = |batch: Batch| match batch.columns().len() == schema.len() {
        true => Ok(batch),
        false => batch.check(schema).map(|()| batch),
    };
    let mut rest =
        batches.into_iter().fuse().map(|batch| ctx.check().and_then(|()| fitting(batch?)));
    let first = rest.next().transpose().map_err(io::Error::other)?;
    let batches = &mut first.map(Ok).into_iter().chain(rest);
    let rows = match format {
        OutputFormat::Csv => csv::write_batches(ctx, schema, batches, out),
        #[cfg(feature = "json")]
        OutputFormat::Json => super::json::array(ctx, schema, batches, out),
        #[cfg(feature = "json")]
        OutputFormat::Jsonl => super::json::lines(ctx, schema, batches, out),
        #[cfg(feature = "parquet")]
        OutputFormat::Parquet => super::parquet_write::write(ctx, schema, batches, out),
        #[cfg(feature = "arrow")]
        OutputFormat::Arrow => super::arrow::write_file(ctx, schema, batches, out),
    }?;
    ctx.check().map_err(io::Error::other)?;
    out.flush()?;
    Ok(rows)
}

/// [`write()`] for the blocks of a table.
pub(super) fn write_table(
    ctx: &ExecutionContext,
    format: OutputFormat,
    table: &DynTable,
    out: &mut dyn Write,
) -> io::Result<()> {
    write(ctx, format, table.schema(), table.blocks().iter().cloned().map(Ok), out).map(drop)
}

impl DynQuery {
    /// Runs the query and writes its rows as a CSV file, without holding them all.
    ///
    /// A file that is there is replaced once the new one is whole.
    pub fn write_csv(&self, ctx: &ExecutionContext, path: impl AsRef<Path>) -> Result<()> {
        self.write_file(ctx, OutputFormat::Csv, path.as_ref())
    }

    /// As [`write_csv`](Self::write_csv), for a Parquet file.
    #[cfg(feature = "parquet")]
    pub fn write_parquet(&self, ctx: &ExecutionContext, path: impl AsRef<Path>) -> Result<()> {
        self.write_file(ctx, OutputFormat::Parquet, path.as_ref())
    }

    /// As [`write_csv`](Self::write_csv), for an Arrow IPC file.
    #[cfg(feature = "arrow")]
    pub fn write_ipc(&self, ctx: &ExecutionContext, path: impl AsRef<Path>) -> Result<()> {
        self.write_file(ctx, OutputFormat::Arrow, path.as_ref())
    }

    fn write_file(&self, ctx: &ExecutionContext, format: OutputFormat, path: &Path) -> Result<()> {
        Run::whole(ctx, |ctx| {
            let mut rows = 0;
            replace_file(path, |file| {
                let batches = self.batches(ctx).map_err(io::Error::other)?;
                write(ctx, format, &batches.schema().clone(), batches, file)
                    .map(|count| rows = count)
            })?;
            Ok(((), rows))
        })
    }
}

impl DynTable {
    /// Writes a Parquet file, in place of any file at `path`.
    #[cfg(feature = "parquet")]
    pub fn write_parquet(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_parquet_with(&ExecutionContext::new(), path)
    }

    /// As [`write_parquet`](Self::write_parquet), on the threads of `ctx`.
    #[cfg(feature = "parquet")]
    pub fn write_parquet_with(&self, ctx: &ExecutionContext, path: impl AsRef<Path>) -> Result<()> {
        replace_file(path.as_ref(), |file| write_table(ctx, OutputFormat::Parquet, self, file))
    }

    /// Writes an Arrow IPC file, in place of any file at `path`.
    #[cfg(feature = "arrow")]
    pub fn write_ipc(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_ipc_with(&ExecutionContext::new(), path)
    }

    /// As [`write_ipc`](Self::write_ipc), on the threads of `ctx`.
    #[cfg(feature = "arrow")]
    pub fn write_ipc_with(&self, ctx: &ExecutionContext, path: impl AsRef<Path>) -> Result<()> {
        replace_file(path.as_ref(), |file| write_table(ctx, OutputFormat::Arrow, self, file))
    }
}
