//! Makes a column that a file has given into the one that a schema asks for.

use snowq_plan::{Field, Type, Value, time};

use crate::Error;
use crate::data::{Array, Column, Narrow};
use crate::error::Position;
use crate::format::input::Input;

/// A column that a scan is to give.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    /// Its place among the columns that the file lists, if the file lists them.
    pub place: usize,
    /// Its name as the rows spell it, if they name their columns.
    pub key: String,
    pub field: Field,
    pub narrow: Option<Narrow>,
}

/// The first of some rows whose value cannot be given.
#[derive(Clone, Debug)]
pub(crate) struct Misfit {
    pub row: usize,
    pub reason: String,
}

/// Whether [`Wanted::conform`] takes a column of type `from` to type `to`.
pub(crate) fn widens(from: Type, to: Type) -> bool {
    use Type::{Date, Double, Int64, Null, Timestamp};
    from == to || matches!((from, to), (Null, _) | (Int64, Double) | (Date, Timestamp))
}

impl Wanted {
    /// Gives `column` the field's type, and checks its nulls and its range.
    ///
    /// After a misfit the column has the right type, and the rows before that one are right.
    pub fn conform(&self, column: &mut Column) -> Result<(), Misfit> {
        let mut misfits = Vec::new();
        if column.ty() != self.field.ty {
            let mut wide = Array::new(self.field.ty);
            misfits.extend(self.widen(column, &mut wide));
            *column = wide.into();
        }
        if let Some(narrow) = self.narrow {
            let mut checked = Array::default();
            checked.decode(column, None);
            checked.zero_nulls();
            if let Err(row) = narrow.apply(&mut checked) {
                let reason = format!("{} is not {}", column.value(row), narrow.expected());
                misfits.push(Misfit { row, reason });
            }
            *column = checked.into();
        }
        if let Some(nulls) = column.nulls().filter(|_| !self.field.nullable) {
            let reason = || "the value is null; make the field an `Option`".to_owned();
            let row = nulls.iter().position(|&null| null != 0);
            misfits.extend(row.map(|row| Misfit { row, reason: reason() }));
            // Operators take the schema's word that there are no null bytes.
            let mut plain = Array::default();
            plain.gather(column, None);
            plain.nulls_mut().clear();
            *column = plain.into();
        }
        misfits.into_iter().min_by_key(|misfit| misfit.row).map_or(Ok(()), Err)
    }

    fn widen(&self, narrow: &Column, wide: &mut Array) -> Option<Misfit> {
        let (mut decoded, ty) = (Column::default(), self.field.ty);
        decoded.overwrite().decode(narrow, None);
        let (values, nulls) = (decoded.values::<i64>(), decoded.nulls());
        let is_changed: fn(i64) -> bool = match narrow.ty() {
            Type::Int64 => {
                wide.reset(ty).extend(values, nulls, None, |n| n as f64);
                |n| n as f64 as i128 != i128::from(n)
            }
            Type::Date => {
                wide.reset(ty).extend(values, nulls, None, |days| days.wrapping_mul(time::DAY));
                |days| !time::MICROS.contains(&days.saturating_mul(time::DAY))
            }
            _ => {
                values.iter().for_each(|_| wide.push(&Value::Null));
                |_| false
            }
        };
        let row = (0..values.len()).find(|&row| is_changed(values[row]) && !narrow.is_null(row))?;
        Some(Misfit { row, reason: format!("no {ty} is exactly {}", narrow.value(row)) })
    }

    /// The error for this column's value at `position`.
    pub fn error(&self, input: &Input, position: Position, reason: String) -> Error {
        let (path, column) = (input.path().to_owned(), Some(self.field.name.clone()));
        Error::Data { path, position, column, reason }
    }
}
