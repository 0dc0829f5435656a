//! Files whose values have types of their own: Parquet, Arrow IPC and JSON Lines.
//!
//! Each format says which columns one file has and scans it. What they share is here: globs,
//! finding a schema's columns, and what becomes of a value that does not fit.

mod wanted;

use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use snowq_plan::{Field, Schema, Type};

#[cfg(feature = "arrow")]
pub(crate) use self::wanted::widens;
pub(crate) use self::wanted::{Misfit, Wanted};
use super::input::{Input, Inputs};
use super::{FileFormat, names};
use crate::data::{DynTable, Narrow};
use crate::exec::{self, BoxedOperator, ExecutionContext};
use crate::operators::concatenated;
use crate::{Error, Position, Result, Scannable};

/// A column, as one file describes it.
#[derive(Clone, Debug)]
pub(crate) struct FileColumn {
    pub name: String,
    /// The type that it is read as or, if there is none, what it is: `a list`.
    pub ty: Result<Type, String>,
}

/// One open file of a table.
pub(crate) trait Part: Debug + Send + Sync {
    fn input(&self) -> &Input;

    /// The columns, if the file lists them. Otherwise each row names its own.
    fn listed(&self) -> Option<&[FileColumn]>;

    /// The columns, for which a file that does not list them is read.
    fn columns(&self, _ctx: &ExecutionContext) -> Result<Vec<FileColumn>> {
        Ok(self.listed().unwrap_or_default().to_vec())
    }

    /// The names that the rows give their columns, or `None` if there are no rows or they give none.
    /// Some may be left out if all that are `sought` are there.
    fn keys(&self, _sought: &[&str]) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// Whether the listed column at `place` can be read as `ty`, which is not its own type and not
    /// one that [`Wanted::conform`] reaches from there.
    fn also_reads_as(&self, _place: usize, _ty: Type) -> bool {
        false
    }

    /// An operator, not yet open, that gives these columns in this order.
    fn scan(self: Arc<Self>, wanted: Vec<Wanted>) -> Result<BoxedOperator>;
}

/// An open Parquet, Arrow IPC or JSON Lines file, or several that make one table, with no schema yet.
#[derive(Clone, Debug)]
pub struct RawDataFile {
    format: FileFormat,
    path: Arc<Path>,
    parts: Arc<[Arc<dyn Part>]>,
}

impl RawDataFile {
    /// Opens a file in `format`, which is not CSV.
    ///
    /// A path that names no file may be a glob. Its files are one table, in the order of their names.
    pub fn open(path: impl AsRef<Path>, format: FileFormat) -> Result<Self> {
        RawDataFile::of(Inputs::open(path.as_ref())?, format)
    }

    /// Copies `reader` to a temporary file, and opens that. Errors call it `name`.
    pub fn spool(
        name: impl AsRef<Path>,
        reader: impl std::io::Read,
        format: FileFormat,
    ) -> Result<Self> {
        RawDataFile::of(Input::spool(name.as_ref(), reader)?.into(), format)
    }

    pub(super) fn of(inputs: Inputs, format: FileFormat) -> Result<Self> {
        let path = inputs.path().into();
        let open = |input| {
            let part = format.open(input)?;
            match part.listed().and_then(|columns| names::too_many(columns.len())) {
                Some(reason) => Err(part.input().fault(None, reason)),
                None => Ok(part),
            }
        };
        let parts = inputs.into_iter().map(open).collect::<Result<_>>()?;
        Ok(RawDataFile { format, path, parts })
    }

    /// Picks the columns that `schema` names, as [`RawCsv`](super::csv::RawCsv::with_schema) does.
    pub fn with_schema(self, schema: Schema) -> Result<DataFile> {
        let keys = self.keys(&schema)?;
        DataFile::new(self, schema, BTreeMap::new(), keys)
    }

    /// How the rows spell each name of `schema`. One that no row of any file has is an error.
    fn keys(&self, schema: &Schema) -> Result<Vec<String>> {
        let own = Vec::from_iter(schema.iter().map(|field| field.name.clone()));
        let mut sought = Vec::from_iter(own.iter().map(String::as_str));
        let (mut spelt, mut known, mut has_rows) = (Vec::new(), HashSet::new(), false);
        for part in self.parts.iter() {
            let keys = part.keys(&sought)?;
            has_rows |= keys.is_some();
            spelt.extend(keys.into_iter().flatten().filter(|key| known.insert(key.clone())));
            sought.retain(|&name| !known.contains(name));
        }
        if !has_rows {
            return Ok(own);
        }
        let places = places(&spelt, schema, |name, reason| {
            let (path, column) = (self.path.to_path_buf(), Some(name.to_owned()));
            Error::Data { path, position: Position::Whole, column, reason }
        })?;
        Ok(places.into_iter().map(|place| spelt[place].clone()).collect())
    }

