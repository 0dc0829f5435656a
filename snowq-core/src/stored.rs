//! Plans that are stored as JSON, and the files that they record.

use std::io;
use std::path::Path;

use snowq_plan::definition::Name;
use snowq_plan::{Diagnostic, Location, Schema, json};

use crate::format::csv::{CsvFile, CsvOptions, Interface, RawCsv};
use crate::format::{DataFile, FileFormat, RawDataFile};
use crate::registry::Registry;
use crate::{DynQuery, DynSource, Error, Place, Result, Scannable};

/// The path that stands for standard input.
pub const STANDARD_INPUT: &str = "-";

/// What a plan must hold to read `file` the same way again, as the table `name`.
pub fn record(name: &str, file: &CsvFile) -> Result<json::Table> {
    let mut table = table(name, file.path(), FileFormat::Csv, file.schema())?;
    let Ok(serde_json::Value::Object(options)) = serde_json::to_value(file.fixed_options()) else {
        return Err(refusal(file.path(), "the options have no JSON form"));
    };
    table.options = options;
    Ok(table)
}

/// As [`record`], for a file in another format. Columns that cannot be read are left out.
pub fn record_data(name: &str, file: &DataFile) -> Result<json::Table> {
    let fields = file.schema().iter().filter(|field| file.unreadable(&field.name).is_none());
    table(name, file.path(), file.format(), &Schema::new(Vec::from_iter(fields.cloned())))
}

fn table(name: &str, path: &Path, format: FileFormat, columns: &Schema) -> Result<json::Table> {
    let text = path.to_str().ok_or_else(|| refusal(path, "a plan needs a path that is UTF-8"))?;
    Ok(json::Table {
        name: Name { text: name.to_owned(), location: Location::default() },
        path: text.to_owned(),
        format: format.name().to_owned(),
        options: serde_json::Map::new(),
        columns: columns.clone(),
    })
}

fn refusal(path: &Path, reason: &str) -> Error {
    Error::Io { path: path.to_owned(), source: io::Error::other(reason) }
}

/// Opens the file that `table` records. A relative path starts at the current directory.
pub fn open(table: &json::Table) -> Result<DynSource> {
    let mistake = |field: &str, message: String| Error::Query {
        diagnostic: Diagnostic::new(table.name.location, message),
        place: Place::Json(format!("{}.{field}", table.json_path())),
    };
    let Some(format) = FileFormat::ALL.into_iter().find(|known| known.name() == table.format)
    else {
        let known = FileFormat::ALL.map(FileFormat::name).join(", ");
        let message = format!("the format {:?} is unknown; use one of {known}", table.format);
        return Err(mistake("format", message));
    };
    if format != FileFormat::Csv {
        if let Some(option) = table.options.keys().next() {
            let message = format!("the format {:?} has no option {option:?}", table.format);
            return Err(mistake("options", message));
        }
        let file = match table.path.as_str() {
            STANDARD_INPUT => RawDataFile::spool(STANDARD_INPUT, io::stdin(), format)?,
            path => RawDataFile::open(path, format)?,
        };
        return Ok(file.with_schema(table.columns.clone())?.into());
    }
    let options = serde_path_to_error::deserialize(&table.options).map_err(|error| {
        mistake(&format!("options.{}", error.path()), error.inner().to_string())
    })?;
    let options = CsvOptions { interface: Interface::Plan, ..options };
    let file = match table.path.as_str() {
        STANDARD_INPUT => RawCsv::spool(STANDARD_INPUT, io::stdin(), options)?,
        path => RawCsv::open(path, options)?,
    };
    Ok(file.with_distinct_schema(table.columns.clone())?.into())
}

impl DynQuery {
    /// As [`new`](Self::new), for a plan in JSON. It opens each file that the plan records, unless
    /// one of `tables` has that table's name.
    pub fn from_json(
        text: &str,
        tables: impl IntoIterator<Item = (impl Into<String>, DynSource)>,
    ) -> Result<DynQuery> {
        Registry::standard().query_from_json(text, tables)
    }
}

impl Registry {
    /// As [`DynQuery::from_json`], for a plan that may use this registry's extensions.
    pub fn query_from_json(
        &self,
        text: &str,
        tables: impl IntoIterator<Item = (impl Into<String>, DynSource)>,
    ) -> Result<DynQuery> {
        let parsed = json::read(text);
        let place = |error: Error| error.placed(|location| Place::Json(parsed.path(location)));
        let document = parsed.document.as_ref().map_err(|mistake| place(mistake.clone().into()))?;
        let mut tables: Vec<(String, _)> = tables.into_iter().map(|(n, t)| (n.into(), t)).collect();
        for table in &document.tables {
            if tables.iter().all(|(name, _)| *name != table.name.text) {
                tables.push((table.name.text.clone(), open(table)?));
            }
        }
        self.query(&document.query, tables).map_err(place)
    }
}
