//! Tables, files and queries whose rows are a Rust struct.
//!
//! Each type here is a thin layer over one whose schema is known only at run time.

mod column;
mod convert;
mod csv;
#[cfg(any(feature = "arrow", feature = "json", feature = "parquet"))]
mod data_file;
mod field;
mod oversized;
mod query;
mod rows;
mod source;
mod table;

pub use column::column;
pub use csv::Csv;
#[cfg(feature = "arrow")]
pub use data_file::Ipc;
#[cfg(feature = "json")]
pub use data_file::Jsonl;
#[cfg(feature = "parquet")]
pub use data_file::Parquet;
pub use field::{FieldType, Parameter};
pub use query::{Query, compiled};
pub use rows::Rows;
pub use source::Source;
pub use table::Table;

use crate::data::{Array, Column, DynTable, Narrow};

/// A struct whose fields are the columns of a table. Derive it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a schema",
    note = "add `#[derive(snowq::Schema)]` to the struct"
)]
pub trait Schema: Sized {
    /// What [`Table::columns`] gives: it has a method for each field.
    type Columns<'a>;

    /// For each field, the values that it allows, unless that is all of its column's type.
    #[doc(hidden)]
    const NARROW: &'static [Option<Narrow>];

    /// The columns, under the names that they have in files.
    fn schema() -> snowq_plan::Schema;

    /// One row of `columns`, which fit the schema and are in working form.
    #[doc(hidden)]
    fn read(columns: &[Column], row: usize) -> Self;

    /// Overwrites `column` with the field at `position` of each row, in working form.
    #[doc(hidden)]
    fn write(rows: &[Self], position: usize, column: &mut Array);

    /// The columns of `table`, which fits the schema.
    #[doc(hidden)]
    fn columns(table: &DynTable) -> Self::Columns<'_>;
}
