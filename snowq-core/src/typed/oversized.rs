//! A `u64` that is too large for an Int64.
//!
//! Collecting rows into a table cannot fail. So a column with such a value is held as text, which
//! keeps it right wherever it is shown or written, and a query that reads it is refused.

use std::fmt::Display;

use snowq_plan::{Field, Schema, Type};

use crate::Error;
use crate::data::{Array, Batch, Column, DynTable, Narrow};

/// The error for a `value` that is at `place`.
pub(super) fn error(place: impl Display, value: impl Display) -> Error {
    Error::Arithmetic(format!(
        "{place} is {value}, but a query's integers go no higher than {}",
        i64::MAX
    ))
}

/// One row of a column of `u64`, in working form.
#[inline]
pub(super) fn read(column: &Column, row: usize) -> u64 {
    let cell = column.values::<i64>()[row];
    column.strings().map_or(cell.cast_unsigned(), |digits| {
        digits.get(cell).parse().expect("the digits that `spell_out` wrote")
    })
}

/// The same table, with text in place of each unsigned column in which a value has wrapped.
pub(super) fn spell_out(table: DynTable, narrow: impl Fn(usize) -> Option<Narrow>) -> DynTable {
    let has_wrapped = |&at: &usize| {
        narrow(at) == Some(Narrow::Int { min: 0, max: i64::MAX }) && table.facts(at).bounds.min < 0
    };
    let wrapped = Vec::from_iter((0..table.schema().len()).filter(has_wrapped));
    if wrapped.is_empty() {
        return table;
    }
    let (mut fields, mut blocks) = (table.schema().to_vec(), table.blocks().to_vec());
    for at in wrapped {
        fields[at].ty = Type::String;
        blocks.iter_mut().map(Batch::columns_mut).for_each(|all| all[at] = digits(&all[at]));
    }
    DynTable::from_blocks(Schema::new(fields), blocks)
}

fn digits(stored: &Column) -> Column {
    let (mut numbers, mut text) = (Column::default(), Array::default());
    numbers.overwrite().decode(stored, None);
    let (codes, strings) = text.reset_text();
    for row in 0..numbers.len() {
        let number = (!numbers.is_null(row)).then(|| read(&numbers, row));
        codes.push(number.map(|number| strings.push(itoa::Buffer::new().format(number))));
    }
    text.into()
}

/// Refuses the column `at` of `table` if it stands for `field` and [`spell_out`] has made it text.
pub(super) fn check(table: &DynTable, at: usize, field: &Field) -> Result<(), Error> {
    if table.schema()[at].ty == field.ty {
        return Ok(());
    }
    let values = super::column::<Option<u64>>(table, at);
    let mut rows = values.iter().enumerate().filter_map(|(row, value)| Some((row, (*value)?)));
    rows.find(|(_, value)| i64::try_from(*value).is_err()).map_or(Ok(()), |(row, value)| {
        Err(error(format_args!("column {:?} of the row at index {row}", field.name), value))
    })
}
