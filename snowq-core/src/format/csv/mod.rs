//! Reading and writing CSV.
//!
//! ```text
//! input ─> header ─> split, marks ──> index ────────────> cells ─────────> scan
//! bytes    names,    whole rows, one  where each field    values, one      batches, then
//!          dialect   chunk a morsel   of a batch ends     column at a time the first error
//! ```

mod cells;
mod declared;
mod decode;
mod doubts;
mod fault;
mod guess;
mod header;
mod index;
mod infer;

mod kinds;
mod layout;
mod marks;
mod masks;
mod options;
mod scan;
mod split;
mod style;
mod survey;
mod values;
mod words;
mod write;

/// How text is decoded, and how values are spelt and given types, which JSON Lines shares.
#[cfg(feature = "json")]
pub(super) mod spelling {
    pub(in crate::format) use super::cells::read_quickly;
    pub(in crate::format) use super::decode::plain;
    pub(in crate::format) use super::kinds::{
        BOOL, FRACTION, Kinds, TEXT, TIMES, WIDE_INTEGER, kind, quick_kind, time_kind, type_of,
    };
    pub(in crate::format) use super::style::without_zeros;
    pub(in crate::format) use super::values::{
        Bools, Dates, Doubles, Ints, Nulls, Spelling, Timestamps,
    };
    pub(in crate::format) use super::words::{STRIP, Strip};
}

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use snowq_plan::Schema;

pub(crate) use self::fault::excerpt;
use self::guess::Guess;
use self::header::Header;
pub use self::options::Interface;
pub use self::style::Style;
pub(super) use self::write::write_batches;
pub use self::write::{write_header, write_rows, write_table};
use crate::data::{DynTable, Narrow};
use crate::exec::{self, BoxedOperator, ExecutionContext, SourceOperator};
use crate::format::input::{Input, Inputs};
use crate::operators::concatenated;
use crate::{Error, Result, Scannable};

/// How a CSV file is read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CsvOptions {
    /// The ASCII character between fields. `None` finds it from the header line.
    pub delimiter: Option<char>,
    /// Texts that mean null in every column, in any letter case.
    pub nulls: Vec<String>,
    /// Whether the first row is data. The columns are then `column_1`, `column_2` and so on.
    pub no_header: bool,
    /// The lines to pass over at the start of the file. `None` passes over titles, with a note.
    pub skip_rows: Option<usize>,
    /// The label of the text's encoding, such as `windows-1252`. It needs the `decode` feature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// The columns whose numbers or dates are not spelt plainly, by their names in the schema.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub styles: BTreeMap<String, Style>,
    /// Where the user sets these options, for the messages that name one.
    #[serde(skip)]
    pub interface: Interface,
}

/// An open CSV file, or several that make one table, whose columns have no types yet.
#[derive(Clone, Debug)]
pub struct RawCsv {
    input: Arc<Input>,
    header: Arc<Header>,
    options: CsvOptions,
    notes: Vec<String>,
    /// For each column that a few cells make text, the place of the note that says so.
    text_causes: BTreeMap<String, usize>,
    /// The pattern that found the files, and those after the first.
    pattern: Option<Arc<Path>>,
    later: Arc<[RawCsv]>,
}

impl RawCsv {
    /// Opens a file and reads its header. A pipe is first copied to a temporary file.
    ///
    /// A path that names no file may be a glob. Its files are one table, in the order of their names.
    pub fn open(path: impl AsRef<Path>, options: CsvOptions) -> Result<Self> {
        RawCsv::of_all(Inputs::open(path.as_ref())?, options)
    }

    pub(super) fn of_all(
        Inputs { pattern, first, later }: Inputs,
        options: CsvOptions,
    ) -> Result<Self> {
        let open = |input| RawCsv::decoded(input, options.clone());
        let mut first = open(first)?;
        let later: Arc<[_]> = later.into_iter().map(open).collect::<Result<_>>()?;
        first.notes.extend(later.iter().flat_map(|part| part.notes.clone()));
        Ok(RawCsv { pattern, later, ..first })
    }

