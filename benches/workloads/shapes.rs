//! The four reference shapes, each written once and kept both compiled and as text.

use snowq::{DynQuery, Query, Source, Table};

use crate::data::Trade;

/// The name by which each query knows its table.
pub const TABLE: &str = "trades";

pub struct Shape {
    pub name: &'static str,
    pub text: &'static str,
    pub compiled: fn(&Table<Trade>) -> DynQuery,
}

macro_rules! shapes {
    ($(fn $name:ident($table:ident) -> $row:ident { $($body:tt)* })*) => {
        $(
            #[snowq::query]
            pub fn $name($table: Source<Trade>) -> Query<$row> { $($body)* }
        )*

        pub const SHAPES: &[Shape] = &[$(Shape {
            name: stringify!($name),
            text: stringify!($($body)*),
            compiled: |table| $name(table).into_dyn(),
        }),*];
    };
}

shapes! {
    fn scan(trades) -> Scan {
        trades.aggregate(s = sum(size), n = count(size), p = sum(price))
    }

    fn filter_half(trades) -> FilterHalf {
        trades.filter(price > 105.0).select(symbol, notional = price * size)
    }

    fn group_1k(trades) -> Group1k {
        trades.group_by(symbol).aggregate(
            n = count(),
            volume = sum(size),
            lo = min(price),
            hi = max(price),
            mean = avg(price),
        )
    }

    fn filter_group(trades) -> FilterGroup {
        trades
            .filter(price > 105.0 && is_buy)
            .group_by(symbol)
            .aggregate(n = count(), notional = sum(price * size))
    }
}