    /// Takes every column, under a name that no other has and as nullable.
    ///
    /// A column has the type that `given` says for its name, or else its own. One whose own type
    /// SnowQ lacks stands as a String, and to scan it is an error.
    pub fn infer(
        self,
        ctx: &ExecutionContext,
        given: impl Fn(&str) -> Option<Type>,
    ) -> Result<DataFile> {
        let (mut fields, mut unreadable) = (Vec::new(), BTreeMap::new());
        let columns = self.merged_columns(ctx)?;
        let keys = Vec::from_iter(columns.iter().map(|column| column.name.clone()));
        for (name, FileColumn { ty, .. }) in names::distinct(&keys).into_iter().zip(columns) {
            let ty = given(&name).or(ty.clone().ok()).unwrap_or_else(|| {
                unreadable.extend(ty.err().map(|what| (name.clone(), what)));
                Type::String
            });
            fields.push(Field::nullable(name, ty));
        }
        DataFile::new(self, Schema::new(fields), unreadable, keys)
    }

    /// The columns of all the files, each with a type that holds its values in every one.
    fn merged_columns(&self, ctx: &ExecutionContext) -> Result<Vec<FileColumn>> {
        let (mut merged, mut places) = (Vec::<FileColumn>::new(), BTreeMap::new());
        for (at, part) in self.parts.iter().enumerate() {
            let columns = part.columns(ctx)?;
            let own = Vec::from_iter(columns.iter().map(|column| column.name.clone()));
            let own = if part.listed().is_some() { names::distinct(&own) } else { own };
            let known = Vec::from_iter(merged.iter().map(|column| column.name.clone()));
            let own_names = HashSet::<&String>::from_iter(&own);
            let mut is_met = vec![false; known.len()];
            let uneven = |lacking: &Arc<dyn Part>, having: &Arc<dyn Part>, name: &str| {
                let reason = format!(
                    "{} lacks this column; the files of one table need the same columns",
                    lacking.input().path().display()
                );
                having.input().fault(Some(name), reason)
            };
            for (name, FileColumn { ty, .. }) in own.iter().zip(columns) {
                let is_free = |&place: &usize| !own_names.contains(&known[place]);
                let respelt = || names::find(&known, name).ok().filter(is_free);
                let place =
                    places.get(name).copied().or_else(|| part.listed().and_then(|_| respelt()));
                let Some(place) = place else {
                    if at > 0 && part.listed().is_some() {
                        return Err(uneven(&self.parts[0], part, name));
                    }
                    places.insert(name.clone(), merged.len());
                    merged.push(FileColumn { name: name.clone(), ty });
                    continue;
                };
                is_met[place] = true;
                merged[place].ty = match (merged[place].ty.clone(), ty) {
                    (Ok(old), Ok(new)) if wanted::widens(old, new) => Ok(new),
                    (Ok(old), Ok(new)) if wanted::widens(new, old) => Ok(old),
                    (Ok(old), Ok(new)) => Err(format!("{old} in one file and {new} in another")),
                    (Err(what), _) | (_, Err(what)) => Err(what),
                };
            }
            if let Some(place) = part.listed().and(is_met.iter().position(|is_met| !is_met)) {
                return Err(uneven(part, &self.parts[0], &known[place]));
            }
        }
        Ok(merged)
    }
}

/// The place among the names that a file has `spelt` of each field of `schema`.
fn places(
    spelt: &[String],
    schema: &Schema,
    error: impl Fn(&str, String) -> Error,
) -> Result<Vec<usize>> {
    let distinct = BTreeMap::from_iter(names::distinct(spelt).into_iter().zip(0..));
    let place = |Field { name, .. }: &Field| match distinct.get(name) {
        Some(&place) => Ok(place),
        None => names::find(spelt, name).map_err(|count| {
            error(name, format!("{}: `{}`", names::mismatch("the file", count), names::list(spelt)))
        }),
    };
    schema.iter().map(place).collect()
}

