//! Tables, files and queries whose rows are a Rust struct.
//!
//! Each type here is a thin layer over one whose schema is known only at run time.

mod csv;
mod field;
mod query;
mod rows;
mod table;

pub use csv::Csv;
pub use field::{FieldType, Parameter};
pub use query::{Query, Source, compiled};
pub use rows::Rows;
pub use table::Table;

use crate::data::{Array, Column};

/// A struct whose fields are the columns of a table. Derive it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a schema",
    note = "add `#[derive(snowq::Schema)]` to the struct"
)]
pub trait Schema: Sized {
    /// The columns, under the names that they have in files.
    fn schema() -> snowq_plan::Schema;

    /// One row of `columns`, which fit the schema and are in working form.
    #[doc(hidden)]
    fn read(columns: &[Column], row: usize) -> Self;

    /// Appends this row to `columns`, which fit the schema and are in working form.
    #[doc(hidden)]
    fn write(&self, columns: &mut [Array]);
}
