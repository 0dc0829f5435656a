//! Runs a query and writes its result.

use std::io::{self, BufReader, BufWriter, IsTerminal, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::{Args, ValueEnum};
use snowq::format::{self, OutputFormat, Screen, blame, replace_file};
use snowq::{DynQuery, ExecutionContext};

use crate::progress::watch;
use crate::report::{Failure, note};
use crate::tables::is_standard_input;
use crate::terminal;

/// The bytes of an unconfirmed result that are held before a temporary file takes them.
const HELD_IN_MEMORY: usize = 4 << 20;
const COPIED_AT_ONCE: usize = 256 << 10;

/// The extensions of compressed files, which no format is written as.
const COMPRESSED: [&str; 6] = ["gz", "zst", "bz2", "xz", "lz4", "zip"];

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
    #[value(alias = "ndjson")]
    Jsonl,
    Parquet,
    #[value(alias = "feather", alias = "ipc")]
    Arrow,
}

impl Format {
    /// The format that the extension of `path` names.
    pub fn of_file(path: &Path) -> Option<Format> {
        Format::from_str(&extension(Some(path)), true).ok()
    }

    /// How rows are written as they come, which those of a table are not.
    pub fn encoding(self) -> Option<OutputFormat> {
        match self {
            Format::Table => None,
            Format::Csv => Some(OutputFormat::Csv),
            Format::Json => Some(OutputFormat::Json),
            Format::Jsonl => Some(OutputFormat::Jsonl),
            Format::Parquet => Some(OutputFormat::Parquet),
            Format::Arrow => Some(OutputFormat::Arrow),
        }
    }
}

/// Where a result goes, and in what format.
#[derive(Args)]
#[command(next_help_heading = "Result")]
pub struct Destination {
    /// By default, the extension of --output; else a table on a terminal and CSV elsewhere
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file, which is replaced once the new one is whole
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Result")]
pub struct Output {
    #[command(flatten)]
    pub destination: Destination,
    /// Draw the tree of operators instead of running it
    #[arg(long, conflicts_with_all = ["format", "output", "profile"])]
    pub explain: bool,
}

impl Output {
    /// Runs `query` and writes its rows, or explains it.
    pub fn answer(
        &self,
        ctx: &ExecutionContext,
        format: Format,
        query: &DynQuery,
    ) -> snowq::Result<()> {
        match self.explain {
            true => self.destination.print(&(query.explain() + "\n")),
            false => self.destination.answer(ctx, format, query),
        }
    }
}

impl Destination {
    pub fn print(&self, text: &str) -> snowq::Result<()> {
        write_to(self.path(), |out| out.write_all(text.as_bytes()))
    }

    /// Runs `query` and writes its rows.
    pub fn answer(
        &self,
        ctx: &ExecutionContext,
        format: Format,
        query: &DynQuery,
    ) -> snowq::Result<()> {
        write_to(self.path(), |out| self.write(format, ctx, query, out))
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
        let outcome = match self.path().filter(is_plain) {
            Some(path) => write_to(Some(path), attempt),
            None => {
                let mut held = tempfile::spooled_tempfile(HELD_IN_MEMORY);
                let filled = attempt(&mut held).and_then(|()| held.rewind());
                filled.map_err(|error| blame(&std::env::temp_dir(), error)).and_then(|()| {
                    let mut held = BufReader::with_capacity(COPIED_AT_ONCE, held);
                    write_to(self.path(), |out| io::copy(&mut held, out).map(drop))
                })
            }
        };
        if is_void { Ok(false) } else { outcome.map(|()| true) }
    }

    fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| !is_standard_input(path))
    }

    fn is_terminal(&self) -> bool {
        self.path().is_none() && io::stdout().is_terminal()
    }

    pub fn screen(&self) -> Screen {
        if self.is_terminal() { terminal::screen() } else { Screen::default() }
    }

    pub fn format(&self) -> Result<Format, Failure> {
        let format = match self.format.or_else(|| Format::of_file(self.path()?)) {
            Some(format) => format,
            None if self.is_terminal() => Format::Table,
            None if extension(self.path()).is_empty() => Format::Csv,
            None => {
                refuse_misleading_name(self.path(), Format::Csv)?;
                return Err(Failure::Usage(format!(
                    "the extension {:?} names no format; use csv, json, jsonl, parquet or arrow, or add --format",
                    extension(self.path())
                )));
            }
        };
        if matches!(format, Format::Parquet | Format::Arrow) && self.is_terminal() {
            let message =
                "this format is binary, so it is not written to a terminal; add --output FILE";
            return Err(Failure::Usage(message.to_owned()));
        }
        refuse_misleading_name(self.path(), format).map(|()| format)
    }

    fn write(
        &self,
        format: Format,
        ctx: &ExecutionContext,
        query: &DynQuery,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Some(encoding) = format.encoding() else {
            let table = watch(ctx, "running", |ctx| self.aligned(ctx, query));
            return writeln!(out, "{}", table.map_err(io::Error::other)?);
        };
        let mut stream = |ctx: &ExecutionContext| {
            let batches = query.batches(ctx).map_err(io::Error::other)?;
            format::write(ctx, encoding, &batches.schema().clone(), batches, out).map(drop)
        };
        // A bar would be drawn among the rows.
        if self.is_terminal() { stream(ctx) } else { watch(ctx, "running", stream) }
    }

    fn aligned(&self, ctx: &ExecutionContext, query: &DynQuery) -> snowq::Result<String> {
        if self.is_terminal() {
            let batches = query.batches(ctx)?;
            return self.screen().preview(&batches.schema().clone(), batches);
        }
        Ok(format!("{:#}", query.collect(ctx)?))
    }
}

fn extension(path: Option<&Path>) -> String {
    path.and_then(Path::extension).unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Refuses to write `format` to a file whose name says that it is compressed, or has tabs.
pub fn refuse_misleading_name(path: Option<&Path>, format: Format) -> Result<(), Failure> {
    Err(Failure::Usage(match extension(path).as_str() {
        "tsv" | "tab" if format == Format::Csv => {
            "SnowQ writes commas between fields, not tabs; name the file .csv".to_owned()
        }
        extension if COMPRESSED.contains(&extension) => format!(
            "SnowQ does not write .{extension} files; pipe its output to a compressor, or write .parquet"
        ),
        _ => return Ok(()),
    }))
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
    match path.filter(|path| !is_standard_input(path)) {
        Some(path) => replace_file(path, |file| buffered(file)),
        None => buffered(&mut io::stdout().lock())
            .map_err(|error| blame(Path::new("standard output"), error)),
    }
}
