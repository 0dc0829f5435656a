//! Runs a query and writes its result.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::{Args, ValueEnum};
use snowq::format::{self, Text, blame, replace_file};
use snowq::{DynQuery, ExecutionContext};

use crate::progress::watch;
use crate::report::{Failure, note};

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Aligned columns. On a terminal, a long result is shortened
    Table,
    /// Comma-separated values, with a header
    Csv,
    /// One array of objects
    Json,
    /// One object on each line
    Jsonl,
}

#[derive(Args)]
#[command(next_help_heading = "Result")]
pub struct Output {
    /// [default: by the extension of --output; else table on a terminal, csv elsewhere]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file, which is replaced once the new one is whole
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Draw the tree of operators instead of running it
    #[arg(long, conflicts_with_all = ["format", "output", "profile"])]
    explain: bool,
}

impl Output {
    /// Runs the query that `prepare` gives, and writes its rows and any profile.
    pub fn answer(
        &self,
        ctx: &ExecutionContext,
        prepare: impl FnOnce() -> Result<DynQuery, Failure>,
    ) -> Result<(), Failure> {
        let (start, format) = (Instant::now(), self.format()?);
        let query = prepare()?;
        if self.explain {
            return Ok(write_to(None, |out| writeln!(out, "{}", query.explain()))?);
        }
        write_to(self.output.as_deref(), |out| self.write(format, ctx, &query, out))?;
        print_profile(ctx, start);
        Ok(())
    }

    fn is_terminal(&self) -> bool {
        self.output.is_none() && io::stdout().is_terminal()
    }

    fn format(&self) -> Result<Format, Failure> {
        match (self.format, self.output.as_deref().and_then(Path::extension)) {
            (Some(format), _) => Ok(format),
            (None, Some(extension)) => Format::from_str(&extension.to_string_lossy(), true)
                .map_err(|_| {
                    Failure::Usage(format!(
                        "the extension {extension:?} names no format; add --format"
                    ))
                }),
            (None, None) => Ok(if self.is_terminal() { Format::Table } else { Format::Csv }),
        }
    }

    fn write(
        &self,
        format: Format,
        ctx: &ExecutionContext,
        query: &DynQuery,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let text = match format {
            Format::Table => {
                let table = watch(ctx, "running", |ctx| self.aligned(ctx, query));
                return writeln!(out, "{}", table.map_err(io::Error::other)?);
            }
            Format::Csv => Text::Csv,
            Format::Json => Text::Json,
            Format::Jsonl => Text::Jsonl,
        };
        let mut stream = |ctx: &ExecutionContext| {
            let batches = query.batches(ctx).map_err(io::Error::other)?;
            format::write(ctx, text, &batches.schema().clone(), batches, out).map(drop)
        };
        // A bar would be drawn among the rows.
        if self.is_terminal() { stream(ctx) } else { watch(ctx, "running", stream) }
    }

    fn aligned(&self, ctx: &ExecutionContext, query: &DynQuery) -> snowq::Result<String> {
        if self.is_terminal() {
            let batches = query.batches(ctx)?;
            return format::preview(&batches.schema().clone(), batches);
        }
        Ok(format!("{:#}", query.collect(ctx)?))
    }
}

/// Prints the figures of all the work since `start`, if `ctx` has kept them.
pub fn print_profile(ctx: &ExecutionContext, start: Instant) {
    let ms = start.elapsed().as_secs_f64() * 1e3;
    if let Some(profile) = ctx.profile() {
        note(&format!("{profile}\ntotal {ms:.3} ms on the clock"));
    }
}

/// Lets `write` fill the file at `path`, or standard output.
///
/// A query's error passes through `write` inside an [`io::Error`].
pub fn write_to(
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> snowq::Result<()> {
    let buffered = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        write(&mut out).and_then(|()| out.flush())
    };
    match path {
        Some(path) => replace_file(path, |file| buffered(file)),
        None => buffered(&mut io::stdout().lock())
            .map_err(|error| blame(Path::new("standard output"), error)),
    }
}
