//! Where a query's rows come from.

use std::sync::Arc;

use snowq_plan::Schema;

use crate::Result;
use crate::exec::BoxedOperator;

/// Rows that can be scanned any number of times: a table, or a file.
pub trait Scannable: Send + Sync {
    /// All the columns.
    fn schema(&self) -> &Schema;

    /// An operator, not yet open, that gives these columns in this order.
    fn scan(self: Arc<Self>, columns: &[usize]) -> Result<BoxedOperator>;

    /// Whether a scan only lends rows, so that a second one costs next to nothing.
    fn is_in_memory(&self) -> bool {
        false
    }
}
