//! The tables that fuzzed queries read.

use std::path::Path;
use std::sync::LazyLock;

use snowq::DynTable;
use snowq::plan::{Field, Schema, Type};

use crate::answer::values;
use crate::row_engine::{Columns, Table};

/// The names of the tables.
pub const TABLES: [&str; 2] = ["t", "u"];

/// The first rows of `data/corpus.csv`, and the last, for each engine.
pub static DATA: LazyLock<[(Table, DynTable); 2]> = LazyLock::new(|| {
    let schema = Schema::new([
        Field::required("id", Type::Int64),
        Field::nullable("kind", Type::String),
        Field::required("note", Type::String),
        Field::nullable("n", Type::Int64),
        Field::nullable("big", Type::Int64),
        Field::required("price", Type::Double),
        Field::nullable("x", Type::Double),
        Field::nullable("flag", Type::Bool),
        Field::nullable("day", Type::Date),
        Field::nullable("at", Type::Timestamp),
    ]);
    let path = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../data/corpus.csv"));
    let Table { columns, rows } = Table::read_csv(path, columns(&schema));
    let rows = Vec::from_iter(rows.into_iter().map(|row| values(row, &columns)));
    [&rows[..9], &rows[rows.len() - 6..]].map(|rows| {
        let table = DynTable::from_rows(schema.clone(), rows).unwrap();
        (Table::new(columns.clone(), rows.to_vec()), table)
    })
});

pub fn columns(schema: &Schema) -> Columns {
    schema.iter().map(|field| (field.name.as_str().into(), field.ty)).collect()
}
