//! Reads one field of every row.

use std::borrow::Cow;

use super::FieldType;
use super::rows::CHUNK_ROWS;
use crate::data::{Column, DynTable};

/// The column `at` of `table`, which holds values of `F`. It is a copy unless it is stored that way.
#[doc(hidden)]
pub fn column<F: FieldType>(table: &DynTable, at: usize) -> Cow<'_, [F]> {
    if let [block] = table.blocks()
        && let Some(values) = F::lend(&block.columns()[at])
    {
        return Cow::Borrowed(values);
    }
    let (mut values, mut decoded) = (Vec::with_capacity(table.len()), Column::default());
    for block in table.blocks() {
        for start in (0..block.len()).step_by(CHUNK_ROWS) {
            let rows = start..block.len().min(start + CHUNK_ROWS);
            decoded.overwrite().decode_range(&block.columns()[at], rows.clone(), None);
            values.extend((0..rows.len()).map(|row| F::read(&decoded, row)));
        }
    }
    Cow::Owned(values)
}
