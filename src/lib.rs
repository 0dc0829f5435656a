//! An analytical query engine whose queries are Rust functions, checked and specialised at compile
//! time.
//!
//! ```
//! use snowq::{Query, Schema, Source, Table};
//!
//! #[derive(Schema)]
//! struct Trade {
//!     symbol: String,
//!     price: f64,
//!     size: i64,
//! }
//!
//! #[snowq::query]
//! fn volume(trades: Source<Trade>, min_size: i64) -> Query<Volume> {
//!     trades.filter(size >= min_size).group_by(symbol).aggregate(notional = sum(price * size))
//! }
//!
//! let trade = |price, size| Trade { symbol: "SNOW".to_owned(), price, size };
//! let trades: Table<Trade> = [trade(2.5, 100), trade(3.0, 5)].into_iter().collect();
//! let rows: Vec<Volume> = volume(&trades, 10).collect()?.rows().collect();
//! assert_eq!(rows, [Volume { symbol: "SNOW".to_owned(), notional: 250.0 }]);
//! # Ok::<(), snowq::Error>(())
//! ```
//!
//! A struct that derives [`Schema`](macro@Schema) describes rows. A [`Table`] holds them and a
//! [`Csv`] streams them. A [`query`] function turns either into a [`Query`], which runs under an
//! [`ExecutionContext`]. [`language`] is the reference for what a query can say, and
//! [`embedding`] for moving rows in and out and choosing threads.

pub use jiff::Timestamp;
pub use jiff::civil::Date;
pub use snowq_core::data::DynTable;
pub use snowq_core::exec::ExecutionContext;
pub use snowq_core::format::csv::{CsvOptions, Style};
pub use snowq_core::registry::Registry;
#[cfg(feature = "json")]
pub use snowq_core::stored;
#[cfg(feature = "arrow")]
pub use snowq_core::typed::Ipc;
#[cfg(feature = "json")]
pub use snowq_core::typed::Jsonl;
#[cfg(feature = "parquet")]
pub use snowq_core::typed::Parquet;
pub use snowq_core::typed::{Csv, Query, Rows, Schema, Source, Table};
pub use snowq_core::{
    Batches, CancelToken, DynQuery, DynSource, Error, Place, Position, Result, Scannable,
};
pub use snowq_core::{data, exec, format, registry};
pub use snowq_macros::{Schema, query};
pub use snowq_plan as plan;

#[doc = include_str!("../docs/language.md")]
pub mod language {}

#[doc = include_str!("../docs/functions.md")]
pub mod functions {}

#[doc = include_str!("../docs/embedding.md")]
pub mod embedding {}

#[doc = include_str!("../docs/limits.md")]
pub mod limits {}

#[doc = include_str!("../docs/plans.md")]
pub mod plans {}

/// All that generated code names. It may change in any version.
#[doc(hidden)]
pub mod __private {
    pub use std::borrow::Cow;
    pub use std::primitive::{bool, f32, f64, i8, i16, i32, i64, str, u8, u16, u32, u64, usize};
    pub use std::string::String;

    pub use snowq_core::data::{Array, Column};
    pub use snowq_core::typed::{FieldType, Parameter, Schema, Source, column, compiled};
    pub use snowq_core::{List, kernels};
    pub use snowq_macros::resume_query;

    pub use crate::{Date, Timestamp, plan};

    /// A struct whose `derive(Schema)` has reported a mistake.
    pub trait Mistaken {
        /// A type with that error in it, for the rows of a query that reads the struct.
        type Unknown;
    }
}

/// The other pages of the manual, so that their examples are run.
#[cfg(all(doctest, feature = "arrow", feature = "decode", feature = "json", feature = "parquet"))]
mod manual {
    #[doc = include_str!("../README.md")]
    mod readme {}

    #[doc = include_str!("../docs/arrow.md")]
    mod arrow {}

    #[doc = include_str!("../docs/files.md")]
    mod files {}

    #[doc = include_str!("../docs/idioms.md")]
    mod idioms {}
}
