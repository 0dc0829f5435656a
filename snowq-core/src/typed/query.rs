//! A query that is ready to run.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use snowq_plan::Value;
use snowq_plan::host::Given;

use super::source::Refused;
use super::{Schema, Table};
use crate::data::{Storage, TableBuilder};
use crate::exec::ExecutionContext;
#[cfg(feature = "arrow")]
use crate::format::arrow::RecordBatches;
use crate::kernels::Fused;
use crate::{Batches, DynQuery, DynSource, Result};

/// A query with its sources and parameters, which gives rows of `T` each time that it is run.
///
/// It borrows nothing: it shares its tables and holds copies of its parameters.
#[must_use = "a query does nothing until `collect` runs it"]
pub struct Query<T> {
    query: DynQuery,
    row: PhantomData<fn() -> T>,
}

impl<T> Query<T> {
    /// Runs the query on all cores.
    pub fn collect(&self) -> Result<Table<T>> {
        self.collect_with(&ExecutionContext::new())
    }

    /// Runs the query within the limits of `context`.
    pub fn collect_with(&self, context: &ExecutionContext) -> Result<Table<T>> {
        self.query.collect(context).map(Table::new)
    }

    /// Starts the query, whose batches are then computed as they are asked for.
    pub fn batches(&self) -> Result<Batches<Table<T>>> {
        self.batches_with(&ExecutionContext::new())
    }

    /// As [`batches`](Self::batches), within the limits of `context`.
    pub fn batches_with(&self, context: &ExecutionContext) -> Result<Batches<Table<T>>> {
        let batches = self.query.batches(context)?;
        Ok(batches.giving(|schema, batch| {
            let mut builder = TableBuilder::new(schema, Storage::AsGiven);
            builder.append(batch);
            Table::new(builder.finish(schema.clone()))
        }))
    }

    /// Runs the query on all cores and writes its rows as a CSV file, without holding them all.
    ///
    /// A file that is there is replaced once the new one is whole.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_csv_with(&ExecutionContext::new(), path)
    }

    /// As [`write_csv`](Self::write_csv), within the limits of `context`.
    pub fn write_csv_with(&self, context: &ExecutionContext, path: impl AsRef<Path>) -> Result<()> {
        self.query.write_csv(context, path)
    }

    /// As [`write_csv`](Self::write_csv), for a Parquet file.
    #[cfg(feature = "parquet")]
    pub fn write_parquet(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_parquet_with(&ExecutionContext::new(), path)
    }

    /// As [`write_parquet`](Self::write_parquet), within the limits of `context`.
    #[cfg(feature = "parquet")]
    pub fn write_parquet_with(
        &self,
        context: &ExecutionContext,
        path: impl AsRef<Path>,
    ) -> Result<()> {
        self.query.write_parquet(context, path)
    }

    /// As [`write_csv`](Self::write_csv), for an Arrow IPC file.
    #[cfg(feature = "arrow")]
    pub fn write_ipc(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_ipc_with(&ExecutionContext::new(), path)
    }

    /// As [`write_ipc`](Self::write_ipc), within the limits of `context`.
    #[cfg(feature = "arrow")]
    pub fn write_ipc_with(&self, context: &ExecutionContext, path: impl AsRef<Path>) -> Result<()> {
        self.query.write_ipc(context, path)
    }

    /// Starts the query as an Arrow `RecordBatchReader`, which computes its rows as they are read.
    #[cfg(feature = "arrow")]
    pub fn record_batches(&self) -> Result<RecordBatches> {
        self.record_batches_with(&ExecutionContext::new())
    }

    /// As [`record_batches`](Self::record_batches), within the limits of `context`.
    #[cfg(feature = "arrow")]
    pub fn record_batches_with(&self, context: &ExecutionContext) -> Result<RecordBatches> {
        self.query.record_batches(context)
    }

    /// The tree of operators that would run.
    pub fn explain(&self) -> String {
        self.query.explain()
    }

    /// Becomes a query with a schema that is known at run time.
    pub fn into_dyn(self) -> DynQuery {
        self.query
    }
}

impl<T: Schema> Query<T> {
    /// Runs the query on all cores, and gives its rows as structs.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.to_vec_with(&ExecutionContext::new())
    }

    /// As [`to_vec`](Self::to_vec), within the limits of `context`.
    pub fn to_vec_with(&self, context: &ExecutionContext) -> Result<Vec<T>> {
        let table = self.collect_with(context)?;
        let (mut rows, mut all) = (table.rows(), Vec::with_capacity(table.len()));
        context.stop().in_steps(table.len(), |step| all.extend(rows.by_ref().take(step.len())))?;
        Ok(all)
    }
}

/// The query that `#[query]` checked, whose result has the columns of `T`.
#[doc(hidden)]
pub fn compiled<T>(
    plan: &'static [u8],
    kernels: &'static [Fused],
    sources: impl Into<Vec<DynSource>>,
    parameters: impl IntoIterator<Item = Result<Value>>,
    hosts: impl IntoIterator<Item = Result<Given>>,
) -> Query<T> {
    let mut sources = sources.into();
    let hosts = Vec::from_iter(hosts);
    let given = Vec::from_iter(hosts.iter().map(|host| host.as_ref().ok().cloned()));
    let refusals = hosts.into_iter().filter_map(Result::err).map(Err);
    let parameters =
        parameters.into_iter().chain(refusals).collect::<Result<_>>().unwrap_or_else(|error| {
            for source in &mut sources {
                let refused =
                    Refused { schema: source.schema().clone(), reason: error.to_string() };
                *source = DynSource::Scannable(Arc::new(refused));
            }
            Vec::new()
        });
    let query = DynQuery::compiled(plan, kernels, sources, parameters, &given);
    Query { query, row: PhantomData }
}

impl<T> Clone for Query<T> {
    fn clone(&self) -> Self {
        Query { query: self.query.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Query<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Query").field(&self.explain()).finish()
    }
}
