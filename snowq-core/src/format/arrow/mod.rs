//! Tables and queries to and from Apache Arrow, by copying.
//!
//! The functions here convert arrow-rs's record batches. [`ffi`] carries those across the C Data
//! Interface and the C Stream Interface.

mod export;
pub mod ffi;
mod import;

pub(super) use export::write_file;
pub use export::{to_record_batch, to_schema};
pub use import::{from_record_batch, from_record_batches, from_schema};
pub use {arrow_array, arrow_schema};

use crate::Error;

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Error::Arrow(error.to_string())
    }
}

fn in_column(name: &str, fault: impl std::fmt::Display) -> Error {
    Error::Arrow(format!("column {name:?}: {fault}"))
}
