//! A few rows of columns, as operators pass them.

use std::ops::Range;

use snowq_plan::{Schema, Type, Value};

use super::{Column, Selection};
use crate::{Error, Result};

/// Columns of equal length, and a selection of their rows.
///
/// A batch is meant to be reused: an operator overwrites the one that it is given.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    columns: Vec<Column>,
    physical_len: usize,
    selection: Selection,
}

impl Batch {
    /// A batch of these columns, which must fit `schema` and be of one length.
    pub fn new(schema: &Schema, columns: Vec<Column>) -> Result<Self> {
        let batch = Batch::unchecked(columns.first().map_or(0, Column::len), columns);
        batch.check(schema)?;
        Ok(batch)
    }

    pub(crate) fn unchecked(physical_len: usize, columns: Vec<Column>) -> Self {
        Batch { columns, physical_len, selection: Selection::default() }
    }

    /// Checks the number, types, lengths and nulls of the columns against `schema`.
    pub fn check(&self, schema: &Schema) -> Result<()> {
        if self.columns.len() != schema.len() {
            let (found, wanted) = (self.columns.len(), schema.len());
            return Err(Error::Schema(format!("{found} columns for a schema of {wanted}")));
        }
        for (column, field) in self.columns.iter().zip(schema.iter()) {
            let fault = if column.ty() != field.ty {
                format!("is {}, but the schema says {}", column.ty(), field.ty)
            } else if column.len() != self.physical_len {
                format!("has {} rows, but the batch has {}", column.len(), self.physical_len)
            } else if !field.nullable
                && column.nulls().is_some()
                && self.any(|row| column.is_null(row))
            {
                "holds a null, but the schema says that it cannot".to_owned()
            } else if field.ty == Type::Null && self.any(|row| !column.is_null(row)) {
                "holds a value, but its type is Null".to_owned()
            } else {
                continue;
            };
            return Err(Error::Schema(format!("column {:?} {fault}", field.name)));
        }
        Ok(())
    }

    fn any(&self, test: impl Fn(usize) -> bool) -> bool {
        (0..self.len()).any(|row| test(self.physical_row(row)))
    }

    /// The number of selected rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.rows().map_or(self.physical_len, <[u32]>::len)
    }

    /// Whether no row is selected.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The length of each column, selected or not.
    #[inline]
    pub fn physical_len(&self) -> usize {
        self.physical_len
    }

    /// The selected rows, or `None` when that is all of them.
    #[inline]
    pub fn rows(&self) -> Option<&[u32]> {
        self.selection.rows()
    }

    /// Where the selected row number `row` is in the columns.
    #[inline]
    pub fn physical_row(&self, row: usize) -> usize {
        self.rows().map_or(row, |rows| rows[row] as usize)
    }

    /// Which rows are selected.
    #[inline]
    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    /// The selection, to narrow it.
    #[inline]
    pub fn selection_mut(&mut self) -> &mut Selection {
        &mut self.selection
    }

    /// The columns, with their unselected rows.
    #[inline]
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The selected rows of one column, packed into `scratch` unless that is all of them.
    #[inline]
    pub fn packed<'a>(&'a self, column: usize, scratch: &'a mut Column) -> &'a Column {
        if self.rows().is_none() {
            return &self.columns[column];
        }
        self.selection.pack(&self.columns[column], scratch.overwrite());
        scratch
    }

    /// The columns, to replace some with others of the same length.
    #[inline]
    pub fn columns_mut(&mut self) -> &mut [Column] {
        &mut self.columns
    }

    /// The values of the selected row number `row`.
    pub fn values(&self, row: usize) -> Vec<Value> {
        self.columns.iter().map(|column| column.value(self.physical_row(row))).collect()
    }

    /// Starts a new batch of `len` rows, all selected. The caller sets each of the `width` columns.
    #[inline]
    pub fn start(&mut self, width: usize, len: usize) -> &mut [Column] {
        if self.columns.len() != width {
            self.columns.resize_with(width, Column::default);
        }
        self.physical_len = len;
        self.selection.active = false;
        &mut self.columns
    }

    /// Becomes a window on these physical `rows` of `from`.
    pub fn lend(&mut self, from: &Batch, rows: Range<usize>) {
        for (column, from) in
            self.start(from.columns.len(), rows.len()).iter_mut().zip(&from.columns)
        {
            column.lend(from, rows.clone());
        }
    }

    /// Calls `work` with every row selected, and then selects the same rows as before.
    #[inline]
    pub fn unselected<R>(&mut self, work: impl FnOnce(&Batch) -> R) -> R {
        let was_active = std::mem::replace(&mut self.selection.active, false);
        let result = work(self);
        self.selection.active = was_active;
        result
    }

    /// Keeps at most the first `len` selected rows.
    pub fn truncate(&mut self, len: usize) {
        if len < self.len() {
            self.selection.keep_range(0..len);
        }
    }
}
