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
}

impl AggregateFunction {
    /// Every function, with its name in a query.
    pub const ALL: &[(&str, AggregateFunction)] = &[
        ("count", Self::Count),
        ("sum", Self::Sum),
        ("min", Self::Min),
        ("max", Self::Max),
        ("avg", Self::Avg),
    ];

    /// The function with this name in a query.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(known, _)| *known == name).map(|(_, function)| *function)
    }

    /// The name in a query.
    pub fn name(self) -> &'static str {
        Self::ALL.iter().find(|(_, function)| *function == self).map_or("", |(name, _)| name)
    }
}

impl Aggregate {
    /// The type of the result.
    pub fn ty(&self) -> Type {
        match (self.function, self.arguments.first()) {
            (AggregateFunction::Count, _) | (_, None) => Type::Int64,
            (AggregateFunction::Avg, _) => Type::Double,
            (_, Some(argument)) => argument.ty,
        }
    }

    /// Whether the result may be null. A group has at least one row; a whole table may have none.
    pub fn is_nullable(&self, grouped: bool) -> bool {
        let may_lack_values = !grouped || self.arguments.iter().any(|argument| argument.nullable);
        self.function != AggregateFunction::Count && may_lack_values
    }
}
