//! The functions of a row's place in its partition.

use serde::{Deserialize, Serialize};

use crate::{Aggregate, AggregateFunction, Expr, ExprKind, SortKey, Type, Value};

/// Functions that see rows in the same partitions and the same order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// The columns whose values a partition's rows share.
    pub partition: Vec<usize>,
    /// The order within a partition. Ties keep the order of the input.
    pub order: Vec<SortKey>,
    /// Each adds a column to those of the input.
    pub functions: Vec<WindowFunction>,
    /// If there is one, rows whose rank of this kind is above this constant Int64 are left out.
    pub top: Option<(Rank, Expr)>,
}

/// One value for each row, from the rows of its partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum WindowFunction {
    /// The row's place, from 1.
    Rank(Rank),
    /// The value in another row, or null if the partition has none there.
    Shift {
        /// The value.
        value: Expr,
        /// How many rows away that is, as a constant Int64.
        rows: Expr,
        /// Whether it is later, not earlier.
        is_lead: bool,
    },
    /// An aggregate of the rows around this one.
    Framed {
        /// What is computed.
        aggregate: Aggregate,
        /// Whether it is a count that takes each value once.
        is_distinct: bool,
        /// The first and the last row, as constant Int64s that count from this one. Without one,
        /// the frame reaches that end of the partition.
        frame: [Option<Expr>; 2],
    },
}

/// What a place makes of ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rank {
    /// They are numbered in turn: 1, 2, 3.
    RowNumber,
    /// They share the first of their places: 1, 1, 3.
    Gapped,
    /// They share a place, and leave no gap: 1, 1, 2.
    Dense,
}

impl Rank {
    /// Every kind.
    pub const ALL: [Rank; 3] = [Rank::RowNumber, Rank::Gapped, Rank::Dense];

    /// The name in a query.
    pub fn name(self) -> &'static str {
        match self {
            Rank::RowNumber => "row_number",
            Rank::Gapped => "rank",
            Rank::Dense => "dense_rank",
        }
    }
}

impl WindowFunction {
    /// The type of the result.
    pub fn ty(&self) -> Type {
        match self {
            WindowFunction::Rank(_) => Type::Int64,
            WindowFunction::Shift { value, .. } => value.ty,
            WindowFunction::Framed { aggregate, .. } => aggregate.ty(),
        }
    }

    /// Whether the result may be null.
    pub fn is_nullable(&self) -> bool {
        match self {
            WindowFunction::Rank(_) => false,
            WindowFunction::Shift { .. } => true,
            WindowFunction::Framed { aggregate, frame, .. } => {
                aggregate.is_nullable(holds_own_row(frame))
            }
        }
    }

    /// The expressions that are read from each row. In a plan, each is just a column.
    pub fn arguments_mut(&mut self) -> &mut [Expr] {
        match self {
            WindowFunction::Rank(_) => &mut [],
            WindowFunction::Shift { value, .. } => std::slice::from_mut(value),
            WindowFunction::Framed { aggregate, .. } => {
                let constants = usize::from(aggregate.function == AggregateFunction::Quantile);
                let count = aggregate.arguments.len() - constants;
                &mut aggregate.arguments[..count]
            }
        }
    }

    /// Those, and the constants.
    pub fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            WindowFunction::Rank(_) => Vec::new(),
            WindowFunction::Shift { value, rows, .. } => vec![value, rows],
            WindowFunction::Framed { aggregate, frame, .. } => {
                aggregate.arguments.iter_mut().chain(frame.iter_mut().flatten()).collect()
            }
        }
    }
}

/// Whether a frame is known, before any parameter is, to hold the row that it belongs to.
pub fn holds_own_row([first, last]: &[Option<Expr>; 2]) -> bool {
    let is = |bound: &Expr, test: fn(i64) -> bool| matches!(bound.kind, ExprKind::Literal(Value::Int64(rows)) if test(rows));
    first.iter().all(|first| is(first, |rows| rows <= 0))
        && last.iter().all(|last| is(last, |rows| rows >= 0))
}

impl Window {
    /// The positions of the columns that partition and order the rows.
    pub fn keys_mut(&mut self) -> impl Iterator<Item = &mut usize> {
        self.partition.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.column))
    }
}
