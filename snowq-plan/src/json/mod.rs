//! The JSON form of a query, which every later version reads.
//!
//! `tree` reads and lays out JSON and knows each value's path, `read` turns it into a
//! [`definition`](crate::definition), and `write` turns that back.

mod read;
mod tree;
mod write;

use self::tree::Paths;
use crate::definition::{Name, Query};
use crate::{Diagnostic, Location, Schema};

type Result<T> = std::result::Result<T, Diagnostic>;

/// The version that [`write()`] gives, and the latest that [`read()`] takes.
pub const VERSION: i64 = 1;

/// All that a stored plan holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// The files that the query reads. Whoever runs the plan supplies any other tables.
    pub tables: Vec<Table>,
    /// The query.
    pub query: Query,
}

/// A file, with all that is needed to read it the same way again.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// Its name in the query.
    pub name: Name,
    /// Where it is.
    pub path: String,
    /// Its format, such as `csv`.
    pub format: String,
    /// The options of that format, which its reader checks.
    pub options: serde_json::Map<String, serde_json::Value>,
    /// The columns that the query sees.
    pub columns: Schema,
}

impl Table {
    /// The JSON path of the table in a plan, such as `$.tables.trades`.
    pub fn json_path(&self) -> String {
        tree::path_to_field("$.tables", &self.name.text)
    }
}

/// What [`read()`] made of its input.
#[derive(Debug)]
pub struct Parsed {
    /// The plan, or the first mistake in it.
    pub document: Result<Document>,
    paths: Paths,
}

impl Parsed {
    /// The JSON path that `location` stands for, such as `$.steps[0].filter`.
    pub fn path(&self, location: Location) -> String {
        self.paths.spell(location)
    }
}

/// Reads a plan. It is not yet checked against its tables.
pub fn read(text: &str) -> Parsed {
    let mut paths = Paths::default();
    let document = tree::parse(text, &mut paths).and_then(|root| read::document(&root));
    Parsed { document, paths }
}

/// Writes a plan, with a line break at its end.
pub fn write(query: &Query, tables: &[Table]) -> String {
    write::document(query, tables).lay_out()
}

/// The key of the object that reads a column.
const COLUMN: &str = "col";

/// The key of the object that spells a Double as text.
const DOUBLE: &str = "double";

/// Whether a Double can be a bare number. One from 2^63 up could be an integer that a JSON reader
/// has rounded.
fn is_bare(number: f64) -> bool {
    number.abs() < i64::MAX as f64
}
