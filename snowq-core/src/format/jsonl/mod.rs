//! Reading JSON Lines.
//!
//! ```text
//! input ─> array ──> chunk ─────> rows, tokens ───┬─> values ──────> scan
//! bytes    an array  whole lines  where each      │   one column     batches, then
//!          as lines               key's value is  │   at a time      the first error
//!                                                 └─> survey: the keys and their types
//! ```

mod array;
mod chunk;
mod object;
mod rows;
mod scan;
mod survey;
mod tokens;
mod values;

use std::ops::Range;
use std::sync::Arc;

use super::csv::CsvOptions;
use super::csv::spelling::plain;
use super::data_file::{FileColumn, Part, Wanted};
use super::input::Input;
use crate::exec::{BoxedOperator, ExecutionContext, SourceOperator};
use crate::{Error, Position, Result};

const BOM: &[u8] = b"\xef\xbb\xbf";

/// One open file, as UTF-8 with an object on each line.
#[derive(Debug)]
pub(super) struct JsonlFile {
    input: Input,
    /// The length of any BOM.
    start: u64,
    /// Whether each line is an element of an array that the user's file holds.
    is_array: bool,
}

/// Something wrong in a line.
#[derive(Debug)]
struct Fault {
    /// The offset in the file of a byte of that line.
    offset: u64,
    column: Option<String>,
    reason: String,
}

impl JsonlFile {
    pub fn open(input: Input) -> Result<Arc<dyn Part>> {
        // JSON starts with an ASCII character, so a zero beside it shows UTF-16.
        let encoding = match input.start()?[..] {
            [0, _, 0, ..] => Some("utf-16be".to_owned()),
            [_, 0, _, 0, ..] => Some("utf-16le".to_owned()),
            _ => None,
        };
        let input =
            plain(input, &CsvOptions { encoding, ..CsvOptions::default() }).map_err(|error| {
                match error {
                    Error::Csv { path, line, column, reason, .. } => {
                        Error::Data { path, position: Position::Line(line), column, reason }
                    }
                    other => other,
                }
            })?;
        let start = if input.start()?.starts_with(BOM) { BOM.len() as u64 } else { 0 };
        Ok(Arc::new(match array::as_lines(&input, start)? {
            Some(input) => JsonlFile { input, start: 0, is_array: true },
            None => JsonlFile { input, start, is_array: false },
        }))
    }

    /// Where the lines are now.
    fn data(&self) -> Result<Range<u64>> {
        Ok(self.start..self.input.len()?.max(self.start))
    }

    /// The error for `fault`. Lines are counted only now, so that workers need not wait for each other.
    fn error(&self, Fault { offset, column, reason }: Fault) -> Error {
        let (mut buffer, mut line) = (vec![0; chunk::BYTES], 1);
        for at in (0..offset).step_by(chunk::BYTES) {
            let bytes = &mut buffer[..(offset - at).min(chunk::BYTES as u64) as usize];
            match self.input.read(at, bytes) {
                Ok(len) => line += memchr::memchr_iter(b'\n', &bytes[..len]).count() as u64,
                Err(error) => return error,
            }
        }
        let position = if self.is_array { Position::Row(line) } else { Position::Line(line) };
        Error::Data { path: self.input.path().to_owned(), position, column, reason }
    }
}

impl Part for JsonlFile {
    fn input(&self) -> &Input {
        &self.input
    }

    fn listed(&self) -> Option<&[FileColumn]> {
        None
    }

    fn columns(&self, ctx: &ExecutionContext) -> Result<Vec<FileColumn>> {
        survey::columns(self, ctx)
    }

    fn keys(&self, sought: &[&str]) -> Result<Option<Vec<String>>> {
        survey::keys(self, &ExecutionContext::new(), sought)
    }

    fn scan(self: Arc<Self>, wanted: Vec<Wanted>) -> Result<BoxedOperator> {
        scan::JsonlScan::new(self, wanted).map(SourceOperator::boxed)
    }
}
