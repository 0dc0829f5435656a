//! One table, in each form that a query can read.

use std::sync::Arc;

use snowq::format::csv::{CsvFile, write_table};
use snowq::format::{DataFile, FileFormat, RawDataFile};
use snowq::plan::{Schema, Value};
use snowq::{DynSource, DynTable, ExecutionContext};
use tempfile::NamedTempFile;

use crate::parquet::write::in_any_layout;
use crate::row_engine::{Columns, Table};

/// The names by which a query knows its tables, in order.
pub const TABLES: [&str; 3] = ["t", "u", "w"];

/// Rows enough for three morsels, and for a second thread to be worth waking.
pub const PARALLEL_ROWS: usize = 21_000;

pub struct Data {
    pub rows: Table,
    pub table: DynTable,
    file: CsvFile,
    parquet: DataFile,
    _paths: [NamedTempFile; 2],
}

impl Data {
    pub fn new(schema: &Schema, rows: Vec<Vec<Value>>) -> Self {
        let table = DynTable::from_rows(schema.clone(), &rows).unwrap();
        let path = NamedTempFile::new().unwrap();
        write_table(&ExecutionContext::new(), &table, path.as_file()).unwrap();
        // A few morsels, however short the file.
        let chunk_size = path.as_file().metadata().unwrap().len() as usize / 5;
        let file = CsvFile::open(&path, schema.clone()).unwrap().with_chunk_size(chunk_size);
        let rng = &mut fastrand::Rng::with_seed(chunk_size as u64);
        let written = in_any_layout(rng, schema, &rows).path;
        let parquet = RawDataFile::open(&written, FileFormat::Parquet)
            .unwrap()
            .with_schema(schema.clone())
            .unwrap();
        Data {
            rows: Table::new(columns(schema), rows),
            table,
            file,
            parquet,
            _paths: [path, written],
        }
    }

    /// The table in memory and the files that stream, each with its name.
    pub fn sources(&self) -> [(&'static str, DynSource); 3] {
        let file = DynSource::Scannable(Arc::new(self.file.clone()));
        [
            ("a table", self.table.clone().into()),
            ("a CSV file", file),
            ("a Parquet file", self.parquet.clone().into()),
        ]
    }
}

pub fn columns(schema: &Schema) -> Columns {
    schema.iter().map(|field| (field.name.as_str().into(), field.ty)).collect()
}
