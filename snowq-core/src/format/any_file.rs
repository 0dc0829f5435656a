//! Tells a file's format, and opens it as that.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::csv::{CsvOptions, RawCsv};
use super::data_file::{Part, RawDataFile};
use super::input::{Input, Inputs};
use crate::Result;

/// A format that tables are read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileFormat {
    /// Delimited text.
    Csv,
    /// Apache Parquet. It needs the `parquet` feature.
    Parquet,
    /// Arrow IPC, as a file (Feather) or a stream. It needs the `arrow` feature.
    Arrow,
    /// JSON Lines: an object on each line. It needs the `json` feature.
    Jsonl,
}

impl FileFormat {
    /// Every format.
    pub const ALL: [Self; 4] = [Self::Csv, Self::Parquet, Self::Arrow, Self::Jsonl];

    /// The name in a stored plan, which is also the usual extension.
    pub fn name(self) -> &'static str {
        match self {
            FileFormat::Csv => "csv",
            FileFormat::Parquet => "parquet",
            FileFormat::Arrow => "arrow",
            FileFormat::Jsonl => "jsonl",
        }
    }

    /// The format that the first bytes of `input` show or, failing that, its name.
    pub(super) fn of(input: &Input) -> Result<Self> {
        let start = input.start()?;
        let name = input.path().file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let extension = name.rsplit('.').find(|part| !matches!(*part, "gz" | "zst"));
        Ok(match (&start[..], extension.filter(|_| name.contains('.'))) {
            ([b'P', b'A', b'R', b'1' | b'E', 0..=8 | 0x0e..=0x1f, ..], _) => FileFormat::Parquet,
            ([b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..], _) => {
                FileFormat::Arrow
            }
            (_, Some("csv" | "tsv")) => FileFormat::Csv,
            (_, Some("parquet")) => FileFormat::Parquet,
            (_, Some("arrow" | "arrows" | "feather" | "ipc")) => FileFormat::Arrow,
            ([b'{', b'"' | b' ' | b'}' | b'\n', ..] | [b'[', b'{' | b'\n', ..], _)
            | (_, Some("json" | "jsonl" | "ndjson")) => FileFormat::Jsonl,
            _ => FileFormat::Csv,
        })
    }

    pub(super) fn open(self, input: Input) -> Result<Arc<dyn Part>> {
        #[cfg(not(all(feature = "arrow", feature = "json", feature = "parquet")))]
        let lacking = |feature: &str| {
            Err(input.fault(None, format!("reading this file needs SnowQ's `{feature}` feature")))
        };
        match self {
            FileFormat::Csv => Err(input.fault(None, "open a CSV file as a `RawCsv`".to_owned())),
            #[cfg(feature = "parquet")]
            FileFormat::Parquet => Ok(Arc::new(super::parquet::ParquetFile::open(input)?)),
            #[cfg(not(feature = "parquet"))]
            FileFormat::Parquet => lacking("parquet"),

            #[cfg(feature = "arrow")]
            FileFormat::Arrow => Ok(Arc::new(super::arrow::IpcFile::open(input)?)),
            #[cfg(not(feature = "arrow"))]
            FileFormat::Arrow => lacking("arrow"),

            #[cfg(feature = "json")]
            FileFormat::Jsonl => super::jsonl::JsonlFile::open(input),
            #[cfg(not(feature = "json"))]
            FileFormat::Jsonl => lacking("json"),
        }
    }
}

/// An open file of any format, or several that make one table, with no schema yet.
#[derive(Clone, Debug)]
pub enum AnyFile {
    /// Delimited text.
    Csv(RawCsv),
    /// Any other format.
    Data(RawDataFile),
}

impl AnyFile {
    /// Opens a file or a glob. Its first bytes tell Parquet and Arrow, its extension or a first `{`
    /// tells JSON Lines, and anything else is CSV, to be read by `options`.
    pub fn open(path: impl AsRef<Path>, options: CsvOptions) -> Result<Self> {
        AnyFile::of(Inputs::open(path.as_ref())?, options)
    }

    /// Copies `reader` to a temporary file, and opens that. Errors call it `name`.
    pub fn spool(
        name: impl AsRef<Path>,
        reader: impl io::Read,
        options: CsvOptions,
    ) -> Result<Self> {
        AnyFile::of(Input::spool(name.as_ref(), reader)?.into(), options)
    }

    fn of(inputs: Inputs, options: CsvOptions) -> Result<Self> {
        match FileFormat::of(&inputs.first)? {
            FileFormat::Csv => RawCsv::of_all(inputs, options).map(AnyFile::Csv),
            format => RawDataFile::of(inputs, format).map(AnyFile::Data),
        }
    }
}