    /// Each file by itself, with this table's options.
    fn parts(&self) -> impl Iterator<Item = RawCsv> {
        std::iter::once(self).chain(&*self.later).map(|part| RawCsv {
            input: part.input.clone(),
            header: part.header.clone(),
            options: self.options.clone(),
            notes: Vec::new(),
            text_causes: BTreeMap::new(),
            pattern: None,
            later: Arc::default(),
        })
    }

    /// Copies `reader` to a temporary file, and opens that. Errors call it `name`.
    pub fn spool(
        name: impl AsRef<Path>,
        reader: impl std::io::Read,
        options: CsvOptions,
    ) -> Result<Self> {
        RawCsv::decoded(Input::spool(name.as_ref(), reader)?, options)
    }

    fn decoded(input: Input, options: CsvOptions) -> Result<Self> {
        RawCsv::of(Arc::new(decode::plain(input, &options)?), options)
    }

    fn of(input: Arc<Input>, options: CsvOptions) -> Result<Self> {
        let (header, _) = Header::read(&input, &options)?;
        let notes = header.notes.clone();
        Ok(RawCsv {
            input,
            header: Arc::new(header),
            options,
            notes,
            text_causes: BTreeMap::new(),
            pattern: None,
            later: Arc::default(),
        })
    }

    /// The names in the header, as they are spelt there.
    pub fn names(&self) -> &[String] {
        &self.header.names
    }

    /// What was decided about the file that its user may not expect, such as skipped titles.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The character between fields.
    pub fn delimiter(&self) -> char {
        self.header.dialect.delimiter.into()
    }

    /// Picks the columns that `schema` names.
    ///
    /// A name matches exactly or, failing that, in spite of letter case and surrounding spaces.
    /// A [distinct name](Self::distinct_names) such as `price_2` or `column_3` matches too, and
    /// `price` is the first of its name if `schema` has all its [repeats](Self::repeats).
    /// With no header, fields that are not all named like `column_2` take the columns in order.
    pub fn with_schema(self, schema: Schema) -> Result<CsvFile> {
        let places = |part: RawCsv| part.header.positions(&part.input, &schema, &part.options);
        let places = self.parts().map(places).collect::<Result<_>>()?;
        Ok(CsvFile::new(self, schema, places))
    }
}

/// A CSV file with a schema, which can be scanned any number of times.
#[derive(Clone, Debug)]
pub struct CsvFile {
    raw: RawCsv,
    schema: Schema,
    /// The place in the header of each field of the schema.
    positions: Arc<[usize]>,
    /// The same for each file of the table, and which of those this is, if it is only one.
    places: Arc<[Arc<[usize]>]>,
    part: usize,
    guess: Option<Arc<Guess>>,

    /// What the first fields of the schema allow of their types.
    narrow: &'static [Option<Narrow>],
    chunk_size: usize,
}

impl CsvFile {
    /// The bytes in a morsel, unless [`with_chunk_size`](Self::with_chunk_size) says otherwise.
    pub const DEFAULT_CHUNK_SIZE: usize = 1 << 20;

    fn new(raw: RawCsv, schema: Schema, places: Vec<Arc<[usize]>>) -> Self {
        let (positions, places, chunk_size) =
            (places[0].clone(), places.into(), CsvFile::DEFAULT_CHUNK_SIZE);
        CsvFile { raw, schema, positions, places, part: 0, guess: None, narrow: &[], chunk_size }
    }

    /// Opens a file with the default options, and finds the columns of `schema` in its header.
    ///
    /// A first line that looks like a title is the header if only it has those columns.
    pub fn open(path: impl AsRef<Path>, schema: Schema) -> Result<Self> {
        CsvFile::open_with(path, schema, CsvOptions::default())
    }

