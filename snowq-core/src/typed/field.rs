//! Moves Rust values into and out of columns.

use jiff::Timestamp;
use jiff::civil::Date;
use snowq_plan::{Field, Type, Value, time};

use crate::data::{Array, Column};

/// The type of a field of a [`Schema`](super::Schema).
pub trait FieldType {
    /// The column named `name` that holds this type.
    fn field(name: &str) -> Field;

    /// One row of such a column, in working form.
    fn read(column: &Column, row: usize) -> Self;

    /// Appends this value to such a column, in working form.
    fn write(&self, column: &mut Array);
}

/// The type of a query's scalar parameter.
pub trait Parameter {
    /// The same value, as the engine holds it.
    fn into_value(self) -> Value;
}

/// Implements both traits for types that are stored as one number.
macro_rules! numbers {
    ($($rust:ty: $ty:ident in $cell:ty, from $read:expr, to $write:expr;)*) => {$(
        impl FieldType for $rust {
            fn field(name: &str) -> Field {
                Field::required(name, Type::$ty)
            }

            #[inline]
            fn read(column: &Column, row: usize) -> Self {
                $read(column.values::<$cell>()[row])
            }

            #[inline]
            fn write(&self, column: &mut Array) {
                column.push(&self.into_value());
            }
        }

        impl Parameter for $rust {
            #[inline]
            fn into_value(self) -> Value {
                Value::$ty($write(self))
            }
        }
    )*};
}

numbers! {
    i64: Int64 in i64, from i64::from, to i64::from;
    f64: Double in f64, from f64::from, to f64::from;
    bool: Bool in i8, from |flag| flag != 0, to bool::from;
    Date: Date in i64, from time::date, to time::days;
    Timestamp: Timestamp in i64, from time::timestamp, to Timestamp::as_microsecond;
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
    fn write(&self, column: &mut Array) {
        column.push_text(self);
    }
}

impl Parameter for String {
    fn into_value(self) -> Value {
        Value::String(self)
    }
}

impl Parameter for &str {
    fn into_value(self) -> Value {
        Value::String(self.to_owned())
    }
}

impl<T: FieldType> FieldType for Option<T> {
    fn field(name: &str) -> Field {
        Field { nullable: true, ..T::field(name) }
    }

    #[inline]
    fn read(column: &Column, row: usize) -> Self {
        (!column.is_null(row)).then(|| T::read(column, row))
    }

    #[inline]
    fn write(&self, column: &mut Array) {
        match self {
            Some(value) => value.write(column),
            None => column.push(&Value::Null),
        }
    }
}

impl<T: Parameter> Parameter for Option<T> {
    fn into_value(self) -> Value {
        self.map_or(Value::Null, T::into_value)
    }
}
