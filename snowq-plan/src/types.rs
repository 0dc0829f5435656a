//! Types, values and schemas.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::time;

/// The type of a column or an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// The type of `None`, and of a column with no values to infer from. It fits any use.
    Null,
    /// `true` or `false`.
    Bool,
    /// A signed 64-bit integer.
    Int64,
    /// A 64-bit float.
    Double,
    /// UTF-8 text.
    String,
    /// Days since 1970-01-01.
    Date,
    /// Microseconds since 1970-01-01T00:00:00 UTC.
    Timestamp,
}

impl Type {
    /// Every type.
    pub const ALL: [Type; 7] = [
        Type::Null,
        Type::Bool,
        Type::Int64,
        Type::Double,
        Type::String,
        Type::Date,
        Type::Timestamp,
    ];

    /// The name in a stored plan and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Type::Null => "null",
            Type::Bool => "bool",
            Type::Int64 => "int64",
            Type::Double => "double",
            Type::String => "string",
            Type::Date => "date",
            Type::Timestamp => "timestamp",
        }
    }

    /// The name of the Rust type that holds a value.
    pub fn rust_name(self) -> &'static str {
        match self {
            Type::Null => "()",
            Type::Bool => "bool",
            Type::Int64 => "i64",
            Type::Double => "f64",
            Type::String => "String",
            Type::Date => "Date",
            Type::Timestamp => "Timestamp",
        }
    }

    /// The type of values that has this [`rust_name`](Self::rust_name).
    pub fn of_rust(name: &str) -> Option<Type> {
        Type::ALL.into_iter().find(|&ty| ty != Type::Null && ty.rust_name() == name)
    }

    /// Whether arithmetic applies.
    pub fn is_number(self) -> bool {
        matches!(self, Type::Int64 | Type::Double)
    }

    /// The type whose kernels serve this one: dates and timestamps are integers inside.
    pub fn working(self) -> Type {
        if matches!(self, Type::Null | Type::Date | Type::Timestamp) { Type::Int64 } else { self }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// One cell. Two values are equal when they are the same to the bit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Value {
    /// A null of any type.
    Null,
    /// A Bool.
    Bool(bool),
    /// An Int64.
    Int64(i64),
    /// A Double.
    Double(f64),
    /// A String.
    String(String),
    /// A Date, in days since 1970-01-01.
    Date(i64),
    /// A Timestamp, in microseconds since 1970-01-01T00:00:00 UTC.
    Timestamp(i64),
}

impl Value {
    /// The value's type.
    pub fn ty(&self) -> Type {
        match self {
            Value::Null => Type::Null,
            Value::Bool(_) => Type::Bool,
            Value::Int64(_) => Type::Int64,
            Value::Double(_) => Type::Double,
            Value::String(_) => Type::String,
            Value::Date(_) => Type::Date,
            Value::Timestamp(_) => Type::Timestamp,
        }
    }
}

macro_rules! values_from {
    ($($ty:ty => $variant:ident($convert:path)),* $(,)?) => {$(
        impl From<$ty> for Value {
            fn from(value: $ty) -> Value {
                Value::$variant($convert(value))
            }
        }
    )*};
}

values_from! {
    bool => Bool(bool::from),
    i64 => Int64(i64::from),
    f64 => Double(f64::from),
    &str => String(String::from),
    String => String(String::from),
    jiff::civil::Date => Date(time::days),
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Value::Null, Value::Null) => true,
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (Value::Double(a), Value::Double(b)) => a.to_bits() == b.to_bits(),
            (Value::String(a), Value::String(b)) => a == b,
            (Value::Int64(a), Value::Int64(b))
            | (Value::Date(a), Value::Date(b))
            | (Value::Timestamp(a), Value::Timestamp(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Value {}

/// Writes the value as a query would spell it.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => f.write_str("None"),
            Value::Bool(value) => write!(f, "{value}"),
            Value::Int64(value) => write!(f, "{value}"),
            Value::Double(value) => write!(f, "{value:?}"),
            Value::String(value) => write!(f, "{value:?}"),
            Value::Date(days) => write!(f, "date(\"{}\")", time::date(*days)),
            Value::Timestamp(micros) => write!(f, "timestamp(\"{}\")", time::datetime(*micros)),
        }
    }
}

/// A column's name and type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// The name, which is case-sensitive.
    pub name: String,
    /// The type of every value.
    #[serde(rename = "type")]
    pub ty: Type,
    /// Whether the column may hold nulls.
    pub nullable: bool,
}

impl Field {
    /// A column that never holds a null.
    pub fn required(name: impl Into<String>, ty: Type) -> Self {
        Field { name: name.into(), ty, nullable: false }
    }

    /// A column that may hold nulls.
    pub fn nullable(name: impl Into<String>, ty: Type) -> Self {
        Field { name: name.into(), ty, nullable: true }
    }
}

/// The columns of a table or a batch, in order. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema(Arc<[Field]>);

impl Schema {
    /// A schema of these fields.
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Self {
        Schema(fields.into_iter().collect())
    }

    /// The position of the first column with this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.iter().position(|field| field.name == name)
    }

    /// The fields at these positions.
    pub fn pick(&self, columns: &[usize]) -> Schema {
        Schema::new(columns.iter().map(|&column| self[column].clone()))
    }
}

impl std::ops::Deref for Schema {
    type Target = [Field];

    fn deref(&self) -> &[Field] {
        &self.0
    }
}
