//! Rows in memory.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

#[cfg(feature = "arrow")]
use arrow_array::RecordBatch;

use super::{Csv, Rows, Schema, convert};
use crate::Result;
use crate::data::DynTable;

/// Rows of `T` in memory, stored by column. A clone shares them.
///
/// Make one with [`read_csv`](Self::read_csv), by running a query, from a slice, or by collecting
/// an iterator of `T`. `Display` draws it with aligned columns.
pub struct Table<T> {
    /// Invariant: each value fits its field of `T`, and each column has that field's type unless it
    /// is [oversized](super::oversized).
    table: DynTable,
    row: PhantomData<fn() -> T>,
}

impl<T: Schema> Table<T> {
    /// Reads a CSV file that has a header, on all cores. Columns are picked by name, and those that
    /// `T` lacks are skipped. [`Csv::open_with`] takes options.
    pub fn read_csv(path: impl AsRef<Path>) -> Result<Self> {
        Csv::open(path)?.load()
    }

    /// Copies Arrow record batches, on all cores. Columns are picked by name, and those that `T`
    /// lacks are skipped, whatever their types.
    #[cfg(feature = "arrow")]
    pub fn from_record_batches(
        batches: impl IntoIterator<Item = impl std::borrow::Borrow<RecordBatch>>,
    ) -> Result<Self> {
        let batches = batches.into_iter().map(|batch| batch.borrow().clone());
        let ctx = crate::exec::ExecutionContext::new();
        crate::format::arrow::by_name(&ctx, &T::schema(), T::NARROW, batches).map(Table::new)
    }

    /// Each row as a `T`, in order.
    pub fn rows(&self) -> Rows<T> {
        Rows::new(self.table.clone())
    }

    /// Every row as a `T`, in order.
    pub fn to_vec(&self) -> Vec<T> {
        self.rows().collect()
    }

    /// The columns as slices, by a method for each field: `trades.columns().price()` is a
    /// `Cow<[f64]>`. Most columns are stored packed, so each call may copy one.
    pub fn columns(&self) -> T::Columns<'_> {
        T::columns(&self.table)
    }
}

impl<T> Table<T> {
    pub(super) fn new(table: DynTable) -> Self {
        Table { table, row: PhantomData }
    }

    /// Writes a CSV file with a header, in place of any file at `path`.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        self.table.write_csv(path)
    }

    /// Writes a Parquet file, in place of any file at `path`.
    #[cfg(feature = "parquet")]
    pub fn write_parquet(&self, path: impl AsRef<Path>) -> Result<()> {
        self.table.write_parquet(path)
    }

    /// Writes an Arrow IPC file, in place of any file at `path`.
    #[cfg(feature = "arrow")]
    pub fn write_ipc(&self, path: impl AsRef<Path>) -> Result<()> {
        self.table.write_ipc(path)
    }

    /// A copy of the rows as Arrow record batches, made on all cores. There is always at least one.
    #[cfg(feature = "arrow")]
    pub fn to_record_batches(&self) -> Result<Vec<RecordBatch>> {
        self.table.to_record_batches()
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    /// The same rows, with a schema that is known at run time.
    pub fn as_dyn(&self) -> &DynTable {
        &self.table
    }

    /// Becomes a table with a schema that is known at run time.
    pub fn into_dyn(self) -> DynTable {
        self.table
    }
}

impl<T: Schema> FromIterator<T> for Table<T> {
    fn from_iter<I: IntoIterator<Item = T>>(rows: I) -> Self {
        Table::new(convert::from_iter(rows.into_iter()))
    }
}

impl<T: Schema> From<&[T]> for Table<T> {
    fn from(rows: &[T]) -> Self {
        Table::new(convert::from_slice(rows, &convert::every_field::<T>()))
    }
}

impl<T: Schema> IntoIterator for &Table<T> {
    type Item = T;
    type IntoIter = Rows<T>;

    fn into_iter(self) -> Rows<T> {
        self.rows()
    }
}

impl<T: Schema> IntoIterator for Table<T> {
    type Item = T;
    type IntoIter = Rows<T>;

    fn into_iter(self) -> Rows<T> {
        Rows::new(self.table)
    }
}

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Table::new(self.table.clone())
    }
}

impl<T> fmt::Display for Table<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.table, f)
    }
}

impl<T> fmt::Debug for Table<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: &[_] = self.table.schema();
        f.debug_struct("Table").field("len", &self.len()).field("columns", &columns).finish()
    }
}
