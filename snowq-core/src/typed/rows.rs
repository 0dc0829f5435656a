//! Reads a table row by row.

use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::ops::Range;

use super::Schema;
use crate::data::{Column, DynTable};

/// The rows that are converted together: enough to spread the cost, few enough to stay in cache.
pub(super) const CHUNK_ROWS: usize = 4096;

/// The rows of a [`Table`](super::Table), in order. It shares the table and does not borrow it.
#[derive(Debug)]
pub struct Rows<T> {
    table: DynTable,
    /// The number of the next row.
    next: usize,
    /// The rows that `columns` hold, in working form.
    decoded: Range<usize>,
    columns: Vec<Column>,
    row: PhantomData<fn() -> T>,
}

impl<T> Rows<T> {
    pub(super) fn new(table: DynTable) -> Self {
        let columns = table.schema().iter().map(|_| Column::default()).collect();
        Rows { table, next: 0, decoded: 0..0, columns, row: PhantomData }
    }

    /// Decodes the rows from the next one on, if there are any.
    fn decode(&mut self) -> Option<()> {
        let block = self.table.block_of(self.next);
        let (batch, start) =
            (self.table.blocks().get(block)?, self.next - self.table.block_start(block));
        let rows = start..batch.len().min(start + CHUNK_ROWS);
        for (column, stored) in self.columns.iter_mut().zip(batch.columns()) {
            column.overwrite().decode(&stored.slice(rows.clone()), None);
        }
        self.decoded = self.next..self.next + rows.len();
        Some(())
    }
}

impl<T: Schema> Iterator for Rows<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        if self.next >= self.decoded.end {
            self.decode()?;
        }
        self.next += 1;
        Some(T::read(&self.columns, self.next - 1 - self.decoded.start))
    }

    fn nth(&mut self, skipped: usize) -> Option<T> {
        self.next += skipped.min(self.len());
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.table.len() - self.next;
        (left, Some(left))
    }
}

impl<T: Schema> ExactSizeIterator for Rows<T> {}

impl<T: Schema> FusedIterator for Rows<T> {}
