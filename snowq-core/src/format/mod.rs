//! Files and text: how tables are read, written and shown.

mod any_file;
#[cfg(feature = "arrow")]
pub mod arrow;
mod cell_text;
pub mod csv;
#[cfg_attr(
    not(all(feature = "arrow", feature = "json", feature = "parquet")),
    allow(dead_code, unused_imports, reason = "each format uses a part of it")
)]
mod data_file;
mod display;
#[cfg(any(feature = "arrow", feature = "parquet"))]
#[cfg_attr(
    not(all(feature = "arrow", feature = "parquet")),
    allow(dead_code, reason = "each format uses a part of it")
)]
mod foreign;
mod glob;
mod input;
#[cfg(feature = "json")]
pub mod json;
#[cfg(feature = "json")]
mod jsonl;
mod names;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "parquet")]
mod parquet_write;
#[cfg(any(feature = "arrow", feature = "parquet"))]
mod row_groups;
mod write;
mod writer;

pub use any_file::{AnyFile, FileFormat};
pub(crate) use csv::excerpt;
pub use data_file::{DataFile, RawDataFile};
pub use display::{Screen, escape};
pub(crate) use input::Input;
pub(crate) use output::close_nameless;
pub use output::{blame, replace_file};
pub use write::{OutputFormat, write};
