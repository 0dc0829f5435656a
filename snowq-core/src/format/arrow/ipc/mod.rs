//! Reads Arrow IPC files and streams.
//!
//! arrow-rs parses the messages. Their bodies are read here, because its readers take in every
//! column of a whole record batch, and trust a file's word on how much memory that needs.

mod body;
mod messages;

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::DataType;

use self::messages::Contents;
use super::convert::{Convert, converter, value_type};
use super::dictionary;
use super::scan::{Cells, Origin, scan};
use crate::data::{Column, Strings};
use crate::error::Position;
use crate::exec::BoxedOperator;
use crate::format::data_file::{FileColumn, Part, Wanted};
use crate::format::input::Input;
use crate::{Error, Result};

/// An open file or stream, with the place of everything in it.
#[derive(Debug)]
pub struct IpcFile {
    input: Input,
    contents: Contents,
    columns: Vec<FileColumn>,
}

impl IpcFile {
    pub fn open(input: Input) -> Result<Self> {
        let contents = Contents::read(&input)?;
        let column = |field: &arrow_schema::FieldRef| {
            let ty = converter(value_type(field.data_type())).map(|(ty, _)| ty);
            FileColumn {
                name: field.name().clone(),
                ty: ty.ok_or_else(|| describe(field.data_type())),
            }
        };
        let columns = contents.schema.fields().iter().map(column).collect();
        Ok(IpcFile { input, contents, columns })
    }

    /// How the column at `place` is read. Its dictionaries are read now.
    fn reading(&self, place: usize) -> Result<Reading> {
        let field = self.contents.schema.field(place);
        let fault = |reason| self.input.fault(Some(field.name()), reason);
        let values = value_type(field.data_type());
        let (ty, convert) = converter(values).ok_or_else(|| fault(describe(values)))?;
        let DataType::Dictionary(keys, _) = field.data_type() else {
            return Ok(Reading { place, stored: values.clone(), how: How::Plain(convert) });
        };
        let id = self.contents.dictionary_ids[place];
        let (mut arrays, mut versions, mut current) = (Vec::new(), vec![(0, 0..0)], 0..0);
        for dictionary in self.contents.dictionaries.iter().filter(|found| Some(found.id) == id) {
            let body = &dictionary.body;
            // Values of the type null take no bytes, so only the keys could bound their number.
            let rows = if values.is_null() { body.rows.min(1 << 16) } else { body.rows };
            arrays.push(body.read(&self.input, field.name(), 0, values, 0..rows)?);
            current =
                if dictionary.is_delta { current.start } else { current.end }..current.end + rows;
            versions.push((dictionary.first_batch, current.clone()));
        }
        let entries = dictionary::entries(ty, convert, &arrays).map_err(fault)?;
        Ok(Reading { place, stored: (**keys).clone(), how: How::Keyed { entries, versions } })
    }
}

/// What a column is that cannot be read.
fn describe(data_type: &DataType) -> String {
    use DataType::*;
    let what = match value_type(data_type) {
        List(_) | LargeList(_) | ListView(_) | LargeListView(_) | FixedSizeList(..) => "a list",
        Struct(_) => "a struct",
        Map(..) => "a map",
        Union(..) => "a union",
        Time32(_) | Time64(_) => "a time of day",
        Duration(_) => "a duration",
        Interval(_) => "an interval",
        RunEndEncoded(..) => "run-end encoded",
        _ => "of an unknown type",
    };
    what.to_owned()
}

/// The error for a file that breaks the format.
fn damaged(input: &Input, column: Option<&str>, cause: impl std::fmt::Display) -> Error {
    let cause = cause.to_string();
    let cause = crate::format::escape(cause.lines().next().unwrap_or_default());
    input.fault(column, format!("this Arrow file is damaged or cut short: {cause}"))
}

impl Part for IpcFile {
    fn input(&self) -> &Input {
        &self.input
    }

    fn listed(&self) -> Option<&[FileColumn]> {
        Some(&self.columns)
    }

    fn scan(self: Arc<Self>, wanted: Vec<Wanted>) -> Result<BoxedOperator> {
        let columns = wanted.iter().map(|wanted| self.reading(wanted.place));
        let columns = columns.collect::<Result<_>>()?;
        let rows: usize = self.contents.batches.iter().map(|body| body.rows).sum();
        let row_bytes = self.input.len()? / rows.max(1) as u64;
        Ok(scan(Projection { file: self, columns, row_bytes }, wanted))
    }
}

/// How one column is read.
struct Reading {
    place: usize,
    /// The type of what the record batches hold.
    stored: DataType,
    how: How,
}

enum How {
    Plain(Convert),
    Keyed {
        /// The values of all of the column's dictionaries.
        entries: Column,
        /// From which record batch on the keys point into which entries.
        versions: Vec<(usize, Range<usize>)>,
    },
}

/// Some columns of a file.
struct Projection {
    file: Arc<IpcFile>,
    columns: Vec<Reading>,
    row_bytes: u64,
}

impl Origin for Projection {
    fn batches(&self) -> impl Iterator<Item = (usize, bool)> {
        self.file.contents.batches.iter().map(|body| (body.rows, body.codec.is_none()))
    }

    fn load(&self, at: usize, rows: Range<usize>) -> Result<Vec<Cells>> {
        let IpcFile { input, contents, columns } = &*self.file;
        let load = |Reading { place, stored, how }: &Reading| {
            let name = &columns[*place].name;
            let array = contents.batches[at].read(input, name, *place, stored, rows.clone())?;
            Ok(match how {
                How::Plain(convert) => Cells::Plain(array, *convert),
                How::Keyed { entries, versions } => {
                    let (_, current) = &versions[versions.partition_point(|v| v.0 <= at) - 1];
                    Cells::Keyed(array, entries.slice(current.clone()))
                }
            })
        };
        self.columns.iter().map(load).collect()
    }

    fn dictionary(&self, column: usize) -> Option<Arc<Strings>> {
        match &self.columns[column].how {
            How::Keyed { entries, .. } => entries.strings().cloned(),
            How::Plain(_) => None,
        }
    }

    fn row_bytes(&self) -> u64 {
        self.row_bytes
    }

    fn error(&self, wanted: &Wanted, row: u64, reason: String) -> Error {
        wanted.error(&self.file.input, Position::Row(row), reason)
    }
}
