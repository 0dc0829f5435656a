//! Reading Parquet.
//!
//! The `parquet` crate reads the footer, and finds and decompresses pages. The two encodings that
//! nearly all files use, plain and dictionary, go from there straight into columns.
//!
//! ```text
//! scan ─────────────> cursor ──────────> pages ──────────> hybrid, meaning
//! morsels, skipping,  nulls, and the     decompressed,     indices; bytes
//! the filter          rows that passed   or passed over    as values
//! ```

mod buffers;
mod cursor;
mod dictionary;
mod hybrid;
mod meaning;
mod pages;
mod scan;
mod scanned;
mod statistics;

use std::fmt;
use std::io::{self, BufReader};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use snowq_plan::Type;

use self::buffers::Buffers;
use self::meaning::Meaning;
use super::data_file::{FileColumn, Part, Wanted};
use super::input::Input;
use crate::exec::{BoxedOperator, SourceOperator};
use crate::{Error, Result};

/// An open file and its footer.
pub(super) struct ParquetFile {
    bytes: FileBytes,
    metadata: ParquetMetaData,
    columns: Vec<FileColumn>,
    /// For each of `columns` that can be read, its place among the chunks of a row group.
    leaves: Vec<Option<(usize, Meaning)>>,
}

impl ParquetFile {
    pub fn open(input: Input) -> Result<Self> {
        let bytes = FileBytes { len: input.len()?, input: Arc::new(input), buffers: None };
        if !bytes.input.start()?.starts_with(b"PAR") {
            return Err(bytes.input.fault(None, "the file is not Parquet".to_owned()));
        }
        let metadata = guarded(|| ParquetMetaDataReader::new().parse_and_finish(&bytes))
            .and_then(|metadata| check_layout(&metadata, bytes.len).map(|()| metadata))
            .map_err(|damage| damage.in_file(&bytes.input, None))?;
        let schema = metadata.file_metadata().schema_descr();
        let roots = schema.root_schema().get_fields();
        let mut places = vec![0; roots.len()];
        (0..schema.num_columns()).for_each(|leaf| places[schema.get_column_root_idx(leaf)] = leaf);
        let describe = |(root, leaf): (&parquet::schema::types::TypePtr, usize)| {
            let meaning = Meaning::of(root);
            let ty = meaning.map(Meaning::ty).map_err(str::to_owned);
            (FileColumn { name: root.name().to_owned(), ty }, meaning.ok().map(|m| (leaf, m)))
        };
        let (columns, leaves) = roots.iter().zip(places).map(describe).unzip();
        Ok(ParquetFile { bytes, metadata, columns, leaves })
    }

    fn group_rows(&self, group: usize) -> usize {
        self.metadata.row_group(group).num_rows() as usize
    }

    fn chunk(&self, group: usize, leaf: usize) -> &ColumnChunkMetaData {
        self.metadata.row_group(group).column(leaf)
    }
}

/// Refuses a footer whose counts and places are impossible, so that the rest can rely on them.
fn check_layout(metadata: &ParquetMetaData, len: u64) -> Result<(), Damage> {
    /// No encoding packs more rows than this into a byte.
    const ROWS_PER_BYTE: u64 = 1 << 26;
    let leaves = metadata.file_metadata().schema_descr().columns();
    for group in metadata.row_groups() {
        let rows = u64::try_from(group.num_rows()).ok();
        if rows.is_none_or(|rows| rows / ROWS_PER_BYTE > len) || group.num_columns() != leaves.len()
        {
            return Err("a row group has an impossible size".into());
        }
        for (chunk, leaf) in group.columns().iter().zip(leaves) {
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
            if chunk.file_path().is_some() {
                return Err("its columns lie in other files".into());
            } else if start < 0 || chunk.compressed_size() < 0 {
                return Err("a column has an impossible place".into());
            } else if leaf.max_rep_level() == 0 && chunk.num_values() != group.num_rows() {
                return Err("a column and its row group differ in their numbers of rows".into());
            }
        }
    }
    Ok(())
}

impl fmt::Debug for ParquetFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ParquetFile").field(&self.bytes.input).finish()
    }
}

impl Part for ParquetFile {
    fn input(&self) -> &Input {
        &self.bytes.input
    }

    fn listed(&self) -> Option<&[FileColumn]> {
        Some(&self.columns)
    }

    fn also_reads_as(&self, place: usize, ty: Type) -> bool {
        self.leaves[place].is_some_and(|(_, meaning)| meaning.read_as(ty).ty() == ty)
    }

    fn scan(self: Arc<Self>, wanted: Vec<Wanted>) -> Result<BoxedOperator> {
        Ok(SourceOperator::boxed(scan::ParquetScan::new(self, wanted)))
    }
}

/// Why some part of a file cannot be decoded.
#[derive(Debug)]
struct Damage(String);

impl Damage {
    fn in_file(self, input: &Input, column: Option<&str>) -> Error {
        let cause = super::escape(&self.0);
        input.fault(column, format!("the Parquet file is cut short, damaged or unusual: {cause}"))
    }
}

impl From<&str> for Damage {
    fn from(reason: &str) -> Self {
        Damage(reason.to_owned())
    }
}

/// The outcome of a call into the `parquet` crate, which panics at some damage.
fn guarded<T>(call: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, Damage> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(ParquetError::General(reason) | ParquetError::EOF(reason))) => Err(Damage(reason)),
        Ok(Err(ParquetError::External(cause))) => Err(Damage(cause.to_string())),
        Ok(Err(error)) => Err(Damage(error.to_string())),
        Err(_) => Err("it cannot be decoded".into()),
    }
}

/// The file, as the `parquet` crate reads it.
#[derive(Clone)]
struct FileBytes {
    input: Arc<Input>,
    len: u64,
    buffers: Option<Buffers>,
}

impl Length for FileBytes {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for FileBytes {
    type T = BufReader<Onward>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        /// Nearly every page header is shorter.
        const HEADER: usize = 256;
        Ok(BufReader::with_capacity(HEADER, Onward { input: self.input.clone(), offset: start }))
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes, ParquetError> {
        let ends_early =
            || ParquetError::EOF(format!("it ends before byte {}", start + len as u64));
        if len as u64 > self.len.saturating_sub(start) {
            return Err(ends_early());
        }
        let read = |out: &mut [u8]| self.input.read(start, out).map_err(io::Error::other);
        let bytes = self.buffers.clone().unwrap_or_default().filled(len, read)?;
        if bytes.len() == len { Ok(bytes) } else { Err(ends_early()) }
    }
}

/// The bytes of a file from some offset on.
struct Onward {
    input: Arc<Input>,
    offset: u64,
}

impl io::Read for Onward {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.input.read(self.offset, out).map_err(io::Error::other)?;
        self.offset += len as u64;
        Ok(len)
    }
}
