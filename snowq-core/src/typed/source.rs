//! What a query can read.

use std::sync::Arc;

use super::{Query, Schema, Table, convert, oversized};
use crate::data::DynTable;
use crate::exec::BoxedOperator;
use crate::{DynSource, Error, Result, Scannable};

/// Rows of `T` that a query can read: a [`Table`], a [`Csv`](super::Csv) file, another [`Query`] or
/// a reference to one of them, or a reference to a slice, a `Vec` or an array.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a source of `{T}` rows",
    note = "pass a `&Table<{T}>`, a `&[{T}]`, a `Csv<{T}>` or a `Query<{T}>`"
)]
pub trait Source<T>: Sized {
    /// The same rows, with a schema that is known at run time.
    #[doc(hidden)]
    fn into_dyn_source(self) -> DynSource;

    /// The same, for a query that reads no other columns than these.
    #[doc(hidden)]
    fn into_source_of(self, _columns: &[usize]) -> DynSource {
        self.into_dyn_source()
    }
}

impl<T> Source<T> for Query<T> {
    fn into_dyn_source(self) -> DynSource {
        self.into_dyn().into()
    }
}

impl<T> Source<T> for &Query<T> {
    fn into_dyn_source(self) -> DynSource {
        self.clone().into_dyn_source()
    }
}

impl<T: Schema> Source<T> for Table<T> {
    fn into_dyn_source(self) -> DynSource {
        let table = self.into_dyn();
        let mut fields = table.schema().iter().zip(T::NARROW);
        if fields.any(|(field, narrow)| narrow.is_some() && !field.ty.is_number()) {
            return Fields::source::<T>(table, convert::every_field::<T>());
        }
        table.into()
    }
}

impl<T: Schema> Source<T> for &Table<T> {
    fn into_dyn_source(self) -> DynSource {
        self.clone().into_dyn_source()
    }
}

macro_rules! slices {
    ($([$($generics:tt)*] $slice:ty),*) => {$(
        impl<T: Schema, $($generics)*> Source<T> for &$slice {
            fn into_dyn_source(self) -> DynSource {
                self.into_source_of(&convert::every_field::<T>())
            }

            fn into_source_of(self, columns: &[usize]) -> DynSource {
                Fields::source::<T>(convert::from_slice(self, columns), columns.to_vec())
            }
        }
    )*};
}
slices!([] [T], [] Vec<T>, [const N: usize] [T; N]);

/// A table that holds some of a struct's fields, of which some may be [`oversized`].
struct Fields {
    schema: snowq_plan::Schema,
    table: DynTable,
    /// The place in `schema` of each column of `table`.
    held: Vec<usize>,
}

impl Fields {
    fn source<T: Schema>(table: DynTable, held: Vec<usize>) -> DynSource {
        DynSource::Scannable(Arc::new(Fields { schema: T::schema(), table, held }))
    }

    fn position(&self, column: usize) -> Result<usize> {
        let field = &self.schema[column];
        let missing = || Error::Schema(format!("column {:?} was not converted", field.name));
        let at = self.held.iter().position(|&held| held == column).ok_or_else(missing)?;
        oversized::check(&self.table, at, field).map(|()| at)
    }
}

impl Scannable for Fields {
    fn schema(&self) -> &snowq_plan::Schema {
        &self.schema
    }

    fn scan(self: Arc<Self>, columns: &[usize]) -> Result<BoxedOperator> {
        let positions = columns.iter().map(|&column| self.position(column));
        Arc::new(self.table.clone()).scan(&positions.collect::<Result<Vec<_>>>()?)
    }

    fn is_in_memory(&self) -> bool {
        true
    }
}

/// Stands in for a source of a query whose arguments are out of range. Calling a query function
/// cannot fail, so the error waits for the query to run.
pub(super) struct Refused {
    pub schema: snowq_plan::Schema,
    pub reason: String,
}

impl Scannable for Refused {
    fn schema(&self) -> &snowq_plan::Schema {
        &self.schema
    }

    fn scan(self: Arc<Self>, _: &[usize]) -> Result<BoxedOperator> {
        Err(Error::Arithmetic(self.reason.clone()))
    }
}