    /// As [`open`](Self::open), with these options.
    pub fn open_with(path: impl AsRef<Path>, schema: Schema, options: CsvOptions) -> Result<Self> {
        let is_unknown = |name: &&String| schema.iter().all(|field| field.name != **name);
        if let Some(name) = options.styles.keys().find(is_unknown) {
            return Err(Error::Schema(format!("{name:?} has a style, but is not in the schema")));
        }
        let raw = RawCsv::open(path, options.clone())?;
        raw.clone().with_schema(schema.clone()).or_else(|error| {
            let options = CsvOptions { skip_rows: options.skip_rows.or(Some(0)), ..options };
            let reread = |part: &RawCsv| RawCsv::of(part.input.clone(), options.clone());
            let later = raw.later.iter().map(reread).collect::<Result<_>>();
            let whole = || {
                RawCsv { later: later?, pattern: raw.pattern.clone(), ..reread(&raw)? }
                    .with_schema(schema)
            };
            whole().or(Err(error))
        })
    }

    /// Reads `marker` as null in every column, those of text included.
    #[must_use]
    pub fn null(mut self, marker: &str) -> Self {
        self.raw.options.nulls.push(marker.to_owned());
        self
    }

    /// Holds each field's cells to a narrower type than the column's, if it has one.
    pub(crate) fn narrowed(self, narrow: &'static [Option<Narrow>]) -> Self {
        CsvFile { narrow, ..self }
    }

    /// Gives a worker this many bytes at a time: from 1 to 256 MiB. Rows may be longer.
    #[must_use]
    pub fn with_chunk_size(self, bytes: usize) -> Self {
        CsvFile { chunk_size: bytes.clamp(1, 1 << 28), ..self }
    }

    /// The path or the glob that the file was opened by.
    pub fn path(&self) -> &Path {
        self.raw.pattern.as_deref().unwrap_or(self.raw.input.path())
    }

    /// How the file is read.
    pub fn options(&self) -> &CsvOptions {
        &self.raw.options
    }

    /// The options, with all that was found from the file spelt out, unless a glob's differ in it.
    pub fn fixed_options(&self) -> CsvOptions {
        let agreed =
            |of: fn(&RawCsv) -> usize| self.raw.later.iter().all(|part| of(part) == of(&self.raw));
        let delimiter = agreed(|part| part.delimiter() as usize).then(|| self.raw.delimiter());
        let skip_rows =
            agreed(|part| part.header.skipped_lines).then_some(self.raw.header.skipped_lines);
        CsvOptions { delimiter, skip_rows, ..self.options().clone() }
    }

    /// The [notes](RawCsv::notes) on the file, then those on the types that were inferred.
    pub fn notes(&self) -> &[String] {
        self.raw.notes()
    }

    /// The note on why `column` was inferred to be text, if most of it is numbers or dates.
    pub fn text_cause(&self, column: &str) -> Option<&str> {
        self.raw.text_causes.get(column).map(|&note| self.raw.notes[note].as_str())
    }

    /// Parses every cell of the schema's columns into a table.
    pub fn load(&self, ctx: &ExecutionContext) -> Result<DynTable> {
        let columns: Vec<usize> = (0..self.schema.len()).collect();
        exec::collect(ctx, &mut *Arc::new(self.clone()).scan(&columns)?, true)
    }
}

impl Scannable for CsvFile {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(self: Arc<Self>, columns: &[usize]) -> Result<BoxedOperator> {
        let file = |(part, raw): (usize, RawCsv)| {
            let CsvFile { schema, places, guess, .. } = &*self;
            let (schema, positions, places, guess) =
                (schema.clone(), places[part].clone(), places.clone(), guess.clone());
            CsvFile { raw, schema, positions, places, part, guess, ..*self }
        };
        let files = Vec::from_iter(self.raw.parts().enumerate().map(file));
        let scan =
            |(file, styles)| scan::CsvScan::new(file, columns, styles).map(SourceOperator::boxed);
        let scans = files.iter().zip(declared::Styles::of_files(&files, columns)).map(scan);
        Ok(concatenated(self.schema.pick(columns), scans.collect::<Result<_>>()?))
    }
}