/// A Parquet, Arrow IPC or JSON Lines file with a schema, which can be scanned any number of times.
#[derive(Clone, Debug)]
pub struct DataFile {
    raw: RawDataFile,
    schema: Schema,
    /// For each file, the place among its listed columns of each field of the schema.
    places: Arc<[Vec<usize>]>,
    /// Each field's name as the rows spell it, if they name their columns.
    keys: Arc<[String]>,
    /// What each column is that has a place in the schema but cannot be read.
    unreadable: Arc<BTreeMap<String, String>>,
    /// What the first fields of the schema allow of their types.
    narrow: &'static [Option<Narrow>],
}

impl DataFile {
    fn new(
        raw: RawDataFile,
        schema: Schema,
        unreadable: BTreeMap<String, String>,
        keys: Vec<String>,
    ) -> Result<Self> {
        let places = |part: &Arc<dyn Part>| {
            let Some(listed) = part.listed() else { return Ok((0..schema.len()).collect()) };
            let spelt = Vec::from_iter(listed.iter().map(|column| column.name.clone()));
            places(&spelt, &schema, |name, reason| part.input().fault(Some(name), reason))
        };
        let places = raw.parts.iter().map(places).collect::<Result<_>>()?;
        Ok(DataFile {
            raw,
            schema,
            places,
            keys: keys.into(),
            unreadable: unreadable.into(),
            narrow: &[],
        })
    }

    /// Holds each field's values to a narrower type than the column's, if it has one, and checks
    /// now that every column can be read as its field.
    pub(crate) fn narrowed(self, narrow: &'static [Option<Narrow>]) -> Result<Self> {
        let file = DataFile { narrow, ..self };
        for part in 0..file.raw.parts.len() {
            (0..file.schema.len()).try_for_each(|column| file.wanted(part, column).map(drop))?;
        }
        Ok(file)
    }

    /// The path or the glob that the file was opened by.
    pub fn path(&self) -> &Path {
        &self.raw.path
    }

    /// The format of the file.
    pub fn format(&self) -> FileFormat {
        self.raw.format
    }

    /// What an [inferred](RawDataFile::infer) column is, if SnowQ cannot read it: `a list`.
    pub fn unreadable(&self, column: &str) -> Option<&str> {
        self.unreadable.get(column).map(String::as_str)
    }

    /// Reads the schema's columns into a table.
    pub fn load(&self, ctx: &ExecutionContext) -> Result<DynTable> {
        let columns: Vec<usize> = (0..self.schema.len()).collect();
        exec::collect(ctx, &mut *Arc::new(self.clone()).scan(&columns)?, true)
    }

    /// How one file is to give one column of the schema.
    fn wanted(&self, part: usize, column: usize) -> Result<Wanted> {
        let (field, place) = (&self.schema[column], self.places[part][column]);
        let part = &self.raw.parts[part];
        let refuse = |reason| -> Error { part.input().fault(Some(&field.name), reason) };
        let unreadable = self.unreadable(&field.name).map(|what| Err(what.to_owned()));
        match unreadable.or_else(|| Some(part.listed()?[place].ty.clone())) {
            Some(Err(what)) => Err(refuse(format!(
                "SnowQ cannot read this column, which is {what}; leave it out of the query"
            ))),
            Some(Ok(ty))
                if !wanted::widens(ty, field.ty) && !part.also_reads_as(place, field.ty) =>
            {
                Err(refuse(format!("the file has {ty} here, and the schema says {}", field.ty)))
            }
            _ => {
                let narrow = self.narrow.get(column).copied().flatten();
                Ok(Wanted { place, key: self.keys[column].clone(), field: field.clone(), narrow })
            }
        }
    }
}

impl Scannable for DataFile {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(self: Arc<Self>, columns: &[usize]) -> Result<BoxedOperator> {
        let scan = |(at, part): (usize, &Arc<dyn Part>)| {
            let wanted = columns.iter().map(|&column| self.wanted(at, column));
            Arc::clone(part).scan(wanted.collect::<Result<_>>()?)
        };
        let scans = self.raw.parts.iter().enumerate().map(scan).collect::<Result<_>>()?;
        Ok(concatenated(self.schema.pick(columns), scans))
    }
}
