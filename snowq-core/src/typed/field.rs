//! Moves Rust values into and out of columns.

use jiff::Timestamp;
use jiff::civil::Date;
use snowq_plan::{Field, Type, Value, time};

use super::oversized;
use crate::Result;
use crate::data::{Array, Cell, Coding, Column, Narrow};

/// The type of a field of a [`Schema`](super::Schema).
pub trait FieldType: Clone {
    /// The values that it allows, unless that is all of its column's type.
    const NARROW: Option<Narrow> = None;

    /// The column named `name` that holds this type.
    fn field(name: &str) -> Field;

    /// One row of such a column, in working form.
    fn read(column: &Column, row: usize) -> Self;

    /// Overwrites `column` with a value of each row, in working form. It marks no row as null.
    fn write<R>(rows: &[R], value: impl Fn(&R) -> Option<&Self>, column: &mut Array);

    /// The values of such a column, if this is how they are stored.
    fn lend(_column: &Column) -> Option<&[Self]> {
        None
    }
}

/// The type of a query's scalar parameter.
pub trait Parameter {
    /// The value of the parameter `name`, as the engine holds it.
    fn into_value(self, name: &str) -> Result<Value>;
}

/// Implements `FieldType` for a type that is stored as one number.
macro_rules! field_type {
    ($rust:ty: $ty:ident in $cell:ty, from $read:expr, to $write:expr; $($rest:tt)*) => {
        impl FieldType for $rust {
            fn field(name: &str) -> Field {
                Field::required(name, Type::$ty)
            }

            #[inline]
            fn read(column: &Column, row: usize) -> Self {
                $read(column, row)
            }

            #[inline]
            fn write<R>(rows: &[R], value: impl Fn(&R) -> Option<&Self>, column: &mut Array) {
                let cell = |at| value(&rows[at]).copied().map_or_else(<$cell>::default, $write);
                column.reset::<$cell>(Type::$ty).values.extend_with(rows.len(), cell);
            }

            $($rest)*
        }
    };
}

/// The method `lend`, for a type that is itself a [`Cell`].
macro_rules! lends {
    () => {
        fn lend(column: &Column) -> Option<&[Self]> {
            Self::of(column.cells()).filter(|_| *column.coding() == Coding::Plain)
        }
    };
}

/// Reads a row that is stored as `T`, through `convert`.
#[inline]
fn cell<T: Cell, U>(convert: impl Fn(T) -> U) -> impl Fn(&Column, usize) -> U {
    move |column, row| convert(column.values::<T>()[row])
}

field_type!(i64: Int64 in i64, from cell::<i64, _>(i64::from), to i64::from; lends!(););
field_type!(f64: Double in f64, from cell::<f64, _>(f64::from), to f64::from; lends!(););
field_type!(bool: Bool in i8, from cell(|flag: i8| flag != 0), to i8::from;);
field_type!(Date: Date in i64, from cell(time::date), to time::days;);
field_type!(Timestamp: Timestamp in i64, from cell(time::timestamp), to Timestamp::as_microsecond;);
field_type! {
    f32: Double in f64, from cell(|wide: f64| wide as f32), to f64::from;
    const NARROW: Option<Narrow> = Some(Narrow::F32);
}

/// Integers of which every value is an Int64. Whatever fills a table has checked the other way.
macro_rules! narrow_integers {
    ($($rust:ty $(: $lends:ident)?),*) => {$(
        field_type! {
            $rust: Int64 in i64, from cell(|wide: i64| wide as $rust), to i64::from;
            const NARROW: Option<Narrow> =
                Some(Narrow::Int { min: <$rust>::MIN as i64, max: <$rust>::MAX as i64 });
            $($lends!();)?
        }
    )*};
}
narrow_integers!(i8: lends, i16: lends, i32: lends, u8, u16, u32);

/// Integers that may be too large for an Int64. Those are written as negative numbers, for
/// [`oversized::spell_out`] to find.
macro_rules! wide_integers {
    ($($rust:ty),*) => {$(
        field_type! {
            $rust: Int64 in i64,
            from |column, row| oversized::read(column, row) as $rust,
            to |value| (value as u64).cast_signed();
            const NARROW: Option<Narrow> = Some(Narrow::Int {
                min: 0,
                max: if <$rust>::BITS < 64 { <$rust>::MAX as i64 } else { i64::MAX },
            });
        }

        impl Parameter for $rust {
            fn into_value(self, name: &str) -> Result<Value> {
                let error = |_| oversized::error(format_args!("the parameter `{name}`"), self);
                i64::try_from(self).map(Value::Int64).map_err(error)
            }
        }
    )*};
}
wide_integers!(u64, usize);

/// Implements `Parameter` for types of which every value has a place in the engine.
macro_rules! parameters {
    ($($($rust:ty),*: $ty:ident($convert:expr);)*) => {$($(
        impl Parameter for $rust {
            #[inline]
            fn into_value(self, _: &str) -> Result<Value> {
                Ok(Value::$ty($convert(self)))
            }
        }
    )*)*};
}

parameters! {
    i8, i16, i32, i64, u8, u16, u32: Int64(i64::from);
    f32, f64: Double(f64::from);
    bool: Bool(bool::from);
    String, &str: String(String::from);
    Date: Date(time::days);
    Timestamp: Timestamp(Timestamp::as_microsecond);
}

impl FieldType for String {
    fn field(name: &str) -> Field {
        Field::required(name, Type::String)
    }

    #[inline]
    fn read(column: &Column, row: usize) -> Self {
        column.strings().expect("a String column").get(column.values::<i64>()[row]).to_owned()
    }

    #[inline]
    fn write<R>(rows: &[R], value: impl Fn(&R) -> Option<&Self>, column: &mut Array) {
        let (codes, strings) = column.reset_text();
        let code = |at| value(&rows[at]).map_or(0, |text| strings.push(text));
        codes.values.extend_with(rows.len(), code);
    }
}

impl<T: FieldType> FieldType for Option<T> {
    const NARROW: Option<Narrow> = T::NARROW;

    fn field(name: &str) -> Field {
        Field { nullable: true, ..T::field(name) }
    }

    #[inline]
    fn read(column: &Column, row: usize) -> Self {
        (!column.is_null(row)).then(|| T::read(column, row))
    }

    #[inline]
    fn write<R>(rows: &[R], value: impl Fn(&R) -> Option<&Self>, column: &mut Array) {
        T::write(rows, |row| value(row)?.as_ref(), column);
        let is_null = |row| value(row).is_none_or(Option::is_none);
        if rows.iter().any(is_null) {
            column.nulls_mut().extend_with(rows.len(), |at| is_null(&rows[at]).into());
        }
    }
}

impl<T: Parameter> Parameter for Option<T> {
    fn into_value(self, name: &str) -> Result<Value> {
        self.map_or(Ok(Value::Null), |value| value.into_value(name))
    }
}
