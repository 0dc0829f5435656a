//! The interface of every operator.

use snowq_plan::Schema;

use super::{ExecutionContext, RowFilter};
use crate::Result;
use crate::data::{Batch, DynTable, Facts};
use crate::eval::Restriction;

/// Inputs of fewer rows run on the caller's thread: waking another takes longer than they do.
const PARALLEL_ROWS: usize = 20_000;

/// An operator of any kind.
pub type BoxedOperator = Box<dyn Operator>;

/// How an operator's output divides into *morsels*, the runs of rows that workers share out.
///
/// It depends on the data alone, never on the number of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The number of morsels in the first phase, if they can be read in any order. Otherwise the output is a stream:
    /// each number from 0 up must be sought once, as soon as it is handed out.
    pub morsels: Option<usize>,
    /// About how many rows lie behind the output, before any filter.
    pub rows: usize,
    /// The same before any join has multiplied them.
    pub source_rows: usize,
    /// Whether the first rows of a morsel cost nearly as much as all of them.
    pub seeks_slowly: bool,
}

impl Extent {
    /// The extent of rows that come straight from their source.
    pub fn new(morsels: Option<usize>, rows: usize) -> Self {
        Extent { morsels, rows, source_rows: rows, seeks_slowly: false }
    }

    /// The most workers that are worth sharing the output.
    pub(super) fn workers(self, ctx: &ExecutionContext) -> usize {
        if self.rows < PARALLEL_ROWS && self.morsels.is_some() { 1 } else { ctx.threads() }
    }
}

/// A step of a running query, from which batches are pulled.
///
/// `open`, then `next` until it gives false, then `close` reads the whole output in order, and
/// those are all that an operator must have. The other methods let several workers share it.
pub trait Operator: Send {
    /// The columns of each batch.
    fn schema(&self) -> &Schema;

    /// Opens the inputs, then binds kernels to their schemas.
    fn open(&mut self, ctx: &ExecutionContext) -> Result<()>;

    /// Overwrites `batch` with the next rows, or gives false at the end.
    ///
    /// The rows before a failing one are given first, and the error at the next call.
    fn next(&mut self, ctx: &ExecutionContext, batch: &mut Batch) -> Result<bool>;

    /// Frees what the operator holds, and closes its inputs. A built-in operator may be closed twice.
    fn close(&mut self, ctx: &ExecutionContext);

    /// Does the work that must come before the first row, such as draining the input of a blocking
    /// operator. It comes after `open`, and before the methods below. Calling it again is free.
    fn prepare(&mut self, _ctx: &ExecutionContext) -> Result<Extent> {
        Ok(Extent::new(Some(1), 0))
    }

    /// What holds for this column in every batch.
    fn facts(&self, column: usize) -> Facts {
        let field = &self.schema()[column];
        Facts::of_type(field.ty, field.nullable)
    }

    /// Whether this column is known to have no nulls and never to fall from one row to the next.
    fn is_rising(&self, _column: usize) -> bool {
        false
    }

    /// The whole output, if it is a table already.
    fn table(&self) -> Option<DynTable> {
        None
    }

    /// A table whose only column is the whole of this one, if that is stored already.
    fn stored_column(&self, _column: usize) -> Option<DynTable> {
        None
    }

    /// Allows the operator to leave out the rows that fail `restriction`.
    fn restrict(&mut self, _ctx: &ExecutionContext, _restriction: Restriction) {}

    /// Asks the operator to give only the rows that pass `filter`, and says whether it will.
    fn take_filter(&mut self, _filter: &RowFilter) -> bool {
        false
    }

    /// Asks for batches many times the usual size, with every row selected, and says whether they
    /// will come. A source that lends its rows can agree.
    fn widen(&mut self) -> bool {
        false
    }

    /// An open copy for another worker, which shares this one's input and results.
    fn fork(&self) -> Option<BoxedOperator> {
        None
    }

    /// Confines `next` to one morsel, or gives false if that is past the last.
    fn seek(&mut self, _ctx: &ExecutionContext, morsel: usize) -> Result<bool> {
        Ok(morsel == 0)
    }

    /// Once every morsel has been read and the forks are gone, starts the next *phase* if there is
    /// one: more morsels, numbered from 0 again.
    fn advance(&mut self, _ctx: &ExecutionContext) -> Result<Option<Extent>> {
        Ok(None)
    }
}
