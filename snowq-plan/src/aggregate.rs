//! The aggregate functions.

use serde::{Deserialize, Serialize};

use crate::{Expr, Type};

/// One aggregate over the rows of a group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aggregate {
    /// What is computed.
    pub function: AggregateFunction,
    /// What it is computed over: nothing for `count()`. Its type is never [`Type::Null`].
    pub arguments: Vec<Expr>,
}

/// The aggregate functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AggregateFunction {
    /// The number of rows, or of values that are not null.
    Count,
    /// The total of Int64s or Doubles.
    Sum,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The mean of Int64s or Doubles.
    Avg,
    /// The sample variance of Int64s or Doubles. It needs two values.
    Variance,
    /// The square root of that.
    Stddev,
    /// Pearson's correlation of two arguments of one number type, over the rows that have both.
    Corr,
    /// The quantile of Int64s or Doubles, interpolated linearly. Its second argument is a constant
    /// Double, which says how far through the sorted values it lies.
    Quantile,
    /// The earliest value in the order of the input.
    First,
    /// The latest value in that order.
    Last,
}

impl AggregateFunction {
    /// Every function, with its name in a query.
    pub const ALL: &[(&str, AggregateFunction)] = &[
        ("count", Self::Count),
        ("sum", Self::Sum),
        ("min", Self::Min),
        ("max", Self::Max),
        ("avg", Self::Avg),
        ("variance", Self::Variance),
        ("stddev", Self::Stddev),
        ("corr", Self::Corr),
        ("quantile", Self::Quantile),
        ("first", Self::First),
        ("last", Self::Last),
    ];

    /// The function with this name in a query.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(known, _)| *known == name).map(|(_, function)| *function)
    }

    /// The name in a query.
    pub fn name(self) -> &'static str {
        Self::ALL.iter().find(|(_, function)| *function == self).map_or("", |(name, _)| name)
    }

    /// The fewest values whose aggregate is not null.
    pub fn least_values(self) -> u64 {
        match self {
            Self::Count => 0,
            Self::Variance | Self::Stddev => 2,
            _ => 1,
        }
    }

    /// Whether it takes only numbers.
    pub fn needs_numbers(self) -> bool {
        !matches!(self, Self::Count | Self::Min | Self::Max | Self::First | Self::Last)
    }
}

impl Aggregate {
    /// The type of the result.
    pub fn ty(&self) -> Type {
        use AggregateFunction::*;
        match (self.function, self.arguments.first()) {
            (Count, _) | (_, None) => Type::Int64,
            (Avg | Variance | Stddev | Corr | Quantile, _) => Type::Double,
            (Sum | Min | Max | First | Last, Some(argument)) => argument.ty,
        }
    }

    /// The arguments that are read from each row: all but a quantile's constant.
    pub fn values(&self) -> &[Expr] {
        match self.function {
            AggregateFunction::Quantile => &self.arguments[..1],
            _ => &self.arguments,
        }
    }

    /// Whether the result may be null. A group has at least one row; a whole table may have none.
    pub fn is_nullable(&self, grouped: bool) -> bool {
        let has_a_value = grouped && !self.values().iter().any(|value| value.nullable);
        u64::from(has_a_value) < self.function.least_values()
    }
}
