//! What is known about a column's values before they are read.

use std::hint::select_unpredictable;
use std::sync::Arc;

use snowq_plan::Type;

use super::{Coding, Column, IntCell, Strings, each_int};
use crate::Result;
use crate::kernels::order_key;
use crate::simd::vectorize;
use crate::stop::Stop;

/// An inclusive range of *order keys*: integers and text codes as they are, Doubles by
/// [`order_key`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The least key. It is above `max` when the range is empty.
    pub min: i64,
    /// The greatest key.
    pub max: i64,
}

impl Bounds {
    /// No keys.
    pub const EMPTY: Bounds = Bounds { min: i64::MAX, max: i64::MIN };
    /// Every key.
    pub const ALL: Bounds = Bounds { min: i64::MIN, max: i64::MAX };

    /// The bounds of those `values` that are not null.
    pub fn of<T: IntCell>(values: &[T], nulls: Option<&[u8]>) -> Bounds {
        Bounds::of_keys(values, nulls, |value| value)
    }

    #[inline(always)]
    fn of_keys<V: Copy, T: IntCell>(
        values: &[V],
        nulls: Option<&[u8]>,
        key: impl Fn(V) -> T,
    ) -> Bounds {
        let (min, max) = vectorize(
            #[inline(always)]
            || {
                let (mut min, mut max) = (T::MAX, T::MIN);
                if let Some(nulls) = nulls {
                    for (&value, &null) in values.iter().zip(nulls) {
                        min = min.min(select_unpredictable(null == 0, key(value), T::MAX));
                        max = max.max(select_unpredictable(null == 0, key(value), T::MIN));
                    }
                } else {
                    for &value in values {
                        (min, max) = (min.min(key(value)), max.max(key(value)));
                    }
                }
                (min, max)
            },
        );
        if min > max { Bounds::EMPTY } else { Bounds { min: min.wide(), max: max.wide() } }
    }

    /// The bounds of the rows of `column` that are not null.
    pub fn of_column(column: &Column) -> Bounds {
        Bounds::of_first(column, column.len())
    }

    /// The union of the `bounds` of each step of `column`, which may be long.
    pub(crate) fn in_steps(
        column: &Column,
        stop: &Stop,
        bounds: impl Fn(&Column) -> Bounds,
    ) -> Result<Bounds> {
        stop.steps(0..column.len())
            .try_fold(Bounds::EMPTY, |all, rows| Ok(all.union(bounds(&column.slice(rows?)))))
    }

    /// As [`of_column`](Self::of_column), of the first `rows`.
    pub fn of_first(column: &Column, rows: usize) -> Bounds {
        let cells = each_int!(
            column.cells(),
            values => Bounds::of(&values[..rows], column.nulls()),
            values => Bounds::of_keys(&values[..rows], column.nulls(), order_key)
        );
        match column.coding() {
            Coding::Decimal(scale) if !cells.is_empty() => {
                let key = |code| order_key(scale.decode(code as i32));
                Bounds { min: key(cells.min), max: key(cells.max) }
            }
            _ => cells,
        }
    }

    /// Whether no key is inside.
    pub fn is_empty(self) -> bool {
        self.min > self.max
    }

    /// The greatest key less the least, or 0 when there are none.
    pub fn span(self) -> u64 {
        if self.is_empty() { 0 } else { self.max.abs_diff(self.min) }
    }

    /// The least range that holds both.
    pub fn union(self, other: Bounds) -> Bounds {
        Bounds { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// The keys that both hold.
    pub fn intersection(self, other: Bounds) -> Bounds {
        let both = Bounds { min: self.min.max(other.min), max: self.max.min(other.max) };
        if both.is_empty() { Bounds::EMPTY } else { both }
    }

    /// The bytes in the narrowest signed integer that holds every key.
    pub(crate) fn width(self) -> usize {
        let fits = |bytes: &usize| {
            let limit = 1i64 << (bytes * 8 - 1);
            self.min >= -limit && self.max < limit
        };
        [1, 2, 4].into_iter().find(fits).unwrap_or(8)
    }
}

/// What holds for a column in every batch that an operator gives.
///
/// Facts choose strategies, and strategies the order in which Doubles are added. So they follow
/// from the values alone, never from how threads happened to store them.
#[derive(Clone, Debug)]
pub struct Facts {
    /// A range that holds every value. For text it is of codes, and needs `dictionary`.
    pub bounds: Bounds,
    /// The dictionary of every batch, if they share one.
    pub dictionary: Option<Arc<Strings>>,
    /// False only if no row is null.
    pub may_be_null: bool,
}

impl Facts {
    /// What the type alone says.
    pub fn of_type(ty: Type, nullable: bool) -> Facts {
        let bounds = match ty {
            Type::Null => Bounds::EMPTY,
            Type::Bool => Bounds { min: 0, max: 1 },
            _ => Bounds::ALL,
        };
        Facts { bounds, dictionary: None, may_be_null: nullable }
    }
}
