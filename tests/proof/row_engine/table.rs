//! Where rows come from: memory, or a CSV file.

use std::path::Path;

use jiff::civil::{Date, DateTime, date};
use snowq::plan::{Type, Value};

use super::{Columns, Relation, Row};

/// Rows in memory.
#[derive(Clone)]
pub struct Table {
    pub columns: Columns,
    pub rows: Vec<Row>,
}

impl Table {
    /// A table of `rows`, each with its values in the order of `columns`.
    pub fn new(columns: Columns, rows: impl IntoIterator<Item = Vec<Value>>) -> Self {
        let names = || columns.iter().map(|(name, _)| name.clone());
        let rows = rows.into_iter().map(|values| names().zip(values).collect()).collect();
        Table { columns, rows }
    }

    /// Reads the named columns of a well-formed, comma-separated file.
    pub fn read_csv(path: &Path, columns: Columns) -> Self {
        let text = std::fs::read_to_string(path).expect("a readable file");
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        let header = reader.headers().expect("a header").clone();
        let place = |name: &str| header.iter().position(|h| h == name).expect("a known column");
        let fields: Vec<_> = columns.iter().map(|(name, ty)| (place(name), *ty)).collect();
        let rows = reader.records().map(|record| {
            let record = record.expect("a well-formed record");
            let raw = &text[record.position().expect("a position").byte() as usize..];
            let cell = |&(at, ty): &(usize, Type)| match (&record[at], ty) {
                ("", Type::String) if !is_quoted(raw, at) => Value::Null,
                (cell, _) => parse(cell, ty),
            };
            fields.iter().map(cell).collect()
        });
        Table::new(columns, rows)
    }

    pub(super) fn scan(&self) -> Relation<'_> {
        Relation::new(self.columns.clone(), true, self.rows.iter().cloned().map(Ok))
    }
}

/// Whether field `at` of the record that starts `raw` is in quotes, which `csv` does not report.
fn is_quoted(raw: &str, at: usize) -> bool {
    let mut in_quotes = false;
    let mut fields = raw.trim_start_matches(['\r', '\n']).split(|c| {
        in_quotes ^= c == '"';
        c == ',' && !in_quotes
    });
    fields.nth(at).is_some_and(|field| field.starts_with('"'))
}

/// The value that `text` spells, in a file or in a `date` or `timestamp` literal.
pub(super) fn parse(text: &str, ty: Type) -> Value {
    const EPOCH: Date = date(1970, 1, 1);
    match (ty, text) {
        (Type::String, _) => Value::String(text.to_owned()),
        (Type::Null, _) | (_, "" | "NA" | "N/A" | "NULL" | "\\N") => Value::Null,
        (Type::Bool, _) => Value::Bool(text.parse().expect("a Bool")),
        (Type::Int64, _) => Value::Int64(text.parse().expect("an Int64")),
        (Type::Double, _) => Value::Double(text.parse().expect("a Double")),
        (Type::Date, _) => {
            let day: Date = text.parse().expect("a Date");
            Value::Date(day.duration_since(EPOCH).as_hours() / 24)
        }
        (Type::Timestamp, _) => {
            let time: DateTime = text.parse().expect("a Timestamp");
            Value::Timestamp(time.duration_since(EPOCH.into()).as_micros() as i64)
        }
    }
}
