//! Columns, batches and tables.
//!
//! From the bottom up: a [`Buffer`] is memory, a [`TypedColumn`] adds nulls, an [`Array`] says what
//! the numbers mean, a [`Column`] is a shared window on an array, a [`Batch`] is a few rows of
//! columns, and a [`DynTable`] is a list of batches.

mod array;
mod batch;
mod buffer;
mod column;
mod column_builder;
pub mod decimal;
mod dictionary;
mod interner;
mod narrow;
mod pool;
mod selection;
mod stats;
mod strings;
mod table;
mod table_builder;
mod typed;

pub use array::{Array, Coding};
pub use batch::Batch;
pub use buffer::Buffer;
pub use column::{Cells, Column};
pub(crate) use column::{each_cells, each_int};
pub use column_builder::ColumnBuilder;
#[cfg(feature = "parquet")]
pub(crate) use dictionary::merge as merge_dictionaries;
pub use interner::Interner;
pub use narrow::Narrow;
pub use selection::Selection;
pub use stats::{Bounds, Facts};
pub use strings::Strings;
pub use table::DynTable;
pub use table_builder::{Storage, TableBuilder};
pub use typed::{Cell, IntCell, TypedColumn};
