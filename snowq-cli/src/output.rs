//! Runs a query and writes its result.

use std::io::{self, BufReader, BufWriter, IsTerminal, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::{Args, ValueEnum};
use snowq::format::{self, OutputFormat, blame, replace_file};
use snowq::{DynQuery, ExecutionContext};

use crate::progress::watch;
use crate::report::{Failure, note};

/// The bytes of an unconfirmed result that are held before a temporary file takes them.
const HELD_IN_MEMORY: usize = 4 << 20;
const COPIED_AT_ONCE: usize = 256 << 10;

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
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
    pub explain: bool,
}

impl Output {
    /// Runs `query` and writes its rows.
    pub fn answer(
        &self,
        ctx: &ExecutionContext,
        format: Format,
        query: &DynQuery,
    ) -> snowq::Result<()> {
        write_to(self.output.as_deref(), |out| match self.explain {
            true => writeln!(out, "{}", query.explain()),
            false => self.write(format, ctx, query, out),
        })
    }

    /// As [`answer`](Self::answer), but the rows, or the error, count only if `holds` says so once
    /// the query has ended. Until then nothing is seen of them. Gives what `holds` said.
    pub fn answer_if(
        &self,
        ctx: &ExecutionContext,
        format: Format,
        query: &DynQuery,
        holds: impl FnOnce() -> snowq::Result<bool>,
    ) -> snowq::Result<bool> {
        let mut is_void = false;
        let attempt = |out: &mut dyn Write| {
            let written = self.write(format, ctx, query, out);
            is_void = !holds().map_err(io::Error::other)?;
            if is_void { Err(io::ErrorKind::Interrupted.into()) } else { written }
        };
        // A plain file is not replaced until the new one is whole, so it can do the holding.
        let is_plain =
            |path: &&Path| path.symlink_metadata().ok().is_none_or(|file| file.is_file());
        let outcome = match self.output.as_deref().filter(is_plain) {
            Some(path) => write_to(Some(path), attempt),
            None => {
                let mut held = tempfile::spooled_tempfile(HELD_IN_MEMORY);
                let filled = attempt(&mut held).and_then(|()| held.rewind());
                filled.map_err(|error| blame(&std::env::temp_dir(), error)).and_then(|()| {
                    let mut held = BufReader::with_capacity(COPIED_AT_ONCE, held);
                    write_to(self.output.as_deref(), |out| io::copy(&mut held, out).map(drop))
                })
            }
        };
        if is_void { Ok(false) } else { outcome.map(|()| true) }
    }

    fn is_terminal(&self) -> bool {
        self.output.is_none() && io::stdout().is_terminal()
    }

    pub fn format(&self) -> Result<Format, Failure> {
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
            Format::Csv => OutputFormat::Csv,
            Format::Json => OutputFormat::Json,
            Format::Jsonl => OutputFormat::Jsonl,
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
